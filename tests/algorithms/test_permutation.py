"""COIN, the ant colony and their sampler."""

import itertools

import numpy as np
import pytest

import warpbreed as wb
from tests.helpers.algorithms import on_host
from tests.helpers.teams import emulate_teams
from warpbreed.errors import InputError


def optimizer(algorithm, size, device="cpu"):
    made = wb.Optimizer(wb.Permutations(size), algorithm=algorithm, seed=1, device=device)
    return made, made._optimization.algorithm


def tour_length(x, distances):
    return np.sum(distances[x, np.roll(x, 1)])


def circle(size):
    """Distances, and the length of the best tour."""
    points = np.exp(2j * np.pi * np.random.default_rng(0).permutation(size) / size)
    return abs(points - points[:, None]), 2 * size * np.sin(np.pi / size)


def test_one_update_of_coin_by_hand(device_name):
    """With n = 4 and k = 0.3: 1/3 + 0.1 (r - p) + (0.3/9) (sum p - sum r), and the sums cancel."""
    settings = {"algorithm": wb.COIN(2, step=0.3, model="arcs"), "device": device_name}
    made = wb.Optimizer(wb.Permutations(4), x0=[[0, 1, 2, 3], [0, 1, 3, 2]], **settings)
    made.ask()
    made.tell([1, 2])
    changes = [[0, 0, 0, 0], [0, 0, 0.1, -0.1], [-0.1, 0, 0, 0.1], [0.1, 0, -0.1, 0]]
    probabilities = on_host(made, made._optimization.algorithm.matrix.probabilities)
    np.testing.assert_allclose(probabilities, (1 - np.eye(4)) / 3 + changes)


def coincidences(orders, model):
    counts = np.zeros((orders.shape[1],) * 2)
    before = np.indices(orders.shape)[1] if model == "positions" else np.roll(orders, 1, axis=1)
    np.add.at(counts, (before, orders), 1)
    return counts + counts.T if model == "edges" else counts


@pytest.mark.parametrize("selection", ["uniform", "adaptive"])
@pytest.mark.parametrize("model", ["edges", "arcs", "positions"])
def test_coin_follows_equation_3(device_name, model, selection):
    size, k, rng = 37, 0.05, np.random.default_rng(0)
    coin = wb.COIN(200, step=k, share=0.1, floor=0.8, model=model, selection=selection)
    made, running = optimizer(coin, size, device_name)
    allowed = np.ones((size, size)) - np.eye(size) * (model != "positions")
    n1 = allowed[0].sum()
    expected = allowed / n1
    for _ in range(3):
        orders, losses = made.ask(), rng.lognormal(0, 0.2, 200)
        made.tell(losses)
        good, bad = np.argsort(losses)[:20], np.argsort(losses)[-20:]
        if selection == "adaptive":
            z = (losses - losses.mean()) / losses.std()
            good, bad = z < -2, z > 2
        r, p = coincidences(orders[good], model), coincidences(orders[bad], model)
        expected += k / n1 * (r - p) + k / n1**2 * (p - r).sum(axis=1, keepdims=True)
        expected = np.maximum(expected, 0.8 / n1) * allowed
        expected /= expected.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(on_host(made, running.matrix.probabilities), expected)


def exact_frequencies(probabilities, by_position):
    size, expected = len(probabilities), np.zeros_like(probabilities)
    for order, start in itertools.product(itertools.permutations(range(size)), range(size)):
        steps, chance = [(start + step) % size for step in range(size)], 1 / size
        if not by_position and start:
            continue
        for done, at in list(enumerate(steps))[not by_position :]:
            row = probabilities[at if by_position else order[at - 1]]
            chance *= row[order[at]] / row[[order[later] for later in steps[done:]]].sum()
        expected += chance * coincidences(np.array([order]), "positions" if by_position else "arcs")
    return expected


@pytest.mark.parametrize("model", ["arcs", "positions"])
def test_samples_have_the_exact_frequencies(device_name, model):
    made, running = optimizer(wb.COIN(100_000, model=model), 5, device_name)
    probabilities = np.random.default_rng(0).dirichlet(np.ones(5), 5)
    with made._device.active():
        made._device.write(running.matrix.probabilities, probabilities)
    orders = made.ask()
    assert (np.sort(orders) == np.arange(5)).all()
    expected = exact_frequencies(probabilities, model == "positions")
    np.testing.assert_allclose(coincidences(orders, model) / len(orders), expected, atol=0.006)


def test_long_rows_are_sampled_in_proportion(device_name):
    made, running = optimizer(wb.COIN(50_000, model="arcs"), 70, device_name)
    weights = np.random.default_rng(0).dirichlet(np.ones(70))
    with made._device.active():
        made._device.write(running.matrix.probabilities, np.tile(weights, (70, 1)))
    orders = made.ask()
    assert (np.sort(orders) == np.arange(70)).all()
    expected = weights * (np.sum(1 / (1 - weights)) - 1 / (1 - weights)) / 70
    np.testing.assert_allclose(
        np.bincount(orders[:, 1], minlength=70) / 50_000, expected, atol=0.004
    )


def test_the_best_ant_deposits_pheromone_within_limits(device_name):
    made, running = optimizer(wb.AntColony(5, evaporation=0.25, patience=30), 40, device_name)
    best = made.ask()[2:3]
    made.tell([5, 4, 1, 3, 2])
    is_used = coincidences(best, "edges") > 0
    np.testing.assert_allclose(on_host(made, running.pheromones.strengths), 0.75 + 0.25 * is_used)
    minima = []
    for _ in range(30):
        made.tell([9] * len(made.ask()))
        minima.append(on_host(made, running.pheromones.strengths).min())
    keeps = 0.05 ** (1 / 40)
    assert minima[-2] == pytest.approx((1 - keeps) / (19 * keeps))
    assert minima[-1] == 1  # reset


def test_a_focused_ant_keeps_most_of_the_last_tour(device_name):
    distances, _ = circle(300)
    made, _ = optimizer(wb.AntColony(50, distances=distances, new_edges=3), 300, device_name)
    first = made.ask()
    made.tell(range(50))
    second = made.ask()
    assert (np.sort(second) == np.arange(300)).all()
    old = coincidences(first[:1], "edges") > 0
    new = [
        np.mean([old[a, b] for a, b in itertools.pairwise(tour)]) for tour in (*second, first[1])
    ]
    assert 0.9 < np.mean(new[:-1]) < 1
    assert new[-1] < 0.8


@pytest.mark.parametrize("algorithm", [wb.COIN(300), wb.AntColony(100)], ids=repr)
def test_a_circle_is_found_without_distances(device_name, algorithm):
    distances, best = circle(25)
    options = {"algorithm": algorithm, "max_generations": 400, "seed": 0, "device": device_name}
    result = wb.minimize(tour_length, wb.Permutations(25), args=(distances,), **options)
    assert result.fun == pytest.approx(best)


@pytest.mark.parametrize("selection", ["uniform", "adaptive"])
def test_coin_finds_a_whole_front(device_name, selection, tmp_path):
    a, b = np.random.default_rng(0).integers(1, 100, (2, 8, 8))
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, 8))])
    costs = {(tour_length(tour, a), tour_length(tour, b)) for tour in tours}
    front = {p for p in costs if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in costs)}

    def run(generations, **options):
        algorithm = wb.COIN(200, model="arcs", selection=selection)
        return wb.minimize(
            lambda x: (tour_length(x, a), tour_length(x, b)), wb.Permutations(8),
            algorithm=algorithm, max_generations=generations, seed=0, device=device_name, **options,
        )  # fmt: skip

    whole = run(120)
    assert len(front & set(map(tuple, whole.fun))) >= len(front) - 1
    run(7, checkpoint=tmp_path / "run")
    assert run(120, checkpoint=tmp_path / "run").front.equals(whole.front)


@pytest.mark.parametrize(
    "algorithm", [wb.COIN(selection="adaptive"), wb.COIN(), wb.AntColony()], ids=repr
)
def test_constraints_lead_the_way_while_none_is_feasible(device_name, algorithm):
    distances, best = circle(14)
    options = {"algorithm": algorithm, "max_generations": 300, "seed": 0, "device": device_name}
    result = wb.minimize(
        lambda x: wb.Score(x[0], tour_length(x, distances) - 1.01 * best),
        wb.Permutations(14),
        **options,
    )
    assert (result.violation, result.fun) == (0, 0)


def test_a_custom_local_search_improves_samples(device_name):
    def from_zero(x, rng):
        return np.roll(x, -np.argmin(x))

    made, _ = optimizer(wb.COIN(20, local_search=from_zero), 6, device_name)
    assert not made.ask()[:, 0].any()


def test_teams_of_lanes_work_as_one(monkeypatch):
    names = emulate_teams(monkeypatch)
    made, running = optimizer(wb.COIN(9, selection="adaptive"), 7)
    orders, learnt = made.ask(), running.matrix.probabilities
    made.tell([-9, *[0] * 8])
    assert ((learnt > 1 / 6) == (coincidences(orders[:1], "edges") > 0)).all()
    distances, best = circle(23)
    found = wb.tsp(distances, population=2, max_generations=3, seed=0, device="cpu")
    assert found.cost == pytest.approx(best)
    assert names > {"sample", "shorten", "_mark_outliers", "_update", "_update_best", "_deposit"}


@pytest.mark.parametrize(
    ("algorithm", "space", "message"),
    [
        (wb.COIN(), wb.Bits(5), "COIN needs one wb.Permutations"),
        (wb.AntColony(), {"a": wb.Permutations(3), "b": wb.Bits(2)}, "needs one wb.Permutations"),
        (wb.COIN(selection="best"), wb.Permutations(5), "selection must be one of"),
        (wb.COIN(share=0.7), wb.Permutations(5), "share must be a number from 0 to 0.5"),
        (wb.COIN(local_search="2-opt"), wb.Permutations(5), "local_search must be"),
        (wb.COIN(10), wb.Permutations(2_000_000), "This problem needs"),
        (wb.AntColony(distances=np.ones((4, 4))), wb.Permutations(5), "a matrix of 4 rows"),
        (
            wb.AntColony(distances=np.ones((5, 5)), model="positions"),
            wb.Permutations(5),
            "for tours",
        ),
    ],
)
def test_bad_settings_are_refused(algorithm, space, message):
    with pytest.raises(InputError, match=message):
        wb.Optimizer(space, algorithm=algorithm)
