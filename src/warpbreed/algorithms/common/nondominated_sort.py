"""Non-dominated sorting: the points that nothing dominates, those that only these do, and so on.

Counting dominators is from Deb, Pratap, Agarwal and Meyarivan (2002). Unlike them, we compare pairs
again instead of listing whom each point dominates, so that memory is linear.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.common.sweep_sort import swept_fronts
from warpbreed.devices.base import Array, Device
from warpbreed.devices.warps import atomic_add
from warpbreed.fitness.score import INFEASIBLE

_MAX_SWEPT_OBJECTIVES = 3  # with more, the sweep's trees prune so little that a GPU overtakes it
_MAX_PEELED_FRONTS = 200  # each costs a wait for the device
_RIVALS_PER_ITEM = 256
_COMPARISONS_PER_LAUNCH = 1 << 33


class DistinctPoints(NamedTuple):
    """The feasible rows in the lexicographic order of their objectives, with equal ones grouped."""

    rows: Array
    groups: Array  # for each of those, the index of its objective vector
    starts: Array  # for each distinct vector, where its rows start
    values: Array  # the distinct vectors, with a row for each objective


def first_front(device: Device, losses: Array, objectives: Array) -> Array:
    """Return the feasible rows that no other feasible row dominates."""
    rows = device.xp.flatnonzero(losses < INFEASIBLE)
    if not len(rows):
        return rows
    points = distinct_points(device, rows, objectives)
    fronts = front_numbers(device, objective_ranks(device, points.values), 1)
    return points.rows[device.xp.flatnonzero(fronts[points.groups] == 0)]


def lexsort(device: Device, keys: Sequence[Array]) -> Array:
    """The order by the first key, then by the second, and so on. Equals stay as they are."""
    order = device.xp.argsort(keys[-1], kind="stable")
    for key in keys[-2::-1]:
        order = order[device.xp.argsort(key[order], kind="stable")]
    return order


def distinct_points(device: Device, rows: Array, objectives: Array) -> DistinctPoints:
    """Rows with equal objectives keep their order. There must be at least one."""
    xp = device.xp
    values = objectives[rows].T + 0.0  # a sort by bits would tell -0.0 from 0.0
    order = lexsort(device, [xp.ascontiguousarray(column) for column in values])
    values = values[:, order]
    is_first = xp.ones(len(rows), bool)
    is_first[1:] = (values[:, 1:] != values[:, :-1]).any(axis=0)
    starts = xp.flatnonzero(is_first)
    groups = xp.cumsum(is_first) - 1
    return DistinctPoints(rows[order], groups, starts, xp.ascontiguousarray(values[:, starts]))


def objective_ranks(device: Device, values: Array) -> Array:
    """Each distinct point's rank in each objective but the first.

    Ties go to the earlier point. So one point dominates another exactly if it is earlier and all
    its ranks are lower.
    """
    xp, (objectives, count) = device.xp, values.shape
    ranks, numbers = xp.empty((objectives - 1, count), np.int32), xp.arange(count, dtype=np.int32)
    for axis in range(objectives - 1):
        ranks[axis][xp.argsort(values[axis + 1], kind="stable")] = numbers
    return xp.ascontiguousarray(ranks.T)


def front_numbers(device: Device, ranks: Array, needed: int) -> Array:
    """Number the fronts from 0 until they hold `needed` points. The rest get the next number."""
    if device.name == "cpu" or ranks.shape[1] < _MAX_SWEPT_OBJECTIVES:
        return swept_fronts(device, ranks, needed)
    return peeled_fronts(device, ranks, needed)


def peeled_fronts(device: Device, ranks: Array, needed: int) -> Array:
    """Number the fronts by comparing all pairs, which suits a GPU."""
    xp, count = device.xp, len(ranks)
    fronts, dominators = xp.full(count, -1, np.int64), xp.zeros(count, np.int64)
    left = xp.arange(count)

    def add_dominators(rivals: Array, sign: int) -> None:
        items = range(len(left) * -(-len(rivals) // _RIVALS_PER_ITEM))
        work = _RIVALS_PER_ITEM * ranks.shape[1]
        launch = device.bind(_count_dominators, ranks, left, rivals, dominators, sign, work=work)
        step = _COMPARISONS_PER_LAUNCH // work
        for first in items[::step]:
            launch(items[first : first + step])
            device.synchronize()  # a long queue of launches would hold up Ctrl-C

    add_dominators(left, 1)
    for number in range(_MAX_PEELED_FRONTS):
        is_free = dominators[left] == 0
        front, left = left[xp.flatnonzero(is_free)], left[xp.flatnonzero(~is_free)]
        fronts[front] = number
        if count - len(left) >= min(needed, count):
            fronts[left] = number + 1
            return fronts
        add_dominators(front, -1)
    return swept_fronts(device, ranks, needed)


def _count_dominators(
    item: int, ranks: Any, rows: Any, rivals: Any, dominators: Any, sign: int
) -> None:
    # Neighbouring items share their rivals, so that one load serves them all.
    tile, number = divmod(item, max(len(rows), 1))
    row, first, found = rows[number], tile * _RIVALS_PER_ITEM, 0
    for index in range(first, min(first + _RIVALS_PER_ITEM, len(rivals))):
        rival = rivals[index]
        if rival >= row:  # they are in order
            break
        dominates = True
        for axis in range(ranks.shape[1]):
            dominates &= ranks[np.uint64(rival), axis] < ranks[row, axis]
        found += dominates
    if found:
        atomic_add(dominators, row, sign * found)
