"""From dates to a formula, and on to predictions, with the estimators and the command."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import sympy

import warpbreed as wb
from tests.helpers.regression import regressor
from warpbreed.errors import InputError
from warpbreed.estimators.data import input_columns, regression_data_of
from warpbreed.symbolic.data import origins

DAYS = pd.date_range("2024-02-20", periods=30)
STEPS = np.arange(30.0)
CASES = 3 * STEPS + 5
SMALL = {"population": 256, "max_generations": 2}


def framed(times):
    return pd.DataFrame({"date": times})


TIMES = {
    "datetime": framed(DAYS),
    "time zone": framed(DAYS.tz_localize("Asia/Tokyo")),
    "period": framed(DAYS.to_period("D")),
    "months": framed(pd.period_range("2020-11", periods=30, freq="M")),
    "objects": framed(DAYS.date),
    "text": framed(DAYS.strftime("%d/%m/%Y")),
    "yyyymmdd": framed(DAYS.strftime("%Y%m%d").astype(int)),
    "unix": framed(1.7e9 + STEPS),
    "timedelta": framed(DAYS - DAYS[0]),
    "milliseconds": framed(pd.to_timedelta(STEPS, "ms")),
    "clock": framed(pd.date_range("2024-01-01 09:00", periods=30, freq="min").time),
    "arrow": framed(DAYS.date).astype("date32[pyarrow]"),
    "series": pd.Series(DAYS, name="date"),
    "numpy": DAYS.to_numpy().astype("M8[D]")[:, None],
    "numpy durations": STEPS.astype("m8[h]")[:, None],
    "list": [[day] for day in DAYS.to_pydatetime()],
    "polars": lambda pl: pl.DataFrame({"date": list(DAYS.date)}),
    "polars durations": lambda pl: pl.DataFrame({"date": (DAYS - DAYS[0]).to_numpy()}),
}


@pytest.mark.parametrize("kind", TIMES)
def test_every_type_of_time_is_read_alike_in_fit_and_predict(kind):
    table = TIMES[kind]
    table = table(pytest.importorskip("polars")) if kind.startswith("polars") else table
    estimator, X = wb.SymbolicRegressor(), table
    data = regression_data_of(estimator, X, CASES, None, None)
    assert data.names == ["t"]
    np.testing.assert_allclose(data.features[:, 0], STEPS)
    later = input_columns(estimator, data.inputs, X[10:], [0])
    np.testing.assert_allclose(later.iloc[:, 0], STEPS[10:])


def test_a_regressor_keeps_its_origin_when_it_is_saved(tmp_path):
    model = regressor(**SMALL).fit(framed(DAYS), CASES)
    assert model.formula_ == "3*t + 5"
    model.save(tmp_path / "model.json")
    loaded = wb.load(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.predict(framed(["20 Feb 2025"])), [3 * 366 + 5])
    with pytest.raises(InputError, match="'7' in row 0, which is not a date"):
        loaded.predict(framed([7]))


def test_a_classifier_takes_dates():
    model = wb.SymbolicClassifier(device="cpu", random_state=0, **SMALL)
    model.fit(framed(DAYS), DAYS.month == 3)
    assert model.predict(framed(["2024-02-23", "2024-03-15"])).tolist() == [False, True]


def test_in_a_series_dates_are_no_input():
    X = framed(DAYS).assign(cases=CASES)
    with pytest.warns(UserWarning, match="Left out 'date'"):
        assert regression_data_of(wb.SymbolicRegressor(lags=1), X, CASES, None, None).names == [
            "cases"
        ]


def test_the_commands_print_save_and_apply_the_origin(command, table, tmp_path):
    flags = ["--generations=2", "--population=256", "--seed=1", "--device=cpu"]
    path, model = tmp_path / "cases.parquet", tmp_path / "model.json"
    framed(DAYS).assign(cases=CASES).to_parquet(path)
    printed = command("fit", path, *flags, "--save", model)[1]
    assert "t is the time in 'date', in days since 2024-02-20." in printed
    assert printed.endswith("cases = 3*t + 5\n")
    assert json.loads(command("show", model, "--json")[1])["times"]["t"]["unit"] == "days"
    new = table("date,site\n03/02/2024,a\n03/04/2024,b\n")
    status, _, message = command("predict", model, new)
    assert (status, "--date-order" in message) == (2, True)
    output = command("predict", model, new, "--date-order=mdy")[1]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(output)).predicted_cases, [38, 44])


OFFSET = pd.DataFrame({"x": 1e6 + STEPS / 128})
PARABOLA = (STEPS / 128) ** 2


def test_a_formula_of_an_offset_column_takes_the_raw_column():
    model = regressor(**SMALL).fit(OFFSET, PARABOLA)
    assert model.formula_ == "(x - 1e6)**2"
    np.testing.assert_allclose(model.predict(OFFSET), PARABOLA)
    exported = {}
    exec(model.export("numpy"), exported)
    for function in (exported["predict"], sympy.lambdify("x", model.sympy())):
        np.testing.assert_allclose(function(OFFSET.x), PARABOLA)


def test_a_checkpoint_of_a_search_without_times_or_origins_resumes(tmp_path, monkeypatch):
    X = OFFSET.assign(z=np.cos(STEPS))
    settings = {"population": 256, "checkpoint": tmp_path / "search"}
    with monkeypatch.context() as patch:
        patch.setattr(origins, "find_offsets", lambda data: {})
        first = regressor(max_generations=1, **settings).fit(X, np.sin(STEPS**2))
    X["date"] = DAYS[np.random.default_rng(0).permutation(30)]
    resumed = regressor(max_generations=2, **settings).fit(X, np.sin(STEPS**2))
    assert resumed.history_.iloc[0].tolist() == first.history_.iloc[0].tolist()
    assert resumed.history_.generation.iloc[-1] == 2
