"""Selection, the replacement schemes and the user's own operators."""

import re

import numpy as np
import pytest

import warpbreed as wb
from tests.helpers.algorithms import two_opt
from warpbreed.algorithms.common.array_rng import ArrayRng

LOSSES = np.array([3.0, 1.0, np.inf, 0.0, 2.0])
BOX = wb.Reals(-5, 5, size=3)


def sphere(x):
    return x @ x


def snapshots(algorithm, device_name, function=sphere, space=BOX, generations=12, **options):
    seen = []
    options |= {"max_generations": generations, "device": device_name, "seed": 0}
    wb.minimize(function, space, algorithm=algorithm, callback=seen.append, **options)
    return seen


@pytest.mark.parametrize(
    ("selection", "losses", "weights"),
    [
        (wb.Tournament(2), LOSSES, [3, 7, 1, 9, 5]),
        (wb.Rank(), LOSSES, [3, 7, 1, 9, 5]),
        (wb.Rank(1.5), LOSSES, [8, 12, 6, 14, 10]),
        (wb.Truncation(0.4), LOSSES, [0, 1, 0, 1, 0]),
        (wb.Roulette(), LOSSES, [0, 2, 0, 3, 1]),
        (wb.Roulette(), np.array([-1.0, -6.0, np.inf, -3.0]), [1, 6, 0, 3]),
        (wb.Roulette(), np.array([2.0, 2.0, np.inf]), [1, 1, 0]),
    ],
    ids=repr,
)
def test_parents_follow_the_schemes_distribution(device, selection, losses, weights):
    picked = device.download(
        selection._parents(ArrayRng(device, 0), device.upload(losses), 200_000)
    )
    shares = np.bincount(picked, minlength=len(losses)) / len(picked)
    np.testing.assert_allclose(shares, np.divide(weights, sum(weights)), atol=0.004)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_survivors_match_tournaments_held_one_after_another(device, size):
    count, kept, rng = 20_000, 12_000, np.random.default_rng(0)
    left = list(range(count))
    winners = [left.pop(rng.integers(len(left), size=size).min()) for _ in range(kept)]
    losses = device.upload(np.arange(count, dtype=float))
    survivors = device.download(wb.Tournament(size)._survivors(ArrayRng(device, 0), losses, kept))
    assert len(set(survivors)) == kept
    deciles = [np.bincount(np.array(each) // 2000, minlength=10) for each in (survivors, winners)]
    np.testing.assert_allclose(*deciles, atol=110)


@pytest.mark.parametrize("selection", [wb.Roulette(), wb.Rank(), wb.Truncation()], ids=repr)
def test_no_survivor_is_picked_twice_and_the_better_are_favoured(device, selection):
    losses = device.upload(np.arange(1000.0))
    survivors = device.download(selection._survivors(ArrayRng(device, 0), losses, 300))
    assert len(set(survivors)) == 300
    assert survivors.mean() < 400


def worsen(x, rng):
    return np.abs(x) + 2


def halve(x, rng):
    x /= 2


def test_a_strong_elite_is_the_best_parents_and_a_weak_one_the_best_of_all(device_name):
    common = {"crossover_probability": 0, "surviving_parents": 0, "elite": 3}
    for mutate, elitism, stays in [(halve, "strong", 3), (halve, "weak", 0), (worsen, "weak", 3)]:
        ga = wb.GA(40, mutate=mutate, elitism=elitism, **common)
        first, second = snapshots(ga, device_name, generations=2)
        assert np.isin(first.scores, second.scores).sum() == stays
        assert np.isin(np.sort(first.scores)[:stays], second.scores).all()


def test_the_sizes_of_a_generation_are_kept(device_name):
    ga = wb.GA(
        40, offspring=100, surviving_parents=0.25, surviving_offspring=30, elite=0,
        crossover_probability=0, mutate=worsen,
    )  # fmt: skip
    first, second, third = snapshots(ga, device_name, generations=3)
    assert [s.evaluations for s in (first, second, third)] == [40, 140, 240]
    assert sorted(set(second.scores) & set(first.scores)) == sorted(first.scores)[:10]
    assert len(third.population) == 40


def test_probabilities_are_for_each_child(device_name):
    ga = wb.GA(
        20_000, crossover_probability=0.3, mutation_probability=0.6, elite=0,
        initialize=lambda rng: np.zeros(3),
        crossover=lambda mother, father, rng: [1, 0, 0],
        mutate=lambda x, rng: x + np.array([0, 1, 0]),
    )  # fmt: skip
    children = snapshots(ga, device_name, generations=2)[1].population
    np.testing.assert_allclose(children.mean(axis=0), [0.3, 0.6, 0], atol=0.015)


def test_the_standard_mutation_changes_its_fraction_of_genes(device_name):
    ga = wb.GA(
        2000, crossover_probability=0, gene_probability=0.2, initialize=lambda rng: [0] * 100
    )
    children = snapshots(ga, device_name, np.sum, wb.Bits(100), 2)[1].population
    np.testing.assert_allclose(children.mean(axis=0), 0.2, atol=0.04)


def test_on_a_grid_genes_spread_one_cell_at_a_time(device_name):
    ga = wb.GA(
        grid=(9, 15), crossover_probability=1, mutation_probability=0,
        initialize=lambda rng: np.ones(3),
        crossover=lambda mother, father, rng: father,
    )  # fmt: skip
    rows, columns = np.indices((9, 15))
    distance = (np.minimum(rows, 9 - rows) + np.minimum(columns, 15 - columns)).ravel()
    seen = snapshots(ga, device_name, x0=np.zeros(3), generations=40)
    for steps, snapshot in enumerate(seen):
        assert distance[snapshot.scores == 0].max() <= steps
    assert np.all(seen[-1].scores == 0)


def test_the_youngest_layer_starts_again_while_the_best_moves_up(device_name):
    seen = snapshots(wb.GA(90, age_layers=3, age_gap=10), device_name, generations=60)
    youngest = np.array([np.median(snapshot.scores[:30]) for snapshot in seen])
    assert np.sum(youngest[1:] > 10 * youngest[:-1]) >= 4
    assert seen[-1].scores[60:].min() == seen[-1].fun


def tour_length(order, distances):
    return distances[order, np.roll(order, 1)].sum()


def test_custom_operators_are_compiled_and_get_args(device_name):
    def swap(order, rng):
        i, j = rng.choice(len(order), size=2, replace=False)
        order[i], order[j] = order[j], order[i]

    places = np.exp(2j * np.pi * np.arange(40) / 40)
    distances = np.abs(places[:, None] - places)
    ga = wb.GA(64, initialize=lambda rng: rng.permutation(40), mutate=swap, local_search=two_opt)
    options = {"args": (distances,), "max_generations": 8, "device": device_name, "seed": 0}
    result = wb.minimize(tour_length, wb.Permutations(40), algorithm=ga, **options)
    assert result.fun == pytest.approx(80 * np.sin(np.pi / 40))


def test_compiled_random_numbers_follow_their_distributions(device_name):
    from scipy import stats

    def draws(rng):
        pair = rng.uniform([0, 2], 4)
        return [
            *(
                rng.random(),
                rng.normal(1, 2),
                rng.standard_normal(2)[1],
                rng.exponential(2),
                pair[1],
            ),
            *(rng.integers(2, 5), rng.choice([2, 3, 4]), 2 + rng.permutation(3)[0]),
        ]

    ga, space = wb.GA(20_000, initialize=draws), wb.Reals(-99, 99, size=8)
    columns = snapshots(ga, device_name, space=space, generations=1)[0].population.T
    laws = [stats.uniform(), stats.norm(1, 2), stats.norm(), stats.expon(0, 2), stats.uniform(2, 2)]
    for column, law in zip(columns, laws, strict=False):
        assert stats.kstest(column, law.cdf).pvalue > 1e-3
    for column in columns[5:]:
        np.testing.assert_allclose(np.bincount(column.astype(int))[2:], [20_000 / 3] * 3, 0.04)
    assert np.abs(np.corrcoef(columns) - np.eye(8)).max() < 0.03


MIXED = {"size": wb.Reals(0, 1), "count": wb.Integers(0, 3), "kind": wb.Choice(["a", "b"])}


def returning(p, rng):
    return {**p, "size": p["size"] + 5, "count": 1.7, "kind": "b"}


def changing(p, rng):
    p.update(size=5, count=1.7, kind="b")


def test_custom_results_are_rounded_and_clipped_whether_compiled_or_not(device_name):
    def children(mutate):
        ga = wb.GA(8, mutate=mutate, elite=0)
        population = snapshots(ga, device_name, lambda p: p["size"], MIXED, 2)[1].population
        return {name: set(values.tolist()) for name, values in population.items()}

    assert children(returning) == {"size": {1}, "count": {2}, "kind": {"b"}}
    with pytest.warns(UserWarning, match="mutate runs as plain Python(.|\n)*p.update"):
        assert children(changing) == children(returning)


def refuse(x, rng):
    raise KeyError(f"{len(x)} genes")


@pytest.mark.filterwarnings("ignore:mutate runs as plain Python")
@pytest.mark.parametrize(
    ("mutate", "space", "message"),
    [
        (lambda x, rng: x * np.nan, BOX, "gave NaN"),
        (lambda x, rng: x * 0, wb.Permutations(3), "not a permutation"),
        (lambda x, rng: x[:2], BOX, "The result of mutate has array"),
        (lambda x, rng: 1.0, BOX, "The result of mutate has 1.0"),
        (refuse, BOX, "3 genes"),
    ],
)
def test_a_faulty_operator_is_reported_with_the_best_so_far(device_name, mutate, space, message):
    with pytest.raises((ValueError, KeyError), match=message) as raised:
        snapshots(wb.GA(10, mutate=mutate), device_name, space=space)
    assert raised.value.result.nfev == 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"selection": "best"}, "selection must be one of"),
        ({"selection": lambda losses, count, rng: [0]}, "must return 20 whole numbers from 0 to 9"),
        ({"offspring": 4, "surviving_parents": 5}, "cannot fill a population of 10"),
        ({"elite": 11}, "elite must be a whole number from 0 to 10"),
        ({"elitism": "Strong"}, "'weak', 'strong'"),
        ({"crossover_probability": 90}, "from 0 to 1"),
        ({"grid": (3, 3)}, "The grid has 9 cells"),
        ({"grid": (2, 5), "elite": 2}, "With grid, elite has no meaning"),
        ({"age_layers": 6}, "age_layers must be a whole number from 2 to 5"),
        ({"mutate": lambda x: x}, "mutate must be a function (x, rng)"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        snapshots(wb.GA(10, **settings), "cpu")
