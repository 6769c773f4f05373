"""A series keeps its order in time and its gaps, however its file is laid out."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import warpbreed as wb
from warpbreed.errors import InputError
from warpbreed.formats.columns.selection import select_columns
from warpbreed.formats.tables.read import read_table
from warpbreed.formats.tables.table import ReadingOptions

FLAGS = ["--lags=1", "--generations=2", "--population=500", "--seed=1", "--device=cpu", "--json"]
LEVELS = np.arange(40) * 1.25
DAYS = pd.date_range("2023-12-10", periods=40)
TIMES = {
    "iso": DAYS.strftime("%Y-%m-%d"),
    "day first": DAYS.strftime("%d.%m.%Y"),
    "month first": DAYS.strftime("%m/%d/%Y"),
    "months": pd.date_range("2020-01-01", periods=40, freq="MS").strftime("%d/%m/%Y"),
    "words": DAYS.strftime("%d %b %Y"),
    "past midnight": pd.date_range("2024-01-01 20:00", periods=40, freq="10min").strftime("%H:%M"),
    "numbers": DAYS.strftime("%Y%m%d"),
    "years": range(1980, 2020),
}


def dated(times, rows):
    return pd.DataFrame({"date": times, "level": LEVELS}).iloc[rows].to_csv(index=False)


def series_of(path):
    return select_columns(read_table(path, ReadingOptions(is_series=True)), is_series=True)


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("form", TIMES)
def test_rows_are_taken_from_the_oldest(table, form, step):
    chosen = series_of(table(dated(TIMES[form], slice(None, None, step))))
    np.testing.assert_array_equal(chosen.target_values[:, 0], LEVELS)
    np.testing.assert_array_equal(chosen.values[:, -1], LEVELS)
    assert ("newest row first" in " ".join(chosen.notes)) == (step < 0)


def test_dates_in_no_order_are_refused(table):
    with pytest.raises(InputError, match="not in the order of 'date'"):
        series_of(table(dated(TIMES["iso"], np.random.default_rng(0).permutation(40))))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1.5\n2\n\n\n7\n3\n\n", [1.5, 2, np.nan, np.nan, 7, 3]),
        ("x\n\n1\n\n2\n\n7\n", [1, 2, 7]),
    ],
    ids=["gaps", "double spacing"],
)
def test_an_empty_line_in_a_lone_column_is_a_gap(table, content, expected):
    np.testing.assert_array_equal(series_of(table(content)).target_values[:, 0], expected)


def test_the_commands_follow_dates_and_gaps(command, table, tmp_path):
    def predicted(content):
        output = command("predict", model, table(content))[1]
        return pd.read_csv(io.StringIO(output))["predicted_level"]

    model, backwards = tmp_path / "model.json", dated(TIMES["iso"], slice(None, None, -1))
    with_gap = "level\n" + "\n".join("" if x == 10 else str(x) for x in LEVELS)
    for content in (with_gap, backwards):
        output = command("fit", table(content), *FLAGS, "--save", model)[1]
        assert json.loads(output)["formula"] == "level_lag1 + 1.25"
    np.testing.assert_allclose(predicted(backwards), [*LEVELS[:0:-1], np.nan])
    np.testing.assert_allclose(
        predicted("level\n1\n2\n\n5\n6\n"), [np.nan, 2.25, 3.25, np.nan, 6.25]
    )


def test_an_estimator_refuses_dates_that_run_backwards():
    series = pd.Series(LEVELS, DAYS[::-1], name="level")
    for X in (series, series.reset_index()):
        with pytest.raises(InputError, match="newest to the oldest"):
            wb.SymbolicRegressor(lags=1).fit(X, series)
