"""What a search leaves: the front, how to compute it from a table, and how it was found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.engine.loop import Run
from warpbreed.errors import whole_number
from warpbreed.formats.conventions import with_spans
from warpbreed.formats.features import Feature, Inputs, feature_values
from warpbreed.symbolic.formula import Formula, columns_of, evaluate, renumbered, size
from warpbreed.symbolic.printing import formula_text

if TYPE_CHECKING:
    import pandas as pd


class Uncertainty(NamedTuple):
    reduced_chi2: float
    errors: dict[int, float]  # standard errors, by the places of the constants in the formula


class Measured(NamedTuple):
    formula: Formula
    error: float  # the mean loss, or for least squares its root: the square may overflow or vanish
    score: float  # R², or for a class the accuracy
    held_back_score: float | None = None
    uncertainty: Uncertainty | None = None

    @property
    def size(self) -> int:
        return size(self.formula)


class Usage(NamedTuple):
    """How a wide table was narrowed."""

    runs: int
    counts: dict[int, int]  # for a feature, the runs whose best program used it


class Classes(NamedTuple):
    name: str  # of the column
    labels: list[Any]  # with two, there is one formula, for the second
    shares: list[float]  # in training


class Problem(NamedTuple):
    """What a search is given. All values are finite, unless lags are still to be made."""

    inputs: Inputs
    features: NDArray[Any]
    targets: list[str]
    values: NDArray[np.float64]  # a column for each target; for a class, 0 or 1
    weights: NDArray[np.float64] | None = None
    sigma: NDArray[np.float64] | None = None  # shaped as the values
    classes: Classes | None = None

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.inputs.features]

    def inputs_for(self, formulas: Iterable[Formula]) -> Inputs:
        """With the conventions of the columns that these use, and of no others."""
        features, used = self.inputs.features, {n for each in formulas for n in columns_of(each)}
        numeric = (n for n in sorted(used) if features[n].level is None)
        columns = ((features[n].column, self.features[:, n]) for n in numeric)
        return self.inputs._replace(conventions=with_spans(self.inputs.conventions, columns))

    def of_rows(self, rows: Any) -> "Problem":
        arrays = {name: getattr(self, name) for name in ("features", "values", "weights", "sigma")}
        return self._replace(**{name: a[rows] for name, a in arrays.items() if a is not None})


class Observed(NamedTuple):
    """Some rows, to draw. They are the user's data, so they are not saved with a model."""

    columns: dict[int, NDArray[np.float64]]  # the features that the front uses
    target: NDArray[np.float64]


class Prediction(NamedTuple):
    values: NDArray[np.float64]
    warning: str  # why some are NaN, or empty


@dataclass(frozen=True)
class Model:
    """The formulas for one target or class."""

    inputs: Inputs
    target: str
    front: list[Measured]
    pick: int
    loss: str  # its name, or the user's expression
    rows: int  # that it was fitted to
    settings: dict[str, Any]  # the estimator's parameters, as they were given
    seed: int
    population: int
    device: str
    run: Run
    is_of_class: bool = False  # then a formula gives the log-odds
    held_back_rows: int = 0
    usage: Usage | None = None
    observed: Observed | None = None

    @property
    def is_least_squares(self) -> bool:
        return self.loss in ("squared", "relative")

    def loss_of(self, entry: Measured) -> float:
        return entry.error * entry.error if self.is_least_squares else entry.error

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.inputs.features]

    def formula(self, index: int | None = None) -> Formula:
        count = len(self.front)
        row = self.pick if index is None else whole_number("index", index, -count, count - 1)
        return self.front[row].formula

    def text(self, index: int | None = None) -> str:
        return formula_text(self.formula(index), self.names)

    def predict(self, frame: "pd.DataFrame", index: int | None = None) -> Prediction:
        """The frame is that of a `Needed`, with the columns that the formula uses."""
        formula = self.formula(index)
        used = columns_of(formula)
        features = feature_values(frame, self.inputs.features, used)
        values = evaluate(renumbered(formula, {n: at for at, n in enumerate(used)}), features)
        incomplete = np.asarray(~np.isfinite(features).all(axis=1))
        undefined = ~np.isfinite(values) & ~incomplete
        values[incomplete | undefined] = np.nan
        incomplete[: max((self.inputs.features[n].lag for n in used), default=0)] = False
        causes = {
            "the formula is undefined": np.count_nonzero(undefined),
            "a value that the formula needs is missing or unknown": np.count_nonzero(incomplete),
        }
        warning = ", and ".join(
            f"{cause} on {count:,} of {len(values):,} rows"
            for cause, count in causes.items()
            if count
        )
        return Prediction(values, warning and f"{warning.capitalize()}; they are NaN.")


def numeric_inputs(names: Sequence[str], is_named: bool = True) -> Inputs:
    return Inputs(names, [Feature(name, name) for name in names], is_named)
