"""Tests whether a row lies on the curve that a table's other rows follow."""

import numpy as np
from numpy.typing import NDArray

_ROUNDING = 1e-9
_FEWEST_SPARE_ROWS = 2


def chance_on_trend(
    data: NDArray[np.float64], row: NDArray[np.float64], units: NDArray[np.float64]
) -> float:
    """How likely a row of data is to lie so far from a quadratic fit of one column to the others.

    Logarithms are fitted too, for power laws. `units` are those of the row's last digits.
    It is 1 where the rows are too few to tell.
    """
    data = data[np.isfinite(data).all(axis=1)]
    if len(data) <= _FEWEST_SPARE_ROWS:
        return 1.0
    chance = _chance_on_quadratic(data, row, units)
    if data.min() > 0 and row.min() > 0:
        chance = min(chance, _chance_on_quadratic(np.log(data), np.log(row), units / row))
    return chance


def _chance_on_quadratic(
    data: NDArray[np.float64], row: NDArray[np.float64], units: NDArray[np.float64]
) -> float:
    """By Student's t for a new observation, with Bonferroni's correction for the columns."""
    from scipy.special import stdtr  # slow to import, and seldom needed

    scale = np.where((spread := data.std(axis=0)) > 0, spread, 1)
    if not np.isfinite(scaled := (np.vstack([data, row]) - data.mean(axis=0)) / scale).all():
        return 1.0
    chance = 1.0
    for at, column in enumerate(scaled.T):
        others = np.delete(scaled, at, axis=1)
        left, right = np.triu_indices(others.shape[1])
        terms = np.column_stack([others, others[:, left] * others[:, right]])
        terms -= terms[:-1].mean(axis=0)
        vectors, sizes, axes = np.linalg.svd(terms[:-1], full_matrices=False)
        rank = np.count_nonzero(sizes > _ROUNDING)
        vectors, point = vectors[:, :rank], axes[:rank] @ terms[-1] / sizes[:rank]
        if (spare := len(data) - 1 - rank) < _FEWEST_SPARE_ROWS:
            continue
        weights = column[:-1] @ vectors
        scatter = np.linalg.norm(column[:-1] - vectors @ weights) / np.sqrt(spare)
        error = max(scatter, _ROUNDING) * np.sqrt(1 + 1 / len(data) + point @ point)
        distance = abs(column[-1] - point @ weights) - units[at] / scale[at]
        chance = min(chance, 2 * len(row) * float(stdtr(spare, -distance / error)))
    return chance
