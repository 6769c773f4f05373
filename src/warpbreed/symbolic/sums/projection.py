"""The kernel that fits a sum of terms by variable projection (Golub and Pereyra, 1973).

The coefficients are solved by modified Gram-Schmidt, and the constants within the terms move by
Levenberg-Marquardt steps with Kaufman's Jacobian. All is in float64, since over a short range the
wrong terms match the right ones to more digits than float32 has. A team fits one sum at a time,
each lane keeps to its own rows, and lane 0 does the arithmetic that involves no rows.
"""

import math
from typing import Any, NamedTuple

from warpbreed.devices.base import Array
from warpbreed.devices.warps import read_lane, team_and_lane, team_size, team_sum, team_sync
from warpbreed.symbolic.sums.row_operators import BINARY, NAMES, backward, forward

# A node's code is an operator's place in NAMES, one of these, or FIRST_COLUMN plus a column's.
FIXED, FREE, FIRST_COLUMN = range(len(NAMES), len(NAMES) + 3)
MAX_NODES, MAX_UNKNOWNS = 96, 40  # of a sum; the unknowns are its coefficients and free constants
ROUNDING_LOSS = 1e-28
UNROLLED = 4  # the rows are a multiple of this many for each lane
_UNARY = len(BINARY)
_DEPENDENT = 1e-24  # a column with less of its square norm left lies in the span of the others


class Sums(NamedTuple):
    """A batch of sums, each of a few pieces. A piece is some terms' nodes, in prefix order."""

    starts: Array  # of each piece
    codes: Array
    constants: Array  # one for each node
    members: Array  # the pieces of each sum
    losses: Array
    results: Array  # for the first sums: the nodes' constants, the intercept and the coefficients


class Rows(NamedTuple):
    """The table that sums are fitted to."""

    features: Array  # a row for each column
    scales: Array  # of the errors
    intercept: Array  # the scales again, or zeros if a sum may have none
    target: Array  # times the scales, which give the best constant a sum of squares of 1


class Workspace(NamedTuple):
    """The memory of each team."""

    values: Array  # of each node on each row
    slopes: Array  # of the sum by each node, on each row
    columns: Array  # the residual, the orthonormal terms, and the Jacobian
    triangle: Array  # each column in the orthonormal basis, and below them the Jacobian's products
    factor: Array  # Cholesky's
    numbers: Array  # the constants that are tried, the best ones so far, and their coefficients
    shapes: Array  # for each node: its subtree's length, whether that has a free constant, its code


def fit_sums(item: int, sums: Sums, rows: Rows, space: Workspace, count: int, steps: int) -> None:
    """With 0 `steps`, a team's values and slopes of all nodes are left in the workspace."""
    team, lane = team_and_lane(item)
    values, slopes, columns = space.values[team], space.slopes[team], space.columns[team]
    triangle, shapes, numbers = space.triangle[team], space.shapes[team], space.numbers[team]
    constants, kept, coefficients = (
        numbers[:MAX_NODES],
        numbers[MAX_NODES:],
        numbers[2 * MAX_NODES :],
    )
    tolerance = 2.0 / len(rows.target)
    for turn in range((count - team - 1) // len(space.values) + 1):
        number, nodes = team + turn * len(space.values), 0
        if lane == 0:
            nodes = _assemble(sums, number, shapes, constants, steps == 0)
        codes = shapes[2, : read_lane(nodes, 0)]
        best, damping, width, free = math.inf, 1e-4, 0, 0
        for step in range(steps + 1):
            team_sync()
            _evaluate(codes, constants, shapes, rows.features, values, step == 0, lane)
            loss, width = _solve_terms(
                len(codes), shapes, rows, values, columns, triangle, best, coefficients, lane
            )
            if loss < best:
                best, damping = loss, max(damping / 30, 1e-15)
                for i in range(lane, len(codes), team_size()):
                    kept[i] = constants[i]
                if steps and (step == steps or loss < ROUNDING_LOSS):
                    break
                _differentiate(codes, shapes, coefficients, values, slopes, lane)
                free = _normal_equations(codes, rows.scales, slopes, columns, triangle, width, lane)
            else:
                damping = max(100 * damping, 1e-6)
            if step == steps or not free:
                break
            team_sync()
            gain = 0.0
            if lane == 0:
                gain = _move(
                    codes, constants, kept, triangle, space.factor[team], width, free, damping
                )
            if not read_lane(gain, 0) > tolerance * best:
                break
        team_sync()
        if number < len(sums.results):
            _copy(sums.results[number], kept, 1.0, lane)
        sums.losses[number] = best
        team_sync()


def _assemble(sums: Sums, number: int, shapes: Any, constants: Any, is_all_free: bool) -> int:
    """Join a sum's pieces, measure its subtrees, and return the number of its nodes."""
    codes, nodes = shapes[2], 0
    for k in range(sums.members.shape[1]):
        piece = sums.members[number, k]
        for i in range(sums.starts[piece], sums.starts[piece + 1]):
            codes[nodes], constants[nodes], nodes = sums.codes[i], sums.constants[i], nodes + 1
    for i in range(nodes - 1, -1, -1):
        length, is_free = 1, is_all_free or codes[i] == FREE
        for _ in range(2 if codes[i] < _UNARY else 1 if codes[i] < FIXED else 0):
            is_free = is_free or shapes[1, i + length] != 0
            length += shapes[0, i + length]
        shapes[0, i], shapes[1, i] = length, is_free
    return nodes


def _evaluate(
    codes: Any, constants: Any, shapes: Any, features: Any, values: Any, is_first: bool, lane: int
) -> None:
    for node in range(len(codes) - 1, -1, -1):
        code, out = codes[node], values[node]
        if not (is_first or shapes[1, node]):
            continue
        if code < FIXED:
            last = node + 1 + (shapes[0, node + 1] if code < _UNARY else 0)
            forward(code, out, values[node + 1], values[last], lane)
        elif code < FIRST_COLUMN:
            _fill(out, constants[node], lane)
        else:
            _copy(out, features[code - FIRST_COLUMN], 1.0, lane)


def _solve_terms(
    nodes: int,
    shapes: Any,
    rows: Rows,
    values: Any,
    columns: Any,
    triangle: Any,
    to_beat: float,
    coefficients: Any,
    lane: int,
) -> tuple[float, int]:
    """Return the loss and the number of columns. Write the coefficients if it is the best yet."""
    width, node = 2, 0
    _copy(columns[0], rows.target, 1.0, lane)
    _copy(columns[1], rows.intercept, 1.0, lane)
    while node < nodes:
        _multiply(columns[width], values[node], rows.scales, lane)
        width, node = width + 1, node + shapes[0, node]
    for j in range(1, width):
        before = _dot(columns[j], columns[j], lane)
        if not before < math.inf:
            return math.inf, width
        left = _orthogonalize(columns, triangle, j, j, lane)
        inverse = 1 / math.sqrt(left) if left > _DEPENDENT * before else 0.0
        _copy(columns[j], columns[j], inverse, lane)
        triangle[j, j] = inverse
    loss = _orthogonalize(columns, triangle, 0, width, lane)
    team_sync()
    for j in range(width - 1 if lane == 0 and loss < to_beat else 0, 0, -1):
        total = triangle[0, j]
        for k in range(j + 1, width):
            total -= triangle[k, j] * coefficients[k - 1]
        coefficients[j - 1] = total * triangle[j, j]
    team_sync()
    return loss, width


def _orthogonalize(columns: Any, triangle: Any, j: int, width: int, lane: int) -> float:
    """Take the orthonormal columns below `width` out of column j, and return its square norm."""
    column = columns[j]
    for k in range(1, width):
        basis = columns[k]
        triangle[j, k] = share = _dot(column, basis, lane)
        for i in range(lane, len(column), team_size()):
            column[i] -= share * basis[i]
    return _dot(column, column, lane)


def _differentiate(
    codes: Any, shapes: Any, coefficients: Any, values: Any, slopes: Any, lane: int
) -> None:
    term = next_term = 0
    for node in range(len(codes)):
        if node == next_term:
            term, next_term = term + 1, node + shapes[0, node]
            _fill(slopes[node], coefficients[term], lane)
        if codes[node] < FIXED and shapes[1, node]:
            a = node + 1
            b = a + (shapes[0, a] if codes[node] < _UNARY else 0)
            out, slope = values[node], slopes[node]
            backward(codes[node], out, values[a], values[b], slope, slopes[a], slopes[b], lane)


def _normal_equations(
    codes: Any, scales: Any, slopes: Any, columns: Any, triangle: Any, width: int, lane: int
) -> int:
    """Return the number of free constants, whose rows of `triangle` begin at `width`."""
    j = width
    for node in range(len(codes)):
        if codes[node] == FREE:
            _multiply(columns[j], slopes[node], scales, lane)
            before = _dot(columns[j], columns[j], lane)
            if not _orthogonalize(columns, triangle, j, width, lane) > _DEPENDENT * before:
                _fill(columns[j], 0.0, lane)
            for k in range(width, j + 1):
                triangle[j, k] = _dot(columns[j], columns[k], lane)
            triangle[j, 0] = _dot(columns[j], columns[0], lane)
            j += 1
    return j - width


def _move(
    codes: Any,
    constants: Any,
    kept: Any,
    triangle: Any,
    factor: Any,
    width: int,
    free: int,
    damping: float,
) -> float:
    """Take a damped step from the kept constants, and return the gain that it should bring."""
    gain, step = 0.0, factor[free]
    for j in range(free):
        for row in range(j, free + 1):  # the last is the right-hand side
            total = triangle[width + row, width + j] if row < free else triangle[width + j, 0]
            total += damping * total if row == j else 0.0
            for k in range(j):
                total -= factor[row, k] * factor[j, k]
            if row == j:
                factor[j, j] = 1 / math.sqrt(total) if total > 0 else 0.0
            else:
                factor[row, j] = total * factor[j, j]
        gain += step[j] * step[j]
    j = free
    for node in range(len(codes) - 1, -1, -1):
        if codes[node] == FREE:
            j -= 1
            for k in range(j + 1, free):
                step[j] -= factor[k, j] * step[k]
            step[j] *= factor[j, j]
            constants[node] = kept[node] + step[j]
    return gain


def _dot(a: Any, b: Any, lane: int) -> float:
    """Four sums at a time, since a CPU may not reorder one."""
    lanes, first, second, third, fourth = team_size(), 0.0, 0.0, 0.0, 0.0
    for group in range(len(a) // (UNROLLED * lanes)):
        i = group * UNROLLED * lanes + lane
        first += a[i] * b[i]
        second += a[i + lanes] * b[i + lanes]
        third += a[i + 2 * lanes] * b[i + 2 * lanes]
        fourth += a[i + 3 * lanes] * b[i + 3 * lanes]
    return team_sum((first + second) + (third + fourth), lane)


def _fill(out: Any, value: float, lane: int) -> None:
    for i in range(lane, len(out), team_size()):
        out[i] = value


def _copy(out: Any, values: Any, factor: float, lane: int) -> None:
    for i in range(lane, len(out), team_size()):
        out[i] = values[i] * factor


def _multiply(out: Any, a: Any, b: Any, lane: int) -> None:
    for i in range(lane, len(out), team_size()):
        out[i] = a[i] * b[i]
