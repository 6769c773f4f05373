"""Limits on nesting, on arguments and on units. The same code checks trees on a device and formulas
on the host.

A dimension is one number: a fixed, irregular mixture of its exponents of length, time and so on.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.common.elites import Population
from warpbreed.devices.base import Device
from warpbreed.spaces.trees.nodes import (
    arity_of,
    column_node,
    column_of,
    is_column,
    is_constant,
    is_operator,
    length_of,
    operator_of,
    value_of,
)
from warpbreed.spaces.trees.space import Filler, TreeSpace
from warpbreed.spaces.trees.template import is_joined
from warpbreed.storage.state import State
from warpbreed.symbolic.scoring.base import TreeProblem

ANY, CLASH = 1e200, -1e200  # as dimensions: it suits every other, or it has none
ONLY_A_CONSTANT = 0  # as the most nodes of an argument
# Which arguments of an operator must have one dimension.
UNTIED, ALL_ALIKE, ALL_PURE, LAST_TWO_ALIKE, EXPONENT = range(5)
_SAME = 1e-6  # exponents are in float32


class RuleTables(NamedTuple):
    """Operators go by their numbers. A table that is not needed is empty."""

    nesting: Any  # rows of an outer operator, an inner one, and how deep that may nest in it
    arguments: Any  # for each operator: its size, and the most nodes of each argument
    powers: Any  # for each operator: its tie, and the power of each argument in its dimension
    columns: Any  # their dimensions
    constant: float  # the dimension of one
    target: float


def obeys(tree: Any, scratch: Any, rules: RuleTables) -> bool:
    for rule in range(len(rules.nesting)):
        if not _nests_rightly(tree, scratch, rules.nesting[rule]):
            return False
    if len(rules.arguments) and not _has_small_arguments(tree, scratch, rules.arguments):
        return False
    return (
        len(rules.columns) == 0 or _common(dimension(tree, scratch, rules), rules.target) != CLASH
    )


def _nests_rightly(tree: Any, depths: Any, rule: Any) -> bool:
    for at in range(length_of(tree[0]) - 1, -1, -1):
        node, argument, depth = tree[at], at + 1, 0.0
        for _ in range(arity_of(node)):
            depth, argument = max(depth, depths[argument]), argument + length_of(tree[argument])
        if is_operator(node) and operator_of(node) == rule[0] and depth > rule[2]:
            return False
        depths[at] = depth + (is_operator(node) and operator_of(node) == rule[1])
    return True


def _has_small_arguments(tree: Any, sizes: Any, limits: Any) -> bool:
    for at in range(length_of(tree[0]) - 1, -1, -1):
        node, argument = tree[at], at + 1
        sizes[at] = limits[operator_of(node), 0] if is_operator(node) else 1
        for place in range(arity_of(node)):
            most = limits[operator_of(node), 1 + place]
            if sizes[argument] > most and not is_constant(tree[argument]):
                return False
            sizes[at], argument = sizes[at] + sizes[argument], argument + length_of(tree[argument])
    return True


def dimension(tree: Any, found: Any, rules: RuleTables) -> float:
    for at in range(length_of(tree[0]) - 1, -1, -1):
        node = tree[at]
        if is_operator(node):
            found[at] = _of_call(tree, at, found, rules.powers[operator_of(node)])
            if found[at] == CLASH:
                return CLASH
        elif is_column(node):
            found[at] = rules.columns[column_of(node)]
        else:
            found[at] = rules.constant if value_of(node) else ANY
    return found[0]


def _of_call(tree: Any, at: int, found: Any, powers: Any) -> float:
    tie, argument, second = powers[0], at + 1, at + 1 + length_of(tree[at + 1])
    if tie == EXPONENT and is_constant(tree[second]):
        return _raised(found[argument], float(value_of(tree[second])))
    shared = 0.0 if tie == ALL_PURE or tie == EXPONENT else ANY  # noqa: SIM109
    product = power = 0.0
    for place in range(arity_of(tree[at])):
        if tie == UNTIED:
            factor = _raised(found[argument], powers[1 + place])
            product = ANY if max(factor, product) == ANY else product + factor
        elif place or tie != LAST_TWO_ALIKE:
            shared, power = _common(shared, found[argument]), power + powers[1 + place]
        argument += length_of(tree[argument])
    return product if tie == UNTIED else CLASH if shared == CLASH else _raised(shared, power)


def _raised(base: float, power: float) -> float:
    return ANY if base == ANY and power else base * power


def _common(a: float, b: float) -> float:
    if min(a, b) == CLASH:
        return CLASH
    return min(a, b) if max(a, b) == ANY or abs(a - b) < _SAME else CLASH


class Policed:
    """A problem in which a tree that breaks a rule scores worst."""

    def __init__(
        self, device: Device, space: TreeSpace, problem: TreeProblem, rules: RuleTables, batch: int
    ) -> None:
        self._device, self._problem, self.niches = device, problem, problem.niches
        self._rules = RuleTables(*map(device.upload, rules[:4]), *rules[4:])  # type: ignore[call-arg]
        self._filled, self._holes = Filler(device, space, batch), 1
        if space.frame:
            self._holes = len(space.frame.holes)
        self._scratch = device.empty((batch, space.filled_nodes), np.float64)
        self._is_weeded = device.zeros(batch, np.int32)

    def keep(self, state: State) -> None:
        self._problem.keep(state)

    def score(self, batch: Population, in_time: Callable[[], bool]) -> bool:
        self._check(batch, is_scored=False)
        if finished := self._problem.score(batch, in_time):
            self._check(batch, is_scored=True)  # fitting may have changed an exponent
        return finished

    def _check(self, batch: Population, is_scored: bool) -> None:
        tools = self._filled(batch.genomes), self._scratch, self._is_weeded, self._rules
        self._device.launch(
            _check, range(len(batch.genomes)), batch, *tools, self._holes, is_scored
        )


def _check(
    item: int,
    batch: Population,
    filled: Any,
    scratch: Any,
    is_weeded: Any,
    rules: RuleTables,
    holes: int,
    is_scored: int,
) -> None:
    tree = batch.genomes[item]
    is_right = is_joined(tree, holes) and obeys(filled[item], scratch[item], rules)
    if not is_scored:
        is_weeded[item] = not is_right
        if not is_right:  # a lone column takes no time to score or fit
            tree[0] = column_node(0)
    elif is_weeded[item] or not is_right:
        batch.losses[item] = math.inf
