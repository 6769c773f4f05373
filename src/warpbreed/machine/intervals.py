"""The interval back end: bounds on a value, given bounds on its inputs (Moore, 1966).

Bounds are NumPy arrays, so one evaluation serves many boxes. They are too wide where an input
appears twice, by less the narrower the box. They are rounded as the NumPy back end's values are,
and not outwards.
"""

import functools
import math
from typing import Any

import numpy as np


class Interval:
    """A lower and an upper bound. If either is NaN, the value may be undefined."""

    __slots__ = ("high", "low")
    __array_ufunc__ = None  # so that NumPy's numbers leave arithmetic to this class

    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = low, high

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        nearest = np.maximum(np.maximum(self.low, -self.high), 0.0)
        return Interval(nearest, np.maximum(-self.low, self.high))

    def __add__(self, other: Any) -> "Interval":
        other = _interval(other)
        return Interval(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Any) -> "Interval":
        other = _interval(other)
        return Interval(self.low - other.high, self.high - other.low)

    def __rsub__(self, other: Any) -> "Interval":
        return _interval(other) - self

    def __mul__(self, other: Any) -> "Interval":
        if other is self:
            return _increasing(np.square, abs(self))
        return _over_corners(np.multiply, self, _interval(other))

    def __truediv__(self, other: Any) -> "Interval":
        other = _interval(other)
        if other.low is other.high:
            return _over_corners(np.divide, self, other)
        # A divisor may end at 0, as in exp(-1/x). That zero takes the sign of the rest.
        low = np.where((other.low < 0) & (other.high > 0), np.nan, other.low + 0.0)
        return _over_corners(np.divide, self, Interval(low, -(0.0 - other.high)))

    def __rtruediv__(self, other: Any) -> "Interval":
        return _interval(other) / self

    __radd__, __rmul__ = __add__, __mul__


def _interval(value: Any) -> Interval:
    if isinstance(value, Interval):
        return value
    number = np.float64(value)
    return Interval(number, number)


def _increasing(function: Any, x: Interval) -> Interval:
    low = function(x.low)
    return Interval(low, low if x.low is x.high else function(x.high))


def _over_corners(function: Any, a: Interval, b: Interval) -> Interval:
    """The bounds of a function that is monotonic in each argument."""
    firsts = (a.low,) if a.low is a.high else (a.low, a.high)
    seconds = (b.low,) if b.low is b.high else (b.low, b.high)
    corners = [function(first, second) for first in firsts for second in seconds]
    return Interval(functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners))


def _wave(function: Any, crest: float, x: Interval) -> Interval:
    first, last = (x.low - crest) / math.tau, (x.high - crest) / math.tau
    has_crest, has_trough = np.floor(last) >= first, np.floor(last - 0.5) >= first - 0.5
    ends = function(x.low), function(x.high)
    return Interval(
        np.minimum(np.minimum(*ends), np.where(has_trough, -1.0, 1.0)),
        np.maximum(np.maximum(*ends), np.where(has_crest, 1.0, -1.0)),
    )


class IntervalPrimitives:
    """The primitives on intervals.

    With `clips_domains`, roots, logarithms and arcsines ignore the part of an argument that is
    outside their domain. Bounds that are not finite then point to a pole.
    """

    def __init__(self, clips_domains: bool = False) -> None:
        self._clips_domains = clips_domains

    def _in_domain(self, x: Any, low: float, high: float = math.inf) -> Interval:
        if not self._clips_domains:
            return _interval(x)
        return _increasing(lambda bound: np.clip(bound, low, high), _interval(x))

    def constant(self, number: float) -> Interval:
        return _interval(number)

    def abs(self, x: Any) -> Interval:
        return abs(_interval(x))

    def sqrt(self, x: Any) -> Interval:
        return _increasing(np.sqrt, self._in_domain(x, 0))

    def exp(self, x: Any) -> Interval:
        return _increasing(np.exp, _interval(x))

    def log(self, x: Any) -> Interval:
        return _increasing(np.log, self._in_domain(x, 0))

    def sin(self, x: Any) -> Interval:
        return _wave(np.sin, math.pi / 2, _interval(x))

    def cos(self, x: Any) -> Interval:
        return _wave(np.cos, 0.0, _interval(x))

    def tanh(self, x: Any) -> Interval:
        return _increasing(np.tanh, _interval(x))

    def asin(self, x: Any) -> Interval:
        return _increasing(np.arcsin, self._in_domain(x, -1, 1))

    def pow(self, base: Any, exponent: Any) -> Interval:
        base, exponent = _interval(base), _interval(exponent)
        number = exponent.low
        if number is exponent.high and np.ndim(number) == 0 and number % 1 == 0:
            base = base if number % 2 else abs(base)
            power = _increasing(lambda bound: np.power(bound, abs(number)), base)
            return power if number >= 0 else 1.0 / power
        base = self._in_domain(base, 0)
        # A negative base has powers at whole exponents, but none between them.
        low = np.where(base.low < 0, np.nan, base.low + 0.0)
        return _over_corners(np.power, Interval(low, base.high), exponent)

    def min(self, a: Any, b: Any) -> Interval:
        a, b = _interval(a), _interval(b)
        return Interval(np.minimum(a.low, b.low), np.minimum(a.high, b.high))

    def max(self, a: Any, b: Any) -> Interval:
        a, b = _interval(a), _interval(b)
        return Interval(np.maximum(a.low, b.low), np.maximum(a.high, b.high))

    def if_greater(self, a: Any, b: Any, then: Any, otherwise: Any) -> Interval:
        a, b, then, otherwise = map(_interval, (a, b, then, otherwise))
        cases = [~((a.low <= a.high) & (b.low <= b.high)), a.low > b.high, a.high <= b.low]
        either = np.minimum(then.low, otherwise.low), np.maximum(then.high, otherwise.high)
        return Interval(
            np.select(cases, [np.nan, then.low, otherwise.low], either[0]),
            np.select(cases, [np.nan, then.high, otherwise.high], either[1]),
        )
