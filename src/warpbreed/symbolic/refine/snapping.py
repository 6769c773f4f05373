"""Proposes simpler constants for a formula, and rounds the rest to the digits that matter."""

import math
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.forms import Parameter
from warpbreed.expressions.formula import Formula, arguments_of, evaluate, exponent_indexes
from warpbreed.expressions.rationals import simple_cost, simple_values
from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.data.linearization import Linearization, values_of, with_values
from warpbreed.symbolic.evidence.prior import simple_nats

_NOISE_FLOOR = 1e-22
MAX_SNAP_NATS = 4.5  # a simple value must be within three standard errors
_SLACK_NATS = 2.0  # by which this estimate of a snap's cost may exceed the prior's
_ZERO_NATS, _DROPPED_TERM_NATS = 2.0, 6.0  # what a 0 costs, and what it may save in nodes
_ALTERNATIVES, _NEAR_EXPONENT = 3, 0.03
# Few laws have a higher power. One that is taken as exact shrinks the other constants' errors, so
# the data must first tell it from the next whole number.
_MAX_USUAL_EXPONENT, _MAX_EXPONENT_ERROR = 4.5, 0.25
_SAVED_DIGITS, _MAX_DIVISOR_DIGITS = 4, 3
_MAX_DIGITS = 8  # that are shown only to tell a number from a simple one
_ROUNDING_ERRORS = 0.05  # rounding may move a constant by this many standard errors
# A number whose last digit is worth so many standard errors is taken for true, if it is so near.
_COARSE_DIGIT, _TRUE_NUMBER_ERRORS = 1000, 3


class Snap(NamedTuple):
    """A formula with some constants set to simple values, and the prior cost of that."""

    formula: Formula
    nats: float


class SnapRules(NamedTuple):
    """Which constants of a formula may be snapped, by their indexes."""

    measured: Collection[int]  # never
    may_vanish: Collection[int]  # to 0
    max_error: float  # the relative standard error up to which a coefficient may become simple


def snaps(
    formula: Formula, parameters: list[Parameter], linear: Linearization, rules: SnapRules
) -> Iterator[Snap]:
    """Set constants to 0, or to simple fractions that they are near.

    The linear model may mislead, so all its snaps come first, then half, and then single ones.
    """
    values, norms = values_of(formula, parameters), linear.norms
    covariance = linear.covariance(1e-14) * _variance(linear)
    exponents, left = set(exponent_indexes(formula)), set(range(len(parameters)))
    left -= {k for k, parameter in enumerate(parameters) if parameter[0] in rules.measured}

    def error_of(k: int) -> float:
        error = math.sqrt(max(covariance[k, k], 0)) / norms[k]
        return float(max(error, 1e-12 * abs(values[k]), 1e-300))

    def simple_values_of(k: int) -> list[float]:
        number, error = float(values[k]), error_of(k)
        if parameters[k][0] in exponents:
            is_known = abs(number) < _MAX_USUAL_EXPONENT or error < _MAX_EXPONENT_ERROR
        else:
            is_known = error < rules.max_error * abs(number)
        return [value for value, _ in simple_values(number)] if is_known else []

    def options() -> Iterator[tuple[float, int, float, float]]:
        for k in left:
            number, error = float(values[k]), error_of(k)
            free = 1 + math.log1p(abs(number) / error)
            misfit = min(abs(number) / error, 1e3) ** 2 / 2
            if misfit < free + _DROPPED_TERM_NATS and parameters[k][0] in rules.may_vanish:
                yield misfit - _DROPPED_TERM_NATS, k, 0.0, _ZERO_NATS
            for value in simple_values_of(k):
                nats = simple_nats(value, parameters[k][0] in exponents)
                misfit = min(abs(value - number) / error, 1e3) ** 2 / 2
                # A 1 may save nodes too.
                if misfit < min(free - (nats - _SLACK_NATS) * (abs(value) != 1), MAX_SNAP_NATS):
                    yield misfit + nats, k, value, nats

    def snapped(k: int, value: float, nats: float) -> Snap:
        moved = condition_on(values, covariance, norms, k, value)[0]
        return Snap(with_values(formula, parameters, moved), nats)

    singles = [snapped(*option[1:]) for option in sorted(options())[:_ALTERNATIVES]]
    # The rows that reject a simple exponent may count for less under the noise that suits it.
    for k in (k for k in sorted(left) if parameters[k][0] in exponents):
        for value in simple_values_of(k):
            if not 2 * value % 1 and abs(value - values[k]) < _NEAR_EXPONENT:
                singles.append(snapped(k, value, simple_nats(value, True)))
    chain, total = [], 0.0
    while found := min(options(), default=None):
        _, k, value, nats = found
        chain.append(snapped(k, value, total := total + nats))
        values, covariance = condition_on(values, covariance, norms, k, value)
        left.remove(k)
    counts = (count for count in dict.fromkeys([len(chain), len(chain) // 2]) if count > 1)
    yield from dict.fromkeys([*(chain[count - 1] for count in counts), *singles])


def rounded(
    sample: Sample, formula: Formula, parameters: list[Parameter], linear: Linearization
) -> Formula:
    """Round each parameter to the digits that matter. Later ones make up for earlier ones.

    A measured value never becomes a simple number or equal to another, which would read as exact.
    """
    if not (parameters and linear.loss < math.inf):
        return formula
    rows, variance = len(linear.predictions), _variance(linear)
    for shrink, may_be_true in ((1.0, True), (1.0, False), (1e-2, False)):
        values = values_of(formula, parameters)
        covariance = linear.covariance(1e-9 / shrink**2) * variance
        values, moved = rounded_values(values, covariance, linear.norms, shrink, may_be_true)
        trial, allowed = with_values(formula, parameters, values), variance * (0.5 + 4 * moved)
        if sample.loss(evaluate(trial, sample.features)) <= linear.loss + allowed / rows:
            return trial
    # Where the linear model misleads, each constant is rounded as far as the loss itself allows.
    for parameter in parameters:
        (number,) = values_of(formula, [parameter])
        shorter = (np.array([float(f"{number:.{digits}g}")]) for digits in range(2, 17))
        trials = (with_values(formula, [parameter], value) for value in shorter)
        limit = linear.loss + variance / 2 / rows
        formula = next(
            (t for t in trials if sample.loss(evaluate(t, sample.features)) <= limit), formula
        )
    return formula


def rounded_values(
    values: NDArray[Any],
    covariance: NDArray[Any],
    norms: NDArray[Any],
    shrink: float,
    may_be_true: bool = False,
) -> tuple[NDArray[Any], float]:
    """Short decimals, and the sum of the squares of the standard errors that they may be off.

    `covariance` is that of the values times their norms, and counts for `shrink` times as much.
    """
    moved, taken = 0.0, set[float]()
    for k in np.argsort(-np.abs(values) * norms):
        error = math.sqrt(max(covariance[k, k], 0) * shrink) / norms[k]
        short, errors = _shortest(float(values[k]), error, may_be_true, taken)
        values, covariance = condition_on(values, covariance, norms, k, short)
        moved, taken = moved + errors**2, taken | {abs(short)}
    return values, moved


def with_divisors(
    sample: Sample, formula: Formula, parameters: list[Parameter], linear: Linearization
) -> Formula:
    """Write a factor as a divisor where that is a much shorter number, as in exp(-t/1500)."""
    allowed = linear.loss + _TRUE_NUMBER_ERRORS**2 * _variance(linear) / len(sample.values)
    for i, *repeats in sorted(parameters, reverse=True):
        digits = significant_digits(factor := cast(float, formula[i])) - _SAVED_DIGITS
        if repeats or digits < 1 or not i or formula[i - 1] != "*" or not 1e-300 < abs(factor) < 1:
            continue
        if (
            significant_digits(divisor := float(f"{1 / abs(factor):.{digits}g}"))
            > _MAX_DIVISOR_DIGITS
        ):
            continue
        other = arguments_of(formula[i - 1 :])[1]
        quotient = ("/", *["neg"] * (factor < 0), *other, divisor)
        trial = (*formula[: i - 1], *quotient, *formula[i + 1 + len(other) :])
        if sample.loss(evaluate(trial, sample.features)) <= allowed:
            formula = trial
    return formula


def significant_digits(number: float) -> int:
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


def _shortest(
    number: float, error: float, may_be_true: bool, taken: Collection[float]
) -> tuple[float, float]:
    """A short decimal for a number, and how many standard errors it is allowed to be off."""
    for digits in range(2, 18) if number and math.isfinite(number) else ():
        short = float(f"{number:.{digits}g}")
        last_digit = 10 ** (math.floor(math.log10(abs(number))) - significant_digits(short) + 1)
        if may_be_true and last_digit > _COARSE_DIGIT * error:
            if abs(short - number) <= _TRUE_NUMBER_ERRORS * error:
                return short, _TRUE_NUMBER_ERRORS
        elif (simple_cost(short) is not None or abs(short) in taken) and digits < _MAX_DIGITS:
            continue
        if abs(short - number) <= _ROUNDING_ERRORS * error:
            return short, 2 * _ROUNDING_ERRORS
    return number, 0.0


def _variance(linear: Linearization) -> float:
    """The variance of a row's error. An exact fit has a little, so that it can be rounded."""
    rows = len(linear.predictions)
    return max(linear.noise * rows / max(rows - len(linear.gram), 1), _NOISE_FLOOR * rows)


def condition_on(
    values: NDArray[Any], covariance: NDArray[Any], norms: NDArray[Any], k: Any, value: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The best values and their covariance, once value `k` is fixed."""
    regression = covariance[k] / covariance[k, k] if covariance[k, k] > 0 else np.zeros(len(values))
    values = values + regression * ((value - values[k]) * norms[k]) / norms
    values[k] = value
    covariance = covariance - np.outer(regression, covariance[k])
    covariance[k] = covariance[:, k] = 0
    return values, covariance
