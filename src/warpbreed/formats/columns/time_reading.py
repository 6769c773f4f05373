"""Reads one column of a table as times: for a new model, or as a model's own column was read."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.tables.notation import NUMERIC_NA_MARKERS, is_in, matching, number_text
from warpbreed.formats.tables.table import Table, TextCells
from warpbreed.formats.tables.times.axis import (
    CLOCK,
    DATES,
    DURATION,
    MINUTES_FIRST,
    TimeAxis,
    time_text,
)
from warpbreed.formats.tables.times.dates import ORDERS, Dates, parse_dates
from warpbreed.formats.tables.times.durations import Durations, parse_durations
from warpbreed.formats.tables.times.months import DAY
from warpbreed.formats.tables.times.stamps import (
    PACKED,
    UNIX,
    name_words,
    stamp_notation,
    stamp_seconds,
)
from warpbreed.text import quoted

_SAMPLE_CELLS, _MIN_READABLE = 200, 0.6
_DURATION_WORDS = {"elapsed", "duration", "dauer", "runtime", "uptime", "lap", "delay", "age"}
_DURATION_WORDS |= {"exposure", "incubation", "retention", "stopwatch", "timer", "since", "pace"}
_CLOCK_WORDS = {"clock", "uhrzeit", "timestamp", "utc", "local"}
_TIME_WORDS = {"t", "time", "zeit", "hour", "hours", "timepoint", *_DURATION_WORDS, *_CLOCK_WORDS}
_MINUTES_NAME = re.compile(r"(?i)(?<![:a-z])m(?:m|in)?:s")
# Without a fitting name, these are likelier a dilution, a length, a label or a version.
_LOOK_ALIKE = r"^1:\d+$|^[\d.,]+ ?[msd]$|^\d\.\d\d?\.\d\d$"
_EXAMPLES = {DATES: ("a date", "2024-01-31 14:30"), CLOCK: ("a time of day", "14:30:00")}
_EXAMPLES |= {DURATION: ("a duration", "1:30:00")}


class TimeColumn(NamedTuple):
    """The times of a column, with NaN where a cell is missing or is no time."""

    seconds: NDArray[np.float64]
    axis: TimeAxis  # for a new model, its unit is still to be chosen
    notes: list[str]


def find_times(table: Table, column: int) -> TimeColumn | None:
    """Read a column if it holds times. Raise if the order of day and month is open."""
    name, numbers = table.names[column], table.numbers[:, column]
    if not table.has_text(column):
        if (notation := stamp_notation(name, numbers)) is None:
            return None
        seconds, offset = stamp_seconds(numbers, notation), 0.0 if notation in UNIX else None
        return TimeColumn(seconds, _from_earliest(seconds, notation, offset), [])
    rows, texts = _written_cells(table, column)
    sample = texts.take(np.arange(0, len(texts), -(-len(texts) // _SAMPLE_CELLS)))
    if len(rows) < np.count_nonzero(~np.isnan(numbers)) or (
        matching(sample, _LOOK_ALIKE).all() and _TIME_WORDS.isdisjoint(name_words(name))
    ):
        return None
    if np.isfinite(list(parse_dates(sample).readings.values())).any(0).mean() >= _MIN_READABLE:
        return _find_dates(table, column, TextCells(rows, texts))
    if np.isfinite(parse_durations(sample).seconds).mean() >= _MIN_READABLE:
        return _find_durations(table, column, TextCells(rows, texts))
    return None


def _written_cells(table: Table, column: int) -> TextCells:
    """A column's texts, without those such as `-` that mark a missing value."""
    rows, texts = table.text_cells[column]
    is_kept = ~is_in(pc.utf8_lower(texts), NUMERIC_NA_MARKERS)
    return TextCells(rows[is_kept], texts.filter(is_kept))


def _from_earliest(seconds: NDArray[np.float64], notation: str, offset: float | None) -> TimeAxis:
    return TimeAxis(DATES, float(np.nanmin(seconds)), "seconds", notation, offset)


def _find_dates(table: Table, column: int, cells: TextCells) -> TimeColumn | None:
    dates, seconds = parse_dates(cells.texts), np.full(len(table.lines), np.nan)
    order, notes = _date_order(table, column, cells, dates, "")
    clock, offsets = dates.readings[order or "ymd"], dates.utc_offsets
    if np.isnan(clock).all():
        raise InputError(f"{_describe(table, column, cells, 0)}, which is no date as {order}.")
    if matching(cells.texts[:1], r"^\pL+-\d\d$")[0] and _is_yearly(clock):
        return None  # Jan-01 and Jan-02 are days without a year
    offset = None
    if not np.isnan(offsets).all():
        offset = float(offsets[np.argmin(np.where(np.isnan(clock + offsets), np.inf, clock))])
        offset = offset if np.isfinite(offset) else 0.0
        clock = clock - np.where(np.isnan(offsets), offset, offsets)
    seconds[cells.rows] = clock
    return TimeColumn(seconds, _from_earliest(seconds, order, offset), notes)


def _is_yearly(seconds: NDArray[np.float64]) -> bool:
    return bool((np.abs(np.diff(seconds)) > 300 * DAY).mean() > 0.5) if len(seconds) > 1 else True


def _date_order(
    table: Table, column: int, cells: TextCells, dates: Dates, trained: str
) -> tuple[str, list[str]]:
    """The user decides, then a day past the 12th, then the model, then the course of the dates."""
    if not dates.depends_on_order:
        return "", []
    possible = dates.possible_orders()
    if table.date_order or trained in possible:
        return table.date_order or trained, []
    first, *others = dates.likely_orders()
    rivals = others or [order for order in (*possible, trained) if order in ORDERS.keys() - {first}]
    chosen, rival = dates.readings[first], dates.readings[rivals[0] if rivals else first]
    if not (differs := np.isfinite(chosen + rival if others else chosen) & (chosen != rival)).any():
        return first, []
    i = int(differs.argmax())
    cell, date = _describe(table, column, cells, i), time_text(chosen[i])[:10]
    if others:
        cure = f"Give --date-order {first} or --date-order {others[0]}."
        raise InputError(
            f"{cell}, which may be {date} or {time_text(rival[i])[:10]}, and the other rows do "
            "not show which. "
            + (cure if table.is_file else "Convert it with pandas.to_datetime and a format.")
        )
    if not trained and (dates.has_points or rivals == ["ymd"]):
        return first, []
    cure = "give --date-order" if table.is_file else "convert it with pandas.to_datetime"
    return first, [
        f"{cell}, which was read as {date}, since the other rows show that the {ORDERS[first]} "
        f"comes first. If that is wrong, {cure}."
    ]


def _describe(table: Table, column: int, cells: TextCells, i: int) -> str:
    return table.describe_cell(column, cells.rows[i], cells.texts[i].as_py())


def _find_durations(table: Table, column: int, cells: TextCells) -> TimeColumn:
    name, notes = table.names[column], []
    found = parse_durations(cells.texts, bool(_MINUTES_NAME.search(name)))
    seconds = _with_zeros(table, column, cells, found)
    notation = MINUTES_FIRST * found.has_minutes_first
    is_clock = _is_clock(table, name, cells.texts, found)
    if not (is_clock or notation) and found.two_parts.any():
        notes.append(
            f"{_describe(table, column, cells, int(found.two_parts.argmax()))}, which was read as "
            "hours and minutes. For minutes and seconds, add (mm:ss) to the column's name."
        )
    if not is_clock:
        return TimeColumn(seconds, TimeAxis(DURATION, 0.0, "seconds", notation), notes)
    times = seconds[np.isfinite(seconds)]
    if (start := _clock_start(times)) is None:
        notes.append(
            f"{quoted(name)} passes the same times of day again, so it was read as the time since "
            "midnight. For the time since the first row, add a column of dates."
        )
        return TimeColumn(seconds, TimeAxis(CLOCK, 0.0, "seconds"), notes)
    # Of the hours that no row covers, most are taken to come after the last row.
    before = (DAY - float(((times - start) % DAY).max())) / 4
    return TimeColumn(seconds, TimeAxis(CLOCK, start, "seconds", day_start=start - before), notes)


def _with_zeros(
    table: Table, column: int, cells: TextCells, found: Durations
) -> NDArray[np.float64]:
    """A bare 0 needs no unit."""
    seconds = np.where(table.numbers[:, column] == 0, 0.0, np.nan)
    seconds[cells.rows] = found.seconds
    return seconds


def _is_clock(table: Table, name: str, texts: pa.Array, found: Durations) -> bool:
    """Whether texts such as 1:30:00 are times of day, and not durations."""
    times, words = found.seconds[np.isfinite(found.seconds)], set(name_words(name))
    if found.has_units or found.has_minutes_first or times.min() < 0 or times.max() > DAY:
        return False
    if found.has_half_of_day or words & _CLOCK_WORDS:
        return True
    # A workbook's times of day are read with two digits for the hour, and its durations are not.
    is_typed = table.is_workbook and bool(matching(texts, r"^\d:\d\d:").any())
    starts_at_zero = times.min() < 3600 and _clock_start(times) == times.min()
    return not (words & _DURATION_WORDS or is_typed or starts_at_zero)


def _clock_start(times: NDArray[np.float64]) -> float | None:
    """The first of these times of day, allowing for midnight. None if they run over a day."""
    for ordered in (times, times[::-1]):
        steps = np.diff(ordered) % DAY
        if steps.sum() < DAY:
            # Two rows are in order in either direction, so only a short step can pass midnight.
            if steps[np.diff(ordered) < 0].sum() < DAY / 2:
                return float(ordered[0])
        elif steps.max() < DAY / 4:
            return None
    # In no order, the rows start after the longest pause, if that is most of a day.
    distinct = np.unique(times)
    pauses = np.diff(distinct, prepend=distinct[0])
    return float(distinct[pauses.argmax() if pauses.max() > DAY / 2 else 0])


def with_clock(dates: TimeColumn, clock: TimeColumn, name: str) -> TimeColumn | None:
    """Join a column of dates and the column `name`, if that holds their times of day."""
    days, hours = (each.seconds[np.isfinite(each.seconds)] for each in (dates, clock))
    is_clock = clock.axis.kind == CLOCK or (
        _DURATION_WORDS.isdisjoint(name_words(name))
        and not (clock.axis.notation or _TIME_WORDS.isdisjoint(name_words(name)))
        and 0 <= hours.min() <= hours.max() <= DAY
    )
    seconds = dates.seconds + clock.seconds
    if not is_clock or (days % DAY).any() or np.isnan(seconds).all():
        return None
    axis = _from_earliest(seconds, dates.axis.notation * (not dates.axis.is_numeric), None)
    return TimeColumn(seconds, axis._replace(clock_column=name), dates.notes)


def _times_as_trained(table: Table, column: int, axis: TimeAxis) -> TimeColumn:
    """Read a new table's column for a model, however the times are written there."""
    seconds = np.full(len(table.lines), np.nan)
    notes: list[str] = []
    cells = _written_cells(table, column) if table.has_text(column) else None
    if axis.kind != DATES:
        if cells:
            found = parse_durations(cells.texts, axis.notation == MINUTES_FIRST)
            seconds = _with_zeros(table, column, cells, found)
        return TimeColumn(seconds, axis, notes)
    offsets, numbers = np.full(len(seconds), np.nan), table.numbers[:, column]
    if not np.isnan(numbers).all():
        # Small numbers are only times if the model's were written in that way.
        notations = [axis.notation] * axis.is_numeric + [*PACKED, *UNIX]
        readings = {notation: stamp_seconds(numbers, notation) for notation in notations}
        notation = min(readings, key=lambda each: np.isnan(readings[each]).sum())
        seconds = readings[notation]
        offsets[np.isfinite(seconds)] = 0 if notation in UNIX else np.nan
        if notation != axis.notation and not np.isnan(seconds).all():
            notes.append(f"Read {quoted(table.names[column])} as {notation}.")
    if cells:
        dates = parse_dates(cells.texts)
        trained = axis.notation * (axis.notation in ORDERS)
        order, found_notes = _date_order(table, column, cells, dates, trained)
        seconds[cells.rows], offsets[cells.rows] = dates.readings[order or "ymd"], dates.utc_offsets
        notes += found_notes
    name, has_zone = quoted(table.names[column]), np.isfinite(offsets)
    if axis.utc_offset is None:
        if has_zone.any():
            notes.append(f"The model's times had no time zone, so that of {name} was ignored.")
        return TimeColumn(seconds, axis, notes)
    if (np.isfinite(seconds) & ~has_zone).any():
        zone = axis.origin_text.rpartition(" ")[2]
        notes.append(f"{name} has no time zone, so it was read in that of the model, {zone}.")
    return TimeColumn(seconds - np.where(has_zone, offsets, axis.utc_offset), axis, notes)


def describe_unreadable(table: Table, column: int, times: TimeColumn) -> str | None:
    """Describe the first cell that is neither a time nor missing, if there is one."""
    is_written = np.isfinite(table.numbers[:, column])
    if column in table.text_cells:
        is_written[_written_cells(table, column).rows] = True
    if not (is_unreadable := is_written & np.isnan(times.seconds)).any():
        return None
    row, (noun, example) = int(is_unreadable.argmax()), _EXAMPLES[times.axis.kind]
    text = number_text(table.numbers[row, column])
    if np.isnan(table.numbers[row, column]):
        rows, texts = table.text_cells[column]
        text = texts[int(np.searchsorted(rows, row))].as_py()
    if first := ORDERS.get(times.axis.notation):
        noun += f" with the {first} first"
    return f"{table.describe_cell(column, row, text)}, which is not {noun}. Write it as {example}."


def elapsed_as_trained(
    table: Table, column: int, axis: TimeAxis, clock_column: int | None
) -> tuple[NDArray[np.float64], list[str], list[str]]:
    """Return a model's variable for a new table, with notes, and messages on unreadable cells."""
    parts = {column: _times_as_trained(table, column, axis)}
    notes = parts[column].notes
    # The new table may write the date and the time in one cell.
    if axis.clock_column and not np.nansum(parts[column].seconds % DAY):
        if clock_column is None:
            notes.append(f"Without {quoted(axis.clock_column)}, each date stands for midnight.")
        else:
            parts[clock_column] = _times_as_trained(table, clock_column, TimeAxis(CLOCK, 0, ""))
    seconds = np.sum([each.seconds for each in parts.values()], axis=0)
    faults = list(filter(None, (describe_unreadable(table, *each) for each in parts.items())))
    if faults and (not table.is_file or np.isnan(seconds).all()):
        raise InputError(faults[0])
    return axis.elapsed(seconds), notes, faults
