"""Formulas as text, in SymPy's syntax.

A bare name is always a column, even E, I or pi: constants are printed as digits.
"""

import keyword
import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import zip_longest

import numpy as np

from warpbreed.expressions.formula import Column, Formula, fold
from warpbreed.machine.operators import OPERATORS, Operator, Precedence

PrintedText = tuple[str, Precedence]
RESERVED = {"Symbol", "Integer", "Float", "__debug__", *keyword.kwlist}.union(
    *(re.findall(r"[A-Za-z]+", operator.text) for operator in OPERATORS.values())
)


def formula_text(
    formula: Formula, names: Sequence[str], quoted: Callable[[str], str] | None = None
) -> str:
    return fold(formula, lambda node: leaf_text(node, names, quoted), operator_text)[0]


def leaf_text(
    node: Column | float, names: Sequence[str], quoted: Callable[[str], str] | None = None
) -> PrintedText:
    if isinstance(node, Column):
        return (quoted or name_text)(names[node.number]), Precedence.ATOM
    return number_text(node), Precedence.PRODUCT if node < 0 else Precedence.ATOM


def operator_text(operator: Operator, arguments: list[PrintedText]) -> PrintedText:
    parts = (
        text if precedence >= (required or Precedence.SUM) else f"({text})"
        for (text, precedence), required in zip_longest(arguments, operator.operand_precedence)
    )
    return operator.text.format(*parts), operator.precedence


def name_text(name: str) -> str:
    """Quote a name that would read as something else, like `a-b` or `exp`, or act on a terminal."""
    is_word = name.isidentifier() and re.fullmatch(r"\w+", name) and name.isprintable()
    # Python reads identifiers in this normal form, in which the micro sign is a mu.
    if is_word and name not in RESERVED and unicodedata.is_normalized("NFKC", name):
        return name
    return f"Symbol({name!r})"


def escape_unprintable(text: str) -> str:
    """Escape line breaks, terminal codes and marks that would reorder the text around them."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def truncate(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 4]} ..."


def number_text(number: float) -> str:
    """The fewest digits that read back as the same float."""
    if number == 0:
        return "0"
    if 1e-4 <= abs(number) < 1e6:
        return np.format_float_positional(number, trim="-")
    return np.format_float_scientific(number, trim="-", exp_digits=1).replace("+", "")
