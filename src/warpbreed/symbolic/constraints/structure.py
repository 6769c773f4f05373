"""Checks the user's limits on nesting, arguments and units, and turns them into kernel tables."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from warpbreed.errors import InputError, check_int
from warpbreed.expressions.formula import CustomOperator, Formula, Node, encode, operator_named
from warpbreed.expressions.tracing import operator_body
from warpbreed.machine.operators import ALIASES, OPERATORS, Operator
from warpbreed.spaces.trees.nodes import MAX_TREE_NODES
from warpbreed.symbolic.constraints.units import Dimensions
from warpbreed.symbolic.public_options import Shape
from warpbreed.symbolic.scoring import constraint_check as check

# For an operator: the relation between its arguments' dimensions, and the power of each. That of
# any other operator follows from its definition.
_UNIT_RULES: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(("+", "-", "min", "max", "neg", "abs"), (check.ALL_EQUAL, 1, 0, 0)),
    "*": (check.INDEPENDENT, 1, 1, 0),
    "/": (check.INDEPENDENT, 1, -1, 0),
    "square": (check.INDEPENDENT, 2, 0, 0),
    "sqrt": (check.INDEPENDENT, 0.5, 0, 0),
    "pow": (check.EXPONENT, 0, 0, 0),
    "greater": (check.ALL_EQUAL, 0, 0, 0),
    "if": (check.LAST_TWO_EQUAL, 0, 1, 0),
}
_DIMENSIONLESS = (check.DIMENSIONLESS, 0, 0, 0)


@dataclass(frozen=True)
class StructureConstraints:
    """Limits on how deep operators nest, on the sizes of their arguments, and on units."""

    nesting: Mapping[tuple[str, str], int]
    arguments: Mapping[str, Sequence[int]]
    dimensions: Dimensions | None
    custom_operators: Sequence[CustomOperator]

    def select_columns(self, columns: Sequence[int]) -> "StructureConstraints":
        if self.dimensions is None:
            return self
        features = self.dimensions.features[list(columns)]
        return replace(self, dimensions=self.dimensions._replace(features=features))

    def tables(self, operators: Sequence[Operator]) -> check.ConstraintTables:
        numbers = {operator.name: number for number, operator in enumerate(operators)}
        nesting = [
            (numbers[outer], numbers[inner], depth)
            for (outer, inner), depth in self.nesting.items()
            if outer in numbers and inner in numbers
        ]
        arguments = [
            (each.size, *[*self.arguments.get(each.name, ()), *[MAX_TREE_NODES] * 3][:3])
            for each in (operators if self.arguments else ())
        ]
        columns, target = self.dimensions.as_scalars() if self.dimensions else (np.empty(0), 0.0)
        return check.ConstraintTables(
            np.array(nesting, np.int32).reshape(-1, 3),
            np.array(arguments, np.int32).reshape(-1, 4),
            np.array([_unit_rule(each.name) for each in operators], np.float64),
            columns,
            check.ANY if self.dimensions and self.dimensions.constants_have_units else 0.0,
            target,
        )

    @functools.cached_property
    def _host_tables(self) -> tuple[list[Operator], check.ConstraintTables]:
        operators = [*OPERATORS.values(), *(each.operator for each in self.custom_operators)]
        return operators, self.tables(operators)

    def allows(self, formula: Formula) -> bool:
        operators, tables = self._host_tables
        return check.satisfies(_encode(formula, operators), [0.0] * len(formula), tables)


NO_CONSTRAINTS = StructureConstraints({}, {}, None, ())


def _encode(formula: Formula, operators: Sequence[Operator]) -> list[int]:
    """Encode a formula for checking. Of the constants, only exponents and zeros matter."""

    def clamped(node: Node) -> Node:
        return 1.0 if isinstance(node, float) and node and not 1e-30 < abs(node) < 1e30 else node

    tree = encode(tuple(map(clamped, formula)), operators, len(formula))
    assert tree is not None
    return tree.tolist()


def _unit_rule(name: str) -> tuple[float, ...]:
    """Look an operator's rule up, or infer it by trying its body on some dimensions."""
    if name in _UNIT_RULES:
        return _UNIT_RULES[name]
    body = name.body if isinstance(name, CustomOperator) else operator_body(OPERATORS[name])
    if name in body:  # a primitive, such as exp
        return _DIMENSIONLESS
    operators = [operator_named(node) for node in set(body) if isinstance(node, str)]
    tables, tree = NO_CONSTRAINTS.tables(operators), _encode(body, operators)

    def result(arguments: Any) -> float:
        return check.dimension(tree, [0.0] * len(tree), tables._replace(columns=arguments))

    if all(abs(result(row)) < check.ANY for row in np.eye(3)):
        return check.INDEPENDENT, *map(result, np.eye(3))
    power = result(np.ones(3))
    is_dimensionless = power in (check.ANY, check.MISMATCH)
    return _DIMENSIONLESS if is_dimensionless else (check.ALL_EQUAL, power, 0, 0)


def by_operator(what: str, given: object, known: Collection[str]) -> dict[str, Any]:
    """Check that an option is a dict whose keys are among the `known` operators."""
    if not isinstance(given, Mapping | None):
        raise InputError.about(
            what, f"must be a dict with operators as its keys, not {given!r:.60}."
        )
    named = {ALIASES.get(str(name), str(name)): value for name, value in (given or {}).items()}
    for name in named.keys() - set(known):
        raise InputError.about(
            what,
            f"names {name!r}, which is not among the operators: {' '.join(known)}. Add it "
            "there, or remove it.",
        )
    return named


def build_constraints(
    shape: Shape, operators: Sequence[Operator], dimensions: Dimensions | None
) -> StructureConstraints | None:
    arities = {operator.name: operator.arity for operator in operators}
    nesting = {
        (outer, inner): check_int(f"The nesting of {inner} in {outer}", depth, 0, MAX_TREE_NODES)
        for outer, inners in by_operator("nesting", shape.nesting, arities).items()
        for inner, depth in by_operator(f"nesting[{outer!r}]", inners, arities).items()
    }
    arguments = {
        name: _argument_sizes(name, sizes, arities[name])
        for name, sizes in by_operator("argument_sizes", shape.argument_sizes, arities).items()
    }
    if "pow" not in arities:  # simplifying writes squares as pow, so their limits apply to it
        as_pow = {"square": "pow"}
        nesting |= {(as_pow.get(a, a), as_pow.get(b, b)): n for (a, b), n in nesting.items()}
        arguments |= {as_pow.get(name, name): sizes for name, sizes in arguments.items()}
    custom = [name for name in arities if isinstance(name, CustomOperator)]
    if not (nesting or arguments or dimensions):
        return None
    return StructureConstraints(nesting, arguments, dimensions, custom)


def _argument_sizes(name: str, sizes: object, arity: int) -> list[int]:
    each = list(sizes) if isinstance(sizes, list | tuple) else [sizes] * arity
    if len(each) != arity:
        raise InputError.about(
            "argument_sizes", f"has {len(each)} limits for {name}. It needs {arity}."
        )
    words = {None: MAX_TREE_NODES, "constant": check.CONSTANT_ONLY}
    what = f"An argument size of {name}, unless it is 'constant' or None,"
    return [
        words[size] if size in tuple(words) else check_int(what, size, 1, MAX_TREE_NODES)
        for size in each
    ]
