"""Which column is the target, and whether it holds numbers or classes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.columns.column_types import FEWEST_OF_A_LEVEL, USABLE, Role
from warpbreed.formats.tables.notation import matching
from warpbreed.formats.tables.table import Table
from warpbreed.text import shown


def default_target(
    table: Table,
    roles: Mapping[int, Role],
    taken: set[int],
    bars: Collection[str],
    notes: list[str],
) -> int:
    """The last column, unless that is a remark, a date, an error bar or the like."""
    free = [at for at in range(len(table.names)) if at not in taken]
    if not free:
        raise InputError("--features and --ignore leave no column to predict. Give --target.")
    usable = (at for at in reversed(free) if roles.get(at) in (None, *USABLE))
    goal = next((at for at in usable if table.names[at] not in bars), free[-1])
    name, last = shown(table.names[goal]), table.names[free[-1]]
    if goal != free[-1]:
        why = (
            f"since {shown(last)} is named like an error bar"
            if last in bars
            else "the last that will do"
        )
        notes.append(f"The target is {name}, {why}. --target names another.")
    elif last in bars or last.lower() == "sigma":
        notes.append(f"The target is {name}. If that holds error bars, give it to --sigma.")
    return goal


def is_of_classes(
    table: Table, goals: Sequence[int], roles: Mapping[int, Role], classify: bool
) -> bool:
    for goal in goals:
        if goal in table.words:
            _require_classes(table, goal, roles.get(goal), classify)
        if roles.get(goal) is Role.DATES and goal in table.words:
            raise InputError(f"The target {shown(table.names[goal])} holds dates. Name another.")
    classify |= any(goal in table.words or goal in table.logical for goal in goals)
    if classify and len(goals) > 1:
        raise InputError("Classes can only be fitted on their own. Give a single --target.")
    return classify


def _require_classes(table: Table, column: int, role: Role | None, classify: bool) -> None:
    """Words do not turn a target of numbers into classes, unless the user asks for that."""
    numbers, texts = table.numbers[:, column], table.words[column].texts
    counts = pc.value_counts(texts).field("counts").to_numpy()
    if role is Role.STRAY_WORDS and counts.min() < FEWEST_OF_A_LEVEL:
        require_numbers(table, column)
    values = np.unique(numbers[~np.isnan(numbers)])
    # A word such as "5 or more" shows that whole numbers are the steps of a scale.
    is_outnumbered = len(values) > 3 * len(counts) and not matching(texts, r"\d").all()
    if not classify and (
        role is Role.STRAY_WORDS or is_outnumbered or (values > np.floor(values)).any()
    ):
        raise InputError(
            f"{table.stray(column)} Put a number there, or give it to --missing to drop such rows. "
            "If the column holds classes, give --classify."
        )


def require_numbers(table: Table, column: int) -> None:
    if column in table.words:
        raise InputError(
            f"{table.stray(column)} Correct it, or give it to --missing to drop such rows."
        )


def class_codes(
    table: Table, goal: int, rows: NDArray[np.bool_] | None
) -> tuple[list[Any], NDArray[np.float64]]:
    """The labels, and each row's place among them, or -1."""
    cells = table.labels(goal) if goal in table.words else table.numbers[:, goal]
    codes, found = pd.factorize(cells if rows is None else cells[rows], sort=True)
    labels = found.tolist()
    if goal in table.logical:
        labels = list(map(bool, labels))
    elif goal not in table.words and all(label.is_integer() for label in labels):
        labels = list(map(int, labels))
    return labels, codes[:, None].astype(np.float64)
