"""Linear scaling (Keijzer, 2003): the best slope and intercept for a program's output.

They follow from three sums, so evolution need not search for them. Losses here
are shares of the target's variance: 1 - R².
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A form says which of the two constants a formula has. Each costs an operator and a number.
SLOPE, INTERCEPT = 1, 2
FORMS, WHOLE_LINE = 4, SLOPE | INTERCEPT
SCALING_SIZE = 4

# An output that varies less than this is rounding noise, or too small to square in float32.
_LEAST_RELATIVE_VARIANCE, _LEAST_VARIANCE = 1e-12, 1e-30


class Target(NamedTuple):
    """Programs are scored against (target - mean)/spread."""

    weight: float  # of all rows
    mean: float
    spread: float
    variance: float  # after that: 1, or 0 for a constant target


class Moments(NamedTuple):
    mean: float
    variance: float
    covariance: float


def standardize(
    values: NDArray[np.float64], emphasis: NDArray[np.float64]
) -> tuple[Target, NDArray[np.float64]]:
    """A row's weight is the square of its emphasis."""
    weights = np.square(emphasis)
    if values.min() == values.max():
        return Target(float(weights.sum()), float(values[0]), 1.0, 0.0), np.zeros_like(values)
    largest = float(np.abs(values * emphasis).max())
    small = values / largest  # so that no square overflows
    mean = float(np.average(small, weights=weights))
    spread = math.sqrt(np.square((small - mean) * emphasis).sum() / weights.sum())
    target = Target(float(weights.sum()), mean * largest, spread * largest, 1.0)
    return target, (small - mean) / spread


def moments_of(sums: Any, pivot: float, target: Target) -> Moments:
    """From the sums of the MOMENTS ending."""
    share = 1.0 / target.weight
    shifted = sums[0] * share
    return Moments(pivot + shifted, sums[1] * share - shifted * shifted, sums[2] * share)


def form_size(form: int) -> int:
    return 2 * (form & SLOPE) + (form & INTERCEPT)


def best_form(output: Moments, target: Target, room: int, free: int) -> tuple[float, int]:
    """Return the lowest loss that `room` more nodes allow, and its form, a part of `free`."""
    best, chosen = math.inf, 0
    # No form beats the one with all that is free, if there is room for it.
    for form in range(free if room >= form_size(free) else 0, free + 1):
        if form_size(form) <= room and form & free == form:
            loss = scaled(form, output, target)[0]
            if loss < best:
                best, chosen = loss, form
    return best, chosen


def scaled(form: int, output: Moments, target: Target) -> tuple[float, float, float]:
    """Return the loss, slope and intercept, the last two in units of the target's spread."""
    mean, variance, covariance = output
    if not math.isfinite(mean + variance + covariance):
        return math.inf, 0.0, 0.0
    if variance <= _LEAST_RELATIVE_VARIANCE * mean * mean + _LEAST_VARIANCE:
        variance = covariance = 0.0
    level = target.mean / target.spread
    if not form & SLOPE:
        slope = 1.0 / target.spread
    elif form & INTERCEPT:
        slope = covariance / variance if variance else 0.0
    else:
        power = variance + mean * mean
        slope = (covariance + mean * level) / power if power else 0.0
    gap = level - slope * mean
    loss = target.variance - slope * (2.0 * covariance - slope * variance)
    if not loss > -1e-3:  # impossible, so the sums were lost to rounding
        return math.inf, 0.0, 0.0
    if form & INTERCEPT:
        return max(loss, 0.0), slope, gap
    return max(loss, 0.0) + gap * gap, slope, 0.0
