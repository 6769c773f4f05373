"""The compact algorithms and BOA."""

import itertools

import numpy as np
import pytest
from scipy import stats

import warpbreed as wb
from benchmarks.problems.functions import traps
from tests.helpers.algorithms import on_host
from tests.helpers.checkpoints import assert_same
from warpbreed.algorithms.compact.runs import CompactRuns
from warpbreed.errors import InputError


def contests(algorithm, space, device, x0=None):
    made = wb.Optimizer(space, algorithm=algorithm, x0=x0, seed=0, device=device)
    return made, lambda: on_host(made, made._optimization.algorithm.runs.vectors)


def test_one_step_of_the_compact_ga_by_hand(device_name):
    x0 = [[1, 0, 1, 0, 1], [0, 1, 1, 0, 0]]
    made, vectors = contests(wb.CompactGA(10), wb.Bits(5), device_name, x0)
    made.ask()
    made.tell([1, 2])
    np.testing.assert_allclose(vectors()[0, 0, :5] / 20, [0.6, 0.4, 0.5, 0.5, 0.6])


@pytest.mark.parametrize("inheritance", [None, 3])
def test_elitism_follows_the_paper(device_name, inheritance):
    algorithm = wb.CompactGA(25, runs=3, elitism=True, inheritance=inheritance)
    made, vectors = contests(algorithm, wb.Bits(150), device_name)
    chances, elites, ages = np.full((3, 150), 0.5), made.ask(), np.zeros(3)
    made.tell(elites @ (weights := np.random.default_rng(0).random(150)))
    for _ in range(40):
        rivals = made.ask()
        made.tell(rivals @ weights)
        wins, ages = rivals @ weights < elites @ weights, ages + 1
        chances = np.clip(chances + (2 * wins[:, None] - 1) * (rivals - elites) / 25, 0, 1)
        goes = wins | (ages >= (inheritance or np.inf))
        elites[goes], ages[goes] = rivals[goes], 0
    np.testing.assert_allclose(vectors()[:, 0, :150] / 50, chances, atol=1e-12)


def test_bits_are_sampled_with_their_probabilities(device_name):
    made, _ = contests(wb.CompactGA(50, runs=10_000), wb.Bits(101), device_name)
    counts = np.tile(np.arange(104, dtype=np.int32), (10_000, 1, 1))
    with made._device.active():
        made._device.write(made._optimization.algorithm.runs.vectors, counts)
    rows = made.ask()
    np.testing.assert_allclose(rows.mean(axis=0), np.arange(101) / 100, atol=0.015)
    assert (rows[:, 0].max(), rows[:, 100].min()) == (0, 1)
    assert (
        np.abs(np.corrcoef(np.c_[rows[::2, 40:60], rows[1::2, 40:60]].T) - np.eye(40)).max() < 0.05
    )


@pytest.mark.parametrize(("coding", "bits"), [("binary", [0, 1, 1]), ("gray", [1, 0, 1])])
def test_a_number_is_coded(coding, bits):
    """6 is 110 in binary and 101 in Gray code. 0 is 000 in both."""
    algorithm = wb.CompactGA(2, coding=coding, bits=3)
    made, vectors = contests(algorithm, wb.Reals(0, 7, size=1), "cpu", [[6], [0]])
    made.ask()
    made.tell([0, 1])
    assert (vectors()[0, :, 0] == 4).tolist() == list(map(bool, bits))
    made, _ = contests(wb.CompactGA(runs=200, coding=coding, bits=3), wb.Reals(0, 7, size=1), "cpu")
    np.testing.assert_allclose(np.unique(made.ask()), np.arange(8))


def test_the_real_valued_step_follows_the_paper(device_name):
    algorithm, (winner, loser) = wb.CompactGA(10, coding="real"), np.array([[0.5, -1], [0.1, 0.9]])
    made, vectors = contests(algorithm, wb.Reals(-1, 1, size=2), device_name, [loser, winner])
    made.ask()
    made.tell([2, 1])
    mean = (winner - loser) / 10
    np.testing.assert_allclose(
        vectors()[0, :, :2], [mean, 1 - mean**2 + (winner**2 - loser**2) / 10]
    )


def test_real_values_are_a_truncated_normal(device_name):
    made, _ = contests(wb.CompactGA(runs=4000, coding="real"), wb.Reals(-1, 1, size=4), device_name)
    means, deviations = np.array([[0, 0.9, -1, 0.5], [0.1, 0.5, 0.9, 3]])
    with made._device.active():
        vectors = np.tile([means, deviations**2], (4000, 1, 1))
        made._device.write(made._optimization.algorithm.runs.vectors, vectors)
    for column, mean, deviation in zip(made.ask().T, means, deviations, strict=True):
        law = stats.truncnorm((-1 - mean) / deviation, (1 - mean) / deviation, mean, deviation)
        assert stats.kstest(column, law.cdf).pvalue > 1e-3


def one_max(x):
    return np.nan if x[0] + x[1] + x[2] == 0 else np.sum(x)


@pytest.mark.parametrize("settings", [{}, {"inheritance": 4}])
@pytest.mark.parametrize("limit", [{}, {"stop_at": 135}], ids=["to convergence", "to a score"])
def test_fused_steps_equal_one_at_a_time(device_name, settings, limit, monkeypatch):
    def run():
        algorithm, options = (
            wb.CompactGA(90, runs=5, **settings),
            {"seed": 0, "device": device_name, "max_time": 600},  # a busy GPU is slow step by step
        )
        return wb.maximize(one_max, wb.Bits(150), algorithm=algorithm, **options, **limit)

    def counted(runs):
        asked.append(runs.generation)
        return ask(runs)

    asked, ask = [], CompactRuns.ask
    monkeypatch.setattr(CompactRuns, "ask", counted)
    leapt = run()
    assert (asked, leapt.stopped_by) == ([0], "stop_at" if limit else "convergence")
    assert leapt.fun >= (135 if limit or settings else 150)
    monkeypatch.setattr(CompactRuns, "fused_stepper", lambda *_: None)
    assert_same(run(), leapt)


def test_a_failure_within_a_launch_is_the_functions_own(device_name, monkeypatch):
    monkeypatch.setattr("warpbreed.optimize.search._BATCH_SECONDS", 1e6)  # to fuse many steps

    def fragile(x):
        if np.sum(x) > 130:
            raise OverflowError("too many ones")
        return np.sum(x)

    options = {"algorithm": wb.CompactGA(90, runs=5), "seed": 0, "device": device_name}
    with pytest.raises(OverflowError, match="too many ones") as caught:
        wb.maximize(fragile, wb.Bits(150), **options)
    assert caught.value.candidate.sum() > 130 >= caught.value.result.fun > 120
    monkeypatch.setattr(CompactRuns, "fused_stepper", lambda *_: None)
    with pytest.raises(OverflowError) as singly:
        wb.maximize(fragile, wb.Bits(150), **options)
    assert caught.value.result.nfev == singly.value.result.nfev
    assert wb.maximize(fragile, wb.Bits(150), on_error="worst", **options).fun == 130


def test_the_virtual_population_takes_no_memory():
    _, vectors = contests(wb.CompactGA(500_000_000), wb.Bits(1000), "cpu")
    assert vectors().nbytes == 4000


def test_boa_solves_traps_that_deceive_the_compact_ga(device_name):
    options = {"stop_at": 40, "max_generations": 3000, "seed": 0, "device": device_name}
    assert wb.maximize(traps, wb.Bits(40), algorithm=wb.BOA(), **options).nit < 20
    assert wb.maximize(traps, wb.Bits(40), algorithm=wb.CompactGA(runs=4), **options).fun < 38


def test_boa_samples_what_the_better_half_has_in_common(device_name):
    """Bit 1 copies bit 0, bit 3 is the majority of three, and bit 6 is free."""
    rows = np.random.default_rng(0).integers(2, size=(4000, 7))
    rows[:2000, 1], rows[:2000, 3] = rows[:2000, 0], rows[:2000, [2, 4, 5]].sum(axis=1) > 1
    made = wb.Optimizer(wb.Bits(7), algorithm=wb.BOA(4000), x0=rows, seed=0, device=device_name)
    made.tell(range(len(made.ask())))
    new = made.ask()
    assert np.mean(new[:, 0] == new[:, 1]) > 0.99
    assert np.mean(new[:, 3] == (new[:, [2, 4, 5]].sum(axis=1) > 1)) > 0.98
    for a, b in itertools.combinations([0, 2, 4, 6], 2):
        assert np.mean(new[:, a] == new[:, b]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("algorithm", "space", "message"),
    [
        (wb.CompactGA(), wb.Permutations(4), "cannot sample permutations"),
        (wb.CompactGA(1), wb.Bits(4), "population must be"),
        (wb.CompactGA(coding="octal"), wb.Bits(4), "coding must be one of"),
        (wb.CompactGA(bits=64), wb.Reals(0, 1), "bits must be"),
        (wb.CompactDE(inheritance=0), wb.Reals(0, 1), "inheritance must be"),
        (wb.BOA(), wb.Reals(0, 1, size=4), "BOA needs wb.Bits"),
        (wb.BOA(), wb.Permutations(2), "BOA needs wb.Bits"),
        (wb.BOA(), wb.Bits(5001), "up to 5,000 bits"),
    ],
)
def test_bad_settings_are_refused(algorithm, space, message):
    with pytest.raises(InputError, match=message):
        wb.Optimizer(space, algorithm=algorithm)
