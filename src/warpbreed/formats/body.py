"""Reads the rows below the header, a block at a time, and joins the blocks into a table."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.cells import DECIMALS, Cells, Doubt, Style, read_cells
from warpbreed.formats.footer import footer_start
from warpbreed.formats.header import find_layout
from warpbreed.formats.limits import require_shape
from warpbreed.formats.missing import MARKS, marked_numbers
from warpbreed.formats.names import abridged, column_names, counted, shown
from warpbreed.formats.reading_options import ReadingOptions
from warpbreed.formats.rows import SPACES, Row, filled_width, is_comment
from warpbreed.formats.settling import settle_percentages, settle_words
from warpbreed.formats.table import Table

_JUDGED_ROWS = 2000
_FEWEST_SUMMED_ROWS = 4
# Why a line is not read as it stands.
_FOOTER = "Skipped {} below the table"
_COMMENT = "Skipped {} of comment among the rows"
_HEADER = "Skipped {} that repeated the header"
_SHORT = "Read {} as missing, since too few cells do not show which column lacks one"


class Block(NamedTuple):
    cells: Cells
    lines: NDArray[np.int64]
    skipped: dict[str, list[int]]
    written: pa.Array | None = None


class Body:
    def __init__(
        self, source: str, head: Sequence[Row], delimiter: str | None, options: ReadingOptions
    ) -> None:
        """`head` holds the first rows of the file. A workbook has no delimiter."""
        self.source, self.options = source, options
        self.line_word = "row" if delimiter is None else "line"
        require_shape(source, 0, max((len(row.cells) for row in head), default=0))
        judged = head[: _JUDGED_ROWS + (options.header or 0)]
        self.layout = find_layout(judged, delimiter == SPACES, options.header)
        labels, _, start, self.shape = self.layout
        self.width = max(self.shape.width, filled_width(labels or []))
        if not self.width:
            raise InputError(f"{source} is empty. It needs rows of numbers.")
        if labels and len(labels) <= max(self.shape.used, default=0):
            self.width = len(labels)  # so that the surplus is reported
        self._above = [row for row in head[:start] if filled_width(row.cells)]
        decimals = np.full(self.width, DECIMALS[options.decimal], np.int8)
        self.style = Style(decimals, [*MARKS, *options.missing], delimiter)

    def read(self, rows: Sequence[Row], is_last: bool) -> Block:
        end = footer_start(rows, self.shape) if is_last else len(rows)
        skipped = {_FOOTER: [line for line, cells in rows[end:] if filled_width(cells)]}
        kept, lines, labels = [], [], self.layout.labels
        for line, cells in rows[:end]:
            first = cells[0].lstrip()[:1] if cells else ""
            if len(cells) != self.width or first in "#%/!" or cells == labels:
                if not filled_width(cells) and (self.width > 1 or not cells):
                    continue
                cells, remark = self._mended(line, cells)
                if remark:
                    skipped.setdefault(remark, []).append(line)
            if cells:
                kept.append(cells)
                lines.append(line)
        texts = pa.array(list(itertools.chain.from_iterable(kept)), pa.large_string())
        written = texts if self.options.keeps_text else None
        return Block(read_cells(texts, self.style), np.array(lines, np.int64), skipped, written)

    def _mended(self, line: int, cells: list[str]) -> tuple[list[str], str | None]:
        shape, width = self.shape, self.width
        if cells == self.layout.labels:
            return [], _HEADER
        if is_comment(cells) and (0 in shape.numeric or not shape.is_data(["_", *cells[1:]])):
            return [], _COMMENT
        if len(cells) < width and shape.is_spaced:
            return [""] * width, _SHORT
        if filled_width(cells) > width and not cells[width].lstrip().startswith("#"):
            if shape.is_spaced and width - 1 not in shape.numeric:
                return [*cells[: width - 1], " ".join(cells[width - 1 :])], None
            filled = [cell for cell in cells if cell.strip()]
            if self.style.delimiter == "\t" and len(filled) == width:  # tabs that align
                return filled, None
            raise InputError(
                f"{self.source} has {filled_width(cells)} cells in line {line}, but "
                f"{counted(width, 'column')}. Put quotes round a cell that holds the delimiter, "
                "or give --delimiter or --header."
            )
        if any("\n" in cell and cell.count(self.style.delimiter or "\0") for cell in cells):
            raise InputError(f"{self.source} opens a quote in line {line}. Close or remove it.")
        return cells[:width] + [""] * (width - len(cells)), None

    def table(self, blocks: Iterable[Block], notes: list[str]) -> Table:
        parts, count = [], 0
        doubts: dict[int, Doubt] = {}
        signs: dict[int, str] = {}
        skipped: dict[str, list[int]] = {}
        places, percent_places = [], []
        for block in blocks:
            cells = block.cells
            for column, doubt in cells.doubts.items():
                doubts.setdefault(column, doubt._replace(row=doubt.row + count))
            for column, found in cells.signs.items():
                signs[column] = "".join(dict.fromkeys(signs.get(column, "") + found))
            for remark, lines in block.skipped.items():
                skipped.setdefault(remark, []).extend(lines)
            places.append(cells.word_places + count * self.width)
            percent_places.append(cells.percent_places + count * self.width)
            count += len(block.lines)
            require_shape(self.source, count, self.width)
            parts.append(block)
        if not count:
            raise InputError(
                f"{self.source} has column names but no rows. Add the data below them, or give "
                "--header 0 if it has no names."
            )
        row_lines = np.concatenate([block.lines for block in parts])
        texts = pa.concat_arrays([block.cells.words for block in parts])
        written = None
        if self.options.keeps_text:
            written = pa.chunked_array([block.written for block in parts])
        decimal = self.options.decimal or parts[0].cells.decimal
        numbers = _joined(parts, count, self.width)
        for mark in marked_numbers(self.options.missing):
            numbers[numbers == mark] = np.nan
        labels = (self.layout.labels or [])[: self.width]
        labels = [" ".join(label.split("\n")).strip() for label in labels]
        labels += [""] * (self.width - len(labels))
        table = Table(self.source, labels, numbers, {}, row_lines, self.line_word)
        table.has_header = self.layout.labels is not None
        table.doubts, table.signs, table.written = doubts, signs, written
        table.delimiter, table.decimal = self.style.delimiter, decimal
        settle_words(table, np.concatenate(places), texts)
        settle_percentages(table, np.concatenate(percent_places))
        _drop_blank_columns(table)
        if _ends_in_sums(table):
            skipped.setdefault(_FOOTER, []).insert(0, int(row_lines[-1]))
            _drop_last_row(table)
        table.index_width = next((at for at, name in enumerate(table.names) if name), 0)
        table.names = column_names(table.names)
        table.notes = notes + self._header_notes(table)
        for remark, lines in skipped.items():
            if lines:
                where = f"{self.line_word}{'s' * (len(lines) > 1)}"
                listing = abridged(list(map(str, lines[:5])), len(lines), 5)
                table.notes.append(
                    f"{remark.format(counted(len(lines), self.line_word))}: {where} {listing}."
                )
        return table

    def _header_notes(self, table: Table) -> list[str]:
        line, word = self.layout.header_line, self.line_word
        others = [row for row in self._above if row.line != line]
        skipped = ""
        if others:
            text = " ".join(filter(None, others[-1].cells[:20]))
            skipped = f"Skipped {counted(len(others), word)} above the data, ending {shown(text)}. "
        if self.options.header is not None:
            return []
        if line is None:
            return [
                f"{skipped}Found no column names, so the columns are x0 to x{len(table.names) - 1}."
                f" If a {word} holds names, give its number with --header."
            ]
        if others or not any(map(str.isalpha, "".join(table.names[1:100] or table.names))):
            return [f"{skipped}The names are those in {word} {line}; --header picks another."]
        return []


def _joined(blocks: list[Block], rows: int, width: int) -> NDArray[np.float64]:
    """It empties the list as it goes, so that the numbers are never held twice."""
    numbers = np.empty((rows, width))
    while blocks:
        part = blocks.pop().cells.numbers
        numbers[rows - len(part) : rows] = part
        rows -= len(part)
    return numbers


def _drop_blank_columns(table: Table) -> None:
    """Those with neither a name nor a value."""
    unnamed = [at for at, name in enumerate(table.names) if not name and at not in table.words]
    blank = [at for at in unnamed if np.isnan(table.numbers[0, at])]
    blank = [at for at in blank if np.isnan(table.numbers[:, at]).all()]
    if not blank or len(blank) == len(table.names):
        return
    kept = np.delete(np.arange(len(table.names)), blank)
    moved = {old: new for new, old in enumerate(kept.tolist())}
    if table.written is not None:
        starts = np.arange(len(table.lines))[:, None] * len(table.names)
        table.written = table.written.take((starts + kept).ravel())
    table.names, table.numbers = [table.names[at] for at in moved], table.numbers.take(kept, 1)
    table.words = {moved[at]: each for at, each in table.words.items()}
    table.logical = {moved[at] for at in table.logical}
    table.doubts = {moved[at]: each for at, each in table.doubts.items() if at in moved}
    table.signs = {moved[at]: each for at, each in table.signs.items() if at in moved}


def _ends_in_sums(table: Table) -> bool:
    """Totals with no label, or with one in a language that the footer's words lack."""
    last, rest = table.numbers[-1], table.numbers[:-1]
    summed = np.flatnonzero(np.isfinite(last) & (last != 0))[:8]
    if len(rest) < _FEWEST_SUMMED_ROWS or len(summed) < 2 - np.isnan(last[0]):
        return False
    with np.errstate(all="ignore"):
        return all(
            np.isclose(np.nansum(rest[:, at]), last[at], 1e-6, 0)
            and np.count_nonzero(rest[:, at]) >= _FEWEST_SUMMED_ROWS
            for at in summed
        )


def _drop_last_row(table: Table) -> None:
    table.numbers, table.lines = table.numbers[:-1], table.lines[:-1]
    for column, (rows, texts) in list(table.words.items()):
        if rows[-1] == len(table.lines):
            table.words[column] = type(table.words[column])(rows[:-1], texts[:-1])
            if len(rows) == 1:
                del table.words[column]
    if table.written is not None:
        table.written = table.written[: table.numbers.size]
