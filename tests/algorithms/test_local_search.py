"""The built-in local searches, against trying every move."""

import itertools

import numpy as np
import pytest

import warpbreed as wb
from tests.helpers.teams import emulate_teams
from warpbreed.algorithms.local_search import swaps
from warpbreed.errors import InputError


def improved(search, starts, device="cpu"):
    algorithm = wb.GA(len(starts), local_search=search)
    space = wb.Permutations(starts.shape[1])
    return wb.Optimizer(space, algorithm=algorithm, x0=starts, device=device).ask()


def random_orders(count, size):
    return np.random.default_rng(1).permuted(np.tile(np.arange(size), (count, 1)), axis=1)


def random_matrix(size, is_symmetric, seed=0):
    matrix = np.random.default_rng(seed).integers(-20, 1000, (size, size)) / 7
    return matrix + matrix.T if is_symmetric else matrix


def rearrangements(tour, is_symmetric):
    """Every 2-opt and 3-opt move. Those that move up to three cities are Or-opt's."""
    for i, j, k in itertools.combinations(range(len(tour) + 1), 3):
        start, x, y, end = tour[:i], tour[i:j], tour[j:k], tour[k:]
        yield start + y + x + end
        if is_symmetric:
            for a, b in ((x[::-1], y), (x, y[::-1]), (x[::-1], y[::-1])):
                yield from (start + a + b + end, start + b + a + end)


@pytest.mark.parametrize("is_symmetric", [True, False])
@pytest.mark.parametrize("size", [3, 4, 5, 13, 40])
def test_no_move_of_three_edges_is_left(device_name, size, is_symmetric):
    def lengths(tours):
        return matrix[tours, np.roll(tours, -1, axis=-1)].sum(axis=-1)

    matrix, starts = random_matrix(size, is_symmetric), random_orders(4, size)
    search = wb.ThreeOpt(matrix, neighbours=size)
    tours = improved(search, starts, device_name)
    assert (lengths(tours) <= lengths(starts) + 1e-9).all()
    # A city may be off the queue when a move of its own opens up.
    while not np.array_equal(tours, again := improved(search, tours, device_name)):
        tours = again
    assert (np.sort(tours) == np.arange(size)).all()
    for tour in tours:
        others = np.array(list(rearrangements(tour.tolist(), is_symmetric)))
        assert lengths(others).min() > lengths(tour) - 1e-9


@pytest.mark.parametrize("symmetries", list(itertools.product([True, False], repeat=2)), ids=str)
@pytest.mark.parametrize("size", [2, 7, 35])
def test_no_swap_is_left(device_name, size, symmetries):
    def cost(places):
        return np.sum(flows * distances[np.ix_(places, places)])

    flows, distances = (random_matrix(size, each, seed) for seed, each in enumerate(symmetries))
    starts = random_orders(4, size)
    for start, places in zip(
        starts, improved(wb.Swaps(flows, distances), starts, device_name), strict=True
    ):
        assert sorted(places) == list(range(size))
        assert cost(places) <= cost(start)
        for i, j in itertools.combinations(range(size), 2):
            other = places.copy()
            other[[i, j]] = places[[j, i]]
            assert cost(other) > cost(places) - 1e-6


SEARCHES = {
    "tour": lambda size: wb.ThreeOpt(random_matrix(size, True), 5),
    "one-way tour": lambda size: wb.ThreeOpt(random_matrix(size, False), 5),
    "swaps": lambda size: wb.Swaps(*(np.rint(random_matrix(size, False, k)) for k in range(2))),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_team_makes_the_same_moves_as_one_lane(name, monkeypatch):
    search, starts = SEARCHES[name](14), random_orders(2, 14)
    alone = improved(search, starts)
    names = emulate_teams(monkeypatch)
    np.testing.assert_array_equal(improved(search, starts), alone)
    assert names & {"shorten", "_descend"}


def test_a_descent_in_many_launches_equals_one(device_name, monkeypatch):
    search, starts = SEARCHES["swaps"](30), random_orders(5, 30)
    whole = improved(search, starts, device_name)
    monkeypatch.setattr(swaps, "_MAX_SIZE_AT_ONCE", 0)
    monkeypatch.setattr(swaps, "_WORK_AT_ONCE", 7 * 30**2)
    np.testing.assert_array_equal(improved(search, starts, device_name), whole)


@pytest.mark.gpu
@pytest.mark.parametrize("name", SEARCHES)
def test_a_gpu_makes_the_same_moves_as_a_cpu(name):
    search, starts = SEARCHES[name](150), random_orders(200, 150)
    np.testing.assert_array_equal(improved(search, starts, "cuda"), improved(search, starts))


def test_a_checkpoint_knows_the_matrix(tmp_path):
    def run(seed):
        algorithm = wb.GA(4, local_search=wb.ThreeOpt(random_matrix(6, True, seed)))
        options = {"max_generations": 2, "checkpoint": tmp_path / "run", "device": "cpu"}
        return wb.minimize(lambda x: x[0], wb.Permutations(6), algorithm=algorithm, **options)

    assert run(0).fun == run(0).fun
    with pytest.raises(InputError, match="local_search changed"):
        run(1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wb.ThreeOpt(np.ones((3, 2))), "must be a square matrix"),
        (lambda: wb.ThreeOpt([[0, np.inf], [1, 0]]), r"inf at \[0, 1\]. For a missing road"),
        (lambda: wb.ThreeOpt("near"), "must be a table of numbers"),
        (lambda: wb.Swaps(np.ones((3, 3)), np.ones((4, 4))), "flows has 3 rows"),
        (lambda: wb.Swaps(np.ones((501, 501)), np.ones((501, 501))), "The limit is 500"),
        (lambda: improved(wb.ThreeOpt(np.ones((3, 3))), random_orders(2, 4)), "a matrix of 3 rows"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
