"""What the two estimators share: running the search, and keeping its result."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from warpbreed.dataframes import as_pandas
from warpbreed.engine.loop import INTERRUPTED
from warpbreed.engine.stopping import Status
from warpbreed.errors import warn
from warpbreed.estimators.data import needed_columns
from warpbreed.estimators.display import DisplayMixin, one_or_all
from warpbreed.files import FilePath, check_path
from warpbreed.report.front_table import front_rows
from warpbreed.symbolic.fit import find_formulas
from warpbreed.symbolic.model import FitResult, FrontIndex, TargetModel, TrainingData
from warpbreed.symbolic.model_file import save_model
from warpbreed.symbolic.options import FitOptions


class SymbolicEstimator(DisplayMixin, BaseEstimator):
    def save(self, path: FilePath) -> None:
        """Write the whole front to a JSON file, for `wb.load` and `warpbreed predict`."""
        save_model(self._fitted(), check_path("path", path))

    def _search(self, problem: TrainingData) -> Self:
        given = self.get_params(deep=False)
        if isinstance(given["random_state"], np.random.RandomState):
            given["random_state"] = given["random_state"].randint(2**31 - 1)
        if isinstance(given.get("class_weight"), dict):
            given["class_weight"] = list(given["class_weight"].items())
        options = FitOptions(**given)
        options.check_classes()
        self._store_result(find_formulas(problem, options, getattr(self, "_result", None)))
        if self.stopped_by_ == INTERRUPTED:
            warn("The search was interrupted; the best so far is kept.")
        return self

    def _outputs(
        self, X: ArrayLike, index: FrontIndex, instead: str = "NaN"
    ) -> NDArray[np.float64]:
        """A column for each formula."""
        fitted = self._fitted()
        values, warning = fitted.predict(
            needed_columns(self, fitted.models[0].inputs, X, fitted.used_features(index)), index
        )
        if warning:
            warn(warning.replace("are NaN", "are " + instead))
        return values

    def _scored(self, *arrays: Any) -> list[Any]:
        """Without the first rows of a series, which lack a past."""
        first = max(feature.lag for feature in self._fitted().models[0].inputs.features)
        return [each if each is None else np.asarray(as_pandas(each))[first:] for each in arrays]

    def _store_result(self, fitted: FitResult) -> Self:
        self._result, models, first = fitted, fitted.models, fitted.models[0]
        self.n_features_in_ = len(first.inputs.columns)
        self.__dict__.pop("feature_names_in_", None)
        if first.inputs.is_named:
            self.feature_names_in_ = np.array(first.inputs.columns, object)
        self.front_ = one_or_all(list(map(_front, models)))
        self.index_ = one_or_all([model.pick for model in models])
        self.formula_ = one_or_all([model.text() for model in models])
        self.size_ = one_or_all([model.front[model.pick].size for model in models])
        self.loss_ = one_or_all([model.loss for model in models])
        self.usage_ = fitted.usage()
        self.history_ = pd.DataFrame(first.run.history, columns=Status._fields)
        self.stopped_by_ = first.run.stopped_by
        self.seed_, self.population_, self.device_ = first.seed, first.population, first.device
        return self


def _front(model: TargetModel) -> pd.DataFrame:
    rows = pd.DataFrame(front_rows(model))
    return rows.drop(columns=["r2", "constants"], errors="ignore")
