"""Runs generations of an optimization with a fitness function, for the run loop."""

import math
import time
from collections.abc import Callable
from itertools import accumulate

import numpy as np

from warpbreed.algorithms.base import FusableAlgorithm, FusedStepper
from warpbreed.compiler.ir_builder import NEEDS_PYTHON
from warpbreed.engine.loop import CONVERGED, INTERRUPTED, GenerationOutcome
from warpbreed.fitness.base import OK, Fitness
from warpbreed.fitness.compiled import CompiledFitness
from warpbreed.fitness.cross_check import MAX_CHECKED, ScoredRows
from warpbreed.fitness.random_streams import GENERATION
from warpbreed.optimize.best_tracker import MAX_UNREAD
from warpbreed.optimize.result import FAILED
from warpbreed.optimize.state import OptimizationState
from warpbreed.storage.state import State

_BATCH_SECONDS = 0.03


class FunctionSearch:
    """Short generations go in bursts, with one wait for the device at the end of each."""

    def __init__(
        self,
        optimization: OptimizationState,
        fitness: Fitness,
        tolerant: bool,
        has_callback: bool,
        keep_more: Callable[[State], None] = lambda state: None,
    ) -> None:
        self._keep_more = keep_more
        self._optimization, self._fitness, self._tolerant = optimization, fitness, tolerant
        limits = optimization.spec.limits
        self._may_batch = fitness.kind != "python" and not has_callback and limits.stop_at is None
        self._stepper: FusedStepper | None = None
        if isinstance(algorithm := optimization.algorithm, FusableAlgorithm):
            self._may_batch = False
            if isinstance(fitness, CompiledFitness) and not tolerant:
                work, sign = fitness.work or 1, optimization.spec.sign
                self._stepper = algorithm.fused_stepper(fitness.entry, work, sign)
        self._fused_count, self._max_fused_count = 1, 1 if has_callback else math.inf
        self._stop_at = -math.inf if limits.stop_at is None else limits.stop_at
        self.aim(limits.max_generations or math.inf, limits.max_evaluations or math.inf)
        self._generations = self._evaluations = 0
        self._async_batch, self._loss, self.failure = 1, math.inf, OK
        self.sample: ScoredRows | None = None  # the first candidates that compiled code scored
        self._statuses = optimization.device.zeros(1, np.int32)

    def aim(self, generations: float, evaluations: float) -> None:
        """No burst goes past these."""
        self._max_generations, self._max_evaluations = generations, evaluations

    def failure_error(self) -> BaseException:
        """The function's own exception, so that the user's `except` clauses still catch it."""
        optimization = self._optimization
        (row,) = optimization.rows(optimization.tracker.counters.failed_genome)
        error, candidate = self._fitness.explain(
            self.failure, optimization.spec.domain.candidate(row)
        )
        vars(error)["candidate"] = candidate
        error.add_note(
            f"The function was given {candidate!r:.400}, which is the error's `candidate`."
        )
        return error

    @property
    def next_evaluations(self) -> int:
        return self._optimization.next_evaluations

    @property
    def stop_reason(self) -> str | None:
        algorithm = self._optimization.algorithm
        return (
            CONVERGED
            if isinstance(algorithm, FusableAlgorithm) and algorithm.has_converged
            else None
        )

    def advance(self, in_time: Callable[[], bool]) -> list[GenerationOutcome]:
        may_fuse = self._generations and not self._optimization.context.immigrants
        if (
            may_fuse
            and self._stepper is not None
            and (fused_steps := self._fused_steps(self._stepper))
        ):
            return fused_steps
        started, stop_reason = time.perf_counter(), None
        counts: list[int] = []
        try:
            while (stop_reason := self._generation(in_time, counts)) is None:
                has_room = self._generations < self._max_generations
                has_room &= self._evaluations + self.next_evaluations <= self._max_evaluations
                if not (len(counts) < self._async_batch and has_room and in_time()):
                    break
            status, losses = self._optimization.tracker.read()
        except KeyboardInterrupt:
            if not self._generations:
                raise
            counts, stop_reason = [*counts, 0], INTERRUPTED
            status, losses = self._optimization.tracker.read()
        if self._may_batch:
            fitting = int(_BATCH_SECONDS * len(counts) / (time.perf_counter() - started))
            self._async_batch = max(1, min(fitting, 4 * self._async_batch, MAX_UNREAD))
        self._loss = losses[-1] if losses else self._loss
        losses += [self._loss] * (len(counts) - len(losses))
        steps = list(map(GenerationOutcome, counts, losses))
        # Compiled code that is tolerant catches the function's own errors itself.
        if status != OK and (not self._tolerant or status >= NEEDS_PYTHON):
            self.failure, stop_reason = status, FAILED
        steps[-1] = steps[-1]._replace(cut_short_by=stop_reason)
        return steps

    def _fused_steps(self, stepper: FusedStepper) -> list[GenerationOutcome]:
        """After a failure it goes on one generation at a time, which finds the culprit."""
        started, each = time.perf_counter(), self.next_evaluations
        left = (
            self._max_generations - self._generations,
            self._max_evaluations - self._evaluations,
        )
        count = int(min(self._fused_count, self._max_fused_count, left[0], left[1] / each))
        if (fused := stepper(count, self._stop_at)) is None:
            self._stepper = None
            return []
        self._optimization.record_fused(fused)
        _, *losses = accumulate(fused.losses, min, initial=self._loss)
        self._generations += len(losses)
        self._evaluations += len(losses) * each
        self._loss = losses[-1]
        fitting = int(_BATCH_SECONDS * len(losses) / (time.perf_counter() - started))
        self._fused_count = max(1, min(fitting, 4 * len(losses)))
        return [GenerationOutcome(each, loss) for loss in losses]

    def can_resume(self, after_signal: bool) -> bool:
        # A scheduler signals every process of a job, so failures then are not the candidates' own.
        is_invalid = after_signal and self._optimization.device.download(self._statuses).any()
        return self._optimization.can_resume and not is_invalid

    def serialize(self, state: State) -> None:
        self._generations = state.count("generations", self._generations)
        self._evaluations = state.count("scored", self._evaluations)
        self._loss = state.number("loss", self._loss)
        self._optimization.serialize(state)
        if state.is_restoring:
            self._fitness.objectives = self._fitness.objectives or self._optimization.objectives
        self._keep_more(state)

    def _generation(self, in_time: Callable[[], bool], counts: list[int]) -> str | None:
        """Add its evaluations to `counts`, and return what cut it short."""
        clock = self._optimization.clock
        clock.source = in_time
        rows = self._optimization.ask()
        GENERATION.set((self._optimization.spec.seed, self._generations))
        evaluated = self._fitness.evaluate(rows, in_time)
        if evaluated.interrupted and not (evaluated.count or self._generations):
            raise KeyboardInterrupt
        if self.sample is None and self._fitness.kind == "compiled":
            first, download = (
                slice(min(MAX_CHECKED, evaluated.count)),
                self._optimization.device.download,
            )
            is_scored = download(evaluated.statuses[first]) == OK
            self.sample = ScoredRows(
                download(rows[first])[is_scored], download(evaluated.outputs[first])[is_scored]
            )
        self._optimization.tell(evaluated)
        self._statuses = evaluated.statuses
        counts.append(evaluated.count)
        self._generations += 1
        self._evaluations += evaluated.count
        if evaluated.interrupted:
            return INTERRUPTED
        return "max_time" if evaluated.count < len(rows) or clock.expired else None
