"""Conversions between a linear or Cartesian genome and a DAG."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.spaces.dag import RESULT, Argument, Column, Dag, DagArrays
from warpbreed.spaces.graphs.genes import (
    CONSTANT,
    GraphLayout,
    arity_of,
    column_source,
    count_uses,
    gene_of,
    leaf_count,
    operator_of,
    reachable,
    source_of,
)


def write_dag(genome: Any, layout: GraphLayout, arrays: DagArrays) -> int:
    """Write the active nodes and return their count, on the host or in a compiled function."""
    rows, values, outputs, scratch = arrays
    count_uses(genome, layout, scratch)  # later, it holds the slot of each node's result
    count, free = 0, layout.inputs
    for node in range(layout.nodes + 1):
        if node < layout.nodes and scratch[node] == 0:
            continue
        for argument in range(arity_of(genome, layout, node)):
            source = source_of(genome, layout, node, argument)
            slot = int(scratch[source]) if source >= 0 else column_source(source)
            if source == CONSTANT:
                values[free] = genome[gene_of(layout, node, argument) + 1]
                slot, free = free, free + 1
            if node < layout.nodes:
                rows[count, 1 + argument] = slot
            else:
                outputs[argument] = slot
        if node < layout.nodes:
            rows[count, 0] = operator_of(genome, layout, node)
            rows[count, RESULT] = scratch[node] = free
            count, free = count + 1, free + 1
    return count


class _DoesNotFit(Exception):
    pass


def dag_to_genome(
    dag: Dag, layout: GraphLayout, names: Sequence[str], background: NDArray[np.float32]
) -> NDArray[np.float32] | None:
    """Write a DAG over the genome `background`. Return None if the space cannot hold it."""
    try:
        if len(dag.nodes) > layout.nodes or len(dag.outputs) != layout.outputs:
            return None
        return _GenomeWriter(dag, layout, names, background.copy()).genome
    except _DoesNotFit:
        return None


class _GenomeWriter:
    def __init__(self, dag: Dag, layout: GraphLayout, names: Sequence[str], genome: Any) -> None:
        self.genome, self._layout, count = genome, layout, len(dag.nodes)
        # Inactive nodes between the active ones leave room to grow anywhere.
        is_open = not layout.registers and layout.levels_back >= layout.nodes
        spacing = layout.nodes // max(count, 1) if is_open else 1
        self._nodes = range(layout.nodes - 1 - (count - 1) * spacing, layout.nodes, spacing)
        self._registers = self._allocate_registers(dag) if layout.registers else []
        for number, (node, step) in enumerate(zip(self._nodes, dag.nodes, strict=True)):
            if step.operator.name not in names:
                raise _DoesNotFit
            genome[node * layout.width] = names.index(step.operator.name)
            self._write_arguments(node, step.arguments)
            if layout.registers:
                genome[(node + 1) * layout.width - 1] = self._registers[number]
        if not layout.registers:
            self._write_arguments(layout.nodes, dag.outputs)

    def _allocate_registers(self, dag: Dag) -> list[int]:
        """Assign registers. One whose initial input is passed through as an output is reserved."""
        layout = self._layout
        kept = [k for k, each in enumerate(dag.outputs) if is_passed_through(each, k, layout)]
        if not (free := set(range(layout.registers)).difference(kept)):
            raise _DoesNotFit
        targets = self.genome[layout.width - 1 :: layout.width]
        targets[np.isin(targets, kept)] = max(free)
        return _registers_for(dag, free)

    def _write_arguments(self, node: int, arguments: Sequence[Argument]) -> None:
        layout, reach = self._layout, reachable(self._layout, node)
        for position, argument in enumerate(arguments):
            gene = gene_of(layout, node, position)
            if isinstance(argument, Column) and argument.number < layout.inputs:
                self.genome[gene] = argument.number
            elif isinstance(argument, float) and layout.argument_width > 1:
                self.genome[gene : gene + 2] = layout.inputs, argument
            elif isinstance(argument, int) and layout.registers:
                self.genome[gene] = leaf_count(layout) + self._registers[argument]
            elif isinstance(argument, int) and node - self._nodes[argument] <= reach:
                self.genome[gene] = leaf_count(layout) + node - 1 - self._nodes[argument]
            else:
                raise _DoesNotFit


def is_passed_through(output: Argument, register: int, layout: GraphLayout) -> bool:
    return isinstance(output, Column) and output.number == register % layout.inputs


def _registers_for(dag: Dag, free: set[int]) -> list[int]:
    """Allocate registers in a backward pass: a value is live from its node to its last use."""
    computed = [(step, k) for k, step in enumerate(dag.outputs) if k in free]
    taken: dict[Any, int] = {step: k for step, k in computed if isinstance(step, int)}
    if len(taken) < len(computed):
        raise _DoesNotFit
    registers = []
    for number in reversed(range(len(dag.nodes))):
        registers.append(taken.pop(number))
        for argument in dag.nodes[number].arguments:
            if isinstance(argument, int) and argument not in taken:
                if len(taken) == len(free):
                    raise _DoesNotFit
                taken[argument] = min(free - set(taken.values()))
    return registers[::-1]
