"""Finds the notes, or a smaller table, that stand beside a table."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.tables.footer import is_summary_label
from warpbreed.formats.tables.notation import EMPTY, NUMBER, TEXT, cell_kind
from warpbreed.formats.tables.rows import Row, filled_width, is_comment

_MAX_COLUMNS = 256
_MAX_HEADER_ROWS = 3
_MIN_DATA_RUN = 8
_FILLED_FRACTION = 0.9  # of the rows, for columns that belong to the table


def side_columns(source: str, rows: Sequence[Row], row_noun: str) -> list[int]:
    """Return the columns of notes: short ones past an empty column, and sparse, unnamed ones."""
    width = max((len(row.cells) for row in rows), default=0)
    is_full = all(len(cells) == width and all(map(str.strip, cells)) for _, cells in rows)
    if is_full or not 2 < width <= _MAX_COLUMNS:
        return []
    rows = [row for row in rows if filled_width(row.cells) and not is_comment(row.cells[:1])]
    width = max((filled_width(row.cells) for row in rows), default=0)
    padded = [(cells + [""] * width)[:width] for _, cells in rows]
    counts = (sum(map(bool, map(str.strip, column))) for column in zip(*padded, strict=True))
    if all(count > _FILLED_FRACTION * len(padded) for count in counts):
        return []
    kinds = np.array([list(map(cell_kind, cells)) for cells in padded])
    key = int((kinds == NUMBER).sum(axis=0).argmax())  # a column that is sure to be the table's
    filled = np.flatnonzero(kinds[:, key] != EMPTY).tolist()
    groups = groupby(filled, lambda i: kinds[i, key] != TEXT)
    runs = [list(run) for is_data, run in groups if is_data]
    enough = min(_MIN_DATA_RUN, max(map(len, runs), default=0))
    runs = [run for run in runs if len(run) >= enough]
    if enough < 2:
        return []
    first, last = runs[0][0], runs[-1][-1]
    top = max((i for i in filled if i < first), default=first)
    has_header = top < first
    is_used = (kinds[top : last + 1] != EMPTY).any(axis=0)
    blocks = [list(run) for used, run in groupby(range(width), is_used.__getitem__) if used]
    main = next(block for block in blocks if key in block)
    data_rows = first + np.flatnonzero((kinds[first : last + 1, main] != EMPTY).any(axis=1))
    data, names = kinds[data_rows], kinds[max(0, top + 1 - _MAX_HEADER_ROWS) : first]
    is_sparse = 2 * (data != EMPTY).sum(axis=0) < len(data)
    is_named = (names == TEXT).any(axis=0) | (not has_header)
    if (kinds[top, [i for i in main if not is_sparse[i]]] != TEXT).sum() > 1:
        is_named |= kinds[top] != EMPTY  # names may be numbers
    side: list[int] = []
    # A row that is longer than the header may have a delimiter in a cell, which is an error.
    if all(len(rows[i].cells) <= len(rows[top].cells) for i in data_rows):
        unnamed = [i for i in main if i > key and not is_named[i] and is_sparse[i:].all()]
        if main[-1] - 1 > key and is_sparse[main[-1] - 1] and _is_key_value(data[:, main[-2:]]):
            unnamed.append(main[-2])
        side += range(min(unnamed, default=width), main[-1] + 1)
    for block in blocks:
        if block is main or _is_in_table(data[:, block], kinds[top, block], is_named[block].all()):
            continue
        height = (data[:, block] == NUMBER).sum(axis=0)
        is_large = 2 * height >= len(data) if block[0] > key else height >= min(5, len(data) / 2)
        if is_large.sum() > 1:
            left, right = sorted([main[0] + 1, block[0] + 1])
            raise InputError(
                f"{source} has two tables side by side from {row_noun} {rows[top].line}, which "
                f"start in columns {left} and {right}. Delete one of them, or delete the empty "
                "column between them if they are one table."
            )
        side += block
    return sorted(side)


def _is_key_value(data: NDArray[np.str_]) -> bool:
    """Whether two columns hold a text and a number in their first rows, and nothing below."""
    pairs = [pair for pair, _ in groupby(map("".join, data))]
    return pairs == [TEXT + NUMBER, EMPTY + EMPTY]


def _is_in_table(data: NDArray[np.str_], top: NDArray[np.str_], is_named: np.bool_) -> bool:
    """Whether columns beyond an empty one belong to the table, by the kinds of their cells."""
    is_filled = (data != EMPTY).any(axis=1)
    if is_filled.mean() >= _FILLED_FRACTION:
        is_key_value = TEXT + NUMBER in ("".join(top[:2]), "".join(data[0, :2]))  # "slope", 3.2
        return bool(is_named) or not is_key_value
    if not is_named:
        return False
    if not is_filled[: is_filled.sum()].all():  # values are missing here and there
        return bool(is_filled.mean() >= 0.5 or TEXT not in data)
    return bool(not is_filled.any() or (data.shape[1] == 1 and is_filled.mean() >= 0.5))


def blank_side_columns(
    rows: Sequence[Row], columns: Sequence[int], width: int = 0
) -> Sequence[Row]:
    """Empty these columns. In the first `width`, a lone label such as "Mean" stays."""
    if not columns:
        return rows
    side, result = set(columns), []
    for line, cells in rows:
        notes = [i for i in columns if i < len(cells) and cells[i].strip()]
        kept = ["" if i in side else cell for i, cell in enumerate(cells)]
        is_label = len(notes) == 1 and notes[0] < width and is_summary_label(cells[notes[0]])
        result.append(Row(line, cells if is_label and filled_width(kept) else kept))
    return result
