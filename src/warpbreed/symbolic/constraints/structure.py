"""The user's limits on nesting, arguments and units: checked, and turned into tables."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from warpbreed.errors import InputError, whole_number
from warpbreed.expressions.formula import Formula, Own, encode
from warpbreed.machine.operators import ALIASES, OPERATORS, Operator
from warpbreed.spaces.trees.nodes import MOST_NODES
from warpbreed.symbolic.constraints.units import Dimensions
from warpbreed.symbolic.public_options import Shape
from warpbreed.symbolic.scoring import constraint_check
from warpbreed.symbolic.scoring.constraint_check import (
    ALL_ALIKE,
    ALL_PURE,
    ANY,
    CLASH,
    UNTIED,
    RuleTables,
)

_ALIKE = (ALL_ALIKE, 1, 0, 0)
_POWERS: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(("+", "-", "min", "max", "neg", "abs"), _ALIKE),
    "*": (UNTIED, 1, 1, 0),
    "/": (UNTIED, 1, -1, 0),
    "square": (UNTIED, 2, 0, 0),
    "sqrt": (UNTIED, 0.5, 0, 0),
    "pow": (constraint_check.EXPONENT, 0, 0, 0),
    "greater": (ALL_ALIKE, 0, 0, 0),
    "if": (constraint_check.LAST_TWO_ALIKE, 0, 1, 0),
}
_PURE = (ALL_PURE, 0, 0, 0)


@dataclass(frozen=True)
class Rules:
    nesting: Mapping[tuple[str, str], int]
    arguments: Mapping[str, Sequence[int]]
    dimensions: Dimensions | None
    own: Sequence[Own]

    def of_columns(self, columns: Sequence[int]) -> "Rules":
        if self.dimensions is None:
            return self
        features = self.dimensions.features[list(columns)]
        return replace(self, dimensions=self.dimensions._replace(features=features))

    def tables(self, operators: Sequence[Operator]) -> RuleTables:
        numbers = {operator.name: number for number, operator in enumerate(operators)}
        nesting = [
            (numbers[outer], numbers[inner], most)
            for (outer, inner), most in self.nesting.items()
            if outer in numbers and inner in numbers
        ]
        arguments = [
            (each.size, *[*self.arguments.get(each.name, ()), *[MOST_NODES] * 3][:3])
            for each in (operators if self.arguments else ())
        ]
        columns, target = self.dimensions.mixed() if self.dimensions else (np.empty(0), 0.0)
        return RuleTables(
            np.array(nesting, np.int32).reshape(-1, 3),
            np.array(arguments, np.int32).reshape(-1, 4),
            np.array([_powers(each.name) for each in operators], np.float64),
            columns,
            ANY if self.dimensions and self.dimensions.frees_constants else 0.0,
            target,
        )

    @functools.cached_property
    def _on_host(self) -> tuple[list[Operator], RuleTables]:
        operators = [*OPERATORS.values(), *(each.operator for each in self.own)]
        return operators, self.tables(operators)

    def allow(self, formula: Formula) -> bool:
        operators, tables = self._on_host
        return constraint_check.obeys(_tree(formula, operators), [0.0] * len(formula), tables)


NO_RULES = Rules({}, {}, None, ())


def _tree(formula: Formula, operators: Sequence[Operator]) -> list[int]:
    """Of a constant, only an exponent's value and a 0 matter."""
    tame = (1.0 if isinstance(n, float) and n and not 1e-30 < abs(n) < 1e30 else n for n in formula)
    tree = encode(tuple(tame), operators, len(formula))
    assert tree is not None
    return tree.tolist()


def _powers(name: str) -> tuple[float, ...]:
    """Those of the user's operator follow from trying its body on some dimensions."""
    if not isinstance(name, Own):
        return _POWERS.get(name, _PURE)
    operators = list(OPERATORS.values())
    tables, tree = NO_RULES.tables(operators), _tree(name.body, operators)

    def result(arguments: Any) -> float:
        return constraint_check.dimension(
            tree, [0.0] * len(tree), tables._replace(columns=arguments)
        )

    if all(abs(result(row)) < ANY for row in np.eye(3)):
        return UNTIED, *map(result, np.eye(3))
    return _PURE if (power := result(np.ones(3))) in (ANY, CLASH) else (ALL_ALIKE, power, 0, 0)


def by_operator(what: str, given: object, known: Collection[str]) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{what} must be a dict with operators as its keys, not {given!r:.60}.")
    named = {ALIASES.get(str(name), str(name)): value for name, value in (given or {}).items()}
    for name in named.keys() - set(known):
        raise InputError(
            f"{what} names {name!r}, which is not among the operators: {' '.join(known)}. Add it "
            "there, or remove it."
        )
    return named


def rules_of(
    shape: Shape, operators: Sequence[Operator], dimensions: Dimensions | None
) -> Rules | None:
    arities = {operator.name: operator.arity for operator in operators}
    nesting = {
        (outer, inner): whole_number(f"The nesting of {inner} in {outer}", most, 0, MOST_NODES)
        for outer, inners in by_operator("nesting", shape.nesting, arities).items()
        for inner, most in by_operator(f"nesting[{outer!r}]", inners, arities).items()
    }
    arguments = {
        name: _argument_sizes(name, sizes, arities[name])
        for name, sizes in by_operator("argument_sizes", shape.argument_sizes, arities).items()
    }
    if "pow" not in arities:  # then the powers that simplifying writes stand for squares
        as_pow = {"square": "pow"}
        nesting |= {(as_pow.get(a, a), as_pow.get(b, b)): n for (a, b), n in nesting.items()}
        arguments |= {as_pow.get(name, name): sizes for name, sizes in arguments.items()}
    own = [name for name in arities if isinstance(name, Own)]
    return (
        Rules(nesting, arguments, dimensions, own) if nesting or arguments or dimensions else None
    )


def _argument_sizes(name: str, sizes: object, arity: int) -> list[int]:
    each = list(sizes) if isinstance(sizes, list | tuple) else [sizes] * arity
    if len(each) != arity:
        raise InputError(f"argument_sizes has {len(each)} limits for {name}. It needs {arity}.")
    words = {None: MOST_NODES, "constant": constraint_check.ONLY_A_CONSTANT}
    what = f"An argument size of {name}, unless it is 'constant' or None,"
    return [
        words[size] if size in tuple(words) else whole_number(what, size, 1, MOST_NODES)
        for size in each
    ]
