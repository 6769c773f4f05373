"""Rows of text cells, and what each cell looks like."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from warpbreed.formats.limits import MOST_LINE_BYTES
from warpbreed.formats.missing import MARKS_AMONG_NUMBERS
from warpbreed.formats.notation import BOUND, PLAIN, TRUTHS, is_date, is_number

SPACES = " "
EMPTY, MARK, NUMBER, DATE, WORD = "_?1dw"
COMMENT = re.compile(r"\s*(#+|%+|//+|!+|;;? |\*+ |```)")
_LIMIT = re.compile(rf"(?:{BOUND}|~) ?(?:[-+\d.,eE]+|[A-Z]{{2,4}})")  # <2 mm may be a name
_LOOSE_BOUND = re.compile(rf"(?<!\S)({BOUND}) (?=[\d.])")  # as in < 0.01
RULE = re.compile(r":?[-=_+]{2,}:?")
_is_plain = re.compile(PLAIN).match  # most cells are, and it is quicker than `is_number`
_SPACED_CELL = re.compile(r""""((?:[^"]|"")*)"(?![^ \t])|'([^']*)'(?![^ \t])|([^ \t]+)""")


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_rows(text: str, delimiter: str, first_line: int = 1) -> Iterator[Row]:
    if delimiter == SPACES:
        for line, content in enumerate(text.removesuffix("\n").split("\n"), first_line):
            yield Row(line, _spaced_cells(content))
        return
    if csv.field_size_limit() < MOST_LINE_BYTES:
        csv.field_size_limit(MOST_LINE_BYTES)
    # A lone quote in a comment would swallow the lines below it.
    lines = (
        content.replace('"', "") if content[0] == "#" and content.count('"') % 2 else content
        for content in io.StringIO(text)
    )
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), first_line
    for cells in reader:
        yield Row(line, cells)
        line = first_line + reader.line_num


def _spaced_cells(line: str) -> list[str]:
    if "<" in line or ">" in line or not line.isascii():
        line = _LOOSE_BOUND.sub(r"\1", line)
    if '"' not in line and "'" not in line:
        return line.split() if line.isascii() else re.findall("[^ \t]+", line)
    return ["".join(parts).replace('""', '"') for parts in _SPACED_CELL.findall(line)]


def kind(cell: str) -> str:
    cell = cell.strip()
    if not cell:
        return EMPTY
    if _is_plain(cell) or is_number(cell) or (lowered := cell.lower()) in TRUTHS:
        return NUMBER
    if lowered in MARKS_AMONG_NUMBERS or _LIMIT.fullmatch(cell):
        return MARK
    return DATE if is_date(cell) else WORD


def filled_width(cells: list[str]) -> int:
    """Up to the last cell that holds something."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def is_comment(cells: list[str]) -> bool:
    """Spreadsheets' errors, such as #N/A, are not comments."""
    return bool(cells and COMMENT.match(cells[0])) and kind(cells[0]) == WORD
