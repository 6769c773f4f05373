"""Particle swarm optimization (Kennedy and Eberhart, 1995).

The constants are Clerc and Kennedy's (2002). A particle that reaches a bound stops there, and turns
back at half its speed. A velocity is not stored: it is the distance from the place before.
"""

import functools
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.base import Members, Method, Resident, Scores, Task
from warpbreed.algorithms.common.one_to_one_survival import Incumbents, Seats, scatter
from warpbreed.devices.base import Array, Kernel
from warpbreed.devices.lanes import Fours, split, stride
from warpbreed.devices.random import MUTATION, Stream, draw
from warpbreed.errors import one_of, share
from warpbreed.spaces.box import Bounds
from warpbreed.storage.state import State


@dataclass(frozen=True, repr=False)
class PSO(Method):
    """Particle swarm optimization.

    Parameters
    ----------
    population : int, optional
        By default it suits the device, the function and the budget.
    topology : "global" or "ring"
        A particle follows the best of all, or of itself and its two neighbours. A ring is slower,
        and less often trapped.
    inertia : float
        The share of its velocity that a particle keeps.
    cognitive, social : float
        The pull of its own best place, and of the one that it follows.
    """

    population: int | None = None
    _: KW_ONLY
    topology: str = "global"
    inertia: float = 0.7298
    cognitive: float = 1.49618
    social: float = 1.49618

    def _start(self, task: Task) -> "_Swarming":
        return _Swarming(self, task)


class _Swarm(NamedTuple):
    places: Array  # (turn, particle, gene)
    best: Array
    seed: int
    lanes: int
    is_ring: bool
    inertia: float
    cognitive: float
    social: float


class _Swarming(Resident):
    def __init__(self, pso: PSO, task: Task) -> None:
        device, box, self._task, self._generation = task.device, task.box, task, 0
        size = task.population(pso.population, 40 if task.crowd else 20, 2, 3 * box.low.nbytes)
        self.population = self.next_evaluations = size
        self._bests, self._bounds = Incumbents(task, size, False), box.bounds(device)
        self._swarm = _Swarm(
            device.empty((2, size, box.size), box.dtype),
            task.best.genomes[0],
            task.seed,
            self._bests.lanes,
            one_of("topology", pso.topology, ("global", "ring")) == "ring",
            share("inertia", pso.inertia, 2),
            share("cognitive", pso.cognitive, 5),
            share("social", pso.social, 5),
        )
        arguments = self._swarm, self._bests.seats, self._bounds
        self._move = device.bind(_mover(self._bests.fours), *arguments, work=10 + 5 * box.size)
        self._places = list(self._swarm.places)

    def ask(self) -> Array:
        if self._generation:
            self._move(self._bests.items, self._bests.turn, self._generation)
        else:
            for places in self._places:  # alike, so that all start at rest
                scatter(self._task, places, self._bounds)
        return self._places[self._bests.turn]

    def tell(self, scores: Scores) -> None:
        self._bests.meet(self._places[self._bests.turn], scores.losses)
        self._generation += 1

    def members(self) -> None:
        return None

    def residents(self) -> Members:
        return self._bests.members()

    def replace(self, places: Array, migrants: Members) -> None:
        self._bests.replace(places, migrants)

    def keep(self, state: State) -> None:
        self._generation = state.count("generation", self._generation)
        state.array("places", self._task.device, self._swarm.places)
        self._bests.keep(state / "bests", self.population)


@functools.cache
def _mover(fours: Fours) -> Kernel:
    spread, get, put = fours

    def move(
        item: int, swarm: _Swarm, bests: Seats, bounds: Bounds, turn: int, generation: int
    ) -> None:
        lanes, (_, size, genes), losses = swarm.lanes, swarm.places.shape, bests.losses[turn]
        particle, lane = split(item, lanes)
        leader = swarm.best[0]
        if swarm.is_ring:
            left, right = (particle - 1) % size, (particle + 1) % size
            neighbour = left if losses[left] <= losses[right] else right
            leader = bests.genomes[neighbour if losses[neighbour] <= losses[particle] else particle]
        place, before = swarm.places[1 - turn, particle], swarm.places[turn, particle]
        # Half a word is the size of each pull.
        pulls = (
            np.float32(swarm.inertia),
            np.float32(swarm.cognitive / 65535),
            np.float32(swarm.social / 65535),
        )
        stream = Stream(swarm.seed, 0, generation, particle)
        for first in range(lane * spread, genes, stride(4 * lanes)):
            read = (
                get(place, first, lanes),
                get(before, first, lanes),
                get(bests.genomes[particle], first, lanes),
                get(leader, first, lanes),
                get(bounds.low, first, lanes),
                get(bounds.high, first, lanes),
            )
            words = draw(stream, MUTATION, first)
            values = (
                _step(read, 0, words[0], pulls),
                _step(read, 1, words[1], pulls),
                _step(read, 2, words[2], pulls),
                _step(read, 3, words[3], pulls),
            )
            put(before, first, lanes, values)

    return move


def _step(read: Any, k: int, word: int, pulls: Any) -> Any:
    place, low, high, (inertia, cognitive, social) = read[0][k], read[4][k], read[5][k], pulls
    velocity = place - read[1][k]
    velocity = np.float32(-0.5) * velocity if (place == low) | (place == high) else velocity
    free = place + (
        inertia * velocity
        + cognitive * np.float32(np.uint16(word)) * (read[2][k] - place)
        + social * np.float32(np.uint16(word >> 16)) * (read[3][k] - place)
    )
    held = free if free > low else low
    return held if held < high else high
