"""An age-layered population (Hornby, 2006), which keeps restarting without losing the best.

Age counts the generations since a candidate's oldest genes were made at random. Candidates compete
only with others of about their age, and the youngest layer is made anew at intervals.
"""

import math

import numpy as np

from warpbreed.algorithms.base import Members
from warpbreed.algorithms.common.array_rng import ArrayRng
from warpbreed.algorithms.common.breeding import FRESH
from warpbreed.algorithms.common.selection import Selection
from warpbreed.algorithms.genetic.generation import Replacement
from warpbreed.devices.base import Array
from warpbreed.storage.state import State


class AgeLayered(Replacement):
    """Replacement in layers by age (ALPS). A layer's parents come from it and the one below."""

    def __init__(
        self, rng: ArrayRng, selection: Selection, size: int, layers: int, gap: int
    ) -> None:
        self._rng, self._selection, self._gap = rng, selection, gap
        self._edges = [size * layer // layers for layer in range(layers + 1)]
        # Hornby's polynomial scheme: 1, 2, 4, 9, 16 and so on gaps. The last layer has no limit.
        limits = (gap * max(layer + 1, layer**2) for layer in range(layers - 1))
        self._age_limits = [*limits, math.inf]
        self.ages = self._child_ages = rng.device.xp.zeros(size, np.int64)

    def serialize(self, state: State) -> None:
        self._rng.serialize(state)
        state.array("ages", self._rng.device, self.ages)

    def mate(self, generation: int, parents: Members, pairs: Array) -> None:
        edges = self._edges
        for layer in range(len(self._age_limits)):
            below, first, last = edges[max(0, layer - 1)], edges[layer], edges[layer + 1]
            losses = parents.losses[below:last]
            chosen = self._selection._parents(self._rng, losses, 2 * (last - first))
            pairs[first:last] = below + chosen.reshape(-1, 2)
        self._child_ages = self.ages[pairs].max(axis=1) + 1
        if generation % self._gap == 0:
            pairs[: edges[1]], self._child_ages[: edges[1]] = FRESH, 0

    def survive(self, generation: int, parents: Members, children: Members) -> Array:
        xp = self._rng.device.xp
        if not generation:
            return xp.arange(len(children.losses))
        ages = xp.concatenate([self.ages + 1, self._child_ages])
        waiting = xp.argsort(xp.concatenate([parents.losses, children.losses]), kind="stable")
        layers = []
        for first, last, limit in zip(self._edges, self._edges[1:], self._age_limits, strict=False):
            # The best of those that are young enough; if there are too few, the youngest others.
            excess_age = xp.maximum(ages[waiting] + 1.0 - limit, 0)
            order = xp.argsort(excess_age, kind="stable")
            layers.append(waiting[order[: last - first]])
            waiting = waiting[xp.sort(order[last - first :])]
        chosen = xp.concatenate(layers)
        self.ages = ages[chosen]
        return chosen
