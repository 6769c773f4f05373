"""A program as one JSON file, and steps as lines of words. docs/programs.md gives the format."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warpbreed.expressions.custom_operators import definition
from warpbreed.file_kinds import PROGRAM
from warpbreed.files import write_text
from warpbreed.programs.program import Program
from warpbreed.programs.spaces import Loaded, chosen_gates
from warpbreed.spaces.dag import Argument, Column, Step, Steps
from warpbreed.storage.json_document import loaded, sealed

KIND, VERSION = "program", 1


def save_program(program: Program, path: Path) -> None:
    space = program._space
    listed, results = in_words(program, _numbers(space.inputs))
    content = {"inputs": space.inputs, "outputs": space.outputs, "boolean": space._is_boolean}
    document = sealed(KIND, VERSION, content | listed | {"results": results})
    write_text(path, json.dumps(document, indent=2) + "\n", PROGRAM)


def load_program(path: Path) -> Program:
    return loaded(path, KIND, VERSION, _program)


def _program(document: dict[str, Any]) -> Program:
    inputs, outputs, operators, lines, results = (
        texts_at(document, key) for key in ("inputs", "outputs", "operators", "steps", "results")
    )
    chosen = chosen_gates(operators) if document["boolean"] else operators
    return from_words(Loaded(inputs, chosen, outputs, len(lines)), lines, results, _numbers(inputs))


def _numbers(inputs: Sequence[str]) -> list[str]:
    """A name may have spaces, or look like a number."""
    return [f"#{number}" for number in range(len(inputs))]


def texts_at(document: dict[str, Any], key: str) -> list[str]:
    if not (isinstance(found := document[key], list) and all(isinstance(x, str) for x in found)):
        raise ValueError(f"its {key} are not a list of texts")
    return found


def in_words(program: Program, inputs: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """Return a document's `operators` and `steps`, and a word for each output."""

    def word(argument: Argument) -> str:
        if isinstance(argument, Column):
            return inputs[argument.number]
        return f"${argument}" if isinstance(argument, int) else repr(argument)

    steps, outputs = program._steps
    return {
        "operators": [definition(each.name) for each in program._space._genomes.operators],
        "steps": [" ".join([step.operator.name, *map(word, step.arguments)]) for step in steps],
    }, list(map(word, outputs))


def from_words(
    space: Loaded, lines: Sequence[str], results: Sequence[str], inputs: Sequence[str]
) -> Program:
    operators, steps = {str(each.name): each for each in space._genomes.operators}, list[Step]()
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
        steps.append(Step(operators[name], tuple(map(argument, words))))
    genome = space._genomes.genome_of(Steps(tuple(steps), tuple(map(argument, results))))
    if genome is None:
        raise ValueError("it has a constant that no program has, or the wrong number of results")
    return Program(space, genome)
