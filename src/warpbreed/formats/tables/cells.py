"""Reads cells as numbers, missing values or words, with a decimal mark for each column.

It works on all columns at once, so that a million of them cost no more than a million rows.
"""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warpbreed.formats.tables import notation
from warpbreed.formats.tables.notation import (
    AMBIGUOUS_NA_MARKERS,
    as_floats,
    as_mask,
    is_in,
    matching,
)

UNKNOWN, POINT, COMMA = 0, 1, 2
DECIMALS = {None: UNKNOWN, ".": POINT, ",": COMMA}
_SAMPLE_CELLS = 10_000
_CLEAR_POINT = r"^[+-]?(?:0|[0-9]{4,})?\.|\.(?:[0-9]{0,2}|[0-9]{4,})(?:[eE]|$)"  # in a plain number


class NumberFormat(NamedTuple):
    """What is known of the numbers before they are read."""

    decimals: NDArray[np.int8]  # of each column
    missing: Sequence[str]
    delimiter: str | None  # "" for a data frame's text; None for a workbook, whose numbers are real


class Ambiguity(enum.Enum):
    """What a cell leaves open."""

    DECIMAL = enum.auto()  # whether 1,234 is a thousand
    PERCENT = enum.auto()  # whether 36% is 0.36 on the scale of its column
    MISSING = enum.auto()  # whether NA is a category


class AmbiguousCell(NamedTuple):
    """A cell that could be read in two ways, and how it was read if one is much the likelier."""

    row: int
    text: str
    guess: float | None
    ambiguity: Ambiguity = Ambiguity.DECIMAL


class ParsedCells(NamedTuple):
    numbers: NDArray[np.float64]  # rows by columns; NaN for a word or a missing value
    text_indices: NDArray[np.intp]  # in the flattened numbers
    texts: pa.Array
    decimals: NDArray[np.int8]
    signs: dict[int, str]  # the percent and currency signs that were dropped from a column
    ambiguous: dict[int, AmbiguousCell]
    percent_indices: NDArray[np.intp]
    decimal: str | None  # the mark that all columns of numbers clearly use

    def text_columns(self) -> NDArray[np.intp]:
        """Those that hold more than plain numbers and the usual marks for a gap."""
        columns = self.text_indices % self.numbers.shape[1]
        has_numbers = np.count_nonzero(~np.isnan(self.numbers), axis=0) > 0
        is_missing = is_in(self.texts, AMBIGUOUS_NA_MARKERS) & has_numbers[columns]
        return np.union1d(columns[~is_missing], np.array(list(self.signs), np.intp))


def parse_cells(texts: pa.Array, number_format: NumberFormat) -> ParsedCells:
    """`texts` holds whole rows, one after another."""
    width, decimals = len(number_format.decimals), number_format.decimals
    texts = pc.utf8_trim_whitespace(texts)
    texts = pc.if_else(pc.is_in(texts, pa.array(number_format.missing, texts.type)), None, texts)
    is_filled = as_mask(texts.is_valid())
    is_plain = matching(texts, notation.PLAIN_NUMBER)
    numbers = as_floats(pc.if_else(is_plain, texts, None))
    # 1.234 is plain, but may be a thousand where commas are decimal.
    has_commas = (decimals == COMMA).any() or _any_contains(texts, ",")
    is_undecided = has_commas or number_format.delimiter == ";"
    if not is_undecided and (decimals == UNKNOWN).all() and _any_contains(texts, "."):
        first = texts[:_SAMPLE_CELLS]
        is_undecided = not (is_plain[: len(first)] & matching(first, _CLEAR_POINT)).any()
    indices = np.flatnonzero(is_filled if is_undecided else is_filled & ~is_plain)
    irregular, columns = texts.take(indices), indices % width
    fits = {
        mark: matching(irregular, pattern) for mark, pattern in notation.NUMBER_PATTERNS.items()
    }
    if len(indices) < is_filled.sum():
        has_point = (is_plain & (numbers != np.floor(numbers))).reshape(-1, width).any(axis=0)
        decimals = np.where((decimals == UNKNOWN) & has_point, POINT, decimals)
    decimals, decimal, undecided = _infer_decimal_marks(
        irregular, columns, fits, number_format._replace(decimals=decimals)
    )
    numbers[indices] = np.nan
    for mark, wanted in ((".", decimals[columns] != COMMA), (",", decimals[columns] == COMMA)):
        chosen = fits[mark] & wanted
        numbers[indices[chosen]] = notation.parse_numbers(irregular.filter(chosen), mark)
    ambiguous = {}
    for i, is_guessed in undecided.items():
        guess = float(numbers[indices[i]]) if is_guessed else None
        ambiguous[int(columns[i])] = AmbiguousCell(
            int(indices[i] // width), irregular[i].as_py(), guess
        )
    signs: dict[int, str] = {}
    percent_indices = indices[:0]
    for sign in notation.UNIT_SIGNS:
        has_sign = as_mask(pc.match_substring(irregular, sign)) & ~np.isnan(numbers[indices])
        if sign == "%":
            percent_indices = indices[has_sign]
        for column in np.unique(columns[has_sign]).tolist():
            signs[column] = signs.get(column, "") + sign
    is_text = np.isnan(numbers[indices])
    words = irregular.filter(is_text)
    numbers = numbers.reshape(-1, width)
    return ParsedCells(
        numbers, indices[is_text], words, decimals, signs, ambiguous, percent_indices, decimal
    )


def _any_contains(texts: pa.Array, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, mark)).as_py())


def may_be_thousands(numbers: NDArray[np.float64]) -> bool:
    """Whether some have a fraction, and each of those could have been written as 1.050 is."""
    sizes = np.abs(numbers[numbers > np.floor(numbers)])
    return bool(len(sizes) and ((sizes > 1) & (sizes < 1000) & (sizes.round(3) == sizes)).all())


def _infer_decimal_marks(
    texts: pa.Array,
    columns: NDArray[np.intp],
    fits: dict[str, NDArray[np.bool_]],
    number_format: NumberFormat,
) -> tuple[NDArray[np.int8], str | None, dict[int, bool]]:
    """A column's own cells decide, then the other columns, and then the delimiter.

    It also gives the mark of all columns, if their cells show one. Else it gives one doubtful cell
    of each column, and whether there is a fair guess at it.
    """

    def count(which: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.bincount(columns[which], minlength=len(number_format.decimals))

    either = fits["."] & fits[","]
    dotted = either & as_mask(pc.match_substring(texts, "."))
    has_comma = either & as_mask(pc.match_substring(texts, ","))
    # A real number is never turned into text with a last 0 after its point.
    is_padded = count(dotted & as_mask(pc.ends_with(texts, "0"))) > 0
    is_real = dotted & ~is_padded[columns] & (number_format.delimiter is None)
    points, commas = count(fits["."] & ~either | is_real), count(fits[","] & ~either)
    is_numeric = 2 * count(fits["."] | fits[","]) >= count(~is_in(texts, AMBIGUOUS_NA_MARKERS))
    # One 1,5 among whole numbers and 2.5s is a slip, and one among whole numbers is a fraction.
    # Beside 900,5 or 1.234,5, though, 2.500 is a thousand.
    may_be_typo = commas == 1
    if may_be_typo.any():
        may_be_typo &= count(fits[","] & ~either & matching(texts, "[0-9]{3},")) == 0
    voted = np.select([commas > points + count(dotted) * may_be_typo, points > 0], [COMMA, POINT])
    decimals = np.where(number_format.decimals == UNKNOWN, voted, number_format.decimals).astype(
        np.int8
    )
    seen = set(np.unique(decimals[is_numeric]).tolist()) - {UNKNOWN}
    if len(seen) == 1:
        decimals = np.where(decimals == UNKNOWN, (mark := seen.pop()), decimals).astype(np.int8)
        return (
            decimals,
            "," if mark == COMMA else None if number_format.delimiter is None else ".",
            {},
        )

    is_undecided = (decimals == UNKNOWN) & is_numeric
    # Beside 950, 1.200 is likelier to be a thousand than a fraction, and so it is beside 95.
    has_hundreds = count(matching(texts, _integer_pattern(3))) > 0
    has_smaller = has_hundreds | is_padded & (count(matching(texts, _integer_pattern(2))) > 0)
    has_cell_commas = number_format.delimiter == "," and len(decimals) > 1
    is_point_unsure = (number_format.delimiter == ";") | has_smaller & (not has_cell_commas)
    undecided = {}
    unclear = np.flatnonzero(
        is_undecided[columns] & (has_comma | dotted & is_point_unsure[columns])
    )
    for i in unclear[np.unique(columns[unclear], return_index=True)[1]].tolist():
        column = columns[i]
        if dotted[i]:
            decimals[column], undecided[i] = POINT, not has_smaller[column]
        elif number_format.delimiter == ";":
            decimals[column], undecided[i] = COMMA, not has_hundreds[column]
        else:
            decimals[column] = POINT
            undecided[i] = number_format.delimiter == "," or bool(has_hundreds[column])
    return decimals, None, undecided


def _integer_pattern(digits: int) -> str:
    """The pattern of a whole number, perhaps with signs."""
    return f"^[^0-9.,A-Za-z]*[1-9][0-9]{{{digits - 1}}}[^0-9.,A-Za-z]*$"
