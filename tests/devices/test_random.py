import numpy as np
import pytest
from scipy import stats

from warpbreed.algorithms.common.selection import tournament
from warpbreed.devices.random import CREATION, Stream, draw, normal, philox, randbelow, uniform

# Random123's known answers for Philox4x32-10: a counter, a key, and the result.
PUBLISHED = [
    "0 0 0 0  0 0  6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff  ffffffff ffffffff  408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344  a4093822 299f31d0  d16cfe09 94fdcceb 5001e420 24126ea1",
]


def run_philox(item, given, results):
    row = given[item]
    words = philox((row[0], row[1], row[2], row[3]), (row[4], row[5]))
    for k in range(4):
        results[item, k] = words[k]


def test_philox_gives_the_published_answers(device):
    vectors = np.array([[int(word, 16) for word in line.split()] for line in PUBLISHED])
    results = device.empty((3, 4), np.int64)
    device.launch(run_philox, range(3), device.upload(vectors), results)
    np.testing.assert_array_equal(device.download(results), vectors[:, 6:])


def sample(item, results):
    words = draw(Stream(5, 0, 0, item), CREATION, 0)
    results[item, 0] = uniform(words[0])
    results[item, 1] = normal(words[1], words[2])
    results[item, 2] = randbelow(words[3], 7)


def test_draws_follow_their_distributions(device):
    results = device.empty((50_000, 3), np.float64)
    device.launch(sample, range(len(results)), results)
    flat, bell, die = device.download(results).T
    assert stats.kstest(flat, "uniform").pvalue > 1e-3
    assert stats.kstest(bell, "norm").pvalue > 1e-3
    assert stats.chisquare(np.bincount(die.astype(int), minlength=7)).pvalue > 1e-3
    assert (die.min(), die.max()) == (0, 6)


def test_uniform_excludes_both_ends():
    assert 0 < uniform(0) < uniform(2**32 - 1) < 1


def hold_tournament(item, losses, size, winners):
    winners[item] = tournament(losses, size, Stream(1, 0, 0, item), 0)


@pytest.mark.parametrize("size", [1, 2, 5, 9])
def test_tournaments_favour_each_rank_as_theory_says(device, size):
    count, losses = 200_000, np.array([3.0, 1.0, np.inf, 0.5])
    winners = device.empty(count, np.int64)
    device.launch(hold_tournament, range(count), device.upload(losses), size, winners)
    not_better = 4 - losses.argsort().argsort()
    expected = (not_better / 4) ** size - ((not_better - 1) / 4) ** size
    shares = np.bincount(device.download(winners), minlength=4) / count
    np.testing.assert_allclose(shares, expected, atol=0.004)
