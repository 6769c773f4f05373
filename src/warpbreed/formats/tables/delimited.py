"""Reads delimited text. CleverCSV finds the delimiter, and Arrow parses regular blocks."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import clevercsv
import numpy as np
import pyarrow as pa
from pyarrow import csv

from warpbreed.errors import InputError
from warpbreed.formats.decoding import decode_chunks, line_blocks
from warpbreed.formats.source import require_shape
from warpbreed.formats.tables.body import BodyReader, RowBlock
from warpbreed.formats.tables.cells import COMMA, UNKNOWN, may_be_thousands, parse_cells
from warpbreed.formats.tables.notation import AMBIGUOUS_NA_MARKERS, is_number
from warpbreed.formats.tables.rows import split_rows
from warpbreed.formats.tables.table import ReadingOptions, Table

_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 1 << 14
_PADDING = re.compile(r"^ +| +$| *([,;|\t]) *|( ) +")
_SWISS_THOUSANDS = re.compile(r"(?<=\d)'(?=\d)")  # they would pass for quotes
_MAX_ARROW_COLUMNS = 2000  # Arrow's time grows faster than the number of columns
_GROUPED = re.compile(r"(?<!\S)[-+]?\d{1,3}(?:,\d{3})++(?:\.\d+)?(?!\S)")
_UNQUOTED_COMMA = re.compile(r'(?:[^",]++|"[^"]*+")*+,')


def read_delimited(source: str, chunks: Iterable[bytes], options: ReadingOptions) -> Table:
    """Read a table from chunks of text. Blocks after the first are parsed in threads."""
    notes: list[str] = []
    blocks = line_blocks(source, decode_chunks(source, chunks, options.encoding, notes))
    first, second = next(blocks), next(blocks, None)
    text = first.decode()
    delimiter = options.delimiter or find_delimiter(text)
    if options.may_be_one_column and not options.delimiter and splits_numbers(text, delimiter):
        delimiter = "\t"
    if '"' not in text and delimiter != " ":
        require_shape(source, 0, max(line.count(delimiter) + 1 for line in text.split("\n")))
    if not options.delimiter and delimiter == "," and " " in text:
        _require_plain_commas(source, text)
    head = list(split_rows(text, delimiter))
    body = BodyReader(source, head, delimiter, options)
    first_block = body.read(head[body.layout.start :], is_last=second is None)
    body.number_format = body.number_format._replace(decimals=first_block.cells.decimals)
    reader = _BlockReader(body, delimiter, first_block)

    def read_all(block: bytes | None) -> Iterator[RowBlock]:
        yield first_block
        line, threads = 1 + first.count(b"\n"), pa.cpu_count()
        waiting: deque[Future[RowBlock]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            while block is not None:
                following = next(blocks, None)
                waiting.append(pool.submit(reader.read, block, line, following is None))
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                block = following
                while waiting and (block is None or len(waiting) > threads):
                    yield waiting.popleft().result()

    return body.table(read_all(second), notes)


def find_delimiter(text: str) -> str:
    """Detect the delimiter from the last lines, without padding. The first may be titles."""
    lines = [line for line in text.rsplit("\n", 2 * _SAMPLE_LINES) if line and line[0] != "#"]
    lines = lines[-_SAMPLE_LINES:]
    length = _SAMPLE_CHARACTERS // max(1, len(lines))
    sample = "".join(_PADDING.sub(r"\1\2", line[:length]) + "\n" for line in lines)
    sample = _SWISS_THOUSANDS.sub("", sample)
    # Commas and spaces also occur in numbers, so prefer another delimiter that most lines have.
    marks = [mark for mark in "\t;|" if 2 * sum(mark in line for line in lines) > len(lines)]
    dialect = clevercsv.Detector().detect(sample, delimiters=marks or [",", " "])
    return (dialect and dialect.delimiter) or ","


def splits_numbers(text: str, delimiter: str) -> bool:
    """Whether the lines are single numbers, such as 2,5 or 25 %, below a single name."""
    lines = [line.strip() for line in text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]]
    lines = [line for line in lines if line]
    numbers = [line for line in lines if is_number(line)]
    if not numbers or not (top := lines.index(numbers[0])) or 2 * len(numbers) <= len(lines) - top:
        return False
    in_name, in_numbers = lines[top - 1].count(delimiter), max(n.count(delimiter) for n in numbers)
    return in_numbers > 0 and (in_name != in_numbers if delimiter == " " else not in_name)


def _require_plain_commas(source: str, text: str) -> None:
    """Raise if `8,506 3` may be 8506 and 3, or 8 and a text, and no line above shows which."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    ungrouped = ((line, _GROUPED.sub("", line)) for line in lines if " " in line)
    unclear = [line for line, rest in ungrouped if rest != line and not _UNQUOTED_COMMA.match(rest)]
    above = "".join(lines[: lines.index(unclear[0])][-1:]) if unclear else ""
    if 2 * len(unclear) > len(lines) and not _UNQUOTED_COMMA.match(above):
        raise InputError(
            f"In {source}, the commas of {unclear[0]!r:.60} may separate cells or thousands. Give "
            "--delimiter space, or --delimiter comma."
        )


class _BlockReader:
    """Parses the blocks after the first: with Arrow where it can, and else with `BodyReader`."""

    def __init__(self, body: BodyReader, delimiter: str, first_block: RowBlock) -> None:
        self._body, self._delimiter = body, delimiter
        cells = first_block.cells
        has_commas = cells.decimals == COMMA
        self._decimal = "," if has_commas.any() else "."
        self._is_text = has_commas != has_commas.any()
        self._is_text[cells.text_columns()] = True
        self._is_text |= body.options.keeps_text
        self._no_cells = parse_cells(cells.texts[:0], body.number_format)

    def read(self, data: bytes, line: int, is_last: bool) -> RowBlock:
        may_be_regular = not is_last and self._body.width <= _MAX_ARROW_COLUMNS
        if may_be_regular and (block := self._read_regular(data, line)):
            return block
        return self._body.read(list(split_rows(data.decode(), self._delimiter, line)), is_last)

    def _read_regular(self, data: bytes, line: int) -> RowBlock | None:
        """Parse with Arrow. Return None unless each line is a row, with numbers where expected."""
        body, fmt, is_text = self._body, self._body.number_format, self._is_text
        names = list(map(str, range(body.width)))
        types = [pa.large_string() if each else pa.float64() for each in is_text]
        try:
            columns = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=dict(zip(names, types, strict=True)),
                    null_values=[*fmt.missing, *AMBIGUOUS_NA_MARKERS],
                    decimal_point=self._decimal,
                ),
            ).columns
        except ValueError:
            return None
        count = len(columns[0])
        if b'"' in data and count != data.count(b"\n"):
            return None
        numbers, texts = np.empty((body.width, count)), np.flatnonzero(is_text)
        for i in np.flatnonzero(~is_text):
            numbers[i] = columns[i].to_numpy()
        is_undecided = ~is_text & (fmt.decimals == UNKNOWN) & (self._delimiter != ",")
        if is_undecided.any() and may_be_thousands(numbers[is_undecided]):
            return None
        cells, raw_cells = self._no_cells, None
        if len(texts):
            by_row = np.arange(len(texts) * count).reshape(len(texts), count).T.ravel()
            raw_cells = pa.concat_arrays([columns[i].combine_chunks() for i in texts]).take(by_row)
            cells = parse_cells(raw_cells, fmt._replace(decimals=fmt.decimals[texts]))
            numbers[texts] = cells.numbers.T
            rows, text_columns = np.divmod(cells.text_indices, len(texts))
            percent_rows, percent_columns = np.divmod(cells.percent_indices, len(texts))
            cells = cells._replace(
                percent_indices=percent_rows * body.width + texts[percent_columns],
                text_indices=rows * body.width + texts[text_columns],
                signs={int(texts[i]): each for i, each in cells.signs.items()},
                ambiguous={int(texts[i]): each for i, each in cells.ambiguous.items()},
            )
        # Empty rows, repeated headers and comments are left to `BodyReader`.
        if np.isnan(numbers[:, np.isnan(numbers[0])]).all(axis=0).any():
            return None
        if is_text[0] and (data[:1] == b"#" or b"\n#" in data):
            return None
        lines = np.arange(line, line + count)
        cells = cells._replace(numbers=np.ascontiguousarray(numbers.T))
        return RowBlock(cells, lines, {}, raw_cells if body.options.keeps_text else None)
