"""Linear scaling (Keijzer, 2003): the best slope and intercept for a program's output.

They follow from three sums, so evolution need not search for them. Losses here are fractions of the
target's variance: 1 - R².
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A scaling form is a mask of the constants that a formula has. Each costs two nodes.
SLOPE, INTERCEPT = 1, 2
FORMS, SLOPE_AND_INTERCEPT = 4, SLOPE | INTERCEPT
SCALING_SIZE = 4

# An output that varies less than this is rounding noise, or too small to square in float32.
_MIN_RELATIVE_VARIANCE, _MIN_VARIANCE = 1e-12, 1e-30


class TargetStatistics(NamedTuple):
    """How a target was standardized. Programs are scored against (target - mean)/std."""

    weight: float  # of all rows
    mean: float
    std: float
    variance: float  # after standardizing: 1, or 0 for a constant target


class OutputMoments(NamedTuple):
    """The mean and variance of a program's output, and its covariance with the target."""

    mean: float
    variance: float
    covariance: float


def standardize(
    values: NDArray[np.float64], sqrt_weights: NDArray[np.float64]
) -> tuple[TargetStatistics, NDArray[np.float64]]:
    """Return a target's statistics and standardized values. Rows count by `sqrt_weights`²."""
    weights = np.square(sqrt_weights)
    if values.min() == values.max():
        constant = TargetStatistics(float(weights.sum()), float(values[0]), 1.0, 0.0)
        return constant, np.zeros_like(values)
    largest = float(np.abs(values * sqrt_weights).max())
    small = values / largest  # so that no square overflows
    mean = float(np.average(small, weights=weights))
    std = math.sqrt(np.square((small - mean) * sqrt_weights).sum() / weights.sum())
    target = TargetStatistics(float(weights.sum()), mean * largest, std * largest, 1.0)
    return target, (small - mean) / std


def moments_of(sums: Any, pivot: float, target: TargetStatistics) -> OutputMoments:
    """Return the moments from the sums of the MOMENTS epilogue, which are taken about `pivot`."""
    scale = 1.0 / target.weight
    shifted = sums[0] * scale
    return OutputMoments(pivot + shifted, sums[1] * scale - shifted * shifted, sums[2] * scale)


def form_size(form: int) -> int:
    """Return the number of nodes that a scaling form adds."""
    return 2 * (form & SLOPE) + (form & INTERCEPT)


def best_form(
    output: OutputMoments, target: TargetStatistics, spare_nodes: int, allowed_form: int
) -> tuple[float, int]:
    """Return the lowest loss and its form, among the subsets of `allowed_form` that fit."""
    best, chosen = math.inf, 0
    # No form beats the full one, if there is room for it.
    for form in range(
        allowed_form if spare_nodes >= form_size(allowed_form) else 0, allowed_form + 1
    ):
        if form_size(form) <= spare_nodes and form & allowed_form == form:
            loss = fit_scaling(form, output, target)[0]
            if loss < best:
                best, chosen = loss, form
    return best, chosen


def fit_scaling(
    form: int, output: OutputMoments, target: TargetStatistics
) -> tuple[float, float, float]:
    """Return the loss, slope and intercept, the last two in units of the target's std."""
    mean, variance, covariance = output
    if not math.isfinite(mean + variance + covariance):
        return math.inf, 0.0, 0.0
    if variance <= _MIN_RELATIVE_VARIANCE * mean * mean + _MIN_VARIANCE:
        variance = covariance = 0.0
    level = target.mean / target.std
    if not form & SLOPE:
        slope = 1.0 / target.std
    elif form & INTERCEPT:
        slope = covariance / variance if variance else 0.0
    else:
        power = variance + mean * mean
        slope = (covariance + mean * level) / power if power else 0.0
    offset = level - slope * mean
    loss = target.variance - slope * (2.0 * covariance - slope * variance)
    if not loss > -1e-3:  # impossible, so the sums were lost to rounding
        return math.inf, 0.0, 0.0
    if form & INTERCEPT:
        return max(loss, 0.0), slope, offset
    return max(loss, 0.0) + offset * offset, slope, 0.0
