"""Finds the totals and remarks below a table."""

import re
from collections.abc import Sequence

from warpbreed.formats.tables.notation import MISSING, NUMBER, TEXT
from warpbreed.formats.tables.rows import BodyShape, Row, cell_kinds, filled_width, is_comment

_MAX_ROWS = 200
_SUMMARY_WORDS = (
    r"(?:grand |sub-?)?totals?|totale|totaal|sums?|summe|gesamt|means?|averages?|avg|mittelwert"
    r"|moyenne|median|std\.? ?(?:dev\.?)?|stdev|sd|sem|standard (?:deviation|error)|variance"
    r"|min(?:imum)?|max(?:imum)?|count|合计|合計"
)
_SUMMARY = re.compile(rf"(?i)(?:{_SUMMARY_WORDS})(?: \(.*\))?:?|total .*|.*[^\W\d].*:")
_EXTREME = re.compile("(?i)min|max|median")
# Among other words, as in "Mean of A". The pattern suits both Python and Arrow.
SUMMARY_LABEL = rf"(?i)(?:^|[^a-z])(?:{_SUMMARY_WORDS})(?:[^a-z]|$)"
is_summary_label = re.compile(rf"(?i)\W*(?:{_SUMMARY_WORDS})\W*").fullmatch  # such as "<- average"


def footer_start(rows: Sequence[Row], shape: BodyShape) -> int:
    """Return the index of the footer's first row. A row with a bad cell stays, to be reported."""
    start = len(rows)
    for i in reversed(range(max(0, len(rows) - _MAX_ROWS), len(rows))):
        cells = rows[i].cells
        is_apart = i > 0 and not filled_width(rows[i - 1].cells)
        if not filled_width(cells) or _is_footer(cells, shape, is_apart):
            start = i
        elif shape.is_data(cells) or TEXT not in cell_kinds(cells)[:1]:
            break
    return start


def _is_footer(cells: list[str], shape: BodyShape, is_apart: bool) -> bool:
    found, all_kinds = shape.numeric_kinds(cells), cell_kinds(cells)
    filled = [cell.strip() for cell in cells[: len(all_kinds)] if cell.strip()]
    if TEXT not in all_kinds or not filled:
        return len(cells) == 1 < shape.width and NUMBER not in all_kinds
    # Beside a row of data, "max" may only point at the largest value.
    if any(
        i not in shape.used and is_summary_label(cell) and (is_apart or not _EXTREME.search(cell))
        for i, cell in enumerate(cells[: len(all_kinds)])
    ):
        return True
    if not shape.fits(cells):
        if not is_apart and re.fullmatch(r"[-+.,\d]*\d[-+.,\deE]*", "".join(filled)):
            return False  # numbers that have run together
        return (
            is_comment(cells)
            or bool(re.search(SUMMARY_LABEL, " ".join(cells[shape.width :])))
            or all_kinds.lstrip("_")[0] != NUMBER
            or (shape.is_spaced and all_kinds.count(TEXT) >= all_kinds.count(NUMBER))
        )
    if _SUMMARY.fullmatch(filled[0]):
        is_value = sum(filled[0] in map(str.strip, row[:4]) for row in shape.typical) > 1
        return not is_value
    if NUMBER in found or MISSING in found or not shape.numeric:
        is_short = len(filled) < len(shape.used)
        return is_apart and 0 in shape.numeric and all_kinds[0] == TEXT and is_short
    if shape.width == 1:
        return is_apart or " " in filled[0]
    is_remark = len(filled) == 1 and " " in filled[0]
    return is_apart or TEXT in found or (is_remark and not shape.has_familiar_text(cells))
