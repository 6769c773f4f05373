import numpy as np
import pytest

import warpbreed as wb
from warpbreed.errors import InputError

CUBE, SCALES = wb.Reals(-5, 5, size=10), np.logspace(0, 3, 10)


@pytest.fixture
def solve(device_name):
    """Return the result and every generation. The function gets NumPy arrays on every device."""

    def run(function, space, algorithm, **options):
        batches = []

        def record(x):
            batches.append(np.array(x))
            return function(x)

        options = {"seed": 1, "evaluation": "numpy", "device": device_name} | options
        return wb.minimize(record, space, algorithm=algorithm, **options), np.array(batches)

    return run


def sphere(x):
    return ((x - 1) ** 2).sum(axis=1)


@pytest.mark.parametrize(
    "algorithm",
    [wb.ES(100), wb.ES(100, plus=True), wb.ES(100, parents=15, mixing=1), wb.ES(50, mixing=10)],
    ids=repr,
)
def test_steps_shrink_with_the_distance_to_the_optimum(solve, algorithm):
    result, _ = solve(sphere, CUBE, algorithm, max_generations=400, stop_at=1e-8)
    assert result.fun <= 1e-8


def test_steps_that_are_too_short_grow(solve):
    _, batches = solve(sphere, CUBE, wb.ES(100, parents=1, sigma=1e-9), max_generations=30)
    spreads = batches.std(axis=1).max(axis=1)
    assert spreads[1] < 1e-7 < 1e-3 < spreads[-1]


def test_each_variable_learns_its_own_step(solve):
    _, batches = solve(lambda x: ((SCALES * x) ** 2).sum(1), CUBE, wb.ES(100), max_generations=200)
    spreads = np.log(batches[-50:].std(axis=1)).mean(axis=0)
    assert np.polyfit(np.log(SCALES), spreads, 1)[0] == pytest.approx(-1, abs=0.25)


def test_plus_keeps_the_best_that_were_ever_seen(solve):
    kept = []
    algorithm, watch = wb.ES(20, parents=6, plus=True), lambda now: kept.append(now.population)
    _, batches = solve(sphere, CUBE, algorithm, max_generations=15, callback=watch)
    seen = batches.reshape(-1, 10)
    assert np.array_equal(kept[-1], seen[sphere(seen).argsort()[:6]])


def test_comma_breeds_from_the_mean_of_the_best_children(solve):
    algorithm = wb.ES(20, parents=6, mixing=6, sigma=1e-12)
    _, (first, second) = solve(sphere, CUBE, algorithm, max_generations=2)
    assert np.abs(second - first[sphere(first).argsort()[:6]].mean(axis=0)).max() < 1e-8


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_an_optimum_on_bounds_is_found_among_fixed_variables(solve, dtype):
    space = wb.Reals([1, 2, -3, -1, 7], [2, 2, -2, 4, 7], dtype=dtype)
    result, batches = solve(
        lambda x: ((x - [0, 2, 0, 1, 7]) ** 2).sum(axis=1), space, wb.ES(100), max_generations=200
    )
    assert result.x == pytest.approx([1, 2, -2, 1, 7], abs=1e-3)
    assert ((space.low <= batches) & (batches <= space.high)).all()


def test_whole_numbers_keep_moving(solve):
    result, batches = solve(sphere, wb.Integers(0, 50, size=6), wb.ES(50), max_generations=200)
    assert result.fun == 0
    assert (np.ptp(batches[-20:], axis=(0, 1)) > 0).all()


def test_flat_scores_leave_the_candidates_finite(solve):
    _, batches = solve(
        lambda x: 0 * x[:, 0], wb.Reals(-5, 5, size=1), wb.ES(10), max_generations=999
    )
    assert np.abs(batches).max() <= 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"population": 1}, "population must be a whole number from 5"),
        ({"population": 10, "parents": 10}, "population of 10, parents must be .* from 1 to 9"),
        ({"parents": 3, "mixing": 4}, "With 3 parents, mixing must be .* from 1 to 3"),
        ({"parents": 0.5}, "parents must be a whole number"),
        ({"plus": "yes"}, "plus must be True or False"),
        ({"sigma": -1}, "sigma"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        wb.Optimizer(CUBE, algorithm=wb.ES(**settings))
