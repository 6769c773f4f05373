"""Writes a linear or Cartesian program out as a tree, in which a shared value is repeated."""

from typing import Any

from warpbreed.spaces.constants import UNBOUNDED
from warpbreed.spaces.graphs.genes import (
    CONSTANT,
    GraphLayout,
    arity_of,
    column_source,
    gene_of,
    operator_of,
    source_of,
)
from warpbreed.spaces.trees.initialization import record_lengths
from warpbreed.spaces.trees.nodes import (
    column_node,
    constant_node,
    length_of,
    operator_node,
    value_of,
)

_NO_GENE = -1


def graph_to_tree(item: int, genomes: Any, layout: GraphLayout, trees: Any, origins: Any) -> None:
    """Expand a genome into a tree, or into a constant if that would outgrow its row.

    `origins` gets the gene of each constant. Pending arguments are stacked at the end of that row,
    which has room because each will yield a node.
    """
    genome, tree, origin = genomes[item], trees[item], origins[item]
    length, top = 0, len(tree) - 1
    origin[top] = layout.nodes << 2
    while top < len(tree):
        node, argument = origin[top] >> 2, origin[top] & 3
        source, top = source_of(genome, layout, node, argument), top + 1
        origin[length] = _NO_GENE
        if source == CONSTANT:
            origin[length] = gene_of(layout, node, argument) + 1
            tree[length] = constant_node(genome[origin[length]])
        elif source < 0:
            tree[length] = column_node(column_source(source))
        else:
            arity = arity_of(genome, layout, source)
            if length + arity >= top:
                tree[0], origin[0] = constant_node(1.0), _NO_GENE
                return
            tree[length] = operator_node(operator_of(genome, layout, source), arity, 0)
            top -= arity
            for waiting in range(arity):
                origin[top + waiting] = source << 2 | waiting
        length += 1
    record_lengths(tree, 0, length)


def inherit_constants(item: int, genomes: Any, trees: Any, origins: Any) -> None:
    """Copy a tree's fitted constants to its genome. For a repeated one, the last wins."""
    for at in range(length_of(trees[item, 0])):
        if origins[item, at] != _NO_GENE and abs(value_of(trees[item, at])) < 0.5 * UNBOUNDED:
            genomes[item, origins[item, at]] = value_of(trees[item, at])
