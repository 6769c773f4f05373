"""Fits the constants of many trees at once, by Levenberg-Marquardt steps on the device.

A step regresses the residual on 1, the output and its derivatives, so the linear scaling is
refitted with the constants. The residual is formed on each row before it is squared, so the loss is
right for close fits too.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from warpbreed.devices.base import Array, Device
from warpbreed.fitness.linear_scaling import INTERCEPT, SLOPE, WHOLE_LINE
from warpbreed.machine.autodiff import TAG_MASK
from warpbreed.machine.cases import Cases, total_weight
from warpbreed.machine.epilogues import Ending, normal_equations
from warpbreed.spaces.trees.nodes import (
    NO_TREE,
    UNFITTED,
    constant_node,
    is_constant,
    length_of,
    value_of,
)
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.symbolic.scoring.base import TreeSums, summing_bytes

TANGENTS = 8  # of a tree with more constants, so many are fitted at a time
CLOSE = 1e-4  # below this loss, moments in float32 are too coarse
_RESIDUAL = TANGENTS + 2  # its row in the normal equations
_MOST_FIRST_DAMPING, _LEAST_DAMPING = 0.1, 1e-6
_LEAST_GAIN = 3e-3  # the share of the loss that a step must promise
# What an ending is given. The last two serve other losses than the squared error.
LINE_MEAN, LINE_SLOPE, LINE_INTERCEPT, UNIT, NORM = range(5)


class Fits(NamedTuple):
    """The state of a batch. The trees themselves always hold the best constants so far."""

    trials: Array  # with tagged constants; NO_TREE once there is nothing more to try
    lines: Array  # the mean output, slope and intercept of each trial
    equations: Array
    losses: Array  # the best so far, or infinite
    dampings: Array
    best_lines: Array  # the slope and intercept that gave the best loss
    free: int  # the form of the line that is fitted
    weight: float  # of all rows
    is_squared: int  # then a step also tells the loss with the best line


class ConstantFitter:
    """With another `ending` than the normal equations, the steps are reweighted."""

    def __init__(
        self,
        device: Device,
        space: TreeSpace,
        cases: Cases,
        batch: int,
        free: int = WHOLE_LINE,
        ending: Ending | None = None,
    ) -> None:
        self._device = device
        self._sums = TreeSums(device, space, ending or normal_equations(TANGENTS), cases, batch)
        trials = device.zeros((batch, space.genes), space.dtype)
        losses, dampings = (device.zeros(batch, np.float64) for _ in range(2))
        arrays = self._sums.pivots, self._sums.sums, losses, dampings
        best_lines = device.zeros((batch, 2), np.float32)
        self.fits = Fits(trials, *arrays, best_lines, free, total_weight(cases), ending is None)

    def fit(self, trees: Array, steps: int, in_time: Callable[[], bool]) -> bool:
        """Change the trees in place. `start_fit` must have run on each."""
        step = self._device.bind(_step, trees, self.fits, work=300)
        for number in range(steps):
            if not self._sums.run(self.fits.trials[: len(trees)], in_time):
                return False
            step(range(len(trees)), number == steps - 1)
        return True


def fitting_bytes(space: TreeSpace) -> int:
    return summing_bytes(space, normal_equations(TANGENTS)) + 4 * space.genes + 32


def start_fit(
    item: int, tree: Any, fits: Fits, line: tuple[float, float, float], loss: float, word: int
) -> None:
    """Tag the constants to fit. A tree whose loss is infinite is left out.

    The random word picks the constants and the damping, so that a child tries something new.
    """
    trial, length, constants, first = fits.trials[item], length_of(tree[0]), 0, word >> 8
    for at in range(length):
        first = constants if tree[at] == UNFITTED else first  # a new one is always among them
        constants += is_constant(tree[at])
    number = constants - first % max(constants, 1)
    for at in range(length):
        trial[at] = tree[at]
        if is_constant(tree[at]):
            number = number + 1 if number < constants else 1
            trial[at] = tree[at] & ~TAG_MASK | (number if number <= TANGENTS else 0)
    if not (loss < math.inf and (constants > 0 or loss < CLOSE)):
        trial[0] = NO_TREE
    given = fits.lines[item]
    given[LINE_MEAN], given[LINE_SLOPE], given[LINE_INTERCEPT] = line
    fits.losses[item] = math.inf
    fits.dampings[item] = _MOST_FIRST_DAMPING / (1 << 4 * (word & 3))


def _step(item: int, trees: Any, fits: Fits, is_last: int) -> None:
    tree, trial, line, matrix = (
        trees[item],
        fits.trials[item],
        fits.lines[item],
        fits.equations[item],
    )
    if trial[0] == NO_TREE:
        return
    length, count = length_of(tree[0]), 2
    for at in range(length):
        count += is_constant(trial[at]) and trial[at] & TAG_MASK > 0
    loss, promised = _factorize(matrix, count, fits.dampings[item], fits)
    is_better = loss < fits.losses[item]
    if is_better:
        _solve(matrix, count)
        fits.losses[item] = loss
        fits.dampings[item] = max(fits.dampings[item] / 30, _LEAST_DAMPING)
    else:
        fits.dampings[item] = 30 * fits.dampings[item]
    changes = matrix[_start(_RESIDUAL) :]
    slope = line[LINE_SLOPE] + changes[1]
    goes_on = promised > _LEAST_GAIN * loss if is_better else fits.losses[item] < math.inf
    # The last step is taken on trust, unless this loss has to stand for the tree.
    trusts = is_last and goes_on and fits.losses[item] >= CLOSE
    for at in range(length):
        tag = trial[at] & TAG_MASK
        if is_constant(tree[at]) and tag:
            tried, best = value_of(trial[at] - tag), value_of(tree[at])
            moved = tried + changes[1 + tag] / slope if is_better else best + (tried - best) / 4
            node = constant_node(moved) + (TAG_MASK + 1) // 2 & ~TAG_MASK
            node = node if is_constant(node) else trial[at] - tag
            if is_better or trusts:
                tree[at] = node if trusts else trial[at] - tag
            trial[at] = node + tag
    if is_better or not fits.is_squared:
        move_line(line, fits.best_lines[item], is_better, changes[1], changes[0])
    if not goes_on or is_last:
        trial[0] = NO_TREE
        if not trusts and fits.losses[item] < math.inf:
            line[LINE_SLOPE], line[LINE_INTERCEPT] = (
                fits.best_lines[item, 0],
                fits.best_lines[item, 1],
            )


def move_line(line: Any, best: Any, is_better: bool, by_slope: float, by_intercept: float) -> None:
    """On from a line that is the best so far, or else most of the way back to that."""
    if is_better:
        best[0], best[1] = line[LINE_SLOPE], line[LINE_INTERCEPT]
    line[LINE_SLOPE] += by_slope if is_better else 0.75 * (best[0] - line[LINE_SLOPE])
    line[LINE_INTERCEPT] += by_intercept if is_better else 0.75 * (best[1] - line[LINE_INTERCEPT])


def _start(row: int) -> int:
    return row * (row + 1) >> 1


def _factorize(matrix: Any, count: int, damping: float, fits: Fits) -> tuple[float, float]:
    """Cholesky's method in place, on the first rows and the residual's. The diagonal is inverted.

    Return the loss after linear scaling, and how much of it the step promises to remove.
    """
    weight, loss, promised = fits.weight, matrix[_start(_RESIDUAL) + _RESIDUAL], 0.0
    for column in range(count):
        top = matrix[_start(column) :]
        whole = diagonal = top[column]
        for k in range(column):
            diagonal -= top[k] * top[k]
        if column > 1:  # in proportion to its variance, and enough to drown rounding errors
            diagonal += damping * (whole - top[0] * top[0]) + 1e-7 * whole
        is_free = column > 1 or fits.free & (SLOPE if column else INTERCEPT) != 0
        inverse = 1.0 / math.sqrt(diagonal) if is_free and diagonal > 1e-7 * whole else 0.0
        top[column] = inverse
        for row in range(column + 1, count + 1):
            below = matrix[_start(row if row < count else _RESIDUAL) :]
            total = below[column]
            for k in range(column):
                total -= below[k] * top[k]
            below[column] = total * inverse
        gain = matrix[_start(_RESIDUAL) + column] ** 2
        is_sure = column < 2 and fits.is_squared != 0
        loss, promised = (loss - gain, promised) if is_sure else (loss, promised + gain)
    whole = matrix[_start(_RESIDUAL) + _RESIDUAL]
    return (max(loss, 0.0) + 1e-6 * whole) / weight, promised / weight


def _solve(matrix: Any, count: int) -> None:
    """The solution replaces the residual's row."""
    changes = matrix[_start(_RESIDUAL) :]
    for row in range(count - 1, -1, -1):
        factors = matrix[_start(row) :]
        change = changes[row] = changes[row] * factors[row]
        for k in range(row):
            changes[k] -= factors[k] * change
