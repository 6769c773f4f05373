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
    on_a_sphere,
)
from warpbreed.errors import InputError
from warpbreed.formats.columns.checks import notation_notes
from warpbreed.formats.columns.column_types import Role, column_roles
from warpbreed.formats.tables.table import Table
from warpbreed.text import Finder, listed, shown

_UNIT = r"(?:[\W_].*)?"
_LONGITUDE, _LATITUDE = (
    re.compile(rf"(?i:lon|long|lng|longitude){_UNIT}"),
    re.compile(rf"(?i:lat|latitude){_UNIT}"),
)
_AXES = [re.compile(rf"(?i:{names}){_UNIT}") for names in ("x|easting", "y|northing", "z")]


class Cities(NamedTuple):
    name: str
    distances: Distances
    places: NDArray[np.float64] | None = None  # x and y, for a picture
    is_map: bool = False  # those are longitudes and latitudes
    labels: list[str] | None = None
    notes: Sequence[str] = ()  # how the table was read; the last says what the distances are


def cities_in(table: Table, name: str, columns: list[str] | None = None) -> Cities:
    """`columns` are x and y, with or without z; or a longitude and a latitude in any order."""
    roles, (rows, width) = column_roles(table), table.numbers.shape
    if not rows:
        raise InputError(f"{table.source} has no cities. Give a row for each.")
    named = [at for at, role in roles.items() if at in table.words and role is not Role.STRAY_WORDS]
    labels = [label or "" for label in table.labels(named[0])] if named else None
    numeric = [at for at in range(width) if roles.get(at, Role.STRAY_WORDS) is Role.STRAY_WORDS]
    if columns:
        finder = Finder(table.names)
        if absent := [column for column in columns if finder.find(column) is None]:
            raise finder.absence(table.source, absent)
        numeric = [finder.find(column) or 0 for column in columns]

    def like(pattern: re.Pattern[str]) -> list[int]:
        return [at for at in numeric if pattern.fullmatch(table.names[at])]

    if is_map := len(like(_LONGITUDE)) == len(like(_LATITUDE)) == 1:
        numeric = like(_LONGITUDE) + like(_LATITUDE)
    elif not columns and len(like(_AXES[0])) == len(like(_AXES[1])) == 1:
        numeric = [at for axis in _AXES for at in like(axis)[:1]]
    elif not columns and len(numeric) == rows and _is_matrix(table.numbers[:, numeric]):
        notes = [*table.notes, *notation_notes(table, numeric), "It is a matrix of distances."]
        by_name = {table.names[at]: at for at in numeric}
        if labels and sorted(labels) == sorted(by_name):
            numeric = [by_name[label] for label in labels]
        np.fill_diagonal(matrix := table.numbers[:, numeric], 0)
        return Cities(
            name, from_matrix(_complete(table, numeric, matrix)), None, False, labels, notes
        )
    elif not columns and len(numeric) == 3 and (np.diff(table.numbers[:, numeric[0]]) == 1).all():
        numeric = numeric[1:]
    elif len(numeric) not in ((2, 3) if columns else (2,)):
        raise InputError(
            f"It is not clear which columns of {table.source} are coordinates. It has "
            f"{listed(table.names)}. Name two or three with --columns, or call them x and y, or "
            "latitude and longitude."
        )
    notes = [*table.notes, *notation_notes(table, numeric)]
    places = _complete(table, numeric, table.numbers[:, numeric])
    names = listed([table.names[at] for at in numeric])
    if not is_map:
        note = f"Distances are straight lines in {names}."
        return Cities(name, from_points(places), places[:, :2], False, labels, [*notes, note])
    if (is_off := np.abs(places) > [360, 90]).any():
        row, axis = np.argwhere(is_off)[0]
        raise InputError(
            f"Column {shown(table.names[numeric[axis]])} has {places[row, axis]:g} in "
            f"{table.place(row)}, which is not on the globe. Give degrees, or call the columns x "
            "and y."
        )
    points = on_a_sphere(*np.radians(places.T[::-1]))
    note = f"Distances are great circles in km, from {names}."
    return Cities(name, from_points(points, great_circle), places, True, labels, [*notes, note])


def _is_matrix(square: NDArray[np.float64]) -> bool:
    return len(square) > 3 or not np.nan_to_num(square.diagonal()).any()


def _complete(
    table: Table, columns: list[int], numbers: NDArray[np.float64]
) -> NDArray[np.float64]:
    for column in columns:
        if column in table.words:
            raise InputError(f"{table.stray(column)} Correct it.")
    if not np.isfinite(numbers).all():
        row, column = np.argwhere(~np.isfinite(numbers))[0]
        raise InputError(
            f"Column {shown(table.names[columns[column]])} has no number in {table.place(row)}. "
            "Fill it in, or remove the row."
        )
    return numbers
