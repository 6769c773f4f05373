"""Lowers the cost of assignments by swapping two places, with Taillard's (1991) delta costs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.base import Task
from warpbreed.algorithms.local_search.base import Improve, LocalSearch, require_permutations
from warpbreed.algorithms.local_search.distances import require_usable, square_matrix
from warpbreed.devices.base import Array, for_arrays
from warpbreed.devices.time_slicing import sliced
from warpbreed.devices.warps import meet, seat, team_best, team_size
from warpbreed.errors import InputError

MOST_FACILITIES = 500
_LARGEST_AT_ONCE, _WORK_AT_ONCE = 100, 10**7  # a longer descent takes several launches
_ROUNDING = 1e-14  # of the most that a swap can change; a smaller gain could lead in a circle


class Terms(NamedTuple):
    """The matrices and their transposes, or one pair that stands for both."""

    flows: Array
    distances: Array
    least_gain: float


class Swaps(LocalSearch):
    """A `local_search` for the cost `sum(flows[i, j] * distances[x[i], x[j]])`.

    It swaps two values of `x` for as long as any swap lowers that cost.
    """

    def __init__(self, flows: Any, distances: Any) -> None:
        self._flows = square_matrix("flows", flows, MOST_FACILITIES)
        self._distances = square_matrix("distances", distances, MOST_FACILITIES)
        require_usable("flows", self._flows)
        require_usable("distances", self._distances)
        if len(self._flows) != len(self._distances):
            raise InputError(
                f"flows has {len(self._flows)} rows, but distances has {len(self._distances)}. "
                "For spare places, add facilities with no flows."
            )

    def _start(self, task: Task) -> Improve:
        device, a, b = task.device, self._flows, self._distances
        size = require_permutations(task, self, len(a))
        pairs = [(a, b), (a.T, b.T)]
        if np.array_equal(a, a.T) or np.array_equal(b, b.T):
            pairs = [(a + a.T, (b + b.T) / 2)]
        flows, distances = (device.upload(np.array(each)) for each in zip(*pairs, strict=True))
        terms = Terms(flows, distances, float(_ROUNDING * size * abs(a).max() * abs(b).max()))
        run, turns = sliced(device, task.clock, device.team), max(1, _WORK_AT_ONCE // size**2)
        is_long = size > _LARGEST_AT_ONCE

        @for_arrays
        def bound(rows: Array) -> Callable[[range], None]:
            marks = device.xp.zeros((len(rows), 2), np.int64)
            launch = device.bind(_descend, rows, marks, terms, work=3 * size**3)

            def descend(items: range) -> None:
                launch(items, True, turns if is_long else 2**62)
                own = marks[items.start // device.team : items.stop // device.team]
                while (
                    is_long and device.download(own)[:, 1].min() < size - 1 and task.clock.in_time()
                ):
                    launch(items, False, turns)

            return descend

        return lambda rows, settled, generation: run(bound(rows), len(rows))


def _cell(matrix: Any, line: Any, along: Any) -> Any:
    """A core reads along a row, and a team's lanes across one. The terms hold either way."""
    return matrix[line, along] if team_size() == 1 else matrix[along, line]


def _delta(places: Any, r: int, s: int, terms: Terms) -> float:
    x, y, delta = np.uint64(places[r]), np.uint64(places[s]), 0.0
    i, j = np.uint64(r), np.uint64(s)
    for term in range(len(terms.flows)):
        a, b = terms.flows[term], terms.distances[term]
        for k in range(len(places)):
            z = np.uint64(places[k])
            delta += (_cell(a, i, k) - _cell(a, j, k)) * (_cell(b, y, z) - _cell(b, x, z))
        # The loop has taken r and s to stay where they are.
        flow = a[i, i] - a[i, j] - a[j, i] + a[j, j]
        delta += flow * (b[x, x] - b[x, y] - b[y, x] + b[y, y]) / 2
    return delta


def _descend(item: int, rows: Any, marks: Any, terms: Terms, is_new: int, turns: int) -> None:
    """In a turn, r tries all swaps. A row's mark is the next r, and the turns since a swap."""
    row, lane = seat(item)
    places, size = rows[row], rows.shape[1]
    r, unchanged = (row % size, 0) if is_new else (marks[row, 0], marks[row, 1])
    while unchanged < size - 1 and turns:
        best, partner = -terms.least_gain, -1
        # Those that have had their turn since the last swap have tried r already.
        for step in range(1 + lane, size - unchanged, team_size()):
            s = r + step - size * (r + step >= size)
            delta = _delta(places, r, s, terms)
            if delta < best:
                best, partner = delta, step
        best, partner = team_best(best, partner, lane)
        unchanged += 1
        if partner > 0:
            meet()
            if lane == 0:
                s = (r + partner) % size
                places[r], places[s] = places[s], places[r]
            meet()
            unchanged = 0
        r, turns = (r + 1) % size, turns - 1
    meet()
    marks[row, 0], marks[row, 1] = r, unchanged
