"""The scikit-learn regressor."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_consistent_length

from warpbreed.estimators.base import SymbolicEstimator, with_parameters
from warpbreed.estimators.data import regression_data_of, rows_with_inputs, target_values
from warpbreed.estimators.display import one_or_all
from warpbreed.report.front_table import constants_with_errors
from warpbreed.symbolic.model import FitResult, FrontIndex
from warpbreed.symbolic.options import FitOptions


@dataclass(eq=False)
class _RegressorOptions(FitOptions):
    class_weight: None = field(default=None, init=False)


@with_parameters(_RegressorOptions)
class SymbolicRegressor(RegressorMixin, SymbolicEstimator):
    """Finds a short formula that fits a table, by genetic programming on a GPU or the CPU.

    The search stops at the first of its limits, or at an exact fit.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    With several targets, each of those down to `index_` is a list.

    formula_ : str
        The picked formula, in SymPy's syntax. `predict` computes exactly this. Use `sympy()`
        rather than parsing it: SymPy has its own meanings for names such as E, I and gamma.
    size_ : int
        Its size.
    front_ : DataFrame
        The `size`, `loss` on the training rows and `formula` of ever longer and better formulas.
    loss_ : str
        The loss that was used. "squared" is the mean squared error.
    reduced_chi2_ : float
        The pick's, if `fit` was given `sigma`.
    constants_ : DataFrame
        The `value` and `standard_error` of the pick's constants, if the loss is least squares.
        A constant that appears twice has one row.
    noise_ : str
        A sentence on the noise that was assumed.
    wild_rows_ : array
        The positions in X of the rows that lie so far from the formula that they were set aside.
        No loss in `front_` counts them, but `score` counts every row that it is given.
    expected_error_, expected_score_ : float
        The error and the R² to expect on new rows. For least squares the error is the root of the
        loss, and otherwise the loss. It is infinite if the rows are too few to tell.
    rivals_ : list of str
        Other formulas that fit about as well as the pick, the best first.
    index_ : int
        The picked row of `front_`.
    times_ : dict
        For each variable of the formulas that is a time, its `column`, `origin` and `unit`.
    usage_ : DataFrame
        For each column that was used, the fraction of the `front` that uses it. For a wide table
        also the fraction of the `runs` of feature screening that used it.
    history_ : DataFrame
        For each `generation`: the `evaluations` and `seconds` so far, and the best `loss`.
    stopped_by_ : str
        The name of the limit that ended the search, "exact fit", or "interrupt" after Ctrl-C.
    seed_, population_, device_
        What the search used.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
    ) -> Self:
        """Search for formulas of the columns of X that give y. Ctrl-C keeps the best so far.

        y may have several columns. `sigma` holds its error bars: a row then weighs 1/sigma**2.
        """
        return self._search(regression_data_of(self, X, y, sample_weight, sigma))

    def predict(self, X: ArrayLike, index: FrontIndex = None) -> NDArray[np.float64]:
        """Compute the picked formula, or row `index` of `front_`. It is NaN where undefined.

        A data frame's columns are matched by name.
        """
        values = self._evaluate(X, index)
        return values[:, 0] if values.shape[1] == 1 else values

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², on the rows that have every value that the formula needs.

        With `lags`, the first rows only serve as the past.
        """
        y = target_values(y, [model.target for model in self._fitted().models])
        predicted, observed, weights = self._scorable_rows(self.predict(X), y, sample_weight)
        if np.isnan(predicted).any():
            check_consistent_length(predicted, observed, weights)
            (rows,) = self._scorable_rows(rows_with_inputs(self, self._fitted(), X))
            predicted, observed = predicted[rows], observed[rows]
            weights = None if weights is None else weights[rows]
        return float(r2_score(observed, predicted, sample_weight=weights))

    def _store_result(self, fitted: FitResult) -> Self:
        picks = [model.front[model.pick] for model in fitted.models]
        for name in ("reduced_chi2_", "constants_"):
            self.__dict__.pop(name, None)
        if chi2 := [pick.reduced_chi2 for pick in picks if pick.reduced_chi2 is not None]:
            self.reduced_chi2_ = one_or_all(chi2)
        if any(pick.uncertainty for pick in picks):
            columns = ["value", "standard_error"]
            tables = [pd.DataFrame(constants_with_errors(pick), columns=columns) for pick in picks]
            self.constants_ = one_or_all(tables)
        return super()._store_result(fitted)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
