"""Separates numbers that touch, because one of them fills a column of fixed width."""

import re
from collections import Counter
from collections.abc import Sequence

from warpbreed.formats.tables.notation import NUMBER, TEXT, cell_kind, is_number
from warpbreed.formats.tables.rows import Row

_BEFORE_SIGN = re.compile(r"(?<=[\d.])(?=[-+][\d.])")
_LEADING_ZERO = re.compile(r"[-+]0\d")  # as in a date
_DECIMAL = re.compile(r"[-+]?\d*\.(\d+)([eEdD][-+]\d\d)?")
_SAMPLE_ROWS = 200
_MAX_COLUMNS = 1000


class FixedWidth:
    """The columns of a table with spaces between its cells, as its first rows show them."""

    def __init__(self, rows: Sequence[Row]) -> None:
        sample = [cells for _, cells in rows[:_SAMPLE_ROWS] if 0 < len(cells) <= _MAX_COLUMNS]
        data = [(cells, parts) for cells in sample if _is_separated(parts := _split_signs(cells))]
        widths = Counter(len(parts) for _, parts in data)
        self._width = width = max(widths, key=widths.__getitem__, default=0)
        data = [(cells, parts) for cells, parts in data if len(parts) == width]
        if data and all(len(cells) != width for cells in sample):
            # Numbers touch in every row. They are ranges if they are whole, or if a header fits.
            names = (row for row in sample if NUMBER not in map(cell_kind, _split_signs(row)))
            if "." not in "".join(data[0][0]) or len(data[0][0]) in map(len, names):
                self._width = 0
        columns = zip(*(parts for _, parts in data), strict=True)
        self._line = re.compile(" ?".join(map(_column_pattern, columns)))

    def separate(self, rows: Sequence[Row]) -> list[Row]:
        """Split the touching numbers of each short row, if that gives it the right width."""
        return [self._split_row(row) if 0 < len(row.cells) < self._width else row for row in rows]

    def _split_row(self, row: Row) -> Row:
        if len(cells := _split_signs(row.cells)) == self._width:
            return Row(row.line, cells)
        match = self._line.fullmatch(" ".join(row.cells))
        return Row(row.line, list(match.groups())) if match else row


def _split_signs(cells: list[str]) -> list[str]:
    result: list[str] = []
    for cell in cells:
        parts = _BEFORE_SIGN.split(cell)
        is_numbers = len(parts) > 1 and all(map(is_number, parts))
        result += parts if is_numbers and not any(map(_LEADING_ZERO.match, parts)) else [cell]
    return result


def _is_separated(cells: list[str]) -> bool:
    """Whether cells are a row of data in which no numbers touch."""
    found = [cell_kind(cell) for cell in cells]
    texts = [cell for cell, each in zip(cells, found, strict=True) if each == TEXT]
    return 2 * found.count(NUMBER) >= len(cells) and not any(map(_DECIMAL.search, texts))


def _column_pattern(cells: tuple[str, ...]) -> str:
    """Return a column's pattern. Fixed decimals show where a number ends; stars mean overflow."""
    forms = {match and (len(match[1]), bool(match[2])) for match in map(_DECIMAL.fullmatch, cells)}
    if len(forms) > 1 or not (form := forms.pop()):
        return r"(?<!\S)(?>(\S+?)(?= |$|-\d+\.))"
    return rf"([-+]?\d*\.\d{{{form[0]}}}{'[eEdD][-+][0-9][0-9]' * form[1]}|\*++)"
