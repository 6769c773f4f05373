"""The names of inputs and outputs, and which of two lists of them belong together."""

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


def resolve_names(inputs: Any, outputs: Any, most_inputs: int) -> tuple[list[str], list[str]]:
    """Each is a count or names. All must differ, or a printed program would overwrite an input."""
    given = _given("inputs", inputs, most_inputs), _given("outputs", outputs, MAX_OUTPUTS)
    taken = {name for each in given if isinstance(each, list) for name in each}

    def named(names: int | list[str], stem: str) -> list[str]:
        if isinstance(names, list):
            return names
        while taken.intersection(_numbered(stem, names)):
            stem += "_"
        return _numbered(stem, names)

    inputs, outputs = named(given[0], "x"), named(given[1], "y")
    if both := sorted(set(outputs).intersection(inputs)):
        raise InputError(
            f"{both[0]!r:.40} names both an input and an output. Rename one, as in "
            f"{'new_' + both[0]!r:.44}."
        )
    return inputs, outputs


def _given(what: str, given: Any, most: int) -> int | list[str]:
    if is_count(given):
        return check_int(f"{what}, unless it is a list of names,", given, 1, most)
    items = list(given)
    if any(isinstance(each, list | np.ndarray) for each in items):
        raise InputError(f"{what} must be a number or a list of names, but it is a table.")
    names = list(map(str, items))
    if not 0 < len(set(names)) == len(names) <= most:
        raise InputError(f"{what} needs 1 to {most:,} names that differ, not {names!r:.80}.")
    return names


def _numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{number}" for number in range(count)]


def column_names(table: Any) -> list[str]:
    """None but a data frame has any."""
    return list(map(str, getattr(as_pandas(table), "columns", ())))


def match_names(
    theirs: Sequence[str], ours: Sequence[str], used: Iterable[int] | None = None
) -> Mapping[int, int]:
    """Where each of ours is among theirs: by name if they have all, or else by position."""
    numbers = list(range(len(ours)) if used is None else used)
    finder, taken = NameMatcher(theirs), set(ours)
    found = {name: finder.find(name, taken) for name in ours if theirs}
    known = {name: place for name, place in found.items() if place is not None}
    places = {number: known[ours[number]] for number in numbers if ours[number] in known}
    if len(set(places.values())) == len(numbers):
        return places
    moved = [name for number, name in enumerate(ours) if known.get(name, number) != number]
    if moved and not (_is_default(theirs) or _is_default(ours)):
        raise InputError(
            f"{list(theirs)!r:.60} and {list(ours)!r:.60} match neither by name nor by position, "
            f"since {moved[0]!r:.40} is in different places. Give both the same names."
        )
    return {number: number for number in numbers}


def _is_default(names: Sequence[str]) -> bool:
    return any(list(names) == _numbered(stem, len(names)) for stem in "xy")
