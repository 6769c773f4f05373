"""Times that are written as numbers: 20240131, Unix time, and a spreadsheet's count of days."""

import re

import numpy as np
from numpy.typing import NDArray

from warpbreed.formats.tables.times.months import DAY, date_seconds

# For each notation, the digits that it lacks of the longest.
PACKED = {"yyyymm": 8, "yyyymmdd": 6, "yyyymmddhh": 4, "yyyymmddhhmm": 2, "yyyymmddhhmmss": 0}
UNIX = {"Unix seconds": 1.0, "Unix milliseconds": 1e3}  # counts in a second
UNIX |= {"Unix microseconds": 1e6, "Unix nanoseconds": 1e9}
SPREADSHEET, SPREADSHEET_1970 = "spreadsheet days", 25_569.0
STAMP_NOTATIONS = (*PACKED, *UNIX, SPREADSHEET)
SPREADSHEET_DAYS = (20_000, 80_000)  # from 1954 to 2119
_LIKELY_UNIX = (6e8, 4.1e9)  # from 1989 to 2099
_MIN_UNNAMED_DATES = 8
_UNIT_WORDS = {
    word: notation
    for notation, words in zip(
        UNIX, ("s sec secs seconds", "ms millis milliseconds", "us µs μs", "ns"), strict=True
    )
    for word in words.split()
}
_DATE_WORDS = {"date", "datum", "fecha", "datetime", "timestamp", "stamp", "zeitstempel", *PACKED}
_UNIX_WORDS = {*_DATE_WORDS, "unix", "unixtime", "posix", "epoch", "ts", "at"}
_TIME_WORDS = {"time", "t", "zeit", "utc"}  # these also name durations
_PERIOD_WORDS = {"day", "month", "period", "week"}


def stamp_seconds(numbers: NDArray[np.float64], notation: str) -> NDArray[np.float64]:
    """Read numbers in a notation. Those that cannot be times in it give NaN."""
    if notation in UNIX:
        seconds = numbers / UNIX[notation]
        return np.where((seconds >= 1e8) & (seconds < 1e10), seconds, np.nan)
    if notation == SPREADSHEET:
        is_day = (numbers > SPREADSHEET_DAYS[0] / 2) & (numbers < SPREADSHEET_DAYS[1])
        return np.where(is_day, (numbers - SPREADSHEET_1970) * DAY, np.nan)
    is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 1e15)
    digits = np.where(is_whole, numbers, np.nan) * 10.0 ** PACKED[notation]
    year = np.floor(digits / 1e10)
    month, day, hour, minute, second = (np.floor(digits / 10.0**k) % 100 for k in (8, 6, 4, 2, 0))
    start = date_seconds(year, month, day + (notation == "yyyymm"))
    exists = (year >= 1800) & (year < 2200) & (hour < 24) & (minute < 60) & (second < 60)
    return np.where(exists, start + 3600 * hour + 60 * minute + second, np.nan)


def name_words(name: str) -> list[str]:
    """The words of a column's name in lower case, as of `startTime` or `Time (ms)`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).lower())


def stamp_notation(name: str, numbers: NDArray[np.float64]) -> str | None:
    """The notation of a column of times. Its name must agree, as any number may look like one."""
    words = name_words(name)
    units = {_UNIT_WORDS[word] for word in words if word in _UNIT_WORDS}
    words = [word for word in words if word not in _UNIT_WORDS] or [""]
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers) or {"id", "per"} & set(words):
        return None
    subject = {words[-1]} | {words[0]} & {"date", "timestamp", "unix"}
    low, high = numbers.min(), numbers.max()

    def fits(notation: str) -> bool:
        ends = stamp_seconds(np.array([low, high]), notation)
        return not (np.isnan(ends).any() or np.isnan(stamp_seconds(numbers, notation)).any())

    if subject & {*_UNIX_WORDS, *_TIME_WORDS, *_PERIOD_WORDS}:
        if packed := next(filter(fits, PACKED), None):
            return packed
    elif high - low > 60 and fits("yyyymmdd") and len(np.unique(numbers)) >= _MIN_UNNAMED_DATES:
        return "yyyymmdd"  # other numbers would not skip from the end of a month to the next
    is_narrow = high - low < low / 10 and name.strip() != "T"
    if subject & _UNIX_WORDS or (subject & _TIME_WORDS and is_narrow):
        for notation in units or UNIX:
            if _LIKELY_UNIX[0] <= low / UNIX[notation] and high / UNIX[notation] <= _LIKELY_UNIX[1]:
                return notation
    is_days = SPREADSHEET_DAYS[0] < low and high < SPREADSHEET_DAYS[1] and not units
    is_julian = bool({"julian", "mjd"} & set(words))
    return SPREADSHEET if is_days and words[-1] in _DATE_WORDS and not is_julian else None
