"""Parses durations and times of day, such as `1 day, 2:30:00`, `90 min` and `2:30 PM`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warpbreed.formats.tables.times.fields import HALF_OF_DAY, Fields
from warpbreed.formats.tables.times.months import DAY

_WITH_COLONS = (
    r"^(?P<sign>[-+]?)(?:(?P<days>\d{1,9})(?: ?days?,? \+?|d |\.))?"
    r"(?P<hour>\d{1,9}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    rf" ?(?:h|Uhr)?{HALF_OF_DAY}$"
)
_UNITS = {
    "weeks": (7 * DAY, "(?i:weeks?|wks?)"),
    "days": (DAY, "d|(?i:days?)"),
    "hours": (3600.0, "h|(?i:hours?|hrs?)"),
    "minutes": (60.0, "m|(?i:min(?:ute)?s?)"),
    "seconds": (1.0, "s|(?i:sec(?:ond)?s?)"),
    "milliseconds": (1e-3, "ms"),
}
_WITH_UNITS = "^(?P<sign>[-+]?){}$".format(
    "".join(
        rf"(?:(?P<{unit}>\d{{1,12}}(?:[.,]\d+)?) ?(?:{words}),? ?)?"
        for unit, (_, words) in _UNITS.items()
    )
)


class Durations(NamedTuple):
    """The seconds of each text, or NaN, and what the texts show of their kind."""

    seconds: NDArray[np.float64]
    has_half_of_day: bool  # an AM or a PM
    has_units: bool  # as no clock has
    two_parts: NDArray[np.bool_]  # such as 4:30, which may begin with hours or with minutes
    has_minutes_first: bool  # as 4:30.25 must


def parse_durations(texts: pa.Array, minutes_first: bool = False) -> Durations:
    """Parse texts. With `minutes_first`, 4:30 is 270 seconds."""
    fields = Fields(texts, _WITH_COLONS)
    has_days, has_half = fields.has("days"), fields.has("half")
    two_parts = fields.matched & ~fields.has("second") & ~has_days & ~has_half
    minutes_first |= bool((two_parts & fields.has("fraction")).any())
    clock = 3600 * fields.hours() + 60 * fields.number("minute") + fields.number("second")
    clock = np.where(two_parts & minutes_first, clock / 60, clock) + fields.number("fraction")
    sign, days = np.where(fields.has("sign", "-"), -1, 1), DAY * fields.number("days")
    # Python and pandas write ten minutes before zero as -1 day, 23:50:00.
    seconds = np.where(fields.has("days") & (days > 0), sign * days + clock, sign * clock)
    seconds[~fields.matched] = np.nan
    has_units = bool(has_days.any())
    if not fields.matched.all():
        words = Fields(texts, _WITH_UNITS)
        found = np.any([words.has(unit) for unit in _UNITS], axis=0)
        total = sum(size * words.number(unit) for unit, (size, _) in _UNITS.items())
        seconds[found] = (np.where(words.has("sign", "-"), -1, 1) * total)[found]
        has_units |= bool(found.any())
    return Durations(seconds, bool(has_half.any()), has_units, two_parts, minutes_first)
