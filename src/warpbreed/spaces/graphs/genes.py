"""The genes of a linear or Cartesian program. These functions run in kernels and on the host alike.

A genome is a row of float32, and any whole numbers within the genes' bounds make a program:

    node      operator, arguments, and in a linear program the register that it writes
    argument  source, and then a constant if the space has those
    genome    nodes, and in a Cartesian program an argument for each output

A source counts the inputs, then the argument's own constant, and then the registers, or else the
nodes before this one, nearest first. Register r starts as input r, wrapping around, and output k of
a linear program is register k at its end.
"""

from typing import Any, NamedTuple

# What a source stands for: a node's index, CONSTANT, or below that a column.
CONSTANT = -1


class GraphLayout(NamedTuple):
    """The shape of a linear or Cartesian genome, by which kernels find each gene."""

    arities: Any  # for each operator
    nodes: int
    arguments: int  # that a node has room for
    argument_width: int  # the genes of an argument
    width: int  # the genes of a node
    inputs: int
    outputs: int
    registers: int  # 0 in a Cartesian program
    levels_back: int


def column_source(column: int) -> int:
    """Map a column to its source, or a source back to its column."""
    return CONSTANT - 1 - column


def leaf_count(layout: GraphLayout) -> int:
    return layout.inputs + layout.argument_width - 1


def reachable(layout: GraphLayout, node: int) -> int:
    """Count a node's sources that are not leaves. The outputs are one more node, which sees all."""
    if layout.registers:
        return layout.registers
    return node if node == layout.nodes else min(node, layout.levels_back)


def operator_of(genome: Any, layout: GraphLayout, node: int) -> int:
    return int(genome[node * layout.width])


def arity_of(genome: Any, layout: GraphLayout, node: int) -> int:
    if node == layout.nodes:
        return layout.outputs
    return int(layout.arities[operator_of(genome, layout, node)])


def gene_of(layout: GraphLayout, node: int, argument: int) -> int:
    """Return the gene of an argument's source. The gene of its constant comes next."""
    return node * layout.width + int(node < layout.nodes) + argument * layout.argument_width


def source_of(genome: Any, layout: GraphLayout, node: int, argument: int) -> int:
    link = argument
    if node < layout.nodes or not layout.registers:
        chosen = int(genome[gene_of(layout, node, argument)])
        link = chosen - leaf_count(layout)
        if link < 0:
            return column_source(chosen) if chosen < layout.inputs else CONSTANT
    if not layout.registers:
        return node - 1 - link
    writer = node - 1
    while writer >= 0 and genome[(writer + 1) * layout.width - 1] != link:
        writer -= 1
    return writer if writer >= 0 else column_source(link % layout.inputs)


def count_uses(genome: Any, layout: GraphLayout, uses: Any) -> int:
    """Write how often each node is read on the way to the outputs. Return how many are active."""
    for node in range(layout.nodes):
        uses[node] = 0
    active = 0
    for node in range(layout.nodes, -1, -1):
        if node == layout.nodes or uses[node] > 0:
            active += 1
            for argument in range(arity_of(genome, layout, node)):
                source = source_of(genome, layout, node, argument)
                if source >= 0:
                    uses[source] += 1
    return active - 1
