"""Compares each row's error with that of its nearest neighbour, to tell noise from misfit."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_ROWS = 2048  # among which neighbours are found; the time grows with their square
_STANDARD_ERRORS = 2.8
_CLIPPED_FRACTION = 0.1
_MIN_CLUSTER, _MAX_CLUSTERED, _MAX_CHECKED_ROWS = 3, 0.6, 40


class NearestRows:
    """Finds the nearest rows of a table, by their ranks in some of its columns."""

    def __init__(self, features: NDArray[Any]) -> None:
        self._features, rows = features, len(features)
        self._rows = np.sort(np.random.default_rng(0).choice(rows, min(rows, _MAX_ROWS), False))
        self._ranks = functools.cache(self._make_ranks)
        self._pairs = functools.cache(self._make_pairs)

    def correlation(self, errors: NDArray[np.float64], columns: Sequence[int]) -> float:
        """The correlation of neighbours' errors, or 0 if it could be chance."""
        first, second = self._pairs(tuple(columns))
        sizes = np.sort(np.abs(errors[first]))
        limit = sizes[int(len(sizes) * (1 - _CLIPPED_FRACTION))] or 1.0
        own, other = (np.clip(errors[rows] / limit, -1, 1) for rows in (first, second))
        own, other = own - own.mean(), other - other.mean()
        correlation = float(own @ other) / (math.sqrt((own @ own) * (other @ other)) or 1.0)
        # Over several columns, many rows are each other's nearest, and so count twice.
        variance = float(np.square(own * other).sum()) * (1.7 if len(columns) > 1 else 1)
        return correlation if own @ other > _STANDARD_ERRORS * math.sqrt(variance) else 0.0

    def are_scattered(self, rows: NDArray[np.intp], columns: Sequence[int]) -> bool:
        """Whether few of `rows` lie next to each other, in any one column or in `columns` together.

        Mistakes are scattered. Rows that lie together have a cause, which a formula may find.
        """
        if len(rows) < _MIN_CLUSTER:
            return True
        most = max(_MIN_CLUSTER - 1, _MAX_CLUSTERED * len(rows))
        is_close = np.diff(np.sort(self._places[rows], axis=0), axis=0) <= 2
        has_neighbour = np.pad(is_close, [(1, 0), (0, 0)]) | np.pad(is_close, [(0, 1), (0, 0)])
        if has_neighbour.sum(axis=0).max() > most:
            return False
        step = 1 + len(rows) // _MAX_CHECKED_ROWS
        near = np.isin(self.nearest(rows[::step], columns, 2), rows)
        return bool(step * near.any(axis=1).sum() <= most)

    @functools.cached_property
    def _places(self) -> NDArray[np.intp]:
        """Each row's place in the order of each column."""
        ranks = [self._ranks(k) for k in range(self._features.shape[1])]
        return np.argsort(np.argsort(ranks)).T

    def nearest(self, rows: NDArray[Any], columns: Sequence[int], count: int) -> NDArray[np.intp]:
        """For each of a few `rows`, the `count` nearest other rows."""
        return self._nearest(rows, np.arange(len(self._features)), columns, count)

    def _nearest(
        self, rows: NDArray[Any], among: NDArray[Any], columns: Sequence[int], count: int
    ) -> NDArray[np.intp]:
        """`among` is sorted, and holds `rows`."""
        ranks = np.column_stack([self._ranks(k) for k in columns or [0]])
        distances = np.square(ranks[among]).sum(axis=1) - 2 * ranks[rows] @ ranks[among].T
        distances[np.arange(len(rows)), np.searchsorted(among, rows)] = np.inf
        if count == 1:
            return among[distances.argmin(axis=1)][:, None]
        return among[np.argpartition(distances, count - 1, axis=1)[:, :count]]

    def _make_ranks(self, column: int) -> NDArray[np.float64]:
        """Equal values are a little apart, at random, or they would all share one neighbour."""
        _, codes, counts = np.unique(self._features[:, column], False, True, True)
        ranks = (np.cumsum(counts) - counts / 2)[codes]
        return ranks + np.random.default_rng(column).uniform(0, 0.01, len(ranks))

    def _make_pairs(self, columns: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
        if len(columns) > 1:
            return self._rows, self._nearest(self._rows, self._rows, columns, 1)[:, 0]
        order = np.argsort(self._ranks(columns[0] if columns else 0))
        return (order[:-1], order[1:]) if len(order) > 1 else (order, order)
