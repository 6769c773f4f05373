"""Losses, weights and error bars."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from scipy.special import huber
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss, r2_score

import warpbreed as wb

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 3, (400, 2)), columns=["a", "b"])
LAW = (2.5 * X.a * X.b + 1.3).rename("y")
NOISE = RNG.normal(size=400)
SPOILED = LAW + 0.01 * NOISE + 30 * (X.index % 10 == 0)
SIGMA = RNG.uniform(0.02, 0.5, 400)


def regressor(device="cpu", **settings):
    given = {"max_generations": 12, "population": 2048, "random_state": 0, "device": device}
    return wb.SymbolicRegressor(**given | settings)


@pytest.mark.parametrize(
    ("loss", "reference"),
    [
        ("absolute", np.abs),
        ("huber(0.05)", lambda errors: huber(0.05, errors)),
        (lambda p, y: np.log(1 + 100 * (p - y) ** 2), lambda errors: np.log1p(100 * errors**2)),
    ],
)
def test_a_robust_loss_ignores_outliers(device_name, loss, reference, tmp_path):
    model = regressor(device_name, loss=loss).fit(X, SPOILED)
    assert np.abs(model.predict(X) - LAW).max() < 0.05
    for index, found in enumerate(model.front_.loss):
        assert found == pytest.approx(reference(model.predict(X, index) - SPOILED).mean())
    model.save(tmp_path / "model.json")
    loaded = wb.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.front_, model.front_)
    assert loaded.set_params(device=device_name).fit(X, SPOILED).formula_ == model.formula_


def test_a_quantile_is_that_of_linear_programming(device_name):
    values = 2 * X.a + X.a * NOISE / 2
    model = regressor(device_name, loss="quantile(0.9)").fit(X, values)
    best = QuantileRegressor(quantile=0.9, alpha=0).fit(X[["a"]], values).predict(X[["a"]])
    ours, theirs = (mean_pinball_loss(values, p, alpha=0.9) for p in (model.predict(X), best))
    assert ours == pytest.approx(theirs, rel=0.03)
    assert np.mean(values < model.predict(X)) == pytest.approx(0.9, abs=0.03)


def test_a_likelihood_that_is_not_zero_at_its_best():
    counts = RNG.poisson(20 * X.a)
    model = regressor(loss="prediction - target*log(prediction)").fit(X, counts)
    np.testing.assert_allclose(model.predict(X), 20 * X.a, rtol=0.05)


@pytest.mark.parametrize("unit", [1e-15, 1e15])
def test_a_loss_works_in_any_unit(unit):
    found = regressor(loss="absolute").fit(X, SPOILED * unit).predict(X)
    np.testing.assert_allclose(found, LAW * unit, rtol=0.01)


def test_relative_and_squared_can_be_forced():
    model = regressor(loss="relative").fit(X, LAW + NOISE / 10)
    errors = model.predict(X) / (LAW + NOISE / 10) - 1
    assert model.front_.loss[model.index_] == pytest.approx(np.mean(errors**2))
    assert regressor(loss="squared").fit(X, X.a**20).loss_ == "squared"


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_weights_say_which_rows_count(device_name, loss):
    weights = np.where(X.index % 4, 1e-7, 1) * (X.index > 10)
    values = np.where(X.index % 4, X.b, LAW)
    model = regressor(device_name, loss=loss).fit(X, values, sample_weight=weights)
    np.testing.assert_allclose(model.predict(X), LAW, rtol=1e-3)
    if loss == "squared":
        expected = np.average((model.predict(X, 0) - values) ** 2, weights=weights)
        assert model.front_.loss[0] == pytest.approx(expected)
        assert model._result.models[0].front[1].score == pytest.approx(
            r2_score(values, model.predict(X, 1), sample_weight=weights)
        )


def test_error_bars_give_what_curve_fit_gives(device_name, tmp_path):
    values = 2.37 * X.a * X.b + 1.31 + SIGMA * NOISE
    regressor(device_name).fit(X, values, sigma=SIGMA).save(tmp_path / "model.json")
    model = wb.load(tmp_path / "model.json")
    best, covariance = curve_fit(
        lambda x, a, b: a * x + b, X.a * X.b, values, sigma=SIGMA, absolute_sigma=True
    )
    errors = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(model.constants_.standard_error, errors, rtol=1e-4)
    assert np.all(np.abs(model.constants_.value - best) < 1.5 * errors)
    chi2 = np.sum(((model.predict(X) - values) / SIGMA) ** 2)
    assert model.reduced_chi2_ == pytest.approx(chi2 / 398)
    assert "±" in str(model)


@pytest.mark.parametrize("name", ["y_err", "yerr", "Y error (kg)", "sigma_y", "e_y", "y_sd"])
def test_an_error_bar_is_not_silently_the_target_or_a_feature(command, table, name):
    frame = X.assign(y=LAW + SIGMA * NOISE, **{name: SIGMA})
    flags = table(frame.to_csv(index=False)), "--generations=2", "--device=cpu", "--json"
    result = json.loads(command("fit", *flags)[1])
    assert (result["target"], result["features"]) == ("y", ["a", "b"])
    assert "error bars of 'y'; see --sigma" in result["notes"][-1]
    result = json.loads(command("fit", *flags, "--sigma", name)[1])
    assert result["reduced_chi2"] == pytest.approx(1, abs=0.2)
    with pytest.warns(UserWarning, match="named like error bars"):
        regressor(max_generations=1).fit(frame.drop(columns="y"), frame.y)


def test_quantities_with_such_names_stay(command, table):
    frame = X.assign(sigma=NOISE, e_field=SIGMA, radius_error=NOISE**2, kerr=SIGMA**2, y=LAW)
    output = command("fit", table(frame.to_csv(index=False)), "--generations=1", "--json")[1]
    assert json.loads(output)["features"] == list(frame)[:-1]
    assert "Kept 'radius_error', though" in json.loads(output)["notes"][0]


@pytest.mark.parametrize(
    ("loss", "given", "message"),
    [
        ("hubber", {}, "is unknown. Choose from"),
        ("quantile(90)", {}, "between 0 and 1"),
        ("log", {}, "SymbolicClassifier"),
        ("abs(p - y)", {}, "no column 'p'"),
        ("abs(prediction)", {}, "both prediction and target"),
        ("-abs(prediction - target)", {}, "does not grow with the error"),
        ("log(-abs(prediction - target))", {}, "undefined"),
        (lambda error: error, {}, "a prediction and a target"),
        ("absolute", {"sigma": SIGMA}, "need the squared loss"),
        ("auto", {"sigma": SIGMA - 0.1}, "0 or negative"),
        ("auto", {"sigma": SIGMA[:5]}, "each of the 400 rows"),
        ("auto", {"sigma": SIGMA, "sample_weight": SIGMA}, "only one"),
        ("auto", {"sample_weight": -SIGMA}, "negative weight"),
    ],
)
def test_bad_input_is_refused(loss, given, message):
    with pytest.raises(ValueError, match=message):
        regressor(loss=loss).fit(X, LAW, **given)
