"""Detects poles and fast oscillations of a formula between the rows of its table."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Formula, evaluate_columns
from warpbreed.symbolic.data.dataset import Sample

_PROBES, _NEAR = 8192, 0.25
_NORMAL_TAILS = 2.5  # about the range of a normal sample, over that between its outer deciles
_MIN_OSCILLATION = 0.005  # of the loss of a constant
_MIN_GRID_VALUES = 16  # with fewer values, a column may number categories
_GRID_OFFSET = 0.382  # of a step; a wave that aliases on a grid may alias on its midpoints too


class PoleDetector:
    """Evaluates formulas at fixed points between and near the rows of a sample."""

    def __init__(self, sample: Sample) -> None:
        self._sample, rng = sample, np.random.default_rng(0)
        self._random_rows = rng.integers(len(sample.values), size=(3, _PROBES))
        self._fractions = rng.random(_PROBES)
        # An output may leave the target's range by its width, or by more if that has long tails.
        low, high = float(sample.values.min()), float(sample.values.max())
        bulk = float(np.ptp(np.quantile(sample.values, [0.1, 0.9]))) or math.inf
        margin = (high - low) * max(1.0, (high - low) / bulk / _NORMAL_TAILS)
        self._takes_logits = bool(sample.custom_loss and sample.custom_loss.loss.takes_logits)
        self._range = (-1e300, 1e300) if self._takes_logits else (low - margin, high + margin)
        self._scales = sample.scales
        if sample.custom_loss:  # as squared errors; for a class, of probabilities
            relative = sample.scales / np.sqrt(np.mean(sample.scales**2))
            self._scales = relative / (np.std(sample.values) or 1)
        self._probes = functools.cache(self._make_probes)
        self._segments = functools.cache(self._make_segments)

    def has_pole(self, formula: Formula) -> bool:
        """Whether the formula is undefined, or far out of range, somewhere among the rows."""
        outputs, (low, high) = evaluate_columns(formula, self._probes), self._range
        return len(formula) > 1 and not np.all((outputs >= low) & (outputs <= high))

    def oscillation_penalty(self, formula: Formula) -> float:
        """The loss to expect from oscillations that are too fast for the rows to resolve, or 0.

        Halfway from a row to its neighbours, a smooth formula is between its values at both ends.
        """
        points = (functools.partial(self._segment_point, point) for point in range(3))
        start, middle, end = (evaluate_columns(formula, column) for column in points)
        if self._takes_logits:
            start, middle, end = (np.tanh(each / 2) / 2 for each in (start, middle, end))
        outside = middle - np.clip(middle, np.minimum(start, end), np.maximum(start, end))
        typical = float(np.quantile(np.nan_to_num(np.square(outside * self._scales)), 0.75))
        return 4 * typical if typical > _MIN_OSCILLATION else 0.0

    def _segment_point(self, point: int, column: int) -> NDArray[np.float64]:
        return self._segments(column)[point]

    def _make_probes(self, column: int) -> NDArray[np.float64]:
        """Probe values: half between two rows, and half near one. A binary column stays binary."""
        values = self._sample.features[:, column].astype(np.float64)
        start, towards, _ = values[self._random_rows]
        if len(np.unique(values)) <= 2:
            return start
        # Near in rank, since in a skewed column a usual step would be huge for a small value.
        order, last = np.argsort(values, kind="stable"), len(values) - 1
        rank, ahead, behind = np.argsort(order)[self._random_rows]
        moved = last - np.abs(last - np.abs(rank + (ahead - behind) * self._fractions * _NEAR))
        near = np.interp(moved, np.arange(last + 1), values[order])
        return np.where(np.arange(_PROBES) % 2, near, start + (towards - start) * self._fractions)

    def _make_segments(self, column: int) -> tuple[NDArray[np.float64], ...]:
        """For each row: its value, a point in between, and the column's next higher value."""
        values = self._sample.features[:, column].astype(np.float64)
        steps = np.diff(np.unique(values))
        if len(steps) + 1 >= _MIN_GRID_VALUES and np.ptp(steps) < 0.05 * steps[0]:
            step = np.where(values < values.max(), steps[0], 0.0)  # on a grid, values repeat
            return values, values + _GRID_OFFSET * step, values + step
        order, following = np.argsort(values, kind="stable"), values.copy()
        following[order[:-1]] = values[order[1:]]
        return values, values / 2 + following / 2, following
