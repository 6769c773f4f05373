"""The space of linear or Cartesian programs over some operators and inputs."""

import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Array, Device
from warpbreed.machine.instructions import RegisterInstructions
from warpbreed.machine.operators import Operator
from warpbreed.machine.tapes import empty_tapes
from warpbreed.spaces.base import Variation
from warpbreed.spaces.constants import Constants
from warpbreed.spaces.dag import Dag, DagArrays
from warpbreed.spaces.graphs import dag, lowering
from warpbreed.spaces.graphs.genes import GraphLayout, gene_of, leaf_count, reachable
from warpbreed.spaces.graphs.variation import GraphParams, create, cross, mask_mutation, mutate

_LEAF_RATES = 0.5, 0.3  # of new sources, in a linear and in a Cartesian program
_MASK_MUTATIONS = 2.0, 0.0  # expected in a genome, by default


class GraphSpace:
    """The `Space` of Cartesian programs, or of linear ones if it has `registers`."""

    dtype: np.dtype[Any] = np.dtype(np.float32)
    variation = Variation(create, cross, mutate, mask_mutation)

    def __init__(
        self,
        operators: Sequence[Operator],
        inputs: int,
        outputs: int,
        nodes: int,
        constants: Constants,
        registers: int = 0,
        levels_back: int | None = None,
    ) -> None:
        self.operators, self._constants = tuple(operators), constants
        arities = np.array([operator.arity for operator in operators], np.int32)
        max_arity, step = int(arities.max()), 2 if constants.fraction else 1
        width = 1 + max_arity * step + bool(registers)
        self.layout = GraphLayout(
            arities, nodes, max_arity, step, width, inputs, outputs, registers, levels_back or nodes
        )
        self.genes = nodes * width + (0 if registers else outputs * step)
        self.max_operations, self.max_values = nodes, inputs + nodes * (1 + max_arity) + outputs
        self.max_instructions = lowering.max_instructions(self.layout)
        self.instructions = RegisterInstructions(operators, nodes, outputs)
        self._rate = _MASK_MUTATIONS[not registers] / self.genes
        self._find_bounds()

    def _find_bounds(self) -> None:
        layout, genes = self.layout, self.genes
        self.low, self.high, self.is_real = np.zeros(genes), np.zeros(genes), np.zeros(genes, bool)
        for node in range(layout.nodes + (not layout.registers)):
            is_output = node == layout.nodes
            if not is_output:
                self.high[node * layout.width] = len(self.operators) - 1
                self.high[(node + 1) * layout.width - 1] = layout.registers - 1
            first = gene_of(layout, node, 0)
            last = gene_of(layout, node, layout.outputs if is_output else layout.arguments)
            sources = leaf_count(layout) + reachable(layout, node)
            self.high[first : last : layout.argument_width] = sources - 1
            self.is_real[first + 1 : last : 2] = layout.argument_width > 1
        self.low[self.is_real], self.high[self.is_real] = np.array(self._constants[1:], self.dtype)

    def with_gene_probability(self, probability: float | None) -> Self:
        space = copy.copy(self)
        space._rate = self._rate if probability is None else probability
        return space

    def layout_on(self, device: Device) -> GraphLayout:
        return self.layout._replace(arities=device.upload(self.layout.arities))

    def params(self, device: Device) -> GraphParams:
        log_skip = math.log1p(-min(max(self._rate, 1e-15), 1 - 1e-15))
        leaf_rate = _LEAF_RATES[not self.layout.registers]
        return GraphParams(self.layout_on(device), self._constants, leaf_rate, log_skip)

    def contains(self, genomes: NDArray[Any]) -> bool:
        is_inside = (genomes >= self.low) & (genomes <= self.high)
        return bool(np.all(is_inside & (self.is_real | (genomes == np.floor(genomes)))))

    def lowerer(self, device: Device, batch: int, is_bitwise: bool) -> "GraphLowerer":
        return GraphLowerer(device, self, batch, is_bitwise)

    def write_dag(self, genome: Any, numbers: Any, into: DagArrays) -> int:
        return dag.write_dag(genome, self.layout, into)

    @functools.cached_property
    def _background(self) -> NDArray[np.float32]:
        """Random genes, which are the same each time."""
        low = self.low.clip(min=-2)
        high = np.where(self.is_real, self.high.clip(max=2), self.high + 1)
        genes = low + np.random.default_rng(0).random(self.genes) * (high - low)
        genes = np.where(self.is_real, genes, genes // 1)
        return genes.clip(self.low, self.high).astype(self.dtype)

    def genome_of(self, program: Dag) -> NDArray[Any] | None:
        names = [operator.name for operator in self.operators]
        with np.errstate(over="ignore"):
            genome = dag.dag_to_genome(program, self.layout, names, self._background)
        return genome if genome is not None and self.contains(genome) else None


class GraphLowerer:
    """Lowers up to `batch` programs at a time, into `tapes`."""

    def __init__(self, device: Device, space: GraphSpace, batch: int, is_bitwise: bool) -> None:
        instructions, layout = space.instructions, space.layout_on(device)
        target = lowering.GraphOpcodes(
            device.upload(instructions.opcodes), instructions.registers, is_bitwise
        )
        scratch = device.empty((batch, lowering.SCRATCH_ROWS, layout.nodes), np.int32)
        self.tapes = empty_tapes(device, batch, space.max_instructions)
        self.counts = device.zeros(batch, np.int32)  # of operations; below 0 if out of registers
        self._device, self._work = device, 20 * layout.nodes
        self._arguments = layout, target, scratch, self.tapes, self.counts

    def bind(self, genomes: Array) -> Callable[[], None]:
        launch = self._device.bind(lowering.lower, genomes, *self._arguments, work=self._work)
        return lambda: launch(range(len(genomes)))
