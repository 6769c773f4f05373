"""The names of programs' inputs and outputs: defaults, checks, and matching by name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from warpbreed.dataframes import as_pandas
from warpbreed.errors import InputError, check_int
from warpbreed.machine.instructions import MAX_OUTPUTS
from warpbreed.text import NameMatcher

Names = int | Sequence[str]


def is_count(given: object) -> bool:
    return isinstance(given, str) or not isinstance(given, Iterable)


def resolve_names(inputs: Any, outputs: Any, max_inputs: int) -> tuple[list[str], list[str]]:
    """Turn counts or names into names that all differ, so that printed programs are unambiguous."""
    inputs = _check_names("inputs", inputs, max_inputs)
    outputs = _check_names("outputs", outputs, MAX_OUTPUTS)
    taken = {name for each in (inputs, outputs) if isinstance(each, list) for name in each}

    def named(names: int | list[str], stem: str) -> list[str]:
        if isinstance(names, list):
            return names
        while taken.intersection(_numbered(stem, names)):
            stem += "_"
        return _numbered(stem, names)

    inputs, outputs = named(inputs, "x"), named(outputs, "y")
    if both := sorted(set(outputs).intersection(inputs)):
        raise InputError(
            f"{both[0]!r:.40} names both an input and an output. Rename one, as in "
            f"{'new_' + both[0]!r:.44}."
        )
    return inputs, outputs


def _check_names(what: str, given: Any, max_count: int) -> int | list[str]:
    if is_count(given):
        return check_int(f"{what}, unless it is a list of names,", given, 1, max_count)
    items = list(given)
    if any(isinstance(each, list | np.ndarray) for each in items):
        raise InputError(f"{what} must be a number or a list of names, but it is a table.")
    names = list(map(str, items))
    if not 0 < len(set(names)) == len(names) <= max_count:
        raise InputError(f"{what} needs 1 to {max_count:,} names that differ, not {names!r:.80}.")
    return names


def _numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{number}" for number in range(count)]


def column_names(table: Any) -> list[str]:
    """A data frame's column names. Other tables have none."""
    return list(map(str, getattr(as_pandas(table), "columns", ())))


def match_names(
    given: Sequence[str], wanted: Sequence[str], used: Iterable[int] | None = None
) -> Mapping[int, int]:
    """Map indices of `wanted` to those of `given`: by name if all match, else by position."""
    numbers = list(range(len(wanted)) if used is None else used)
    matcher, taken = NameMatcher(given), set(wanted)
    found = {name: matcher.find(name, taken) for name in wanted if given}
    known = {name: index for name, index in found.items() if index is not None}
    indices = {number: known[wanted[number]] for number in numbers if wanted[number] in known}
    if len(set(indices.values())) == len(numbers):
        return indices
    moved = [name for number, name in enumerate(wanted) if known.get(name, number) != number]
    if moved and not (_is_default(given) or _is_default(wanted)):
        raise InputError(
            f"{list(given)!r:.60} and {list(wanted)!r:.60} match neither by name nor by position, "
            f"since {moved[0]!r:.40} is in different places. Give both the same names."
        )
    return {number: number for number in numbers}


def _is_default(names: Sequence[str]) -> bool:
    return any(list(names) == _numbered(stem, len(names)) for stem in "xy")
