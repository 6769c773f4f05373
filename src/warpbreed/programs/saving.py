"""Writes a program as JSON, with a line of text for each step. See docs/programs.md."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpbreed.expressions.custom_operators import definition_text
from warpbreed.file_kinds import PROGRAM
from warpbreed.files import write_text
from warpbreed.spaces.dag import Argument, Column
from warpbreed.storage.json_document import with_checksum

if TYPE_CHECKING:
    from warpbreed.programs.program import Program

KIND, VERSION = "program", 1


def save_program(program: "Program", path: Path) -> None:
    space = program._space
    encoded, results = format_steps(program, input_tokens(space.inputs))
    content = {"inputs": space.inputs, "outputs": space.outputs, "boolean": space._is_boolean}
    document = with_checksum(KIND, VERSION, content | encoded | {"results": results})
    write_text(path, json.dumps(document, indent=2) + "\n", PROGRAM)


def input_tokens(inputs: Sequence[str]) -> list[str]:
    """Inputs are saved by index, since a name may have spaces or look like a number."""
    return [f"#{number}" for number in range(len(inputs))]


def format_steps(program: "Program", inputs: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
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
