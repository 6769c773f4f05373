"""A filter as one JSON file. docs/filters.md gives the format."""

import json
from pathlib import Path
from typing import Any

from warpbreed.errors import InputError
from warpbreed.file_kinds import FILTER
from warpbreed.files import write_text
from warpbreed.formats.images import format_of
from warpbreed.programs.file import from_words, in_words, texts_at
from warpbreed.programs.spaces import Loaded
from warpbreed.storage.json_document import json_number, loaded, sealed
from warpbreed.tasks.filters.filter import Filter
from warpbreed.tasks.filters.pixels import SIDES, place_names

KIND, VERSION = "filter", 1


def require_filter_name(path: Path) -> None:
    if format_of(path):
        raise InputError(f"{path} is the name of an image, but a filter is JSON. End it in .json.")


def save_filter(found: Filter, path: Path) -> None:
    require_filter_name(path)
    listed, (output,) = in_words(found.program, place_names(found.neighbourhood))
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
    write_text(path, json.dumps(sealed(KIND, VERSION, content), indent=2) + "\n", FILTER)


def load_filter(path: Path) -> Filter:
    return loaded(path, KIND, VERSION, _filter)


def _filter(document: dict[str, Any]) -> Filter:
    side, lines = document["neighbourhood"], texts_at(document, "steps")
    if side not in SIDES:
        raise ValueError("its neighbourhood is neither 3 nor 5")
    names = place_names(int(side))
    space = Loaded(names, texts_at(document, "operators"), 1, len(lines))
    if space._is_boolean:
        raise ValueError("it has gates, which no filter has")
    program = from_words(space, lines, [str.strip(document["output"])], names)
    found, held_back = Filter(program, int(side)), document["validation_error"]
    found.error = float(document["error"])
    found.validation_error = None if held_back is None else float(held_back)
    found._is_sampled = bool(document.get("sampled"))
    return found
