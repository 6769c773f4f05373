"""The numbers that a formula sees of a table's columns."""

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
    name: str  # in formulas; no two are alike
    column: str
    level: str | None = None  # an indicator is 1 where its column holds this text, and else 0
    lag: int = 0  # it is the value so many rows earlier


class ModelInputs(NamedTuple):
    """What a model reads. A formula's column number is a place in `features`."""

    columns: Sequence[str]  # in the order of an array's
    features: Sequence[Feature]
    is_named: bool = True  # or else the columns had no names, and got x0, x1 and so on
    missing: Sequence[str] = ()  # the user's own marks for a missing value
    conventions: Mapping[str, Convention] = {}  # by column; a model file of version 1 has none


def make_features(
    table: Table,
    columns: Sequence[int],
    categorical: Collection[int],
    rows: NDArray[np.bool_] | None = None,
) -> tuple[list[Feature], NDArray[np.float64]]:
    """The features of these columns, and their values in these rows."""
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
    """A column for each wanted feature, with NaN for a gap. The frame is that of a `Needed`."""
    values = np.empty((len(frame), len(wanted)))
    for i, (_, name, level, lag) in enumerate(features[number] for number in wanted):
        column = frame[name]
        values[:, i] = column if level is None else np.where(column.isna(), np.nan, column == level)
        if lag:
            values[lag:, i], values[:lag, i] = values[:-lag, i].copy(), np.nan
    return values
