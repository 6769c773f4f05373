"""The input and the result of a formula search: the training data, and a model for each target."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.loop import RunOutcome
from warpbreed.errors import InputError, check_int, check_level
from warpbreed.expressions.forms import ColumnValues, Form
from warpbreed.expressions.formula import Formula, columns_of, evaluate, renumber_columns, size
from warpbreed.expressions.printing import formula_text
from warpbreed.fitness.losses import AUTO
from warpbreed.formats.columns.conventions import with_ranges
from warpbreed.formats.columns.features import Feature, ModelInputs, feature_values, used_times
from warpbreed.formats.columns.groups import GroupOrder
from warpbreed.symbolic.constants import FittedConstants
from warpbreed.text import quoted_list

FrontIndex = int | Sequence[int | None] | None  # a row of every front, or one for each
# A class's formula is its log-odds against the rest, or else one input of the softmax of them all.
LOGISTIC, SOFTMAX = LINKS = "logistic", "softmax"
PLOTTED_GROUPS, _PLOTTED_ROWS = 10, 2000


class FrontEntry(NamedTuple):
    """A formula of the front, with its measured error and score."""

    formula: Formula  # with groups, that of the first which could be fitted
    error: float  # the mean loss, or for least squares its root: the square may overflow or vanish
    score: float  # R², or for a class the accuracy
    validation_score: float | None = None
    constants: FittedConstants | None = None  # None for a class
    reduced_chi2: float | None = None  # if the target has error bars
    text: str | None = None  # as the user wrote it, if it is theirs

    @property
    def size(self) -> int:
        return size(self.formula)


class NoiseEstimate(NamedTuple):
    """The errors around the pick. Their standard deviation is hypot(absolute, relative*value)."""

    absolute: float  # in the target's units
    relative: float
    is_heavy_tailed: bool
    is_random: bool  # False if neighbouring rows share their errors


class Assessment(NamedTuple):
    """What the pick assumed, and how far it can be trusted."""

    noise: NoiseEstimate | None  # None for a class, or if a loss, weights or error bars were given
    wild_rows: list[int]  # as in `TrainingData.row_numbers`; no error or score counts them
    row_noun: str
    expected_error: float  # on new rows, as `FrontEntry.error`
    expected_score: float
    rivals: list[Formula]  # other formulas with about as much evidence, the best first
    has_inexact_rows: bool = False  # the error is negligible, but more than rounding explains


class FeatureUsage(NamedTuple):
    """How often feature screening used each column of a wide table."""

    runs: int
    counts: dict[int, int]  # for a feature, the runs whose best program used it


class Classes(NamedTuple):
    """The classes of a classifier. The names of the fields are keys of the model file."""

    name: str  # of the column
    labels: list[Any]  # with two, there is one formula, for the second
    shares: list[float]  # the fraction of the training weight in each
    link: str = LOGISTIC  # from the formulas to the probabilities

    def probabilities(self, logits: NDArray[np.float64]) -> NDArray[np.float64]:
        """A column for each class, from a column for each formula."""
        if logits.shape[1] == 1:
            logits = np.column_stack([-logits, logits])
        with np.errstate(invalid="ignore"):
            logs = logits if self.link == SOFTMAX else -np.logaddexp(0, -logits)
        chances = np.exp(logs - logs.max(axis=1, keepdims=True, initial=-math.inf))
        return chances / chances.sum(axis=1, keepdims=True)

    def with_training_odds(self, logits: NDArray[np.float64]) -> NDArray[np.float64]:
        """Replace each NaN with the value that gives its class the odds that it had in training."""
        shares = np.clip(self.shares[-logits.shape[1] :], 1e-12, 1 - 1e-12)
        is_known, odds = ~np.isnan(logits), np.log(shares / (1 - shares))
        if self.link == SOFTMAX:  # only differences count, so the known formulas set the level
            known = np.logaddexp.reduce(np.where(is_known, logits, -math.inf), axis=1)
            with np.errstate(all="ignore"):
                levels = np.where(is_known.any(axis=1), known - np.log(is_known @ shares), 0.0)
            odds = np.log(shares) + levels[:, None]
        return np.where(is_known, logits, odds)


class TrainingData(NamedTuple):
    """The table that a fit is given. Features may have gaps; the subsets searched have none."""

    inputs: ModelInputs
    features: NDArray[Any]
    targets: list[str]
    values: NDArray[np.float64]  # a column for each target; for a class, 0 or 1
    weights: NDArray[np.float64] | None = None
    sigma: NDArray[np.float64] | None = None  # shaped as the values
    classes: Classes | None = None
    row_numbers: NDArray[np.intp] | None = None  # as the user counts rows; by default from 0
    row_noun: str = "row"  # or "line", in a text file
    group_starts: NDArray[np.int64] | None = None  # the rows are in the order of `inputs.groups`

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.inputs.features]

    def inputs_for(self, formulas: Iterable[Formula]) -> ModelInputs:
        """The inputs, with the conventions of only those columns that the formulas use."""
        features, used = self.inputs.features, {n for each in formulas for n in columns_of(each)}
        numeric = (n for n in sorted(used) if features[n].level is None)
        columns = ((features[n].column, self.features[:, n]) for n in numeric)
        return self.inputs._replace(conventions=with_ranges(self.inputs.conventions, columns))

    def select_rows(self, rows: Any) -> "TrainingData":
        arrays = {name: getattr(self, name) for name in ("features", "values", "weights", "sigma")}
        arrays["row_numbers"] = self.numbered_rows
        chosen = self._replace(**{name: a[rows] for name, a in arrays.items() if a is not None})
        if self.group_starts is None:
            return chosen
        places = np.arange(len(self.values))[rows]
        return chosen._replace(group_starts=np.searchsorted(places, self.group_starts))

    def grouped(self, order: GroupOrder) -> "TrainingData":
        data = self if order.rows is None else self.select_rows(order.rows)
        inputs = self.inputs._replace(groups=order.groups)
        return data._replace(inputs=inputs, group_starts=order.starts)

    def sqrt_weights(self, output: int) -> NDArray[np.float64] | None:
        """What each row's error is multiplied by, if there are error bars or weights."""
        if self.sigma is not None:
            return self.sigma[:, output].min() / self.sigma[:, output]
        return None if self.weights is None else np.sqrt(self.weights)

    def plot_sample(self, output: int, columns: Iterable[int], wild: Sequence[int]) -> "PlotSample":
        """Some of the rows, with these columns. `wild` is counted as `row_numbers`."""
        rows, starts = len(self.values), self.group_starts
        # Of many groups, the first few are drawn, in full if they are short.
        rows = rows if starts is None else starts[min(PLOTTED_GROUPS, len(starts) - 1)]
        shown = np.sort(np.random.default_rng(0).choice(rows, min(rows, _PLOTTED_ROWS), False))
        numbers = {0} if self.features.shape[1] == 1 else set(columns)
        return PlotSample(
            {number: self.features[shown, number].astype(float) for number in numbers},
            self.values[shown, output],
            np.isin(shown if self.row_numbers is None else self.row_numbers[shown], wild),
            None if self.sigma is None else self.sigma[shown, output],
            None if self.weights is None else self.weights[shown],
            None if starts is None else np.searchsorted(starts, shown, "right") - 1,
        )

    @property
    def numbered_rows(self) -> NDArray[np.intp]:
        return np.arange(len(self.values)) if self.row_numbers is None else self.row_numbers


class PlotSample(NamedTuple):
    """Some training rows, for plots. As the user's data, they are not saved with a model."""

    columns: dict[int, NDArray[np.float64]]  # the features that the front uses, or the only one
    target: NDArray[np.float64]
    is_wild: NDArray[np.bool_] | None = None
    sigma: NDArray[np.float64] | None = None  # the user's error bars
    weights: NDArray[np.float64] | None = None
    groups: NDArray[np.intp] | None = None  # of each row


class Prediction(NamedTuple):
    """Predicted values, with a warning if some are NaN."""

    values: NDArray[np.float64]
    warning: str  # why some are NaN, or empty


@dataclass(frozen=True)
class TargetModel:
    """The front and the pick for one target or class, and how they were found."""

    inputs: ModelInputs
    target: str
    front: list[FrontEntry]
    pick: int
    loss: str  # its name, or the user's expression
    rows: int  # that it was fitted to
    settings: dict[str, Any]  # the estimator's parameters, as they were given
    seed: int
    population: int
    device: str
    run: RunOutcome
    is_classifier: bool = False  # then a formula is a logit, as `Classes.link` says
    held_back_rows: int = 0
    usage: FeatureUsage | None = None
    plot_sample: PlotSample | None = None
    assessment: Assessment | None = None  # model files before version 3 have none
    own_pick: tuple[int, Assessment | None] | None = None  # the search's, if the user chose another

    @property
    def is_least_squares(self) -> bool:
        return self.loss in ("squared", "relative")

    @property
    def is_weighted(self) -> bool:
        """Whether the user's weights or error bars count in the errors.

        A model file keeps no weights, but they are why a fit by the loss 'auto' has no noise.
        """
        if self.plot_sample and self.plot_sample.weights is not None:
            return True
        is_auto = self.settings.get("loss") == AUTO and not self.is_classifier
        has_no_noise = self.assessment is not None and self.assessment.noise is None
        return self.entry().reduced_chi2 is not None or (is_auto and has_no_noise)

    @property
    def wild_rows(self) -> list[int]:
        return self.assessment.wild_rows if self.assessment else []

    @property
    def rivals(self) -> list[Formula]:
        return self.assessment.rivals if self.assessment else []

    @property
    def rival_texts(self) -> list[str]:
        return [formula_text(rival, self.names) for rival in self.rivals]

    @property
    def formulas(self) -> list[Formula]:
        """Those of the front, and the rivals."""
        return [*(entry.formula for entry in self.front), *self.rivals]

    def loss_of(self, entry: FrontEntry) -> float:
        return entry.error * entry.error if self.is_least_squares else entry.error

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.inputs.features]

    @property
    def is_given(self) -> bool:
        """Whether the user wrote the formula, so that there was no search."""
        return "formula" in self.settings

    def entry(self, index: int | None = None) -> FrontEntry:
        count = len(self.front)
        row = self.pick if index is None else check_int("index", index, -count, count - 1)
        return self.front[row]

    def formula(self, index: int | None = None) -> Formula:
        return self.entry(index).formula

    def form(self, index: int | None = None) -> Form:
        """The formula with its fitted constants left open."""
        entry = self.entry(index)
        parameters = entry.constants.parameters if entry.constants else []
        return Form.of(entry.formula, parameters, len(self.names))

    def shown(self, index: int | None = None) -> tuple[Formula, list[str]]:
        """The formula and its names. Constants that have names are columns in it."""
        if (constants := self.entry(index).constants) and constants.names:
            # An array's only column is also x, and then x0 may be a constant.
            names = ["x" if name in constants.names else name for name in self.names]
            return self.form(index).formula, [*names, *constants.names]
        return self.formula(index), self.names

    def text(self, index: int | None = None) -> str:
        return self.entry(index).text or formula_text(*self.shown(index))

    def evaluate(self, index: int | None, column: ColumnValues, groups: Any) -> Any:
        """The values of a formula with groups, on rows that belong to these. -1 is none."""
        constants = self.entry(index).constants
        assert constants is not None
        values = self.form(index).evaluate(column, constants.values[groups])
        return np.where((groups < 0) | np.isnan(constants.values[groups, 0]), np.nan, values)

    def interval(
        self,
        index: int | None,
        column: ColumnValues,
        groups: Any,
        values: NDArray[np.float64],
        level: float,
        has_noise: bool,
    ) -> NDArray[np.float64]:
        """A low and a high column around a formula's `values`: for new rows, or for its curve."""
        constants = self.entry(index).constants
        if not (constants and constants.scatter):
            raise InputError(
                "Only numbers have intervals. For a class, use its probability."
                if self.is_classifier
                else "The model was saved before warpbreed kept what intervals need. Fit it again."
            )
        groups = 0 if groups is None else groups
        each = np.broadcast_to(constants.values[groups], (len(values), len(constants.parameters)))
        slopes = self.form(index).slopes(column, each)
        return constants.scatter.interval(groups, values, slopes, level, has_noise)

    def predict(
        self, frame: pd.DataFrame, index: int | None = None, fallback: str = "NaN"
    ) -> Prediction:
        """Evaluate a formula on matched columns. The warning says that NaN rows are `fallback`."""
        formula, groups = self.formula(index), self.groups_in(frame)
        used = columns_of(formula)
        features = feature_values(frame, self.inputs.features, used)
        incomplete = np.asarray(~np.isfinite(features).all(axis=1))
        lost = ~self.has_constants(frame, index)
        if groups is None:
            values = evaluate(
                renumber_columns(formula, {n: i for i, n in enumerate(used)}), features
            )
        else:
            values = self.evaluate(index, lambda n: features[:, used.index(n)], groups)
        undefined = ~np.isfinite(values) & ~incomplete & ~lost
        values[incomplete | undefined] = np.nan
        incomplete[: max((self.inputs.features[n].lag for n in used), default=0)] = False
        causes = {
            "the formula is undefined": np.count_nonzero(undefined),
            "a value that the formula needs is missing or unknown": np.count_nonzero(incomplete),
            "the group is unknown or could not be fitted": np.count_nonzero(lost),
        }
        warning = ", and ".join(
            f"{cause} on {count:,} of {len(values):,} rows"
            for cause, count in causes.items()
            if count
        )
        return Prediction(values, warning and f"{warning.capitalize()}; they are {fallback}.")

    def predict_interval(
        self, frame: pd.DataFrame, index: int | None, level: float, has_noise: bool = True
    ) -> NDArray[np.float64]:
        """`interval` on matched columns."""
        level = check_level("level", level)
        used = columns_of(self.formula(index))
        columns = dict(zip(used, feature_values(frame, self.inputs.features, used).T, strict=True))
        given = self.groups_in(frame), self.predict(frame, index).values, level, has_noise
        return self.interval(index, columns.__getitem__, *given)

    def has_constants(self, frame: pd.DataFrame, index: int | None = None) -> Any:
        """Whether each row's group is known and could be fitted."""
        if (groups := self.groups_in(frame)) is None:
            return np.True_
        return (groups >= 0) & ~np.isnan(
            cast(FittedConstants, self.entry(index).constants).values[groups, 0]
        )

    def groups_in(self, frame: pd.DataFrame) -> NDArray[np.intp] | None:
        """The group of each row of matched columns, if the model has groups."""
        groups = self.inputs.groups
        return None if groups is None else frame[groups.column].to_numpy(np.intp)


def numeric_inputs(names: Sequence[str], is_named: bool = True) -> ModelInputs:
    return ModelInputs(names, [Feature(name, name) for name in names], is_named)


class FitResult(NamedTuple):
    """The whole result of a fit: a model for each target, or for each class."""

    models: list[TargetModel]
    classes: Classes | None = None
    warm_state: Checkpoint | None = None  # the state of the search, for a warm start

    def with_indexes(self, index: FrontIndex) -> list[tuple[TargetModel, int | None]]:
        each = list(index) if isinstance(index, list | tuple) else [index] * len(self.models)
        if len(each) != len(self.models):
            raise InputError.about(
                "index", f"needs one row for each of {len(self.models)} formulas."
            )
        return list(zip(self.models, each, strict=True))  # type: ignore[arg-type]

    def model_of(self, target: object) -> TargetModel:
        """The model for a target or class, which need not be named if there is only one."""
        names = [model.target for model in self.models]
        if self.classes:
            names = list(map(str, self.classes.labels[-len(names) :]))
        if target is None and len(names) == 1:
            return self.models[0]
        if str(target) not in names:
            raise InputError.about(
                "target", f"must name one of the formulas: {quoted_list(names)}."
            )
        return self.models[names.index(str(target))]

    @property
    def is_softmax(self) -> bool:
        return self.classes is not None and self.classes.link == SOFTMAX

    def competitors(self, model: TargetModel) -> list[Formula]:
        """The picks of the other classes, if they share a softmax with this one."""
        return [each.formula() for each in self.models if self.is_softmax and each is not model]

    def used_features(self, index: FrontIndex = None) -> list[int]:
        """The indexes of the features that the chosen formulas use."""
        formulas = (model.formula(row) for model, row in self.with_indexes(index))
        return sorted({number for formula in formulas for number in columns_of(formula)})

    def front_features(self) -> list[int]:
        """The indexes of the features that any formula of a front uses."""
        formulas = (entry.formula for model in self.models for entry in model.front)
        return sorted({number for formula in formulas for number in columns_of(formula)})

    def predict(
        self, frame: pd.DataFrame, index: FrontIndex = None, fallback: str = "NaN"
    ) -> Prediction:
        """Predict with every model, giving a column for each."""
        parts = [model.predict(frame, row, fallback) for model, row in self.with_indexes(index)]
        warning = " ".join(dict.fromkeys(part.warning for part in parts if part.warning))
        return Prediction(np.column_stack([part.values for part in parts]), warning)

    def prediction_columns(self, values: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
        """Name the columns that `predict` gave. For classes, give probabilities and the class."""
        if self.classes is None:
            return {f"predicted_{m.target}": v for m, v in zip(self.models, values.T, strict=True)}
        name, labels = self.classes[:2]
        chances, is_known = self.classes.probabilities(values), ~np.isnan(values).any(axis=1)
        likeliest = np.where(is_known, chances.argmax(axis=1), -1)
        columns = {f"probability_{label}": c for label, c in zip(labels, chances.T, strict=True)}
        return columns | {f"predicted_{name}": np.array([*labels, "NaN"], object)[likeliest]}

    def times(self) -> dict[str, dict[str, str]]:
        """The column, the origin and the unit of each time that any formula uses."""
        used = (n for model in self.models for each in model.formulas for n in columns_of(each))
        return used_times(self.models[0].inputs.features, used)

    def usage(self) -> pd.DataFrame:
        """The fraction of the formulas, and of the screening runs, that use each column."""
        names, entries = self.models[0].names, [e for m in self.models for e in m.front]
        counts = Counter(names[n] for entry in entries for n in columns_of(entry.formula))
        table = {"front": pd.Series(counts, dtype=float) / len(entries)}
        if usages := [model.usage for model in self.models if model.usage]:
            each = (Counter({names[n]: c for n, c in u.counts.items()}) for u in usages)
            counts, runs = sum(each, Counter[str]()), max(1, sum(u.runs for u in usages))
            table = {"runs": pd.Series(counts, dtype=float) / runs} | table
        frame = pd.DataFrame(table).fillna(0.0)
        return frame.sort_values(list(table), ascending=False, kind="stable")
