"""From the arrays and data frames that an estimator is given to what a search or a model reads."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from warpbreed.dataframes import as_pandas
from warpbreed.errors import InputError, check_int, warn
from warpbreed.formats.columns.checks import notation_notes, require_finite
from warpbreed.formats.columns.column_types import column_types, error_bars
from warpbreed.formats.columns.conventions import conventions_of
from warpbreed.formats.columns.features import ModelInputs, feature_values, make_features
from warpbreed.formats.columns.groups import GroupOrder, group_order
from warpbreed.formats.columns.matching import match_frame
from warpbreed.formats.columns.selection import categorical_columns, left_out_text, unusable_columns
from warpbreed.formats.columns.time_columns import framed_times, has_stamps, read_times
from warpbreed.formats.tables.dataframes import table_from_frame
from warpbreed.long_arrays import is_all_finite
from warpbreed.symbolic.data.preprocessing import classification_data, preprocess
from warpbreed.symbolic.model import FitResult, TrainingData, numeric_inputs
from warpbreed.symbolic.options import FitOptions
from warpbreed.text import NameMatcher, column_names, counted, quoted_list

_FLOATS = [np.float64, np.float32]
_NON_NUMERIC_HINT = (
    "Put a number there. If the column holds categories, give it a categorical type."
)


def regression_data_of(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None,
    sigma: ArrayLike | None,
    needed: Callable[[pd.DataFrame], list[str]] | None = None,
) -> TrainingData:
    """`needed` says which columns of a data frame to read. By default all are, but the groups'."""
    X, y = as_pandas(X), as_pandas(y)
    if needed is None:
        _warn_of_target_in_x(estimator, X, y)
    if estimator.group is None and not (needed and _is_named(X)):
        return _plain_data(estimator, X, y, weights, sigma)
    frame = (
        X
        if isinstance(X, pd.DataFrame)
        else pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False)).infer_objects()
    )
    names = column_names(frame.columns) if _is_named(X) else default_names(frame.shape[1])
    frame, order, has_target = frame.set_axis(names, axis=1), None, None
    if estimator.group is not None:
        column = _group_column(estimator.group, names)
        order, frame = group_order(column, frame[column]), frame.drop(columns=column)
        y, weights, sigma, has_target = _filled_targets(y, weights, sigma)
    if needed and _is_named(X):
        frame = frame[needed(frame)]
    data = _plain_data(estimator, frame, y, weights, sigma)
    data = data._replace(inputs=data.inputs._replace(columns=names, is_named=_is_named(X)))
    return _grouped(data, order, has_target) if order else data


def _group_column(given: object, names: Sequence[str]) -> str:
    if not isinstance(given, str):
        if not isinstance(given, Integral):
            raise InputError.about(
                "group", f"must be the name or the index of a column of X, not {given!r:.60}."
            )
        return names[check_int("group", given, -len(names), len(names) - 1)]
    if (index := (matcher := NameMatcher(names)).find(given)) is None:
        raise matcher.missing_error("X", [given])
    return names[index]


def _filled_targets(y: Any, weights: Any, sigma: Any) -> tuple[Any, Any, Any, Any]:
    """The three with a 1 in each row that has no target, and a mask of the others, or None.

    So those rows pass the checks, and keep their numbers until `_grouped` leaves them out.
    """
    values = np.asarray(y := as_pandas(y))
    if values.dtype.kind != "f" or values.size != len(values) or is_all_finite(values):
        return y, weights, sigma, None
    has_target = ~np.isnan(values.ravel())
    if not has_target.any():
        raise InputError("y has no value in any row. Give it numbers.")

    def filled(given: Any) -> Any:
        if np.shape(given := as_pandas(given)) not in ((len(values),), (len(values), 1)):
            return given
        mask = has_target.reshape(np.shape(given))
        is_pandas = isinstance(given, pd.Series | pd.DataFrame)
        return given.where(mask, 1) if is_pandas else np.where(mask, given, 1)

    return filled(y), filled(weights), filled(sigma), has_target


def _grouped(data: TrainingData, order: GroupOrder, has_target: Any) -> TrainingData:
    """Leave out rows with no group or no target, so that one group's gaps cannot stop all."""
    if unlabelled := len(data.values) - int(order.starts[-1]):
        warn(f"Left out {counted(unlabelled, 'row')} with no group.")
    data = data.grouped(order)
    if has_target is None or (kept := has_target[data.numbered_rows]).all():
        return data
    warn(f"Left out {counted(int(np.sum(~kept)), 'row')} with no value in y.")
    return data.select_rows(kept)


def rows_as_trained(
    estimator: Any,
    fitted: FitResult,
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None,
    sigma: ArrayLike | None,
    wanted: Sequence[int],
) -> TrainingData:
    """New rows in a model's features, of which those `wanted` are read. Groups may be new."""
    inputs, targets = fitted.models[0].inputs, [model.target for model in fitted.models]
    frame = _named_columns(estimator, inputs, estimator._table(X))
    matched = input_columns(
        estimator,
        inputs._replace(groups=None),
        frame.set_axis(column_names(frame.columns), axis=1) if inputs.is_named else X,
        wanted,
    )
    features = np.full((len(frame), len(inputs.features)), np.nan)
    features[:, list(wanted)] = feature_values(matched, inputs.features, wanted)
    has_target = None
    if inputs.groups:
        y, weights, sigma, has_target = _filled_targets(y, weights, sigma)
    values = np.asarray(target_values(y, targets), np.float64)
    if values.size != len(frame) * len(targets) or len(values) != len(frame):
        raise InputError(
            f"y needs {counted(len(targets), 'value')} for each of the {len(frame):,} rows of X."
        )
    require_finite(values := values.reshape(len(frame), -1), targets)
    given = (
        _per_row("sample_weight", weights, values.shape[:1]),
        _per_row("sigma", sigma, values.shape),
    )
    data = TrainingData(inputs._replace(groups=None), features, targets, values, *given)
    if inputs.groups:
        names = column_names(frame.columns)
        cells = frame.iloc[:, names.index(_group_column(inputs.groups.column, names))]
        data = _grouped(data, group_order(inputs.groups.column, cells), has_target)
    first = max(inputs.features[k].lag for k in wanted) if len(wanted) else 0
    return preprocess(data.select_rows(slice(first, None)), FitOptions())[0]


def _plain_data(
    estimator: Any, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, sigma: ArrayLike | None
) -> TrainingData:
    targets = _target_names(y)
    y = target_values(y, targets)
    if (read := np.asarray(y)).dtype.kind == "f" and read.ndim and read.size:
        require_finite(read.reshape(len(read), -1), targets or _default_targets(read[0].size))
    inputs, features, values = _validate(estimator, X, y, y_numeric=True, multi_output=True)
    values = check_array(values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    values = values.reshape(len(values), -1)
    targets = targets or _default_targets(values.shape[1])
    require_finite(values, targets)  # scikit-learn lets None and "nan" through
    if inputs.is_named:
        _warn_of_error_bars(inputs, features, targets)
    row_weights = _per_row("sample_weight", weights, values.shape[:1])
    row_sigma = _per_row("sigma", sigma, values.shape)
    return TrainingData(inputs, features, targets, values, row_weights, row_sigma)


def _is_series(estimator: Any) -> bool:
    return getattr(estimator, "lags", None) is not None


def _warn_of_target_in_x(estimator: Any, X: Any, y: Any) -> None:
    """With lags, formulas get only the target's past."""
    if _is_series(estimator) or not (isinstance(X, pd.DataFrame) and _target_names(y)):
        return
    columns = pd.DataFrame(y).items()
    if copies := [str(name) for name, column in columns if name in X and column.equals(X[name])]:
        warn(
            f"X has the target {quoted_list(copies)} among its columns, so a formula can just "
            f"copy it. Give X.drop(columns={copies!r}) instead."
        )


def _warn_of_error_bars(inputs: ModelInputs, features: NDArray[Any], targets: list[str]) -> None:
    numeric = {each.column: i for i, each in enumerate(inputs.features) if each.level is None}

    def numbers(column: int) -> NDArray[np.float64]:
        name = inputs.columns[column]
        return features[:, numeric[name]] if name in numeric else np.empty(0)

    if bars := error_bars(inputs.columns, numbers, targets):
        warn(
            f"X has {quoted_list(list(bars))}, named like error bars, and formulas may use any "
            "column of X. If they are error bars, drop them, and give the target's as sigma=. "
            "If not, another name avoids this warning."
        )


def classification_data_of(
    estimator: Any, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None
) -> TrainingData:
    X, y = as_pandas(X), as_pandas(y)
    name = (_target_names(y) or ["y"])[0]
    _warn_of_target_in_x(estimator, X, y)
    inputs, features, labels = _validate(estimator, X, y)
    if pd.isna(labels).any():
        raise InputError(f"y has no class in row {pd.isna(labels).argmax()}. Remove that row.")
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    is_plain = all(isinstance(label, str | int | float) for label in classes.tolist())
    if not is_plain or classes.dtype.kind in "mM":
        raise InputError(f"Classes must be texts or numbers, not {classes[0]!r}. Convert them.")
    row_weights = _per_row("sample_weight", weights, codes.shape)
    return classification_data(
        inputs, features, name, classes.tolist(), codes, row_weights, estimator.class_weight
    )


def _target_names(y: object) -> list[str]:
    labels = list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    is_named = all(isinstance(label, str) for label in labels) and any(labels)
    return column_names(labels) if is_named else []


def target_values(y: Any, targets: Sequence[str]) -> Any:
    """Read text in y as numbers, and put columns that are named as the targets in their order."""
    y = as_pandas(y)
    if (names := _target_names(y)) != targets and sorted(names) == sorted(targets):
        y = y.iloc[:, [names.index(target) for target in targets]]
    is_frame = isinstance(y, pd.DataFrame)
    cells: Any = y if is_frame else np.asarray(y)
    kinds = {dtype.kind for dtype in (cells.dtypes if is_frame else [cells.dtype])}
    if cells.ndim not in (1, 2) or not cells.size or kinds.isdisjoint("OUT"):
        return y
    # NumPy would turn the numbers of a list into text too.
    frame = pd.DataFrame(np.array(y, object) if isinstance(y, list | tuple) else cells)
    table = table_from_frame(
        frame.set_axis(_target_names(y) or _default_targets(frame.shape[1]), axis=1)
    )
    for i in filter(table.has_text, table.text_cells):
        raise InputError(f"{table.describe_non_numeric(i)} Put a number there, or remove the row.")
    if notes := notation_notes(table, range(len(table.names))):
        warn(" ".join(notes))
    return table.numbers.reshape(cells.shape)


def _default_targets(count: int) -> list[str]:
    return ["y"] if count == 1 else [f"y{k}" for k in range(count)]


def _per_row(name: str, given: ArrayLike | None, shape: tuple[int, ...]) -> Any:
    if given is None:
        return None
    given = as_pandas(given)
    try:
        values = np.asarray(given, np.float64)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim and len(values) != shape[0]:
            raise ValueError
        values = values[:, None] if values.ndim == 1 < len(shape) else values
        values = np.array(np.broadcast_to(values, shape))
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold a number for each of the {shape[0]:,} rows.") from None
    require_finite(values.reshape(shape[0], -1), [name] * values.size)
    return values


def _validate(
    estimator: Any, X: ArrayLike, y: ArrayLike, **checks: Any
) -> tuple[ModelInputs, NDArray[Any], NDArray[Any]]:
    is_series = _is_series(estimator)
    X = _as_table(as_pandas(X)) if is_series else framed_times(as_pandas(X))
    is_named, names, encoded = _is_named(X), None, None
    if isinstance(X, pd.DataFrame):
        names = column_names(X.columns) if is_named else default_names(X.shape[1])
        if len(X) and (_has_text(X) or (is_named and not is_series and has_stamps(X))):
            encoded, X = _frame_features(X.set_axis(names, axis=1), is_named, is_series)
        elif X.shape[1]:  # as an array, since scikit-learn refuses two names alike
            dtype = np.float32 if set(X.dtypes) == {np.dtype("f4")} else float
            X = X.to_numpy(dtype, na_value=np.nan)
    # Checked on a new estimator, so that a refused fit leaves a fitted model as it was.
    features, values = validate_data(
        type(estimator)(), X, y, dtype=_FLOATS, ensure_all_finite=False, **checks
    )
    names = names or default_names(features.shape[1])
    inputs = numeric_inputs(names, is_named) if encoded is None else encoded
    _refuse_infinity(features, [each.column for each in inputs.features])
    return inputs, features, values


def _refuse_infinity(features: NDArray[Any], names: Sequence[str]) -> None:
    if not is_all_finite(features) and (is_infinite := np.isinf(features)).any():
        row, column = np.unravel_index(is_infinite.argmax(), features.shape)
        raise InputError(
            f"Column {names[int(column)]!r} has infinity in row {row}. Put a number there, or NaN "
            "if the value is missing."
        )


def _as_table(X: Any) -> Any:
    """Make one time series a table of one column. Refuse dates that run backwards."""
    if not isinstance(X, pd.Series | pd.DataFrame):
        return np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X
    frame = X.to_frame() if isinstance(X, pd.Series) else X
    dates = [column for _, column in frame.select_dtypes(["datetime", "datetimetz"]).items()]
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        dates = [frame.index]
    if dates and dates[0].is_monotonic_decreasing and not dates[0].is_monotonic_increasing:
        raise InputError(
            "The dates of X run from the newest to the oldest, but lags need the oldest row "
            "first. Reverse the rows with .iloc[::-1], and those of y too."
        )
    return frame


def input_columns(
    estimator: Any, inputs: ModelInputs, X: ArrayLike, used: Sequence[int]
) -> pd.DataFrame:
    """The columns of X that the `used` features come from, read as in training."""
    matched = match_frame(_named_columns(estimator, inputs, estimator._table(X)), inputs, used)
    if matched.notes:
        warn(" ".join(matched.notes))
    return matched.frame


def rows_with_inputs(estimator: Any, fitted: FitResult, X: ArrayLike) -> NDArray[np.bool_]:
    """The rows of X that have every value that the picked formulas need."""
    inputs, used = fitted.models[0].inputs, fitted.used_features()
    frame = match_frame(_named_columns(estimator, inputs, estimator._table(X)), inputs, used).frame
    is_whole = ~np.isnan(feature_values(frame, inputs.features, used)).any(axis=1)
    return np.asarray(is_whole & fitted.models[0].has_constants(frame))


def _named_columns(estimator: Any, inputs: ModelInputs, X: ArrayLike) -> pd.DataFrame:
    """A data frame keeps its own names, and an array's columns get the model's."""
    is_series = any(feature.lag for feature in inputs.features)
    has_times = any(feature.time for feature in inputs.features)
    X = _as_table(X) if is_series else framed_times(X) if has_times else X
    if inputs.is_named and _is_named(X):
        return X
    has_text = len(inputs.features) != len(inputs.columns) or any(
        feature.level is not None for feature in inputs.features
    )
    has_text |= has_times or (isinstance(X, pd.DataFrame) and _has_text(X))
    if has_text or is_series:  # a last row of NaN asks for a forecast
        is_frame = isinstance(X, pd.DataFrame)
        cells = X if is_frame else check_array(X, dtype=object, ensure_all_finite=False)
        validate_data(estimator, cells, skip_check_array=True, reset=False)
        return pd.DataFrame(cells).set_axis(inputs.columns, axis=1)
    features = validate_data(estimator, X, dtype=_FLOATS, ensure_all_finite=False, reset=False)
    _refuse_infinity(features, inputs.columns)
    return pd.DataFrame(features, columns=pd.Index(inputs.columns, object), copy=False)


def _is_named(X: object) -> bool:
    return isinstance(X, pd.DataFrame) and any(isinstance(label, str) for label in X.columns)


def _has_text(frame: pd.DataFrame) -> bool:
    return any(dtype.kind not in "biuf" for dtype in set(frame.dtypes))


def default_names(count: int) -> list[str]:
    return [f"x{i}" for i in range(count)]


def _frame_features(
    frame: pd.DataFrame, is_named: bool, is_series: bool
) -> tuple[ModelInputs, NDArray[np.float64]]:
    """Unlike in a file, every column of numbers is used: the caller chose them."""
    table = table_from_frame(frame)
    types = column_types(table, {*table.text_cells, *table.categorical})
    notes: list[str] = []
    unused = read_times(table, [] if is_series else range(len(table.names)), types, notes)
    left_out = unusable_columns(table, range(len(table.names)), types) | unused
    columns = [i for i in range(len(table.names)) if i not in left_out]
    if not columns:
        raise InputError(
            f"X has only {left_out_text(table, left_out)}. Add a column of numbers or categories."
        )
    categorical = categorical_columns(table, columns, types, _NON_NUMERIC_HINT)
    notes += notation_notes(table, set(columns))
    if left_out:
        notes.append(f"Left out {left_out_text(table, left_out)}. To use one, make it numbers.")
    if notes:
        warn(" ".join(notes))
    features, values = make_features(table, columns, categorical)
    conventions = conventions_of(table, table.names)
    return ModelInputs(table.names, features, is_named, (), conventions), values
