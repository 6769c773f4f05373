"""Separates numbers that touch, as when a minus sign fills a column of fixed width."""

import re
from collections import Counter
from collections.abc import Sequence

from warpbreed.formats.notation import is_number
from warpbreed.formats.rows import NUMBER, Row, kind

_BEFORE_MINUS = re.compile(r"(?<=[\d.])(?=[-+][\d.])")
_LEADING_ZERO = re.compile(r"[-+]0\d")  # as in a date
_JUDGED_ROWS = 200


def separated_width(rows: Sequence[Row]) -> int | None:
    """The number of columns once touching numbers are apart. None where 1-5 is one cell."""
    judged = [cells for _, cells in rows[:_JUDGED_ROWS] if cells]
    apart = [_apart(cells) for cells in judged]
    widths = Counter(len(cells) for cells in apart if 2 * _number_count(cells) >= len(cells))
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    touching = [cells for cells, parts in zip(judged, apart, strict=True) if parts != cells]
    if not touching or any(len(cells) == width for cells in judged):
        return width
    # Every row has them, so they are ranges if names fit them, or if they are whole numbers.
    has_names = any(
        len(cells) == len(touching[0]) and not _number_count(_apart(cells)) for cells in judged
    )
    return width if not has_names and all("." in "".join(cells) for cells in touching) else None


def separated(rows: Sequence[Row], width: int | None) -> Sequence[Row]:
    """Only rows that this brings to `width` cells are changed."""
    if width is None:
        return rows
    return [
        Row(row.line, cells)
        if len(row.cells) < width and len(cells := _apart(row.cells)) == width
        else row
        for row in rows
    ]


def _apart(cells: list[str]) -> list[str]:
    result = []
    for cell in cells:
        parts = _BEFORE_MINUS.split(cell)
        is_numbers = len(parts) > 1 and all(map(is_number, parts))
        result += parts if is_numbers and not any(map(_LEADING_ZERO.match, parts)) else [cell]
    return result


def _number_count(cells: list[str]) -> int:
    return sum(kind(cell) == NUMBER for cell in cells)
