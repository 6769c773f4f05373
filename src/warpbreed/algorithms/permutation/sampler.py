"""Draws permutations from a table of weights, one number after another. A team builds each."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.base import AlgorithmContext
from warpbreed.algorithms.local_search.base import make_improver
from warpbreed.algorithms.local_search.distances import DistanceRule, matrix_entry
from warpbreed.devices.base import Array, Kernel
from warpbreed.devices.random import SAMPLING, Stream, draw, randbelow
from warpbreed.devices.time_slicing import time_sliced
from warpbreed.devices.warps import (
    team_and_lane,
    team_argmin,
    team_min,
    team_prefix_sum,
    team_size,
    team_sync,
)

# What a row of the table stands for: the number before, in either direction or one; or a position.
MODELS = ("edges", "arcs", "positions")
EDGES, ARCS, POSITIONS = range(3)
_ROW_TOTAL = 1 << 30  # weights are whole, so that their sums are exact


class WeightTable(NamedTuple):
    """Integer weights for each next number of a permutation. `model` says what a row stands for."""

    weights: Array
    options: Array  # the number that each weight is for; with no rows, that is its column
    model: int


class SourceTour(NamedTuple):
    """A good tour, whose rest a sample copies once it has `new_edges` edges that this one lacks."""

    tour: Array
    positions: Array
    new_edges: Array  # one number


class PermutationSampler:
    """Samples a generation of permutations from a `WeightTable`, and applies any local search.

    If a row's options are all taken, the nearest free city follows, by `rule` and `matrix`.
    """

    def __init__(
        self, context: AlgorithmContext, population: int, table: WeightTable, local_search: Any,
        source: SourceTour | None = None, rule: DistanceRule = matrix_entry, matrix: Array = None,
    ) -> None:  # fmt: skip
        device, size = context.device, context.domain.genes
        self._context, self._run = context, time_sliced(device, context.deadline, device.team)
        self.orders = device.upload(np.tile(np.arange(size, dtype=np.int32), (population, 1)))
        self._reference = context.best.genomes[0, 0] if source is None else source.tour
        self._improve = make_improver(context, local_search, population)
        if source is None:
            no_limit = device.upload(np.array([size], np.int64))
            source = SourceTour(self._reference, self._reference, no_limit)
        is_free = device.empty((population, size), np.uint8)
        matrix = device.empty((0, 0), np.float32) if matrix is None else matrix
        arguments = self.orders, is_free, table, source, matrix, context.seed
        self._sample = device.bind(_sampling_kernel(rule), *arguments, work=table.weights.size)

    def __call__(self, generation: int) -> Array:
        self._run(self._sample, len(self.orders), generation)
        self._context.inject(self.orders, generation)
        self._improve(self.orders, self._reference, generation)
        return self.orders


def option(table: WeightTable, row: int, column: int) -> Any:
    return np.uint64(table.options[row, column]) if len(table.options) else np.uint64(column)


def as_weight(fraction: float) -> int:
    """An integer weight. It is never 0, so that a permutation can always be finished."""
    return max(1, int(fraction * _ROW_TOTAL))


def _roulette(table: WeightTable, row: int, is_free: Any, word: int, lane: int) -> int:
    """Draw a free option in proportion to its weight. Return len(is_free) if there is none."""
    weights, lane_sum = table.weights[row], 0
    for column in range(lane, len(weights), team_size()):
        lane_sum += weights[np.uint64(column)] * is_free[option(table, row, column)]
    before, total = team_prefix_sum(lane_sum, lane)
    rest, chosen = randbelow(word, total) - before, len(is_free)
    if 0 <= rest < lane_sum:
        for column in range(lane, len(weights), team_size()):
            rest -= weights[np.uint64(column)] * is_free[option(table, row, column)]
            if rest < 0:
                chosen = int(np.int64(option(table, row, column)))
                break
    return team_min(chosen, lane)


def _follow(source: SourceTour, step: int, order: Any, done: int, is_free: Any, lane: int) -> int:
    """Copy the source tour, by a `step` of ±1, until a city is taken. Return how many are done."""
    size, count = len(order), team_size()
    at = source.positions[order[done - 1]] + step * (1 + lane)
    while count == team_size():
        at = at if 0 <= at < size else at % size
        city = source.tour[np.uint64(at)]
        count = team_min(team_size() if is_free[np.uint64(city)] else lane, lane)
        team_sync()
        if lane < count:
            order[np.uint64(done + lane)], is_free[np.uint64(city)] = city, 0
        team_sync()
        done, at = done + count, at + step * team_size()
    return done


@functools.cache
def _sampling_kernel(distance: DistanceRule) -> Kernel:
    def nearest(city: int, is_free: Any, matrix: Any, lane: int) -> int:
        lowest, found = math.inf, 0
        for other in range(lane, len(is_free), team_size()):
            if is_free[other] and distance(matrix, city, other) < lowest:
                lowest, found = distance(matrix, city, other), other
        return team_argmin(lowest, found, lane)[1]

    def sample(
        item: int, orders: Any, all_free: Any, table: WeightTable, source: SourceTour, matrix: Any,
        seed: int, generation: int,
    ) -> None:  # fmt: skip
        row, lane = team_and_lane(item)
        order, is_free, size = orders[row], all_free[row], orders.shape[1]
        stream, by_position = Stream(seed, 0, generation, row), table.model == POSITIONS
        for city in range(lane, size, team_size()):
            is_free[city] = 1
        team_sync()
        words, draws = draw(stream, SAMPLING, 0), 1
        city = start = randbelow(words[0], size)
        done = new_edges = 0
        while done < size:
            at = (start + done) % size if by_position else done
            if by_position or done:
                words = words if draws % 4 else draw(stream, SAMPLING, draws // 4)
                last, word = city, words[draws % 4]
                city = _roulette(table, at if by_position else last, is_free, word, lane)
                city = nearest(last, is_free, matrix, lane) if city == size else city
                draws += 1
                if source.new_edges[0] < size:
                    gap = (source.positions[city] - source.positions[last]) % size
                    new_edges += gap != 1 and not (table.model == EDGES and gap == size - 1)
            team_sync()
            if lane == 0:
                order[at], is_free[city] = city, 0
            team_sync()
            done += 1
            if new_edges >= source.new_edges[0]:
                chosen = done
                done = _follow(source, 1, order, done, is_free, lane)
                if done == chosen and table.model == EDGES:
                    done = _follow(source, -1, order, done, is_free, lane)
                city = int(order[done - 1])

    return sample
