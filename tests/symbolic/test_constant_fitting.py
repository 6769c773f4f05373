"""Derivatives, the fitting of constants on the device, and the scores of factors, against SciPy."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from tests.helpers.trees import ALL_OPERATORS, MEANING, compute, genomes
from warpbreed.algorithms.elites import ScoredPopulation
from warpbreed.expressions.formula import decode, evaluate
from warpbreed.fitness.forward_selection import forward_select
from warpbreed.machine.autodiff import Dual, DualPrimitives
from warpbreed.machine.cases import Cases
from warpbreed.machine.epilogues import normal_equations
from warpbreed.machine.operators import OPERATORS
from warpbreed.machine.reference import NUMPY
from warpbreed.spaces.trees import nodes
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.scoring.base import TreeSums
from warpbreed.symbolic.scoring.least_squares import ConstantFittingScorer
from warpbreed.symbolic.scoring.power_laws import PowerLawScorer, log_table

FEATURES = np.random.default_rng(0).uniform(0.1, 0.9, (150, 3))
SPACE = TreeSpace(ALL_OPERATORS, 3, 60)


@pytest.mark.parametrize("name", OPERATORS)
def test_a_derivative_follows_from_the_definition(name):
    arguments = FEATURES.T[: OPERATORS[name].arity] - 0.5 * (name in ("abs", "if"))
    seeds = np.eye(len(arguments))
    duals = (Dual(values, tuple(seed)) for values, seed in zip(arguments, seeds, strict=True))
    result = OPERATORS[name].define(DualPrimitives(NUMPY), *duals)
    np.testing.assert_allclose(result.value, MEANING[name](*arguments))
    for step, tangent in zip(
        1e-6 * seeds[:, :, None], result.tangents or 0 * seeds[0], strict=True
    ):
        change = MEANING[name](*(arguments + step)) - MEANING[name](*(arguments - step))
        np.testing.assert_allclose(tangent, change / 2e-6, 1e-6, 1e-8)


@pytest.mark.parametrize("name", OPERATORS)
def test_the_normal_equations_are_those_of_numerical_derivatives(device, name):
    def tree(a, b):
        arguments = ("-", ("*", a, 0), 0.0625), ("*", 1, b), 2
        return ("+", (name, *arguments[: OPERATORS[name].arity]), ("*", ("+", 2, b), ("-", 0, 1)))

    rows = genomes([tree(0.75, 0.5)] * 2, ALL_OPERATORS, SPACE.genes)
    for tag, value in enumerate((0.75, 0.5), 1):
        rows[rows == nodes.constant_node(value)] += tag
    rows[1, 0], target = nodes.NO_TREE, FEATURES[:, 0] ** 2
    sums = TreeSums(device, SPACE, normal_equations(2), Cases(FEATURES, target), 2)
    device.write(sums.pivots, np.float32([[0.25, 2, 1]] * 2))
    sums.run(device.upload(rows))

    centred, steps = compute(tree(0.75, 0.5), FEATURES) - 0.25, 1e-7 * np.eye(2)
    slopes = [
        (compute(tree(0.75 + a, 0.5 + b), FEATURES) - 0.25 - centred) / 1e-7
        for a, b in steps.tolist()
    ]
    parts = np.array([np.ones(150), centred, *slopes, target - 1 - 2 * centred])
    found, skipped = device.download(sums.sums)
    np.testing.assert_allclose(found, (parts @ parts.T)[np.tril_indices(5)], 2e-4, 1e-3)
    assert not skipped.any()


def scored(device, problem, trees, repeats=1):
    rows = device.upload(genomes(trees, ALL_OPERATORS, SPACE.genes))
    batch = ScoredPopulation(rows, device.empty(len(trees), "f8"), device.empty(len(trees), "i4"))
    for _ in range(repeats):
        assert problem.score(batch, lambda: True)
    return [decode(row, ALL_OPERATORS) for row in device.download(rows)], device.download(
        batch.losses
    )


def fitted(device, trees, values, repeats, features=FEATURES):
    cases = Dataset(features, values, 0).cases(len(values))
    return scored(
        device,
        ConstantFittingScorer(device, SPACE, cases, cases, 99, len(trees), 0),
        trees,
        repeats,
    )


def decay(rate, pace):
    return ("*", ("exp", ("*", rate, 0)), ("cos", ("*", pace, 1)))


def test_constants_reach_scipys_optimum(device):
    values = 5 * compute(decay(-2.2, 3.1), FEATURES) + np.random.default_rng(1).normal(7, 0.1, 150)
    best = least_squares(
        lambda p: p[2] * compute(decay(*p[:2].tolist()), FEATURES) + p[3] - values, [-1, 2, 1, 0]
    )
    formulas, losses = fitted(device, [decay(-1.0, 2.0), decay(-4.0, 4.0)], values, 10)
    np.testing.assert_allclose(losses, np.mean(best.fun**2) / values.var(), 5e-3)
    for formula in formulas:
        np.testing.assert_allclose([n for n in formula if type(n) is float], best.x[:2], 5e-3)


def test_more_constants_than_tangents_are_fitted_in_turns(device):
    def polynomial(weights):
        tree = 0
        for k, weight in enumerate(weights):
            tree = ("+", tree, ("*", weight, (("sin", "cos", "square", "exp")[k % 4], k % 3)))
        return tree

    features = np.random.default_rng(0).uniform(-3, 3, (150, 3))
    values = compute(polynomial(np.linspace(1, 2, 10).tolist()), features)
    assert fitted(device, [polynomial([-0.5] * 10)], values, 60, features)[1] < 1e-3


def test_a_column_of_zeros_under_a_root_spoils_no_derivative(device):
    features = FEATURES * (FEATURES > 0.3)
    values = np.sqrt(features[:, 0] + 2 * features[:, 1])
    (formula,), _ = fitted(device, [("sqrt", ("+", 0, ("*", 1.0, 1)))], values, 4, features)
    np.testing.assert_allclose(evaluate(formula, features), values, 1e-4)


def test_close_fits_are_ranked_by_their_residuals(device):
    features = FEATURES * [1, 1e-3, 2e-4]
    trees = [("+", 0, 1), ("+", 0, 2), 0]
    _, losses = fitted(device, trees, features[:, 0], 1, features)
    expected = [
        1 - np.corrcoef(compute(tree, features), features[:, 0])[0, 1] ** 2 for tree in trees
    ]
    assert 1e-7 < expected[0] < 2e-6
    np.testing.assert_allclose(losses, expected, 0.01, 1e-11)


def test_a_factors_loss_is_that_of_a_regression_on_logarithms(device):
    a, b, c = FEATURES.T
    table = log_table(FEATURES, 7 * a**2 / c / np.sqrt(b + c), is_relative=False)
    trees = [("+", 1, 2), ("-", 0, 2), ("exp", 1), ("*", 0, 1), 2.0, ("-", 0, 0)]
    _, losses = scored(device, PowerLawScorer(device, SPACE, table, len(trees)), trees)

    def left(*more):
        return np.linalg.lstsq(np.column_stack([table.logs, *more]), table.target, rcond=None)[1][0]

    logs = [np.log(np.abs(compute(tree, FEATURES))) * table.scales for tree in trees[:3]]
    np.testing.assert_allclose(losses[:3], [left(each) / left() for each in logs], atol=2e-4)
    assert losses[0] < 1e-4
    assert np.all(losses[3:] > 0.99)  # they add nothing to the powers of the columns


def test_forward_selection_skips_what_is_explained():
    a, b, c = FEATURES.T
    columns = np.column_stack([np.full(150, 4), c, 2 * b, a, b + 1])
    assert forward_select(columns, np.ones(150), 9 * a + 3 * b + c, 5) in ([3, 2, 1], [3, 4, 1])
