"""The MAX-MIN ant system (Stützle and Hoos, 2000).

Trails are shares of their upper limit, so the losses need only be comparable. With distances, only
a city's nearest neighbours have trails. With `new_edges`, an ant soon copies the rest of a good
tour, as in the focused colony of Skinderowicz (2022).
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from warpbreed.algorithms.base import Method, Scores, Strategy, Task
from warpbreed.algorithms.local_search.base import require_permutations
from warpbreed.algorithms.local_search.distances import Distances, from_matrix, looked_up
from warpbreed.algorithms.local_search.swaps import Swaps
from warpbreed.algorithms.permutation.sampler import (
    ARCS,
    EDGES,
    MODELS,
    POSITIONS,
    Choices,
    Guide,
    Sampler,
    as_weight,
    option,
)
from warpbreed.devices.base import Array, for_arrays
from warpbreed.devices.warps import meet, seat, team_best, team_size, team_sum
from warpbreed.errors import InputError, one_of, share, whole_number
from warpbreed.storage.state import State

_USUAL, _CPU_CROWD, _GPU_CROWD = 32, 64, 1024
_NEIGHBOURS, _NEW_EDGES = 16, 8
_REPEAT = 0.05  # p_best: the chance that an ant of a settled colony builds the best order again
_LEADER_EVERY = 5  # generations; in the others, the generation's best lays the trail
_LOSS, _STALL = range(2)


@dataclass(frozen=True, repr=False)
class AntColony(Method):
    """A MAX-MIN ant colony, for permutations.

    Parameters
    ----------
    population : int, optional
        Ants. By default they suit the device and the budget.
    distances : matrix, optional
        A hint: ants prefer a near city as the next.
    alpha, beta : float
        The powers of the trail and of the nearness, in an ant's choice.
    evaporation : float, optional
        The share of a trail that each generation renews. By default 0.2 with a local search, and
        0.05 without.
    patience : int, optional
        Generations without progress before the trails are wiped. By default it suits the size.
    new_edges : int, optional
        An ant that has left the last good tour this often copies the rest of it. By default 8 with
        distances and a local search, and otherwise there is no limit.
    model : "edges", "arcs" or "positions", optional
        As for wb.COIN. By default "positions" with wb.Swaps, "arcs" if the distances are not
        symmetric, and otherwise "edges".
    local_search : wb.ThreeOpt, wb.Swaps or a function, optional
        Improves each candidate, as for wb.GA.
    """

    _in_box: ClassVar[bool] = False

    population: int | None = None
    _: KW_ONLY
    distances: Any = None
    alpha: float = 1.0
    beta: float = 2.0
    evaporation: float | None = None
    patience: int | None = None
    new_edges: int | None = None
    model: str | None = None
    local_search: Any = None

    def _start(self, task: Task) -> Strategy:
        hints = None if self.distances is None else from_matrix(self.distances)
        size = require_permutations(task, self, None if hints is None else len(hints))
        crowd = _CPU_CROWD if task.device.name == "cpu" else _GPU_CROWD
        population = task.with_crowd(crowd).population(self.population, _USUAL, 1, 5 * size)
        task.require_room(
            population, 5 * size, 12 * size * (size if hints is None else _NEIGHBOURS)
        )
        model = EDGES if hints is None or hints.is_symmetric else ARCS
        model = POSITIONS if isinstance(self.local_search, Swaps) else model
        if self.model is not None:
            model = MODELS.index(one_of("model", self.model, MODELS))
        if model == POSITIONS and (hints is not None or self.new_edges is not None):
            raise InputError("distances and new_edges are for tours, not for model='positions'.")
        return Colony(task, self, population, model, hints if size > 1 else None)


class Trails(NamedTuple):
    strengths: Array
    nearness: Array  # to the power beta
    choices: Choices
    alpha: float
    evaporation: float
    least: float


class Leader(NamedTuple):
    """The best since the trails were last wiped."""

    order: Array
    standing: Array  # its loss, and the generations since that fell
    patience: int
    new_edges: int


class Colony:
    def __init__(
        self, task: Task, settings: AntColony, population: int, model: int, hints: Distances | None
    ) -> None:
        device, size = task.device, task.domain.genes
        self._task, self.generation = task, 0
        self.population = self.next_evaluations = population
        options, table, beta = (
            device.empty((0, 0), np.int32),
            None,
            share("beta", settings.beta, 20),
        )
        if hints is None:
            nearness = np.ones((size, size), np.float32)
        else:
            table = device.upload(hints.table)
            options, lengths = hints.neighbours(device, table, _NEIGHBOURS, incoming=False)
            nearness = (_nearness(device.download(lengths)) ** beta).astype(np.float32)
        is_improved, width = settings.local_search is not None, nearness.shape[1]
        new_edges = _NEW_EDGES if is_improved and hints is not None else size
        if settings.new_edges is not None:
            new_edges = whole_number("new_edges", settings.new_edges, 1)
        evaporation = settings.evaporation
        evaporation = (0.2 if is_improved else 0.05) if evaporation is None else evaporation
        evaporation = max(share("evaporation", evaporation), 1e-6)
        patience = int(10 / evaporation) + size * (model != POSITIONS)
        if settings.patience is not None:
            patience = whole_number("patience", settings.patience, 1)
        # Their lower limit. A focused ant makes few choices, so each must be bolder.
        keeps = _REPEAT ** (1 / (min(size, 2 * new_edges)))
        least = min(1.0, (1 - keeps) / (max(1.0, width / 2 - 1) * keeps))
        self.trails = trails = Trails(
            device.upload(np.ones_like(nearness)), device.upload(nearness),
            Choices(device.empty(nearness.shape, np.int32), options, model),
            share("alpha", settings.alpha, 20), evaporation, least,
        )  # fmt: skip
        leader, tour, places = (device.upload(np.arange(size, dtype=np.int32)) for _ in range(3))
        self._guide = guide = Guide(tour, places, device.upload(np.array([size], np.int64)))
        self._leader = Leader(
            leader,
            device.upload(np.array([math.inf, 0])),
            min(patience, 1 << 53),
            min(new_edges, size),
        )
        rule = looked_up if hints is None else hints.rule
        self._sample = Sampler(
            task, population, trails.choices, settings.local_search, guide, rule, table
        )
        self._choose = for_arrays(
            lambda losses: device.bind(_choose, self._sample.orders, losses, self._leader, guide)
        )
        self._lay = device.bind(_lay, trails, guide, self._leader, work=2 * width)
        self._weigh = device.bind(_weigh, trails, work=4 * width)
        self._teams = range(size * device.team)

    def ask(self) -> Array:
        self._weigh(self._teams)
        return self._sample(self.generation)

    def tell(self, scores: Scores) -> None:
        self._choose(scores.losses)(range(self._task.device.team), self.generation)
        self._lay(self._teams)
        self.generation += 1

    def members(self) -> None:
        return None

    def keep(self, state: State) -> None:
        def is_order(order: Any) -> bool:
            return self._task.domain.holds(order[None])

        device, (tour, places, new_edges) = self._task.device, self._guide
        self.generation = state.count("generation", self.generation, 1)
        state.array("trails", device, self.trails.strengths, lambda s: 0 < s.min() <= s.max() <= 1)
        state.array("leader", device, self._leader.order, is_order)
        state.array("standing", device, self._leader.standing)
        state.array("new edges", device, new_edges, lambda count: count[0] > 0)
        state.array("guide", device, tour, is_order)
        device.write(places, np.argsort(device.download(tour)).astype(np.int32))


def _nearness(lengths: Any) -> Any:
    """One over the length, as a share of the nearest's. A length may be 0 or less."""
    lengths = lengths - min(0, lengths.min())
    shortest = lengths[lengths > 0].min() if lengths.any() else 1.0
    lengths = np.maximum(lengths, shortest / 2)
    return np.maximum(lengths[:, :1] / lengths, 1e-4)


def _choose(
    lane: int, orders: Any, losses: Any, leader: Leader, guide: Guide, generation: int
) -> None:
    """Update the leader, and make the guide the order that lays the trail."""
    least, best = math.inf, 0
    for row in range(lane, len(losses), team_size()):
        if losses[row] < least:
            least, best = losses[row], row
    least, best = team_best(least, best, lane)
    is_wiped = not generation or leader.standing[_STALL] >= leader.patience
    record = math.inf if is_wiped else leader.standing[_LOSS]
    stall = 0.0 if is_wiped or least < record else leader.standing[_STALL] + 1
    meet()
    for at in range(lane, orders.shape[1], team_size()):
        if least <= record:
            leader.order[at] = orders[best, at]
        guide.tour[at] = orders[best, at] if generation % _LEADER_EVERY else leader.order[at]
        guide.places[guide.tour[at]] = at
    if lane == 0:
        leader.standing[_LOSS], leader.standing[_STALL] = min(least, record), stall
        guide.new_edges[0] = leader.new_edges if stall < leader.patience else orders.shape[1]


def _lay(item: int, trails: Trails, guide: Guide, leader: Leader) -> None:
    row, lane = seat(item)
    tour, model, at = guide.tour, trails.choices.model, guide.places[row]
    ahead = tour[row] if model == POSITIONS else tour[at + 1 - len(tour)]
    behind = tour[at - 1] if model == EDGES else ahead
    for column in range(lane, trails.strengths.shape[1], team_size()):
        other = np.int64(option(trails.choices, row, column))
        strength, deposit = trails.strengths[row, column], (other == ahead) | (other == behind)
        strength += trails.evaporation * (deposit - strength)
        is_wiped = leader.standing[_STALL] >= leader.patience
        trails.strengths[row, column] = 1.0 if is_wiped else min(1.0, max(strength, trails.least))


def _appeal(trails: Trails, row: int, column: int) -> float:
    strength = np.float64(trails.strengths[row, column])
    return (strength if trails.alpha == 1 else strength**trails.alpha) * trails.nearness[
        row, column
    ]


def _weigh(item: int, trails: Trails) -> None:
    row, lane = seat(item)
    total = 1e-300
    for column in range(lane, trails.strengths.shape[1], team_size()):
        total += _appeal(trails, row, column)
    scale = 1 / team_sum(total, lane)
    for column in range(lane, trails.strengths.shape[1], team_size()):
        trails.choices.weights[row, column] = as_weight(scale * _appeal(trails, row, column))
