"""Turns a table's columns into features: numbers, indicators of categories, and lags."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.columns.conventions import Convention
from warpbreed.formats.tables.table import Table
from warpbreed.text import quoted, unique_names

_MAX_INDICATORS = 1000


class Feature(NamedTuple):
    """One input of a formula, and its column. The field names are keys of the model file."""

    name: str  # as printed in formulas; unique
    column: str
    level: str | None = None  # an indicator is 1 where its column holds this text, and else 0
    lag: int = 0  # the value is taken this many rows earlier


class ModelInputs(NamedTuple):
    """The columns that a model reads, and its features. A formula's columns index `features`."""

    columns: Sequence[str]  # in the order that an array must have
    features: Sequence[Feature]
    is_named: bool = True  # False if the columns had no names, and became x0, x1 and so on
    missing: Sequence[str] = ()  # the user's own markers for a missing value
    conventions: Mapping[str, Convention] = {}  # by column; a model file of version 1 has none


def make_features(
    table: Table,
    columns: Sequence[int],
    categorical: Collection[int],
    rows: NDArray[np.bool_] | None = None,
) -> tuple[list[Feature], NDArray[np.float64]]:
    """Return the features of these columns, and their values in these rows."""
    features: list[Feature] = []
    origins: list[int] = []
    indicators: dict[int, tuple[NDArray[np.intp], int]] = {}
    for i in columns:
        name = table.names[i]
        if i not in categorical:
            features.append(Feature(name, name))
            origins.append(i)
            continue
        labels = table.labels(i)
        codes, levels = pd.factorize(labels if rows is None else labels[rows], sort=True)
        if len(levels) > _MAX_INDICATORS:
            raise InputError(
                f"Column {quoted(name)} has {len(levels):,} different texts, but at most "
                f"{_MAX_INDICATORS:,} become indicators. Turn it into numbers, or leave it out."
            )
        for code, level in enumerate(levels):
            indicators[len(features)] = codes, code
            features.append(Feature(f"{name}_{level}", name, level))
            origins.append(i)
    values = table.numbers.take(origins, 1) if rows is None else table.submatrix(rows, origins)
    names = unique_names([features[i].name for i in indicators], table.names if indicators else ())
    for (i, (codes, code)), name in zip(indicators.items(), names, strict=True):
        features[i] = features[i]._replace(name=name)
        values[:, i] = np.where(codes < 0, np.nan, codes == code)
    return features, values


def feature_values(
    frame: pd.DataFrame, features: Sequence[Feature], wanted: Sequence[int]
) -> NDArray[np.float64]:
    """Compute the wanted features from the frame of `MatchedColumns`, with NaN where missing."""
    values = np.empty((len(frame), len(wanted)))
    for i, (_, name, level, lag) in enumerate(features[number] for number in wanted):
        column = frame[name]
        values[:, i] = column if level is None else np.where(column.isna(), np.nan, column == level)
        if lag:
            values[lag:, i], values[:lag, i] = values[:-lag, i].copy(), np.nan
    return values
