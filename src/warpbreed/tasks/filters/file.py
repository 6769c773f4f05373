"""A filter as one JSON file. docs/filters.md gives the format."""

import json
from pathlib import Path
from typing import Any

from warpbreed.errors import InputError
from warpbreed.file_kinds import FILTER
from warpbreed.files import write_text
from warpbreed.formats.images import format_of
from warpbreed.programs.file import format_steps, parse_steps, string_list
from warpbreed.programs.spaces import LoadedSpace
from warpbreed.storage.json_document import json_number, load_document, with_checksum
from warpbreed.tasks.filters.filter import Filter
from warpbreed.tasks.filters.pixels import NEIGHBOURHOODS, neighbour_names

KIND, VERSION = "filter", 1


def check_filter_path(path: Path) -> None:
    if format_of(path):
        raise InputError(f"{path} is the name of an image, but a filter is JSON. End it in .json.")


def save_filter(found: Filter, path: Path) -> None:
    check_filter_path(path)
    listed, (output,) = format_steps(found.program, neighbour_names(found.neighbourhood))
    held_back = found.validation_error
    content = {
        "neighbourhood": found.neighbourhood,
        **listed,
        "output": output,
        "error": json_number(found.error),
        "validation_error": held_back and json_number(held_back),
    }
    if found._is_sampled:
        content["sampled"] = True
    write_text(path, json.dumps(with_checksum(KIND, VERSION, content), indent=2) + "\n", FILTER)


def load_filter(path: Path) -> Filter:
    return load_document(path, KIND, VERSION, _filter)


def _filter(document: dict[str, Any]) -> Filter:
    side, lines = document["neighbourhood"], string_list(document, "steps")
    if side not in NEIGHBOURHOODS:
        raise ValueError("its neighbourhood is neither 3 nor 5")
    names = neighbour_names(int(side))
    space = LoadedSpace(names, string_list(document, "operators"), 1, len(lines))
    if space._is_boolean:
        raise ValueError("it has gates, which no filter has")
    program = parse_steps(space, lines, [str.strip(document["output"])], names)
    found, held_back = Filter(program, int(side)), document["validation_error"]
    found.error = float(document["error"])
    found.validation_error = None if held_back is None else float(held_back)
    found._is_sampled = bool(document.get("sampled"))
    return found
