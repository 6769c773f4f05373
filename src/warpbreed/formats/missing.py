"""The marks for a missing value."""

import contextlib
from collections.abc import Sequence

MARKS = (
    *("", "?", "NaN", "nan", "<NA>", "NaT", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
# Programs write these for a gap in any column, but NA is also a region, and null a genotype.
MARKS_OR_WORDS = ("NA", "N/A", "n/a", "NULL", "null")
# In lower case. Among words these may be values, as "none" is for a treatment and "Na" for a metal.
MARKS_AMONG_NUMBERS = frozenset(map(str.lower, MARKS + MARKS_OR_WORDS)) | {
    *("none", "nil", "missing", "unknown", "undefined", "n.a.", "n.a", "n.d.", "nd", "n/d", "k.a."),
    *("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "*", "??", "-nan"),
    *("#nv", "#wert!", "#zahl!"),
}


def marked_numbers(marks: Sequence[str]) -> list[float]:
    """So that -200 also marks -200.0."""
    numbers = []
    for mark in marks:
        with contextlib.suppress(ValueError):
            numbers.append(float(mark.replace(",", ".").replace("\N{MINUS SIGN}", "-")))
    return numbers


def split_marks(given: Sequence[str]) -> list[str]:
    """A comma separates marks, unless it is a decimal comma."""
    marks = (
        part for mark in given for part in ([mark] if marked_numbers([mark]) else mark.split(","))
    )
    return list(dict.fromkeys(filter(None, map(str.strip, marks))))
