"""What a user should know about how the numbers of the columns in use were read.

The check that a table holds only finite numbers.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.tables.cells import Doubt, Question
from warpbreed.formats.tables.notation import MARKS_OR_WORDS, among, number_text
from warpbreed.formats.tables.table import Table
from warpbreed.text import listed, shown

_MOST_NOTES = 12
_USUAL_CODES = [-200, -99, -99.9, -99.99, -999, -999.9, -999.99, -999.25, -9999, -9999.9, -99999]


def notation_notes(table: Table, columns: Collection[int]) -> list[str]:
    """It refuses cells that could be read in two ways, unless one is much the likelier."""
    doubts = [(at, doubt) for at, doubt in table.doubts.items() if at in columns]
    firsts: dict[Question, str] = {}
    for at, doubt in sorted(doubts, key=lambda each: each[1].guess is not None):
        if doubt.question not in firsts:
            firsts[doubt.question] = _doubt_note(table, at, doubt)
    notes = list(firsts.values())
    signed = [at for at in table.signs if at in columns]
    for at in signed:
        require_one_sign(table, at)
    if percentages := [
        at for at in signed if table.signs[at] == "%" and not is_rescaled(table, at)
    ]:
        notes.append(
            f"Read {listed([table.names[at] for at in percentages])} in percent: 12% is 12."
        )
    return notes


def is_rescaled(table: Table, column: int) -> bool:
    """Whether its percentages became fractions, as its other cells are."""
    return column in table.doubts and table.doubts[column].question is Question.PERCENT


def require_one_sign(table: Table, column: int) -> None:
    if len(signs := table.signs.get(column, "")) > 1:
        name = shown(table.names[column])
        raise InputError(f"Column {name} mixes {' and '.join(signs)}. Use one unit.")


def decimal_cure(table: Table) -> str:
    if not table.is_file:
        return "Turn the column into numbers."
    return "Say which mark is the decimal one, with --decimal comma or --decimal point."


def _doubt_note(table: Table, column: int, doubt: Doubt) -> str:
    row, text, guess, question = doubt
    cell = table.cell(column, min(row, len(table.lines) - 1), text)  # a row of totals may be gone
    if question is Question.GAP:
        return f"{cell}, which was read as missing. If it is a category, give it another name."
    if question is Question.PERCENT:
        cause = f"{cell}, among numbers without a percent sign."
        cure = "Write the sign in every cell of the column, or in none."
    else:
        mark = "comma" if "," in text else "point"
        cause = f"{cell}, and no cell shows whether the {mark} marks decimals or thousands."
        cure = decimal_cure(table)
    if guess is None:
        raise InputError(f"{cause} {cure}")
    return f"{cause} It was read as {guess:.15g}. If that is wrong, {cure[0].lower()}{cure[1:]}"


def level_notes(table: Table, columns: Iterable[int]) -> list[str]:
    """Point out each mark such as NA that is used as a category or a class."""
    notes = []
    for at in (at for at in columns if at in table.words):
        rows, texts = table.words[at]
        if (is_mark := among(texts, MARKS_OR_WORDS)).any():
            first = int(is_mark.argmax())
            text = texts[first].as_py()
            notes.append(
                f"{table.cell(at, rows[first], text)}, which was read as a category. If it marks "
                f"a missing value, give --missing={text}."
            )
    return notes[:_MOST_NOTES]


def code_notes(names: Sequence[str], numbers: NDArray[np.float64]) -> list[str]:
    """Point out a lowest value such as -999 that lies far below the rest of its column."""
    lowest, suspects = numbers.min(axis=0), {}
    for at in np.flatnonzero(np.isin(lowest, _USUAL_CODES)).tolist():
        others = numbers[:, at][numbers[:, at] > lowest[at]]
        if len(others) and others.min() > lowest[at] / 2:
            suspects[names[at]] = number_text(lowest[at])
    return [
        f"{code} lies far below the other values of "
        f"{listed([name for name in suspects if suspects[name] == code])}. If it marks a missing "
        f"value, give --missing={code}."
        for code in dict.fromkeys(suspects.values())
    ]


def require_finite(values: NDArray[Any], names: Sequence[str], first_row: int = 0) -> None:
    """`first_row` is the number by which the user knows the first row."""
    finite = np.isfinite(values)
    if finite.all():
        return
    row, column = np.unravel_index(finite.argmin(), finite.shape)
    fault = "a missing value (NaN)" if np.isnan(values[row, column]) else "infinity"
    count = finite.size - np.count_nonzero(finite)
    others = f" In all, {count:,} cells are missing or infinite." if count > 1 else ""
    raise InputError(
        f"Column {names[int(column)]!r} has {fault} in row {row + first_row}.{others} "
        "Fill in a number, or remove the row or the column."
    )
