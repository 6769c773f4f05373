"""A formula with unknown functions in it.

On the host it is one operator, whose arguments are those functions and then the columns that it
names. So simplifying and polishing reach into the functions, and leave the rest alone.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.expressions.formula import (
    Column,
    Formula,
    Own,
    arguments_of,
    arity,
    columns_of,
    encode,
    operator_named,
    renumbered,
    size,
    substituted,
)
from warpbreed.expressions.parsing import parsed
from warpbreed.expressions.rewriting import in_search_units
from warpbreed.expressions.tracing import Term, Unwritable
from warpbreed.fitness.linear_scaling import INTERCEPT, SLOPE
from warpbreed.machine.autodiff import TAG_MASK
from warpbreed.machine.operators import Operator
from warpbreed.spaces.trees.nodes import is_constant
from warpbreed.spaces.trees.template import Frame, Framing
from warpbreed.text import shown

MOST_HOLES, _MOST_NODES = 8, 400


class Template(NamedTuple):
    columns: list[int]  # of the table. In the rest, a column is a place in this list
    body: Formula  # the holes are the columns past those
    holes: list[list[int]]  # the columns that each may use

    @property
    def operators(self) -> list[Operator]:
        names = dict.fromkeys(node for node in self.body if isinstance(node, str))
        return list(map(operator_named, names))

    @property
    def repeats(self) -> int:
        return max(self.body.count(Column(len(self.columns) + k)) for k in range(len(self.holes)))

    @property
    def name(self) -> Own:
        count = len(self.columns) + len(self.holes)
        return Own("<template>", count, self.body, size(self.body) - count)

    def room(self, max_size: int) -> int:
        """The largest size of a genome."""
        spare = max_size - size(self.body)
        if spare < 0:
            raise InputError(f"max_size is {max_size}, but the template needs {size(self.body)}.")
        return spare // self.repeats + 2 * len(self.holes) - 1

    def framing(self, operators: Sequence[Operator], scales: NDArray[Any]) -> Framing:
        body = in_search_units(self.body, np.append(scales, [1.0] * len(self.holes)))
        names = [operator.name for operator in operators]
        wanted = dict.fromkeys(node for node in body if isinstance(node, str) and node not in names)
        further = tuple(map(operator_named, wanted))
        nodes = encode(body, [*operators, *further], len(body))
        if nodes is None:
            raise InputError("The template or a column of it is over 1e38. Use other units.")
        nodes[list(map(is_constant, nodes))] &= ~TAG_MASK  # or they would be fitted
        holes = np.zeros((len(self.holes), 1 + len(self.columns)), np.int32)
        for row, columns in zip(holes, self.holes, strict=True):
            row[: 1 + len(columns)] = len(columns), *columns
        return Framing(Frame(nodes, holes, len(self.columns)), further, self.repeats)

    def formula_of(self, genome: Formula, scales: NDArray[Any]) -> Formula:
        """As `frame.fill` reads it."""
        count = len(self.holes)
        assert all(arity(node) == 2 for node in genome[: count - 1])
        holes = (
            substituted(
                part, [(Column(own[k % len(own)]) if own else 1.0,) for k in range(len(scales))]
            )
            for part, own in zip(arguments_of(genome[count - 1 :], count), self.holes, strict=True)
        )
        columns = in_search_units(tuple(map(Column, range(len(self.columns)))), scales)
        return (self.name, *columns, *(node for hole in holes for node in hole))

    @property
    def free(self) -> int:
        """The form of linear scaling that the holes can take in."""
        return sum(part for part in (SLOPE, INTERCEPT) if self._takers(self.body, part))

    def scaled(self, formula: Formula, slope: float | None, intercept: float | None) -> Formula:
        arguments = arguments_of(formula)
        if slope is not None:
            for at in self._takers(self.body, SLOPE):
                arguments[at] = ("*", slope, *arguments[at])
        if intercept is not None:
            for at in self._takers(self.body, INTERCEPT):
                arguments[at] = ("+", *arguments[at], intercept)
        return (formula[0], *(node for argument in arguments for node in argument))

    def _takers(self, part: Formula, change: int) -> list[int]:
        """The holes to multiply, or the one to add to, so as to do that to this part."""
        root = part[0]
        if isinstance(root, Column):
            return [root.number] * (root.number >= len(self.columns) and self.body.count(root) == 1)
        if root not in ("+", "-", "*", "/", "neg"):
            return []
        first, *others = (self._takers(each, change) for each in arguments_of(part))
        if change == INTERCEPT:
            return first or others[0] if root == "+" else first * (root == "-")
        if root in ("+", "-"):
            return first + others[0] if first and others[0] else []
        return first or (others[0] if root == "*" else [])


def written_out(formula: Formula) -> Formula:
    """With its template, if it has one, as plain operators."""
    root = formula[0]
    if isinstance(root, Own) and root == "<template>":
        return substituted(root.body, arguments_of(formula))
    return formula


def read_template(text: str, names: Sequence[str], own: Sequence[Own]) -> Template:
    holes: dict[str, list[int]] = {}

    def hole(name: str, arguments: list[Term]) -> Term:
        roots = [argument.formula[0] for argument in arguments]
        columns = [root.number for root in roots if isinstance(root, Column)]
        if len(columns) < len(roots) or max(columns, default=0) >= len(names):
            raise Unwritable(f"the arguments of the unknown function {name} must be columns")
        if holes.setdefault(name, columns) != columns:
            raise Unwritable(f"{name} has two lists of arguments. Give each a name of its own")
        return Term((Column(len(names) + list(holes).index(name)),))

    body = parsed("The template", text, names, own, hole)
    if not 0 < len(holes) <= MOST_HOLES or len(body) > _MOST_NODES:
        raise InputError(
            f"The template {shown(text)} needs 1 to {MOST_HOLES} unknown functions, such as f(x), "
            f"and at most {_MOST_NODES} nodes. A whole formula can be a guess."
        )
    named = {*columns_of(body), *(column for columns in holes.values() for column in columns)}
    columns = [number for number in sorted(named) if number < len(names)] or [0]
    places = {old: new for new, old in enumerate([*columns, *range(len(names), max(named) + 1)])}
    own_columns = [[places[column] for column in dict.fromkeys(each)] for each in holes.values()]
    return Template(columns, renumbered(body, places), own_columns)
