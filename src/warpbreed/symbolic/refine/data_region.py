"""The region that a table's rows populate, and its surroundings, as line segments.

Segments cover the whole range of one column. In several columns they join neighbouring rows into
one connected graph, so they cross any surface that has rows on both sides, and keep out of empty
corners. Unlike a box, a segment is as cheap to subdivide in many columns as in one.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]  # the first axis runs over a formula's columns

_MAX_ROWS, _MAX_NODES, _MAX_COLUMNS_WITH_EXTREMES = 4096, 192, 100
_NEIGHBOURS, _RANGE_SEGMENTS = 3, 128
_EXTENSION = 0.25  # of a column's range, on each side
_OVERSHOOT = 0.05  # of a segment between rows, at each end
_TO_ZERO = 0.05  # of the value that is nearest to 0
_MIN_LOG_RATIO = 8.0  # between the ends of a log-spaced column
_MIN_STEPS, _MAX_STEP = 4, 1 / 16  # in a ray, and as a share of a column's range


class Segments(NamedTuple):
    """Line segments, which are straight on a log scale in the columns that are log-spaced."""

    starts: Points
    ends: Points
    is_log: NDArray[np.bool_]

    def take(self, indexes: Any) -> "Segments":
        return Segments(self.starts[:, indexes], self.ends[:, indexes], self.is_log)

    def at(self, fractions: Any) -> Points:
        """Points at these fractions of each segment, by column, segment and fraction."""
        starts, ends, log = self.starts[..., None], self.ends[..., None], self.is_log
        points: Points = starts + (ends - starts) * fractions
        if log.any():
            points[log] = starts[log] * (ends[log] / starts[log]) ** fractions
        return points

    def split(self, parts: int) -> "Segments":
        points = self.at(np.arange(parts + 1) / parts)
        points[..., -1] = self.ends  # rounding must not leave the region
        shape = len(points), -1
        return Segments(
            points[..., :-1].reshape(shape), points[..., 1:].reshape(shape), self.is_log
        )


class Rays(NamedTuple):
    """Segments that lead from rows out of the region, and the way by which each came."""

    segments: Segments
    approach: Points  # the start, and one and two steps before it
    steps: NDArray[np.float64]  # how many such steps long each ray is


class _Axis(NamedTuple):
    """A column's range and spacing."""

    low: float
    high: float
    is_log: bool
    is_binary: bool
    knots: NDArray[np.float64]  # some of its distinct values, with both ends


def _axis(values: NDArray[np.float64]) -> _Axis:
    distinct = np.unique(values)
    low, high, is_log = distinct[0], distinct[-1], False
    if len(distinct) > 2 and (low > 0 or high < 0):
        small, middle, large = np.sort(np.abs([low, np.median(distinct), high]))
        linear = (middle - small) / (large - small)
        logarithmic = np.log(middle / small) / np.log(large / small)
        is_log = large >= _MIN_LOG_RATIO * small and abs(logarithmic - 0.5) < abs(linear - 0.5)
    kept = np.linspace(0, len(distinct) - 1, min(len(distinct), _RANGE_SEGMENTS + 1))
    return _Axis(low, high, bool(is_log), len(distinct) <= 2, distinct[kept.round().astype(int)])


def _some_rows(features: NDArray[Any], count: int) -> NDArray[np.intp]:
    """About `count` random rows, and those with each column's extremes."""
    rows = np.random.default_rng(0).choice(len(features), min(count, len(features)), False)
    if features.shape[1] > _MAX_COLUMNS_WITH_EXTREMES:
        return np.sort(rows)
    return np.unique([*rows, *features.argmin(axis=0), *features.argmax(axis=0)])


def _squared_distances(a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([np.square(b - row).sum(axis=1) for row in a])


def _spanning_tree(distances: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which pairs a minimum spanning tree joins, by Prim's algorithm. SciPy is slow to import."""
    is_edge, is_outside = np.zeros(distances.shape, bool), np.arange(len(distances)) > 0
    gaps, nearest = distances[0].copy(), np.zeros(len(distances), int)
    for _ in range(len(distances) - 1):
        node = np.where(is_outside, gaps, np.inf).argmin()
        is_edge[node, nearest[node]], is_outside[node] = True, False
        nearest[distances[node] < gaps] = node
        gaps = np.minimum(gaps, distances[node])
    return is_edge


class DataRegion:
    """Makes the segments of a table, for the columns that a formula uses."""

    def __init__(self, features: NDArray[Any]) -> None:
        self.rows = _some_rows(features, _MAX_ROWS)
        self._features = features
        self.column = functools.cache(lambda k: features[self.rows, k].astype(np.float64))
        self._axis = functools.cache(lambda k: _axis(self.column(k)))
        self.rays = functools.cache(self._make_rays)
        self.near_zero = functools.cache(self._make_near_zero)
        self._between_nodes = functools.cache(self._make_between_nodes)

    def is_discrete(self, columns: tuple[int, ...]) -> bool:
        """Whether nothing lies between the rows, because every column is binary."""
        return all(self._axis(k).is_binary for k in columns)

    def inside(self, columns: tuple[int, ...], rows: list[int]) -> Segments:
        """Segments between rows. In a long table they reach only some, among them `rows`."""
        segments = self._between_nodes(columns)
        if len(columns) == 1 or len(self._nodes) == len(self.rows):
            return segments
        nearest = _squared_distances(self._positions[rows], self._positions[self._nodes]).argmin(
            axis=1
        )
        more = self._join(columns, rows, self._nodes[nearest])
        starts, ends = (np.hstack(pair) for pair in zip(segments[:2], more[:2], strict=True))
        return Segments(starts, ends, segments.is_log)

    @functools.cached_property
    def _nodes(self) -> NDArray[np.intp]:
        return _some_rows(self._positions, _MAX_NODES)

    @functools.cached_property
    def _positions(self) -> NDArray[np.float64]:
        """The rows, with each column scaled to run from 0 to 1."""
        positions = self._features[self.rows].astype(np.float64, order="C")
        if positions.shape[1] <= _MAX_COLUMNS_WITH_EXTREMES:
            is_log = [self._axis(k).is_log for k in range(positions.shape[1])]
            positions[:, is_log] = np.log(np.abs(positions[:, is_log]))
        positions -= positions.min(axis=0)
        return np.nan_to_num(positions / positions.max(axis=0))

    @functools.cached_property
    def _edges(self) -> NDArray[np.intp]:
        """Pairs of rows: the nearest neighbours, and a spanning tree that bridges their gaps."""
        positions = self._positions[self._nodes]
        distances = _squared_distances(positions, positions)
        is_edge = _spanning_tree(distances)
        np.put_along_axis(
            is_edge, distances.argsort(kind="stable")[:, : _NEIGHBOURS + 1], True, axis=1
        )
        return self._nodes[np.array(np.nonzero(np.triu(is_edge | is_edge.T, 1)))]

    def _points(self, columns: tuple[int, ...], rows: Any) -> Points:
        return np.array([self.column(k)[rows] for k in columns])

    def _axes(self, columns: tuple[int, ...]) -> list[NDArray[Any]]:
        """The low ends, the high ends, and which are log-spaced and binary, as column vectors."""
        fields = zip(*(self._axis(k)[:4] for k in columns), strict=True)
        return [np.array(field)[:, None] for field in fields]

    def _join(self, columns: tuple[int, ...], first: Any, second: Any) -> Segments:
        low, high, is_log, is_binary = self._axes(columns)
        starts, ends = self._points(columns, first), self._points(columns, second)
        stays_binary = ~(is_binary & (starts != ends)).any(axis=0)
        segments = Segments(starts, ends, is_log[:, 0]).take(stays_binary)
        points = segments.at(np.array([-_OVERSHOOT, 1 + _OVERSHOOT]))
        starts, ends = (np.clip(points[..., end], low, high) for end in range(2))
        return Segments(starts, ends, segments.is_log)

    def _make_between_nodes(self, columns: tuple[int, ...]) -> Segments:
        if len(columns) > 1:
            return self._join(columns, *self._edges)
        axis = self._axis(columns[0])
        segments = Segments(axis.knots[None, :-1], axis.knots[None, 1:], np.array([axis.is_log]))
        return segments.split(_RANGE_SEGMENTS // (len(axis.knots) - 1))

    def _make_near_zero(self, columns: tuple[int, ...]) -> Points:
        """Rows with one column moved almost to 0, for each that the extension would take there."""
        low, high, is_log, is_binary = self._axes(columns)
        nearest = np.where(low > 0, low, np.minimum(high, 0))
        is_near = (nearest != 0) & (np.abs(nearest) < _EXTENSION * (high - low))
        moved = np.eye(len(columns), dtype=bool)[(is_near & ~is_log & ~is_binary)[:, 0]]
        rows = self._points(columns, self._nodes)
        return np.hstack(
            [rows[:, :0], *(np.where(k[:, None], _TO_ZERO * nearest, rows) for k in moved)]
        )

    def _make_rays(self, columns: tuple[int, ...]) -> Rays:
        """Rays away from the middle of the ranges, which keeps correlated columns correlated."""
        low, high, is_log, is_binary = self._axes(columns)
        starts = np.hstack([low, high]) if len(columns) == 1 else self._points(columns, self._nodes)
        linear = starts + 2 * _EXTENSION * (starts - (low + high) / 2)
        geometric = starts * (starts / low * starts / high) ** _EXTENSION
        # Many laws are singular at 0, so a column of one sign goes at most halfway there.
        floor, ceiling = np.where(low >= 0, low / 2, -np.inf), np.where(high <= 0, high / 2, np.inf)
        ends = np.select([is_binary, is_log], [starts, geometric], np.clip(linear, floor, ceiling))
        shares = np.nan_to_num(np.abs(ends - starts) / (high - low))
        steps = np.maximum(shares.max(axis=0) / _MAX_STEP, _MIN_STEPS)
        back = -np.arange(3)[:, None, None] / steps
        # Towards 0 a power grows steadily on a log scale, and away from 0 more slowly than that.
        shrinks = ((low > 0) | (high < 0)) & (np.abs(ends) < np.abs(starts))
        approach = np.where(
            shrinks, starts * (ends / starts) ** back, starts + (ends - starts) * back
        )
        return Rays(Segments(starts, ends, is_log[:, 0]), approach.swapaxes(0, 1), steps)
