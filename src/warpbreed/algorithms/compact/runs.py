"""Independent runs of a compact algorithm, a step or many steps to a launch."""

import math
from typing import Any

import numpy as np

from warpbreed.algorithms.base import Converging, Leap, Leaper, Members, Scores, Task
from warpbreed.algorithms.compact.competition import LAST_OPEN, Contest, Log, Runs
from warpbreed.algorithms.compact.probability_vectors import Vector
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.fused_kernel import inlined, team_launcher
from warpbreed.compiler.ir_builder import Target
from warpbreed.compiler.kernel import Entry
from warpbreed.devices.base import Array
from warpbreed.storage.state import State

_LONGEST_LEAP, _DIARY_CELLS = 1024, 1 << 21
_MOST_CPU_WORK, _MOST_GPU_WORK = 2e8, 1e11  # of a step in a leap, which cannot be sliced


class CompactRuns(Converging):
    def __init__(
        self, task: Task, vector: Vector, count: int, asked: int, inheritance: float
    ) -> None:
        device, domain = task.device, task.domain
        self._task, self._items, self.generation = task, range(count), 0
        self.population, self.next_evaluations = vector.population, count * asked
        row_bytes = domain.genes * domain.dtype.itemsize
        state_bytes = vector.first.nbytes + 2 * vector.columns * vector.code_type.itemsize
        task.require_room(count, 2 * state_bytes + 3 * row_bytes)
        self._contest = contest = Contest(vector, device.lanes(domain.genes), asked, inheritance)
        self.runs = Runs(
            device.upload(np.tile(vector.first, (count, 1, 1))),
            device.zeros((count, 2, vector.columns), vector.code_type),
            device.upload(np.tile([math.inf, 0, -1], (count, 1))),
            device.zeros((count * asked, domain.genes), domain.dtype),
            device.zeros(count * asked, np.float64),
        )
        self._statuses = device.zeros(count, np.int32)

        def sample(run: int, lane: int, *given: Any) -> None:
            contest.sample(run, lane, Runs(*given[:-2]), *given[-2:])

        def learn(run: int, lane: int, *given: Any) -> None:
            contest.learn(run, lane, Runs(*given[:-1]), given[-1])

        self._sample, self._learn = self._launcher(sample, 2), self._launcher(learn, 1)

    def _launcher(self, steps: Any, integers: int, *more: Array) -> Any:
        device, arrays = self._task.device, (*self.runs, *more)
        return team_launcher(device, self._contest.lanes, steps, self._statuses, arrays, integers)

    def ask(self) -> Array:
        task, asked = self._task, self._contest.asked
        self._sample(self._items, task.seed, self.generation)
        if len(given := task.place_starts(self.runs.rows, self.generation)):
            pairs, rows = task.device.download(self.runs.pairs), np.arange(len(given))
            codes = self._contest.vector.codes(given)
            pairs[rows // asked, 2 - asked + rows % asked, : task.domain.genes] = codes
            task.device.write(self.runs.pairs, pairs)
        return self.runs.rows

    def tell(self, scores: Scores) -> None:
        self.runs.losses[:] = scores.losses
        self._learn(self._items, self.generation)
        self.generation += 1

    def members(self) -> None:
        return None

    def _converged_after(self) -> int:
        """The number of generations, if that is not more than have run."""
        return int(self._task.device.download(self.runs.standings)[:, LAST_OPEN].max()) + 2

    @property
    def has_converged(self) -> bool:
        return self._converged_after() <= self.generation

    def leaper(self, fitness: Entry, work: float, sign: float) -> Leaper | None:
        task, runs, contest, count = self._task, self.runs, self._contest, len(self._items)
        device, is_gpu = task.device, task.device.name != "cpu"
        if work * len(runs.rows) > (_MOST_GPU_WORK if is_gpu else _MOST_CPU_WORK):
            return None
        score = inlined(fitness, Target(task.domain.precision, is_gpu, contest.lanes))
        log = Log(
            device.zeros((len(runs.rows), 2), np.float64),
            device.zeros((max(1, min(_LONGEST_LEAP, _DIARY_CELLS // count)), count), np.float64),
            device.zeros((count, task.domain.genes), task.domain.dtype),
            device.zeros((count, 4), np.float64),
        )

        def steps(run: int, lane: int, *given: Any) -> None:
            contest.leap(run, lane, Runs(*given[:5]), Log(*given[5:9]), score, sign, *given[9:])

        try:
            launch = self._launcher(steps, 3, *log)
        except CannotCompile:  # the function alone was just short enough
            return None
        copies = [(array, device.empty(array.shape, array.dtype)) for array in runs[:3]]
        champion, outputs = device.xp.empty_like(runs.rows[:1]), device.empty((1, 2), np.float64)

        def undo() -> None:
            for array, copy in copies:
                array[...] = copy

        def leap(length: int, stop_at: float) -> Leap | None:
            length = min(length, len(log.diary))
            for array, copy in copies:
                copy[...] = array
            launch(self._items, task.seed, self.generation, length)
            if device.download(self._statuses).any():
                undo()
                return leap(length // 2, stop_at) if length > 1 else None
            losses = device.download(log.diary[:length].min(axis=1))
            reached = 1 + np.flatnonzero(losses <= stop_at)
            # Where a run stops must not depend on the length of its leaps.
            ends = self._converged_after() - self.generation, *reached[:1]
            if (needed := min((end for end in ends if end > 0), default=length)) < length:
                undo()
                return leap(int(needed), stop_at)
            self.generation += length
            best = int(device.download(log.diary[losses.argmin()]).argmin())
            champion[0], outputs[0] = log.champions[best], log.tallies[best, :2]
            nonfinite, failed = map(int, device.download(log.tallies)[:, 2:].sum(axis=0))
            last = Members(runs.rows, runs.losses)
            return Leap(losses.tolist(), nonfinite, failed, champion, outputs, last)

        return leap

    def keep(self, state: State) -> None:
        def are_past(standings: Any) -> bool:
            return bool(np.all(np.abs(standings[:, LAST_OPEN]) <= self.generation))

        device, runs = self._task.device, self.runs
        self.generation = state.count("generation", self.generation, 1)
        state.array("vectors", device, runs.vectors, lambda each: np.isfinite(each).all())
        state.array("pairs", device, runs.pairs, lambda each: np.isfinite(each).all())
        state.array("standings", device, runs.standings, are_past)
