"""Settles what only a whole column can show: its gaps, its truth values and its percentages."""

import re
import statistics
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warpbreed.formats.tables.cells import Doubt, Question
from warpbreed.formats.tables.notation import (
    MARKS_AMONG_NUMBERS,
    MARKS_OR_WORDS,
    TRUTHS,
    among,
    number_text,
)
from warpbreed.formats.tables.percentages import are_fractions, span_of
from warpbreed.formats.tables.table import Table, Words

_CODE = re.compile("[A-Z]{2,5}")


def settle_words(
    table: Table, places: NDArray[np.intp], texts: pa.Array, has_own_gaps: bool = False
) -> None:
    """Sort words into their columns. A column of TRUE and FALSE becomes numbers.

    `places` are in the flattened numbers. Where a table has gaps of its own, as a data frame
    does, no text among texts is one.
    """
    if not len(places):
        return
    numbers = table.numbers
    rows, columns = np.divmod(places, numbers.shape[1])
    coded = texts.dictionary_encode()
    distinct, codes = coded.dictionary, coded.indices.to_numpy()
    lowered = pc.utf8_lower(distinct)

    def count(which: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.bincount(columns[which], minlength=numbers.shape[1])

    is_mark, is_truth = among(lowered, MARKS_AMONG_NUMBERS)[codes], among(lowered, TRUTHS)[codes]
    number_count, word_count = np.count_nonzero(~np.isnan(numbers), axis=0), count(~is_mark)
    is_logical = (number_count == 0) & (count(is_truth) == word_count) & (word_count > 0)
    is_truth &= is_logical[columns]
    numbers[rows[is_truth], columns[is_truth]] = among(lowered, ["true"])[codes[is_truth]]
    table.logical |= set(np.flatnonzero(is_logical).tolist())
    is_numeric = (number_count > 0) & (number_count >= word_count)
    is_gap = is_mark & (is_numeric | is_logical)[columns]
    if not has_own_gaps:
        is_gap |= (word_count == 0)[columns] & among(distinct, MARKS_OR_WORDS)[codes]
    gap_marks = set(texts.filter(is_gap).unique().to_pylist())
    kept = np.flatnonzero(~is_truth & ~is_gap)
    kept = kept[np.argsort(columns[kept], kind="stable")]
    rows, texts = rows[kept], texts.take(kept)
    found, starts, sizes = np.unique(columns[kept], return_index=True, return_counts=True)
    for column, start, size in zip(found.tolist(), starts.tolist(), sizes.tolist(), strict=True):
        table.words[column] = Words(rows[start : start + size], texts.slice(start, size))
    if not has_own_gaps:
        for column in np.flatnonzero((count(is_mark & ~is_gap) > 0) & (word_count > 0)).tolist():
            _drop_gaps(table, column, gap_marks)


def _drop_gaps(table: Table, column: int, gap_marks: Collection[str]) -> None:
    """Of a column of text. `gap_marks` are those that the table has among numbers."""
    rows, texts = table.words[column]
    tally = pc.value_counts(texts)
    counts = dict(zip(*(tally.field(at).to_pylist() for at in (0, 1)), strict=True))
    levels = {text: n for text, n in counts.items() if text.lower() not in MARKS_AMONG_NUMBERS}
    gaps = [
        mark
        for mark, count in counts.items()
        if mark not in levels and not _is_level(mark, count, levels, gap_marks)
    ]
    if gaps:
        is_gap = among(texts, gaps)
        first = int(is_gap.argmax())
        table.words[column] = Words(rows[~is_gap], texts.filter(~is_gap))
        table.doubts[column] = Doubt(int(rows[first]), texts[first].as_py(), np.nan, Question.GAP)


def _is_level(mark: str, count: int, levels: Mapping[str, int], gap_marks: Collection[str]) -> bool:
    """Two of three signs make a mark a value: its look, its frequency, and no use as a gap."""
    usual = statistics.median(levels.values())
    is_common = min(count, usual) > 1 and 2 * count >= usual
    looks_alike = mark not in MARKS_OR_WORDS or _are_codes([mark, *levels])
    return is_common + looks_alike + (mark not in gap_marks) >= 2


def _are_codes(texts: Sequence[str]) -> bool:
    """Such as NA, EU and APAC."""
    is_short = sum(len(text) <= 3 for text in texts) > 1
    return is_short and "YES" not in texts and all(map(_CODE.fullmatch, texts))


def settle_percentages(table: Table, places: NDArray[np.intp]) -> None:
    """Where only some cells have a percent sign, bring those to the scale of the others."""
    rows, columns = np.divmod(places, table.numbers.shape[1])
    counts = np.bincount(columns)
    ordered, ends = rows[np.argsort(columns, kind="stable")], np.cumsum(counts)
    for column in set(np.flatnonzero(counts).tolist()) - set(table.words) - table.categorical:
        numbers = table.numbers[:, column]
        signed = ordered[ends[column] - counts[column] : ends[column]]
        bare, percentages = span_of(np.delete(numbers, signed)), span_of(numbers[signed])
        is_fraction = are_fractions(bare, percentages, table.is_workbook)
        earlier = table.doubts.get(column)
        if is_fraction is False or (earlier and earlier.guess is None):
            continue
        first = int(signed[np.nan_to_num(numbers[signed]).astype(bool).argmax()])
        text = number_text(numbers[first]) + "%"
        if is_fraction:
            numbers[signed] /= 100
        guess = float(numbers[first]) if is_fraction else None
        table.doubts[column] = Doubt(first, text, guess, Question.PERCENT)
