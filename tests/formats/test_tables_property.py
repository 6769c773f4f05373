"""Any table, written in any mixture of the forms that people save, reads back the same."""

import csv
import gzip
import io
from decimal import Decimal

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from warpbreed.errors import InputError
from warpbreed.formats.tables.read import read_table
from warpbreed.formats.tables.table import ReadingOptions

NAMES = ["x", "y", "N", "E", "lambda", "Mass (g)", "T °C", "Größe", "a,b", "p;q", 'say "z"', "%"]
EASTERN = ["温度", "скорость"]
LEVELS = ["iron", "red oak", "Süd", "a, b"]
TITLES = ["Results", "Run 12, second try", "# made by logger 2.1", "Exported on 3 May 2024", ""]
FOOTERS = ["Source: our own measurements", "# end", "Checked by A. Smith, 2024"]


@st.composite
def tables(draw):
    """Names, and columns of Decimal or of words, with None for a missing value."""
    names = draw(st.lists(st.sampled_from(NAMES + EASTERN), min_size=2, max_size=6, unique=True))
    rows, rng = draw(st.integers(4, 25)), np.random.default_rng(draw(st.integers(0, 999)))
    columns = []
    for _ in names:
        places, size = draw(st.sampled_from([0, 1, 2, 3, 6])), 10 ** draw(st.integers(1, 9))
        low = -size * draw(st.booleans())
        columns.append([Decimal(int(n)).scaleb(-places) for n in rng.integers(low, size, rows)])
    if len(names) > 2 and draw(st.booleans()):
        columns[draw(st.integers(0, len(names) - 1))] = [LEVELS[i % 4] for i in range(rows)]
    if draw(st.booleans()):
        draw(st.sampled_from(columns))[draw(st.integers(1, rows - 1))] = None
    return names, columns


@st.composite
def saved(draw, names, columns):
    """The file, the names to expect, and its decimal mark."""

    def maybe():
        return draw(st.integers(0, 3)) == 3

    def pick(*options):
        return draw(st.sampled_from(options))

    delimiter = pick(",", ";", "\t", " ", "|")
    is_spaced = delimiter == " "
    decimal = pick(".", ",") if delimiter in ";\t" else "."
    group = pick("," if decimal == "." else ".", "'", "\xa0") if maybe() else ""
    mark = pick("NA", "?", "n/a", "NaN", *[""] * (not is_spaced))

    def text(cell):
        if isinstance(cell, Decimal):
            return f"{cell:,f}".translate({ord(","): group, ord("."): decimal})
        return mark if cell is None else cell

    rows = [list(map(text, row)) for row in zip(*columns, strict=True)]
    has_header = not maybe()
    if has_header and not is_spaced and maybe():
        rows = [["", *names], *([str(i), *row] for i, row in enumerate(rows))]
    elif has_header:
        rows = [names, *rows]
    padding, trailing = " " * maybe(), delimiter * 2 * maybe()
    lines = []
    for row in rows:
        line = io.StringIO()
        cells = [
            c if is_spaced or {'"', delimiter} & set(c) else padding + c + padding for c in row
        ]
        csv.writer(line, delimiter=delimiter, lineterminator="").writerow(cells)
        lines.append(padding * is_spaced + line.getvalue() + trailing)
    if maybe():
        lines.insert(draw(st.integers(1, len(lines))), pick("", delimiter * (len(names) - 1)))
    if has_header and maybe():
        lines[:0] = draw(st.lists(st.sampled_from(TITLES), max_size=3))
    if maybe():
        lines += ["", pick(*FOOTERS)]
    western = ["latin-1"] * set(names).isdisjoint(EASTERN)
    content = pick("\n", "\r\n", "\r").join([*lines, *[""] * maybe()])
    data = content.encode(pick("utf-8", "utf-8-sig", "utf-16", *western))
    expected = names if has_header else [f"x{i}" for i in range(len(names))]
    return gzip.compress(data) if maybe() else data, expected, decimal


@settings(max_examples=300)
@given(st.data())
def test_a_saved_table_reads_back_the_same(tmp_path, data):
    names, columns = data.draw(tables())
    content, names, decimal = data.draw(saved(names, columns))
    path = tmp_path / "table"
    path.write_bytes(content)
    delimiter = None
    try:  # where it is unclear the user is told, and a flag settles it
        table = read_table(path)
    except InputError as error:
        if "--delimiter space" not in str(error):
            raise
        table = read_table(path, ReadingOptions(delimiter=(delimiter := " ")))
    if table.ambiguous or (decimal == "," and table.decimal is None):  # 4.097 alone is a fraction
        table = read_table(path, ReadingOptions(decimal=decimal, delimiter=delimiter))
    first = table.index_width
    assert table.names[first:] == names
    for i, column in enumerate(columns, first):
        if isinstance(column[0], str):
            assert table.labels(i).tolist() == column
        else:
            assert i not in table.text_cells
            np.testing.assert_array_equal(table.numbers[:, i], np.array(column, float))


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'\n\n\n,,;\t "#%-.e\r\0é', "1", "2.5", "1,234", "x", "NA"])))
def test_any_text_is_read_or_refused(tmp_path, pieces):
    path = tmp_path / "table"
    path.write_bytes("".join(pieces).encode())
    try:
        table = read_table(path)
    except InputError:
        assume(False)
    assert table.numbers.shape == (len(table.lines), len(set(table.names)))
