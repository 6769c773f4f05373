"""`TimeAxis`: the origin and the unit that turn a column of times into a variable."""

import datetime
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.formats.tables.times.dates import ORDERS
from warpbreed.formats.tables.times.months import DAY, MEAN_MONTH, calendar_months, month_start
from warpbreed.formats.tables.times.stamps import STAMP_NOTATIONS, UNIX
from warpbreed.text import quoted

DATES, CLOCK, DURATION = "dates", "clock", "duration"
MINUTES_FIRST = "mm:ss"
UNIT_SECONDS = {"milliseconds": 1e-3, "seconds": 1.0, "minutes": 60.0, "hours": 3600.0, "days": DAY}
UNIT_MONTHS = {"months": 1.0, "years": 12.0}
_MAX_COUNT = 10_000  # of a unit in the span of a column, before a larger one is taken
_MAX_UNIX_SPAN = 1e6  # up to which Unix time stays in seconds
_EARLIEST, _LATEST = -62_135_596_800 + DAY, 253_402_300_800 - DAY  # of Python's dates


class TimeAxis(NamedTuple):
    """How a column of times becomes a variable. The field names are keys of the model file."""

    kind: str
    origin: float  # in seconds since 1970, or for a clock since midnight
    unit: str
    notation: str = ""  # the order of day and month, one of `STAMP_NOTATIONS`, or `MINUTES_FIRST`
    utc_offset: float | None = None  # of the origin in seconds, if the times have a zone
    day_start: float = 0.0  # a clock's times lie in the 24 hours from this second
    clock_column: str = ""  # another column, which holds the dates' times of day

    def elapsed(self, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
        """The variable's value at each of these times."""
        if self.unit in UNIT_MONTHS:
            months = calendar_months(seconds - self.month_shift) - self.first_month
            return months / UNIT_MONTHS[self.unit]
        if self.kind == CLOCK:
            seconds = seconds - DAY * np.floor((seconds - self.day_start) / DAY)
        since = seconds - self.origin
        # The seconds since 1970 are only exact to a microsecond.
        return (since if self.kind == DURATION else since.round(6)) / UNIT_SECONDS[self.unit]

    @property
    def is_numeric(self) -> bool:
        """Whether the column held numbers, such as 20240131."""
        return self.notation in STAMP_NOTATIONS

    @property
    def first_month(self) -> float:
        """The month of the origin. The end of one month stands for the start of the next."""
        return float(math.floor(calendar_months(self.origin + 1.75 * DAY)))

    @property
    def month_shift(self) -> float:
        return self.origin - float(month_start(self.first_month))

    @property
    def unit_seconds(self) -> float:
        return UNIT_SECONDS.get(self.unit) or UNIT_MONTHS[self.unit] * MEAN_MONTH

    @property
    def origin_text(self) -> str:
        if self.kind == DURATION:
            return "0"
        text = time_text(self.origin, self.utc_offset)
        return text[11:] if self.kind == CLOCK else text.removesuffix(" 00:00:00")

    def meaning(self, column: str) -> str:
        """What the variable is, in words that follow "t is". `column` is already quoted."""
        if self.kind == DURATION:
            return f"{column} in {self.unit}"
        unit = "calendar " * (self.unit in UNIT_MONTHS) + self.unit
        column += f" and {quoted(self.clock_column)}" * bool(self.clock_column)
        return f"the time in {column}, in {unit} since {self.origin_text}"

    @classmethod
    def from_json(cls, saved: Any) -> "TimeAxis":
        """Read what `_asdict` gave. Raise a ValueError or a TypeError for anything else."""
        axis = cls(**saved)
        numbers = axis.origin, axis.day_start, 0 if axis.utc_offset is None else axis.utc_offset
        is_dates = axis.kind == DATES
        notations = [*ORDERS, *STAMP_NOTATIONS] if is_dates else [MINUTES_FIRST]
        if not (
            axis.kind in (DATES, CLOCK, DURATION)
            and (axis.unit in UNIT_SECONDS or (is_dates and axis.unit in UNIT_MONTHS))
            and axis.notation in ("", *notations)
            and all(type(number) in (int, float) for number in numbers)
            and type(axis.clock_column) is str
            and _EARLIEST <= axis.origin <= _LATEST
            and all(abs(number) <= DAY for number in numbers[1:])
        ):
            raise ValueError("a column of times has an impossible origin, unit or notation")
        return axis


def time_text(seconds: float, utc_offset: float | None = None) -> str:
    """Such as 2024-01-31 12:00:00, with any fraction of a second and offset from UTC."""
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(0, seconds + (utc_offset or 0))
    text = moment.isoformat(" ", "microseconds").rstrip("0").removesuffix(".")
    if utc_offset is None:
        return text
    return f"{text} {datetime.timezone(datetime.timedelta(0, utc_offset))}"


def with_fitting_unit(axis: TimeAxis, seconds: NDArray[np.float64]) -> TimeAxis:
    """Take the largest unit within a usual step between these times, which must not be all one."""
    times = np.unique(axis._replace(unit="seconds").elapsed(seconds[np.isfinite(seconds)]))
    step, span = float(np.median(np.diff(times))), times[-1] - times[0]
    if axis.notation in UNIX and span <= _MAX_UNIX_SPAN:
        return axis._replace(unit="seconds")
    if axis.kind == DATES and step >= 28 * DAY:
        for unit in reversed(UNIT_MONTHS):
            counts = axis._replace(unit=unit).elapsed(times + axis.origin)
            if (counts == counts.round()).all():
                return axis._replace(unit=unit)
    # Loggers are not punctual, and a day may have 23 hours.
    least = max(1.1 * step, 1.0 if span >= 1 else 1e-3)
    units = list(UNIT_SECONDS)
    units = units[sum(size <= least for size in UNIT_SECONDS.values()) - 1 :]
    unit = next((unit for unit in units if span <= _MAX_COUNT * UNIT_SECONDS[unit]), units[-1])
    return axis._replace(unit=unit)
