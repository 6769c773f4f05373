"""A program as one JSON file, and steps as lines of words. docs/programs.md gives the format."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warpbreed.expressions.custom_operators import definition_text
from warpbreed.file_kinds import PROGRAM
from warpbreed.files import write_text
from warpbreed.programs.program import Program
from warpbreed.programs.spaces import LoadedSpace, choose_gates
from warpbreed.spaces.dag import Argument, Column, Dag, DagNode
from warpbreed.storage.json_document import load_document, with_checksum

KIND, VERSION = "program", 1


def save_program(program: Program, path: Path) -> None:
    space = program._space
    listed, results = format_steps(program, _numbers(space.inputs))
    content = {"inputs": space.inputs, "outputs": space.outputs, "boolean": space._is_boolean}
    document = with_checksum(KIND, VERSION, content | listed | {"results": results})
    write_text(path, json.dumps(document, indent=2) + "\n", PROGRAM)


def load_program(path: Path) -> Program:
    return load_document(path, KIND, VERSION, _program)


def _program(document: dict[str, Any]) -> Program:
    inputs, outputs, operators, lines, results = (
        string_list(document, key) for key in ("inputs", "outputs", "operators", "steps", "results")
    )
    chosen = choose_gates(operators) if document["boolean"] else operators
    return parse_steps(
        LoadedSpace(inputs, chosen, outputs, len(lines)), lines, results, _numbers(inputs)
    )


def _numbers(inputs: Sequence[str]) -> list[str]:
    """A name may have spaces, or look like a number."""
    return [f"#{number}" for number in range(len(inputs))]


def string_list(document: dict[str, Any], key: str) -> list[str]:
    if not (isinstance(found := document[key], list) and all(isinstance(x, str) for x in found)):
        raise ValueError(f"its {key} are not a list of texts")
    return found


def format_steps(program: Program, inputs: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """Return a document's `operators` and `steps`, and a word for each output."""

    def word(argument: Argument) -> str:
        if isinstance(argument, Column):
            return inputs[argument.number]
        return f"${argument}" if isinstance(argument, int) else repr(argument)

    steps, outputs = program._dag
    return {
        "operators": [definition_text(each.name) for each in program._space._genomes.operators],
        "steps": [" ".join([step.operator.name, *map(word, step.arguments)]) for step in steps],
    }, list(map(word, outputs))


def parse_steps(
    space: LoadedSpace, lines: Sequence[str], results: Sequence[str], inputs: Sequence[str]
) -> Program:
    operators, steps = {str(each.name): each for each in space._genomes.operators}, list[DagNode]()
    columns = {word: Column(number) for number, word in enumerate(inputs)}

    def argument(word: str) -> Argument:
        if word in columns:
            return columns[word]
        if word[:1] == "$" and not 0 <= int(word[1:]) < len(steps):
            raise ValueError(f"a step uses {word}, which does not come before it")
        return int(word[1:]) if word[:1] == "$" else float(word)

    for line in lines:
        name, *words = line.split()
        if name not in operators or len(words) != operators[name].arity:
            raise ValueError(f"{line!r:.60} is not a step")
        steps.append(DagNode(operators[name], tuple(map(argument, words))))
    genome = space._genomes.genome_of(Dag(tuple(steps), tuple(map(argument, results))))
    if genome is None:
        raise ValueError("it has a constant that no program has, or the wrong number of results")
    return Program(space, genome)
