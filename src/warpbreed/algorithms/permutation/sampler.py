"""Draws permutations from a table of weights, one number after another. A team shares one."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.base import Task
from warpbreed.algorithms.local_search.base import improver
from warpbreed.algorithms.local_search.distances import Rule, looked_up
from warpbreed.devices.base import Array, Kernel
from warpbreed.devices.random import SAMPLING, Stream, below, draw
from warpbreed.devices.time_slicing import sliced
from warpbreed.devices.warps import meet, seat, team_best, team_min, team_prefix, team_size

# What a row of the table stands for: the number before, in either direction or in one; or a place.
MODELS = ("edges", "arcs", "positions")
EDGES, ARCS, POSITIONS = range(3)
ROW_TOTAL = 1 << 30  # weights are whole, so that their sums are exact


class Choices(NamedTuple):
    weights: Array
    options: Array  # the number that each weight is for; with no rows, that is its column
    model: int


class Guide(NamedTuple):
    """A tour that is copied once a new one has `new_edges` edges that it lacks."""

    tour: Array
    places: Array
    new_edges: Array  # one number


class Sampler:
    """If a row's options are all taken, the nearest free city follows, by `rule` and `table`."""

    def __init__(
        self, task: Task, population: int, choices: Choices, local_search: Any,
        guide: Guide | None = None, rule: Rule = looked_up, table: Array = None,
    ) -> None:  # fmt: skip
        device, size = task.device, task.domain.genes
        self._task, self._run = task, sliced(device, task.clock, device.team)
        self.orders = device.upload(np.tile(np.arange(size, dtype=np.int32), (population, 1)))
        self._settled = task.best.genomes[0, 0] if guide is None else guide.tour
        self._improve = improver(task, local_search, population)
        self._sample = device.bind(
            _sampler(rule), self.orders, device.empty((population, size), np.uint8), choices,
            guide or Guide(self._settled, self._settled, device.upload(np.array([size], np.int64))),
            device.empty((0, 0), np.float32) if table is None else table,
            task.seed, work=choices.weights.size,
        )  # fmt: skip

    def __call__(self, generation: int) -> Array:
        self._run(self._sample, len(self.orders), generation)
        self._task.place_starts(self.orders, generation)
        self._improve(self.orders, self._settled, generation)
        return self.orders


def option(choices: Choices, row: int, column: int) -> Any:
    return np.uint64(choices.options[row, column]) if len(choices.options) else np.uint64(column)


def as_weight(share: float) -> int:
    """Never 0, so that an order can always be finished."""
    return max(1, int(share * ROW_TOTAL))


def _pick(choices: Choices, row: int, is_free: Any, word: int, lane: int) -> int:
    """Spin a wheel of the free options. Return len(is_free) if there is none."""
    weights, own = choices.weights[row], 0
    for column in range(lane, len(weights), team_size()):
        own += weights[np.uint64(column)] * is_free[option(choices, row, column)]
    before, total = team_prefix(own, lane)
    rest, chosen = below(word, total) - before, len(is_free)
    if 0 <= rest < own:
        for column in range(lane, len(weights), team_size()):
            rest -= weights[np.uint64(column)] * is_free[option(choices, row, column)]
            if rest < 0:
                chosen = int(np.int64(option(choices, row, column)))
                break
    return team_min(chosen, lane)


def _follow(guide: Guide, way: int, order: Any, done: int, is_free: Any, lane: int) -> int:
    """Go on along the guide until a city is taken, and return how many are done."""
    size, count = len(order), team_size()
    at = guide.places[order[done - 1]] + way * (1 + lane)
    while count == team_size():
        at = at if 0 <= at < size else at % size
        city = guide.tour[np.uint64(at)]
        count = team_min(team_size() if is_free[np.uint64(city)] else lane, lane)
        meet()
        if lane < count:
            order[np.uint64(done + lane)], is_free[np.uint64(city)] = city, 0
        meet()
        done, at = done + count, at + way * team_size()
    return done


@functools.cache
def _sampler(distance: Rule) -> Kernel:
    def nearest(city: int, is_free: Any, table: Any, lane: int) -> int:
        least, found = math.inf, 0
        for other in range(lane, len(is_free), team_size()):
            if is_free[other] and distance(table, city, other) < least:
                least, found = distance(table, city, other), other
        return team_best(least, found, lane)[1]

    def sample(
        item: int, orders: Any, all_free: Any, choices: Choices, guide: Guide, table: Any,
        seed: int, generation: int,
    ) -> None:  # fmt: skip
        row, lane = seat(item)
        order, is_free, size = orders[row], all_free[row], orders.shape[1]
        stream, by_position = Stream(seed, 0, generation, row), choices.model == POSITIONS
        for city in range(lane, size, team_size()):
            is_free[city] = 1
        meet()
        words, turn = draw(stream, SAMPLING, 0), 1
        city = start = below(words[0], size)
        done = new_edges = 0
        while done < size:
            at = (start + done) % size if by_position else done
            if by_position or done:
                words = words if turn % 4 else draw(stream, SAMPLING, turn // 4)
                last = city
                city = _pick(choices, at if by_position else last, is_free, words[turn % 4], lane)
                city, turn = nearest(last, is_free, table, lane) if city == size else city, turn + 1
                if guide.new_edges[0] < size:
                    gap = (guide.places[city] - guide.places[last]) % size
                    new_edges += gap != 1 and not (choices.model == EDGES and gap == size - 1)
            meet()
            if lane == 0:
                order[at], is_free[city] = city, 0
            meet()
            done += 1
            if new_edges >= guide.new_edges[0]:
                chosen = done
                done = _follow(guide, 1, order, done, is_free, lane)
                if done == chosen and choices.model == EDGES:
                    done = _follow(guide, -1, order, done, is_free, lane)
                city = int(order[done - 1])

    return sample
