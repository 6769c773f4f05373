"""Fits a formula's constants in float64, and then makes them as simple as the data allows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Column, Formula, Node, evaluate, exponent_indexes, fold
from warpbreed.expressions.rationals import simple_cost, simple_values
from warpbreed.expressions.simplify import MAX_SIMPLIFIED_NODES
from warpbreed.machine.autodiff import Dual, DualPrimitives
from warpbreed.machine.reference import NUMPY
from warpbreed.symbolic.data.dataset import Sample

_DUALS = DualPrimitives(NUMPY)
_NOISE_FLOOR = 1e-22
_MAX_FITTED = 64  # constants; the time grows with their square
_MIN_STEPS, _MAX_STEPS, _MAX_SNAP_ROUNDS = 3, 30, 4
_MIN_GAIN = 0.25  # nats, of a step
_SHORT_TABLE = 100  # rows; in a longer one, few rows have a high leverage
_MAX_SNAP_NATS = 4.5  # a simple value must be within three standard errors
_ROUNDING_NATS = 0.5  # rounding may move a constant by one standard error


class Linearization(NamedTuple):
    """A formula's loss and residuals, and their Jacobian with respect to some of its constants."""

    loss: float
    noise: float
    residuals: NDArray[np.float64]
    jacobian: NDArray[np.float64]  # a row for each constant, scaled to a norm of 1
    norms: NDArray[np.float64]  # of those rows, before scaling


def linearize(sample: Sample, formula: Formula, indexes: list[int]) -> Linearization:
    """Differentiate a formula with respect to the constants at `indexes`, by dual numbers."""
    seeds = dict(zip(indexes, np.eye(len(indexes))[:, :, None], strict=True))
    # In the order in which `fold` meets them.
    leaves = (i for i in reversed(range(len(formula))) if not isinstance(formula[i], str))

    def leaf(node: Column | float) -> Dual:
        seed = seeds.get(next(leaves))
        value = np.float64(sample.features[:, node.number] if isinstance(node, Column) else node)
        return Dual(value, () if seed is None else (seed,))

    output = fold(formula, leaf, lambda operator, duals: operator.define(_DUALS, *duals))
    residuals, scales = sample.scaled_residuals(output.value)
    jacobian = sum(output.tangents, np.zeros((len(indexes), 1))) * scales
    jacobian = np.nan_to_num(jacobian, posinf=0, neginf=0)
    largest = np.abs(jacobian).max(axis=1, keepdims=True, initial=1e-300)
    norms = np.linalg.norm(jacobian / largest, axis=1, keepdims=True).clip(1)
    loss = noise = float(residuals @ residuals) / len(residuals)
    if sample.custom_loss is not None:
        loss, noise = sample.loss(output.value), sample.noise(output.value)
    jacobian, norms = jacobian / largest / norms, (largest * norms)[:, 0]
    return Linearization(loss, noise, residuals, jacobian, norms)


def free_indexes(formula: Formula, may_fix: Callable[[int], bool] | None = None) -> list[int]:
    """The indexes of the constants to fit. A simple one is left out, unless `may_fix` says no."""
    return [
        i
        for i, node in enumerate(formula)
        if isinstance(node, float) and (simple_cost(node) is None or (may_fix and not may_fix(i)))
    ][:_MAX_FITTED]


class ConstantOptimizer:
    """Fits a formula's constants on a sample, snaps them to simple values, and rounds the rest."""

    def __init__(
        self, sample: Sample, simplify: Callable[[Formula], Formula], node_cost: float
    ) -> None:
        self._sample, self._simplify, self._node_cost = sample, simplify, node_cost

    def fit(self, formula: Formula) -> tuple[Formula, float]:
        """Return the formula with the best constants, and its loss. Simple exponents are fixed."""
        indexes = free_indexes(formula, set(exponent_indexes(formula)).__contains__)
        formula, linear = self._levenberg_marquardt(formula, indexes)
        return formula, linear.loss

    def snap(self, formula: Formula, loss: float) -> Formula:
        """Set constants to 0 or to simple fractions, as far as the data allows."""
        # One that is too long to simplify would keep its terms, as 0*x, after seconds of trials.
        for _ in range(_MAX_SNAP_ROUNDS if 1 < len(formula) <= MAX_SIMPLIFIED_NODES else 0):
            indexes = free_indexes(formula)
            linear = self._linearize(formula, indexes)
            if not (indexes and math.isfinite(linear.loss)):
                break
            noise = linear.noise if self._sample.custom_loss else loss
            variance = self._variance(noise * self._optimism(linear), len(indexes))
            snaps = self._snaps(formula, indexes, linear, variance)
            # The linear model may mislead, so refit to check: all its snaps, half, and then one.
            counts = {len(snaps), len(snaps) // 2, 1} & set(range(1, len(snaps) + 1))
            for count in sorted(counts, reverse=True):
                trial, fixed, allowed = snaps[count - 1]
                free = [i for i in indexes if i not in fixed]
                trial, fit = self._levenberg_marquardt(trial, free)
                if (fit.loss - loss) / (2 * variance) <= allowed + 0.5:
                    formula, loss = self._simplify(trial), fit.loss
                    break
            else:
                break
        return formula

    def round(self, formula: Formula) -> Formula:
        """Round each constant to the digits that matter. Later ones make up for earlier ones."""
        indexes = free_indexes(formula, lambda i: len(repr(formula[i])) < 8)
        linear = self._linearize(formula, indexes)
        if not (indexes and math.isfinite(linear.loss)):
            return formula
        # An exact fit stays one, and the error of any other grows by about 1% at most.
        allowed = 2 * _ROUNDING_NATS * self._variance(linear.noise, 0)
        allowed = max(min(allowed, linear.noise * 1e-2 / len(indexes)), _NOISE_FLOOR)
        for shrink in (1.0, 1e-2, 1e-4):
            values = _values_at(formula, indexes)
            covariance = self._covariance(linear, 1e-6 / shrink)
            for k in np.argsort(-np.abs(values) * linear.norms):
                margin = math.sqrt(max(covariance[k, k], 0) * allowed * shrink) / linear.norms[k]
                shorter = (float(f"{values[k]:.{digits}g}") for digits in range(2, 18))
                short = next((v for v in shorter if abs(v - values[k]) <= margin), values[k])
                values, covariance = _condition_on(values, covariance, linear.norms, k, short)
            trial = _with_values(formula, indexes, values)
            if self.loss(trial) <= linear.loss + 2 * len(indexes) * allowed:
                return trial
        return formula

    def loss(self, formula: Formula) -> float:
        return self._sample.loss(evaluate(formula, self._sample.features))

    def optimism(self, formula: Formula) -> float:
        """The leave-one-out loss over the training loss, or 1 for a long table."""
        if len(self._sample.values) > _SHORT_TABLE:
            return 1.0
        return self._optimism(self._linearize(formula, free_indexes(formula)))

    def _optimism(self, linear: Linearization) -> float:
        """Find the leave-one-out residuals from the leverages, as in the PRESS statistic."""
        is_short = len(linear.residuals) <= _SHORT_TABLE and self._sample.custom_loss is None
        if not (is_short and 0 < linear.loss < math.inf):
            return 1.0
        covariance = self._covariance(linear, 1e-12) / len(linear.residuals)
        leverages = np.sum(linear.jacobian * (covariance @ linear.jacobian), axis=0)
        left_out = linear.residuals / (1 - leverages.clip(0, 1 - 1e-4))
        return float(np.square(left_out).mean()) / linear.loss

    def _variance(self, loss: float, constants: int) -> float:
        """The variance of the mean error: twice this much more loss costs one nat."""
        if (custom_loss := self._sample.custom_loss) and custom_loss.loss.takes_logits:
            return 0.5 / (len(self._sample.values) * custom_loss.constant_loss)
        return max(loss, _NOISE_FLOOR) / max(len(self._sample.values) - constants, 1)

    def _covariance(self, linear: Linearization, ridge: float) -> NDArray[np.float64]:
        """The covariance of the constants times their norms, for each unit of loss."""
        gram = linear.jacobian @ linear.jacobian.T
        return np.linalg.inv(gram + ridge * np.eye(len(gram))) * len(linear.residuals)

    def _snaps(
        self, formula: Formula, indexes: list[int], linear: Linearization, variance: float
    ) -> list[tuple[Formula, set[int], float]]:
        """Ever simpler formulas, with their fixed indexes and the nats that those may cost."""
        values, norms = _values_at(formula, indexes), linear.norms
        covariance, allowed = self._covariance(linear, 1e-14) * variance, 0.0
        fixed: set[int] = set()
        snaps: list[tuple[Formula, set[int], float]] = []
        while len(fixed) < len(indexes):
            options = []
            for k in (k for k, i in enumerate(indexes) if i not in fixed):
                number = float(values[k])
                error = math.sqrt(max(covariance[k, k], 0)) / norms[k]
                error = max(error, 1e-12 * abs(number), 1e-300)
                free_cost = 1 + math.log1p(abs(number) / error)
                for value, cost in [(0.0, -2 * self._node_cost), *simple_values(number)]:
                    distance = abs(value - number) / error
                    misfit, gain = distance * distance / 2, min(free_cost - cost, _MAX_SNAP_NATS)
                    if misfit < gain:
                        options.append((misfit + cost, k, value, gain))
            if not options:
                break
            _, k, value, gain = min(options)
            values, covariance = _condition_on(values, covariance, norms, k, value)
            fixed, allowed = fixed | {indexes[k]}, allowed + gain
            snaps.append((_with_values(formula, indexes, values), fixed, allowed))
        return snaps

    def _levenberg_marquardt(
        self, formula: Formula, indexes: list[int]
    ) -> tuple[Formula, Linearization]:
        """Fit the constants at `indexes`. A long formula gets fewer steps, as each takes longer."""
        length = max(len(formula), MAX_SIMPLIFIED_NODES)
        steps = max(_MIN_STEPS, _MAX_STEPS * MAX_SIMPLIFIED_NODES // length)
        best, damping = self._linearize(formula, indexes), 1e-9
        min_gain = _MIN_GAIN / (10 if self._sample.custom_loss else 1)  # reweighted steps are short
        for _ in range(steps if indexes and math.isfinite(best.loss) else 0):
            gram, descent = best.jacobian @ best.jacobian.T, best.jacobian @ best.residuals
            step = np.linalg.solve(gram + damping * np.eye(len(gram)), descent)
            if step @ descent <= 1e-5 * best.noise * len(best.residuals) or best.loss < 1e-29:
                break
            trial = _with_values(formula, indexes, _values_at(formula, indexes) + step / best.norms)
            linear = self._linearize(trial, indexes)
            if linear.loss < best.loss:
                gain = (best.loss - linear.loss) / (2 * self._variance(best.noise, 0))
                formula, best, damping = trial, linear, max(damping / 10, 1e-13)
                if gain < min_gain and best.loss > 1e-9:  # further steps would gain little
                    break
            else:
                damping = max(30 * damping, 1e-7)
        return formula, best

    def _linearize(self, formula: Formula, indexes: list[int]) -> Linearization:
        return linearize(self._sample, formula, indexes)


def _condition_on(
    values: NDArray[Any], covariance: NDArray[Any], norms: NDArray[Any], k: Any, value: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The best values and their covariance, once value `k` is fixed."""
    regression = covariance[k] / covariance[k, k] if covariance[k, k] > 0 else np.zeros(len(values))
    values = values + regression * ((value - values[k]) * norms[k]) / norms
    values[k] = value
    covariance = covariance - np.outer(regression, covariance[k])
    covariance[k] = covariance[:, k] = 0
    return values, covariance


def _values_at(formula: Formula, indexes: list[int]) -> NDArray[np.float64]:
    return np.array([formula[i] for i in indexes], np.float64)


def _with_values(formula: Formula, indexes: list[int], values: NDArray[Any]) -> Formula:
    nodes: list[Node] = list(formula)
    for i, value in zip(indexes, values.tolist(), strict=True):
        nodes[i] = value
    return tuple(nodes)
