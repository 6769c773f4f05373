"""Poles and wild swings, against known cases and dense evaluation."""

import numpy as np
import pytest

from tests.helpers.formulas import formula_of
from tests.helpers.trees import compute, random_tree
from warpbreed.expressions.formula import evaluate
from warpbreed.expressions.parsing import parse_formula
from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.refine.pole_detection import PoleDetector

SOUND, BEYOND, INSIDE = (False, False), (False, True), (True, True)
FROM_0, FROM_1, ACROSS_0 = np.linspace(0, 10, 11), np.linspace(1, 9, 9), np.linspace(-5, 5, 12)
DECADES = np.geomspace(1e-3, 1e3, 13)


def detector(features, values):
    return PoleDetector(Sample(features, values, np.ones(len(values))))


def poles(text, *columns):
    """The verdict on a formula that fits its rows but for a little noise."""
    formula, features = parse_formula("formula", text, "xyz"), np.column_stack(columns)
    noise = np.random.default_rng(0).normal(1, 0.02, len(features))
    return detector(features, evaluate(formula, features) * noise).poles(formula)[:2]


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("3", FROM_0, SOUND),
        ("x/(x + 1)", FROM_0, SOUND),
        ("x/(x + 1e-6)", FROM_0, SOUND),
        ("x**0.4", FROM_0, SOUND),
        ("exp(-1/x)", FROM_0, SOUND),
        ("exp(-1/(x - x*x/30))", FROM_0, SOUND),
        ("sqrt(x - tanh(x))", FROM_0, SOUND),
        ("1/(1 + (3/x)**2.5)", FROM_0, SOUND),
        ("exp(x/0.3)", FROM_0, SOUND),
        ("x**5", FROM_0, SOUND),
        ("sin(x)/x", FROM_1, SOUND),
        ("1/x", FROM_1, SOUND),
        ("1/x", -FROM_1, SOUND),
        ("x**-12", FROM_1, SOUND),
        ("exp(5/x)", FROM_1, SOUND),
        ("log(x)", DECADES, SOUND),
        ("1/x**3", DECADES, SOUND),
        ("x**5", -DECADES, SOUND),
        ("sqrt(x*x - x + 1)", ACROSS_0, SOUND),
        ("exp(-1/x**2)", ACROSS_0, SOUND),
        ("x**5 - 9*x**3", ACROSS_0, SOUND),
        ("1/(x*x - 2*x + 1.0001)", np.r_[FROM_0, 0.99, 1.01], SOUND),
        ("exp(-((x - 3)/0.01)**2)", np.r_[FROM_0, 2.99, 3.01], SOUND),
        ("1/(x - 14)", FROM_0, SOUND),
        ("1/(x - 11.7)", FROM_0, BEYOND),
        ("1/(x + 1.2)", FROM_1 - 2, BEYOND),
        ("sqrt(11 - x)", FROM_0, BEYOND),
        ("log(x - 0.8)", FROM_1, BEYOND),
        ("1/(x - 9000)", DECADES, BEYOND),
        ("1/(x - 1e-4)", DECADES, BEYOND),
        ("x + exp(9*(x - 10.3))", FROM_0, BEYOND),
        ("x + 99*exp(-((x - 11.4)/0.01)**2)", FROM_0, BEYOND),
        ("1/x", ACROSS_0, INSIDE),
        ("x + 4.9e-13/(x - 1.731785)**4", FROM_0, INSIDE),
        ("x + 1e-30/(x - 1.731785)", FROM_0, INSIDE),
        ("x + 1e-3*log(abs(x - 1.731785))", FROM_0, INSIDE),
        ("sin(1/(x - 1.731785))", FROM_0, INSIDE),
        ("1/(x*x - 2*x + 1.0001) + 1e-30/(x - 7.31)", FROM_0, INSIDE),
        ("x + 1e-9/((x - 4.321)**2 + 1e-12)", FROM_0, INSIDE),
        ("x + 99*exp(-((x - 4.321)/1e-5)**2)", FROM_0, INSIDE),
        ("sqrt((x - 4.321)**2 - 1e-10)", FROM_0, INSIDE),
        ("1e-9/(x - 0.0021)", DECADES, INSIDE),
    ],
)
def test_one_column(text, x, expected):
    assert poles(text, x) == expected


@pytest.mark.parametrize("rows", [60, 5000])
def test_several_columns(rows):
    rng = np.random.default_rng(0)
    x, y, z = rng.uniform(1, 5, (3, rows))
    flag, angle = rng.integers(2, size=rows).astype(float), rng.uniform(0, 2 * np.pi, rows)
    assert poles("x*y*z**3/(x + y)", x, y, z) == SOUND
    assert poles("x*y/z**2", *10 ** rng.uniform(0, 8, (3, rows))) == SOUND
    assert poles("x + 1e-20/(x - y)", x, y) == INSIDE
    assert poles("x + 1e-20/(z - 3.21)**2", x, y, z) == INSIDE
    assert poles("y/(5.5 - x)", x, y) == BEYOND
    # Empty corners, the middle of a ring, and values between 0 and 1 of a flag do not count.
    assert poles("1/(y - x + 2)", x, x + 0.1 * y) == SOUND
    assert poles("1/(x**2 + y**2 - 0.3)", np.cos(angle), np.sin(angle)) == SOUND
    assert poles("x/(y - 0.5)", x, flag) == SOUND
    assert poles("1/(y - 0.5)", x, flag) == SOUND
    assert poles("1/(x - 3 + 9*y)", x, flag) == INSIDE
    # A gap between the levels of a design does.
    assert poles("y/(x - 6)", np.where(x > 3, 10, x.round()), y) == INSIDE


def test_a_pole_that_cuts_off_one_row_of_a_long_table():
    x, y = np.random.default_rng(0).normal(size=(2, 4000))
    second, first = np.sort(x + y)[-2:]
    assert poles(f"1/(x + y - {0.1 * second + 0.9 * first})", x, y) == INSIDE


def test_a_formula_that_is_undefined_on_a_row_has_a_pole():
    formula = parse_formula("formula", "log(x)", "x")
    assert detector(FROM_0[:, None], FROM_0).poles(formula)[:2] == INSIDE


def nears_a_singularity(tree, features):
    if not isinstance(tree, tuple):
        return False
    if tree[0] in ("/", "log") and np.abs(compute(tree[-1], features)).min() < 1e-2:
        return True
    return any(nears_a_singularity(part, features) for part in tree[1:])


def test_random_formulas_agree_with_dense_evaluation():
    rng, verdicts = np.random.default_rng(0), []
    names = ["+", "-", "*", "/", "/", "square", "sqrt", "exp", "log", "sin"]
    while len(verdicts) < 200:
        tree = random_tree(rng, rng.integers(5, 25), names, 1)
        x = np.sort(rng.uniform(rng.choice([-2, 0.5]), 3, (10, 1)), axis=0)
        values = compute(tree, x)
        if not (np.abs(values).max() < 1e6 and np.ptp(values) > 1e-6):
            continue
        grid = np.linspace(x[0], x[-1], 20_001)
        dense = compute(tree, grid)
        swing = np.abs(dense - (values.max() + values.min()) / 2).max() / np.ptp(values)
        inside = detector(x, values).poles(formula_of(tree)).inside
        if not swing < 2:
            assert inside, tree
        elif swing < 1 and not nears_a_singularity(tree, grid):
            assert not inside, tree
        verdicts.append(inside)
    assert 20 < sum(verdicts) < 180


@pytest.mark.parametrize(
    ("text", "is_spike"),
    [
        ("x + exp(-((x - 5)/0.03)**2)", True),
        ("x + exp(-((x - 5)/0.5)**2)", False),
        ("abs(x - 5)", False),
        ("tanh(99*(x - 5.1))", False),
    ],
)
def test_a_spike_through_one_row(text, is_spike):
    x, formula = np.linspace(0, 10, 41)[:, None], parse_formula("A formula", text, ["x"])
    assert detector(x, evaluate(formula, x)).poles(formula).spike == is_spike


@pytest.mark.parametrize(
    ("x", "at_zero"),
    [
        (np.linspace(3, 20, 50), True),
        (np.linspace(10, 20, 50), False),
        (np.geomspace(1, 99, 50), False),
    ],
)
def test_a_pole_at_zero_counts_only_near_an_evenly_spaced_column(x, at_zero):
    assert (
        detector(x[:, None], 1 / x).poles(parse_formula("A formula", "1/x", ["x"])).at_zero
        == at_zero
    )
