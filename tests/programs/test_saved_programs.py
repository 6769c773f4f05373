"""Programs in pickles and in files of their own."""

import dataclasses
import json
import pickle

import numpy as np
import pytest

import warpbreed as wb
from tests.helpers.graphs import random_genomes
from tests.helpers.paths import SAMPLES
from warpbreed.errors import InputError
from warpbreed.machine.gates import GATES
from warpbreed.machine.operators import OPERATORS
from warpbreed.programs.spaces import choose_gates
from warpbreed.storage.json_document import with_checksum

SAMPLE = SAMPLES / "program-v1.json"
NAMES, WITH_CUSTOM = ["mass (g)", "$1", "2"], ["+", "*", "if", {"cube": lambda x: x**3}]
SPACES = {
    "linear": wb.Linear(NAMES, WITH_CUSTOM, outputs=2, instructions=5, registers=3),
    "cartesian": wb.Cartesian(NAMES, WITH_CUSTOM, outputs=["p", "q"], nodes=9, levels_back=2),
    "gates": wb.Cartesian(3, list(GATES), nodes=9),
    "if": wb.Cartesian(3, choose_gates(["if"]), nodes=4),
}
INPUTS = np.random.default_rng(0).integers(-1, 2, (3, 20))


def unpickled(value, path=None):
    return pickle.loads(pickle.dumps(value))


def reloaded(program, path):
    program.save(path)
    return wb.load(path)


@pytest.mark.parametrize("copied", [unpickled, reloaded])
@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_a_copy_computes_prints_and_starts_as_the_program_does(space, copied, tmp_path):
    for genome in random_genomes(space, 20, np.random.default_rng(0)):
        copy = copied(program := space._candidate(genome), tmp_path / "program.json")
        for each in copy, space._candidate(space._genome(copy, "x0")):
            np.testing.assert_array_equal(each(*INPUTS), program(*INPUTS), strict=True)
            assert str(each) == str(program)


def test_a_tree_of_any_length_and_constant_is_saved(tmp_path):
    space = wb.Trees(1, ["neg", "*"], max_size=6004)
    steps = {"steps": ["* #0 1e35", *(f"neg ${k}" for k in range(6001))], "results": ["$6001"]}
    change = {"inputs": ["x"], "outputs": ["y"], "operators": ["neg", "*"]}
    tree = space._candidate(space._genome(loaded_with(change | steps, tmp_path), "x0"))
    assert reloaded(tree, tmp_path / "tree.json")(2.0) == pytest.approx(-2e35)


def test_operators_results_and_tables_pickle():
    for operator in *OPERATORS.values(), *GATES.values():
        assert unpickled(operator) == operator
    assert unpickled(dataclasses.replace(OPERATORS["sin"], cost=7)).cost == 7
    cases, limits = wb.FitnessCases([1, 2], [2, 6]), {"max_generations": 1, "device": "cpu"}
    result = wb.minimize(cases, wb.Trees(1), x0="x*x + x", **limits)
    assert str(unpickled(result)) == str(result)
    assert unpickled(cases)(unpickled(result).x) == 0
    table, program = wb.TruthTable.parity(3), SPACES["if"]._candidate(np.zeros(17, np.float32))
    assert table(program) == unpickled(table)(program) == 4


def test_version_1_still_loads():
    program = wb.load(SAMPLE)
    assert program(2.0, 10.0) == pytest.approx((9, 0.9))
    assert program(2.0, -10.0) == pytest.approx((7, -1.5))
    assert str(program).startswith("total = cube(Symbol('mass (g)')) + 0.1*t1\nratio = ")


def test_a_file_may_be_saved_again_as_utf_16(tmp_path):
    (tmp_path / "wide.json").write_text(SAMPLE.read_text(), "utf-16")
    assert str(wb.load(tmp_path / "wide.json")) == str(wb.load(SAMPLE))


def loaded_with(change, folder):
    document, path = json.loads(SAMPLE.read_text()) | change, folder / "changed.json"
    del document["checksum"]
    path.write_text(json.dumps(with_checksum("program", 1, document)))
    return wb.load(path)


@pytest.mark.parametrize(
    "change",
    [
        {"inputs": 2},
        {"inputs": ["a"]},
        {"outputs": ["t1", "b"]},
        {"boolean": True},
        {"steps": [""]},
        {"results": ["$2"]},
        {"results": ["$2", "inf"]},
        {"operators": ["f(a) = __import__('os')"]},
    ],
    ids=str,
)
def test_a_wrong_file_with_a_right_checksum_is_refused(change, tmp_path):
    with pytest.raises(InputError, match="damaged"):
        loaded_with(change, tmp_path)
