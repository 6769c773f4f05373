"""Checkpoints and logs from before signatures resume, and then cover the function's data."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import warpbreed as wb
from tests.helpers.paths import SAMPLES
from warpbreed.errors import InputError
from warpbreed.tasks import qap, tsp

SAMPLE_FOLDER = SAMPLES / "unsigned-v1"
OPTIONS = {"seed": 1, "device": "cpu", "n_jobs": 1}
GOAL, SCALE = [0.5], 2.0
same_python = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the samples' bytecode")


def cost(x):
    return wb.Score(SCALE * abs(x[0] - GOAL[0]))


def cities(rule="EUC_2D", stretch=1):
    lines = [f"{k + 1} {k * k % 7 * stretch}.3 {k * 3 % 8}" for k in range(8)]
    head = f"TYPE: TSP\nDIMENSION: 8\nEDGE_WEIGHT_TYPE: {rule}\nNODE_COORD_SECTION\n"
    Path("cities.tsp").write_text(head + "\n".join(lines))
    return "cities.tsp"


def run(name, generations, stretch=1, **options):
    options |= OPTIONS | {"max_generations": generations}
    if name == "minimize":
        return wb.minimize(cost, [(0, 1)], algorithm=wb.GA(4), evaluation="python", **options)
    options |= {"algorithm": "ga", "population": 4}
    if name == "qap":
        flows = np.arange(25).reshape(5, 5) % 7
        return wb.qap(flows, flows.T * stretch, **options).result
    given = cities(options.pop("rule", "EUC_2D"), stretch)
    return wb.tsp(given, local_search=name == "tsp", **options).result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sample(name, how, source):
    return {how: shutil.copy(SAMPLE_FOLDER / f"{name}-{source}.{how}", "saved")}


@pytest.mark.parametrize("source", ["checkout", "installed"])
@pytest.mark.parametrize(
    ("name", "how"), [("tsp", "checkpoint"), ("qap", "checkpoint"), ("tsp", "log")]
)
def test_a_task_resumes_only_with_its_data(name, how, source):
    saved = sample(name, how, source)
    with pytest.raises(InputError, match="changed"):
        run(name, 4, stretch=2, **saved)
    result = run(name, 4, **saved)
    assert result.history.fun.tolist() == run(name, 4).history.fun.tolist()
    assert bool(result.reused) == (how == "log")
    assert run(name, 5, **saved).nit == 5


@same_python
def test_another_rule_of_distance_is_refused():
    saved = sample("plain_tsp", "checkpoint", "checkout")
    for generations in (3, 4):  # before and after it gets a signature
        with pytest.raises(InputError, match="the data changed"):
            run("plain_tsp", generations, rule="CEIL_2D", **saved)
        assert run("plain_tsp", generations, **saved).nit == generations


@same_python
@pytest.mark.parametrize("source", ["checkout", "installed"])
@pytest.mark.parametrize("how", ["checkpoint", "log"])
def test_a_function_resumes_and_is_then_known_by_all_its_data(how, source, monkeypatch):
    saved = sample("minimize", how, source)
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "SCALE", 3.0)
        with pytest.raises(InputError, match="the function changed"):
            run("minimize", 4, **saved)
    assert run("minimize", 4, **saved).fun == run("minimize", 4).fun
    monkeypatch.setitem(globals(), "GOAL", [0.25])
    with pytest.raises(InputError, match=r"`GOAL\[0\]`"):
        run("minimize", 5, **saved)


@same_python
@pytest.mark.parametrize("how", ["checkpoint", "log"])
def test_an_upgrade_is_named_as_a_cause_only_if_one_of_our_objects_is_held(how, monkeypatch):
    saved = sample("minimize", how, "installed")
    monkeypatch.setitem(globals(), "SCALE", np.float64(3))
    with pytest.raises(InputError, match=r"the function changed\. "):
        run("minimize", 4, **saved)
    monkeypatch.setitem(globals(), "SCALE", (wb.Grammar("<a> ::= b"),))
    with pytest.raises(InputError, match=r'only the version of warpbreed.*on_change="reuse"'):
        run("minimize", 4, **saved)


@pytest.mark.parametrize("name", ["tsp", "qap"])
def test_a_tasks_signature_survives_other_code(name, monkeypatch):
    def renamed(order, *tables):
        raise AssertionError("the checkpoint has reached its limit")

    first = run(name, 2, checkpoint="saved")
    vars(renamed).update(vars(qap.assignment_cost))
    monkeypatch.setattr(qap, "assignment_cost", renamed)
    monkeypatch.setattr(tsp, "_tour_length", lambda rule, size: renamed)
    assert run(name, 2, checkpoint="saved", evaluation="python").fun == first.fun
