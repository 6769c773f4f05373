"""Reads a program from the JSON file that `saving` writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warpbreed.programs.program import Program
from warpbreed.programs.saving import KIND, VERSION, input_tokens
from warpbreed.programs.spaces import LoadedSpace, choose_gates
from warpbreed.spaces.dag import Argument, Column, Dag, DagNode
from warpbreed.storage.json_document import load_document


def load_program(path: Path) -> Program:
    return load_document(path, KIND, VERSION, _from_document)


def _from_document(document: dict[str, Any]) -> Program:
    keys = "inputs", "outputs", "operators", "steps", "results"
    inputs, outputs, operators, lines, results = (string_list(document, key) for key in keys)
    chosen = choose_gates(operators) if document["boolean"] else operators
    space = LoadedSpace(inputs, chosen, outputs, len(lines))
    return parse_steps(space, lines, results, input_tokens(inputs))


def string_list(document: dict[str, Any], key: str) -> list[str]:
    if not (isinstance(found := document[key], list) and all(isinstance(x, str) for x in found)):
        raise ValueError(f"its {key} are not a list of texts")
    return found


def parse_steps(
    space: LoadedSpace, lines: Sequence[str], results: Sequence[str], inputs: Sequence[str]
) -> Program:
    """The inverse of `format_steps`. Raises ValueError if the lines are not a program."""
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
