"""Tests whether a row lies on the curve that a table's other rows follow."""

import numpy as np
from numpy.typing import NDArray

ROUNDING = 1e-9
_MIN_DEGREES_OF_FREEDOM = 2


def trend_p_value(
    data: NDArray[np.float64], row: NDArray[np.float64], resolutions: NDArray[np.float64]
) -> float:
    """The p-value of a row's distance from a quadratic fit of each column to the others.

    Logarithms are fitted too, for power laws. `resolutions` are those of the row's last digits. The
    result is 1 where the rows are too few to tell.
    """
    data = data[np.isfinite(data).all(axis=1)]
    if len(data) <= _MIN_DEGREES_OF_FREEDOM:
        return 1.0
    p_value = _quadratic_p_value(data, row, resolutions)
    if data.min() > 0 and row.min() > 0:
        p_value = min(p_value, _quadratic_p_value(np.log(data), np.log(row), resolutions / row))
    return p_value


def _quadratic_p_value(
    data: NDArray[np.float64], row: NDArray[np.float64], resolutions: NDArray[np.float64]
) -> float:
    """Student's t-test for a new observation, with Bonferroni's correction for the columns."""
    from scipy.special import stdtr  # slow to import, and seldom needed

    scale = np.where((std := data.std(axis=0)) > 0, std, 1)
    if not np.isfinite(scaled := (np.vstack([data, row]) - data.mean(axis=0)) / scale).all():
        return 1.0
    p_value = 1.0
    for i, column in enumerate(scaled.T):
        others = np.delete(scaled, i, axis=1)
        left, right = np.triu_indices(others.shape[1])
        terms = np.column_stack([others, others[:, left] * others[:, right]])
        terms -= terms[:-1].mean(axis=0)
        vectors, sizes, axes = np.linalg.svd(terms[:-1], full_matrices=False)
        rank = np.count_nonzero(sizes > ROUNDING)
        vectors, point = vectors[:, :rank], axes[:rank] @ terms[-1] / sizes[:rank]
        if (freedom := len(data) - 1 - rank) < _MIN_DEGREES_OF_FREEDOM:
            continue
        weights = column[:-1] @ vectors
        scatter = np.linalg.norm(column[:-1] - vectors @ weights) / np.sqrt(freedom)
        error = max(scatter, ROUNDING) * np.sqrt(1 + 1 / len(data) + point @ point)
        distance = abs(column[-1] - point @ weights) - resolutions[i] / scale[i]
        p_value = min(p_value, 2 * len(row) * float(stdtr(freedom, -distance / error)))
    return p_value
