"""Reads a table from a file of any format, which is detected from its first bytes."""

import io
import itertools
from pathlib import Path
from typing import IO

from warpbreed.errors import InputError
from warpbreed.formats.source import (
    MAX_WORKBOOK_BYTES,
    open_source,
    read_chunks,
    require_size,
    source_name,
)
from warpbreed.formats.tables.columnar import COLUMNAR_MAGIC, read_columnar
from warpbreed.formats.tables.delimited import read_delimited
from warpbreed.formats.tables.table import ReadingOptions, Table

_WORKBOOK_MAGIC = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


def read_table(path: Path, options: ReadingOptions | None = None) -> Table:
    """Read a table from a file, or from standard input if the path is `-`."""
    with open_source(path) as file:
        return parse_table(source_name(path), file, options or ReadingOptions())


def parse_table(source: str, file: IO[bytes], options: ReadingOptions) -> Table:
    """Read a table from an open file. `source` names it in messages."""
    table = _parse_any_format(source, file, options)
    table.date_order = options.date_order
    return table


def _parse_any_format(source: str, file: IO[bytes], options: ReadingOptions) -> Table:
    if file.read(8).startswith(COLUMNAR_MAGIC):
        return read_columnar(source, file, options)
    file.seek(0)
    rest = read_chunks(source, file)
    first = next(rest, b"")
    content = itertools.chain([first], rest)
    if first.startswith(COLUMNAR_MAGIC):
        return read_columnar(source, io.BytesIO(b"".join(content)), options)
    if first.startswith(_WORKBOOK_MAGIC):
        from warpbreed.formats.tables.workbook import read_workbook

        whole = io.BytesIO()
        for chunk in content:
            whole.write(chunk)
            require_size(source, whole.tell(), whole.tell(), MAX_WORKBOOK_BYTES)
        return read_workbook(source, whole.getvalue(), options)
    if options.sheet is not None:
        raise InputError(f"{source} is not a workbook, so it has no sheets. Omit --sheet.")
    return read_delimited(source, content, options)
