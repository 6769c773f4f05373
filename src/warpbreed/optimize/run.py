"""Runs a checked call of `minimize`, with one population or on islands."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from warpbreed.devices.selection import choose_device
from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.history import History
from warpbreed.engine.islands.run import voyage
from warpbreed.engine.islands.settings import Customs, Islands
from warpbreed.engine.loop import Run, run
from warpbreed.engine.progress import Progress
from warpbreed.engine.stopping import Status
from warpbreed.errors import warn
from warpbreed.fitness.binding import Call
from warpbreed.fitness.cross_check import CrossCheck, Scored
from warpbreed.fitness.dispatch import Evaluation, Scoring
from warpbreed.fitness.evaluation_log import EvaluationLog
from warpbreed.fitness.grammar_cache import SentenceFitness
from warpbreed.fitness.score import INFEASIBLE
from warpbreed.optimize.callback import Snapshot, Watched, show
from warpbreed.optimize.defaults import crowd_for
from warpbreed.optimize.islands import FunctionCharter, Merged
from warpbreed.optimize.result import FAILED, Result
from warpbreed.optimize.search import FunctionSearch
from warpbreed.optimize.state import Goal, Optimization
from warpbreed.storage.state import DamagedState, State


class Job(NamedTuple):
    goal: Goal
    scoring: Scoring
    choices: Evaluation
    checkpoint: Checkpoint | None
    callback: Callable[[Snapshot], object] | None
    progress: Progress
    history: History
    cross_check: CrossCheck | None

    def check_start(self, sample: Scored | None) -> None:
        if self.cross_check and sample and not self.cross_check.has_started:
            self.cross_check.check_start(sample)

    def watcher(
        self, watched: Watched, check_start: Callable[[], None]
    ) -> Callable[[Status], bool]:
        shown = 0

        def watch(status: Status) -> bool:
            nonlocal shown
            if not shown:
                check_start()
            self.progress.show(status, lambda: _describe(status.loss, self.goal.sign))
            is_news, shown = status.generation > shown, status.generation
            return is_news and self.callback is not None and show(self.callback, watched, status)

        return watch

    def finish(self, go: Callable[[], Run], result_of: Callable[[Run], Result | None]) -> Result:
        try:
            result = result_of(go())
        except Exception as error:  # in a callback or an operator, say
            if (rows := self.history.rows) and not isinstance(error, DamagedState):
                _attach(error, result_of(Run(rows[-1], rows, FAILED)))
            raise
        assert result is not None
        return result


def run_alone(job: Job, journal: EvaluationLog | None) -> Result:
    goal, scoring, choices, saved, callback, progress, history, _ = job
    with (
        choose_device(scoring.device, choices.n_jobs) as device,
        contextlib.closing(scoring.start(device, choices.n_jobs, journal)) as fitness,
    ):
        if device.note:
            warn(f"Using the CPU. {device.note}")
        crowd = crowd_for(device, goal.domain.genes, fitness.work)
        optimization = Optimization(
            device, goal, fitness.objectives, crowd, warn, saved.earlier if saved else None
        )
        progress.say(
            f"{optimization.method!r} on {device.description}: population "
            f"{optimization.strategy.population:,}, seed {goal.seed}. The function is "
            f"{fitness.description}."
        )

        def keep_more(state: State) -> None:
            choices.keep(state)
            if isinstance(fitness, SentenceFitness):
                fitness.keep(state / "sentences")

        is_watched = callback is not None
        search = FunctionSearch(optimization, fitness, choices.tolerant, is_watched, keep_more)

        def result_of(outcome: Run) -> Result:
            used = fitness.kind, fitness.description, 0 if journal is None else journal.reused
            return Result(goal, optimization.findings(), outcome, *used)

        def check_start() -> None:
            started = time.perf_counter()
            job.check_start(search.sample)
            device.compile_seconds += time.perf_counter() - started  # off the clock

        watching = job.watcher(optimization, check_start), history, saved, progress.say
        result = job.finish(lambda: run(search, device, goal.limits, *watching), result_of)
        if result.stopped_by == FAILED:
            raise _attach(search.failure_error(), result)
        return result


def run_on_islands(job: Job, call: Call, islands: Islands) -> Result:
    goal, scoring, choices, saved, _, progress, history, _ = job
    choices = choices._replace(kind=scoring.kind)
    charter = FunctionCharter(Customs(islands, goal.seed), goal, call, choices, scoring.device)
    with voyage(charter, goal.limits, history, saved, progress.say) as trip:
        progress.say(f"Searching with {trip.description}, seed {goal.seed}.")
        merged = Merged(goal, trip)

        def result_of(outcome: Run) -> Result | None:
            if not trip.summaries:
                return None
            first = trip.summaries[0]
            return Result(goal, merged.findings(), outcome, first.kind, first.description)

        watch = job.watcher(merged, lambda: job.check_start(trip.summaries[0].sample))
        return job.finish(lambda: trip.run(watch), result_of)


def _describe(loss: float, sign: float) -> str:
    if loss < INFEASIBLE:
        return f"best {sign * loss:.10g}"
    return "none is feasible yet" if loss < math.inf else "no finite score yet"


def _attach(error: BaseException, result: Result | None) -> BaseException:
    vars(error)["result"] = result
    if result is not None and not math.isnan(result.violation):
        error.add_note(f"The best so far is the error's `result`, with fun={result.fun!r:.80}.")
    return error
