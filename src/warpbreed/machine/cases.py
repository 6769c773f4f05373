"""Fitness cases, and their layout in tiles: the rows that one instruction works on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

# The columns of a tile.
WEIGHT, TARGET, FIRST_FEATURE = range(3)


class Cases(NamedTuple):
    """The rows that programs are scored on.

    For Boolean cases the arrays hold words of bits, and the weights are masks.
    """

    features: NDArray[Any]  # (rows, columns)
    target: NDArray[Any]
    weights: NDArray[Any] | None = None
    scales: NDArray[Any] | None = None  # programs see each column divided by its scale


def total_weight(cases: Cases) -> float:
    return float(len(cases.target) if cases.weights is None else cases.weights.sum())


def tiled(cases: Cases, tile_rows: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return an array of (tiles, columns, rows of a tile).

    The last tile is filled up with copies of the last row that weigh nothing. Zeros would not do:
    they could make an output NaN.
    """
    rows, columns = cases.features.shape
    tiles = np.empty((-(-rows // tile_rows), FIRST_FEATURE + columns, tile_rows), dtype)
    full, rest = divmod(rows, tile_rows)
    by_row = tiles.transpose(0, 2, 1)

    divide = np.floor_divide if tiles.dtype.kind == "u" else np.divide

    def copy_rows(values: NDArray[Any], into: NDArray[Any], scales: Any = 1) -> None:
        head, tail = np.split(values, [rows - rest])
        divide(head.reshape(full, tile_rows, *values.shape[1:]), scales, out=into[:full])
        if rest:
            divide(tail, scales, out=into[-1, :rest])
            into[-1, rest:] = into[-1, rest - 1]

    unit_weight = np.iinfo(tiles.dtype).max if tiles.dtype.kind == "u" else 1
    weights = np.full(rows, unit_weight, dtype) if cases.weights is None else cases.weights
    copy_rows(weights, by_row[..., WEIGHT])
    copy_rows(cases.target, by_row[..., TARGET])
    scales = 1 if cases.scales is None else cases.scales
    copy_rows(cases.features, by_row[..., FIRST_FEATURE:], scales)
    if rest:
        tiles[-1, WEIGHT, rest:] = 0
    return tiles
