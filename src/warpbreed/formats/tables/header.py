"""Finds the column names and the first row of data, below any titles and comments."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from warpbreed.errors import InputError
from warpbreed.formats.tables import header_rows
from warpbreed.formats.tables.notation import DATE, EMPTY, MISSING, NUMBER, TEXT, cell_kind
from warpbreed.formats.tables.rows import (
    COMMENT,
    HORIZONTAL_RULE,
    BodyShape,
    Row,
    cell_kinds,
    filled_width,
    is_comment,
)
from warpbreed.text import quoted

_MIN_DATA_RUN = 8
_MAX_HEADER_ROWS = 6
_MIN_TABLE_ROWS = 3


class HeaderLayout(NamedTuple):
    """A table's column labels, where its data starts, and what its rows look like."""

    labels: list[str] | None
    header: list[Row]  # the rows that the labels come from
    start: int  # the first row below the header and its units
    shape: BodyShape


def find_layout(
    source: str, rows: Sequence[Row], is_spaced: bool, header_line: int | None, row_noun: str
) -> HeaderLayout:
    """Find the header among the first rows. `header_line` is the user's choice; 0 means none."""
    if header_line:
        return _given_layout(rows, is_spaced, header_line)
    shape = BodyShape(rows, is_spaced)
    filled = [i for i, row in enumerate(rows) if filled_width(row.cells)]
    plain = [i for i in filled if not is_comment(rows[i].cells)]
    if not plain:
        return HeaderLayout(None, [], len(rows), shape)
    is_data = {i: shape.is_data(rows[i].cells) for i in plain}
    runs = [list(run) for holds, run in groupby(plain, is_data.__getitem__) if holds]
    if not runs:  # there are no numbers to tell the header by
        top = next((i for i in plain if len(rows[i].cells) == shape.width), plain[0])
        if header_line == 0:
            return HeaderLayout(None, [], top, shape)
        return HeaderLayout(rows[top].cells, [rows[top]], top + 1, shape)
    enough = min(_MIN_DATA_RUN, max(map(len, runs)))
    first_data = next(run[0] for run in runs if len(run) >= enough)

    for i in (first_data - 1, first_data) if header_line is None else ():
        if i > 0 and (names := header_rows.numbered_names(rows[i - 1].cells, rows[i].cells, shape)):
            return HeaderLayout(names, list(rows[i - 1 : i + 1]), i + 1, shape)

    headers = [i for i in plain if i < first_data and _labels(rows[i].cells, shape)]
    if headers and header_line is None:
        last = _first_header(rows, headers, is_data, shape)
        above = sum(is_data[i] or _is_all_numbers(rows[i].cells) for i in plain if i < last)
        below = sum(is_data[i] for i in plain if i > last)
        is_table = headers[0] < last and 4 * above >= below
        if above >= _MIN_TABLE_ROWS and (is_table or is_data.get(last - 1)):
            line = rows[last].line
            raise InputError(
                f"{source} has {above} rows of numbers above the words in {row_noun} {line}. "
                f"Delete what is not the table, or give --header {line} to read it from there."
            )
        # Among spaces, a title may have as many words as there are columns.
        after = plain[plain.index(last) + 1]
        follows = is_data[after] or not any(cell[:1].isalpha() for cell in rows[after].cells)
        is_header = not is_spaced or follows or _could_be_rows(rows[last + 1 : first_data], shape)
        if is_header and not shape.resembles_data(rows[last].cells):
            return _header_layout(rows, last, shape)

    top = first_data
    for i in reversed([i for i in plain if i < first_data]):
        cells = rows[i].cells
        if is_data[i] or _is_flawed_data(cells, shape) or shape.resembles_data(cells):
            top = i
        elif not _follows_data(i, plain, is_data, cells):
            break
    if header_line is None:
        first = rows[top]
        above_top = [i for i in filled if i < top][-_MAX_HEADER_ROWS:]
        named = {i: labels for i in above_top if (labels := _loose_labels(rows[i].cells, shape))}
        is_unclear = not is_data[top] and shape.resembles_data(first.cells)
        may_be_names = not named if is_unclear else _has_numbers_for_names(first.cells, shape)
        if may_be_names:
            if is_unclear and not _has_rising_names(first.cells, shape):
                raise InputError(
                    f"In {source}, {row_noun} {first.line} may hold names, or data with a bad "
                    f"cell: {quoted(' '.join(first.cells[:20]))}. Give --header {first.line} if "
                    "they are names. If not, correct the cell, or give --header 0."
                )
            return HeaderLayout(first.cells, [first], top + 1, shape)
        if named:
            best = max(named, key=lambda i: (*header_rows.score(named[i], shape), i))
            return HeaderLayout(named[best], [rows[best]], top, shape)
    return HeaderLayout(None, [], top, shape)


def _first_header(
    rows: Sequence[Row], headers: list[int], is_data: dict[int, bool], shape: BodyShape
) -> int:
    """Pick the true header. Text below data and another header is a bad row or a repeat."""
    counts = list(accumulate(is_data.get(i, False) for i in range(headers[-1] + 1)))
    firsts = {tuple(rows[i].cells): i for i in reversed(headers)}
    for last, above in pairwise(reversed(headers)):
        cells, between = rows[last].cells, rows[above + 1 : last]
        is_unbroken = all(filled_width(row.cells) for row in between)
        is_within = counts[last] >= _MIN_TABLE_ROWS and is_unbroken
        if not (
            ((is_data.get(last - 1) or is_within) and _could_be_rows(between, shape))
            or (counts[last] > counts[firsts[tuple(cells)]])
            or shape.resembles_data(cells)
        ):
            return last
    return headers[0]


def _is_all_numbers(cells: list[str]) -> bool:
    found = cell_kinds(cells).replace(EMPTY, "")
    return len(found) > 1 and set(found) == {NUMBER}


def _follows_data(i: int, plain: list[int], is_data: dict[int, bool], cells: list[str]) -> bool:
    """Whether row `i` has data above it, and so is a bad row and not the end of a title."""
    needed = 1 if any(map(str.isdigit, cells[0])) else _MIN_TABLE_ROWS
    end = bisect_left(plain, i)
    before = plain[max(0, end - _MIN_TABLE_ROWS - needed) : end]
    return sum(is_data[each] for each in before) >= needed


def _header_layout(rows: Sequence[Row], last: int, shape: BodyShape) -> HeaderLayout:
    """Build the layout from `last`, the lowest row that could be names, and those beside it."""
    top, start = last, _below_units(rows, last + 1, shape)
    while top > max(0, last + 1 - _MAX_HEADER_ROWS):
        cells = rows[top - 1].cells
        if not filled_width(cells) or is_comment(cells):
            break
        top -= 1
    header = rows[top:start]
    labels = [_labels(row.cells, shape) for row in header]
    scores = {i: (*header_rows.score(cells, shape), i) for i, cells in enumerate(labels) if cells}
    options = [i for i in scores if top + i <= last]
    if len(shape.used) > 2:  # names stand above their units
        units = next((i for i in options[1:] if header_rows.is_units(header[i].cells)), options[-1])
        options = [i for i in options if i <= units]
    best = max(options, key=scores.__getitem__)
    parts = [cells or row.cells for cells, row in zip(labels, header, strict=True)]
    names, used = header_rows.join_names(parts, best, last - top, shape)
    return HeaderLayout(names, [header[i] for i in used], start, shape)


def _given_layout(rows: Sequence[Row], is_spaced: bool, line: int) -> HeaderLayout:
    i = next((i for i, row in enumerate(rows) if row.line == line), None)
    if i is None or not filled_width(rows[i].cells):
        raise InputError(f"--header is {line}, but that line is empty or too far down. Check it.")
    shape, cells = BodyShape(rows[i + 1 :] or rows[i:], is_spaced), rows[i].cells
    labels = _loose_labels(cells, shape) or _labels(cells, shape) or cells
    return HeaderLayout(labels, [rows[i]], _below_units(rows, i + 1, shape), shape)


def _labels(cells: list[str], shape: BodyShape) -> list[str] | None:
    """The row as column names, if it could be that."""
    if len(cells) == shape.width - 1 and _has_row_names(shape):
        cells = ["", *cells]
    if shape.is_spaced and len(cells) != shape.width:
        return None
    found = shape.numeric_kinds(cells)
    texts = found.count(TEXT) + found.count(DATE)
    needed = len(shape.numeric) - (not cells[0].strip())  # an index has no name
    if not texts or 2 * (texts + found.count(MISSING)) <= needed:
        return None
    is_rule = all(HORIZONTAL_RULE.fullmatch(cell.strip()) for cell in cells if cell.strip())
    is_lone_title = len(shape.used) > 2 and sum(map(bool, cells)) == 1
    is_bad_data = len(shape.numeric) <= 2 and shape.has_familiar_text(cells)
    return None if is_rule or is_lone_title or is_bad_data else cells


def _loose_labels(cells: list[str], shape: BodyShape) -> list[str] | None:
    """Names in a comment, or after a label such as "Data:", or split otherwise than the data."""
    first = cells[0].strip()
    is_percentage = first == "%" and len(cells) == shape.width
    if is_comment(cells) and not is_percentage and (marker := COMMENT.match(first)):
        rest = first[marker.end() :].strip()
        if not rest and (shape.is_spaced or len(cells) > shape.width):
            cells = cells[1:]
        elif rest and not rest.startswith("of ") and (shape.is_spaced or first[0] != "%"):
            cells = [rest, *cells[1:]]
    if len(cells) == shape.width + 1 and cells[0].endswith(":"):
        cells = cells[1:]
    line = " ".join(cells)
    with_units = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
    for option in (cells, with_units, re.split("[,;]", line)):
        if len(option) == shape.width and _labels(option, shape):
            return option
    return cells if cells and not shape.is_spaced and _labels(cells, shape) == cells else None


def _has_row_names(shape: BodyShape) -> bool:
    """Whether the first column holds row names, which R leaves out of the header."""
    first = [cells[0].strip() for cells in shape.typical]
    if len(first) < 2 or len(set(first)) < len(first):
        return False
    is_last_filled = any(cells[-1].strip() for cells in shape.typical)
    return is_last_filled and (0 not in shape.numeric or all(map(str.isdecimal, first)))


def _below_units(rows: Sequence[Row], start: int, shape: BodyShape) -> int:
    for i in range(start, min(len(rows), start + _MAX_HEADER_ROWS)):
        cells = rows[i].cells
        found = shape.numeric_kinds(cells)
        filled = [cell.strip() for cell in cells[:1000] if cell.strip()]
        if NUMBER in found or shape.has_familiar_text(cells) or shape.resembles_data(cells):
            break
        is_rule = all(
            cell == "-" or (len(cell) > 2 and HORIZONTAL_RULE.fullmatch(cell)) for cell in filled
        )
        if TEXT in found or (is_rule and (len(filled) > 1 or set(filled) - {"-"})):
            start = i + 1
    return start


def _could_be_rows(rows: Sequence[Row], shape: BodyShape) -> bool:
    """Whether these rows could all belong to the table."""
    return all(
        shape.fits(cells)
        or is_comment(cells)
        or set(cell_kinds(cells)) <= {NUMBER, MISSING}
        or all(HORIZONTAL_RULE.fullmatch(cell) for cell in cells)
        for _, cells in rows
    )


def _is_flawed_data(cells: list[str], shape: BodyShape) -> bool:
    """Whether a row fits, and has either only numbers and gaps, or a number and no gap."""
    found, has_no_text = shape.numeric_kinds(cells), not {TEXT, DATE} & set(cell_kinds(cells))
    return shape.fits(cells) and (has_no_text or (NUMBER in found and EMPTY not in found))


def _has_rising_names(cells: list[str], shape: BodyShape) -> bool:
    """Whether a row's numbers count upwards, as in `time,1,2,3`."""
    names = [cells[i].strip() for i in shape.numeric if i < len(cells)]
    names = [name for name in names if cell_kind(name) == NUMBER]
    if len(names) < 2 or not all(name.isdecimal() and len(name) < 19 for name in names):
        return False
    steps = [int(b) - int(a) for a, b in pairwise(names)]
    return steps == [1] or (len(steps) > 1 and min(steps) > 0)


def _has_numbers_for_names(cells: list[str], shape: BodyShape) -> bool:
    """Whether a row's numbers are names, such as years, wavelengths or pandas' 0, 1, 2."""
    if TEXT in shape.numeric_kinds(cells):
        return True
    columns = [i for i in shape.numeric if i < len(cells) and cells[i].strip()]
    below = [row for row in shape.typical if row is not cells]
    if len(below) < 3 or not all(cells[i].strip().isdecimal() for i in columns):
        return False
    if not cells[0].strip() and all(row[0].strip() for row in below):
        is_counting = [cells[i].strip() for i in columns] == list(map(str, range(len(columns))))
        if is_counting:
            return True
    steps = {int(b[:18]) - int(a[:18]) for a, b in pairwise(cells[i].strip() for i in columns)}
    if len(columns) < 3 or len(steps) > 1 or min(steps) <= 0:
        return False

    def is_unlike(i: int) -> bool:
        name, values = cells[i].strip(), [row[i].strip() for row in below]
        whole = [value for value in values if cell_kind(value) == NUMBER and value.isdecimal()]
        is_long = len(name) > 2 and all(len(value) != len(name) for value in whole)
        return is_long or (not whole and cells[columns[0]].strip() == "0")

    return all(map(is_unlike, columns))
