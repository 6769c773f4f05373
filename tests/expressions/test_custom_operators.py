"""A user's operator or loss means what it does in Python, or is refused."""

import math
import random

import numpy as np
import pytest

import warpbreed as wb
from warpbreed.errors import InputError
from warpbreed.expressions.custom_operators import parse_operators
from warpbreed.expressions.formula import Column, evaluate

X = np.random.default_rng(0).uniform(1, 3, (60, 1))
QUICK = {"max_generations": 3, "population": 200, "random_state": 0}


def computed(function, *columns):
    (operator,) = parse_operators([{"mine": function}])
    return evaluate((operator.name, *map(Column, range(len(columns)))), np.column_stack(columns))


@pytest.mark.parametrize(
    "function", [np.log1p, np.expm1, np.sinh, np.arctan, lambda x: np.hypot(x, 2 * x)]
)
def test_library_functions_keep_their_digits(function):
    values = np.array([0, 1e-300, -1e-17, 1e-9, -0.5, 3, 1e200])
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(computed(function, values), function(values), 1e-15)


def divided_or_1(a, b):
    try:
        return a / b
    except ZeroDivisionError:
        return 1


def log_or_0(a):
    try:
        return math.log(a)
    except ValueError:
        return 0


@pytest.mark.parametrize(
    "function",
    [
        divided_or_1,
        log_or_0,
        lambda a: a + random.random(),
        lambda a: abs(a) if isinstance(a, float) else a,
    ],
)
def test_a_function_that_does_something_else_with_numbers_is_refused(function):
    with pytest.raises(InputError, match="but its arithmetic gives"):
        parse_operators([{"mine": function}])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b: a / b if b != 0 else 1, [1, 2]),
        (lambda a, b: np.where(b != 0, a / b, 1), [1, 2]),
        (lambda a, b: a / b, [np.inf, 2]),
        (lambda a, b: max(0, np.log(a - b)), [np.log(3), np.log(2)]),
    ],
)
def test_functions_with_branches_or_gaps_are_not_refused(function, expected):
    np.testing.assert_allclose(computed(function, [3.0, 4.0], [0.0, 2.0]), expected)


@pytest.mark.parametrize(
    "loss", ["(prediction - 1.1*target)**2", "(prediction - target)**2 + 0.1*prediction**2"]
)
def test_a_loss_that_is_lowest_elsewhere_is_refused(loss):
    with pytest.raises(InputError, match="lowest where the prediction equals the target"):
        wb.SymbolicRegressor(loss=loss, **QUICK).fit(X, X[:, 0] ** 2)


def test_a_likelihood_of_counts_that_are_mostly_0_is_not_refused():
    counts = np.random.default_rng(0).poisson(0.2 * X[:, 0])
    loss = "prediction - target*log(max(prediction, 1e-9))"
    assert wb.SymbolicRegressor(loss=loss, **QUICK).fit(X, counts).loss_ == loss
