"""The curve through the points, and how the plots draw wild rows."""

import dataclasses

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from tests.helpers.assessments import curve_model
from tests.helpers.exports import estimator_of, model_of
from tests.helpers.html import Page
from tests.helpers.paths import SAMPLES
from warpbreed.formats.columns.features import Feature, ModelInputs
from warpbreed.symbolic.model_file import load_model

X = np.linspace(0, 10, 21)
NOISE = np.random.default_rng(0).normal(0, 0.1, len(X))
MISTYPED = np.where(X == 3.5, 9999, 2 * X + NOISE)


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def panels(model, *rows):
    return {ax.get_title(): ax for ax in estimator_of(model).plot(*rows).axes}


def curve_of(model, *rows):
    ax = panels(model, *rows)["The curve"]
    (line,) = (line for line in ax.lines if line.get_linestyle() == "-")
    return ax, *line.get_data()


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("exp neg square / - #0 5.0007 0.001", lambda x: np.exp(-(((x - 5.0007) / 0.001) ** 2))),
        ("sin * 60 #0", lambda x: np.sin(60 * x)),
    ],
    ids=["narrow peak", "wave"],
)
def test_the_curve_follows_the_formula_between_the_rows(text, function):
    ax, x, y = curve_of(curve_model(text, X, function(X)))
    fine = np.linspace(0, 10, 300_001)
    np.testing.assert_allclose(np.interp(fine, x, y), function(fine), atol=0.02)
    np.testing.assert_array_equal(ax.lines[0].get_data(), [X, function(X)])
    assert ax.get_ylim()[1] > 1


def test_the_curve_is_not_joined_across_a_pole_which_does_not_set_the_scale():
    ax, x, y = curve_of(curve_model("/ 1 - #0 4.2345", X, 1 / (X - 4.2345)))
    (gap,) = np.flatnonzero(np.isnan(y))
    assert x[gap - 1] == pytest.approx(4.2345) == x[gap + 1]
    assert np.abs(ax.get_ylim()).max() < 6


@pytest.mark.parametrize(
    ("x", "scales"),
    [
        (X + 0.01, ("linear", "linear")),
        (np.geomspace(0.01, 100, 9), ("log", "log")),
        (np.r_[0, np.geomspace(0.01, 100, 9)], ("symlog", "linear")),
    ],
)
def test_an_axis_is_logarithmic_where_the_values_spread_over_decades(x, scales):
    ax, drawn, _ = curve_of(curve_model("* 2 #0", x, 2 * x))
    assert (ax.get_xscale(), ax.get_yscale()) == scales
    np.testing.assert_allclose(drawn[[0, -1]], x[[0, -1]], atol=1e-12)


def test_a_constant_a_probability_and_error_bars_are_drawn():
    ax, _, y = curve_of(curve_model("3", X, 3 + NOISE, sigma=np.full(len(X), 0.2)))
    assert set(y) == {3}
    bars = np.array(ax.collections[0].get_segments())[:, :, 1]
    np.testing.assert_allclose(bars, 3 + NOISE[:, None] + [-0.2, 0.2])
    _, x, y = curve_of(curve_model("- #0 5", X, 1.0 * (X > 5), is_classifier=True))
    np.testing.assert_allclose(y, 1 / (1 + np.exp(5 - x)))


def test_only_a_formula_of_one_number_has_a_curve():
    rows = pd.DataFrame({"a": X, "b": X**2, "c": -X})
    assert panels(model_of("#1"), rows[["b"]], X)["The curve"].get_xlabel() == "b"
    assert "The curve" in panels(model_of("3", names="a"), rows, X)
    for text in ("3", "+ #0 #1"):
        assert "The curve" not in panels(model_of(text), rows, X)
    indicator = model_of("#0", inputs=ModelInputs(["a"], [Feature("a_u", "a", "u")]))
    assert "The curve" not in panels(indicator, pd.DataFrame({"a": ["u", "v"]}), [1, 0])


def test_a_time_is_drawn_from_its_origin():
    (model,) = load_model(SAMPLES / "model-v3.json").models
    ax, x, _ = curve_of(model, pd.DataFrame({"date": ["2024-03-03", "2024-04-01"]}), [12, 84])
    assert ax.get_xlabel() == "t (days since 2024-03-01)"
    assert x[[0, -1]] == pytest.approx([2, 31])


@pytest.mark.parametrize("is_given", [False, True])
def test_a_wild_row_is_marked_and_flattens_no_plot(is_given):
    model, rows = curve_model("* 2 #0", X, MISTYPED, [7]), ()
    if is_given:  # to a loaded model, in another order
        model = dataclasses.replace(model, plot_sample=None)
        rows = pd.DataFrame({"x": X[::-1]}), MISTYPED[::-1]
    drawn = panels(model, *rows)
    for title in ("The curve", "Predicted against observed", "Residuals"):
        assert np.abs(drawn[title].axis()).max() < 25
        assert len(drawn[title].lines[0].get_xdata()) == 20
    ax = drawn["The curve"]
    assert ax.lines[-1].get_xydata().tolist() == [[3.5, ax.get_ylim()[1]]]
    assert [text.get_text() for text in ax.texts] == ["9999"]


def test_no_row_of_another_table_is_called_wild():
    model = curve_model("* 2 #0", X, MISTYPED, [7])
    ax, _, _ = curve_of(model, pd.DataFrame({"x": X}), MISTYPED + NOISE)
    assert len(ax.lines[0].get_xdata()) == 21


@pytest.mark.filterwarnings("error", "ignore::DeprecationWarning")  # from an old Matplotlib
def test_the_page_draws_the_curve_whatever_the_names_and_the_wild_value(tmp_path):
    y = np.where(X == 3.5, -1.7e308, 2 * X + NOISE)
    model = curve_model("* 2 #0", X, y, [7], names=["$\\oops$ 温度\x1b"], target="$^$")
    estimator_of(model).report(tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert len(page.addresses) == 5
    assert "21 training rows; 1 wild" in page.text
