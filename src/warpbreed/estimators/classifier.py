"""The scikit-learn classifier."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from warpbreed.engine.islands.settings import Islands
from warpbreed.estimators.base import SymbolicEstimator
from warpbreed.estimators.data import classification_problem
from warpbreed.files import FilePath
from warpbreed.symbolic.model import FitResult, FrontIndex, probabilities
from warpbreed.symbolic.public_options import (
    DEFAULT_CLASS_SIZE,
    DEFAULT_OPERATORS,
    TREES,
    Shape,
    Units,
)


class SymbolicClassifier(ClassifierMixin, SymbolicEstimator):
    """Finds short formulas that tell classes apart, on a GPU or the CPU.

    A formula gives the log-odds of its class against the rest. Two classes need one formula, for
    the second. With more there is one for each, and `formula_`, `size_`, `front_`, `index_`,
    `sympy()` and `latex()` are lists in the order of `classes_`.

    Parameters and attributes are those of `SymbolicRegressor`, but for these.

    Parameters
    ----------
    max_size : int
        For each class.
    loss : str or function
        "log", or your own of the log-odds `prediction` and a `target` that is 0 or 1.
    class_weight : dict or "balanced", optional
        What a row of each class weighs. "balanced" gives every class the same total.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    """

    def __init__(
        self,
        operators: Sequence[Any] = DEFAULT_OPERATORS,
        *,
        max_size: int = DEFAULT_CLASS_SIZE,
        loss: str | Callable[[Any, Any], Any] = "log",
        class_weight: dict[Any, float] | str | None = None,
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
        self.class_weight = class_weight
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

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for formulas of the columns of X that give y. Ctrl-C keeps the best so far."""
        return self._search(classification_problem(self, X, y, sample_weight))

    def decision_function(self, X: ArrayLike, index: FrontIndex = None) -> NDArray[np.float64]:
        """The values of the formulas. Where one is undefined, its class's odds in training."""
        logits, classes = (
            self._outputs(X, index, "given the odds in training"),
            self._result.classes,
        )
        assert classes is not None
        shares = np.clip(classes.shares[-logits.shape[1] :], 1e-12, 1 - 1e-12)
        logits = np.where(np.isnan(logits), np.log(shares / (1 - shares)), logits)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: ArrayLike, index: FrontIndex = None) -> NDArray[np.float64]:
        """A column for each of `classes_`."""
        logits = self.decision_function(X, index)
        return probabilities(logits.reshape(len(logits), -1))

    def predict(self, X: ArrayLike, index: FrontIndex = None) -> NDArray[Any]:
        """The likeliest class."""
        logits = self.decision_function(X, index)
        return self.classes_[
            logits.argmax(axis=1) if logits.ndim == 2 else (logits > 0).astype(int)
        ]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy. With `lags`, the first rows only serve as the past."""
        predicted, observed, weights = self._scored(self.predict(X), y, sample_weight)
        return float(accuracy_score(observed, predicted, sample_weight=weights))

    def _store_result(self, fitted: FitResult) -> Self:
        assert fitted.classes is not None
        self.classes_ = np.array(fitted.classes.labels)
        return super()._store_result(fitted)
