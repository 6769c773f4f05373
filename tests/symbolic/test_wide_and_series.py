"""Several targets, time series and wide tables."""

import json

import numpy as np
import pandas as pd
import pytest

import warpbreed as wb

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 3, (100, 2)), columns=["a", "b"])
Y = pd.DataFrame({"area": X.a * X.b, "ratio": X.a / X.b + 2})
NOISE = RNG.normal(0, 0.1, Y.shape)
QUICK = {"max_generations": 10, "population": 2048, "random_state": 0}
FLAGS = ["--generations=10", "--population=2048", "--seed=0", "--device=cpu", "--json"]


def henon(count):
    series = [0.1, 0.2]
    while len(series) < count:
        series.append(1 - 1.4 * series[-1] ** 2 + 0.3 * series[-2])
    return pd.Series(series, name="x")


def test_several_targets(device_name, tmp_path):
    wb.SymbolicRegressor(device=device_name, **QUICK).fit(X, Y).save(tmp_path / "model.json")
    model = wb.load(tmp_path / "model.json")
    assert model.formula_ == ["a*b", "a/b + 2"]
    np.testing.assert_allclose(model.predict(X), Y)
    assert np.ptp(model.predict(X, index=[0, None]), axis=0).tolist()[0] == 0
    assert "ratio" in model.plot(X, Y, target="ratio").get_suptitle()


def test_several_targets_resume_exactly(tmp_path):
    def fronts(**settings):
        model = wb.SymbolicRegressor(**QUICK | settings).fit(X, Y + NOISE)
        return [front.to_dict() for front in model.front_]

    fronts(max_generations=5, checkpoint=tmp_path / "run")
    assert fronts(checkpoint=tmp_path / "run") == fronts()


def test_the_command_takes_several_targets(command, table, tmp_path):
    path, saved = table(X.join(Y).to_csv(index=False)), tmp_path / "model.json"
    result = json.loads(command("fit", path, "--target=ratio,area", *FLAGS, "--save", saved)[1])
    assert (result["target"], result["formula"]) == (["ratio", "area"], ["a/b + 2", "a*b"])
    output = command("predict", saved, table("b,a\n2,6\n"))[1]
    assert output == "b,a,predicted_ratio,predicted_area\n2,6,5.0,12.0\n"


def test_a_map_is_recovered_from_its_series(device_name, tmp_path):
    series = henon(301)
    model = wb.SymbolicRegressor(lags=3, device=device_name, **QUICK).fit(
        series[:300], series[:300]
    )
    model.save(tmp_path / "model.json")
    model = wb.load(tmp_path / "model.json")
    forecast = model.predict(series.where(series.index < 300))
    np.testing.assert_allclose(forecast, series.where(series.index >= 2), atol=1e-9)
    assert model.score(series, series) == pytest.approx(1)
    exec(model.export("numpy"), scope := {})
    assert scope["predict"](x_lag1=series[9], x_lag2=series[8]) == pytest.approx(series[10])


def test_the_last_rows_are_held_back_and_check_the_pick():
    values = np.where(X.index < 70, X.a + X.b**2 / 5, X.a) + NOISE[:, 0] / 10
    model = wb.SymbolicRegressor(validation=0.3, **QUICK).fit(X, values)
    row = model.front_.loc[model.index_]
    assert row.held_back_r2 == pytest.approx(model.score(X[70:], values[70:]))
    assert row.loss == pytest.approx(np.mean((model.predict(X[:70]) - values[:70]) ** 2))
    assert "b" not in model.formula_


def test_the_command_keeps_lags_aligned_across_a_gap(command, table, tmp_path):
    series, saved = henon(200), tmp_path / "model.json"
    path = table(series.where(series.index != 50).to_csv(index=False, na_rep="NA"))
    result = json.loads(command("fit", path, "--lags=0,1,2", *FLAGS, "--save", saved)[1])
    assert result["features"] == ["x_lag1", "x_lag2"]
    assert result["r2"] == result["held_back_r2"] == pytest.approx(1)
    lasts = [line.split(",")[-1] for line in command("predict", saved, path)[1].splitlines()[1:]]
    assert [at for at, last in enumerate(lasts) if last == "NaN"] == [0, 1, 51, 52]


WIDE = np.random.default_rng(1).lognormal(size=(251, 4000))


def test_a_wide_table_is_screened_down_to_the_columns_of_a_rule(device_name, tmp_path):
    a, b, c = WIDE[:, [7, 1234, 3999]].T
    settings = QUICK | {"population": 8192, "device": device_name, "checkpoint": tmp_path / "run"}
    for count in (5, 15):
        model = wb.SymbolicClassifier(**settings | {"max_generations": count})
        model.fit(WIDE, 1.54 * a / b - 2.94 * b / c < 0).save(tmp_path / "model.json")
    model, wanted = wb.load(tmp_path / "model.json"), {"x7", "x1234", "x3999"}
    assert set(map(str, model.sympy().free_symbols)) == wanted
    assert set(model.usage_.index[:3]) == wanted
    assert model.usage_.runs["x1234"] == 1


def test_screening_finds_a_column_that_only_matters_with_another():
    wide = np.random.default_rng(2).normal(size=(200, 600))
    model = wb.SymbolicRegressor(**QUICK | {"population": 32_768, "max_generations": 3})
    assert model.fit(wide, wide[:, 5] * (wide[:, 500] + 1)).size_ == 5
    assert model.usage_.runs["x500"] > 0


def test_noise_in_a_wide_table_gives_no_formula():
    assert wb.SymbolicClassifier(**QUICK).fit(WIDE[:60], np.arange(60) % 2).size_ == 1


def test_screening_keeps_to_the_limit_on_evaluations():
    model = wb.SymbolicRegressor(max_evaluations=20_000, population=1000).fit(WIDE, WIDE[:, 3])
    assert (model.formula_, model.history_.evaluations.max()) == ("x3", 20_000)
