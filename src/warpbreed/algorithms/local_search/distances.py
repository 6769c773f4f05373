"""Distances between cities: a matrix, or points and a rule. The rules are TSPLIB's (Reinelt, 1995).

Each rule is plain Python, so that kernels and compiled fitness functions both call it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Array, Device
from warpbreed.errors import InputError

MAX_CITIES = 20_000
_MAX_VALUE = 1e100  # sums and squares stay finite
_TSPLIB_RADIUS, _EARTH_RADIUS = 6378.388, 6371.0088  # km
_CELLS_AT_ONCE = 1 << 22

DistanceRule = Callable[[Any, int, int], float]


# Checkpoints without a signature know a rule by a digest of its code and of the global names that
# it reads, so the rules must keep both.
def matrix_entry(matrix: Any, a: int, b: int) -> float:
    return float(np.float64(matrix[a, b]))


def _squared(points: Any, a: int, b: int) -> float:
    x, y, z = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
    return x * x + y * y + z * z


def straight(points: Any, a: int, b: int) -> float:
    return math.sqrt(_squared(points, a, b))


def rounded(points: Any, a: int, b: int) -> float:
    return float(math.floor(straight(points, a, b) + 0.5))


def rounded_up(points: Any, a: int, b: int) -> float:
    return float(math.ceil(straight(points, a, b)))


def pseudo_euclidean(points: Any, a: int, b: int) -> float:
    return float(math.ceil(math.sqrt(_squared(points, a, b) / 10.0)))


def _angle(points: Any, a: int, b: int) -> float:
    return 2.0 * math.asin(min(1.0, 0.5 * straight(points, a, b)))


def great_circle(points: Any, a: int, b: int) -> float:
    return _EARTH_RADIUS * _angle(points, a, b)


def geographical(points: Any, a: int, b: int) -> float:
    return float(math.floor(_TSPLIB_RADIUS * _angle(points, a, b) + 1.0))


# These names are part of the checkpoint format.
RULE_NAMES: dict[DistanceRule, str] = {
    matrix_entry: "looked_up",
    straight: "straight",
    rounded: "rounded",
    rounded_up: "rounded_up",
    pseudo_euclidean: "pseudo_euclidean",
    great_circle: "great_circle",
    geographical: "geographical",
}


def sphere_points(latitudes: NDArray[Any], longitudes: NDArray[Any]) -> NDArray[np.float64]:
    """Return points for `great_circle` and `geographical`, from angles in radians."""
    ring = np.cos(latitudes)
    return np.c_[ring * np.cos(longitudes), ring * np.sin(longitudes), np.sin(latitudes)]


class Neighbours(NamedTuple):
    """Each city's nearest cities and their distances, in a row from the nearest on."""

    cities: Array
    distances: Array


@dataclass(frozen=True, eq=False, repr=False)
class Distances:
    """The distances between cities: a matrix, or points with a rule that measures them."""

    table: NDArray[Any]  # a matrix, or points in three dimensions
    rule: DistanceRule = matrix_entry

    def __len__(self) -> int:
        return len(self.table)

    def _signature_parts(self, _value_of: Callable[[Any], Any]) -> object:
        return RULE_NAMES[self.rule], self.table

    def __repr__(self) -> str:
        return "[...]"

    @cached_property
    def is_symmetric(self) -> bool:
        return self.rule is not matrix_entry or np.array_equal(self.table, self.table.T)

    def length(self, tour: NDArray[Any]) -> float:
        legs = zip(np.roll(tour, 1).tolist(), tour.tolist(), strict=True)
        return math.fsum(self.rule(self.table, a, b) for a, b in legs if a != b)

    def neighbours(self, device: Device, table: Array, count: int, incoming: bool) -> Neighbours:
        """Find the cities that are nearest to go to, or to come from. `table` is on the device."""
        count, rule = min(count, len(self) - 1), self.rule
        cities = device.upload(self._nearest(count, incoming).astype(np.int32))
        found = Neighbours(cities, device.empty(cities.shape, np.float64))

        def measure(city: int, table: Any, found: Neighbours, incoming: int) -> None:
            for column in range(found.cities.shape[1]):
                other = np.int64(found.cities[city, column])
                a, b = (other, city) if incoming else (city, other)
                found.distances[city, column] = rule(table, a, b)  # type: ignore[arg-type]

        device.launch(measure, range(len(self)), table, found, incoming)
        return found

    def _nearest(self, count: int, incoming: bool) -> NDArray[np.intp]:
        size, itself = len(self), np.arange(len(self))[:, None]
        if self.rule is matrix_entry:
            matrix, step = self.table.T if incoming else self.table, 1 + _CELLS_AT_ONCE // size
            blocks = (matrix[first : first + step] for first in range(0, size, step))
            near = np.vstack([_lowest(block, count + 1) for block in blocks])
        else:
            from scipy.spatial import KDTree

            near = KDTree(self.table).query(self.table, range(1, count + 2))[1]
        # Among cities in the same place, a city need not be its own first neighbour.
        return np.take_along_axis(near, np.argsort(near == itself, 1, "stable"), 1)[:, :count]


def _lowest(rows: NDArray[Any], count: int) -> NDArray[np.intp]:
    columns = np.sort(np.argpartition(rows, count - 1, 1)[:, :count])
    order = np.argsort(np.take_along_axis(rows, columns, 1), 1, "stable")
    return np.take_along_axis(columns, order, 1)


def align_columns(values: Any) -> Any:
    """If a data frame's rows and columns have the same names, order the columns as the rows."""
    if not (hasattr(values, "columns") and hasattr(values, "iloc")):
        return values
    rows, columns = (list(map(str, names)) for names in (values.index, values.columns))
    indexes = {name: at for at, name in enumerate(columns)}
    if rows == columns or len(indexes) != len(rows) or sorted(rows) != sorted(columns):
        return values
    return values.iloc[:, [indexes[name] for name in rows]]


def as_float_array(name: str, values: Any) -> NDArray[np.float64]:
    try:
        return np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a table of numbers, not {values!r:.60}.") from None


def check_finite(name: str, table: NDArray[np.float64], advice: str = "Give a number.") -> None:
    if not (is_usable := np.abs(table) < _MAX_VALUE).all():
        row, column = np.unravel_index(is_usable.argmin(), table.shape)
        raise InputError(f"{name} has {table[row, column]} at [{row}, {column}]. {advice}")


def check_square_matrix(name: str, values: Any, max_rows: int) -> NDArray[np.float64]:
    matrix = as_float_array(name, align_columns(values))
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not matrix.size:
        raise InputError(f"{name} must be a square matrix, but its shape is {matrix.shape}.")
    if len(matrix) > max_rows:
        raise InputError(f"{name} has {len(matrix):,} rows. The limit is {max_rows:,}.")
    return matrix


def from_matrix(values: Any) -> Distances:
    """Check a user's matrix of distances. Its diagonal is ignored."""
    if isinstance(values, Distances):
        return values
    matrix = check_square_matrix("distances", values, MAX_CITIES)
    np.fill_diagonal(matrix, 0)
    check_finite("distances", matrix, "For a missing road, give a large number such as 1e9.")
    with np.errstate(over="ignore"):
        narrow = matrix.astype(np.float32)
    return Distances(narrow if np.array_equal(narrow, matrix) else matrix)


def from_points(points: NDArray[np.float64], rule: DistanceRule = straight) -> Distances:
    if len(points) > MAX_CITIES:
        raise InputError(f"There are {len(points):,} cities. The limit is {MAX_CITIES:,}.")
    check_finite("The table of coordinates", points)
    return Distances(np.pad(points, ((0, 0), (0, 3 - points.shape[1]))), rule)
