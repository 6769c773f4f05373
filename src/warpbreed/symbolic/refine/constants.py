"""How a formula's residuals change with its constants.

Fits a formula's constants in float64, and then makes them as simple as the data allows.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Column, Formula, Node, evaluate, exponent_places, fold
from warpbreed.expressions.rationals import simple_cost, simple_values
from warpbreed.expressions.simplify import LONGEST
from warpbreed.machine.autodiff import Dual, DualPrimitives
from warpbreed.machine.reference import NUMPY
from warpbreed.symbolic.data.dataset import Sample

_DUALS = DualPrimitives(NUMPY)


class Linear(NamedTuple):
    loss: float
    noise: float
    residuals: NDArray[np.float64]
    slopes: NDArray[np.float64]  # a row of length 1 for each constant
    lengths: NDArray[np.float64]  # before that


def linearized(sample: Sample, formula: Formula, places: list[int]) -> Linear:
    seeds = dict(zip(places, np.eye(len(places))[:, :, None], strict=True))
    # In the order in which `fold` meets them.
    leaves = (at for at in reversed(range(len(formula))) if not isinstance(formula[at], str))

    def leaf(node: Column | float) -> Dual:
        seed = seeds.get(next(leaves))
        value = np.float64(sample.features[:, node.number] if isinstance(node, Column) else node)
        return Dual(value, () if seed is None else (seed,))

    output = fold(formula, leaf, lambda operator, duals: operator.define(_DUALS, *duals))
    residuals, scales = sample.as_squares(output.value)
    slopes = np.nan_to_num(
        sum(output.tangents, np.zeros((len(places), 1))) * scales, posinf=0, neginf=0
    )
    largest = np.abs(slopes).max(axis=1, keepdims=True, initial=1e-300)
    norms = np.linalg.norm(slopes / largest, axis=1, keepdims=True).clip(1)
    loss = noise = float(residuals @ residuals) / len(residuals)
    if sample.other is not None:
        loss, noise = sample.loss(output.value), sample.noise(output.value)
    return Linear(loss, noise, residuals, slopes / largest / norms, (largest * norms)[:, 0])


_NOISE_FLOOR = 1e-22
_MOST_FITTED = 64  # constants; the time grows with their square
_LEAST_STEPS, _MOST_STEPS, _MOST_ROUNDS = 3, 30, 4
_LEAST_GAIN = 0.25  # nats, of a step
_SHORT_TABLE = 100  # rows; in a longer one, few rows steer the constants alone
_MOST_SURPRISE = 4.5  # nats: a simple value must be within three standard errors
_ROUNDING_SURPRISE = 0.5  # nats: rounding may move a constant by one standard error


def free_places(formula: Formula, keep: Callable[[int], bool] | None = None) -> list[int]:
    """The constants that are not simple, or are not to be kept although they are."""
    return [
        at
        for at, node in enumerate(formula)
        if isinstance(node, float) and (simple_cost(node) is None or (keep and not keep(at)))
    ][:_MOST_FITTED]


class Polisher:
    def __init__(
        self, sample: Sample, simplify: Callable[[Formula], Formula], node_cost: float
    ) -> None:
        self._sample, self._simplify, self._node_cost = sample, simplify, node_cost

    def fitted(self, formula: Formula) -> tuple[Formula, float]:
        """With the best constants, and its loss. Simple exponents stay as they are."""
        places = free_places(formula, set(exponent_places(formula)).__contains__)
        formula, linear = self._fit(formula, places)
        return formula, linear.loss

    def snapped(self, formula: Formula, loss: float) -> Formula:
        """Drop the terms and simplify the constants that the data does not insist on."""
        # One that is too long to simplify would keep its terms, as 0*x, after seconds of trials.
        for _ in range(_MOST_ROUNDS if 1 < len(formula) <= LONGEST else 0):
            places = free_places(formula)
            linear = self._linear(formula, places)
            if not (places and math.isfinite(linear.loss)):
                break
            variance = self._variance(
                (linear.noise if self._sample.other else loss) * self._optimism(linear), len(places)
            )
            snaps = self._snaps(formula, places, linear, variance)
            # The linear model may mislead, so what it suggests is tried: all of it, and then less.
            for count in sorted(
                {len(snaps), len(snaps) // 2, 1} & set(range(1, len(snaps) + 1)), reverse=True
            ):
                trial, fixed, allowed = snaps[count - 1]
                trial, fit = self._fit(trial, [at for at in places if at not in fixed])
                if (fit.loss - loss) / (2 * variance) <= allowed + 0.5:
                    formula, loss = self._simplify(trial), fit.loss
                    break
            else:
                break
        return formula

    def rounded(self, formula: Formula) -> Formula:
        """Leave each constant the digits that matter. Later ones make up for earlier ones."""
        places = free_places(formula, lambda at: len(repr(formula[at])) < 8)
        linear = self._linear(formula, places)
        if not (places and math.isfinite(linear.loss)):
            return formula
        # An exact fit stays one, and the error of any other grows by about 1% at most.
        allowed = min(
            2 * _ROUNDING_SURPRISE * self._variance(linear.noise, 0),
            linear.noise * 1e-2 / len(places),
        )
        allowed = max(allowed, _NOISE_FLOOR)
        for caution in (1.0, 1e-2, 1e-4):
            values, spread = _numbers(formula, places), self._covariance(linear, 1e-6 / caution)
            for k in np.argsort(-np.abs(values) * linear.lengths):
                reach = math.sqrt(max(spread[k, k], 0) * allowed * caution) / linear.lengths[k]
                shorter = (float(f"{values[k]:.{digits}g}") for digits in range(2, 18))
                short = next((v for v in shorter if abs(v - values[k]) <= reach), values[k])
                values, spread = _given(values, spread, linear.lengths, k, short)
            trial = _with(formula, places, values)
            if self.loss(trial) <= linear.loss + 2 * len(places) * allowed:
                return trial
        return formula

    def loss(self, formula: Formula) -> float:
        return self._sample.loss(evaluate(formula, self._sample.features))

    def optimism(self, formula: Formula) -> float:
        """How many times higher the loss of a short table is if each row in turn is left out."""
        if len(self._sample.values) > _SHORT_TABLE:
            return 1.0
        return self._optimism(self._linear(formula, free_places(formula)))

    def _optimism(self, linear: Linear) -> float:
        """Two constants can fit the two largest rows exactly, whatever the law."""
        is_short = len(linear.residuals) <= _SHORT_TABLE and self._sample.other is None
        if not (is_short and 0 < linear.loss < math.inf):
            return 1.0
        spread = self._covariance(linear, 1e-12) / len(linear.residuals)
        leverages = np.sum(linear.slopes * (spread @ linear.slopes), axis=0).clip(0, 1 - 1e-4)
        return float(np.square(linear.residuals / (1 - leverages)).mean()) / linear.loss

    def _variance(self, loss: float, constants: int) -> float:
        """A loss this much higher, times two, is one nat less likely."""
        if (other := self._sample.other) and other.loss.is_of_logits:
            return 0.5 / (len(self._sample.values) * other.constant_loss)
        return max(loss, _NOISE_FLOOR) / max(len(self._sample.values) - constants, 1)

    def _covariance(self, linear: Linear, ridge: float) -> NDArray[np.float64]:
        """Of the constants times their lengths, for each unit of loss."""
        gram = linear.slopes @ linear.slopes.T
        return np.linalg.inv(gram + ridge * np.eye(len(gram))) * len(linear.residuals)

    def _snaps(
        self, formula: Formula, places: list[int], linear: Linear, variance: float
    ) -> list[tuple[Formula, set[int], float]]:
        """Ever simpler formulas, with their fixed places and the nats that those may cost."""
        values, lengths = _numbers(formula, places), linear.lengths
        spread, allowed = self._covariance(linear, 1e-14) * variance, 0.0
        fixed: set[int] = set()
        snaps: list[tuple[Formula, set[int], float]] = []
        while len(fixed) < len(places):
            options = []
            for k in (k for k, at in enumerate(places) if at not in fixed):
                number = float(values[k])
                error = max(
                    math.sqrt(max(spread[k, k], 0)) / lengths[k], 1e-12 * abs(number), 1e-300
                )
                free_cost = 1 + math.log1p(abs(number) / error)
                for value, cost in [(0.0, -2 * self._node_cost), *simple_values(number)]:
                    distance = abs(value - number) / error
                    surprise, gain = distance * distance / 2, min(free_cost - cost, _MOST_SURPRISE)
                    if surprise < gain:
                        options.append((surprise + cost, k, value, gain))
            if not options:
                break
            _, k, value, gain = min(options)
            values, spread = _given(values, spread, lengths, k, value)
            fixed, allowed = fixed | {places[k]}, allowed + gain
            snaps.append((_with(formula, places, values), fixed, allowed))
        return snaps

    def _fit(self, formula: Formula, places: list[int]) -> tuple[Formula, Linear]:
        """Levenberg-Marquardt. A long formula gets fewer steps, since each takes longer."""
        steps = max(_LEAST_STEPS, _MOST_STEPS * LONGEST // max(len(formula), LONGEST))
        best, damping = self._linear(formula, places), 1e-9
        least_gain = _LEAST_GAIN / (10 if self._sample.other else 1)  # reweighted steps are short
        for _ in range(steps if places and math.isfinite(best.loss) else 0):
            gram, pull = best.slopes @ best.slopes.T, best.slopes @ best.residuals
            step = np.linalg.solve(gram + damping * np.eye(len(gram)), pull)
            if step @ pull <= 1e-5 * best.noise * len(best.residuals) or best.loss < 1e-29:
                break
            trial = _with(formula, places, _numbers(formula, places) + step / best.lengths)
            linear = self._linear(trial, places)
            if linear.loss < best.loss:
                gain = (best.loss - linear.loss) / (2 * self._variance(best.noise, 0))
                formula, best, damping = trial, linear, max(damping / 10, 1e-13)
                if gain < least_gain and best.loss > 1e-9:  # it is crawling along a valley
                    break
            else:
                damping = max(30 * damping, 1e-7)
        return formula, best

    def _linear(self, formula: Formula, places: list[int]) -> Linear:
        return linearized(self._sample, formula, places)


def _given(
    values: NDArray[Any], spread: NDArray[Any], lengths: NDArray[Any], k: Any, value: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The best values and their covariance, once one of them is fixed."""
    follow = spread[k] / spread[k, k] if spread[k, k] > 0 else np.zeros(len(values))
    values = values + follow * ((value - values[k]) * lengths[k]) / lengths
    values[k] = value
    spread = spread - np.outer(follow, spread[k])
    spread[k] = spread[:, k] = 0
    return values, spread


def _numbers(formula: Formula, places: list[int]) -> NDArray[np.float64]:
    return np.array([formula[at] for at in places], np.float64)


def _with(formula: Formula, places: list[int], values: NDArray[Any]) -> Formula:
    nodes: list[Node] = list(formula)
    for at, value in zip(places, values.tolist(), strict=True):
        nodes[at] = value
    return tuple(nodes)
