import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

import warpbreed as wb
from tests.helpers.graphs import GATES, random_genomes, run
from warpbreed.engine import stopping
from warpbreed.errors import InputError
from warpbreed.programs import equivalence, truth_tables
from warpbreed.programs.circuit_tracing import trace_circuit
from warpbreed.tasks import circuits


def every_case(inputs):
    return np.array(list(itertools.product([False, True], repeat=inputs)))


def multiplexed(rows, lines):
    return rows[np.arange(len(rows)), lines + rows[:, :lines] @ (1 << np.arange(lines))]


def program_of(function, inputs):
    steps = trace_circuit(function, inputs)
    space = wb.Cartesian(inputs, list(GATES), outputs=len(steps.outputs), nodes=200)
    return space._candidate(space._genomes.genome_of(steps))


@pytest.mark.parametrize(
    ("table", "truth"),
    [
        (wb.TruthTable.multiplexer(3), lambda rows: multiplexed(rows, 1)),
        (wb.TruthTable.multiplexer(11), lambda rows: multiplexed(rows, 3)),
        (wb.TruthTable.parity(6), lambda rows: rows.sum(axis=1) % 2 == 0),
    ],
)
def test_the_score_counts_wrong_bits(device_name, table, truth):
    space, rows = wb.Cartesian(table.inputs, list(GATES), nodes=30), every_case(len(table.inputs))
    genomes = random_genomes(space, 40, np.random.default_rng(0))
    wanted = [np.sum(run(space, genome, rows)[0][:, 0] != truth(rows)) for genome in genomes]
    programs = list(map(space._candidate, genomes))
    assert table.score(programs, device_name).tolist() == list(map(table, programs)) == wanted


def test_a_table_may_have_several_outputs_and_leave_cases_out(device_name):
    rng, space = np.random.default_rng(0), wb.Linear(9, list(GATES), outputs=3)
    rows, outputs = rng.random((77, 9)) < 0.5, rng.random((77, 3)) < 0.5
    genomes = random_genomes(space, 40, rng)
    found = wb.TruthTable(rows, outputs).score(map(space._candidate, genomes), device_name)
    assert found.tolist() == [np.sum(run(space, each, rows)[0] != outputs) for each in genomes]


def rare(bits):
    """True in one case of 2**18."""
    result = bits[0]
    for bit in bits[1:18]:
        result = result & bit
    return result


def test_an_error_that_the_first_sample_misses_is_found(device_name):
    table = wb.TruthTable(20, lambda bits: bits[19] ^ rare(bits))
    right = program_of(lambda bits: rare(bits) ^ bits[19], 20)
    nearly, wrong = program_of(lambda bits: bits[19], 20), program_of(lambda bits: bits[0], 20)
    scores = table.score([wrong, nearly, right], device_name)
    assert scores[0] > 1 > scores[1] > scores[2] == 0
    assert scores == pytest.approx(list(map(table, [wrong, nearly, right])))


@pytest.mark.parametrize("inputs", [19, 26])
def test_the_full_check_counts_every_case(device, inputs, monkeypatch):
    monkeypatch.setattr(equivalence, "_TABLE_INPUTS", 20)
    one = trace_circuit(lambda bits: [bits[-1], bits[-2] ^ rare(bits[::-1]), bits[3]], inputs)
    other = trace_circuit(lambda bits: [bits[-1] & bits[0], bits[-2], ~~bits[3]], inputs)
    assert equivalence.count_wrong_bits(device, one, other, inputs) == 2**inputs // 4 + 2 ** (
        inputs - 18
    )
    assert equivalence.count_wrong_bits(device, one, one, inputs) == 0


def test_a_full_adder_is_found_and_shortened(device_name):
    rows = pd.DataFrame(every_case(3), columns=["a", "b", "c"])
    ones = rows.sum(axis=1)
    table = wb.TruthTable(rows, pd.DataFrame({"total": ones % 2, "carry": ones // 2}))
    found = wb.circuit(table, nodes=50, max_generations=500, seed=0, device=device_name)
    total, carry = found.program(*rows.to_numpy().T)
    assert (total + 2 * carry).tolist() == ones.tolist()
    assert 5 <= found.program.operations <= 7 < found.result.x.operations  # the least is 5
    assert f"{found.program.operations} gates, right on all 8 cases." in str(found)
    assert "\ncarry = " in str(found)
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_the_11_multiplexer_is_solved(device_name):
    found = wb.circuit(wb.TruthTable.multiplexer(11), max_time=60, seed=0, device=device_name)
    rows = every_case(11)
    assert found.wrong == 0
    assert np.array_equal(found.program(*rows.T), multiplexed(rows, 3))


def test_a_circuit_that_passes_the_samples_is_not_called_right(device_name, monkeypatch):
    monkeypatch.setattr(truth_tables, "_SAMPLES", ())
    monkeypatch.setattr(truth_tables, "_INPUTS_IN_MEMORY", 10)
    table = wb.TruthTable(24, lambda bits: bits[23] ^ rare(bits))
    found = wb.circuit(table, nodes=20, max_generations=50, seed=0, device=device_name)
    assert (found.result.fun, found.wrong) == (0, 64)
    assert "64 wrong bits in all 16,777,216 cases" in str(found)
    assert not found.result.success
    assert "64 bits wrong, in cases too rare for the samples" in found.result.message
    # Shortening would drop the gates that only those cases need.
    right = program_of(lambda bits: bits[23] ^ rare(bits), 24)
    monkeypatch.setattr(circuits, "_shorten", lambda *_: found.program)
    options = {"x0": right, "max_generations": 1, "seed": 0, "device": device_name}
    kept = wb.circuit(table, list(GATES), nodes=20, **options)
    assert (kept.wrong, kept.result.success, kept.program.operations) == (0, True, 18)


def test_a_wrong_circuit_is_no_success_whatever_stop_at_is():
    options = {"stop_at": 99, "nodes": 1, "seed": 0, "device": "cpu"}
    found = wb.circuit(wb.TruthTable.parity(3), **options)
    assert (found.wrong, found.result.success) == (4, False)


def test_a_long_check_is_announced_once(device, monkeypatch):
    monkeypatch.setattr(equivalence, "_TIMED_SECONDS", -1)
    monkeypatch.setattr(equivalence, "_LONG_SECONDS", -1)
    one, notes = trace_circuit(lambda bits: [bits[0], bits[1]], 19), []
    assert equivalence.count_wrong_bits(device, one, one, 19, notes.append) == 0
    assert len(notes) == 1


@pytest.mark.parametrize("limits", [{}, {"max_generations": 50}])
def test_shortening_ends_without_max_time(limits, monkeypatch):
    monkeypatch.setattr(stopping, "DEFAULT_SECONDS", 0.1)
    monkeypatch.setattr(circuits, "_IDLE_ROUNDS", 10**9)
    table = wb.TruthTable(2, lambda bits: bits[0] & bits[1])
    assert wb.circuit(table, nodes=20, seed=0, device="cpu", **limits).wrong == 0


def test_if_alone_is_a_gate_for_a_circuit():
    gates = circuits.choose_gates(["if"])
    space = wb.Cartesian(3, gates, nodes=1)
    program = space._candidate(np.array([0, 0, 2, 1, 3], np.float32))
    assert (str(program), wb.TruthTable.multiplexer(3)(program)) == ("ITE(x0, x2, x1)", 0)


def test_a_table_s_columns_are_matched_by_name(device_name):
    rng, rows = np.random.default_rng(0), every_case(3)
    table = pd.DataFrame(np.hstack([rows, rng.random((8, 3)) < 0.5]), columns=list("abcpqr"))
    space = wb.Linear(["b", "c", "a"], list(GATES), outputs=["q", "r", "p"])
    genomes = random_genomes(space, 20, rng)
    inputs, outputs = table[space.inputs].to_numpy(), table[space.outputs].to_numpy()
    wanted = [np.sum(run(space, genome, inputs)[0] != outputs) for genome in genomes]
    truth = wb.TruthTable(table[list("abc")], table[list("pqr")])
    programs = list(map(space._candidate, genomes))
    assert truth.score(programs, device_name).tolist() == list(map(truth, programs)) == wanted
    assert repr(truth) == "<TruthTable of 8 cases: a, b, c -> p, q, r>"


def test_trees_of_gates_work_too(device_name):
    table, rows = wb.TruthTable.multiplexer(6), every_case(6)
    space = wb.Trees(table.inputs, ["and", "or", "not", "if"])
    result = wb.minimize(table, space, stop_at=0, max_generations=300, seed=0, device=device_name)
    assert np.array_equal(result.x(*rows.T), multiplexed(rows, 2))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: wb.TruthTable.multiplexer(7), "3, 6, 11, 20 or 37"),
        (lambda: wb.TruthTable.parity(41), "40"),
        (lambda: wb.TruthTable([[0, 2]], [1]), "2 in row 0"),
        (lambda: wb.TruthTable([[0, 1]], [1, 0]), "1 row"),
        (lambda: wb.TruthTable(2, [0, 1, 1, 0]), "two tables, or"),
        (lambda: wb.TruthTable(2, lambda bits: bits[0] and bits[1]), "tests a bit"),
        (lambda: wb.TruthTable(2, lambda a, b: a & b), "one list"),
        (lambda: wb.TruthTable(2, lambda bits: bits[2]), "2 inputs"),
        (lambda: wb.circuit(wb.TruthTable.parity(3), ["+"]), "not a gate"),
        (lambda: wb.circuit(wb.TruthTable.parity(3), ["AND"]), "not a gate. Choose from: and"),
        (lambda: wb.circuit(wb.TruthTable.parity(3), []), "Choose from: and"),
        (lambda: wb.minimize(wb.TruthTable.parity(3), wb.Trees(3, ["if"])), "another gate"),
        (lambda: wb.TruthTable([[0, 1], [1]], [0, 1]), "table of numbers"),
        (lambda: wb.TruthTable([[0, 1], [1, 1]], lambda bits: bits[0]), "number or their names"),
        (lambda: wb.circuit([[0, 1]]), "needs a wb.TruthTable"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
