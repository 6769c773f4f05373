"""The scikit-learn regressor."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from warpbreed.engine.islands.settings import Islands
from warpbreed.estimators.base import SymbolicEstimator
from warpbreed.estimators.data import regression_problem, target_values
from warpbreed.estimators.display import one_or_all
from warpbreed.files import FilePath
from warpbreed.report.front_table import constants_with_errors
from warpbreed.symbolic.model import FitResult, FrontIndex
from warpbreed.symbolic.public_options import (
    DEFAULT_MAX_SIZE,
    DEFAULT_OPERATORS,
    TREES,
    Shape,
    Units,
)


class SymbolicRegressor(RegressorMixin, SymbolicEstimator):
    """Finds a short formula that fits a table, by genetic programming on a GPU or the CPU.

    Parameters
    ----------
    operators : list
        What formulas are made of. Choose from `+ - * / neg square sqrt abs exp log sin cos tanh
        asin pow min max greater if`. Scaling the result always may add `*`, `+` and `-`.
        Your own is a function of 1 to 3 numbers, a dict such as `{"cube": lambda x: x**3}`, or
        text such as "cube(x) = x**3".
    max_size : int
        The most operators, columns and numbers in a formula as printed, up to 10,000.
    loss : str or function
        "squared", "relative", "absolute", "huber(delta)", "quantile(share)", or your own of
        `prediction` and `target`. "auto" is squared, or relative if y spans many orders of
        magnitude.
    shape : Shape, optional
        Costs of operators, limits on nesting and arguments, guesses, or a template.
    units : Units, optional
        Keep formulas dimensionally right.
    lags : int or list of int, optional
        X is a time series, and formulas see its values 1 to `lags` rows earlier, or at these lags.
    validation : float, optional
        The share of rows at the end that is held back to check the pick. With `lags` 0.2, else 0.
    representation : "trees", "linear" or "cartesian"
        The kind of program that is bred. The result is a formula all the same.
    population : int, optional
        Formulas tried in each generation, for each target. By default it suits the device.
    max_time : float, optional
        Seconds to search; compiling does not count. With none of the three `max_` limits, 10.
    max_generations : int, optional
        The random first generation counts as one.
    max_evaluations : int, optional
        The most formulas to try.
    stop_at : float, optional
        Stop once the loss is this low. An exact fit stops the search anyway.
    random_state : int, optional
        The seed. By default one is drawn, and kept as `seed_`.
    device : str
        "auto", "cpu", "cuda", or "cuda:1" for GPU 1. Only "auto" ever settles for the CPU.
    n_jobs : int, optional
        CPU threads. By default, all that the process may use. It does not change the result.
    islands : Islands, optional
        Several searches that exchange formulas, here or on a Dask cluster. Each has `population`.
    checkpoint : path, optional
        A file that keeps the state of the search. If it exists the search resumes, and its limits
        count from the first start.
    warm_start : bool
        Let each `fit` go on from the last one, for as long again as the limits say.
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    With several targets, each of the first seven is a list.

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
        With `sigma`, the `value` and `standard_error` of the pick's constants.
    index_ : int
        The picked row of `front_`.
    usage_ : DataFrame
        For each column that was used, the share of the `front` that uses it. For a wide table
        also the share of the `runs` that narrowed it.
    history_ : DataFrame
        For each `generation`: the `evaluations` and `seconds` so far, and the best `loss`.
    stopped_by_ : str
        The name of the limit that ended the search, "exact fit", or "interrupt" after Ctrl-C.
    seed_, population_, device_
        What the search used.
    """

    def __init__(
        self,
        operators: Sequence[Any] = DEFAULT_OPERATORS,
        *,
        max_size: int = DEFAULT_MAX_SIZE,
        loss: str | Callable[[Any, Any], Any] = "auto",
        shape: Shape | None = None,
        units: Units | None = None,
        lags: int | Sequence[int] | None = None,
        validation: float | None = None,
        representation: str = TREES,
        population: int | None = None,
        max_time: float | None = None,
        max_generations: int | None = None,
        max_evaluations: int | None = None,
        stop_at: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        device: str | Sequence[str] = "auto",
        n_jobs: int | None = None,
        islands: Islands | None = None,
        checkpoint: FilePath | None = None,
        warm_start: bool = False,
        verbose: bool = False,
    ) -> None:
        self.operators = operators
        self.max_size = max_size
        self.loss = loss
        self.shape = shape
        self.units = units
        self.lags = lags
        self.validation = validation
        self.representation = representation
        self.population = population
        self.max_time = max_time
        self.max_generations = max_generations
        self.max_evaluations = max_evaluations
        self.stop_at = stop_at
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs
        self.islands = islands
        self.checkpoint = checkpoint
        self.warm_start = warm_start
        self.verbose = verbose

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
        return self._search(regression_problem(self, X, y, sample_weight, sigma))

    def predict(self, X: ArrayLike, index: FrontIndex = None) -> NDArray[np.float64]:
        """Compute the picked formula, or row `index` of `front_`. It is NaN where undefined.

        A data frame's columns are matched by name.
        """
        values = self._outputs(X, index)
        return values[:, 0] if values.shape[1] == 1 else values

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R². With `lags`, the first rows only serve as the past."""
        y = target_values(y, [model.target for model in self._fitted().models])
        predicted, observed, weights = self._scored(self.predict(X), y, sample_weight)
        return float(r2_score(observed, predicted, sample_weight=weights))

    def _store_result(self, fitted: FitResult) -> Self:
        picks = [model.front[model.pick] for model in fitted.models]
        for name in ("reduced_chi2_", "constants_"):
            self.__dict__.pop(name, None)
        if found := [pick.uncertainty.reduced_chi2 for pick in picks if pick.uncertainty]:
            tables = [
                pd.DataFrame(constants_with_errors(p), columns=["value", "standard_error"])
                for p in picks
            ]
            self.reduced_chi2_, self.constants_ = one_or_all(found), one_or_all(tables)
        return super()._store_result(fitted)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
