"""Templates: a fixed formula around some holes. Only the subtrees in the holes evolve.

A genome for n holes starts with n - 1 binary operators, which only join the holes. Its columns are
mapped onto those that a hole may use, so any subtree can move to any hole.
"""

from typing import Any, NamedTuple

from warpbreed.machine.operators import Operator
from warpbreed.spaces.trees.initialization import record_lengths
from warpbreed.spaces.trees.nodes import (
    NO_TREE,
    arity_of,
    column_node,
    column_of,
    constant_node,
    is_column,
    is_operator,
    length_of,
)


class TemplateNodes(NamedTuple):
    """A template's tree and holes, as arrays for `expand_template`."""

    nodes: Any  # a tree in which the holes are the columns past the table's
    holes: Any  # a row for each: how many columns it may use, and then those
    columns: int  # of the table


class TreeTemplate(NamedTuple):
    """What a `TreeSpace` needs to know of a template."""

    template: TemplateNodes
    operators: tuple[Operator, ...]  # that the template needs beyond the space's
    repeats: int  # the most times that a hole appears


def is_joined(tree: Any, holes: int) -> bool:
    joins = 0
    while joins < holes - 1 and arity_of(tree[joins]) == 2:
        joins += 1
    return joins == holes - 1


def expand_template(item: int, trees: Any, template: TemplateNodes, expanded: Any) -> None:
    tree, whole = trees[item], expanded[item]
    if tree[0] == NO_TREE or not is_joined(tree, len(template.holes)):
        whole[0] = NO_TREE if tree[0] == NO_TREE else constant_node(1.0)
        return
    length = 0
    for index in range(len(template.nodes)):
        outer = template.nodes[index]
        hole = column_of(outer) - template.columns if is_column(outer) else -1
        start = len(template.holes) - 1
        for _ in range(hole):
            start += length_of(tree[start])
        count = length_of(tree[start]) if hole >= 0 else 1
        for at in range(count):
            node = tree[start + at] if hole >= 0 else outer
            if hole >= 0 and is_column(node):
                allowed = template.holes[hole]
                node = (
                    column_node(allowed[1 + column_of(node) % allowed[0]])
                    if allowed[0]
                    else constant_node(1)
                )
            whole[length + at] = node - length_of(node) if is_operator(node) else node
        length += count
    record_lengths(whole, 0, length)
