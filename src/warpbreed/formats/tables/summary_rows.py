"""Finds rows that hold sums, means or other statistics of the rows above them.

A row is such a summary if each of its numbers equals the statistic to the digits written, and a row
of data would hardly do so by chance. The centre point of a designed experiment is expected to.
"""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.tables.footer import SUMMARY_LABEL
from warpbreed.formats.tables.notation import matching
from warpbreed.formats.tables.table import Table
from warpbreed.formats.tables.trend import ROUNDING, trend_p_value

_SUM, _MEAN, _MIN, _MAX, _COUNT = 0, 1, 3, 4, 5  # columns of `_statistics`
_MAX_SUMMARY_ROWS = 12  # one below another
_MAX_UNKNOWN_ROWS = 2  # of statistics that are not computed here
_MAX_GROUPS = 200
_MAX_SEARCHED_ROWS = 100_000  # in a longer table, only the end is searched
_MAX_SORTED_ROWS = 10_000
_SAMPLE_COLUMNS = 16
_SAMPLE_ROWS = 200
_MIN_ROWS = 4
_MAX_STEP = 3.2  # the ratio of one level of a calibration to the level before
_PROPORTIONAL = 0.02  # how far proportional columns differ, as fractions of their sums
# The probability of a coincidence below which rows are dropped, by what else flags them.
_UNFLAGGED, _WEAK, _APART, _LABELLED = 1e-4, 5e-3, 0.1, 0.5
_SPREAD_FIRST = 100  # a summary seldom starts with a spread, and there are many to match by chance
_OFF_GRID = 1e-3  # data seldom has more digits than its column, or lies between its even steps
_OFF_TREND, _ON_TREND = 1e-3, 0.05  # between these p-values, a row of means may be data or not
_CENTRE = 5e-3  # centre points of experiments are often set apart, too


class SummaryRows(NamedTuple):
    """The rows to drop, and whether the last row is kept although it equals the means."""

    rows: list[int]
    is_last_ambiguous: bool


@np.errstate(all="ignore")  # a statistic that overflows or is undefined equals no cell
def find_summary_rows(table: Table) -> SummaryRows:
    """Find the summary rows at the end of a table, after its groups, and at its top."""
    numbers, flags = table.numbers[:, int(_has_counter(table)) :], _flagged_rows(table)
    count = len(numbers)
    is_searched = count <= _MAX_SEARCHED_ROWS
    ends = {count, *flags, *(row + 1 for row in flags)} - {0}
    tries = len(ends)  # each may bring a coincidence
    if is_searched:
        ends |= set(range(max(1, count - _MAX_UNKNOWN_ROWS), count))
    dropped: list[int] = []
    is_ambiguous = False
    for end in sorted(ends):
        free = dropped[-1] + 1 if dropped else 0
        limits = [flags.get(row, _UNFLAGGED) for row in range(free, end)[-_MAX_SUMMARY_ROWS:]]
        if dropped and free < end == count and len(limits) == end - free:
            limits[0] = math.inf  # the last rows follow a summary, and may be as plain as a maximum
        elif end < count:
            limits = [limit if limit > _APART else limit / tries for limit in limits]
        for rows in _summed_rows(dropped, end) if limits else ():
            size, is_ambiguous = _summary_size(numbers, rows, limits)
            if size:
                dropped += range(end - size, end)
                break
    # More statistics, such as confidence intervals, may follow a table's only summary.
    if dropped and dropped[0] + len(dropped) > dropped[-1] >= count - 1 - _MAX_UNKNOWN_ROWS:
        is_ambiguous = False
        if table.lines[-1] - table.lines[dropped[-1]] == count - 1 - dropped[-1]:
            dropped = list(range(dropped[0], count))
    if is_ambiguous and _is_off_trend(table, np.delete(numbers, dropped, 0)[-_SAMPLE_ROWS:]):
        dropped, is_ambiguous = [*dropped, count - 1], False
    if is_searched and 0 not in dropped and (0 in flags or 1 in flags):  # a summary above its rows
        rows = np.roll(np.delete(np.arange(count), dropped), -1)
        dropped += [0] * _summary_size(numbers, rows, [flags.get(0, _APART**2)])[0]
    return SummaryRows(sorted(dropped), is_ambiguous)


def _is_off_trend(table: Table, numbers: NDArray[np.float64]) -> bool:
    """Whether a last row of means is off the others' trend. On it, it does no harm as data."""
    numbers = numbers[:, np.flatnonzero(np.isfinite(numbers[-1]))[:_SAMPLE_COLUMNS]]
    units = np.array(list(map(_resolution, numbers[-1].tolist())))
    probability = trend_p_value(numbers[:-1], numbers[-1], units)
    if _OFF_TREND <= probability < _ON_TREND:
        raise InputError(
            f"In {table.source}, {table.location(-1)} equals the means of the rows above, and lies "
            "off their trend. If it holds those means, delete it. If it is data, move it to the "
            "top."
        )
    return probability < _OFF_TREND


def _has_counter(table: Table) -> bool:
    """Whether the first column numbers the rows, and so may go on through a summary."""
    is_counting = (np.diff(table.numbers[-_SAMPLE_ROWS:, 0]) == 1).all() and len(table.names) > 2
    return bool(is_counting) or (table.has_header and not table.names[0])


def _flagged_rows(table: Table) -> dict[int, float]:
    """Map rows that stand out to their thresholds: by a gap above, text, or a lone last number."""
    count = len(table.lines)
    first = 0 if count <= _MAX_SEARCHED_ROWS else count - _SAMPLE_ROWS
    steps = np.diff(table.lines[first:])
    apart = first + 1 + np.flatnonzero(steps > np.median(steps)) if len(steps) else steps
    flags = dict.fromkeys(apart.tolist(), _APART)
    filled = np.count_nonzero(~np.isnan(table.numbers[-2:]), axis=1)
    if filled[0] > filled[-1] == 1:
        flags.setdefault(count - 1, _WEAK)
    for column, (rows, texts) in table.text_cells.items():
        start = int(np.searchsorted(rows, first))
        rows, texts = rows[start:], texts[start:]
        if np.count_nonzero(~np.isnan(table.numbers[first:, column])) > len(rows):
            flags = dict.fromkeys(rows.tolist(), _WEAK) | flags  # text among numbers
        labelled = rows[matching(texts, SUMMARY_LABEL)].tolist()
        if 2 * len(labelled) < count - first or labelled[0] > first + 1:  # else they are categories
            flags |= dict.fromkeys(labelled, _LABELLED)
    if len(flags) > _MAX_GROUPS:
        return {row: flag for row, flag in flags.items() if row >= count - _MAX_SUMMARY_ROWS}
    return flags


def _summed_rows(dropped: list[int], end: int) -> list[NDArray[np.intp] | slice]:
    """What a summary that ends at `end` may cover: all rows of data, or a last group of them."""
    if not dropped:
        return [slice(end)]
    rows = np.delete(np.arange(end), dropped)
    starts = np.flatnonzero(np.diff(rows) > 1) + 1
    return [*(rows[start:] for start in starts[:-3:-1]), rows]


def _summary_size(
    numbers: NDArray[np.float64], rows: NDArray[np.intp] | slice, limits: list[float]
) -> tuple[int, bool]:
    """Count the last rows that summarize the others. `limits` has a threshold for each.

    The second result says whether, with no summary found, the last row equals the means.
    """
    max_rows = min(len(limits), len(numbers[rows, :0]) - 2)
    if max_rows < 1:
        return 0, False
    tail = numbers[rows][-max_rows:] if isinstance(rows, slice) else numbers[rows[-max_rows:]]
    columns = np.flatnonzero(np.isfinite(tail).any(axis=0))[:_SAMPLE_COLUMNS]
    if not len(columns):
        return 0, False
    # Axes: the summary's first row, the row, the statistic.
    is_above = np.tri(max_rows, k=-1, dtype=bool)[:, :, None]
    matches, is_mixed, errors = is_above | True, is_above[:, :, 0] | True, []
    for column in columns:
        error, tolerance = _errors(numbers[rows, column], max_rows)
        agrees = is_above | np.isnan(tail[:, column, None]) | (error <= tolerance)
        matches, is_mixed = matches & agrees, is_mixed & agrees[:, :, [_SUM, _MEAN]].any(axis=2)
        errors.append(error)
        if not (is_possible := (matches.any(axis=2) | is_mixed).all(axis=1)).any():
            return 0, False
    limits, is_ambiguous = limits[-max_rows:], False
    sample = numbers[rows][-_SAMPLE_ROWS - max_rows :, columns]
    for top in np.flatnonzero(is_possible).tolist():
        data, limit = sample[: len(sample) - max_rows + top], limits[top]
        is_flagged, is_labelled = limit > _UNFLAGGED, limit > _APART
        if not is_flagged and (max(limits[top:]) > limit or not matches[top].any(axis=1).all()):
            continue
        if len(data) < (2 if is_labelled else _MIN_ROWS - is_flagged):
            continue
        counts = np.count_nonzero(np.isfinite(tail[top:, columns]), axis=1)
        summed = top + np.flatnonzero(counts)
        if len(summed) > max(1, int(matches[top, summed].any(axis=0).sum())):
            continue  # no statistic is given twice
        probability, statistics = 1.0, set()
        for row in summed:
            found = np.flatnonzero(matches[top, row]).tolist()
            statistics |= set(found) if len(found) == 1 else set()
            if counts[row - top] > 1 or is_flagged or np.isnan(tail[row, 0]):
                error = np.array([each[top, row, found or [_SUM, _MEAN]].min() for each in errors])
                statistic = found[0] if found else _MEAN
                probability *= _coincidence(data, tail[row, columns], error, statistic, is_labelled)
                probability *= _SPREAD_FIRST if row == top and statistic > _COUNT else 1
                is_ambiguous |= top == max_rows - 1 and _MEAN in found and counts[-1] > 1
        is_range = is_flagged and statistics == {_MIN, _MAX} and len(summed) == 2
        is_range &= counts.min() > 1
        if probability < limit or (is_range and limit >= _APART):
            return max_rows - top, False
    return 0, is_ambiguous


def _errors(
    column: NDArray[np.float64], max_rows: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How far each of the last `max_rows` values is from each statistic, and how far it may be."""
    tail, statistics = column[-max_rows:], _statistics(column, max_rows)
    units = np.array([_resolution(value) for value in tail.tolist()])
    tolerance = np.tile((units / 2 + ROUNDING * np.abs(tail))[:, None], statistics.shape[1])
    # A spreadsheet may add up more digits than it saves.
    if (unit := _finest_resolution(column[:-max_rows][-_SAMPLE_ROWS:])) < 1:
        tolerance[:, _SUM] += unit * math.sqrt(len(column)) / 2
        tolerance[:, _MEAN:] += unit / math.sqrt(len(column)) / 2
    return np.abs(tail[None, :, None] - statistics[:, None, :]), tolerance


def _statistics(column: NDArray[np.float64], max_rows: int) -> NDArray[np.float64]:
    """A row for each of the last `max_rows` values, with the statistics of all above it."""
    head, tail = column[:-max_rows].copy(), column[-max_rows:-1]
    if not (is_finite := np.isfinite(head)).all():
        head = head[is_finite]
    tail = np.where(np.isfinite(tail), tail, np.nan)
    medians = np.full(max_rows, np.nan)
    if 0 < len(head) <= _MAX_SORTED_ROWS:
        medians[:] = [np.nanmedian(np.append(head, tail[:i])) for i in range(max_rows)]
    low = np.fmin.accumulate(np.append(head.min(initial=np.inf), tail))
    high = np.fmax.accumulate(np.append(head.max(initial=-np.inf), tail))
    count = np.cumsum(np.append(len(head), ~np.isnan(tail)))
    origin = head[0] if len(head) else 0.0  # so that the squares do not cancel
    head -= origin
    shift = np.nancumsum(np.append(head.sum(), tail - origin)) / count
    squares = np.nancumsum(np.append(np.einsum("i,i", head, head), (tail - origin) ** 2))
    mean, population = origin + shift, squares / count - shift**2
    variance = population * count / (count - 1)
    sd = np.sqrt(variance)
    stds = [sd, np.sqrt(population), variance, population, sd / np.sqrt(count), high - low]
    relative = [sd / mean, 100 * sd / mean]
    return np.column_stack([mean * count, mean, medians, low, high, count, *stds, *relative])


def _resolution(value: float) -> float:
    """The unit of a value's last digit, such as 0.01 for 2.25. Zeros count up to the third."""
    if not math.isfinite(value):
        return math.nan
    digits = Decimal(repr(value)).normalize()
    return 10.0 ** min(int(digits.as_tuple().exponent), max(0, digits.adjusted() - 2))


def _finest_resolution(values: NDArray[np.float64]) -> float:
    return min(map(_resolution, values[np.isfinite(values)].tolist()), default=1.0)


def _coincidence(
    data: NDArray[np.float64],
    row: NDArray[np.float64],
    errors: NDArray[np.float64],
    statistic: int,
    is_labelled: bool,
) -> float:
    """The rough probability that a row of data comes within `errors` of the statistic."""
    filled = np.isfinite(row) & np.isfinite(data).any(axis=0)
    data, row, errors = data[:, filled], row[filled], errors[filled]
    is_new = ~(data == row).any(axis=0)
    if statistic == _SUM and _is_surely_sum(data[:, is_new], row[is_new]):
        return 0.0
    if statistic in (_MIN, _MAX) or (statistic != _MEAN and not is_new.any()):
        return 1.0
    probability, rare = 1.0, 1 / (len(data) + 1)
    columns = [column[np.isfinite(column)] for column in data.T]
    levels = [np.unique(column) for column in columns]
    # The settings of an experiment repeat, and someone may well choose their middle.
    is_factor = [
        statistic != _SUM and 2 * len(each) <= len(data) and each[0] <= value <= each[-1]
        for each, value in zip(levels, row, strict=True)
    ]
    is_centre = any(is_factor) and not is_labelled
    is_centre &= all(len(levels[i]) == 2 or row[i] in levels[i] for i in np.flatnonzero(is_factor))
    stds = _residual_stds(data, is_factor)
    breaks_order = has_more_digits = is_off_grid = False
    for i in np.flatnonzero(np.logical_not(is_factor)):
        value, column = float(row[i]), columns[i]
        is_ordered = statistic == _MEAN and abs(np.sign(np.diff(column)).sum()) == len(data) - 1
        breaks_order |= is_ordered
        rounding = ROUNDING * np.abs(column).max()
        unit = max(_finest_resolution(column), rounding)
        value_unit = max(_resolution(value), rounding)
        # Without noise, a response with interactions equals its mean at the centre.
        is_expected = is_centre and errors[i] <= rounding and value_unit >= unit
        if is_new[i] and not is_expected:
            has_more_digits |= value_unit < unit
            is_off_grid |= value_unit < unit or (is_ordered and np.ptp(np.diff(column)) <= rounding)
            width = 2 * errors[i] + min(unit, value_unit)
            probability *= width / max(width, 2.5 * stds[i]) * (rare if value_unit < unit else 1)
    probability *= rare if breaks_order else 1
    probability *= _OFF_GRID if statistic == _MEAN and is_off_grid and len(row) > 1 else 1
    return 1.0 if is_centre and probability > _CENTRE and not has_more_digits else probability


def _is_surely_sum(data: NDArray[np.float64], row: NDArray[np.float64]) -> bool:
    """Whether a row that equals its columns' sums does so in two columns, independently.

    A calibration at 5, 10, 15, 20 and 50 ends in its sum, and so does each proportional response.
    """
    has_terms = (np.count_nonzero(np.nan_to_num(data), axis=0) >= _MIN_ROWS) & (row != 0)
    has_terms &= row != 2 * data[-1]  # a column that doubles may equal its sum in every row
    parts = (data / row)[:, has_terms]
    return parts.shape[1] > 1 and bool(
        np.nanmax(parts) < 1 / _MAX_STEP or (np.ptp(parts, axis=1) > _PROPORTIONAL).any()
    )


def _residual_stds(data: NDArray[np.float64], is_factor: list[bool]) -> NDArray[np.float64]:
    """Each column's standard deviation, less what the factors and earlier columns explain.

    A row at the mean of some columns is also at the mean of any that is linear in them.
    """
    order, stds = np.argsort(np.logical_not(is_factor), kind="stable"), np.zeros(len(is_factor))
    known = np.ma.masked_invalid(data[:, order])
    triangle = np.linalg.qr((known - known.mean(axis=0)).filled(0), mode="r")
    stds[order[: len(triangle)]] = np.abs(np.diag(triangle)) / math.sqrt(len(data))
    return stds
