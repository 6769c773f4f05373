"""Checks limits on nesting, arguments and units, both for trees on a device and on the host.

A dimension is one number here: a fixed, irregular mix of its exponents of length, time and so on.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.elites import ScoredPopulation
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
from warpbreed.spaces.trees.space import TemplateExpander, TreeSpace
from warpbreed.spaces.trees.template import is_joined
from warpbreed.storage.state import State
from warpbreed.symbolic.scoring.base import TreeScorer

ANY, MISMATCH = 1e200, -1e200  # dimensions: one that matches all, and one for an error
CONSTANT_ONLY = 0  # as a limit on the size of an argument
# The relation that an operator requires between the dimensions of its arguments.
INDEPENDENT, ALL_EQUAL, DIMENSIONLESS, LAST_TWO_EQUAL, EXPONENT = range(5)
_TOLERANCE = 1e-6  # exponents are in float32


class ConstraintTables(NamedTuple):
    """The constraints as arrays, indexed by operator number. An unused table is empty."""

    nesting: Any  # rows of an outer operator, an inner one, and how deep that may nest in it
    arguments: Any  # for each operator: its size, and the size limit of each argument
    unit_rules: Any  # for each operator: its relation, and the power of each argument
    columns: Any  # their dimensions
    constant: float  # the dimension of a constant
    target: float


def satisfies(tree: Any, scratch: Any, tables: ConstraintTables) -> bool:
    for rule in range(len(tables.nesting)):
        if not _within_nesting_limit(tree, scratch, tables.nesting[rule]):
            return False
    if len(tables.arguments) and not _within_argument_limits(tree, scratch, tables.arguments):
        return False
    if len(tables.columns) == 0:
        return True
    return _unify(dimension(tree, scratch, tables), tables.target) != MISMATCH


def _within_nesting_limit(tree: Any, depths: Any, rule: Any) -> bool:
    for i in range(length_of(tree[0]) - 1, -1, -1):
        node, argument, depth = tree[i], i + 1, 0.0
        for _ in range(arity_of(node)):
            depth, argument = max(depth, depths[argument]), argument + length_of(tree[argument])
        if is_operator(node) and operator_of(node) == rule[0] and depth > rule[2]:
            return False
        depths[i] = depth + (is_operator(node) and operator_of(node) == rule[1])
    return True


def _within_argument_limits(tree: Any, sizes: Any, limits: Any) -> bool:
    for i in range(length_of(tree[0]) - 1, -1, -1):
        node, argument = tree[i], i + 1
        sizes[i] = limits[operator_of(node), 0] if is_operator(node) else 1
        for k in range(arity_of(node)):
            limit = limits[operator_of(node), 1 + k]
            if sizes[argument] > limit and not is_constant(tree[argument]):
                return False
            sizes[i], argument = sizes[i] + sizes[argument], argument + length_of(tree[argument])
    return True


def dimension(tree: Any, dims: Any, tables: ConstraintTables) -> float:
    """Infer the dimension of a tree, or return MISMATCH."""
    for i in range(length_of(tree[0]) - 1, -1, -1):
        node = tree[i]
        if is_operator(node):
            dims[i] = _call_dimension(tree, i, dims, tables.unit_rules[operator_of(node)])
            if dims[i] == MISMATCH:
                return MISMATCH
        elif is_column(node):
            dims[i] = tables.columns[column_of(node)]
        else:
            dims[i] = tables.constant if value_of(node) else ANY
    return dims[0]


def _call_dimension(tree: Any, i: int, dims: Any, rule: Any) -> float:
    relation, argument, second = rule[0], i + 1, i + 1 + length_of(tree[i + 1])
    if relation == EXPONENT and is_constant(tree[second]):
        return _raised(dims[argument], float(value_of(tree[second])))
    shared = 0.0 if relation == DIMENSIONLESS or relation == EXPONENT else ANY  # noqa: SIM109
    product = power = 0.0
    for k in range(arity_of(tree[i])):
        if relation == INDEPENDENT:
            factor = _raised(dims[argument], rule[1 + k])
            product = ANY if max(factor, product) == ANY else product + factor
        elif k or relation != LAST_TWO_EQUAL:
            shared, power = _unify(shared, dims[argument]), power + rule[1 + k]
        argument += length_of(tree[argument])
    if relation == INDEPENDENT:
        return product
    return MISMATCH if shared == MISMATCH else _raised(shared, power)


def _raised(base: float, power: float) -> float:
    return ANY if base == ANY and power else base * power


def _unify(a: float, b: float) -> float:
    if min(a, b) == MISMATCH:
        return MISMATCH
    return min(a, b) if max(a, b) == ANY or abs(a - b) < _TOLERANCE else MISMATCH


class ConstrainedScorer:
    """Wraps a scorer, and gives an infinite loss to each tree that breaks a constraint."""

    def __init__(
        self,
        device: Device,
        space: TreeSpace,
        scorer: TreeScorer,
        tables: ConstraintTables,
        batch: int,
    ) -> None:
        self._device, self._scorer, self.niches = device, scorer, scorer.niches
        self._tables = ConstraintTables(*map(device.upload, tables[:4]), *tables[4:])  # type: ignore[call-arg]
        self._expand = TemplateExpander(device, space, batch)
        self._holes = len(space.template.holes) if space.template else 1
        self._scratch = device.empty((batch, space.expanded_nodes), np.float64)
        self._is_rejected = device.zeros(batch, np.int32)

    def serialize(self, state: State) -> None:
        self._scorer.serialize(state)

    def score(self, batch: ScoredPopulation, in_time: Callable[[], bool]) -> bool:
        self._check(batch, is_scored=False)
        if finished := self._scorer.score(batch, in_time):
            self._check(batch, is_scored=True)  # fitting may have changed an exponent
        return finished

    def _check(self, batch: ScoredPopulation, is_scored: bool) -> None:
        arrays = self._expand(batch.genomes), self._scratch, self._is_rejected, self._tables
        items = range(len(batch.genomes))
        self._device.launch(_check, items, batch, *arrays, self._holes, is_scored)


def _check(
    item: int,
    batch: ScoredPopulation,
    expanded: Any,
    scratch: Any,
    is_rejected: Any,
    tables: ConstraintTables,
    holes: int,
    is_scored: int,
) -> None:
    tree = batch.genomes[item]
    is_valid = is_joined(tree, holes) and satisfies(expanded[item], scratch[item], tables)
    if not is_scored:
        is_rejected[item] = not is_valid
        if not is_valid:  # a lone column takes no time to score or fit
            tree[0] = column_node(0)
    elif is_rejected[item] or not is_valid:
        batch.losses[item] = math.inf
