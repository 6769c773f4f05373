"""Shortens tours by 2-opt, Or-opt and the other 3-opt moves (Lin, 1965; Or, 1976).

As in Johnson and McGeoch (1997), a move is grown edge by edge among near neighbours while its gain
stays positive, and a city is looked at again only when one of its edges changes. The tour's edges
t1-t2, t3-t4 and t5-t6 give way to t3-t2, t5-t4 and t1-t6. A team of lanes shares a tour.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.base import Task
from warpbreed.algorithms.local_search.base import Improve, LocalSearch, require_permutations
from warpbreed.algorithms.local_search.distances import Neighbours, Rule, from_matrix
from warpbreed.devices.base import Array, Kernel, for_arrays
from warpbreed.devices.time_slicing import sliced
from warpbreed.devices.warps import from_lane, meet, seat, team_best, team_prefix, team_size
from warpbreed.errors import whole_number

_MOST_NEIGHBOURS = 200
_ROUNDING = 1e-14  # of the edges that go; a smaller gain could lead in a circle
_X, _Y, _Z = 1, 2, 4  # the three stretches that a move cuts the tour into


class ThreeOpt(LocalSearch):
    """A `local_search` for closed tours: 2-opt, Or-opt, and the other moves of three edges.

    Parameters
    ----------
    distances : matrix
        From each row's city to each column's. If it is not symmetric, no stretch is reversed.
    neighbours : int
        A new edge joins a city to one of this many nearest.
    """

    def __init__(self, distances: Any, neighbours: int = 16) -> None:
        self._distances = from_matrix(distances)
        self._neighbours = whole_number("neighbours", neighbours, 1, _MOST_NEIGHBOURS)

    def _start(self, task: Task) -> Improve:
        device, distances = task.device, self._distances
        size = require_permutations(task, self, len(distances))
        table = device.upload(distances.table)
        near = distances.neighbours(device, table, self._neighbours, incoming=True)
        kernel = _improver(distances.rule, distances.is_symmetric)
        run, room = sliced(device, task.clock, device.team), device.empty((0, 3, size), np.int32)

        @for_arrays
        def bound(tours: Array, settled: Array) -> Any:
            nonlocal room
            if len(room) < len(tours):
                task.require_room(len(tours), 12 * size)
                room = device.empty((len(tours), 3, size), np.int32)
            return device.bind(kernel, tours, settled, room, table, near, work=10_000 + 10 * size)

        return lambda tours, settled, generation: run(bound(tours, settled), len(tours), generation)


class Move(NamedTuple):
    """Steps count from t2 in one direction. X ends at step `first`, Y at `second`, and Z at t1."""

    gain: float
    direction: int
    first: int
    second: int
    turned: int  # the stretches that are reversed where they stand


def _wrapped(at: int, size: int) -> int:
    return at + size if at < 0 else at - size if at >= size else at


def _city(tour: Any, at: Any) -> Any:
    return np.int64(tour[np.uint64(_wrapped(at, len(tour)))])


def _reverse(tour: Any, places: Any, start: int, direction: int, length: int, lane: int) -> None:
    for step in range(lane, length // 2, team_size()):
        left = _wrapped(start + direction * step, len(tour))
        right = _wrapped(start + direction * (length - 1 - step), len(tour))
        a, b = tour[left], tour[right]
        tour[left], tour[right], places[a], places[b] = b, a, right, left
    meet()


def _make(move: Move, tour: Any, places: Any, origin: int, lane: int) -> None:
    """The longest stretch stays: the rest is reversed in its place, which gives the same cycle."""
    size, way = len(tour), move.direction
    ends = (0, move.first, move.second, size)
    longest = 0
    for part in range(1, 3):
        is_longer = ends[part + 1] - ends[part] > ends[longest + 1] - ends[longest]
        longest = part if is_longer else longest
    for turn in range(1, 4):
        part = (longest + turn) % 3
        start, length = ends[part], ends[part + 1] - ends[part]
        if part == longest:
            start, length = ends[part + 1], size - length
        if move.turned >> part & 1:
            _reverse(tour, places, _wrapped(origin + way * start, size), way, length, lane)


def _wake_ends(move: Move, tour: Any, origin: int, room: Any, tail: int) -> int:
    """Queue the cities at the cuts, and return how many were added."""
    size, added = len(tour), 0
    for cut in (0, move.first, move.second):
        for step in range(cut - 1, cut + 1):
            city = _city(tour, origin + move.direction * step)
            if not room[2, city]:
                room[2, city], room[1, _wrapped(tail + added, size)] = 1, city
                added += 1
    return added


def _wake(tour: Any, settled: Any, room: Any, is_symmetric: bool, is_new: bool, lane: int) -> int:
    """Note each city's place, and queue those with an edge that the settled tour lacks."""
    size, places, queue, is_queued = len(tour), room[0], room[1], room[2]
    for at in range(lane, size, team_size()):
        places[tour[at]], is_queued[at] = at, is_new
    meet()
    for at in range(lane, size, team_size()):
        a, b = settled[at], _city(settled, at + 1)
        gap = _wrapped(places[b] - places[a], size)
        if gap != 1 and not (is_symmetric and gap == size - 1):
            is_queued[a] = is_queued[b] = 1
    meet()
    count = 0
    for first in range(0, size, team_size()):
        is_awake = first + lane < size and is_queued[tour[first + lane]] != 0
        before, awake = team_prefix(int(is_awake), lane)
        if is_awake:
            queue[count + before] = tour[first + lane]
        count += awake
    meet()
    return count


@functools.cache
def _improver(distance: Rule, is_symmetric: bool) -> Kernel:
    def grown(
        best: Move, t2: int, way: int, column: int, side: int, gain: float, cut: float,
        tour: Any, places: Any, table: Any, near: Neighbours,
    ) -> Move:  # fmt: skip
        """The best move with these first edges. t4 is on this `side` of t3: 1 after, -1 before."""
        size, origin, t3 = len(tour), np.int64(places[t2]), np.int64(near.cities[t2, column])
        t1, t4 = _city(tour, origin - way), _city(tour, places[t3] + side * way)
        u3 = _wrapped((places[t3] - origin) * way, size)
        second_cut = distance(table, t3, t4)  # type: ignore[arg-type]
        gain, cut = gain + second_cut, cut + abs(second_cut)
        if side < 0:
            closed = gain - distance(table, t1, t4)
            if closed > max(best.gain, _ROUNDING * cut):
                best = Move(closed, way, u3, u3, _X)
        for other in range(near.cities.shape[1]):
            t5, open_gain = np.int64(near.cities[t4, other]), gain - near.distances[t4, other]
            if open_gain <= 0:
                break
            u5 = _wrapped((places[t5] - origin) * way, size)
            for turn in range(2 if is_symmetric else 1):  # t6 is after t5, or before it
                if turn == 0:
                    is_tour = u5 < u3 - (side < 0)
                    first, second, turned = u5 + 1, u3 + (side > 0), _Y + _Z + _X * (side > 0)
                elif side < 0:
                    is_tour, first, second, turned = u5 > u3, u3, u5, _X + _Z
                else:
                    is_tour, first, second, turned = 0 < u5 <= u3, u5, u3 + 1, _X + _Y
                if is_tour:
                    t6 = _city(tour, places[t5] + (1 - 2 * turn) * way)
                    third_cut = distance(table, t5, t6)  # type: ignore[arg-type]
                    closed = open_gain + third_cut - distance(table, t1, t6)
                    if closed > max(best.gain, _ROUNDING * (cut + abs(third_cut))):
                        best = Move(closed, way, first, second, turned)
        return best

    def best_move(t2: int, tour: Any, places: Any, table: Any, near: Neighbours, lane: int) -> Move:
        behind = distance(table, _city(tour, places[t2] - 1), t2)
        ahead = distance(table, _city(tour, places[t2] + 1), t2) if is_symmetric else behind
        best, best_branch, shift = Move(0.0, 1, 0, 0, 0), lane, 2 if is_symmetric else 0
        for branch in range(lane, near.cities.shape[1] << shift, team_size()):
            column = branch >> shift
            added = near.distances[t2, column]
            if added >= max(behind, ahead):
                break
            way, side = (1 - (branch & 2), 1 - 2 * (branch & 1)) if is_symmetric else (1, 1)
            cut = behind if way > 0 else ahead
            is_new = near.cities[t2, column] != _city(tour, places[t2] - way)
            if added < cut and is_new:
                move = grown(
                    best, t2, way, column, side, cut - added, abs(cut), tour, places, table, near
                )
                best, best_branch = move, branch if move.gain > best.gain else best_branch
        loss, best_branch = team_best(-best.gain, best_branch, lane)
        if loss == 0:
            return best
        at = best_branch % team_size()
        first, second = from_lane(best.first, at), from_lane(best.second, at)
        return Move(-loss, from_lane(best.direction, at), first, second, from_lane(best.turned, at))

    def shorten(
        item: int, tours: Any, settled: Any, rooms: Any, table: Any, near: Neighbours,
        generation: int,
    ) -> None:  # fmt: skip
        row, lane = seat(item)
        tour, room, size = tours[row], rooms[row], tours.shape[1]
        head, count = 0, _wake(tour, settled, room, is_symmetric, generation == 0, lane)
        while count:
            city = _city(room[1], head)
            head, count = _wrapped(head + 1, size), count - 1
            move = best_move(city, tour, room[0], table, near, lane)
            origin, added = int(room[0, city]), 0
            meet()
            if lane == 0:
                room[2, city] = 0
                if move.gain > 0:
                    added = _wake_ends(move, tour, origin, room, _wrapped(head + count, size))
            meet()
            if move.gain > 0:
                count += from_lane(added, 0)
                _make(move, tour, room[0], origin, lane)

    return shorten
