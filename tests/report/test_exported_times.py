"""Exported code and LaTeX apply a time's origin and unit."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers.exports import c_functions, model_of, numpy_functions
from warpbreed.formats.columns.features import Feature, ModelInputs
from warpbreed.formats.tables.times.axis import CLOCK, DATES, DURATION, TimeAxis
from warpbreed.report.export import export_formula


def unix(text):
    return pd.Timestamp(text).timestamp()


START = unix("2024-01-31")
DAILY = TimeAxis(DATES, START, "days")
CASES = [
    (DAILY, [unix("2024-03-01 12:00"), unix("2024-01-30")], [30.5, -1]),
    (DAILY._replace(unit="months"), [unix("2024-02-29"), unix("1969-11-30")], [1, -650]),
    (TimeAxis(DATES, unix("2000-03-01"), "years"), [unix("2100-09-16")], [100 + 6.5 / 12]),
    (DAILY._replace(notation="yyyymmdd"), [20240301, 20231231], [30, -31]),
    (DAILY._replace(notation="yyyymmddhhmm", unit="hours"), [202402010130], [25.5]),
    (TimeAxis(DATES, unix("2020-01-01"), "months", "yyyymm"), [202103], [14]),
    (DAILY._replace(notation="spreadsheet days"), [45352.25], [30.25]),
    (TimeAxis(DATES, 1.7e9, "seconds", "Unix milliseconds", 0), [1_700_000_002_500], [2.5]),
    (TimeAxis(CLOCK, 22 * 3600, "hours", day_start=18 * 3600), [3600, 21 * 3600], [3, -1]),
    (TimeAxis(DURATION, 0, "minutes"), [90], [1.5]),
]


def timed(axis, column="when"):
    return model_of(
        "#0", names="t", inputs=ModelInputs([column], [Feature("t", column, time=axis)])
    )


@pytest.mark.parametrize("functions", [numpy_functions, c_functions], ids=["numpy", "c"])
def test_a_function_takes_the_raw_time(functions, tmp_path):
    axes, arguments, expected = zip(*CASES, strict=True)
    # Columns that are named as the functions which the code calls must not hide those.
    columns = ["month_start", "floor", "as_seconds", "stamp_seconds", *"abcdef"]
    features = [Feature(f"t_{c}", c, time=axis) for c, axis in zip(columns, axes, strict=True)]
    formulas = [f"#{n}" for n in range(len(axes))]
    model = model_of(*formulas, names=columns, inputs=ModelInputs(columns, features))
    for function, given, values in zip(
        functions(model, tmp_path), arguments, expected, strict=True
    ):
        np.testing.assert_allclose(function(given), values, rtol=1e-12)


def test_numpy_code_takes_dates_and_durations():
    (daily,), (by_minute,) = (numpy_functions(timed(axis)) for axis in (DAILY, CASES[-1][0]))
    texts = ["2024-02-02", "2024-01-31T06:00:00", "NaT"]
    for dates in (texts, np.array(texts, "M8[s]"), pd.Series(np.array(texts, "M8[ns]"))):
        np.testing.assert_array_equal(daily(dates), [2, 0.25, np.nan])
    assert by_minute(pd.to_timedelta(["1h", "30s"])).tolist() == [60, 0.5]


@pytest.mark.parametrize("form", ["latex", "numpy", "c"])
def test_an_export_says_what_its_time_is(form):
    assert "is the time in 'when', in days since 2024-01-31" in export_formula(timed(DAILY), form)


def test_a_column_name_stays_text_in_latex():
    assert r"\input" not in export_formula(timed(DAILY, r"}\input{x}"), "latex")
