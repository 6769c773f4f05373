"""A quick guess at which columns of a table with gaps matter, by stepwise regression on ranks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.fitness.forward_selection import forward_select

_MAX_ROWS, _MAX_TERMS, _MAX_COLUMNS_WITH_PRODUCTS = 4096, 12, 24


def relevant_columns(features: NDArray[Any], targets: NDArray[np.float64]) -> list[int]:
    """The columns in a quadratic fit to any of the targets, with the most telling ones first."""
    width = features.shape[1]
    rows = np.random.default_rng(0).choice(len(features), min(len(features), _MAX_ROWS), False)
    ranks = _centred_ranks(features[rows])
    terms: list[tuple[int, ...]] = [(i,) for i in range(width)] + [(i, i) for i in range(width)]
    if width <= _MAX_COLUMNS_WITH_PRODUCTS:
        terms += [(i, j) for i in range(width) for j in range(i)]
    design = np.column_stack([_centred(ranks[:, term].prod(axis=1)) for term in terms])
    chosen = (k for y in _centred_ranks(targets[rows]).T for k in _significant_terms(design, y))
    return list(dict.fromkeys(column for k in chosen for column in terms[k]))


def _significant_terms(design: NDArray[np.float64], target: NDArray[np.float64]) -> list[int]:
    """The first terms of a forward selection: as many as the extended BIC prefers."""
    (rows, width), target = design.shape, _centred(target)
    chosen = forward_select(design, np.ones(rows), target, min(_MAX_TERMS, rows // 3))

    def criterion(count: int) -> float:
        used = design[:, chosen[:count]]
        residuals = target - used @ np.linalg.lstsq(used, target, rcond=None)[0]
        return rows * math.log(residuals @ residuals + 1e-9) + count * math.log(rows * width**2)

    return chosen[: min(range(len(chosen) + 1), key=criterion)]


def _centred_ranks(table: NDArray[Any]) -> NDArray[np.float64]:
    """Each column's ranks, from -0.5 to 0.5, with NaN in its gaps. Equal values share a rank."""
    ranks = np.full(table.shape, np.nan)
    for column, found in zip(table.T, ranks.T, strict=True):
        known = np.isfinite(column)
        ordered = np.sort(column[known])
        doubled = sum(np.searchsorted(ordered, column[known], side) for side in ("left", "right"))
        found[known] = doubled / (2 * max(len(ordered), 1)) - 0.5
    return ranks


def _centred(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Values less their mean, and 0 in a gap, so that a gap itself predicts nothing."""
    known = ~np.isnan(values)
    return np.where(known, values - values[known].sum() / max(known.sum(), 1), 0)
