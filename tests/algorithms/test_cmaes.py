import itertools
import tracemalloc

import numpy as np
import pytest

import warpbreed as wb
from warpbreed.algorithms.base import AlgorithmContext
from warpbreed.algorithms.gaussian.cma_sampling import FreeVariables, GaussianSampler
from warpbreed.algorithms.gaussian.cma_update import default_rates
from warpbreed.errors import InputError
from warpbreed.spaces.box import Box
from warpbreed.spaces.domain import Domain


@pytest.fixture
def solve(device_name):
    """The function gets NumPy arrays on every device."""

    def run(function, space, algorithm, **options):
        options = {"seed": 1, "evaluation": "numpy", "device": device_name} | options
        return wb.minimize(function, space, algorithm=algorithm, **options)

    return run


def cube(size, **options):
    return wb.Reals(-5, 5, size=size, **options)


def sphere(x):
    return ((x - 1) ** 2).sum(axis=1)


def rotated_ellipsoid(x):
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))
    return ((x - 1) @ rotation) ** 2 @ np.logspace(0, 6, 10)


def rastrigin(x):
    return ((x - 1) ** 2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def recording(function, batches):
    def record(x):
        batches.append(np.array(x))
        return function(x)

    return record


@pytest.mark.parametrize("is_separable", [False, True])
@pytest.mark.parametrize("variables", [1, 6, 9])
def test_the_kernels_agree_with_matrix_products(device, variables, is_separable):
    domain, rng, size = Domain(cube(variables)), np.random.default_rng(0), 333
    context = AlgorithmContext(
        device, domain, Box(domain), 1, np.empty((0, variables)), None, None, 0, (), print
    )
    weights = np.linspace(1, -1, size)
    sampler, root = (
        GaussianSampler(context, FreeVariables.of(context), weights, is_separable),
        np.eye(variables),
    )
    if not is_separable:
        root += 0.05 * (mixed := rng.normal(size=root.shape)) @ mixed.T
        sampler.set_root(root)
    mean, steps = rng.uniform(-0.1, 0.1, variables), rng.uniform(0.001, 0.01, variables)
    losses = rng.random(size)

    sampler.sample(mean, steps, 0, 0)
    moments = sampler.weighted_sums(device.upload(losses))

    z = np.linalg.solve(root, ((device.download(sampler.genomes) / 10 - mean) / steps).T).T
    assert z.std() == pytest.approx(1, abs=0.1)
    z = z[losses.argsort()]
    second = (np.where(weights < 0, variables / (z**2).sum(axis=1), 1) * weights * z.T) @ z
    assert moments.first == pytest.approx(weights.clip(0) @ z)
    assert moments.second == pytest.approx(second.diagonal() if is_separable else second, abs=1e-4)
    assert (moments.best, moments.median) == (losses.min(), np.median(losses))


def test_the_rates_for_ten_variables_are_the_published_ones():
    rates = default_rates(10, 10, False)
    assert rates.weights[:2] == pytest.approx([0.4563, 0.2708], abs=1e-4)
    assert (rates.mu_eff, rates.c_1) == pytest.approx((3.167, 0.01528), rel=1e-3)


def test_a_rotated_ellipsoid_takes_no_longer_than_active_cma_should(solve):
    """Without the negative weights it takes about 6,000 evaluations."""
    result = solve(rotated_ellipsoid, cube(10), wb.CMAES(10), max_evaluations=5000, stop_at=1e-8)
    assert result.fun <= 1e-8


def test_a_huge_population_needs_few_generations(solve):
    result = solve(rotated_ellipsoid, cube(10), wb.CMAES(20_000), max_generations=60, stop_at=1e-8)
    assert result.fun <= 1e-8


def test_restarts_solve_what_one_run_cannot(solve):
    once = solve(rastrigin, cube(5), wb.CMAES(8, restarts=False), max_generations=500)
    again = solve(rastrigin, cube(5), wb.CMAES(8), max_evaluations=100_000, stop_at=1e-8)
    assert again.fun <= 1e-8 < 0.9 < once.fun


@pytest.mark.parametrize("score", [0.0, np.nan])
@pytest.mark.filterwarnings("ignore:.*finite")
def test_flat_scores_double_the_population_while_the_budget_allows(solve, score):
    batches = []
    flat = recording(lambda x: np.full(len(x), score), batches)
    result = solve(flat, cube(3), wb.CMAES(6), max_evaluations=10_000)
    sizes = [size for size, _ in itertools.groupby(map(len, batches))]
    assert sizes[:4] == [6, 12, 24, 48]
    assert 10_000 - 12 < result.nfev <= 10_000
    assert np.abs(np.concatenate(batches)).max() <= 5


def test_the_scale_of_the_scores_does_not_matter(solve):
    runs = [
        solve(lambda x, s=scale: s * rastrigin(x), cube(3), wb.CMAES(8), max_generations=300)
        for scale in (1.0, 2.0**-200)
    ]
    assert runs[0].nfev == runs[1].nfev > 8 * 300
    assert np.array_equal(runs[0].x, runs[1].x)


def test_the_default_population_is_the_textbook_one_for_expensive_evaluations(device_name):
    assert len(wb.Optimizer(cube(10), algorithm=wb.CMAES(), device=device_name).ask()) == 10


def test_thousands_of_variables_need_no_matrix(solve):
    solve(sphere, cube(200), wb.CMAES(26), max_generations=2)  # compiles
    tracemalloc.start()
    try:
        result = solve(sphere, cube(2000), wb.CMAES(26, sigma=0.02), max_generations=800)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.fun < 2000 / 5
    assert peak < 2000**2


def test_the_separable_form_learns_scales_sooner(solve):
    def ellipsoid(x):
        return (x - 1) ** 2 @ np.logspace(0, 6, 30)

    algorithm = wb.CMAES(14, separable=True)
    assert solve(ellipsoid, cube(30), algorithm, max_evaluations=9000, stop_at=1e-8).fun <= 1e-8


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_an_optimum_on_bounds_is_found_among_fixed_variables(solve, dtype):
    space, batches = wb.Reals([0, 2, -3, -1, 7], [1, 2, -2, 4, 7], dtype=dtype), []
    function = recording(lambda x: x[:, 0] + (-2 - x[:, 2]) + (x[:, 3] - 1) ** 2, batches)
    result = solve(function, space, wb.CMAES(8), max_generations=200)
    assert result.x == pytest.approx([0, 2, -2, 1, 7], abs=1e-6)
    assert all(((space.low <= x) & (x <= space.high)).all() for x in batches)


@pytest.mark.parametrize(("low", "high", "best"), [(-5, 5, 1), (3, 3, 3), (-1e9, 1e9, 1)])
def test_one_variable(solve, low, high, best):
    result = solve(sphere, wb.Reals(low, high, size=1), wb.CMAES(6), max_generations=200)
    assert result.x == pytest.approx([best], abs=1e-6)


@pytest.mark.parametrize("function", [sphere, lambda x: x[:, 0], lambda x: 0 * x[:, 0]])
def test_a_run_without_restarts_stays_finite_long_after_it_has_converged(solve, function):
    batches, algorithm = [], wb.CMAES(200, restarts=False)
    solve(recording(function, batches), cube(2), algorithm, max_generations=500)
    assert np.abs(batches).max() <= 5


def test_whole_numbers_keep_moving_after_the_reals_have_converged(solve):
    space, batches = {"k": wb.Integers(0, 20, size=4), "x": cube(2)}, []

    def function(k, x):
        batches.append(np.array(k))
        return ((k - [0, 3, 11, 20]) ** 2).sum(axis=1) + sphere(x)

    result = solve(function, space, wb.CMAES(12, restarts=False), max_generations=300)
    assert result.fun < 1e-8
    assert (np.ptp(np.concatenate(batches[-50:]), axis=0) > 0).all()


def test_the_search_spreads_from_the_best_starting_point(solve):
    batches, starts = [], [[-4.0, -4.0, 4.0], [5.0, 4.9, 1.0]]
    function = recording(lambda x: -x[:, 0], batches)
    solve(function, cube(3), wb.CMAES(8, sigma=1e-4), x0=starts, max_generations=2)
    assert batches[0][:2].tolist() == starts
    assert np.abs(batches[1] - starts[1]).max() < 0.01


def test_an_infeasible_start_leads_to_the_constrained_optimum(solve):
    def function(x):
        return wb.Score(sphere(x), 4 - x[:, 0])

    result = solve(function, cube(3), wb.CMAES(10, sigma=0.01), max_generations=300)
    assert result.x == pytest.approx([4, 1, 1], abs=1e-3)


def test_threads_do_not_change_the_run():
    options = {"algorithm": wb.CMAES(2000), "evaluation": "batched", "device": "cpu", "seed": 1}
    one, three = (
        wb.minimize(sphere, cube(40), max_generations=5, n_jobs=n_jobs, **options)
        for n_jobs in (1, 3)
    )
    assert np.array_equal(one.x, three.x)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"population": 3}, "population must be a whole number from 4"),
        ({"sigma": 0}, "sigma must be above 0"),
        ({"sigma": 2.0}, "share of each variable's range"),
        ({"separable": "yes"}, "separable must be True or False"),
        ({"restarts": 9}, "restarts must be True or False"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        wb.Optimizer(cube(3), algorithm=wb.CMAES(**settings))


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="separable=True"):
        wb.Optimizer(cube(1_000_000), algorithm=wb.CMAES(separable=False))
