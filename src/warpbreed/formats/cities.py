"""The cities of a tour, and how to find them in a table."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.local_search.distances import (
    Distances,
    from_matrix,
    from_points,
    great_circle,
    sphere_points,
)
from warpbreed.errors import InputError
from warpbreed.formats.columns.checks import notation_notes
from warpbreed.formats.columns.column_types import ColumnType, column_types
from warpbreed.formats.tables.table import Table
from warpbreed.text import NameMatcher, quoted, quoted_list

_UNIT = r"(?:[\W_].*)?"
_LONGITUDE = re.compile(rf"(?i:lon|long|lng|longitude){_UNIT}")
_LATITUDE = re.compile(rf"(?i:lat|latitude){_UNIT}")
_AXES = [re.compile(rf"(?i:{names}){_UNIT}") for names in ("x|easting", "y|northing", "z")]


class Cities(NamedTuple):
    """An instance of the travelling salesman problem, with what is needed to plot it."""

    name: str
    distances: Distances
    coordinates: NDArray[np.float64] | None = None  # x and y, for a plot
    is_map: bool = False  # the coordinates are longitudes and latitudes
    labels: list[str] | None = None
    notes: Sequence[str] = ()  # how the table was read; the last says what the distances are


def cities_from_table(table: Table, name: str, columns: list[str] | None = None) -> Cities:
    """Read cities from a table of coordinates, or from a matrix of distances.

    `columns` are x and y, with or without z; or a longitude and a latitude in any order.
    """
    types, (rows, width) = column_types(table), table.numbers.shape
    if not rows:
        raise InputError(f"{table.source} has no cities. Give a row for each.")
    named = [i for i in types if i in table.text_cells and types[i] is not ColumnType.MIXED]
    labels = [label or "" for label in table.labels(named[0])] if named else None
    numeric = [i for i in range(width) if types.get(i, ColumnType.MIXED) is ColumnType.MIXED]
    if columns:
        matcher = NameMatcher(table.names)
        if absent := [column for column in columns if matcher.find(column) is None]:
            raise matcher.missing_error(table.source, absent)
        numeric = [matcher.find(column) or 0 for column in columns]

    def like(pattern: re.Pattern[str]) -> list[int]:
        return [i for i in numeric if pattern.fullmatch(table.names[i])]

    if is_map := len(like(_LONGITUDE)) == len(like(_LATITUDE)) == 1:
        numeric = like(_LONGITUDE) + like(_LATITUDE)
    elif not columns and len(like(_AXES[0])) == len(like(_AXES[1])) == 1:
        numeric = [i for axis in _AXES for i in like(axis)[:1]]
    elif not columns and len(numeric) == rows and _is_matrix(table.numbers[:, numeric]):
        notes = [*table.notes, *notation_notes(table, numeric), "It is a matrix of distances."]
        by_name = {table.names[i]: i for i in numeric}
        if labels and sorted(labels) == sorted(by_name):
            numeric = [by_name[label] for label in labels]
        np.fill_diagonal(matrix := table.numbers[:, numeric], 0)
        matrix = _check_complete(table, numeric, matrix)
        return Cities(name, from_matrix(matrix), None, False, labels, notes)
    elif not columns and len(numeric) == 3 and (np.diff(table.numbers[:, numeric[0]]) == 1).all():
        numeric = numeric[1:]
    elif len(numeric) not in ((2, 3) if columns else (2,)):
        raise InputError(
            f"It is not clear which columns of {table.source} are coordinates. It has "
            f"{quoted_list(table.names)}. Name two or three with --columns, or call them x and y, "
            "or latitude and longitude."
        )
    notes = [*table.notes, *notation_notes(table, numeric)]
    coordinates = _check_complete(table, numeric, table.numbers[:, numeric])
    names = quoted_list([table.names[i] for i in numeric])
    if not is_map:
        note = f"Distances are straight lines in {names}."
        distances = from_points(coordinates)
        return Cities(name, distances, coordinates[:, :2], False, labels, [*notes, note])
    if (is_off := np.abs(coordinates) > [360, 90]).any():
        row, axis = np.argwhere(is_off)[0]
        raise InputError(
            f"Column {quoted(table.names[numeric[axis]])} has {coordinates[row, axis]:g} in "
            f"{table.location(row)}, which is not on the globe. Give degrees, or call the columns "
            "x and y."
        )
    points = sphere_points(*np.radians(coordinates.T[::-1]))
    note = f"Distances are great circles in km, from {names}."
    distances = from_points(points, great_circle)
    return Cities(name, distances, coordinates, True, labels, [*notes, note])


def _is_matrix(square: NDArray[np.float64]) -> bool:
    return len(square) > 3 or not np.nan_to_num(square.diagonal()).any()


def _check_complete(
    table: Table, columns: list[int], numbers: NDArray[np.float64]
) -> NDArray[np.float64]:
    for column in columns:
        if column in table.text_cells:
            raise InputError(f"{table.describe_non_numeric(column)} Correct it.")
    if not np.isfinite(numbers).all():
        row, column = np.argwhere(~np.isfinite(numbers))[0]
        raise InputError(
            f"Column {quoted(table.names[columns[column]])} has no number in "
            f"{table.location(row)}. Fill it in, or remove the row."
        )
    return numbers
