"""What one formula may be made of and look like: the user's settings, checked against the table."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from warpbreed.errors import InputError, one_of, whole_number
from warpbreed.expressions.custom_operators import own_of
from warpbreed.expressions.factoring import CannotWrite, power_of, quotient
from warpbreed.expressions.formula import (
    Column,
    Formula,
    Own,
    columns_of,
    renumbered,
    size,
    substituted,
)
from warpbreed.expressions.parsing import parsed
from warpbreed.expressions.rewriting import FROM_SIMPLIFYING, in_operators
from warpbreed.fitness.linear_scaling import SLOPE, WHOLE_LINE
from warpbreed.machine.operators import Operator
from warpbreed.spaces.trees.nodes import MOST_NODES
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.symbolic.constraints.structure import Rules, by_operator, rules_of
from warpbreed.symbolic.constraints.template import Template, read_template, written_out
from warpbreed.symbolic.constraints.units import dimensions_of
from warpbreed.symbolic.model import Problem
from warpbreed.symbolic.options import Settings
from warpbreed.symbolic.public_options import REPRESENTATIONS, TREES, Shape
from warpbreed.symbolic.search.sizing import tree_nodes
from warpbreed.text import shown

_MOST_COST, _MOST_GUESSES = 100, 200
_SEEDED_PRODUCTS = 3


@dataclass(frozen=True)
class Brief:
    operators: Sequence[Operator]
    max_size: int
    rules: Rules | None = None
    template: Template | None = None
    guesses: Sequence[Formula] = field(default_factory=list)
    representation: str = TREES

    @property
    def names(self) -> list[str]:
        return [operator.name for operator in self.operators]

    @property
    def costs(self) -> Mapping[str, int]:
        return {operator.name: operator.cost for operator in self.operators}

    @property
    def own(self) -> list[Own]:
        return own_of(self.operators) + ([self.template.name] if self.template else [])

    @property
    def free(self) -> int:
        """The form of linear scaling that a formula may have."""
        units = self.rules and self.rules.dimensions
        has_unit = units and units.target.any() and not units.frees_constants
        return (self.template.free if self.template else WHOLE_LINE) & (
            SLOPE if has_unit else WHOLE_LINE
        )

    @property
    def room(self) -> int:
        """The largest size of a tree with its scaling."""
        return self.template.room(self.max_size) if self.template else self.max_size

    def allows(self, formula: Formula) -> bool:
        return self.rules is None or self.rules.allow(written_out(formula))

    def of_columns(self, columns: Sequence[int]) -> "Brief":
        """For a search that sees only these, which are those of the template if there is one."""
        places = {old: new for new, old in enumerate(columns)} if self.guesses else {}
        guesses = [renumbered(guess, places) for guess in self.guesses]
        return replace(self, rules=self.rules and self.rules.of_columns(columns), guesses=guesses)

    @property
    def guessed_columns(self) -> set[int]:
        return {number for guess in self.guesses for number in columns_of(guess)}

    def space(self, scales: NDArray[Any]) -> TreeSpace:
        framing = self.template and self.template.framing(self.operators, scales)
        nodes = max(
            tree_nodes(self.room),
            min(self.room, 2 * len(self.template.holes) - 1 if self.template else 1),
        )
        return TreeSpace(self.operators, len(scales), nodes, True, framing)

    def first_genomes(self) -> list[Formula]:
        """Some that keep to the template or the units, which few random ones do."""
        if self.template:
            joins = [each.name for each in self.operators if each.arity == 2][:1]
            count = len(self.template.holes)
            return [(*joins * (count - 1), *[leaf] * count) for leaf in (1.0, Column(0))]
        units = self.rules and self.rules.dimensions
        return self._products(units.monomials()) if units else []

    def first_laws(self) -> list[Formula]:
        """Products that have the target's unit, times a function of one that has none."""
        units = self.rules and self.rules.dimensions
        if not units or self.template:
            return []
        groups = self._products([sign * each for each in units.groups() for sign in (1, -1)])
        return [
            ("*", *product, *function, "*", -0.1, *group)
            for product in self.first_genomes()[:_SEEDED_PRODUCTS]
            for group in groups
            for function in (("+", 1.0), ("exp",))
        ]

    def _products(self, all_powers: Sequence[NDArray[Any]]) -> list[Formula]:
        products = []
        for powers in all_powers:
            with contextlib.suppress(CannotWrite):
                above, below = (
                    [power_of((Column(k),), p, self.names) for k, p in enumerate(side) if p > 0]
                    for side in (powers.tolist(), (-powers).tolist())
                )
                products.append(quotient(above, below))
        return products


def brief_for(
    problem: Problem, output: int, settings: Settings, operators: Sequence[Operator]
) -> Brief:
    shape, max_size = (
        settings.shape or Shape(),
        whole_number("max_size", settings.max_size, 1, MOST_NODES),
    )
    costs = {
        name: whole_number(f"The cost of {name}", cost, 1, _MOST_COST)
        for name, cost in by_operator("costs", shape.costs, [o.name for o in operators]).items()
    }
    operators = [replace(each, cost=costs.get(each.name, each.cost)) for each in operators]
    template, own = None, own_of(operators)
    if shape.template is not None:
        if shape.guesses is not None:
            raise InputError("A template and guesses cannot be combined. Leave one out.")
        template = read_template(shape.template, problem.names, own)
        template.room(max_size)
        if len(template.holes) > 1 and all(each.arity != 2 for each in operators):
            raise InputError("A template with several functions needs + or * among the operators.")
    dimensions = dimensions_of(settings.units, problem, output) if settings.units else None
    rules = rules_of(shape, [*operators, *(template.operators if template else ())], dimensions)
    representation = one_of("representation", settings.representation, REPRESENTATIONS)
    brief = Brief(operators, max_size, rules, template, representation=representation)
    if template and rules:
        # A 0 suits any unit and any limit.
        columns = [(Column(number),) for number in template.columns]
        if not rules.allow(substituted(template.body, [*columns, *[(0.0,)] * len(template.holes)])):
            raise InputError(
                "The template breaks the limits on nesting or arguments, or has the wrong units. "
                "Change one or the other."
            )
    texts = [shape.guesses] if isinstance(shape.guesses, str) else shape.guesses or []
    if not isinstance(texts, list | tuple) or len(texts) > _MOST_GUESSES:
        raise InputError(f"guesses must be a list of at most {_MOST_GUESSES} formulas, as text.")
    return replace(brief, guesses=[_guess(text, problem.names, brief) for text in texts])


def _guess(text: str, columns: Sequence[str], brief: Brief) -> Formula:
    guess, names = parsed("The guess", text, columns, brief.own), brief.names
    used = {node for node in in_operators(guess, names) if isinstance(node, str)}
    if lacking := sorted(used - {*names, *FROM_SIMPLIFYING} | used & {"pow"} - set(names)):
        fault = f"uses {' and '.join(lacking)}. Add that to the operators"
    elif size(guess) > brief.max_size:
        fault = f"has size {size(guess)}. Raise max_size, which is {brief.max_size}"
    elif not brief.allows(guess):
        fault = "breaks the limits on nesting or arguments, or has the wrong units. Change it"
    else:
        return guess
    raise InputError(f"The guess {shown(text)} {fault}.")
