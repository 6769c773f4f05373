"""Detects poles and wild swings of a formula among the rows of its table, and just beyond them.

Interval arithmetic bounds the formula on segments of the region (Keijzer, 2003). Bounds can be too
wide, so they only clear a segment, and the others are subdivided. A fault is confirmed by a point
at which the formula is undefined or out of range, or by a segment that has shrunk to almost a point
and still has no finite bounds.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import (
    Column,
    Formula,
    columns_of,
    evaluate_columns,
    fold,
    renumber_columns,
)
from warpbreed.machine.intervals import Interval, IntervalPrimitives
from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.evidence.spikes import has_spike
from warpbreed.symbolic.refine.data_region import DataRegion, Points, Rays, Segments

# How far an output may leave the range of the target and of its own values, in widths of that range
_MARGIN, _LOGIT_MARGIN = 1.0, 10.0
_TREND_SLACK = 5.0  # beyond the rows, how many times its extrapolated trend it may add to that
# For each round of subdivision, the most segments that are followed, and the parts of them all
_FOLLOWED, _PARTS = (256, 64, 32, 8, 4, 4, 2), 512
_POINT = 1e-10  # the share of a first segment that counts as a point
_INSIDE_NATS, _INSIDE_NATS_PER_ROW, _FEW_ROWS = 8.0, 0.2, 500
_BEYOND_NATS, _UNSHOWN_NATS = 4.0, 25.0
_STRICT, _CLIPPED = IntervalPrimitives(), IntervalPrimitives(clips_domains=True)


class Poles(NamedTuple):
    """Where a formula is undefined, unbounded or far outside the range of the target."""

    inside: bool  # in the region that the rows populate
    beyond: bool  # in that region, extended by a quarter of each range; `inside` implies it
    at_zero: bool = False  # where an evenly spaced column is 0, which is that near its range
    spike: bool = False  # it leaves a smooth curve for one row, which no data can show

    def nats(self, rows: int, loss: float) -> float:
        """Their prior cost, for a formula with this normalized loss.

        A pole among the rows ruins some predictions, so it takes a share of the fit to make up for
        it. One beyond them is the less likely, the more loosely the rows trace the way there.
        """
        if self.spike:
            return math.inf
        if self.inside:
            return _INSIDE_NATS + _INSIDE_NATS_PER_ROW * min(rows, math.sqrt(_FEW_ROWS * rows))
        return _BEYOND_NATS * self.beyond + _UNSHOWN_NATS * min(loss, 1) * (
            self.beyond or self.at_zero
        )


def _values(formula: Formula, points: Points) -> Any:
    return evaluate_columns(formula, points.__getitem__)


def _bounds(formula: Formula, segments: Segments, primitives: IntervalPrimitives) -> Interval:
    lows, highs = np.minimum(*segments[:2]), np.maximum(*segments[:2])
    columns = [Interval(low, high) for low, high in zip(lows, highs, strict=True)]
    return fold(
        formula,
        lambda leaf: (
            columns[leaf.number] if isinstance(leaf, Column) else primitives.constant(leaf)
        ),
        lambda operator, arguments: operator.define(primitives, *arguments),
    )


def _has_fault(formula: Formula, segments: Segments, limits: NDArray[np.float64]) -> bool:
    """Whether the formula leaves its limits, which are a low and a high one for each segment."""
    parts, share = 1, 1.0
    for followed in _FOLLOWED:
        bounds = _bounds(formula, segments, _STRICT)
        excess = np.maximum(limits[0] - bounds.low, bounds.high - limits[1])
        (unclear,) = np.nonzero(~(excess <= 0))
        if not len(unclear):
            return False
        if len(unclear) > followed:
            # A pole leaves one part of a segment unclear, and loose bounds leave many.
            siblings = np.bincount(unclear // parts)[unclear // parts]
            sizes = np.abs(_values(formula, segments.starts[:, unclear]))
            order = np.lexsort((-sizes, siblings, np.isfinite(excess[unclear])))
            unclear = unclear[order[:followed]]
        parts = _PARTS // len(unclear)
        segments, limits = segments.take(unclear).split(parts), limits[:, unclear].repeat(parts, 1)
        values = _values(formula, segments.ends)
        if not np.all((values >= limits[0]) & (values <= limits[1])):
            return True
        if (share := share / parts) < _POINT:
            break
    # Where a column is exactly 0 the value has been seen, but bounds may divide 0 by 0.
    segments = segments.take(((segments.starts != 0) & (segments.ends != 0)).all(axis=0))
    bounds = _bounds(formula, segments, _CLIPPED)
    return not np.isfinite(bounds.high - bounds.low).all()


def _trends(formula: Formula, rays: Rays, noise: float) -> NDArray[np.float64]:
    """The change along each ray, if the growth with which the formula leaves the rows goes on."""
    values = _values(formula, rays.approach)
    last, before = values[:2] - values[1:]
    # The data show no growth that starts below their noise.
    ratios = np.fmax(np.abs(last) / np.maximum(np.abs(before), noise), 1.0)
    trends: NDArray[np.float64] = last * rays.steps * ratios**rays.steps
    return np.where(np.isnan(trends), 0.0, np.clip(trends, -1e300, 1e300))


class PoleDetector:
    """Checks formulas between, near and just beyond the rows of a sample."""

    def __init__(self, sample: Sample) -> None:
        self._takes_logits = bool(sample.custom_loss and sample.custom_loss.loss.takes_logits)
        self._region = DataRegion(sample.features)
        self._targets = sample.values[self._region.rows]
        self._target_range = float(sample.values.min()), float(sample.values.max())

    def poles(self, formula: Formula) -> Poles:
        """Whether the formula has a pole or a wild swing among the rows, and just beyond them."""
        columns = tuple(columns_of(formula))
        with np.errstate(all="ignore"):
            outputs = evaluate_columns(formula, self._region.column)
            if not np.isfinite(outputs).all():
                return Poles(True, True)
            if self._region.is_discrete(columns):
                return Poles(False, False)
            spike = len(columns) == 1 and has_spike(self._region.column(columns[0]), outputs)
            formula = renumber_columns(formula, {column: k for k, column in enumerate(columns)})
            limits = self._limits(outputs)
            inside = self._region.inside(columns, [outputs.argmin(), outputs.argmax()])
            if _has_fault(formula, inside, limits.repeat(inside.starts.shape[1], 1)):
                return Poles(True, True, spike=spike)
            if spike:
                return Poles(False, False, spike=True)
            rays = self._region.rays(columns)
            noise = 0.0 if self._takes_logits else np.median(np.abs(outputs - self._targets))
            trends = _TREND_SLACK * _trends(formula, rays, float(noise))
            wider = limits + np.array([np.minimum(trends, 0), np.maximum(trends, 0)])
            if _has_fault(formula, rays.segments, wider):
                return Poles(False, True)
            values = _values(formula, self._region.near_zero(columns))
            return Poles(False, False, not np.all((values >= limits[0]) & (values <= limits[1])))

    def _limits(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        """The lowest and the highest value that is no wild swing, as a column vector."""
        low = min(outputs.min(), self._target_range[0])
        high = max(outputs.max(), self._target_range[1])
        margin = (high - low) * (_LOGIT_MARGIN if self._takes_logits else _MARGIN)
        return np.array([[low - margin], [high + margin]])
