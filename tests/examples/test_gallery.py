"""The gallery's scripts, run small and judged by what their searches never saw.

All but the shader ask for `evaluation="compiled"`, so plain Python would be an error.
"""

import runpy

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

from tests.helpers.paths import ROOT

GALLERY = ROOT / "examples" / "gallery"


@pytest.fixture
def run(device_name, tmp_path):
    def script(name, **sizes):
        picture = tmp_path / f"{name}.png"
        main = runpy.run_path(str(GALLERY / f"{name}.py"))["main"]
        verdict = main(picture, device=device_name, **sizes)
        with Image.open(picture) as image:
            assert np.mean(np.asarray(image.convert("L")) < 240) > 0.03
        return verdict

    yield script
    plt.close("all")


def test_a_network_balances_the_pole_from_unseen_starts(run):
    assert run("pole", starts=8, trials=10, generations=40) >= 0.4


def test_fuzzy_rules_dock_the_truck_from_unseen_starts(run):
    assert run("fuzzy", starts=24, trials=20, population=100, generations=50) >= 0.5


def test_a_rule_set_names_the_true_crops_of_unseen_fields(run):
    assert run("rules", rows=300, trials=300, side=14, generations=400) > 0.7  # 0.52 are grass


def test_the_planted_snps_are_found(run):
    found, planted = run("snps", snps=200, people=800, population=500, generations=20)
    assert found == planted


def test_the_true_periods_are_found(run):
    fitted, true = np.transpose(
        run("transits", planets=2, days=24, population=10_000, generations=20)
    )
    assert fitted == pytest.approx(true, rel=0.01)


def test_islands_find_sodalite(run):
    # At this size a quarter of the seeds end in another framework.
    found = (run("zeolite", islands=4, population=500, generations=60, seed=n) for n in range(4))
    assert [[4, 10, 20, 34, 52]] * 12 in found


def test_a_shader_paints_the_pixels_between_those_that_it_saw(run):
    assert run("shader", samples=200, max_size=30, generations=15) > 0.6
