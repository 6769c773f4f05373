"""The check of a compiled function's result in Python, where rounding matters or Ctrl-C comes."""

import itertools
import signal

import numpy as np
import pytest

import warpbreed as wb
from warpbreed.fitness import cross_check

SHORT = {"algorithm": wb.DE(30), "max_generations": 300, "seed": 0, "n_jobs": 1}
TIMES = np.linspace(0, 3, 40)
EXACT = 2.3 * np.exp(-0.7 * TIMES) + np.tanh(TIMES)
SHARES = np.random.default_rng(1).random(200)


def squares(p):
    return np.sum((p[0] * np.exp(-p[1] * TIMES) + p[2] * np.tanh(TIMES) - EXACT) ** 2)


@pytest.mark.parametrize(
    "function", [lambda p: np.log(squares(p)), lambda p: -1 / (1e-30 + squares(p))]
)
def test_an_exact_fit_whose_rounding_is_magnified_stays_compiled(device_name, function):
    result = wb.minimize(function, [(0, 5)] * 3, device=device_name, **SHORT)
    assert (result.evaluation, result.success) == ("compiled", True)
    assert result.fun == pytest.approx(function(result.x), 1e-9)
    np.testing.assert_allclose(result.x, [2.3, 0.7, 1], 1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_chaotic_score_is_pythons(device_name, seed):
    def chaos(x):
        value = np.sum(SHARES * x[0]) / 200
        for _ in range(200):
            value = 3.99 * value * (1 - value)
        return value

    options = SHORT | {"max_generations": 10, "seed": seed, "device": device_name}
    result = wb.minimize(chaos, [(0.1, 1)], **options)
    assert (result.evaluation, result.fun) == ("compiled", pytest.approx(chaos(result.x), 1e-9))


def test_a_result_that_python_penalizes_is_replaced_by_a_neighbour():
    limits = np.arange(7, 9, 0.1)

    def load(x, limit):
        return -x[0] + (1000 if np.sum(SHARES * x[0]) > limit else 0)

    distances = []
    for limit in limits:
        result = wb.minimize(load, [(0, 1)], args=(limit,), device="cpu", **SHORT)
        assert (result.evaluation, result.fun) == ("compiled", load(result.x, limit))
        distances.append(1 - result.x[0] * SHARES.sum() / limit)
    assert 1e-14 < max(distances) < 1e-9  # so some were moved, and none far


@pytest.mark.filterwarnings("ignore:The function runs as plain Python")
def test_a_knapsack_that_is_exactly_full_is_judged_by_python():
    choices, kinds = np.array(list(itertools.product([0, 1], repeat=10))), set()
    for seed in range(12):
        weights = np.random.default_rng(seed).integers(1, 30, 10) / 10
        capacity = round(weights.sum() * 0.7, 1)

        def value(x, weights=weights, capacity=capacity):
            return x @ weights**1.01 if np.sum(x * weights) <= capacity else 0.0

        options = {"algorithm": wb.GA(len(choices)), "x0": choices, "max_generations": 1}
        result = wb.maximize(value, wb.Bits(10), seed=0, device="cpu", **options)
        assert result.fun == pytest.approx(value(result.x))
        assert result.fun >= 0.98 * max(map(value, choices))
        kinds.add(result.evaluation)
    assert kinds == {"compiled", "python"}


@pytest.mark.parametrize("at_the_end", [False, True])
def test_ctrl_c_during_the_check_keeps_the_result(at_the_end, monkeypatch):
    name = "checked_result" if at_the_end else "check_start"
    original = getattr(cross_check.CrossCheck, name)

    def interrupted(*given):
        signal.raise_signal(signal.SIGINT)
        return original(*given)

    monkeypatch.setattr(cross_check.CrossCheck, name, interrupted)
    with pytest.warns(UserWarning, match="Ctrl-C|nterrupted"):
        result = wb.minimize(squares, [(0, 5)] * 3, **SHORT | {"max_generations": 50})
    assert result.fun == pytest.approx(squares(result.x))
    assert (result.nit == 50) == at_the_end
