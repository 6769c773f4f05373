"""Decides what only a whole column can show: missing values, booleans and percentages."""

import re
import statistics
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warpbreed.formats.tables import notation
from warpbreed.formats.tables.cells import Ambiguity, AmbiguousCell
from warpbreed.formats.tables.notation import AMBIGUOUS_NA_MARKERS, NUMERIC_NA_MARKERS, is_in
from warpbreed.formats.tables.percentages import are_fractions, magnitude_range
from warpbreed.formats.tables.table import Table, TextCells

_CODE = re.compile("[A-Z]{2,5}")


def resolve_text_cells(
    table: Table, indices: NDArray[np.intp], texts: pa.Array, has_native_nulls: bool = False
) -> None:
    """Sort text cells into their columns. A column of TRUE and FALSE becomes numbers.

    `indices` are in the flattened numbers. If the source `has_native_nulls`, as a data frame does,
    no text in a column of text counts as missing.
    """
    if not len(indices):
        return
    numbers = table.numbers
    rows, columns = np.divmod(indices, numbers.shape[1])
    coded = texts.dictionary_encode()
    distinct, codes = coded.dictionary, coded.indices.to_numpy()
    lowered = pc.utf8_lower(distinct)

    def count(which: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.bincount(columns[which], minlength=numbers.shape[1])

    is_marker, is_bool = (
        is_in(lowered, NUMERIC_NA_MARKERS)[codes],
        is_in(lowered, notation.BOOLEANS)[codes],
    )
    number_count, text_count = np.count_nonzero(~np.isnan(numbers), axis=0), count(~is_marker)
    is_bool_column = (number_count == 0) & (count(is_bool) == text_count) & (text_count > 0)
    is_bool &= is_bool_column[columns]
    numbers[rows[is_bool], columns[is_bool]] = is_in(lowered, ["true"])[codes[is_bool]]
    table.boolean |= set(np.flatnonzero(is_bool_column).tolist())
    is_numeric = (number_count > 0) & (number_count >= text_count)
    is_missing = is_marker & (is_numeric | is_bool_column)[columns]
    if not has_native_nulls:
        is_missing |= (text_count == 0)[columns] & is_in(distinct, AMBIGUOUS_NA_MARKERS)[codes]
    used = set(texts.filter(is_missing).unique().to_pylist())
    kept = np.flatnonzero(~is_bool & ~is_missing)
    kept = kept[np.argsort(columns[kept], kind="stable")]
    rows, texts = rows[kept], texts.take(kept)
    found, starts, sizes = np.unique(columns[kept], return_index=True, return_counts=True)
    for column, start, size in zip(found.tolist(), starts.tolist(), sizes.tolist(), strict=True):
        table.text_cells[column] = TextCells(rows[start : start + size], texts.slice(start, size))
    if not has_native_nulls:
        for column in np.flatnonzero(
            (count(is_marker & ~is_missing) > 0) & (text_count > 0)
        ).tolist():
            _drop_na_markers(table, column, used)


def _drop_na_markers(table: Table, column: int, used: Collection[str]) -> None:
    """Drop the missing values of a text column. `used_markers` occur in numeric columns."""
    rows, texts = table.text_cells[column]
    value_counts = pc.value_counts(texts)
    counts = dict(zip(*(value_counts.field(i).to_pylist() for i in (0, 1)), strict=True))
    levels = {text: n for text, n in counts.items() if text.lower() not in NUMERIC_NA_MARKERS}
    missing = [
        marker
        for marker, count in counts.items()
        if marker not in levels and not _is_level(marker, count, levels, used)
    ]
    if missing:
        is_missing = is_in(texts, missing)
        first = int(is_missing.argmax())
        table.text_cells[column] = TextCells(rows[~is_missing], texts.filter(~is_missing))
        text = texts[first].as_py()
        table.ambiguous[column] = AmbiguousCell(int(rows[first]), text, np.nan, Ambiguity.MISSING)


def _is_level(marker: str, count: int, levels: Mapping[str, int], used: Collection[str]) -> bool:
    """Whether a marker is a category. Two of these must hold: common, alike, unused as NA."""
    usual = statistics.median(levels.values())
    is_common = min(count, usual) > 1 and 2 * count >= usual
    looks_alike = marker not in AMBIGUOUS_NA_MARKERS or _are_codes([marker, *levels])
    return is_common + looks_alike + (marker not in used) >= 2


def _are_codes(texts: Sequence[str]) -> bool:
    """Whether texts are short codes, such as NA, EU and APAC."""
    is_short = sum(len(text) <= 3 for text in texts) > 1
    return is_short and "YES" not in texts and all(map(_CODE.fullmatch, texts))


def resolve_percentages(table: Table, indices: NDArray[np.intp]) -> None:
    """Where only some cells have a percent sign, bring those to the scale of the others."""
    rows, columns = np.divmod(indices, table.numbers.shape[1])
    counts = np.bincount(columns)
    ordered, ends = rows[np.argsort(columns, kind="stable")], np.cumsum(counts)
    for column in set(np.flatnonzero(counts).tolist()) - set(table.text_cells) - table.categorical:
        numbers = table.numbers[:, column]
        signed = ordered[ends[column] - counts[column] : ends[column]]
        bare = magnitude_range(np.delete(numbers, signed))
        percentages = magnitude_range(numbers[signed])
        is_fraction = are_fractions(bare, percentages, table.is_workbook)
        previous = table.ambiguous.get(column)
        if is_fraction is False or (previous and previous.guess is None):
            continue
        first = int(signed[np.nan_to_num(numbers[signed]).astype(bool).argmax()])
        text = notation.number_text(numbers[first]) + "%"
        if is_fraction:
            numbers[signed] /= 100
        guess = float(numbers[first]) if is_fraction else None
        table.ambiguous[column] = AmbiguousCell(first, text, guess, Ambiguity.PERCENT)
