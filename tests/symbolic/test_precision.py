"""What counts as an exact fit."""

import numpy as np
import pytest

import warpbreed as wb
from warpbreed.expressions.parsing import parse_formula
from warpbreed.report.pick_notes import noise_note
from warpbreed.symbolic.data.dataset import Dataset, Sample
from warpbreed.symbolic.evidence.precision import Precision

X = np.random.default_rng(0).uniform(-1, 1, 40)
TAYLOR = "1 + x**2/2 + x**4/24 + x**6/720 + x**8/40320 + x**10/3628800"


def is_exact(text, x, y):
    precision = Precision(Sample(x[:, None], y, np.ones(len(y))))
    return precision.excess(parse_formula("A law", text, ["x"])) <= 1


def written(form):
    return lambda values: np.array([float(format(value, form)) for value in values])


@pytest.mark.parametrize(
    "saved",
    [np.float64, lambda v: v.astype(np.float32).astype(float), written(".7g"), written(".10f")],
)
def test_a_law_is_exact_however_the_table_was_rounded_and_a_near_miss_is_not(saved):
    x, y = saved(X), saved(np.exp(9 * X) - 1)
    assert is_exact("exp(9*x) - 1", x, y)
    assert not is_exact("exp(9*x) - 1.001", x, y)


@pytest.mark.parametrize("form", [".10g", ".17g"])
def test_large_float32_values_are_told_by_their_bits_and_not_their_digits(form):
    x = 2e5 + 1e5 * X
    assert is_exact("2.37*x", *(written(form)(each.astype(np.float32)) for each in (x, 2.37 * x)))


@pytest.mark.parametrize("x", [(5e4 + 4e4 * X).round(), (1 + X).round(5), np.arange(1, 41) / 256])
def test_an_input_that_was_set_excuses_no_error(x):
    assert not is_exact("3*x", x, 3 * x * (1 + 1e-7 * np.sin(1e4 * x)))


def test_a_taylor_series_is_not_exact():
    assert is_exact("(exp(x) + exp(-x))/2", X, np.cosh(X))
    assert not is_exact(TAYLOR, X, np.cosh(X))


def test_huge_terms_that_cancel_excuse_no_error():
    assert not is_exact("1e8*exp(x/1e8) - 1e8", X, X + 1e-9 * np.sin(99 * X))


def guessing(guess, x, y):
    options = {"shape": wb.Shape(guesses=[guess]), "population": 64, "max_generations": 20}
    model = wb.SymbolicRegressor(device="cpu", random_state=0, **options)
    return model.fit(x[:, None], y)


def test_a_constant_that_only_the_small_rows_show_is_kept():
    x = 50 * X
    y = 2.138 * (1 - np.exp(-0.547 * x))
    model = guessing("2 - 2.138*exp(-0.547*x0)", x, y)
    assert model.stopped_by_ == "exact fit"
    np.testing.assert_allclose(model.predict(x[:, None]), y, rtol=1e-9)


def test_a_negligible_error_is_not_called_exact(tmp_path):
    noise = np.random.default_rng(1).normal(0, 1e-9, len(X))
    model = guessing("3.7*x0 + 1.2", X, 3.7 * X + 1.2 + noise)
    assert model.stopped_by_ == "max_generations"
    assert model.formula_ == "3.7*x0 + 1.2"
    model.save(tmp_path / "model.json")
    (loaded,) = wb.load(tmp_path / "model.json")._result.models
    assert "exact" not in noise_note(loaded)


def test_a_row_beyond_the_sample_can_deny_an_exact_fit():
    x = np.random.default_rng(0).uniform(1, 3, 70_000)
    data = Dataset(x[:, None], 2.5 * x, 0)
    data.full.values[np.setdiff1d(np.arange(len(x)), data.sample_rows())[-1]] += 1e-5
    precision, law = Precision(data.sample()), parse_formula("A law", "2.5*x", ["x"])
    assert precision.excess(law) <= 1 < precision.excess(law, data.full)
