"""What tree scorers share: their protocol, the evaluation of trees, and sizes and niches.

A tree's niche follows from its complexity, and the search keeps the best tree of each niche.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.elites import ScoredPopulation
from warpbreed.devices.base import Array, Device
from warpbreed.machine.cases import Cases
from warpbreed.machine.emitter import InterpreterSpec
from warpbreed.machine.epilogues import Epilogue
from warpbreed.machine.evaluator import Evaluator
from warpbreed.machine.operators import OPERATORS
from warpbreed.machine.tapes import tape_bytes
from warpbreed.spaces.trees.nodes import is_constant, is_operator, length_of, operator_of
from warpbreed.spaces.trees.space import TreeLowerer, TreeSpace
from warpbreed.storage.state import State

CONSTANT_COST = 2  # against 1 for a column
WAVES = ("sin", "cos")
# The prior costs of a function within a function, and of a wave, as far as a kernel can tell them.
NESTED_NATS, _WAVE_NATS = 2.5, 3.0
_ALGEBRAIC = (
    "+",
    "-",
    "*",
    "/",
    "neg",
    "square",
    "sqrt",
    "pow",
    "abs",
    "min",
    "max",
    "greater",
    "if",
)
_MAX_PRIOR_EXPONENT = 5.0
_EXACT_NICHES = 200  # beyond, a niche holds complexities within 2% of each other


class TreeScorer(Protocol):
    """Computes the loss and the niche of each tree of a batch, on a device."""

    niches: int

    def score(self, batch: ScoredPopulation, in_time: Callable[[], bool]) -> bool:
        """Write losses and niches, or return False once not `in_time`. The trees may change."""

    def serialize(self, state: State) -> None: ...


class TreeSums:
    """Evaluates up to `batch` trees in float32, and sums an epilogue's terms over the cases."""

    def __init__(
        self,
        device: Device,
        space: TreeSpace,
        epilogue: Epilogue,
        cases: Cases,
        batch: int,
        parameters: Array = None,
    ) -> None:
        self._lowerer = TreeLowerer(device, space, batch)
        spec = InterpreterSpec(space.instructions, epilogue, np.dtype(np.float32))
        self._evaluator = Evaluator(device, spec, cases, batch, parameters)
        self.sums, self.pivots = self._evaluator.results, self._evaluator.pivots

    def run(self, trees: Array, in_time: Callable[[], bool] = lambda: True) -> bool:
        self._lowerer.lower(trees)
        return self.rerun(len(trees), in_time)

    def rerun(self, count: int, in_time: Callable[[], bool]) -> bool:
        """Evaluate the same trees again, with the epilogue's current parameters."""
        return self._evaluator.run(self._lowerer.tapes, count, in_time)

    @staticmethod
    def bytes_per_tree(space: TreeSpace, epilogue: Epilogue) -> int:
        expanded = 4 * space.expanded_nodes if space.template else 0
        terms = 8 * epilogue.sums + 4 * max(epilogue.parameters, 1)
        return tape_bytes(space.expanded_nodes) + expanded + terms


class SizeLimits(NamedTuple):
    """What a kernel needs to find a tree's size and niche, and the scaling that it has room for."""

    max_size: int
    scaling_form: int  # which of a slope and an intercept a formula may have
    operators: Any  # the size and the cost of each, and whether it is transcendental, or a wave
    niches: Any  # for each complexity
    per_nat: float  # a nat of prior cost raises the logarithm of the loss by this much

    @classmethod
    def on(
        cls,
        device: Device,
        space: TreeSpace,
        max_size: int,
        scaling_form: int,
        per_nat: float = 0.0,
    ) -> Self:
        rows = [
            (o.size, o.cost, is_transcendental(o.name), o.name in WAVES) for o in space.operators
        ]
        tables = device.upload(np.array(rows, np.int32)), device.upload(_niches(space))
        return cls(max_size, scaling_form, *tables, per_nat)


def is_transcendental(name: str) -> bool:
    """A user's own operator is not, as nothing says that it is unlikely within another."""
    return name in OPERATORS and name not in _ALGEBRAIC


def niche_count(space: TreeSpace) -> int:
    return int(_niches(space)[-1]) + 1


def _niches(space: TreeSpace) -> NDArray[np.int32]:
    """The niche of each complexity. The last one also holds all more complex trees."""
    max_cost = max(2, *(operator.cost for operator in space.operators))
    costs = np.arange(space.genes * 3 // 2 + 3 * (max_cost - 1)).clip(1)
    coarse = _EXACT_NICHES + np.ceil(np.log(costs / _EXACT_NICHES) / 0.02)
    return (np.where(costs <= _EXACT_NICHES, costs, coarse) - 1).astype(np.int32)


def size_and_niche(tree: Any, limits: SizeLimits) -> tuple[int, int]:
    size = cost = 0
    for i in range(length_of(tree[0])):
        node = tree[i]
        if is_operator(node):
            size += limits.operators[operator_of(node), 0]
            cost += limits.operators[operator_of(node), 1]
        else:
            size, cost = size + 1, cost + (CONSTANT_COST if is_constant(node) else 1)
    return size, limits.niches[min(cost, len(limits.niches) - 1)]


def prior_factor(tree: Any, limits: SizeLimits) -> float:
    """The factor on a tree's loss for the prior cost of its waves and nested functions."""
    nats, function_end, wave_end = 0.0, 0, 0
    for i in range(length_of(tree[0])):
        node = tree[i]
        if is_operator(node) and limits.operators[operator_of(node), 2]:
            is_wave = limits.operators[operator_of(node), 3] != 0
            if i < function_end:
                nats += 2 * NESTED_NATS if is_wave or i < wave_end else NESTED_NATS
            function_end = max(function_end, i + length_of(node))
            if is_wave:
                nats, wave_end = nats + _WAVE_NATS, max(wave_end, i + length_of(node))
    return math.exp(min(nats * limits.per_nat, _MAX_PRIOR_EXPONENT))
