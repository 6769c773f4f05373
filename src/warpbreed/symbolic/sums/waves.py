"""Finds quick waves in a residual, to which no gradient leads, by periodograms.

The power of a wave whose angle is a sum a + b is one entry of a complex matrix product. So two
lists of n angles try n squared waves: a coarse and a fine frequency of one argument, the
frequencies of two columns, or two small formulas.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Formula, evaluate
from warpbreed.symbolic.sums.enumeration import Enumeration
from warpbreed.symbolic.sums.fitter import Floats
from warpbreed.symbolic.sums.terms import freed, times

_ALIAS = 0.7
_STEP = 2.5  # between two frequencies, in radians over the argument's range
_MARGIN_NATS = 2.0  # by which a wave's power must exceed the greatest that chance gives


class _Angles(NamedTuple):
    values: Floats  # a row for each
    formula: Callable[[int], Formula]


def _frequencies(argument: Formula, values: Floats, multiples: Floats) -> _Angles:
    rates = multiples * _STEP / np.ptp(values)
    return _Angles(np.outer(rates, values), lambda k: ("*", freed(float(rates[k])), *argument))


def _phasors(angles: Floats) -> NDArray[Any]:
    turns = angles / (2 * math.pi)
    reduced = ((turns - turns.round()) * (2 * math.pi)).astype(np.float32)
    return np.cos(reduced) + 1j * np.sin(reduced)


def _powers(residuals: Floats, first: NDArray[Any], second: NDArray[Any]) -> Floats:
    """Of each product of two phasors. By chance alone, they are exponential with a mean of 1."""
    sums = (first * (residuals / np.linalg.norm(residuals)).astype(np.float32)) @ second.T
    return np.square(np.abs(sums))


def _peaks(powers: Floats) -> Iterator[tuple[int, int]]:
    """The highest power, and the first that is nearly as high, since that one may be its alias."""
    if (best := powers.max()) > math.log(powers.size) + _MARGIN_NATS:
        for place in dict.fromkeys([np.argmax(powers > _ALIAS * best), powers.argmax()]):
            yield divmod(int(place), powers.shape[1])


def _phase(residuals: Floats, angles: Floats) -> float:
    return -float(np.angle(residuals @ np.exp(1j * angles)))


def _shifted(angle: Formula, phase: float) -> list[Formula]:
    """A cosine with this phase, and the nearer of a plain sine and cosine."""
    plain = "cos" if abs(math.cos(phase)) > math.sqrt(0.5) else "sin"
    return [
        (plain, *angle),
        ("sin", "+", *angle, freed(math.remainder(phase + math.pi / 2, math.pi))),
    ]


def of_one_argument(
    residuals: Floats, argument: Formula, features: Floats, side: int
) -> Iterator[Formula]:
    """Waves in a formula, with the best of `side` squared frequencies."""
    values, steps = evaluate(argument, features), np.arange(side, dtype=np.float64)
    unit = _STEP / np.ptp(values)
    coarse, fine = (_phasors(np.outer(each * unit, values)) for each in (steps * side, steps))
    for peak in _peaks(_powers(residuals, coarse, fine)):
        rates = (peak[0] * side + peak[1] + np.linspace(-1, 1, 21)) * unit
        rate = rates[np.abs(np.exp(1j * np.outer(rates, values)) @ residuals).argmax()]
        angle = "*", freed(float(rate)), *argument
        yield from _shifted(angle, _phase(residuals, rate * values))


def of_two_columns(
    residuals: Floats, small: Enumeration, pair: tuple[int, int], side: int
) -> Iterator[Formula]:
    """Waves in a sum of two columns, and products of a wave in each."""
    multiples = np.arange(1.0, side)
    lists = (_frequencies(small.formula(k), small.values[k], multiples) for k in pair)
    yield from _of_pairs(residuals, *lists)


def of_two_formulas(
    residuals: Floats, small: Enumeration, factor: int, side: int
) -> Iterator[Formula]:
    """Waves in a sum or difference of small formulas, times another unless `factor` is negative."""
    is_angle = small.where(lambda form: not (form[0] in ("+", "-") and 1.0 in form))
    numbers = np.flatnonzero(is_angle)[:side]
    angles = _Angles(small.values[numbers], lambda k: small.formula(int(numbers[k])))
    if factor < 0:
        yield from _of_pairs(residuals, angles, angles)
    else:
        waves = _of_pairs(residuals * np.sign(small.values[factor]), angles, angles)
        for wave in waves:
            yield from (times(small.formula(factor), wave), ("/", *wave, *small.formula(factor)))


def _of_pairs(residuals: Floats, first: _Angles, second: _Angles) -> Iterator[Formula]:

    left, right = _phasors(first.values), _phasors(second.values)
    of_sums, of_differences = (_powers(residuals, left, each) for each in (right, right.conj()))
    # A product of two waves has half of its power at their sum, and half at their difference.
    for i, j in _peaks(
        np.maximum(np.maximum(of_sums, of_differences), 0.85 * (of_sums + of_differences))
    ):
        a, b, is_minus = (
            first.values[i],
            second.values[j],
            int(of_differences[i, j] > of_sums[i, j]),
        )
        phases = _phase(residuals, a + b), _phase(residuals, a - b)
        yield from _shifted(
            ("+-"[is_minus], *first.formula(i), *second.formula(j)), phases[is_minus]
        )
        of_first = _shifted(first.formula(i), (phases[0] + phases[1]) / 2)
        yield from map(times, of_first, _shifted(second.formula(j), (phases[0] - phases[1]) / 2))
