"""EASEA's replacement scheme, with its elitism and its three reductions."""

from dataclasses import dataclass

from warpbreed.algorithms.base import Members
from warpbreed.algorithms.common.array_rng import ArrayRng
from warpbreed.algorithms.common.selection import Selection
from warpbreed.algorithms.genetic.generation import Replacement
from warpbreed.devices.base import Array
from warpbreed.storage.state import State


@dataclass
class EaseaReplacement(Replacement):
    """Replacement that sets the elite aside, reduces parents and children, and then both."""

    rng: ArrayRng
    selection: Selection
    elite: int
    is_strong: bool  # the elite comes from the parents alone, even if children beat it
    surviving_parents: int
    reduce_parents: Selection
    surviving_offspring: int
    reduce_offspring: Selection
    final_reduce: Selection

    def serialize(self, state: State) -> None:
        self.rng.serialize(state)

    def mate(self, generation: int, parents: Members, pairs: Array) -> None:
        pairs[...] = self.selection._parents(self.rng, parents.losses, pairs.size).reshape(-1, 2)

    def survive(self, generation: int, parents: Members, children: Members) -> Array:
        xp, size = self.rng.device.xp, len(parents.losses)
        losses = xp.concatenate([parents.losses, children.losses])
        if not generation:
            return xp.arange(len(losses))

        def reduced(indexes: Array, selection: Selection, count: int) -> Array:
            if not 0 < count < len(indexes):
                return indexes[:count]
            return indexes[selection._survivors(self.rng, losses[indexes], count)]

        elite_losses = parents.losses if self.is_strong else losses
        elite = xp.argsort(elite_losses, kind="stable")[: self.elite]
        is_left = xp.ones(len(losses), bool)
        is_left[elite] = False
        old, young = xp.flatnonzero(is_left[:size]), size + xp.flatnonzero(is_left[size:])
        old = reduced(old, self.reduce_parents, self.surviving_parents)
        young = reduced(young, self.reduce_offspring, self.surviving_offspring)
        rest = reduced(xp.concatenate([old, young]), self.final_reduce, size - self.elite)
        return xp.concatenate([elite, rest])
