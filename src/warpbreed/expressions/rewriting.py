"""Rewrites a user's formula into the units and operators of a search, so that it can seed one."""

import contextlib
from collections.abc import Collection
from typing import Any

from numpy.typing import NDArray

from warpbreed.expressions.factoring import InexpressiblePower, power_of, quotient
from warpbreed.expressions.formula import Column, Formula, arguments_of, compose, fold
from warpbreed.machine.operators import Operator

IMPLICIT_OPERATORS = ("+", "-", "*", "neg", "pow")  # simplifying may always introduce these
_MAX_BASE_NODES = 1000  # a power repeats its base, so nested powers grow exponentially


def in_search_units(formula: Formula, scales: NDArray[Any], inverse: bool = False) -> Formula:
    """Convert to search units, in which each column is divided by its scale, or back again."""

    def rescaled(node: Any) -> Formula:
        scale = float(scales[node.number]) if isinstance(node, Column) else 1.0
        return (node,) if scale == 1 else ("*", 1 / scale if inverse else scale, node)

    return tuple(part for node in formula for part in rescaled(node))


def rewrite_with_operators(formula: Formula, operators: Collection[str]) -> Formula:
    """Write powers and negation in the given operators, as far as they allow."""

    def apply(operator: Operator, arguments: list[Formula]) -> Formula:
        first, exponent = arguments[0], 2.0 if operator.name == "square" else arguments[-1][0]
        if operator.name == "neg" and "neg" not in operators:
            return ("*", -1.0, *first)
        is_power = operator.name in ("square", "pow") and operator.name not in operators
        if is_power and isinstance(exponent, float) and exponent and len(first) < _MAX_BASE_NODES:
            with contextlib.suppress(InexpressiblePower):
                power = power_of(first, abs(exponent), operators)
                return power if exponent > 0 else quotient([], [power])
        return compose(operator, arguments)

    return fold(formula, lambda leaf: (leaf,), apply)


def without_scaling(formula: Formula) -> Formula:
    """Strip the slope and the intercept, which linear scaling supplies."""
    if formula[0] in ("+", "-") and isinstance(arguments_of(formula)[1][0], float):
        formula = formula[1:-1]
    products = next(i for i, node in enumerate(formula) if node not in ("*", "/"))
    if products and formula[products - 1] == "*" and isinstance(formula[products], float):
        return formula[: products - 1] + formula[products + 1 :]
    return formula
