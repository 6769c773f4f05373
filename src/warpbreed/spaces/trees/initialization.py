"""Random trees, by Koza's grow, full and ramped half-and-half methods (1992)."""

from typing import Any, NamedTuple

from warpbreed.devices.random import CREATION, Stream, Words, bernoulli, draw, randbelow
from warpbreed.spaces.constants import Constants, random_constant
from warpbreed.spaces.trees.nodes import (
    arity_of,
    column_node,
    constant_node,
    is_operator,
    length_of,
    operator_node,
)

_EARLY_LEAF_RATE = 0.3  # in the grow method


class TreeParams(NamedTuple):
    """What the kernels that create and vary trees read of a `TreeSpace`."""

    arities: Any  # for each operator
    pool: Any  # operators to draw from, the cheap ones several times
    columns: int
    initial_depth: int  # the deepest tree in the first generation, counted in edges
    plus: int  # the indexes of these two operators, or -1 without both or without fitting
    times: int
    constants: Constants


def random_leaf(params: TreeParams, words: Words) -> int:
    """Draw a column or a constant, from the last three words."""
    if not bernoulli(words[1], params.constants.fraction):
        return column_node(randbelow(words[2], params.columns))
    return constant_node(random_constant(params.constants, words))


def grow(
    tree: Any, start: int, max_size: int, depth: int, full: bool, params: TreeParams, stream: Stream
) -> int:
    """Write a random subtree of at most `max_size` nodes at `start`, and return its length."""
    length, missing, level = 0, 1, 0
    unwritten = 0  # two bits a level: the arguments that the operator there still lacks
    while missing:
        words = draw(stream, CREATION, 1 + length)
        operator = params.pool[randbelow(words[1], len(params.pool))]
        arity = params.arities[operator]
        early = level > 0 and not full and bernoulli(words[0], _EARLY_LEAF_RATE)
        if level == depth or early or length + missing + arity > max_size:
            tree[start + length] = random_leaf(params, words)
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


def create(child: Any, params: TreeParams, stream: Stream) -> None:
    words = draw(stream, CREATION, 0)
    depth = randbelow(words[0], params.initial_depth + 1)
    grow(child, 0, len(child), depth, bernoulli(words[1], 0.5), params, stream)
