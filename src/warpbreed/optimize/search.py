"""Runs generations of an optimization with a fitness function, for the run loop."""

import math
import time
from collections.abc import Callable
from itertools import accumulate

import numpy as np

from warpbreed.algorithms.base import Converging, Leaper
from warpbreed.compiler.ir_builder import NEEDS_PYTHON
from warpbreed.engine.loop import CONVERGED, INTERRUPTED, Step
from warpbreed.fitness.base import OK, Fitness
from warpbreed.fitness.compiled import CompiledFitness
from warpbreed.fitness.cross_check import MOST_CHECKED, Scored
from warpbreed.fitness.random_streams import GENERATION
from warpbreed.optimize.best_tracker import MOST_UNREAD
from warpbreed.optimize.result import FAILED
from warpbreed.optimize.state import Optimization
from warpbreed.storage.state import State

_BURST_SECONDS = 0.03


class FunctionSearch:
    """Short generations go in bursts, with one wait for the device at the end of each."""

    def __init__(
        self,
        optimization: Optimization,
        fitness: Fitness,
        tolerant: bool,
        is_watched: bool,
        keep_more: Callable[[State], None] = lambda state: None,
    ) -> None:
        self._keep_more = keep_more
        self._optimization, self._fitness, self._tolerant = optimization, fitness, tolerant
        limits = optimization.goal.limits
        self._may_burst = fitness.kind != "python" and not is_watched and limits.stop_at is None
        self._leaper: Leaper | None = None
        if isinstance(strategy := optimization.strategy, Converging):
            self._may_burst = False
            if isinstance(fitness, CompiledFitness) and not tolerant:
                work, sign = fitness.work or 1, optimization.goal.sign
                self._leaper = strategy.leaper(fitness.entry, work, sign)
        self._leap_length, self._longest_leap = 1, 1 if is_watched else math.inf
        self._stop_at = -math.inf if limits.stop_at is None else limits.stop_at
        self.aim(limits.max_generations or math.inf, limits.max_evaluations or math.inf)
        self._generations = self._evaluations = 0
        self._burst, self._loss, self.failure = 1, math.inf, OK
        self.sample: Scored | None = None  # the first candidates that compiled code scored
        self._statuses = optimization.device.zeros(1, np.int32)

    def aim(self, generations: float, evaluations: float) -> None:
        """No burst goes past these."""
        self._most_generations, self._most_evaluations = generations, evaluations

    def failure_error(self) -> BaseException:
        """The function's own exception, so that the user's `except` clauses still catch it."""
        optimization = self._optimization
        (row,) = optimization.rows(optimization.record.books.culprit)
        error, candidate = self._fitness.explain(
            self.failure, optimization.goal.domain.candidate(row)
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
    def ending(self) -> str | None:
        strategy = self._optimization.strategy
        return CONVERGED if isinstance(strategy, Converging) and strategy.has_converged else None

    def advance(self, in_time: Callable[[], bool]) -> list[Step]:
        may_leap = self._generations and not self._optimization.task.guests
        if may_leap and self._leaper is not None and (leapt := self._leap(self._leaper)):
            return leapt
        started, ending = time.perf_counter(), None
        counts: list[int] = []
        try:
            while (ending := self._generation(in_time, counts)) is None:
                has_room = self._generations < self._most_generations
                has_room &= self._evaluations + self.next_evaluations <= self._most_evaluations
                if not (len(counts) < self._burst and has_room and in_time()):
                    break
            status, losses = self._optimization.record.read()
        except KeyboardInterrupt:
            if not self._generations:
                raise
            counts, ending = [*counts, 0], INTERRUPTED
            status, losses = self._optimization.record.read()
        if self._may_burst:
            fitting = int(_BURST_SECONDS * len(counts) / (time.perf_counter() - started))
            self._burst = max(1, min(fitting, 4 * self._burst, MOST_UNREAD))
        self._loss = losses[-1] if losses else self._loss
        losses += [self._loss] * (len(counts) - len(losses))
        steps = list(map(Step, counts, losses))
        # Compiled code that is tolerant catches the function's own errors itself.
        if status != OK and (not self._tolerant or status >= NEEDS_PYTHON):
            self.failure, ending = status, FAILED
        steps[-1] = steps[-1]._replace(cut_short_by=ending)
        return steps

    def _leap(self, leaper: Leaper) -> list[Step]:
        """After a failure it goes on one generation at a time, which finds the culprit."""
        started, each = time.perf_counter(), self.next_evaluations
        left = (
            self._most_generations - self._generations,
            self._most_evaluations - self._evaluations,
        )
        count = int(min(self._leap_length, self._longest_leap, left[0], left[1] / each))
        if (leap := leaper(count, self._stop_at)) is None:
            self._leaper = None
            return []
        self._optimization.absorb(leap)
        _, *losses = accumulate(leap.losses, min, initial=self._loss)
        self._generations += len(losses)
        self._evaluations += len(losses) * each
        self._loss = losses[-1]
        fitting = int(_BURST_SECONDS * len(losses) / (time.perf_counter() - started))
        self._leap_length = max(1, min(fitting, 4 * len(losses)))
        return [Step(each, loss) for loss in losses]

    def can_resume(self, after_signal: bool) -> bool:
        # A scheduler signals every process of a job, so failures then are not the candidates' own.
        is_spoilt = after_signal and self._optimization.device.download(self._statuses).any()
        return self._optimization.can_resume and not is_spoilt

    def keep(self, state: State) -> None:
        self._generations = state.count("generations", self._generations)
        self._evaluations = state.count("scored", self._evaluations)
        self._loss = state.number("loss", self._loss)
        self._optimization.keep(state)
        if state.is_restoring:
            self._fitness.objectives = self._fitness.objectives or self._optimization.objectives
        self._keep_more(state)

    def _generation(self, in_time: Callable[[], bool], counts: list[int]) -> str | None:
        """Add its evaluations to `counts`, and return what cut it short."""
        clock = self._optimization.clock
        clock.source = in_time
        rows = self._optimization.ask()
        GENERATION.set((self._optimization.goal.seed, self._generations))
        evaluated = self._fitness.evaluate(rows, in_time)
        if evaluated.interrupted and not (evaluated.count or self._generations):
            raise KeyboardInterrupt
        if self.sample is None and self._fitness.kind == "compiled":
            first, download = (
                slice(min(MOST_CHECKED, evaluated.count)),
                self._optimization.device.download,
            )
            is_scored = download(evaluated.statuses[first]) == OK
            self.sample = Scored(
                download(rows[first])[is_scored], download(evaluated.outputs[first])[is_scored]
            )
        self._optimization.tell(evaluated)
        self._statuses = evaluated.statuses
        counts.append(evaluated.count)
        self._generations += 1
        self._evaluations += evaluated.count
        if evaluated.interrupted:
            return INTERRUPTED
        return "max_time" if evaluated.count < len(rows) or clock.has_run_out else None
