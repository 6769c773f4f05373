"""The space of expression trees over some operators and columns."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Array, Device
from warpbreed.errors import InputError
from warpbreed.machine.instructions import InstructionSet
from warpbreed.machine.operators import Operator
from warpbreed.machine.tapes import empty_tapes
from warpbreed.spaces.base import Variation
from warpbreed.spaces.constants import Constants
from warpbreed.spaces.dag import Listing, Steps
from warpbreed.spaces.trees import dag
from warpbreed.spaces.trees.initialization import TreeRules, create
from warpbreed.spaces.trees.lowering import lower
from warpbreed.spaces.trees.nodes import (
    column_of,
    is_column,
    is_operator,
    operator_fields,
    operator_node,
    operator_of,
)
from warpbreed.spaces.trees.template import Frame, Framing, fill
from warpbreed.spaces.trees.variation import cross, leave_alone, mutate

_DEEPEST_FIRST_TREE = 6
_CHECKED_NODES = 1 << 16  # at a time, so that they stay in the cache


class TreeSpace:
    dtype: np.dtype[Any] = np.dtype(np.int32)
    variation = Variation(create, cross, mutate, leave_alone)

    def __init__(
        self,
        operators: Sequence[Operator],
        columns: int,
        most_nodes: int,
        is_fitted: bool = False,
        framing: Framing | None = None,
        constants: Constants = Constants(),  # noqa: B008
    ) -> None:
        self._constants = constants
        self._is_fitted, self.frame = is_fitted, framing and framing.frame
        self.operators, self.columns, self.genes = tuple(operators), columns, most_nodes
        self.filled_nodes = most_nodes
        if framing:
            self.filled_nodes = most_nodes * framing.repeats + len(framing.frame.nodes)
        further = framing.operators if framing else ()
        self.instructions = InstructionSet([*operators, *further], self.filled_nodes)
        self.most_operations = self.most_instructions = self.filled_nodes
        self.most_values = columns + most_nodes

    def with_gene_probability(self, probability: float | None) -> "TreeSpace":
        if probability is not None:
            raise InputError(
                "A tree has no genes that mutate one by one. Leave gene_probability out."
            )
        return self

    def lowerer(self, device: Device, batch: int, has_words: bool) -> "TreeLowerer":
        return TreeLowerer(device, self, batch)

    def list_steps(self, genome: Any, numbers: Any, into: Listing) -> int:
        return dag.list_steps(genome, numbers, self.columns, into)

    def genome_of(self, program: Steps) -> NDArray[Any] | None:
        tree = dag.written(program, self.operators, self.genes)
        return tree if tree is not None and self.holds(tree[None]) else None

    def rules(self, device: Device) -> TreeRules:
        arities = np.array([operator.arity for operator in self.operators], np.int32)
        first_depth = min(_DEEPEST_FIRST_TREE, self.genes.bit_length())
        names = [operator.name for operator in self.operators]
        can_graft = self._is_fitted and {"+", "*"} <= set(names)
        plus, times = (names.index(name) if can_graft else -1 for name in "+*")
        repeats = [3 if operator.cost == 1 else 1 for operator in self.operators]
        menu = np.repeat(np.arange(len(names), dtype=np.int32), repeats)
        tables = device.upload(arities), device.upload(menu)
        return TreeRules(*tables, self.columns, first_depth, plus, times, self._constants)

    def holds(self, genomes: NDArray[Any]) -> bool:
        arities = np.full(128, -1, np.int8)
        arities[: len(self.operators)] = [operator.arity for operator in self.operators]
        step = _CHECKED_NODES // self.genes + 1
        parts = (genomes[first : first + step] for first in range(0, len(genomes), step))
        return all(self._are_trees(part, arities) for part in parts)

    def _are_trees(self, rows: Any, arities: NDArray[Any]) -> bool:
        is_branch, places = is_operator(rows), np.arange(self.genes, dtype=np.int32)
        lengths, counts = operator_fields(np.where(is_branch, rows, operator_node(0, 0, 1)))
        ends = places + np.ones_like(rows)
        for argument in range(3):
            ends += (counts > argument) * np.take_along_axis(lengths, ends.clip(max=places[-1]), 1)
        is_right = (ends == places + lengths) & (ends <= lengths[:, :1]) & (ends <= self.genes)
        is_right &= ~is_branch | (arities[operator_of(rows)] == counts)
        is_right &= ~is_column(rows) | (column_of(rows) < self.columns)
        return bool(np.all(is_right | (places >= lengths[:, :1].clip(1))))


class Filler:
    """Puts up to `batch` trees at a time into their frame, if the space has one."""

    def __init__(self, device: Device, space: TreeSpace, batch: int) -> None:
        self._device, self._frame = device, space.frame
        if space.frame:
            nodes, holes, columns = space.frame
            self._frame = Frame(device.upload(nodes), device.upload(holes), columns)
            self._filled = device.zeros((batch, space.filled_nodes), space.dtype)

    def __call__(self, trees: Array) -> Array:
        if self._frame is None:
            return trees
        self._device.launch(fill, range(len(trees)), trees, self._frame, self._filled)
        return self._filled


class TreeLowerer:
    """Lowers up to `batch` trees at a time, into `tapes`."""

    def __init__(self, device: Device, space: TreeSpace, batch: int) -> None:
        self._device, self._filled = device, Filler(device, space, batch)
        self._opcodes = device.upload(space.instructions.opcodes)
        self.tapes = empty_tapes(device, batch, space.filled_nodes)
        self.counts = device.empty(batch, np.int32)

    def lower(self, trees: Array) -> None:
        filled = self._filled(trees)
        self._device.launch(lower, range(len(trees)), filled, self._opcodes, self.tapes)

    def bind(self, trees: Array) -> Callable[[], None]:
        """For trees without a frame. It also writes their `counts` of operations."""
        lowering = self._device.bind(lower, trees, self._opcodes, self.tapes, work=500)
        counting = self._device.bind(dag.count_operations, trees, self.counts)

        def run() -> None:
            lowering(range(len(trees)))
            counting(range(len(trees)))

        return run
