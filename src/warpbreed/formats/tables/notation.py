"""How numbers, dates and missing values are written. The patterns suit Python and Arrow."""

import contextlib
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

EMPTY, MISSING, NUMBER, DATE, TEXT = "_?1dw"  # one character each, so a row's kinds are a string
UNIT_SIGNS = "%$€£¥₹"
BOOLEANS = {"true": 1.0, "false": 0.0}
_GROUP_SEPARATORS = (
    " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
)
_DASHES = "\N{MINUS SIGN}\N{EN DASH}"
_INFINITY = "(?i:inf|infinity)"
PLAIN_NUMBER = rf"^[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|{_INFINITY})$"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE_PATTERN = (
    r"(?i)^(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T_,].*)?|\d{4}[-/]\d\d|\d{1,2}/\d{4}"
    rf"|\d+:\d\d.*|(?:\w+,? )?(?:\d{{1,2}}[-. ]+)?{_MONTH}[-., ]+\d.*|\d{{4}}[- ]?Q\d)$"
)
BOUND = "[<>≤≥\N{FULLWIDTH LESS-THAN SIGN}\N{FULLWIDTH GREATER-THAN SIGN}]=?"
_DIGITS = r"[-+]?(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?"
# A measurement that is only bounded, is approximate, or has a footnote.
QUALIFIED = (
    rf"(?i)^(?:(?:{BOUND}|[~≈]|ca\.? |approx\.?|(?:less|more) than|below|above) ?{_DIGITS}\D{{0,8}}"
    rf"|{_DIGITS} ?(?:[*†‡?!#]+|(?:±|\+/-).*)|{BOUND} ?[a-z.]{{2,6}})$"
)

NA_MARKERS = (
    *("", "?", "NaN", "nan", "<NA>", "NaT", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
# Programs write these for a missing value, but NA is also a region, and null a genotype.
AMBIGUOUS_NA_MARKERS = ("NA", "N/A", "n/a", "NULL", "null")
# In lower case. Among text these may be values, as "none" is for a treatment and "Na" for a metal.
NUMERIC_NA_MARKERS = frozenset(map(str.lower, NA_MARKERS + AMBIGUOUS_NA_MARKERS)) | {
    *("none", "nil", "missing", "unknown", "undefined", "n.a.", "n.a", "n.d.", "nd", "n/d", "k.a."),
    *("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "*", "??", "-nan"),
    *("#nv", "#wert!", "#zahl!"),
}


def _pattern(decimal: str, group: str) -> str:
    minus, sign = f"[-+{_DASHES}]", f"[{_GROUP_SEPARATORS}]?[{UNIT_SIGNS}][{_GROUP_SEPARATORS}]?"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (group == ",")
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_GROUP_SEPARATORS}][0-9]{{3}})+{lakhs})"
    fraction = "[.][0-9]*" if decimal == "." else ",[0-9]+"
    digits = f"(?:{whole}(?:{fraction})?|[{decimal}][0-9]+)"
    # Fortran's D needs a sign or a fraction, or the label 1D3 would be a number.
    power = f"(?:[eE]{minus}?|[dD]{minus})[0-9]+"
    size = f"(?:{digits}(?:{power})?|[0-9]*[{decimal}][0-9]+[dD][0-9]+)"
    amount = f"(?:{sign}{size}|{size}(?:{sign})?)"
    trailing = f"{whole}(?:[{decimal}][0-9]+)?-"  # as in accounts; 5.- is a round price instead
    negative = rf"{sign}{minus}{size}|\({amount}\)|{trailing}"
    return f"^(?:{minus}?{amount}|{negative}|{minus}?{_INFINITY})$"


NUMBER_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
AMBIGUOUS_NUMBER = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*$"  # 2.500, or $2,500
is_number = re.compile("|".join(NUMBER_PATTERNS.values())).match
_is_date = re.compile(DATE_PATTERN).match
_is_plain = re.compile(PLAIN_NUMBER).match  # most cells are, and it is quicker than `is_number`
_LIMIT = re.compile(rf"(?:{BOUND}|~) ?(?:[-+\d.,eE]+|[A-Z]{{2,4}})")  # <2 mm may be a name


def cell_kind(cell: str) -> str:
    """Classify a cell as EMPTY, NUMBER, MISSING, DATE or TEXT."""
    cell = cell.strip()
    if not cell:
        return EMPTY
    if _is_plain(cell) or is_number(cell) or (lowered := cell.lower()) in BOOLEANS:
        return NUMBER
    if lowered in NUMERIC_NA_MARKERS or _LIMIT.fullmatch(cell):
        return MISSING
    return DATE if _is_date(cell) else TEXT


def matching(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Return a mask of the texts in which a regular expression matches."""
    return as_mask(pc.match_substring_regex(texts, pattern))


def is_in(texts: pa.Array, options: Iterable[str]) -> NDArray[np.bool_]:
    return as_mask(pc.is_in(texts, pa.array(list(options), texts.type)))


def as_mask(booleans: pa.Array) -> NDArray[np.bool_]:
    return booleans.fill_null(False).to_numpy(zero_copy_only=False, writable=True)


def as_floats(plain: pa.Array) -> NDArray[np.float64]:
    """Cast plain numbers to floats. Null becomes NaN."""
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def parse_numbers(texts: pa.Array, decimal: str) -> NDArray[np.float64]:
    """Parse texts that all match `NUMBER_PATTERNS[decimal]`."""
    group = "," if decimal == "." else "."
    texts = pc.replace_substring(pc.replace_substring(texts, group, ""), ",", ".")
    if not matching(texts, PLAIN_NUMBER).all():
        changes = {f"[{_GROUP_SEPARATORS}{UNIT_SIGNS})]": "", f"[{_DASHES}(]": "-", "[dD]": "e"}
        changes["^(.+)-$"] = r"-\1"
        for pattern, replacement in changes.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return as_floats(texts)


def number_text(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def numeric_markers(markers: Sequence[str]) -> list[float]:
    """Return the markers that are numbers, so that -200 also marks -200.0."""
    numbers = []
    for mark in markers:
        with contextlib.suppress(ValueError):
            numbers.append(float(mark.replace(",", ".").replace("\N{MINUS SIGN}", "-")))
    return numbers


def split_markers(given: Sequence[str]) -> list[str]:
    """Split markers at commas, except at a decimal comma."""
    markers = (
        part for text in given for part in ([text] if numeric_markers([text]) else text.split(","))
    )
    return list(dict.fromkeys(filter(None, map(str.strip, markers))))
