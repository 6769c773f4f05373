"""Writes a formula, or a program of another space, as a genome of this one."""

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

# The further arguments with which an operator gives back its first. None stands for that again.
_COPIERS: dict[str, tuple[float | None, ...]] = {
    **dict.fromkeys(("min", "max", "and", "or"), (None,)),
    **dict.fromkeys("*/", (1.0,)),
    **dict.fromkeys("+-", (0.0,)),
    "if": (None, None),
}


def reorder_by_name(space: ProgramVariables, program: Dag, origin: ProgramVariables) -> Dag:
    """With its inputs and outputs where `space` has those of the same names."""
    used = {each.number for each in program.arguments() if isinstance(each, Column)}
    places = match_names(space.inputs, origin.inputs, used)

    def moved(arguments: tuple[Argument, ...]) -> tuple[Argument, ...]:
        return tuple(Column(places[a.number]) if isinstance(a, Column) else a for a in arguments)

    outputs = program.outputs
    if len(outputs) == len(space.outputs):
        outputs = tuple(outputs[k] for k in match_names(origin.outputs, space.outputs).values())
    steps = (DagNode(step.operator, moved(step.arguments)) for step in program.nodes)
    return Dag(tuple(steps), moved(outputs))


def to_genome(space: ProgramVariables, program: Dag) -> NDArray[Any] | None:
    found = map(space._genomes.genome_of, _forms(space, program))
    return next((genome for genome in found if genome is not None), None)


def _forms(space: ProgramVariables, program: Dag) -> Iterator[Dag]:
    """A linear program needs an instruction to put a leaf or a second copy into an output."""
    yield program
    genomes = space._genomes
    if not (isinstance(genomes, GraphSpace) and genomes.layout.registers):
        return
    has_spare = genomes.layout.registers > len(program.outputs)  # for dead code to write to
    for operator in (each for each in genomes.operators if each.name in _COPIERS):
        steps, outputs = list(program.nodes), list[Argument]()
        for register, output in enumerate(program.outputs):
            is_new = isinstance(output, int) and output not in outputs
            if not (is_new or (has_spare and is_passed_through(output, register, genomes.layout))):
                further = (output if each is None else each for each in _COPIERS[operator.name])
                steps.append(DagNode(operator, (output, *further)))
                output = len(steps) - 1
            outputs.append(output)
        yield Dag(tuple(steps), tuple(outputs))


def explain_misfit(space: ProgramVariables, program: Dag) -> str:
    """Why it has no genome there, and the cure."""
    genomes, arguments = space._genomes, program.arguments()
    if (count := len(program.outputs)) != len(space.outputs):
        return f"It has {counted(count, 'output')}. Give the space as many."
    if any(isinstance(each, Column) and each.number >= len(space.inputs) for each in arguments):
        return "It reads an input that the space lacks. Give both the same inputs."
    known = {operator.name for operator in genomes.operators}
    if lacking := sorted({str(step.operator.name) for step in program.nodes} - known):
        return f"Add {', '.join(map(repr, lacking))} to the operators."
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
