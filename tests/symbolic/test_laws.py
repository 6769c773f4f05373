"""What users judge a search by: the formula that it picks."""

import numpy as np
import pandas as pd
import pytest
import sympy

import warpbreed as wb
from benchmarks.problems.equivalence import recovers
from tests.helpers.formulas import NAMES, formula_of
from tests.helpers.trees import MEANING, compute, random_tree
from warpbreed.expressions.printing import formula_text
from warpbreed.machine.operators import choose_operators
from warpbreed.symbolic.constraints.search_space import SearchSpace
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.evidence.table_noise import TableNoise
from warpbreed.symbolic.public_options import DEFAULT_OPERATORS
from warpbreed.symbolic.refine import constant_optimization
from warpbreed.symbolic.refine.refiner import Candidate
from warpbreed.symbolic.refine.selection import ModelSelector

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 3, (300, 3)), columns=NAMES)
NOISE = rng.normal(size=300)


def fit(features, values, device="cpu", generations=60, **settings):
    settings |= {"max_generations": generations, "random_state": 0, "population": 8192}
    return wb.SymbolicRegressor(device=device, **settings).fit(features, values)


def refiner_for(values, features=X, operators=DEFAULT_OPERATORS, max_size=40):
    data = Dataset(np.asarray(features), np.asarray(values), 0)
    space = SearchSpace(choose_operators(operators), max_size)
    return ModelSelector(data, space, data.full.features.shape[1]).refiner(TableNoise())


def refined(tree, values, features=X):
    """The fit, with its formula as it is printed."""
    refiner = refiner_for(values, features)
    fit = refiner.reduce(refiner.fit(Candidate(0.0, formula_of(tree))))
    return fit._replace(formula=refiner.printed(fit))


@pytest.mark.parametrize(
    "law",
    [
        "4.2*a**0.73/b**1.31",
        "2*sin(3*a + 0.4)",
        "a**3*c/sqrt(b + c)",
        "b*exp(-1.7*a/c)",
        "a*b + 1e9",
        "a/3 + 2.5*log(b)",
    ],
)
def test_an_exact_law_is_written_as_it_was_and_ends_the_search(device_name, law):
    model = fit(X, X.eval(law), device_name, 500)
    assert (model.formula_, model.stopped_by_) == (law, "exact fit")


@pytest.mark.parametrize(
    "factor",
    [("abs", 0), ("sqrt", ("square", 0)), ("abs", ("-", 0, 0.5)), ("log", ("square", 0))],
)
def test_a_sign_that_few_rows_have_is_not_simplified_away(factor):
    features, tree = np.random.default_rng(0).uniform(1, 3, (20_000, 2)), ("*", factor, 1)
    features[[5, 77], 0] *= -1
    assert refined(tree, compute(tree, features), features).is_exact


@pytest.mark.filterwarnings("error", "ignore:Set aside")
@pytest.mark.parametrize(
    "values",
    [
        np.exp(30 * X.a),
        -np.exp(30 * X.a),
        np.exp(30 * X.a) * (X.b > 2),
        10 ** (300 * (X.a - 2)),
        10 ** (300 * (X.a - 2)) * np.sign(NOISE),
    ],
)
def test_a_target_of_any_span_gives_a_front_in_order_that_starts_with_a_constant(values):
    front = fit(X, values, generations=8)._result.models[0].front
    assert isinstance(front[0].formula[0], float)
    assert np.all(np.diff([entry.error for entry in front]) < 0)


def test_refining_survives_any_constants_and_keeps_only_finite_ones():
    rng, odd = np.random.default_rng(0), [0.0, -2.0, 1e300, 1e-300, np.inf, np.nan]
    refiner = refiner_for(NOISE, X, MEANING, 200)
    formulas = [formula_of(random_tree(rng, 12, list(MEANING), 3)) for _ in range(300)]
    formulas = [
        tuple(float(rng.choice(odd)) if isinstance(node, float) else node for node in formula)
        for formula in formulas
    ]
    hidden = formula_of(("if", 0, 1, ("sqrt", -2.0)))
    for formula in [*formulas, hidden, ("cos",) * 145 + formula_of(0)]:
        fit = refiner.reduce(refiner.fit(Candidate(0.0, formula)))
        numbers = [node for node in refiner.printed(fit) if isinstance(node, float)]
        assert np.isfinite(numbers).all() or fit.nats == np.inf


@pytest.mark.parametrize("nodes", [600, 3000])
def test_a_long_formula_is_polished_in_a_few_passes(nodes, monkeypatch):
    tree = random_tree(np.random.default_rng(0), nodes, ["+", "-", "*", "sin"], 3)
    passes, linearize = [], constant_optimization.linearize
    monkeypatch.setattr(
        constant_optimization, "linearize", lambda *a: passes.append(1) or linearize(*a)
    )
    refined(tree, compute(tree, X.to_numpy()) + NOISE)
    assert 0 < len(passes) <= 20


def test_a_law_shows_through_noise(device_name):
    values = X.eval("b/(c**2 + a**2)")
    assert fit(X, values + 0.002 * NOISE, device_name).formula_ == "b/(a**2 + c**2)"


@pytest.mark.parametrize("error", [0, 0.01])
def test_gravity_in_si_units(device_name, error):
    bodies = pd.DataFrame(10 ** (X.to_numpy() * [4, 3, 2] + [18, 17, 5]), columns=["M", "m", "r"])
    model = fit(bodies, 6.674e-11 * bodies.eval("M*m/r**2") * (1 + error * NOISE), device_name, 20)
    constant, rest = model.formula_.split("*", 1)
    assert (float(constant), rest) == (pytest.approx(6.674e-11, 0.003, 0), "M*m/r**2")
    assert model.loss_ == "relative"
    assert model.front_.loss[model.index_] == pytest.approx(error**2, 0.2, 1e-20)
    assert "RMS relative error" in str(model)


def test_pure_noise_gets_a_constant(device_name):
    model = fit(X[:200], NOISE[:200], device_name)
    assert float(model.formula_) == pytest.approx(NOISE[:200].mean(), abs=0.02)
    assert len(model.front_) > 2


def test_constant_and_copied_columns_are_left_out():
    features = X.assign(copy=X.a, zero=0.0).assign(one=1.0)[["one", "zero", "a", "copy", "b"]]
    assert fit(features, X.a**2 / X.b + 1).formula_ == "a**2/b + 1"


def test_six_rows_and_more_rows_than_the_search_sees():
    assert fit(X[:6], X.a[:6] * X.b[:6] + 1).formula_ == "a*b + 1"
    many = np.random.default_rng(1).uniform(1, 3, (100_000, 2))
    values = many[:, 0] / many[:, 1] + np.random.default_rng(2).normal(0, 0.1, len(many))
    model = fit(many, values, generations=10)
    assert model.formula_ == "x0/x1"
    assert model.front_.loss[model.index_] == pytest.approx(
        np.mean((model.predict(many) - values) ** 2)
    )


def test_a_search_sees_the_one_row_on_which_a_root_would_be_undefined():
    many = np.random.default_rng(1).uniform(1, 3, (50_000, 1))
    many[123] = -0.1
    assert -0.1 in Dataset(many, many[:, 0], 0).sample(4096).features
    assert fit(many, np.sqrt(np.abs(many[:, 0])), generations=20).front_.loss.iloc[-1] < 1e-4


def test_two_columns_are_found_among_thousands():
    wide = np.random.default_rng(1).normal(size=(100, 5000))
    assert fit(wide, 2 * wide[:, 5] + wide[:, 77]).formula_ == "2*x5 + x77"


@pytest.mark.parametrize(
    ("tree", "law", "noise", "text"),
    [
        (("+", ("*", 0.49, 0), ("*", 0.01, ("sin", 1))), "a/2", 0.01, "0.5*a"),
        (("/", ("*", 3.0, 0), ("+", ("*", 2.9, 1), 3.1)), "a/(b + 1)", 0, "a/(b + 1)"),
        (("*", 0.3, ("square", 0)), "a**2/3", 0.01, "a**2/3"),
        (("*", 1.1, 0), "1.234567*a", 0.01, "1.23432*a"),
        (("*", 1.1, 0), "1.234567*a", 0, "1.234567*a"),
        (("*", 1.1, 0), "1.01*a", 0.01, "1.00975*a"),
        (("sin", ("+", 0, 1.5)), "cos(a)", 0.01, "cos(a)"),
    ],
)
def test_constants_are_as_simple_as_the_data_allows(tree, law, noise, text):
    assert formula_text(refined(tree, X.eval(law) + noise * NOISE).formula, NAMES) == text


def test_an_exponent_is_not_bent_to_the_two_largest_of_a_few_rows():
    sizes = np.array([[0.4], [0.7], [1.1], [1.6], [5.0], [9.0]])
    values = 20 * sizes[:, 0] ** 1.5 * [1.001, 0.999, 1, 1.001, 0.997, 1.001]
    entry = refined(("*", 19.0, ("exp", ("*", 1.52, ("log", 0)))), values, sizes)
    assert formula_text(entry.formula, NAMES).endswith("*a**1.5")


def test_a_pole_between_the_rows_counts_against_a_formula():
    features = np.where(X < 2, X - 0.1, X + 0.1)
    tree, gap = ("/", 1.0, ("-", 0, 2.0)), features[:, 0] - 2
    with_pole = refined(tree, 1 / gap + 0.1 * NOISE, features)
    smooth = refined(("/", 1.0, 0), 1 / features[:, 0] + 0.01 * NOISE, features)
    assert (with_pole.pole_nats > 50, smooth.pole_nats) == (True, 0)


def test_a_ratio_of_skewed_columns_has_no_pole():
    homes = np.exp(np.random.default_rng(3).normal(6, 1.2, 300))
    features = np.column_stack([homes * X.a, homes, X.c])
    damped = refined(("log", ("/", 0, 1)), np.log(X.a) + 0.3 * NOISE, features)
    assert damped.pole_nats == 0


def test_a_wave_too_quick_for_the_rows_counts_against_a_formula():
    quick, slow = (
        refined(("sin", ("*", pace, 0)), np.sin(pace * X.a) + 0.01 * NOISE) for pace in (999.1, 9.1)
    )
    assert quick.evidence.linear.loss < 1e-3
    assert quick.form_nats > slow.form_nats + 4


@pytest.mark.parametrize(
    ("formula", "law", "is_right"),
    [
        ("0.1592*a*b", "a*b/(2*pi)", True),
        ("2*a*b - 9e-9", "a*b", True),
        ("9/(3 - a/4) - 2", "1 + a/4/(1 - a/12)", True),
        ("a*b + 7", "a*b", True),
        ("a*c/sqrt(9*c**2 - b)", "a/sqrt(9 - b/c**2)", True),
        ("exp(-0.15917*a)", "exp(-a/(2*pi))", True),
        ("a + 0.33331*b", "a + b/3", True),
        ("a*(b + 1.0003)", "a*b + a", True),
        ("a*(b + 1.02)", "a*b + a", False),
        ("2*a + 7", "a", False),
        ("a*b + 0.001*c", "a*b", False),
        ("a*(1 + b**2/200)", "a/sqrt(1 - b**2/100)", False),
        ("a**1.49", "a**1.5", False),
        ("3", "a", False),
    ],
)
def test_the_benchmarks_tell_whether_a_law_is_recovered(formula, law, is_right):
    assert recovers(sympy.sympify(formula), sympy.sympify(law), X) == is_right


def test_a_coefficient_moves_under_a_root_if_that_saves_a_constant():
    tree = ("*", 2.9, ("sqrt", ("-", ("*", 0, 1), ("*", 0.12, 2))))
    assert (
        formula_text(refined(tree, X.eval("sqrt(8.37*a*b - c)")).formula, NAMES)
        == "sqrt(8.37*a*b - c)"
    )


@pytest.mark.parametrize(("rows", "is_discounted"), [(100, False), (300, True)])
def test_long_forms_are_discounted_only_in_a_long_table_of_random_errors(rows, is_discounted):
    data = Dataset(X.to_numpy()[:rows], NOISE[:rows], 0)
    selector = ModelSelector(data, SearchSpace(choose_operators(DEFAULT_OPERATORS), 40), 3)
    refiner = selector.refiner(TableNoise(), Candidate(0.5, formula_of(0)))
    assert refiner.prior.is_approximation == is_discounted
