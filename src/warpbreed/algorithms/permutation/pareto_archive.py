"""The archive with which COIN handles several objectives."""

import math

import numpy as np

from warpbreed.algorithms.base import AlgorithmContext, Members
from warpbreed.algorithms.common.array_rng import ArrayRng
from warpbreed.algorithms.common.nondominated_sort import first_front
from warpbreed.algorithms.genetic.nsga2 import RankAndCrowding
from warpbreed.devices.base import Array
from warpbreed.fitness.score import INFEASIBLE
from warpbreed.spaces.variables import MAX_VARIABLES
from warpbreed.storage.state import State


class ParetoArchive:
    """The best members of all generations so far, by NSGA-II's rank and crowding."""

    def __init__(self, context: AlgorithmContext, size: int) -> None:
        self._device, self._domain, self._size = context.device, context.domain, size
        self._ranking = RankAndCrowding(ArrayRng(context.device, context.seed), size)
        self.members: Members | None = None

    def order(self, newest: Members) -> Array:
        """Return a generation's rows from the best to the worst."""
        return self._ranking.survive(0, _none_like(newest), newest)

    def extremes(self, newest: Members) -> Array:
        """1 for those that none dominates; -1 for those that dominate none or are infeasible."""
        (_, losses, objectives), xp = newest, self._device.xp
        signs = -(losses >= INFEASIBLE).astype(np.int64)
        for sign in (1, -1):
            signs[first_front(self._device, losses, xp.multiply(sign, objectives))] += sign
        if (lowest := losses.min()) < math.inf and lowest >= INFEASIBLE:
            signs[xp.argmin(losses)] = 1
        return signs

    def add(self, newest: Members) -> None:
        old, xp = self.members or _none_like(newest), self._device.xp
        chosen = self._ranking.survive(0, old, newest)
        self.members = Members(*(xp.concatenate(p)[chosen] for p in zip(old, newest, strict=True)))

    def serialize(self, state: State) -> None:
        device, size, members = self._device, self._size, self.members
        width = 0 if members is None else members.objectives.shape[1]  # type: ignore[union-attr]
        if not (width := state.count("objectives", width, high=MAX_VARIABLES)):
            return
        self.members = members = members or Members(
            device.empty((size, self._domain.genes), self._domain.dtype),
            device.empty(size, np.float64),
            device.empty((size, width), np.float64),
        )
        state.array("genomes", device, members.genomes, self._domain.contains)
        state.array("losses", device, members.losses)
        state.array("scores", device, members.objectives)
        self._ranking.serialize(state)


def _none_like(members: Members) -> Members:
    return Members(*(array[:0] for array in members))  # type: ignore[index]
