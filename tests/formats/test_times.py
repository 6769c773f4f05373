"""Dates, clock times and durations become a variable, however they are written."""

import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from warpbreed.errors import InputError
from warpbreed.formats.columns.features import ModelInputs
from warpbreed.formats.columns.matching import match_table
from warpbreed.formats.columns.selection import select_columns
from warpbreed.formats.tables.read import parse_table
from warpbreed.formats.tables.table import ReadingOptions
from warpbreed.formats.tables.times.months import calendar_months, month_start

DAYS = pd.date_range("2023-12-20", periods=80)
STEPS = np.arange(80)
HOURS = pd.date_range("2024-03-30 21:00", periods=80, freq="h")
MONTHS = pd.date_range("2019-11-01", periods=80, freq="MS")


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return parse_table("the file", io.BytesIO(content), ReadingOptions(**options))


def csv(cells, name="when", **others):
    cells = list(cells)
    frame = pd.DataFrame({name: cells, **others, "y": np.sqrt(np.arange(len(cells)) + 2)})
    return frame.to_csv(index=False)


def chosen(cells, name="when", **options):
    return select_columns(read(csv(cells, name), **options))


def assert_axis(selection, values, unit, origin):
    axis = selection.features[0].time
    assert (axis.unit, axis.origin_text) == (unit, origin)
    np.testing.assert_allclose(selection.values[:, 0], values, atol=1e-9)


def for_model(selection, cells, **options):
    inputs = ModelInputs(selection.columns, selection.features)
    matched = match_table(read(csv(cells, selection.columns[0]), **options), inputs, [0])
    return matched.frame.iloc[:, 0].to_numpy(), " ".join(matched.notes + matched.non_numeric)


def test_the_calendar_is_that_of_numpy():
    months = np.arange(-12 * 1969, 12 * 8000)
    starts = months.astype("M8[M]").astype("M8[s]").astype(float)
    np.testing.assert_array_equal(month_start(months), starts)
    halves = calendar_months((starts[1:] + starts[:-1]) / 2)
    np.testing.assert_array_equal(halves, months[:-1] + 0.5)


DAY_FORMS = """%Y-%m-%d|%Y/%m/%d|%d.%m.%Y|%d/%m/%Y|%m/%d/%Y|%d/%m/%y|%m-%d-%y|%d %b %Y|%d-%b-%y|\
%B %d, %Y|%a, %d %B %Y|%d%b%Y|%Y-%b-%d|%Y%m%d|%G-W%V-%u|%Y-%m-%d 00:00:00|%Y年%m月%d日"""


@pytest.mark.parametrize("form", DAY_FORMS.split("|"))
def test_daily_dates_are_days_in_training_and_after(form):
    cells = [day.strftime(form) for day in DAYS]
    assert_axis(selection := chosen(cells, "date"), STEPS, "days", "2023-12-20")
    assert selection.features[0].name == "t"
    assert for_model(selection, ["2023-12-18", "2024-12-20 12:00"])[0].tolist() == [-2, 366.5]
    np.testing.assert_array_equal(for_model(chosen(DAYS, "date"), cells[5:])[0], STEPS[5:])


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%dT%H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y, %H:%M", "%Y%m%dT%H%M%S", "%Y%m%d%H"],
)
def test_hourly_stamps_are_hours(form):
    assert_axis(chosen(HOURS.strftime(form), "time"), STEPS, "hours", "2024-03-30 21:00:00")


@pytest.mark.parametrize(
    ("cells", "scale", "unit", "origin"),
    [
        (MONTHS, 1, "months", "2019-11-01"),
        (MONTHS - pd.Timedelta(days=1), 1, "months", "2019-10-31"),
        (MONTHS + pd.Timedelta(days=14), 1, "months", "2019-11-15"),
        *((MONTHS.strftime(f), 1, "months", "2019-11-01") for f in ("%Y-%m", "%b-%y", "%Y%m")),
        (pd.period_range("2001Q2", periods=80, freq="Q"), 3, "months", "2001-04-01"),
        (pd.date_range("1930-01-01", periods=80, freq="YS"), 1, "years", "1930-01-01"),
        (pd.period_range("2024-01-01", periods=80, freq="W"), 7, "days", "2024-01-01"),
    ],
)
def test_longer_steps_follow_the_calendar(cells, scale, unit, origin):
    assert_axis(chosen(cells, "date"), scale * STEPS, unit, origin)


def test_unsorted_rows_count_from_the_earliest():
    order = np.random.default_rng(0).permutation(80)
    assert_axis(chosen(DAYS[order].strftime("%d/%m/%y")), order, "days", "2023-12-20")


def test_a_change_to_summer_time_costs_no_hour():
    local = HOURS.tz_localize("UTC").tz_convert("Europe/Berlin")
    assert_axis(selection := chosen(local), STEPS, "hours", "2024-03-30 22:00:00 UTC+01:00")
    for cells in (HOURS.strftime("%FT%TZ"), local.strftime("%F %T %Z"), HOURS.astype("M8[s]").asi8):
        np.testing.assert_array_equal(for_model(selection, cells)[0], STEPS)
    values, notes = for_model(selection, ["2024-03-30 23:00"])
    assert (values.tolist(), "no time zone" in notes) == ([1], True)


@pytest.mark.parametrize("rate", [1, 1000, 10**6, 10**9])
def test_unix_time_is_counted_in_seconds(rate):
    selection = chosen((1_700_000_000 + 120 * STEPS) * rate, "time")
    assert_axis(selection, 120 * STEPS, "seconds", "2023-11-14 22:13:20 UTC")
    assert for_model(selection, [1_700_000_007_250])[0].tolist() == [7.25]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("population", 1_400_000_000 + 9_000_000 * STEPS),
        ("price", 20_240_101 + STEPS[:28]),
        ("price", 19_900_101 + 1_003 * STEPS),
        ("sales_per_day", 20_240_101 + STEPS[:28]),
        ("T", 1.5e9 + 1e5 * STEPS),
        ("time", 1e9 + 2e7 * STEPS),
        ("time_ns", 1.5e9 + STEPS),
        ("time", 45_000 + STEPS),
        ("date", 45 + STEPS),
    ],
)
def test_numbers_that_only_look_like_times_are_kept(name, cells):
    selection = chosen(cells, name)
    assert (selection.features[0].name, selection.features[0].time) == (name, None)
    np.testing.assert_array_equal(selection.values[:, 0], cells)


@pytest.mark.parametrize(
    "cells", [["1:10", "1:20", "1:50"], ["5 m", "10 m", "20 m"], ["Jan-01", "Jan-02", "Jan-03"]]
)
def test_texts_that_only_look_like_times_are_not_read_so(cells):
    selection = select_columns(read(csv(cells * 3, "kind", x=np.cos(np.arange(9)))))
    assert not any(feature.time for feature in selection.features)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["10/01/2024", "11/01/2024", "12/01/2024", "01/02/2024", "02/02/2024"], [0, 1, 2, 22, 23]),
        (["01/10/2024", "01/11/2024", "01/12/2024", "02/01/2024", "02/02/2024"], [0, 1, 2, 22, 23]),
        (["01/02/2024 22:00", "01/02/2024 23:00", "02/02/2024 00:00"], [0, 1, 2]),
        (MONTHS[:20].strftime("%m/%d/%Y"), range(20)),
    ],
)
def test_the_course_of_the_dates_may_decide_their_order(cells, values):
    selection = chosen(cells)
    np.testing.assert_array_equal(selection.values[:, 0], values)
    assert "comes first" in selection.notes[0]


def test_an_open_order_is_an_error_whose_cure_works_and_is_remembered():
    cells = [f"{n:02}/01/2024" for n in range(1, 11)]
    with pytest.raises(
        InputError, match=r"line 3, which may be 2024-01-02 or 2024-02-01.*order dmy"
    ):
        chosen(cells)
    assert_axis(by_day := chosen(cells, date_order="dmy"), range(10), "days", "2024-01-01")
    assert_axis(by_month := chosen(cells, date_order="mdy"), range(10), "months", "2024-01-01")
    assert for_model(by_day, ["03/02/2024"])[0].tolist() == [33]
    assert for_model(by_month, ["03/01/2024"])[0].tolist() == [2]
    assert for_model(by_day, ["02/03/2024"], date_order="mdy")[0].tolist() == [33]
    values, notes = for_model(by_day, ["02/03/2024", "02/13/2024"])
    assert (values.tolist(), "the month comes first" in notes) == ([33, 43], True)
    with pytest.raises(InputError, match="--date-order"):
        for_model(chosen(DAYS), ["03/02/2024"])
    with pytest.raises(InputError, match="--date-order ymd"):
        chosen(DAYS[12:40].strftime("%y/%m/%d"))


@pytest.mark.parametrize(
    ("name", "cells", "values", "unit", "origin"),
    [
        ("time", ["0:04:00", "0:08:00", "0:12:00"], [4, 8, 12], "minutes", "0"),
        ("elapsed", ["02:00:00", "03:00:00", "05:00:00"], [2, 3, 5], "hours", "0"),
        ("time", ["23:00:00", "24:00:00", "25:00:00"], [23, 24, 25], "hours", "0"),
        ("time", ["-1 day, 23:00:00", "0:00:00", "1 days 01:00:00"], [-1, 0, 25], "hours", "0"),
        ("time", ["0", "30 min", "1h 30m", "2.5 h"], [0, 0.5, 1.5, 2.5], "hours", "0"),
        ("time (mm:ss)", ["04:30", "04:40", "05:00"], [270, 280, 300], "seconds", "0"),
        ("time", ["04:30.5", "04:40.0", "05:00"], [270.5, 280, 300], "seconds", "0"),
        ("time", ["9:30", "9:40", "10:00"], [0, 10, 30], "minutes", "09:30:00"),
        ("time", ["11:00 AM", "12:00 PM", "1:00 PM"], [0, 1, 2], "hours", "11:00:00"),
        ("time", ["23:40", "23:50", "00:00", "00:10"], [0, 10, 20, 30], "minutes", "23:40:00"),
        ("time", ["00:10", "00:00", "23:50", "23:40"], [30, 20, 10, 0], "minutes", "23:40:00"),
        ("time", ["00:10", "23:40", "00:00", "23:50"], [30, 0, 20, 10], "minutes", "23:40:00"),
        ("time", ["12:00", "09:00", "15:00", "10:00"], [3, 0, 6, 1], "hours", "09:00:00"),
        ("time", HOURS.strftime("%H:%M"), HOURS.hour, "hours", "00:00:00"),
    ],
)
def test_a_duration_keeps_its_zero_and_a_clock_starts_at_the_first_row(
    name, cells, values, unit, origin
):
    assert_axis(selection := chosen(cells, name), values, unit, origin)
    np.testing.assert_allclose(for_model(selection, cells[1:])[0], values[1:])


def test_a_clock_goes_on_past_midnight_and_back_before_its_start():
    selection = chosen(["20:00", "21:00", "22:00", "23:00"])
    assert for_model(selection, ["1:00 AM", "19:30:00"])[0].tolist() == [5, -0.5]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([datetime.timedelta(hours=7 * n) for n in range(1, 9)], 7 * np.arange(1, 9)),
        ([datetime.timedelta(hours=n) for n in range(2, 10)], np.arange(2, 10)),
        ([datetime.time(n) for n in range(2, 10)], np.arange(8)),
        (HOURS[:8].to_pydatetime(), np.arange(8)),
        (DAYS[:8].date, np.arange(8)),
    ],
)
def test_typed_cells_of_a_workbook(cells, values):
    book = openpyxl.Workbook()
    for row in [("time", "y"), *zip(cells, np.sqrt(np.arange(2, 10)), strict=True)]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    np.testing.assert_allclose(select_columns(read(file.getvalue())).values[:, 0], values)


def test_a_cell_that_is_no_date_is_named():
    cells = [*DAYS[:8].strftime("%F"), "2024-02-30", "2024-03-01"]
    with pytest.raises(InputError, match="'2024-02-30' in line 10, which is not a date"):
        chosen(cells)
    values, notes = for_model(chosen(DAYS), cells)
    assert (np.flatnonzero(np.isnan(values)).tolist(), "line 10" in notes) == ([8], True)
    with pytest.raises(InputError, match="'3' in line 2, which is not a date"):
        for_model(chosen(DAYS), [3, 4])


@pytest.mark.parametrize(
    ("cells", "x", "reason"),
    [
        (DAYS[:9], np.cos(STEPS[:9]), None),
        (DAYS[:9], 3 + STEPS[:9] / 2, "in step with 'x'"),
        (DAYS[:9], 2.0 ** STEPS[:9], "in step with 'x'"),
        (["24:00", "12:00 AM", "0:00"] * 3, np.cos(STEPS[:9]), "the same time"),
        (["2024-01-01"] * 9, np.cos(STEPS[:9]), "the same time"),
        ([f"01/0{n}/2024" for n in range(1, 10)], np.cos(STEPS[:9]), "--date-order"),
    ],
)
def test_a_time_beside_other_inputs_is_offered_but_stops_no_fit(cells, x, reason):
    selection = select_columns(read(csv(cells, x=x)))
    assert selection.columns == (["x"] if reason else ["when", "x"])
    assert (reason or "") in " ".join(selection.notes)


def test_a_time_has_a_name_that_no_column_has():
    def names(name, **others):
        selection = select_columns(read(csv(DAYS, name, **others)))
        return [feature.name for feature in selection.features]

    assert names("t") == ["days"]
    assert names("day", T=np.cos(STEPS)) == ["t_day", "T"]
    assert names("start date", end=DAYS[::-1]) == ["t_start_date", "t_end"]


@pytest.mark.parametrize(("first", "form"), [(0, "%d.%m.%Y"), (3, "%F"), (3, "%Y%m%d")])
def test_a_date_and_a_clock_in_two_columns_are_one_time(first, form):
    hours = HOURS[first : first + 20]
    content = csv(hours.strftime(form), "Date", Time=hours.strftime("%H:%M"))
    selection = select_columns(read(content))
    assert (selection.columns, len(selection.features)) == (["Date", "Time"], 1)
    np.testing.assert_array_equal(selection.values[:, 0], STEPS[:20])
    inputs = ModelInputs(selection.columns, selection.features)
    for new in (content, csv(hours, "Date")):
        np.testing.assert_array_equal(match_table(read(new), inputs, [0]).frame.Date, STEPS[:20])


def test_an_unnamed_index_of_dates_is_a_time():
    content = pd.DataFrame({"y": np.sqrt(STEPS)}, DAYS).to_csv()
    assert_axis(select_columns(read(content)), STEPS, "days", "2023-12-20")
