"""Errors that rows share. Each such case is turned into fewer or smaller independent errors."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.symbolic.evidence.noise import NoiseModel

# Below this loss, errors that are this strongly correlated count as only so many rows.
NEGLIGIBLE_LOSS, _SMOOTH, _SMOOTH_ROWS = 1e-4, 0.5, 2
_MIN_EFFECTIVE_ROWS = 20  # that a series with drifting errors counts as
_LEVEL_ERROR_NATS = 2.5  # the prior cost of replicates sharing an error
# Among few levels, a large difference is an effect and not an error.
_MANY_LEVELS, _MAX_LEVEL_LOSS = 6, 0.1


class IndependentErrors(NamedTuple):
    """So many independent errors, as likely as a formula's, on which its constants are judged."""

    nats: float
    rows: int
    variance: float


def as_independent(noise: NoiseModel) -> IndependentErrors:
    return IndependentErrors(
        noise.nats, len(noise.sample.values) - len(noise.wild_rows), noise.variance
    )


def between_neighbours(
    errors: IndependentErrors, correlation: float, drifts: bool
) -> IndependentErrors:
    """Discount errors that are small and smooth, and in a series those that drift."""
    nats, rows, variance = errors
    if variance < NEGLIGIBLE_LOSS and correlation > _SMOOTH:
        variance = NEGLIGIBLE_LOSS * (variance / NEGLIGIBLE_LOSS) ** (_SMOOTH_ROWS / rows)
    if drifts:  # the innovations of a first-order autoregression
        used = min(correlation, max(rows - _MIN_EFFECTIVE_ROWS, 0) / (rows + _MIN_EFFECTIVE_ROWS))
        variance *= 1 + used * (used - 2 * correlation)
    return IndependentErrors(nats + rows / 2 * math.log(variance / errors.variance), rows, variance)


def without_copies(errors: IndependentErrors, share: float) -> IndependentErrors:
    """Count only this share of the rows, as the others repeat them."""
    return IndependentErrors(
        errors.nats * share, round(errors.rows * share), errors.variance / share
    )


def between_replicates(
    noise: NoiseModel, predictions: NDArray[np.float64], levels: NDArray[np.intp]
) -> IndependentErrors | None:
    """Let the replicates of each level share a random error, as in a one-way analysis of variance.

    Return None if their means scatter no more than single rows do.
    """
    (nats, rows, variance), (_, values, scales, _) = as_independent(noise), noise.sample
    errors, weights = (values - predictions) * scales, np.bincount(levels, np.square(scales))
    between = np.sum(
        np.square(np.bincount(levels, errors * scales))[weights > 0] / weights[weights > 0]
    )
    count, share = int(np.count_nonzero(weights)), float(between / (errors @ errors or 1.0))
    is_plausible = count >= _MANY_LEVELS or share * variance < _MAX_LEVEL_LOSS
    if not (is_plausible and count / rows < share < 1):
        return None
    ratios = share * rows / count, (1 - share) * rows / (rows - count)
    gain = (count * math.log(ratios[0]) + (rows - count) * math.log(ratios[1])) / 2
    return IndependentErrors(nats + gain + _LEVEL_ERROR_NATS, count, variance * ratios[0])
