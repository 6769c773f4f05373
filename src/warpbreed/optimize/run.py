"""Runs a checked call of `minimize`, with one population or on islands."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from warpbreed.devices.selection import choose_device
from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.history import History
from warpbreed.engine.islands.run import open_islands
from warpbreed.engine.islands.settings import Islands, MigrationPolicy
from warpbreed.engine.loop import RunOutcome, run_loop
from warpbreed.engine.progress import Progress
from warpbreed.engine.stopping import Status
from warpbreed.errors import warn
from warpbreed.fitness.binding import BoundFunction
from warpbreed.fitness.cross_check import CrossCheck, ScoredRows
from warpbreed.fitness.dispatch import EvaluationOptions, FitnessFactory
from warpbreed.fitness.evaluation_log import EvaluationLog
from warpbreed.fitness.grammar_cache import CachedGrammarFitness
from warpbreed.fitness.score import INFEASIBLE
from warpbreed.optimize.callback import Snapshot, SnapshotSource, run_callback
from warpbreed.optimize.defaults import saturating_population
from warpbreed.optimize.islands import FunctionSearchSpec, MergedIslands
from warpbreed.optimize.result import FAILED, Result
from warpbreed.optimize.search import FunctionSearch
from warpbreed.optimize.state import OptimizationSpec, OptimizationState
from warpbreed.storage.state import CorruptCheckpoint, State


class Job(NamedTuple):
    goal: OptimizationSpec
    scoring: FitnessFactory
    choices: EvaluationOptions
    checkpoint: Checkpoint | None
    callback: Callable[[Snapshot], object] | None
    progress: Progress
    history: History
    cross_check: CrossCheck | None

    def check_start(self, sample: ScoredRows | None) -> None:
        if self.cross_check and sample and not self.cross_check.has_started:
            self.cross_check.check_start(sample)

    def watcher(
        self, watched: SnapshotSource, check_start: Callable[[], None]
    ) -> Callable[[Status], bool]:
        shown = 0

        def watch(status: Status) -> bool:
            nonlocal shown
            if not shown:
                check_start()
            self.progress.show(status, lambda: _describe(status.loss, self.goal.sign))
            is_news, shown = status.generation > shown, status.generation
            return (
                is_news
                and self.callback is not None
                and run_callback(self.callback, watched, status)
            )

        return watch

    def finish(
        self, go: Callable[[], RunOutcome], result_of: Callable[[RunOutcome], Result | None]
    ) -> Result:
        try:
            result = result_of(go())
        except Exception as error:  # in a callback or an operator, say
            if (rows := self.history.rows) and not isinstance(error, CorruptCheckpoint):
                _attach(error, result_of(RunOutcome(rows[-1], rows, FAILED)))
            raise
        assert result is not None
        return result


def run_alone(job: Job, journal: EvaluationLog | None) -> Result:
    spec, scoring, evaluation_options, saved, callback, progress, history, _ = job
    with (
        choose_device(scoring.device, evaluation_options.n_jobs) as device,
        contextlib.closing(scoring.start(device, evaluation_options.n_jobs, journal)) as fitness,
    ):
        if device.fallback_reason:
            warn(f"Using the CPU. {device.fallback_reason}")
        saturating = saturating_population(device, spec.domain.genes, fitness.work)
        optimization = OptimizationState(
            device, spec, fitness.objectives, saturating, warn, saved.saved_state if saved else None
        )
        progress.log(
            f"{optimization.algorithm_spec!r} on {device.description}: population "
            f"{optimization.algorithm.population:,}, seed {spec.seed}. The function is "
            f"{fitness.description}."
        )

        def keep_more(state: State) -> None:
            evaluation_options.serialize(state)
            if isinstance(fitness, CachedGrammarFitness):
                fitness.serialize(state / "sentences")

        has_callback = callback is not None
        search = FunctionSearch(
            optimization, fitness, evaluation_options.tolerant, has_callback, keep_more
        )

        def result_of(outcome: RunOutcome) -> Result:
            used = fitness.kind, fitness.description, 0 if journal is None else journal.reused
            return Result(spec, optimization.summary(), outcome, *used)

        def check_start() -> None:
            started = time.perf_counter()
            job.check_start(search.sample)
            device.compile_seconds += time.perf_counter() - started  # off the clock

        watching = job.watcher(optimization, check_start), history, saved, progress.log
        result = job.finish(lambda: run_loop(search, device, spec.limits, *watching), result_of)
        if result.stopped_by == FAILED:
            raise _attach(search.failure_error(), result)
        return result


def run_on_islands(job: Job, call: BoundFunction, islands: Islands) -> Result:
    spec, scoring, evaluation_options, saved, _, progress, history, _ = job
    evaluation_options = evaluation_options._replace(kind=scoring.kind)
    charter = FunctionSearchSpec(
        MigrationPolicy(islands, spec.seed), spec, call, evaluation_options, scoring.device
    )
    with open_islands(charter, spec.limits, history, saved, progress.log) as trip:
        progress.log(f"Searching with {trip.description}, seed {spec.seed}.")
        merged = MergedIslands(spec, trip)

        def result_of(outcome: RunOutcome) -> Result | None:
            if not trip.summaries:
                return None
            first = trip.summaries[0]
            return Result(spec, merged.summary(), outcome, first.kind, first.description)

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
