"""For several objectives: ranks a generation as NSGA-II does, and keeps the best of all so far."""

import math

import numpy as np

from warpbreed.algorithms.base import Members, Task
from warpbreed.algorithms.common.array_rng import Lots
from warpbreed.algorithms.common.nondominated_sort import first_front
from warpbreed.algorithms.genetic.nsga2 import Crowded
from warpbreed.devices.base import Array
from warpbreed.fitness.score import INFEASIBLE
from warpbreed.spaces.variables import MOST_VARIABLES
from warpbreed.storage.state import State


class Archive:
    def __init__(self, task: Task, size: int) -> None:
        self._device, self._domain, self._size = task.device, task.domain, size
        self._crowded = Crowded(Lots(task.device, task.seed), size)
        self.members: Members | None = None

    def order(self, newest: Members) -> Array:
        """From the best to the worst."""
        return self._crowded.survive(0, _none_like(newest), newest)

    def extremes(self, newest: Members) -> Array:
        """1 for those that none dominates; -1 for those that dominate none or are infeasible."""
        (_, losses, objectives), xp = newest, self._device.xp
        signs = -(losses >= INFEASIBLE).astype(np.int64)
        for sign in (1, -1):
            signs[first_front(self._device, losses, xp.multiply(sign, objectives))] += sign
        if (least := losses.min()) < math.inf and least >= INFEASIBLE:
            signs[xp.argmin(losses)] = 1
        return signs

    def admit(self, newest: Members) -> None:
        old, xp = self.members or _none_like(newest), self._device.xp
        chosen = self._crowded.survive(0, old, newest)
        self.members = Members(*(xp.concatenate(p)[chosen] for p in zip(old, newest, strict=True)))

    def keep(self, state: State) -> None:
        device, size, members = self._device, self._size, self.members
        width = 0 if members is None else members.objectives.shape[1]  # type: ignore[union-attr]
        if not (width := state.count("objectives", width, most=MOST_VARIABLES)):
            return
        self.members = members = members or Members(
            device.empty((size, self._domain.genes), self._domain.dtype),
            device.empty(size, np.float64),
            device.empty((size, width), np.float64),
        )
        state.array("genomes", device, members.genomes, self._domain.holds)
        state.array("losses", device, members.losses)
        state.array("scores", device, members.objectives)
        self._crowded.keep(state)


def _none_like(members: Members) -> Members:
    return Members(*(array[:0] for array in members))  # type: ignore[index]
