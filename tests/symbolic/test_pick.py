"""The pick on short, noisy tables, as a laboratory has them."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit

import warpbreed as wb

pytestmark = pytest.mark.filterwarnings("ignore:Set aside")
NORMAL = np.random.default_rng(0).normal(size=1000)
EVEN = np.linspace(0, 24, 49)


def fit(x, y, device="cpu", sigma=None, **settings):
    settings = {"max_generations": 4, "population": 512, "random_state": 0} | settings
    features = pd.DataFrame({"x": x}) if np.ndim(x) == 1 else x
    return wb.SymbolicRegressor(device=device, **settings).fit(features, y, sigma=sigma)


def form_of(model):
    """The formula, with a # for each measured constant."""
    text = pd.Series([model.formula_]).str.replace(r"\d+\.\d+(e-?\d+)?|\d\d+", "#", regex=True)
    return text[0]


@pytest.mark.parametrize(
    ("x", "law", "start", "form"),
    [
        (EVEN, lambda x, a, k: a * (1 - np.exp(-k * x)), [239, 0.17], "#*(1 - exp(-#*x))"),
        (EVEN, lambda x, v, k: v * x / (k + x), [12.3, 3.7], "#*x/(# + x)"),
        (
            EVEN + 650,
            lambda x, a, m, w: a * np.exp(-(((x - m) / w) ** 2)),
            [317, 661.7, 3.3],
            "#*exp(-((x - #)/#)**2)",
        ),
        (
            EVEN,
            lambda x, k, r, m: k / (1 + np.exp(-r * (x - m))),
            [1.4, 0.527, 11.3],
            "#/(1 + exp(-#*(x - #)))",
        ),
    ],
)
def test_a_textbook_curve_has_its_form_and_the_constants_of_curve_fit(x, law, start, form):
    y = law(x, *start) + 0.01 * start[0] * NORMAL[200:249]
    model, (values, covariance) = fit(x, y), curve_fit(law, x, y, start)
    errors = np.sqrt(covariance.diagonal())
    assert form_of(model) == form
    assert np.all(np.abs(model.constants_.value.abs() - values) < 0.15 * errors)
    np.testing.assert_allclose(model.constants_.standard_error, errors, rtol=0.01)


def test_a_short_s_curve_is_not_taken_for_a_constant():
    dose = np.array([10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 120, 140, 160, 180.0])
    response = (0.96 / (1 + (39 / dose) ** 7) + 0.015 * NORMAL[:14]).clip(0).round(3)
    np.testing.assert_allclose(
        fit(dose, response).predict(pd.DataFrame({"x": [250.0, 5.0]})), [0.96, 0], atol=0.03
    )


def test_two_decays_are_found_through_proportional_noise():
    x = np.geomspace(0.1, 24, 16)
    model = fit(x, (40 * np.exp(-1.8 * x) + 9 * np.exp(-0.15 * x)) * (1 + 0.03 * NORMAL[:16]))
    assert form_of(model) == "#*exp(-#*x) + #*exp(-#*x)"
    assert "proportional" in model.noise_


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("seed", range(3))
def test_the_number_and_the_day_of_each_run_do_not_hide_the_swept_variable(seed, direction):
    x, run = np.repeat(np.linspace(280, 350, 15), 3)[::direction], np.arange(45.0)
    y = 4e7 * np.exp(-6500 / x) * (1 + 0.04 * NORMAL[45 * seed :][:45])
    table = pd.DataFrame({"run": run, "day": run // 9, "batch": run // 6, "x": x})
    assert form_of(fit(table, y)) == "#*exp(-#/x)"


def test_a_kink_is_written_as_one():
    assert fit(EVEN, np.minimum(EVEN, 5)).formula_ == "Min(x, 5)"
    assert "Min" not in fit(EVEN, np.minimum(EVEN, 5), operators=["+", "*", "exp"]).formula_


@pytest.mark.parametrize("wild", [400.0, 9.9e37])
def test_wild_rows_are_named_and_not_fitted(device_name, wild):
    X = pd.DataFrame(np.random.default_rng(1).uniform(1, 3, (150, 3)), columns=list("abc"))
    y = X.eval("3.7*a*b + 2.3*c").to_numpy() + 0.05 * NORMAL[:150]
    y[[20, 77, 131]] = wild, -y[77], y[131] + 1.5
    with pytest.warns(UserWarning, match="Set aside 3 wild rows"):
        model = fit(X, y, device_name, max_generations=25, population=4096)
    assert model.wild_rows_.tolist() == [20, 77, 131]
    np.testing.assert_allclose(model.predict(X), X.eval("3.7*a*b + 2.3*c"), atol=0.05)
    assert model.expected_error_ == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize("given", [{"loss": "squared"}, {"sigma": 0.1}])
def test_the_users_own_loss_or_error_bars_decide(given):
    y = 2.7 * EVEN + 0.1 * NORMAL[:49] + 9 * (EVEN == 12)
    assert fit(EVEN, y).wild_rows_.tolist() == [24]
    assert fit(EVEN, y, **given).wild_rows_.size == 0


@pytest.mark.parametrize("kind", ["sigma", "sample_weight", None])
def test_an_error_is_called_weighted_if_it_is(kind, tmp_path):
    bars = 0.5 + EVEN / 20
    X, y = EVEN[:, None], 2.7 * EVEN + bars * NORMAL[:49]
    given = {"sigma": {kind: bars}, "sample_weight": {kind: bars**-2}, None: {}}[kind]
    model = wb.SymbolicRegressor(max_generations=2, population=512, random_state=0, device="cpu")
    model.fit(X, y, **given).save(tmp_path / "model.json")
    error = np.average((model.predict(X) - y) ** 2, weights=bars**-2 if kind else None) ** 0.5
    for each in (model, wb.load(tmp_path / "model.json")):
        text = " ".join(str(each).split())
        assert f"on new rows: {'weighted ' * bool(kind)}RMS error" in text
        assert f"against {error:.3g} and" in text


def test_the_pick_says_how_it_does_on_the_rows_held_back():
    y = np.minimum(2.7 * EVEN, 57) + 0.1 * NORMAL[:49]
    model = fit(EVEN, y, validation=10 / 49, loss="squared")
    score = model.score(pd.DataFrame({"x": EVEN[39:]}), y[39:])
    assert f"fitted to, and {score:.4f} on those held back." in str(model)


def test_rows_that_a_column_explains_are_not_wild():
    X = np.random.default_rng(1).uniform(1, 3, (400, 2))
    y = np.where(X[:, 1] < 1.06, 0, 90 + X[:, 0]) + 0.1 * NORMAL[:400]
    assert fit(X, y).wild_rows_.size == 0


def test_a_search_that_was_reweighted_resumes_as_a_whole_one(device_name, tmp_path):
    X = np.random.default_rng(1).uniform(1, 9, (200, 2))
    y = (X[:, 0] ** 2 + X[:, 0] / X[:, 1]) * (1 + 0.03 * NORMAL[:200])
    y[5] *= 1.5
    whole = fit(X, y, device_name, max_generations=14)
    for generations in (3, 7, 14):
        part = fit(X, y, device_name, max_generations=generations, checkpoint=tmp_path / "c")
    assert whole.wild_rows_.tolist() == [5]
    pd.testing.assert_frame_equal(part.front_, whole.front_)


@pytest.mark.parametrize("rows", [8, 15, 40])
def test_a_short_table_of_noise_gets_a_constant(rows):
    assert fit(np.arange(1.0, rows + 1), 5 + NORMAL[100 : 100 + rows]).size_ == 1


def test_a_differenced_rate_gets_its_law():
    times = np.arange(0, 12, 0.02)

    def rates(_, u):
        return u[0] * (1.2 - 0.6 * u[1]), u[1] * (0.4 * u[0] - 0.8)

    path = solve_ivp(rates, (0, 12), [3, 1], "DOP853", times, rtol=1e-12, atol=1e-12).y.T
    rate = np.gradient(path[:, 0], times, edge_order=2)
    model = fit(path, rate, max_generations=25, population=4096)
    assert model.size_ <= 9 < model.front_["size"].max()
    np.testing.assert_allclose(model.predict(path), rates(0, path.T)[0], atol=2e-3)
    assert "not random" in model.noise_


def test_a_templates_repeated_constant_has_the_one_error_of_curve_fit():
    def hill(x, low, high, middle, slope):
        return low + (high - low) / (1 + (x / middle) ** slope)

    x = np.geomspace(1e-9, 1e-4, 10).repeat(3)
    y = hill(x, 5, 100, 3e-7, 1.3) + 3 * NORMAL[:30]
    shape = wb.Shape(template="lo() + (hi() - lo())/(1 + (x/m())^n())")
    model = fit(x, y, sigma=3.0, shape=shape, max_generations=20, population=2048)
    values, covariance = curve_fit(hill, x, y, [5, 100, 3e-7, 1], np.full(30, 3.0), True)
    errors = np.sqrt(covariance.diagonal())
    assert np.all(np.abs(model.constants_.value - values) < 0.15 * errors)
    np.testing.assert_allclose(model.constants_.standard_error, errors, rtol=0.01)


@pytest.mark.parametrize(("noise", "is_exact"), [(0.04, False), (0.0004, True)])
def test_a_high_exponent_is_exact_only_if_the_data_tell_it_from_the_next(noise, is_exact):
    x = np.repeat(np.linspace(10, 80, 15), 3)
    y = ((x + 142) / 170) ** 12 * (1 + noise * NORMAL[:45])
    model = fit(x, y, shape=wb.Shape(guesses=["2e-27*(x + 142.3)**11.9"]), max_size=7)
    assert model.formula_.endswith("**12") == is_exact
    assert len(model.constants_) == 3 - is_exact
    if not is_exact:

        def logarithm(x, level, offset, power):
            return level + power * np.log(x + offset)

        covariance = curve_fit(logarithm, x, np.log(y), [-60, 142, 12])[1]
        errors = model.constants_.standard_error[1:]
        assert errors.tolist() == pytest.approx(np.sqrt(covariance.diagonal()[1:]), rel=0.15)


def test_a_table_that_cannot_decide_has_rivals():
    x = np.linspace(5, 7, 7)
    model = fit(x, 3 * x**1.8 + 0.8 * NORMAL[:7])
    assert model.rivals_
    assert model.formula_ not in model.rivals_


def test_the_constants_of_a_long_table_are_fitted_to_all_its_rows():
    rng = np.random.default_rng(2)
    X = rng.uniform(1, 3, (300_000, 2))
    product = X[:, 0] * X[:, 1]
    y = 2.003 * product + rng.normal(0, 0.5, len(X))
    y[[1234, 250_000]] = 9999
    model, kept = fit(X, y), y < 9999
    slope = product[kept] @ y[kept] / (product[kept] @ product[kept])
    assert (form_of(model), model.wild_rows_.tolist()) == ("#*x0*x1", [1234, 250_000])
    assert model.constants_.value[0] == pytest.approx(slope, abs=2e-5)


def test_a_guess_may_end_in_a_product_with_a_number():
    model = fit(EVEN, EVEN**2 + 2 * EVEN, shape=wb.Shape(guesses=["x*x + x*2"]))
    np.testing.assert_allclose(model.predict(pd.DataFrame({"x": [100.0]})), 10200)


@pytest.mark.parametrize(
    ("row", "x", "y"),
    [(48, 24, 570), (20, 10, 26.7), (7, 35 * 10, 9.75)],
    ids=["the last row", "a small slip", "a slip in x"],
)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_one_mistake_gets_no_term_of_its_own(row, x, y, noise):
    xs, ys = EVEN.copy(), 2.3 * EVEN + 1.7 + noise * NORMAL[200:249]
    xs[row], ys[row] = x, y
    model = fit(xs, ys)
    assert (form_of(model), model.wild_rows_.tolist()) == ("#*x + #", [row])


@pytest.mark.parametrize("given", [{"loss": "absolute"}, {"sigma": 0.1}])
def test_a_wild_row_buys_no_term_under_the_users_own_loss(given):
    y = 12.3 * EVEN / (3.7 + EVEN) + 0.1 * NORMAL[200:249]
    y[25] *= 10
    assert form_of(fit(EVEN, y, **given)) == "#*x/(# + x)"


def test_a_run_of_markers_is_wild():
    y = 2.3 * EVEN + 1.7 + 0.1 * NORMAL[200:249]
    y[20:24] = -999
    assert fit(EVEN, y).wild_rows_.tolist() == [20, 21, 22, 23]


def test_a_wild_held_back_row_is_named_and_not_scored():
    y = 2.3 * EVEN + 1.7 + 0.1 * NORMAL[200:249]
    y[44] *= 10
    model = fit(EVEN, y, validation=0.3)
    assert model.wild_rows_.tolist() == [44]
    assert model.front_.held_back_r2[model.index_] > 0.99


def test_a_wild_value_is_no_input_of_later_rows():
    drive, level = NORMAL[:120], np.zeros(120)
    for i in range(1, 120):
        level[i] = 0.83 * level[i - 1] + drive[i - 1] + 0.05 * NORMAL[500 + i]
    level[30] = 40
    model = fit(pd.DataFrame({"u": drive, "s": level}), level, lags=1, max_generations=8)
    assert model.wild_rows_.tolist() == [30, 31]
    assert model.sympy().as_poly().total_degree() == 1


def test_replicates_that_share_an_error_count_as_one_row():
    x = np.linspace(1, 10, 7).repeat(3)
    y = 2.3 * x + 4.7 + 0.4 * NORMAL[200:207].repeat(3) + 0.04 * NORMAL[300:321]
    assert form_of(fit(x, y)) == "#*x + #"


def test_rare_counts_get_their_mean():
    counts = np.random.default_rng(0).poisson(0.15, 49)
    model = fit(EVEN, counts)
    assert float(model.formula_) == pytest.approx(counts.mean(), abs=0.01)


def test_three_typed_rows_do_not_get_the_parabola_through_them():
    assert fit(np.array([1.0, 2, 3]), [2.1, 3.9, 6.2]).size_ == 3


@pytest.mark.parametrize("means", [[5.3, 9.7], [5.3, 9.7, 6.1], [5.3, 9.7, 6.1, 8.2, 5.5, 7.3]])
def test_differences_between_groups_are_not_taken_for_shared_errors(means):
    groups = pd.DataFrame({"group": pd.Categorical(np.repeat(list("abcdef")[: len(means)], 6))})
    y = np.repeat(means, 6) + 0.1 * NORMAL[200 : 200 + len(groups)]
    model = fit(groups, y, max_generations=10)
    np.testing.assert_allclose(model.predict(groups), np.repeat(means, 6), atol=0.25)


def test_a_few_levels_of_a_number_show_their_trend():
    x = np.repeat([1.0, 2, 4], 6)
    y = 2.3 * x + 4.7 + 0.1 * NORMAL[200:218]
    np.testing.assert_allclose(fit(x, y).predict(pd.DataFrame({"x": [3.0]})), 11.6, atol=0.2)
