"""The `Formula` type, a tuple of nodes in prefix order, and the basic operations on it.

A formula is in the user's units, or else in search units: then it sees each column divided by that
column's scale, as the trees on a device do.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.library_calls import library_call
from warpbreed.machine.operators import OPERATORS, Operator
from warpbreed.machine.reference import NUMPY
from warpbreed.spaces.dag import Argument, Dag, DagBuilder
from warpbreed.spaces.dag import Column as Column
from warpbreed.spaces.trees import nodes
from warpbreed.spaces.trees.dag import dag_to_tree

_CHUNK_ROWS = 16_384  # keeps a formula's intermediate values in the cache

T = TypeVar("T")


Node = str | Column | float  # an operator's name, a column or a constant
Formula = tuple[Node, ...]


class CustomOperator(str):
    """The name of a user-defined operator, with its definition attached.

    A formula that holds the name therefore holds the definition too, and no registry is needed.
    """

    arity: int
    body: Formula  # column k stands for argument k
    operator: Operator

    def __new__(cls, name: str, arity: int, body: Formula, size: int = 1) -> "CustomOperator":
        custom = super().__new__(cls, name)
        custom.arity, custom.body = arity, body
        text = f"{name}({', '.join(['{}'] * arity)})"
        custom.operator = Operator(custom, custom._define, text, size=size)
        return custom

    def __reduce__(self) -> tuple[Any, ...]:
        return CustomOperator, (str(self), self.arity, self.body, self.operator.size)

    def _define(self, m: Any, *arguments: Any) -> Any:
        known: dict[Any, Any] = {}  # a part that the body repeats is computed once
        has_library = getattr(type(m), "has_library", False)

        def leaf(node: Column | float) -> Any:
            if node not in known:
                known[node] = (
                    arguments[node.number] if isinstance(node, Column) else m.constant(node)
                )
            return node

        def apply(operator: Operator, keys: list[Any]) -> Any:
            if (key := (operator.name, *keys)) in known:
                return key
            if has_library and (call := library_call(key)):
                factor, name, parts = call
                value = getattr(m, name)(*(known[each] for each in parts))
                known[key] = value if factor == 1 else factor * value
            else:
                known[key] = operator.define(m, *(known[each] for each in keys))
            return key

        return known[fold(self.body, leaf, apply)]


def operator_named(name: str) -> Operator:
    return name.operator if isinstance(name, CustomOperator) else OPERATORS[name]


def compose(operator: Operator, arguments: Sequence[Formula]) -> Formula:
    """The formula that applies an operator to these arguments."""
    return (operator.name, *(node for argument in arguments for node in argument))


def substitute_columns(formula: Formula, columns: Sequence[Formula]) -> Formula:
    """Replace column k with the formula `columns[k]`."""
    parts = (columns[node.number] if isinstance(node, Column) else (node,) for node in formula)
    return tuple(node for part in parts for node in part)


def arguments_of(formula: Formula, count: int | None = None) -> list[Formula]:
    """Split off the root's arguments, or else the first `count` consecutive formulas."""
    parts: list[Formula] = []
    start = int(count is None)
    for _ in range(arity(formula[0]) if count is None else count):
        end, pending = start, 1
        while pending:
            pending, end = pending + arity(formula[end]) - 1, end + 1
        parts, start = [*parts, formula[start:end]], end
    return parts


def arity(node: Node) -> int:
    return operator_named(node).arity if isinstance(node, str) else 0


def fold(
    formula: Formula, leaf: Callable[[Column | float], T], apply: Callable[[Operator, list[T]], T]
) -> T:
    """Combine values from the leaves up. No recursion: a formula may be thousands of nodes deep."""
    values: list[T] = []
    for node in reversed(formula):
        if isinstance(node, str):
            operator = operator_named(node)
            values.append(apply(operator, [values.pop() for _ in range(operator.arity)]))
        else:
            values.append(leaf(node))
    (value,) = values
    return value


def decode(tree: NDArray[np.int32], operators: Sequence[Operator]) -> Formula:
    """Convert a tree, as a device stores it, to a formula."""

    def decoded(node: int) -> Node:
        if nodes.is_operator(node):
            return operators[nodes.operator_of(node)].name
        if nodes.is_column(node):
            return Column(nodes.column_of(node))
        return float(nodes.value_of(node))

    return tuple(map(decoded, tree[: nodes.length_of(int(tree[0]))].tolist()))


def to_dag(formula: Formula) -> Dag:
    builder = DagBuilder()

    def leaf(node: Column | float) -> Argument:
        return node if isinstance(node, Column) else float(node)

    return builder.finish([fold(formula, leaf, builder.apply)])


def encode(formula: Formula, operators: Sequence[Operator], genes: int) -> NDArray[np.int32] | None:
    """Convert to a device tree. None if it is too long, or an operator or constant does not fit."""
    return dag_to_tree(to_dag(formula), operators, genes) if len(formula) <= genes else None


def exponent_indexes(formula: Formula) -> list[int]:
    """The index at which the second argument of each `pow` starts."""
    indexes: list[int] = []
    ends: list[int] = []  # the ends of the subtrees that wait for their operator
    for i in reversed(range(len(formula))):
        node = formula[i]
        arguments = [ends.pop() for _ in range(arity(node))]
        indexes += arguments[:1] if node == "pow" else []
        ends.append(arguments[-1] if arguments else i + 1)
    return indexes


def size(formula: Formula) -> int:
    """Count the operators, columns and numbers as printed."""
    return sum(operator_named(node).size if isinstance(node, str) else 1 for node in formula)


def complexity(formula: Formula, costs: Mapping[str, int]) -> int:
    """The sum of the nodes' costs. A constant exponent counts as part of its operator."""
    exponents = sum(isinstance(formula[i], float) for i in exponent_indexes(formula))
    each = (costs.get(n, operator_named(n).cost) if isinstance(n, str) else 1 for n in formula)
    return sum(each) - exponents


def columns_of(formula: Formula) -> list[int]:
    return sorted({node.number for node in formula if isinstance(node, Column)})


def renumber_columns(formula: Formula, numbers: Sequence[int] | Mapping[int, int]) -> Formula:
    return tuple(Column(numbers[n.number]) if isinstance(n, Column) else n for n in formula)


def form_of(formula: Formula) -> Formula:
    """The formula with all constants 0, which is equal for formulas that differ only in those."""
    return tuple(0.0 if isinstance(node, float) else node for node in formula)


def round_constants(formula: Formula, digits: int) -> Formula:
    return tuple(float(f"{n:.{digits}g}") if isinstance(n, float) else n for n in formula)


def evaluate_columns(formula: Formula, column: Callable[[int], Any]) -> Any:
    """Evaluate in float64, with `column(k)` giving the values of column k."""
    return fold(
        formula,
        lambda leaf: np.float64(column(leaf.number) if isinstance(leaf, Column) else leaf),
        lambda operator, arguments: operator.define(NUMPY, *arguments),
    )


def evaluate(formula: Formula, features: NDArray[Any]) -> NDArray[np.float64]:
    """Return the formula's value on every row, in float64."""
    values = np.empty(len(features))
    with np.errstate(all="ignore"):
        for first in range(0, len(features), _CHUNK_ROWS):
            rows = slice(first, first + _CHUNK_ROWS)
            values[rows] = evaluate_columns(formula, features[rows].T.__getitem__)
    return values
