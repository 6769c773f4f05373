"""Estimates a table's noise from the formula that explains it best so far.

The estimate weighs the rows of the search, and is where each formula's own estimate starts.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Formula, columns_of, evaluate
from warpbreed.expressions.rationals import free_constants
from warpbreed.symbolic.data.dataset import Dataset, Sample
from warpbreed.symbolic.evidence.noise import (
    EXACT_LOSS,
    NoiseShape,
    fit_noise,
    given_noise,
    noise_shapes,
    normalized,
    row_scales,
)
from warpbreed.symbolic.evidence.spikes import has_spike
from warpbreed.symbolic.evidence.table_traits import TableTraits

_SHORT_TABLE = 200  # rows; in a longer one, only the best formula tries every shape of noise
_NEIGHBOURS, _MAX_CHECKED_ROWS = 5, 200
_MIN_GAP = 0.3  # from the neighbours, as a share of a wild row's error
# Among rows that lie together, a mistake is this many of its neighbours' ranges from them, and has
# few others within this share of that gap.
_CLEAR_GAP, _ALIKE = 3.0, 0.1
# A neighbour shares a row's error if its own is this many median errors, and this share of that.
_USUAL_ERRORS, _SHARED_ERROR = 4.0, 0.02
_MAX_COLUMNS, _CACHED_FORMULAS = 64, 256


class TableNoise(NamedTuple):
    """The weights of the rows of `Dataset.sample()`, and whether the best errors are random."""

    sqrt_weights: NDArray[np.float64] | None = None  # 0 for a wild row; None keeps the dataset's
    is_random: bool = True


class NoiseEstimator:
    """Estimates the noise of one dataset, again and again as better formulas are found."""

    def __init__(self, data: Dataset, lagged: Sequence[int] = ()) -> None:
        """The `lagged` columns hold earlier values, which may be the target's."""
        self._data, self._sample = data, data.sample()
        self.traits, self._lagged = TableTraits(self._sample), list(lagged)
        self._nats = functools.lru_cache(_CACHED_FORMULAS)(self._rough_nats)
        self.shapes = noise_shapes(self._sample) if data.estimates_noise else None
        if self.shapes is None and self._sample.custom_loss is None:
            self.shapes = [NoiseShape()]  # the user's weights, under which a row may still be wild

    def __call__(self, formulas: Iterable[tuple[Formula, float]]) -> TableNoise:
        """Formulas come in the user's units, each with the prior cost of its form."""
        sample = self._sample
        with np.errstate(all="ignore"):
            nats, best = min(((form + self._nats(f), i), f) for i, (f, form) in enumerate(formulas))
            predictions = evaluate(best, sample.features)
            if not nats[0] < math.inf:
                return TableNoise()
            # A column that the formula lacks may explain its errors.
            every = list(range(min(sample.features.shape[1], _MAX_COLUMNS)))
            columns = columns_of(best) or every
            errors = sample.scaled_residuals(predictions)[0]
            is_rounding = np.abs(sample.values - predictions).max() <= self.traits.resolution / 2
            is_random = bool(is_rounding or sample.loss(predictions) <= EXACT_LOSS) or not any(
                self.traits.neighbours.correlation(errors, c) for c in (columns, every)
            )
            if self.shapes is None:
                return TableNoise(None, is_random)
            # Weights would make an approximation worse where they are low.
            shapes = self.shapes if is_random else self.shapes[:1]
            given = sample, predictions, free_constants(best), shapes, self.traits.resolution
            noise = fit_noise(*given)[0]
            wild = self._mistakes(noise.wild_rows, predictions, columns, is_random)
            if noise.shape == NoiseShape() and not wild.size:
                return TableNoise(None, is_random)
            weights = row_scales(noise.shape, sample, predictions)
        weights[wild] = 0
        if self._lagged:  # a wild value comes back as an input of the rows that follow it
            distinct, counts = np.unique(sample.values, return_counts=True)
            single = np.intersect1d(distinct[counts == 1], sample.values[wild])
            weights[np.isin(sample.features[:, self._lagged], single).any(axis=1)] = 0
        return TableNoise(weights, is_random)

    def _rough_nats(self, formula: Formula) -> float:
        """A rough cost of a formula's errors and constants, as they are."""
        sample, constants = self._sample, free_constants(formula)
        predictions, rows = evaluate(formula, sample.features), len(sample.values)
        if not np.isfinite(predictions).all():
            return math.inf
        if len(used := columns_of(formula)) == 1 and has_spike(
            sample.features[:, used[0]], predictions
        ):
            return math.inf
        if self.shapes is None:
            noise = given_noise(sample, sample.loss(predictions), self.traits.resolution)
        else:
            shapes = self.shapes if rows <= _SHORT_TABLE else self.shapes[:1]
            noise = fit_noise(sample, predictions, constants, shapes, self.traits.resolution)[0]
        variance = min(max(noise.variance, EXACT_LOSS), 1.0)
        return noise.nats + constants * math.log(rows / variance) / 2

    def _mistakes(
        self,
        rows: NDArray[np.intp],
        predictions: NDArray[np.float64],
        columns: list[int],
        is_random: bool,
    ) -> NDArray[np.intp]:
        """Those of these rows, which are far from a formula, that are not just where it fails."""
        values, neighbours = self._sample.values, self.traits.neighbours
        sentinels, rows = rows[self.traits.is_sentinel[rows]], rows[~self.traits.is_sentinel[rows]]
        are_scattered = neighbours.are_scattered(rows, columns)
        if not 0 < len(rows) <= _MAX_CHECKED_ROWS:
            return np.append(sentinels, rows if are_scattered else rows[:0])
        near = neighbours.nearest(rows, columns, min(_NEIGHBOURS, len(values) - 2))
        span, gap = (
            np.ptp(values[near], axis=1),
            np.abs(values[rows] - np.median(values[near], axis=1)),
        )
        if are_scattered:  # unless it is the formula that leaves the neighbours
            is_mistake = gap + span > _MIN_GAP * np.abs(values[rows] - predictions[rows])
        else:
            alike = np.abs(values[rows, None] - values[rows]) < _ALIKE * gap[:, None]
            is_mistake = (gap > _CLEAR_GAP * span) & (alike.sum(axis=1) < 3)
        if not is_random:  # misfit grows towards its worst row
            errors = (values - predictions) * self._sample.scales
            shared = np.max(errors[near] * np.sign(errors[rows, None]), axis=1)
            usual = _USUAL_ERRORS * np.median(np.abs(errors))
            is_mistake &= shared < np.maximum(usual, _SHARED_ERROR * np.abs(errors[rows]))
        return np.append(sentinels, rows[is_mistake])


def differ(first: NDArray[Any], second: NDArray[Any], tolerance: float) -> bool:
    """Whether two sets of scales have other wild rows, or logarithms that spread this far apart."""
    if np.any((first == 0) != (second == 0)):
        return True
    return bool(np.std(np.log(first[first > 0]) - np.log(second[first > 0])) > tolerance)


def weighted_sample(data: Dataset, noise: TableNoise) -> Sample:
    """The rows of `data.sample()`, with the noise's weights as their scales."""
    return (
        data.sample()
        if noise.sqrt_weights is None
        else normalized(data.sample(), noise.sqrt_weights)
    )
