"""Ridge regression on standardized columns, with its penalty chosen by leave-one-out.

One eigendecomposition gives every row's left-out error for every penalty (Rifkin and Lippert,
Notes on Regularized Least Squares, 2007). The intercept is not penalized.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

PENALTIES = np.logspace(-4, 6, 41)
_CHUNK_CELLS = 1 << 21
_NEGLIGIBLE = 1e-12  # of the largest eigenvalue


class Ridge(NamedTuple):
    """A ridge regression, in the units of its table."""

    intercept: float
    slopes: NDArray[np.float64]
    penalty: float


class _Standardization(NamedTuple):
    means: NDArray[np.float64]
    spreads: NDArray[np.float64]

    @classmethod
    def of(cls, table: NDArray[Any], scales: NDArray[np.float64]) -> "_Standardization":
        shares = np.square(scales) / (scales @ scales)
        centred = table - (means := shares @ table)
        units = np.abs(centred).max(axis=0).clip(1e-300)  # so that no square overflows
        return cls(means, (units * np.sqrt(shares @ np.square(centred / units))).clip(1e-300))

    def __call__(self, table: NDArray[Any]) -> NDArray[np.float64]:
        return (table - self.means) / self.spreads

    def ridge(self, slopes: NDArray[Any], penalty: float) -> Ridge:
        """From the slopes for a standardized table, whose last column is the target."""
        slopes = slopes * self.spreads[-1] / self.spreads[:-1]
        return Ridge(float(self.means[-1] - self.means[:-1] @ slopes), slopes, penalty)


def usable_columns(features: NDArray[Any]) -> list[int]:
    """The columns that vary, without those that are an earlier one in other units."""
    varying = np.flatnonzero(features.min(axis=0) < features.max(axis=0))
    if not varying.size:
        return []
    table = features[:, varying]
    standardized = _Standardization.of(table, np.ones(len(table)))(table)
    fingerprints = np.random.default_rng(0).normal(size=(2, len(table))) @ standardized
    firsts = np.unique(np.abs(fingerprints).round(6), axis=1, return_index=True)[1]
    return sorted(varying[firsts].tolist())


def cross_validated_ridge(
    features: NDArray[Any], values: NDArray[np.float64], scales: NDArray[np.float64]
) -> tuple[Ridge, NDArray[np.float64]]:
    """The best regression, and each row's prediction from the other rows.

    A row's error is multiplied by its scale. Every column must vary.
    """
    scales, table = _normalized(scales), np.column_stack([features, values])
    standardize = _Standardization.of(table, scales)
    table = standardize(table) * scales[:, None]
    design, target = table[:, :-1], table[:, -1]
    is_wide = design.shape[1] > len(design)
    sizes, basis = np.linalg.eigh(design @ design.T if is_wide else design.T @ design)
    kept = sizes > _NEGLIGIBLE * sizes[-1]
    sizes, basis = sizes[kept], basis[:, kept]
    basis = basis if is_wide else design @ (basis / np.sqrt(sizes))
    shrinkage, moments = sizes[:, None] / (sizes[:, None] + PENALTIES), target @ basis
    residuals = target[:, None] - basis @ (shrinkage * moments[:, None])
    leverages = np.square(basis) @ shrinkage + np.square(scales)[:, None] / len(scales)
    errors = residuals / (1 - leverages).clip(_NEGLIGIBLE)
    best = int(np.square(errors).sum(axis=0).argmin())
    slopes = basis @ (moments / (sizes + PENALTIES[best])) @ design
    left_out = values - errors[:, best] / scales * standardize.spreads[-1]
    return standardize.ridge(slopes, float(PENALTIES[best])), left_out


def ridge_on_all_rows(
    features: NDArray[Any],
    columns: list[int],
    values: NDArray[np.float64],
    scales: NDArray[np.float64],
    sample: NDArray[np.intp],
    penalty: float,
) -> Ridge:
    """Fit a long table a few rows at a time. Its columns are standardized by the `sample` rows."""
    scales, width = _normalized(scales), len(columns)

    def table(rows: Any) -> NDArray[np.float64]:
        return np.column_stack([features[rows][:, columns], values[rows]])

    standardize = _Standardization.of(table(sample), scales[sample])
    products, step = np.zeros((width + 2, width + 2)), _CHUNK_CELLS // width
    for rows in (slice(first, first + step) for first in range(0, len(values), step)):
        part = np.column_stack([scales[rows], standardize(table(rows)) * scales[rows, None]])
        products += part.T @ part
    gram = products[:-1, :-1] + np.diag([0.0, *[penalty] * width])
    offset, *slopes = np.linalg.solve(gram, products[-1, :-1])
    found = standardize.ridge(np.array(slopes), penalty)
    return found._replace(intercept=found.intercept + float(offset * standardize.spreads[-1]))


def _normalized(scales: NDArray[np.float64]) -> NDArray[np.float64]:
    """The scales with a mean square of 1, so that a penalty counts in rows."""
    scales = scales / scales.max()
    return scales / np.sqrt(np.square(scales).mean())
