"""Subset selection: for each number of columns, those that fit best by least squares.

Forward selection never takes a column back, which misleads it where columns are correlated. Here
its subsets, and those of backward elimination, are improved by sequential replacement (Miller,
Subset Selection in Regression, 2002).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.fitness.forward_selection import forward_select

_NEGLIGIBLE = 1e-9  # of a column's or the target's sum of squares
_OVERSHOOT = 2  # backward elimination starts from this many times the columns that are wanted


def best_subsets(
    columns: NDArray[Any], first: NDArray[Any], target: NDArray[Any], max_columns: int
) -> list[list[int]]:
    """A subset of each size from 1 on, to be fitted together with the vector `first`."""
    order = forward_select(columns, first, target, min(_OVERSHOOT * max_columns, len(target) // 2))
    unit = first / np.linalg.norm(first)
    table = np.column_stack([columns, target])
    floors = _NEGLIGIBLE * (np.square(table).sum(axis=0) + _NEGLIGIBLE)
    table -= np.outer(unit, unit @ table)
    equations = _NormalEquations(table.T @ table, floors[:-1])
    found, subset = [], order
    for count in range(len(order), 0, -1):
        if count <= max_columns:
            both = map(equations.replaced, (order[:count], subset))
            subset = max(both, key=equations.explained)
            found.append(sorted(subset))
        subset = equations.without_weakest(subset)
    return found[::-1]


class _NormalEquations:
    """`products` are those of the columns and, last, the target.

    A column with no more than its floor left unexplained depends on the others.
    """

    def __init__(self, products: NDArray[np.float64], floors: NDArray[np.float64]) -> None:
        self._gram, self._moments = products[:-1, :-1], products[-1, :-1]
        self._floors, self._min_gain = floors, _NEGLIGIBLE * products[-1, -1]

    def _solve(self, subset: list[int]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The inverse of a subset's Gram matrix, and its slopes."""
        gram = self._gram[np.ix_(subset, subset)]
        inverse = np.linalg.inv(gram + np.diag(1e-13 * gram.diagonal()))
        return inverse, inverse @ self._moments[subset]

    def explained(self, subset: list[int]) -> float:
        return float(self._solve(subset)[1] @ self._moments[subset])

    def without_weakest(self, subset: list[int]) -> list[int]:
        inverse, slopes = self._solve(subset)
        weakest = int(np.argmin(np.square(slopes) / inverse.diagonal()))
        return subset[:weakest] + subset[weakest + 1 :]

    def replaced(self, subset: list[int]) -> list[int]:
        """Make the best exchange of one column for another, for as long as there is a gain."""
        while True:
            (inverse, slopes), rows = self._solve(subset), self._gram[subset]
            loadings, own = inverse @ rows, inverse.diagonal()[:, None]
            # Entry (i, j) is of column j, once the subset's i-th column has been taken out.
            moments = self._moments - slopes @ rows + loadings * slopes[:, None] / own
            norms = self._gram.diagonal() - (rows * loadings).sum(axis=0) + loadings**2 / own
            gains = moments**2 / np.where(norms > self._floors, norms, np.inf)
            gains -= slopes[:, None] ** 2 / own
            out, new = np.unravel_index(gains.argmax(), gains.shape)
            trial = [*subset[:out], int(new), *subset[out + 1 :]]
            if new in subset or not self.explained(trial) > self.explained(subset) + self._min_gain:
                return subset
            subset = trial
