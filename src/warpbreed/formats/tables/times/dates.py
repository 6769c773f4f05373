"""Parses dates, with any time of day and time zone, and finds the order of day and month."""

import contextlib
import datetime
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warpbreed.formats.tables.notation import matching
from warpbreed.formats.tables.times.fields import HALF_OF_DAY, Fields
from warpbreed.formats.tables.times.months import DAY, date_seconds

ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}  # and what each has first
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONES |= {"EEST": 3, "JST": 9, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6}
_ZONES |= {"PST": -8, "PDT": -7}
_DATE_AND_TIME = (
    r"^(?P<date>.{4,40}?)(?:(?:,? |,? at |[T_,])"
    r"(?P<hour>\d\d?)[:.]?(?P<minute>[0-5]\d)(?:[:.]?(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    rf" ?{HALF_OF_DAY} ?(?P<zone>{'|'.join(_ZONES)})?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?)?$"
)
# Without a colon, a time of day needs a date in digits before it, or `5 May 2024` would have one.
_WITH_COLON = _DATE_AND_TIME.replace("[:.]?", ":")
_COMPACT = r"^[-\d./]{8,10}[T_ ]\d\d\.?\d\d"
_MONTH_NAMES = (
    "january januar janvier enero jänner",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"
}
_FILLERS = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(?:st|nd|rd|th)\b| (?:of|de)\b"
    r"|(?<=^\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$"  # the end of a pandas Period
)
_NO_DATE = (np.nan,) * 3
_MIN_SORTED_DATES = 5  # fewer may be in order by chance
_EVEN, _UNEVEN = 4, 20  # the longest step, over a short one

_Date = tuple[float, float, float]


class Dates(NamedTuple):
    """Parsed dates. A text that is no date has NaN."""

    readings: dict[str, NDArray[np.float64]]  # the seconds as on the clock, for each of `ORDERS`
    utc_offsets: NDArray[np.float64]  # in seconds; NaN where no time zone is written
    has_points: bool  # as in 31.01.2024, where the month never comes first

    @property
    def depends_on_order(self) -> bool:
        first, *others = self.readings.values()
        return not all(np.array_equal(first, other, equal_nan=True) for other in others)

    def possible_orders(self) -> list[str]:
        """The orders in which the most texts are dates."""
        counts = {order: np.isfinite(each).sum() for order, each in self.readings.items()}
        return [order for order, count in counts.items() if count == max(counts.values())]

    def likely_orders(self) -> list[str]:
        """The possible orders that read differently, less those that the dates speak against."""
        times: dict[str, NDArray[np.float64]] = {}
        for order in self.possible_orders():
            found = self.readings[order][np.isfinite(self.readings[order])]
            is_unheard_of = order == "mdy" and "dmy" in times and self.has_points
            if not (is_unheard_of or any(np.array_equal(found, each) for each in times.values())):
                times[order] = found
        # A year of two digits comes last, unless that spreads the dates over far more time.
        spans = [np.ptp(each) for order, each in times.items() if order != "ymd" and len(each)]
        if "ymd" in times and spans and 3 * np.ptp(times["ymd"]) >= min(spans):
            del times["ymd"]
        orders = [order for order in times if _is_sorted(times[order])] or list(times)
        unevenness = {order: _unevenness(times[order]) for order in orders}
        if min(unevenness.values()) <= _EVEN:
            return [order for order in orders if unevenness[order] < _UNEVEN]
        return orders


def _is_sorted(times: NDArray[np.float64]) -> bool:
    steps = np.diff(times)
    is_monotone = bool((steps >= 0).all() or (steps <= 0).all())
    return is_monotone and len(np.unique(times // DAY)) >= _MIN_SORTED_DATES


def _unevenness(times: NDArray[np.float64]) -> float:
    steps = np.diff(np.unique(times))
    return float(steps.max() / np.quantile(steps, 0.25, method="lower")) if len(steps) else 1.0


def parse_dates(texts: pa.Array) -> Dates:
    is_compact = matching(texts[:1], _COMPACT).any()
    fields = Fields(texts, _DATE_AND_TIME if is_compact else _WITH_COLON)
    coded = fields.text("date").dictionary_encode()
    distinct = coded.dictionary.to_pylist()
    parts = np.array(list(map(_date_readings, distinct)), np.float64).reshape(-1, len(ORDERS), 3)
    days = date_seconds(*parts.T)[:, coded.indices.to_numpy()]
    clock = 3600 * fields.hours() + 60 * fields.number("minute") + fields.number("second")
    clock[clock > DAY] = np.nan
    zones = fields.text("zone").dictionary_encode()
    hours = np.array([_ZONES.get(zone, 0) for zone in zones.dictionary.to_pylist()], np.float64)
    written = 3600 * fields.number("zone_hour") + 60 * fields.number("zone_minute")
    written *= np.where(fields.has("sign", "-"), -1, 1)
    offsets = 3600 * hours[zones.indices.to_numpy()] + written
    offsets[~(fields.has("zone") | fields.has("sign")) | (np.abs(offsets) >= DAY)] = np.nan
    has_points = all("." in text for text in distinct)
    return Dates(dict(zip(ORDERS, days + clock, strict=True)), offsets, has_points)


def _date_readings(text: str) -> list[_Date]:
    """The year, month and day of a date without a time, in each of `ORDERS`."""
    text = _FILLERS.sub("", text.lower())
    if found := re.fullmatch(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})\.?", text, re.ASCII):
        first, _, second, last = found.groups()
        is_short = len(first) == len(last) == 2
        return [
            (_year(last), int(second), int(first)),
            (_year(last), int(first), int(second)),
            (_year(first), int(second), int(last)) if is_short else _NO_DATE,
        ]
    return [_clear_date(text)] * len(ORDERS)


def _clear_date(text: str) -> _Date:
    """Read a date that shows its own order. A week, month or quarter stands for its first day."""
    if re.fullmatch(r"\d{8}|\d{4}-?w\d\d(-?\d)?", text):
        with contextlib.suppress(ValueError):
            return datetime.date.fromisoformat(text.upper()).timetuple()[:3]
    words = re.findall(r"[0-9]+|[^-/., 0-9年月日]+", text)
    # A letter for each word: a year, a smaller number, a month's name, or the Q of a quarter.
    kinds = "".join(map(_word_kind, words))
    numbers = [_MONTHS.get(w) or int(w) for w, k in zip(words, kinds, strict=True) if k in "ynm"]
    match kinds, numbers:
        case "ynn" | "ymn", [year, month, day]:
            return year, month, day
        case ("nmy", [day, month, year]) | ("mny", [month, day, year]):
            return year, month, day
        case ("nmn", [day, month, _]) | ("mnn", [month, day, _]) if len(words[2]) == 2:
            return _year(words[2]), month, day
        case ("yn" | "ym", [year, month]) | ("ny" | "my", [month, year]):
            return year, month, 1
        case "mn", [month, _] if re.fullmatch(r"\w+-\d\d", text):  # a spreadsheet's Jan-24
            return _year(words[1]), month, 1
        case ("yqn", [year, quarter]) | ("qny", [quarter, year]):
            return year, 3 * quarter - 2, 1
    return _NO_DATE


def _word_kind(word: str) -> str:
    if word.isascii() and word.isdigit():
        return "n" if len(word) <= 2 else "y" if len(word) == 4 else "?"
    return "m" if word in _MONTHS else "q" if word == "q" else "?"


def _year(digits: str) -> int:
    """Two digits are a year from 1969 to 2068, as in POSIX."""
    return int(digits) if len(digits) > 2 else 1969 + (int(digits) - 69) % 100
