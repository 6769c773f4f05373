"""What scores trees.

Runs trees on fitness cases, and adds up an ending's terms.

A tree's size as printed, and its niche, which goes by its complexity.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.common.elites import Population
from warpbreed.devices.base import Array, Device
from warpbreed.fitness.linear_scaling import WHOLE_LINE
from warpbreed.machine.cases import Cases
from warpbreed.machine.emitter import Design
from warpbreed.machine.epilogues import Ending
from warpbreed.machine.evaluator import Evaluator
from warpbreed.machine.tapes import tape_bytes
from warpbreed.spaces.trees.nodes import is_constant, is_operator, length_of, operator_of
from warpbreed.spaces.trees.space import TreeLowerer, TreeSpace
from warpbreed.storage.state import State


class TreeProblem(Protocol):
    niches: int

    def score(self, batch: Population, in_time: Callable[[], bool]) -> bool:
        """Write losses and niches, or return False once not `in_time`. It may change the trees."""

    def keep(self, state: State) -> None: ...


class TreeSums:
    """In float32, for up to `batch` trees at a time."""

    def __init__(
        self,
        device: Device,
        space: TreeSpace,
        ending: Ending,
        cases: Cases,
        batch: int,
        given: Array = None,
    ) -> None:
        self._lowerer = TreeLowerer(device, space, batch)
        design = Design(space.instructions, ending, np.dtype(np.float32))
        self._evaluator = Evaluator(device, design, cases, batch, given)
        self.sums, self.pivots = self._evaluator.results, self._evaluator.pivots

    def run(self, trees: Array, in_time: Callable[[], bool] = lambda: True) -> bool:
        self._lowerer.lower(trees)
        return self.run_again(len(trees), in_time)

    def run_again(self, count: int, in_time: Callable[[], bool]) -> bool:
        """The same trees, with what the ending is given now."""
        return self._evaluator.run(self._lowerer.tapes, count, in_time)


def summing_bytes(space: TreeSpace, ending: Ending) -> int:
    """The memory that each tree of a batch needs."""
    filled = 4 * space.filled_nodes if space.frame else 0
    return tape_bytes(space.filled_nodes) + filled + 8 * ending.sums + 4 * max(ending.given, 1)


CONSTANT_COST = 2  # against 1 for a column
_EXACT_NICHES = 200  # beyond, a niche holds complexities within 2% of each other


class Sizes(NamedTuple):
    most: int
    free: int  # the form of linear scaling that a formula may have
    operators: Any  # the size and the cost of each
    niches: Any  # for each complexity


def sizes_on(device: Device, space: TreeSpace, most: int, free: int = WHOLE_LINE) -> Sizes:
    operators = np.array([(each.size, each.cost) for each in space.operators], np.int32)
    return Sizes(most, free, device.upload(operators), device.upload(_niches(space)))


def niche_count(space: TreeSpace) -> int:
    return int(_niches(space)[-1]) + 1


def _niches(space: TreeSpace) -> NDArray[np.int32]:
    """The last is for all trees that are more complex still."""
    dearest = max(2, *(operator.cost for operator in space.operators))
    costs = np.arange(space.genes * 3 // 2 + 3 * (dearest - 1)).clip(1)
    coarse = _EXACT_NICHES + np.ceil(np.log(costs / _EXACT_NICHES) / 0.02)
    return (np.where(costs <= _EXACT_NICHES, costs, coarse) - 1).astype(np.int32)


def size_and_niche(tree: Any, sizes: Sizes) -> tuple[int, int]:
    size = cost = 0
    for at in range(length_of(tree[0])):
        node = tree[at]
        if is_operator(node):
            size += sizes.operators[operator_of(node), 0]
            cost += sizes.operators[operator_of(node), 1]
        else:
            size, cost = size + 1, cost + (CONSTANT_COST if is_constant(node) else 1)
    return size, sizes.niches[min(cost, len(sizes.niches) - 1)]
