"""Converts a formula, or a program of another space, to a genome of a given space."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.programs.names import match_names
from warpbreed.spaces.dag import Argument, Column, Dag, DagNode
from warpbreed.spaces.graphs.dag import is_passed_through
from warpbreed.spaces.graphs.space import GraphSpace
from warpbreed.spaces.programs import ProgramVariables
from warpbreed.text import counted

# The extra arguments with which an operator returns its first. None repeats the first.
_IDENTITIES: dict[str, tuple[float | None, ...]] = {
    **dict.fromkeys(("min", "max", "and", "or"), (None,)),
    **dict.fromkeys("*/", (1.0,)),
    **dict.fromkeys("+-", (0.0,)),
    "if": (None, None),
}


def reorder_by_name(space: ProgramVariables, program: Dag, origin: ProgramVariables) -> Dag:
    """Move the program's inputs and outputs to where `space` has those of the same names."""
    used = {each.number for each in program.arguments() if isinstance(each, Column)}
    indices = match_names(space.inputs, origin.inputs, used)

    def remap(arguments: tuple[Argument, ...]) -> tuple[Argument, ...]:
        return tuple(Column(indices[a.number]) if isinstance(a, Column) else a for a in arguments)

    outputs = program.outputs
    if len(outputs) == len(space.outputs):
        outputs = tuple(outputs[k] for k in match_names(origin.outputs, space.outputs).values())
    steps = (DagNode(step.operator, remap(step.arguments)) for step in program.nodes)
    return Dag(tuple(steps), remap(outputs))


def to_genome(space: ProgramVariables, program: Dag) -> NDArray[Any] | None:
    """The program's genome in `space`, or None if it does not fit."""
    found = map(space._genomes.genome_of, _variants(space, program))
    return next((genome for genome in found if genome is not None), None)


def _variants(space: ProgramVariables, program: Dag) -> Iterator[Dag]:
    """Yield the program, then versions that copy leaves and repeated values into outputs.

    A linear program needs an instruction for each such copy.
    """
    yield program
    genomes = space._genomes
    if not (isinstance(genomes, GraphSpace) and genomes.layout.registers):
        return
    has_spare = genomes.layout.registers > len(program.outputs)  # for dead code to write to
    for operator in (each for each in genomes.operators if each.name in _IDENTITIES):
        steps, outputs = list(program.nodes), list[Argument]()
        for register, output in enumerate(program.outputs):
            is_new = isinstance(output, int) and output not in outputs
            if not (is_new or (has_spare and is_passed_through(output, register, genomes.layout))):
                extra = (output if each is None else each for each in _IDENTITIES[operator.name])
                steps.append(DagNode(operator, (output, *extra)))
                output = len(steps) - 1
            outputs.append(output)
        yield Dag(tuple(steps), tuple(outputs))


def explain_misfit(space: ProgramVariables, program: Dag) -> str:
    """Say why the program has no genome in `space`, and what to change."""
    genomes, arguments = space._genomes, program.arguments()
    if (count := len(program.outputs)) != len(space.outputs):
        return f"It has {counted(count, 'output')}. Give the space as many."
    if any(isinstance(each, Column) and each.number >= len(space.inputs) for each in arguments):
        return "It reads an input that the space lacks. Give both the same inputs."
    known = {operator.name for operator in genomes.operators}
    if missing := sorted({str(step.operator.name) for step in program.nodes} - known):
        return f"Add {', '.join(map(repr, missing))} to the operators."
    if not isinstance(genomes, GraphSpace):
        return "Raise max_size, or keep its constants within ±1e38."
    lows, highs = genomes.low[genomes.is_real], genomes.high[genomes.is_real]
    with np.errstate(over="ignore"):
        for number in (each for each in arguments if isinstance(each, float)):
            if not (len(lows) and lows[0] <= np.float32(number) <= highs[0]):
                return f"Its {number:g} is outside `constants`. Give a range that includes it."
    if not genomes.layout.registers:
        is_long = len(program.nodes) > genomes.layout.nodes
        return f"Raise {'nodes' if is_long else 'levels_back'}."
    if len({each for each in program.outputs if isinstance(each, int)}) < count:
        return (
            "An output that is an input, a constant or another output must be copied there. Allow "
            "that, as with min, or * and the constant 1, and leave an instruction for it."
        )
    return f"Raise {'instructions' if len(program.nodes) > genomes.layout.nodes else 'registers'}."
