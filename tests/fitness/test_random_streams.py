"""Each evaluation draws its own numbers from a generator that the function holds."""

import copy
import os
import random
import sys

import numpy as np
import pytest
import scipy.stats

import warpbreed as wb

SPACE = wb.Bits(2)  # so candidates recur, and must not get the same numbers again


class Rig:
    def __init__(self):
        self.parts = {"noise": [np.random.default_rng(0)]}

    def draw(self):
        return self.parts["noise"][0].random()


def drawers():
    legacy, child = np.random.RandomState(0), np.random.default_rng(0)
    frozen = scipy.stats.norm()
    frozen.random_state = 0
    return [
        np.random.default_rng(0).random,
        np.random.Generator(np.random.MT19937(0)).random,
        lambda: legacy.normal(),
        np.random.RandomState(np.random.PCG64(0)).rand,
        random.Random(0).gauss,
        Rig().draw,
        lambda: frozen.rvs(),
        lambda: child.spawn(1)[0].random(),
    ]


def recording(path, draws):
    def noisy(x):
        numbers = [float(draw()) for draw in draws]
        with open(path, "a") as file:
            print(*numbers, file=file)
        return numbers[0]

    return noisy


def search(function, generations=4, **options):
    options = {"algorithm": wb.GA(8), "seed": 1, "evaluation": "python", "n_jobs": 1} | options
    return wb.minimize(function, SPACE, max_generations=generations, device="cpu", **options)


def rows(path):
    return sorted(path.read_text().splitlines())


def assert_all_differ(path, count):
    columns = zip(*map(str.split, rows(path)), strict=True)
    assert {len(set(column)) for column in columns} == {count}


def test_the_numbers_differ_and_depend_only_on_the_seeds(tmp_path):
    alone, shared, other = (tmp_path / name for name in "abc")
    draws = drawers()
    result = search(recording(alone, draws))
    assert_all_differ(alone, result.nfev)
    search(recording(shared, draws), n_jobs=2)
    assert rows(shared) == rows(alone)
    search(recording(other, draws), seed=2)
    assert not set(rows(other)) & set(rows(alone))
    assert draws[0]() == np.random.default_rng(0).random()  # the caller's is left as it was


def test_another_seed_of_the_generator_gives_other_numbers():
    first, second = (search(lambda x, r: r.random(), args=random.Random(seed)) for seed in (1, 2))
    assert first.fun != second.fun


@pytest.mark.parametrize("how", ["checkpoint", "log"])
def test_a_resumed_run_goes_on_with_new_numbers(tmp_path, how):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    search(recording(whole, drawers()))
    for generations in (2, 4):
        search(recording(parts, drawers()), generations, **{how: tmp_path / "saved"})
    # The first run makes two draws for its own mean. A log gives them to the second run.
    reused = 2 * (how == "log")
    assert len(set(rows(whole)) - set(rows(parts))) == reused
    assert_all_differ(parts, len(rows(whole)) + 2 - reused)


def test_islands_draw_their_own_numbers(tmp_path):
    result = search(recording(path := tmp_path / "draws", drawers()), islands=wb.Islands(2))
    assert_all_differ(path, result.nfev)


def test_a_new_worker_does_not_start_again(tmp_path, monkeypatch):
    (tmp_path / "plant.py").write_text(
        "import os, numpy as np\nnp.random.seed(0)\nRNG = np.random.default_rng(0)\n"
        "def noisy(x, path):\n"
        "    with open(path, 'a') as file: print(RNG.random(), np.random.rand(), file=file)\n"
        "    return 0 if len(open(path).readlines()) != 3 else os._exit(1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    function = __import__("plant").noisy
    result = search(function, args=(os.fspath(tmp_path / "draws"),), on_error="worst")
    del sys.modules["plant"]
    assert result.failed == 1
    assert_all_differ(tmp_path / "draws", result.nfev)


def test_a_batched_function_resumes_with_new_numbers(tmp_path):
    def made():
        rng = np.random.default_rng(0)
        return lambda x: rng.random(len(x))

    for generations in (2, 30):
        result = search(made(), generations, evaluation="numpy", checkpoint=tmp_path / "saved")
    assert result.fun == search(made(), 30, evaluation="numpy").fun


def test_a_generator_that_the_function_makes_seeds_or_copies_is_left_to_it(tmp_path):
    seeded, copied = random.Random(), np.random.default_rng(5)
    draws = [
        lambda: np.random.default_rng(5).random(),
        lambda: seeded.seed(5) or seeded.random(),
        lambda: copy.deepcopy(copied).random(),
    ]
    search(recording(path := tmp_path / "draws", draws))
    usual = np.random.default_rng(5).random()
    assert set(rows(path)) == {f"{usual} {random.Random(5).random()} {usual}"}


def test_pytorchs_generators_get_streams_too(tmp_path):
    torch = pytest.importorskip("torch")
    generator = torch.Generator().manual_seed(0)
    draws = [lambda: torch.rand(1, generator=generator, dtype=torch.float64)]
    for generations in (2, 4):
        generator.manual_seed(0)
        function = recording(path := tmp_path / "draws", draws)
        result = search(function, generations, checkpoint=tmp_path / "saved")
    assert len(rows(path)) == result.nfev + 2  # the first run makes two draws for its own mean
    assert_all_differ(path, result.nfev + 2)
