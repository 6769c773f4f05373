"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002).

Unlike the paper, fronts and crowding are worked out among distinct objective vectors (as Fortin and
Parizeau, 2013), and copies rank behind all of those. Otherwise they fill a discrete population.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from warpbreed.algorithms.base import Members, Strategy, Task
from warpbreed.algorithms.common.array_rng import Lots
from warpbreed.algorithms.common.nondominated_sort import (
    distinct_points,
    front_numbers,
    ordered_by,
    places_of,
)
from warpbreed.algorithms.genetic.ga import Breeding
from warpbreed.algorithms.genetic.generation import Model
from warpbreed.devices.base import Array, Device
from warpbreed.devices.random import SELECTION, Stream, below, draw
from warpbreed.fitness.score import INFEASIBLE
from warpbreed.storage.state import State

_USUAL, _USUAL_IF_DEAR = 100, 40
_LARGEST_CROWD = 4096  # the front grows as large as the population, and more is of no use
_RANKING_BYTES = 300  # for each parent and child, with three objectives


@dataclass(frozen=True, repr=False)
class NSGA2(Breeding):
    """A genetic algorithm for two or more objectives, on any space.

    The result is a front: the candidates that no other beats on one objective without losing on
    another. Candidates survive by their front, and then by how far they are from their neighbours.

    Parameters
    ----------
    population : int, optional
        The most points that the front can have. By default it suits the device, the function and
        the budget.
    offspring : int or float, optional
        Children in each generation, as a count or a share of the population. By default as many.
    crossover_probability, mutation_probability : float
        For each child.
    gene_probability : float, optional
        The chance that the standard mutation changes a variable. By default one over their number.
    initialize, crossover, mutate, local_search : function, optional
        Your own operators, as for wb.GA.
    """

    _one_objective: ClassVar[bool] = False
    _many_objectives: ClassVar[bool] = True

    def _start(self, task: Task) -> Strategy:
        usual = _USUAL if task.crowd else _USUAL_IF_DEAR
        size, offspring = self._sizes(task.with_crowd(_LARGEST_CROWD), self.population, usual)
        row_bytes = task.domain.genes * task.domain.dtype.itemsize
        each = row_bytes + _RANKING_BYTES
        task.require_room(size, row_bytes + each + each * offspring // size)
        return self._evolve(task, Crowded(Lots(task.device, task.seed), size), size, offspring)


@dataclass
class Crowded(Model):
    """Keeps the population in order from best to worst, so the lower number wins a tournament."""

    lots: Lots
    size: int

    def keep(self, state: State) -> None:
        self.lots.keep(state)

    def mate(self, generation: int, parents: Members, pairs: Array) -> None:
        arguments = pairs, len(parents.losses), self.lots.seed, generation
        self.lots.device.launch(_mate, range(len(pairs)), *arguments)

    def survive(self, generation: int, parents: Members, children: Members) -> Array:
        xp = self.lots.device.xp
        losses = xp.concatenate([parents.losses, children.losses])
        # Children go before their equals, so that the search can drift across a plateau.
        newest = xp.arange(len(losses) - 1, -1, -1)
        is_feasible = losses[newest] < INFEASIBLE
        best = newest[xp.flatnonzero(is_feasible)]
        if len(best):
            objectives = xp.concatenate([parents.objectives, children.objectives])
            best = self._ranked(best, objectives)
        if len(best) < self.size:
            rest = newest[xp.flatnonzero(~is_feasible)]
            best = xp.concatenate([best, rest[xp.argsort(losses[rest], kind="stable")]])
        return best[: self.size]

    def _ranked(self, rows: Array, objectives: Array) -> Array:
        """The crowded comparison (section III-B), with ties broken at random."""
        device, xp = self.lots.device, self.lots.device.xp
        rows, groups, starts, values = distinct_points(device, rows, objectives)
        places = places_of(device, values)
        fronts = front_numbers(device, places, self.size)
        distances = crowding_distances(device, values, places, fronts)
        order = ordered_by(device, [fronts, -distances, self.lots.uniform(len(fronts))])
        if len(order) >= min(self.size, len(rows)):
            return rows[starts[order]]
        # Then every vector's second copy, every vector's third, and so on.
        standings = xp.empty(len(order), np.int64)
        standings[order] = xp.arange(len(order))
        copies = xp.arange(len(rows)) - starts[groups]
        return rows[xp.argsort(copies * len(order) + standings[groups], kind="stable")]


def crowding_distances(device: Device, values: Array, places: Array, fronts: Array) -> Array:
    """The sum, over the objectives, of the share of its front that lies between its neighbours."""
    xp, count = device.xp, len(fronts)
    distances, order = xp.zeros(count, np.float64), xp.argsort(fronts, kind="stable")
    in_order = fronts[order]
    ends = xp.searchsorted(in_order, xp.arange(count), side="right")
    for objective, column in enumerate(values):
        if objective:
            order = xp.argsort(fronts * count + places[:, objective - 1], kind="stable")
        device.bind(_add_gap, column, order, in_order, ends, distances, work=5)(range(count))
    return distances


def _add_gap(item: int, values: Any, order: Any, fronts: Any, ends: Any, distances: Any) -> None:
    front = fronts[item]
    first, last = ends[front - 1] if front else 0, ends[front] - 1
    # Halves, so that no difference overflows.
    span = values[order[last]] / 2 - values[order[first]] / 2
    if span > 0 and first < item < last:
        distances[order[item]] += (values[order[item + 1]] / 2 - values[order[item - 1]] / 2) / span
    elif span > 0:
        distances[order[item]] = math.inf


def _mate(item: int, pairs: Any, size: int, seed: int, generation: int) -> None:
    words = draw(Stream(seed, 0, generation, item), SELECTION, 0)
    pairs[item, 0] = below(min(words[0], words[1]), size)
    pairs[item, 1] = below(min(words[2], words[3]), size)
