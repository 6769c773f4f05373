"""Interval arithmetic, against NumPy's values at many points of each box."""

import numpy as np
import pytest

from tests.helpers.formulas import formula_of
from tests.helpers.trees import MEANING, compute, random_tree
from warpbreed.expressions.formula import Column, CustomOperator, fold
from warpbreed.machine.intervals import Interval, IntervalPrimitives
from warpbreed.machine.operators import OPERATORS


def bounds_of(formula, lows, highs, clips_domains=False):
    primitives = IntervalPrimitives(clips_domains)
    columns = [Interval(*pair) for pair in zip(np.array(lows), np.array(highs), strict=True)]

    def leaf(node):
        return columns[node.number] if isinstance(node, Column) else primitives.constant(node)

    with np.errstate(all="ignore"):
        result = fold(formula, leaf, lambda operator, given: operator.define(primitives, *given))
    return result.low, result.high


def test_the_bounds_of_a_random_formula_hold_all_its_values():
    rng, proved = np.random.default_rng(0), 0
    for _ in range(300):
        tree = random_tree(rng, rng.integers(2, 15), list(OPERATORS), 2)
        lows = rng.uniform(-3, 3, (2, 20))
        highs = lows + 10 ** rng.uniform(-3, 1, (2, 20))
        points = lows + (highs - lows) * rng.uniform(-0.1, 1.1, (50, 2, 20)).clip(0, 1 - 1e-9)
        values = compute(tree, points.swapaxes(1, 2).reshape(-1, 2)).reshape(50, 20)
        low, high = bounds_of(formula_of(tree), lows, highs)
        is_defined = np.broadcast_to(low <= high, 20)
        holds = (values >= low) | np.isclose(values, low, 1e-12, 0)
        holds &= (values <= high) | np.isclose(values, high, 1e-12, 0)
        assert holds[:, is_defined].all(), tree
        proved += is_defined.sum()
    assert proved > 3000


@pytest.mark.parametrize("name", OPERATORS)
def test_the_bounds_of_one_operator_are_reached(name):
    rng, arity, checked = np.random.default_rng(1), OPERATORS[name].arity, 0
    for _ in range(40):
        lows, highs = np.sort(rng.uniform(-1, 1, (2, arity)) * rng.choice([1, 6]), axis=0)
        axes = np.linspace(lows, highs, round(8000 ** (1 / arity))).T
        with np.errstate(all="ignore"):
            values = MEANING[name](*np.meshgrid(*axes))
        low, high = bounds_of((name, *map(Column, range(arity))), lows, highs)
        if np.isnan(values).any() or (name == "/" and lows[1] < 0 < highs[1]):
            assert not low <= high
        else:
            np.testing.assert_allclose([low, high], [values.min(), values.max()], 1e-9, 2e-3)
            checked += 1
    assert checked >= 5


@pytest.mark.parametrize(
    ("tree", "low", "high", "expected"),
    [
        (("*", 0, 0), -1, 2, (0, 4)),
        (("pow", 0, 4.0), -1, 2, (0, 16)),
        (("pow", 0, 3.0), -1, 2, (-1, 8)),
        (("pow", 0, -2.0), -1, 2, (0.25, np.inf)),
        (("pow", 0, -1.0), -2, -1, (-1, -0.5)),
        (("/", 1.0, 0), -2, 0, (-np.inf, -0.5)),
        (("exp", ("/", 1.0, ("neg", 0))), 0, 1, (0, np.exp(-1))),
        (("if", 0, ("log", 0), 5.0), -2, -1, (5, 5)),
    ],
)
def test_bounds_at_and_across_zero(tree, low, high, expected):
    np.testing.assert_allclose(bounds_of(formula_of(tree), [float(low)], [float(high)]), expected)


def test_clipping_to_a_domain_leaves_only_poles():
    assert bounds_of(("sqrt", Column(0)), [-1.0], [4.0], clips_domains=True) == (0, 2)
    assert bounds_of(("log", Column(0)), [-1.0], [1.0], clips_domains=True) == (-np.inf, 0)


def test_a_custom_operator_has_the_bounds_of_its_definition():
    bump = CustomOperator("bump", 1, formula_of(("/", 1.0, ("+", 1.0, ("*", 0, 0)))))
    assert bounds_of((bump, "-", Column(0), 1.0), [0.0], [3.0]) == (0.2, 1)
