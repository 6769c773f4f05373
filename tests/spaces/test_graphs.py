"""Linear and Cartesian programs on the tape machine, against a plain reading of their genes."""

import numpy as np
import pytest
import sympy

import warpbreed as wb
from tests.helpers.graphs import GATES, SPACES, predictions, random_genomes, random_inputs, run
from warpbreed.errors import InputError
from warpbreed.machine.instructions import MAX_REGISTERS
from warpbreed.machine.operators import OPERATORS
from warpbreed.spaces.dag import Column, DagBuilder

each_space = pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)


@each_space
@pytest.mark.parametrize("is_straight", [False, True], ids=["interpreted", "compiled"])
def test_the_interpreter_gives_what_the_genes_say(device, space, is_straight):
    rng = np.random.default_rng(0)
    genomes = random_genomes(space, 12 if is_straight else 150, rng)
    inputs = random_inputs(space, 5000 if space._is_boolean else 700, rng)
    found, counts = predictions(device, space, genomes, inputs, is_straight)
    for genome, outputs, count in zip(genomes, found, counts, strict=True):
        wanted, active = run(space, genome, inputs)
        np.testing.assert_array_equal(outputs, wanted)
        assert count == active


@each_space
def test_a_program_computes_prints_and_moves_as_its_genes_say(space):
    rng = np.random.default_rng(1)
    inputs = random_inputs(space, 6, rng).astype(bool if space._is_boolean else float)
    functions = {"Abs": abs, "Min": min, "Max": max, "ITE": np.where}
    functions["Piecewise"] = lambda first, second: first[0] if first[1] else second[0]
    for genome in random_genomes(space, 30, rng):
        program, (wanted, active) = space._candidate(genome), run(space, genome, inputs)
        assert program.operations == active
        np.testing.assert_array_equal(np.atleast_2d(program(*inputs.T)).T, wanted)
        for row, outputs in zip(inputs, wanted, strict=True):
            names = dict(zip(space.inputs, row, strict=True))
            exec(str(program) if " = " in str(program) else f"y = {program}", functions, names)
            assert [names[name] for name in space.outputs] == pytest.approx(outputs, abs=1e-3)
        if (rewritten := space._genomes.genome_of(program._dag)) is not None:
            np.testing.assert_array_equal(run(space, rewritten, inputs)[0], wanted)


def test_sympy_gets_the_same_function():
    rng = np.random.default_rng(2)
    for space in wb.Linear(2, outputs=2, instructions=12), wb.Cartesian(3, [*GATES], outputs=2):
        row = random_inputs(space, 1, rng).astype(bool if space._is_boolean else float)
        values = dict(zip(map(sympy.Symbol, space.inputs), row[0].tolist(), strict=True))
        for genome in random_genomes(space, 8, rng):
            if np.isfinite(wanted := run(space, genome, row)[0][0]).all():
                found = [each.subs(values) for each in space._candidate(genome).sympy()]
                kind = bool if space._is_boolean else float
                assert list(map(kind, found)) == pytest.approx(wanted.tolist(), rel=1e-4)


def holding(count):
    """A program that needs all of `count` values at once."""
    builder = DagBuilder()
    values = [builder.apply(OPERATORS["+"], [Column(0), float(k)]) for k in range(count)]
    total = Column(0)
    for value in values + values:
        total = builder.apply(OPERATORS["+"], [total, value])
    space = wb.Cartesian(1, ["+"], nodes=300, constants=(0, 100))
    return space._candidate(space._genomes.genome_of(builder.finish([total])))


def test_a_program_that_needs_too_many_registers_scores_worst(device_name):
    fitting, overfull = MAX_REGISTERS - 1, MAX_REGISTERS + 2
    cases = wb.FitnessCases([0.0], [0.0], loss="absolute")
    scores = cases.score([holding(fitting), holding(overfull), holding(3)], device_name)
    assert scores.tolist() == [fitting * (fitting - 1), np.inf, 6]


def test_a_program_too_large_for_one_formula_still_prints():
    builder, value = DagBuilder(), Column(0)
    for _ in range(60):
        value = builder.apply(OPERATORS["+"], [value, value])
    space = wb.Cartesian(1, ["+"])
    program = space._candidate(space._genomes.genome_of(builder.finish([value])))
    assert program(1.0) == 2.0**60
    assert str(program).splitlines()[-2:] == ["t59 = t58 + t58", "y = t59 + t59"]
    with pytest.raises(InputError, match="Print it instead"):
        program.sympy()
