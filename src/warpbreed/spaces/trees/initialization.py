"""Random trees, by Koza's grow, full and ramped half-and-half methods (1992)."""

from typing import Any, NamedTuple

from warpbreed.devices.random import CREATION, Stream, Words, below, chance, draw
from warpbreed.spaces.constants import Constants, random_constant
from warpbreed.spaces.trees.nodes import (
    arity_of,
    column_node,
    constant_node,
    is_operator,
    length_of,
    operator_node,
)

_EARLY_LEAF_SHARE = 0.3  # in the grow method


class TreeRules(NamedTuple):
    arities: Any  # for each operator
    menu: Any  # operators to draw from, the usual ones several times
    columns: int
    first_depth: int  # the deepest tree in the first generation, counted in edges
    plus: int  # the numbers of these two operators, or -1 without both or without fitting
    times: int
    constants: Constants


def random_leaf(rules: TreeRules, words: Words) -> int:
    """Uses the last three words."""
    if not chance(words[1], rules.constants.share):
        return column_node(below(words[2], rules.columns))
    return constant_node(random_constant(rules.constants, words))


def grow(
    tree: Any, start: int, room: int, depth: int, full: bool, rules: TreeRules, stream: Stream
) -> int:
    """Write a random subtree of at most `room` nodes at `start`, and return its length."""
    length, missing, level = 0, 1, 0
    unwritten = 0  # two bits a level: the arguments that the operator there still lacks
    while missing:
        words = draw(stream, CREATION, 1 + length)
        operator = rules.menu[below(words[1], len(rules.menu))]
        arity = rules.arities[operator]
        early = level > 0 and not full and chance(words[0], _EARLY_LEAF_SHARE)
        if level == depth or early or length + missing + arity > room:
            tree[start + length] = random_leaf(rules, words)
            missing -= 1
            while unwritten & 3 == 1:
                unwritten, level = unwritten >> 2, level - 1
            unwritten -= 1
        else:
            tree[start + length] = operator_node(operator, arity, 0)
            missing += arity - 1
            unwritten, level = unwritten << 2 | arity, level + 1
        length += 1
    record_lengths(tree, start, length)
    return length


def record_lengths(tree: Any, start: int, length: int) -> None:
    for at in range(start + length - 1, start - 1, -1):
        if is_operator(tree[at]):
            end = at + 1
            for _ in range(arity_of(tree[at])):
                end += length_of(tree[end])
            tree[at] += end - at


def create(child: Any, rules: TreeRules, stream: Stream) -> None:
    words = draw(stream, CREATION, 0)
    depth = below(words[0], rules.first_depth + 1)
    grow(child, 0, len(child), depth, chance(words[1], 0.5), rules, stream)
