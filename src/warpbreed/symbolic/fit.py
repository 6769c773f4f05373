"""Runs prepared formula searches, with one population each or on islands.

The search for formulas: from the user's settings to the fronts.
"""

import contextlib
import time
from collections.abc import Sequence
from typing import NamedTuple

from warpbreed.devices.base import Device
from warpbreed.devices.random import choose_seed
from warpbreed.devices.selection import choose_device
from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.history import History
from warpbreed.engine.islands.run import open_islands
from warpbreed.engine.islands.settings import Islands, MigrationPolicy
from warpbreed.engine.loop import INTERRUPTED, RunOutcome, run_loop
from warpbreed.engine.progress import Progress
from warpbreed.engine.stopping import Limits, Status
from warpbreed.errors import InputError, check_int, warn
from warpbreed.expressions.custom_operators import definition_text, parse_operators
from warpbreed.expressions.printing import name_text
from warpbreed.fitness.losses import AUTO, loss_text
from warpbreed.machine.instructions import MAX_COLUMNS
from warpbreed.storage.state import State
from warpbreed.symbolic.data.preprocessing import preprocess
from warpbreed.symbolic.model import FeatureUsage, FitResult, FrontEntry, TargetModel, TrainingData
from warpbreed.symbolic.options import FitOptions
from warpbreed.symbolic.search.feature_screening import FeatureScreener, ScreenedFeatures
from warpbreed.symbolic.search.islands import FormulaSearchSpec, gather
from warpbreed.symbolic.search.target_search import (
    MultiTargetSearch,
    TargetSearch,
    output_state,
    target_searches,
)
from warpbreed.symbolic.search.warm_start import checkpoint_for

_DESCRIBED = 3  # searches, in the progress


class Job(NamedTuple):
    """Each way to run it returns how it ended, and the population and the devices that it used."""

    problem: TrainingData
    settings: FitOptions
    quests: Sequence[TargetSearch]
    starts: Sequence[TargetModel] | None
    seed: int
    population: int | None
    evaluations: int | None  # that narrowing has left
    limits: Limits
    history: History
    checkpoint: Checkpoint | None
    progress: Progress

    def alone(self) -> tuple[RunOutcome, int, str]:
        quests, checkpoint, log = self.quests, self.checkpoint, self.progress.log
        with choose_device(self.settings.device, self.settings.n_jobs) as device:
            for output, quest in enumerate(quests):
                saved = checkpoint.saved_state if checkpoint else None
                earlier = (
                    saved and output_state(saved, output),
                    self.starts[output] if self.starts else None,
                )
                quest.start(device, self.population, self.evaluations, *earlier)
            if device.fallback_reason:
                (log if self.settings.verbose else warn)(f"Using the CPU. {device.fallback_reason}")
            each = quests[0].sizes.population
            shared = f" for each of {len(quests)} formulas" * (len(quests) > 1)
            log(
                f"Searching on {device.description}: population {each:,}{shared}, seed {self.seed}."
            )

            def watch(status: Status) -> None:
                self.progress.show(status, self._describe_best)

            outcome = run_loop(
                MultiTargetSearch(quests), device, self.limits, watch, self.history, checkpoint, log
            )
        return outcome, each, device.names

    def on_islands(self, islands: Islands) -> tuple[RunOutcome, int, str]:
        def describe_best() -> str:
            gather(self.quests[:_DESCRIBED], trip.summaries)
            return self._describe_best()

        given = self.problem, self.settings, self.quests, self.evaluations, self.starts
        charter, log = (
            FormulaSearchSpec(MigrationPolicy(islands, self.seed), *given),
            self.progress.log,
        )
        with open_islands(charter, self.limits, self.history, self.checkpoint, log) as trip:
            log(f"Searching with {trip.description}, seed {self.seed}.")
            outcome = trip.run(lambda status: self.progress.show(status, describe_best))
        gather(self.quests, summaries := trip.summaries)
        return (
            outcome,
            summaries[0].population,
            ",".join(dict.fromkeys(s.device for s in summaries)),
        )

    def _describe_best(self) -> str:
        return "\n".join(
            f"{name_text(target)}: " * (len(self.quests) > 1)
            + quest.describe_best(self.problem.names)
            for target, quest in zip(self.problem.targets, self.quests[:_DESCRIBED], strict=False)
        )


_NARROWING_SHARE = 0.5  # of the time and the evaluations, at most


def find_formulas(
    problem: TrainingData, settings: FitOptions, earlier: FitResult | None = None
) -> FitResult:
    """With `warm_start`, it goes on from the `saved_state` fit."""
    if (columns := problem.features.shape[1]) > MAX_COLUMNS:
        raise InputError(f"The table has {columns:,} columns. Keep at most {MAX_COLUMNS:,}.")
    operators, loss = parse_operators(settings.operators), loss_text(settings.loss)
    counts = settings.max_generations, settings.max_evaluations
    limits = Limits(settings.max_time, *counts, settings.stop_at).checked()
    population = settings.population
    if population is not None:
        population = check_int("population", population, 2)
    problem, held_back = preprocess(problem, settings)
    quests = target_searches(problem, held_back, settings)
    given = settings.as_json([definition_text(operator.name) for operator in operators], loss)
    earlier = earlier if settings.warm_start else None
    checkpoint = checkpoint_for(problem, settings, given, earlier)

    with contextlib.ExitStack() as stack:
        if checkpoint:
            stack.enter_context(checkpoint.opened())
        seed = (checkpoint.resolve_seed if checkpoint else choose_seed)(settings.random_state)
        saved, history = checkpoint.saved_state if checkpoint else None, History()
        if earlier and saved:
            limits, earlier = limits.after(earlier.models[0].run.history[-1]), None
        starts = earlier.models if earlier and len(earlier.models) == len(quests) else None
        progress = stack.enter_context(Progress(limits, settings.verbose))
        if quests[0].is_wide:
            progress.log(f"Narrowing {len(problem.inputs.features):,} columns to the most telling.")
            # Beside a cluster, this machine need not have the workers' device.
            name = "auto" if settings.islands and settings.islands.client else settings.device
            with choose_device(name, settings.n_jobs) as device:
                history.status = _narrow(device, problem, quests, population, limits, seed, saved)
        evaluations = limits.max_evaluations and limits.max_evaluations - history.status.evaluations
        for quest in quests:
            quest.prepare(seed)
        if loss == AUTO and any(quest.data.is_relative for quest in quests):
            progress.log("The target spans many orders of magnitude, so errors are relative.")
        job = Job(
            problem,
            settings,
            quests,
            starts,
            seed,
            population,
            evaluations,
            limits,
            history,
            checkpoint,
            progress,
        )
        outcome, each, used = job.on_islands(settings.islands) if settings.islands else job.alone()
    fronts, outcome = _finish(quests, outcome)
    if (measured := len(quests[0].refiner.measured_on.values)) < len(problem.values):
        warn(f"To stop quickly, the errors were measured on {measured:,} of the rows.")
    inputs = problem.inputs_for(entry.formula for front, _ in fronts for entry in front)
    models = [
        TargetModel(
            inputs=inputs,
            target=target,
            front=front,
            pick=pick,
            loss=quest.data.loss_name,
            rows=len(problem.values),
            settings=given,
            seed=seed,
            population=each,
            device=used,
            run=outcome,
            is_classifier=problem.classes is not None,
            held_back_rows=0 if held_back is None else len(held_back.values),
            usage=quest.screened and quest.screened.usage,
            plot_sample=quest.plot_sample(front),
        )
        for target, quest, (front, pick) in zip(problem.targets, quests, fronts, strict=True)
    ]
    paused = checkpoint if checkpoint and checkpoint.path is None else None
    return FitResult(models, problem.classes, paused)


def _narrow(
    device: Device,
    problem: TrainingData,
    quests: Sequence[TargetSearch],
    population: int | None,
    limits: Limits,
    seed: int,
    saved: State | None,
) -> Status:
    """Return what it has used of the limits."""
    if saved is not None:
        for output, quest in enumerate(quests):
            state, width = output_state(saved, output) / "narrowed", problem.features.shape[1]
            quest.screened = ScreenedFeatures([], FeatureUsage(0, {})).serialize(state, width)
        return History().status
    screen, used, started = FeatureScreener(problem.features, seed), History().status, 0.0

    def may_try(count: int) -> bool:
        nonlocal used, started
        now = time.perf_counter() - device.compile_seconds
        used, started = used._replace(seconds=used.seconds + (started and now - started)), now
        wanted = used._replace(evaluations=used.evaluations + count)
        spendable = Limits(limits.max_time, None, limits.max_evaluations)
        if (limits.max_time or limits.max_evaluations) and spendable.fraction_used(wanted) > share:
            return False
        used = wanted
        return True

    for number, quest in enumerate(quests, 1):
        share, started = _NARROWING_SHARE * number / len(quests), 0.0
        quest.screened = screen.screen(device, quest.values, population, may_try)
    return used


def _finish(
    quests: Sequence[TargetSearch], outcome: RunOutcome
) -> tuple[list[tuple[list[FrontEntry], int]], RunOutcome]:
    if outcome.stopped_by != INTERRUPTED:
        with contextlib.suppress(KeyboardInterrupt):
            return [quest.front() for quest in quests], outcome
    fronts = []
    for quest in quests:
        quest.set_deadline()
        fronts.append(quest.front())
    return fronts, outcome._replace(stopped_by=INTERRUPTED)
