"""The coincidence algorithm (Wattanapornprom et al., 2009; Tongsiri and Chongstitvatana, 2012).

Steps and equations are those of the second paper. It gives no constants, and nothing keeps its
probabilities above 0, so each has a floor here, and rows are scaled to add up to 1.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from warpbreed.algorithms.base import Members, Method, Scores, Strategy, Task
from warpbreed.algorithms.common.nondominated_sort import ordered_by
from warpbreed.algorithms.local_search.base import require_permutations
from warpbreed.algorithms.permutation.pareto_archive import Archive
from warpbreed.algorithms.permutation.sampler import (
    EDGES,
    MODELS,
    POSITIONS,
    Choices,
    Sampler,
    as_weight,
)
from warpbreed.devices.base import Array, for_arrays
from warpbreed.devices.warps import atomic_add, seat, team_min, team_size, team_sum
from warpbreed.errors import one_of, share
from warpbreed.fitness.score import INFEASIBLE
from warpbreed.storage.state import State

_USUAL, _USUAL_IF_DEAR = 1000, 100
_BYTES_PER_PAIR = 20
# A row moves by about k * group / n in a generation. Larger problems have further to go.
_PACE, _LARGEST_PACED = 0.0015, 100


@dataclass(frozen=True, repr=False)
class COIN(Method):
    """The coincidence algorithm, for permutations and one or more objectives.

    It learns how likely each number is to follow each other, from good candidates and bad ones.

    Parameters
    ----------
    population : int, optional
        Candidates in each generation. By default 1,000, or fewer to suit the budget.
    step : float, optional
        The learning coefficient, k. The default settles in about 200 generations, for up to 100
        numbers.
    selection : "uniform" or "adaptive"
        It rewards the best `share` and punishes the worst, or else those more than two standard
        deviations from the mean.
    share : float
        Of the population, at each end.
    floor : float
        The least that a probability falls to, as a share of its first value.
    model : "edges", "arcs" or "positions"
        What it learns: which numbers are neighbours in a cycle, which follows which, or which
        stands where.
    local_search : wb.ThreeOpt, wb.Swaps or a function, optional
        Improves each candidate, as for wb.GA.
    """

    _in_box: ClassVar[bool] = False
    _many_objectives: ClassVar[bool] = True

    population: int | None = None
    _: KW_ONLY
    step: float | None = None
    selection: str = "uniform"
    share: float = 0.15
    floor: float = 0.002
    model: str = "edges"
    local_search: Any = None

    def _start(self, task: Task) -> Strategy:
        size, usual = require_permutations(task, self), _USUAL if task.crowd else _USUAL_IF_DEAR
        population = task.with_crowd(_USUAL).population(self.population, usual, 2, 13 * size)
        task.require_room(population, 13 * size, _BYTES_PER_PAIR * size * size)
        return Coincidences(task, self, population)


class Generator(NamedTuple):
    chances: Array  # X
    counts: Array  # r - p, and 0 between updates
    choices: Choices
    step: float
    floor: float


class Coincidences:
    def __init__(self, task: Task, settings: COIN, population: int) -> None:
        device, size = task.device, task.domain.genes
        self._device, self.generation = device, 0
        self.population = self.next_evaluations = population
        self._is_uniform = (
            one_of("selection", settings.selection, ("uniform", "adaptive"))[0] == "u"
        )
        self._group = max(1, int(share("share", settings.share, 0.5) * population))
        usual_step = _PACE * min(size, _LARGEST_PACED) * size / self._group
        model = MODELS.index(one_of("model", settings.model, MODELS))
        chances = np.ones((size, size)) - (model != POSITIONS and size > 1) * np.eye(size)  # step 1
        weights, no_options = device.empty((size, size), np.int32), device.empty((0, 0), np.int32)
        self.generator = generator = Generator(
            device.upload(chances / chances[0].sum()),
            device.zeros((size, size), np.int64),
            Choices(weights, no_options, model),
            usual_step if settings.step is None else share("step", settings.step, 1e6),
            max(share("floor", settings.floor), 1e-12),
        )
        self._sample = Sampler(task, population, generator.choices, settings.local_search)
        self._archive, self._signs = Archive(task, population), device.zeros(population, np.int64)
        self._order = device.zeros(population, np.int64)
        self._mark_ends = device.bind(_mark_ends, self._order, self._signs, self._group, work=1)
        self._mark_outliers = for_arrays(
            lambda losses: device.bind(_mark_outliers, losses, self._signs)
        )
        self._count = device.bind(_count, self._sample.orders, self._signs, generator, work=2)
        self._update = device.bind(_update, generator, work=3 * size)
        self._weigh = device.bind(_weigh, generator, work=1)

    def ask(self) -> Array:
        self._weigh(range(self.generator.chances.size))
        return self._sample(self.generation)  # step 2

    def tell(self, scores: Scores) -> None:
        device, orders, many = self._device, self._sample.orders, scores.outputs.shape[1] > 2
        newest = Members(orders, scores.losses, scores.outputs[:, :-1])
        if self._is_uniform:  # step 4a
            self._order[:] = (
                self._archive.order(newest) if many else ordered_by(device, [scores.losses])
            )
            self._mark_ends(range(self.population))
        elif many:
            self._signs[:] = self._archive.extremes(newest)
        else:  # step 4b
            self._mark_outliers(scores.losses)(range(device.team))
        if many:
            self._archive.admit(newest)
        self._count(range(orders.size))  # step 5
        self._update(range(orders.shape[1] * device.team))
        self.generation += 1

    def members(self) -> Members | None:
        return self._archive.members

    def keep(self, state: State) -> None:
        def are_chances(rows: Any) -> bool:
            return bool(rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1))

        self.generation = state.count("generation", self.generation, 1)
        state.array("chances", self._device, self.generator.chances, are_chances)
        self._archive.keep(state / "archive")


def _mark_ends(rank: int, order: Any, signs: Any, group: int) -> None:
    signs[order[rank]] = int(rank < group) - int(rank >= len(order) - group)


def _mark_outliers(lane: int, losses: Any, signs: Any) -> None:
    """While any is feasible, the others are punished, and are no part of the statistics."""
    least = math.inf
    for row in range(lane, len(losses), team_size()):
        least = min(least, losses[row])
    least = team_min(least, lane)
    limit, unit = (INFEASIBLE, 1.0) if least < INFEASIBLE else (math.inf, 1 / INFEASIBLE)
    count = total = squares = 0.0
    for row in range(lane, len(losses), team_size()):
        if losses[row] < limit:
            excess = min((losses[row] - least) * unit, 1e140)
            count, total, squares = count + 1, total + excess, squares + excess * excess
    count = max(1.0, team_sum(count, lane))
    mean = team_sum(total, lane) / count
    band = 2 * math.sqrt(max(0.0, team_sum(squares, lane) / count - mean * mean))
    for row in range(lane, len(losses), team_size()):
        gap = (losses[row] - least) * unit - mean
        signs[row] = int(gap < -band) - int(gap > band) if losses[row] < limit else -1


def _count(item: int, orders: Any, signs: Any, generator: Generator) -> None:
    row, at = divmod(item, orders.shape[1])
    if signs[row]:
        number, model = orders[row, at], generator.choices.model
        before: Any = at if model == POSITIONS else np.int64(orders[row, at - 1])
        atomic_add(generator.counts[before], number, signs[row])
        if model == EDGES:
            atomic_add(generator.counts[number], before, signs[row])


def _update(item: int, generator: Generator) -> None:
    row, lane = seat(item)
    chances, counts, size = generator.chances[row], generator.counts[row], len(generator.counts)
    has_diagonal = generator.choices.model == POSITIONS or size == 1
    options, net, total = size if has_diagonal else size - 1, 0, 0.0
    for column in range(lane, size, team_size()):
        net += counts[column]
    step = generator.step / options
    even_share = team_sum(net, lane) / options
    for column in range(lane, size, team_size()):
        if has_diagonal or column != row:
            chance = chances[column] + step * (counts[column] - even_share)  # equation 3
            chances[column] = max(chance, generator.floor / options)
            total += chances[column]
        counts[column] = 0
    total = team_sum(total, lane)
    for column in range(lane, size, team_size()):
        chances[column] /= total


def _weigh(item: int, generator: Generator) -> None:
    row, column = divmod(item, len(generator.chances))
    generator.choices.weights[row, column] = as_weight(generator.chances[row, column])
