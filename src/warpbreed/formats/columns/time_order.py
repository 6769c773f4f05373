"""Tells from a series' dates whether its rows run forwards or backwards in time."""

import re

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.columns.column_types import ColumnType, column_types
from warpbreed.formats.tables.table import Table
from warpbreed.formats.tables.times.dates import parse_dates
from warpbreed.formats.tables.times.durations import parse_durations
from warpbreed.text import quoted

_TIME_NAME = re.compile(r"(?i)year|date|(?:date)?time(?:stamp)?|yyyymmdd")
_SAMPLE_ROWS = 2000
_MAX_REVERSAL_FRACTION = 0.25  # clocks go back at midnight, and dates start again with each site


def time_order(table: Table, notes: list[str]) -> slice:
    """Return the slice that puts the oldest row first. Unordered dates are an error."""
    dates = [i for i, column_type in column_types(table).items() if column_type is ColumnType.DATES]
    dates += table.times
    named = [i for i, name in enumerate(table.names) if _TIME_NAME.fullmatch(name)]
    unordered = None
    for i in dates or named:
        steps = min(map(_steps, _times(table, i)), key=_reversal_fraction)
        if len(steps) < 2:
            continue
        if _reversal_fraction(steps) > _MAX_REVERSAL_FRACTION:
            unordered = i if dates and unordered is None else unordered
        elif steps.sum() > 0:
            return slice(None)
        elif dates or (steps < 0).all():
            name = quoted(table.names[i])
            notes.append(f"{name} has the newest row first, so lags count from below.")
            return slice(None, None, -1)
    if unordered is not None:
        raise InputError(
            f"The rows of {table.source} are not in the order of {quoted(table.names[unordered])}, "
            "but lags need them in time order. Sort them by that column, or delete it."
        )
    return slice(None)


def _times(table: Table, column: int) -> list[NDArray[np.float64]]:
    """The first rows' times, for each way to read a date such as 01/02/2024."""
    if column not in table.text_cells:
        return [table.numbers[:_SAMPLE_ROWS, column]]
    texts = table.text_cells[column].texts[:_SAMPLE_ROWS]
    dates = parse_dates(texts)
    orders = [table.date_order] if table.date_order else dates.possible_orders()
    readings = [dates.readings[order] - np.nan_to_num(dates.utc_offsets) for order in orders]
    return [parse_durations(texts).seconds] if np.isnan(readings).all() else readings


def _steps(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 for each step forwards, and -1 for each step back."""
    steps = np.sign(np.diff(times[np.isfinite(times)]))
    return steps[steps != 0]


def _reversal_fraction(steps: NDArray[np.float64]) -> float:
    """The fraction of the steps that go against the majority."""
    return float(1 - abs(steps.mean())) / 2 if len(steps) else 0.0
