"""Subtree crossover and the mutations of trees. In prefix order, each replaces one slice.

No child outgrows its row: the new part is chosen to fit, never cut off or retried.
"""

from typing import Any

from warpbreed.devices.random import CROSSOVER, MUTATION, Stream, Words, bernoulli, draw, randbelow
from warpbreed.spaces.constants import perturb_constant
from warpbreed.spaces.trees.initialization import TreeParams, grow, random_leaf
from warpbreed.spaces.trees.nodes import (
    UNFITTED,
    arity_of,
    constant_node,
    is_constant,
    is_operator,
    length_of,
    operator_node,
    operator_of,
    value_of,
)

# Cumulative probabilities of the mutations. Hoisting takes the rest.
_CONSTANT, _POINT, _SUBTREE, _INSERT = 0.1, 0.3, 0.48, 0.78
_GRAFT_RATE = 0.4  # of crossovers and new subtrees, where constants are fitted
_MAX_SUBTREE_DEPTH = 2


def cross(mother: Any, father: Any, child: Any, params: TreeParams, stream: Stream) -> None:
    words = draw(stream, CROSSOVER, 0)
    cut, donor = _random_node(mother, words[0], words[1]), _random_node(father, words[2], words[3])
    kept = _graft_prefix(mother, cut, words[0] << 16 & 0xFFFFFFFF, params)
    while length_of(father[donor]) > _max_size(mother, cut) - kept:
        donor += 1  # its first argument
    added = _copy_subtree(father, donor, child, cut + kept)
    _finish(mother, cut, length_of(mother[cut]), kept, added, child, params)


def _graft_prefix(parent: Any, at: int, word: int, params: TreeParams) -> int:
    """The nodes that go before a new subtree if it is grafted on, or 0 if it replaces the old one.

    A graft is `old + 0*new`. It changes nothing until fitting gives the 0 another value.
    """
    kept = length_of(parent[at]) + 3
    fits = kept < _max_size(parent, at)
    return kept if params.plus >= 0 and bernoulli(word, _GRAFT_RATE) and fits else 0


def _finish(
    parent: Any, at: int, removed: int, kept: int, added: int, child: Any, params: TreeParams
) -> None:
    """Copy the rest of the parent around the child's new part, which starts at `at + kept`."""
    if kept:
        child[at] = operator_node(params.plus, 2, kept + added)
        _copy_subtree(parent, at, child, at + 1)
        child[at + kept - 2] = operator_node(params.times, 2, 2 + added)
        child[at + kept - 1] = UNFITTED
    _copy_around(parent, at, removed, kept + added, child)


def no_perturbation(child: Any, params: TreeParams, stream: Stream) -> None:
    """As in Koza (1992), a tree comes from either crossover or mutation."""


def mutate(parent: Any, child: Any, params: TreeParams, stream: Stream) -> None:
    kind, where, first, second = draw(stream, MUTATION, 0)
    at, words = randbelow(where, length_of(parent[0])), draw(stream, MUTATION, 1)
    kept = 0
    # All mutations copy the rest of the parent in one place, below, to avoid warp divergence.
    if bernoulli(kind, _POINT):
        if bernoulli(kind, _CONSTANT):
            at = _next_constant(parent, at)
        perturbing = bernoulli(kind, _CONSTANT) and is_constant(parent[at])
        old = parent[at]
        node = _perturbed(old, words) if perturbing else _point_mutation(old, params, words)
        child[at], removed, added = node, 1, 1
    elif bernoulli(kind, _SUBTREE):
        depth = randbelow(first, _MAX_SUBTREE_DEPTH + 1)
        removed, kept = length_of(parent[at]), _graft_prefix(parent, at, second, params)
        added = grow(child, at + kept, _max_size(parent, at) - kept, depth, False, params, stream)
    elif bernoulli(kind, _INSERT):
        removed = length_of(parent[at])
        operator = params.pool[randbelow(first, len(params.pool))]
        added = _insert(parent, at, child, operator, second, params, stream)
    else:
        at = _random_node(parent, where, first)
        removed = length_of(parent[at])
        inner = at + (1 + randbelow(second, removed - 1) if removed > 1 else 0)
        added = _copy_subtree(parent, inner, child, at)
    _finish(parent, at, removed, kept, added, child, params)


def _random_node(tree: Any, word: int, second_word: int) -> int:
    """Choose a node. Half of them are leaves, so a leaf gets a second draw."""
    at = randbelow(word, length_of(tree[0]))
    return at if is_operator(tree[at]) else randbelow(second_word, length_of(tree[0]))


def _max_size(tree: Any, at: int) -> int:
    """The longest subtree that can replace the one at `at`."""
    return len(tree) - length_of(tree[0]) + length_of(tree[at])


def _copy_subtree(tree: Any, at: int, child: Any, to: int) -> int:
    length = length_of(tree[at])
    for offset in range(length):
        child[to + offset] = tree[at + offset]
    return length


def _copy_around(parent: Any, cut: int, removed: int, added: int, child: Any) -> None:
    """Copy all but the `removed` nodes at `cut`, where the child has `added` nodes instead."""
    change = added - removed
    for kept in range(length_of(parent[0]) - removed):
        at = kept if kept < cut else kept + removed
        node = parent[at]
        is_ancestor = at < cut < at + length_of(node)
        child[kept if kept < cut else kept + added] = node + change if is_ancestor else node


def _next_constant(tree: Any, start: int) -> int:
    """The first constant from `start` on, wrapping around; `start` if there is none."""
    length, at = length_of(tree[0]), start
    for _ in range(length):
        if is_constant(tree[at]):
            break
        at = at + 1 if at + 1 < length else 0
    return at


def _perturbed(node: int, words: Words) -> int:
    moved = constant_node(perturb_constant(value_of(node), words))
    return moved if is_constant(moved) else node  # infinity would read as a column


def _point_mutation(node: int, params: TreeParams, words: Words) -> int:
    """Another leaf, or another operator of the same arity if there is one."""
    if not is_operator(node):
        return random_leaf(params, words)
    arity, chosen, seen = arity_of(node), operator_of(node), 0
    for operator in range(len(params.arities)):
        seen += params.arities[operator] == arity and operator != operator_of(node)
    wanted = randbelow(words[0], seen)
    for operator in range(len(params.arities)):
        if params.arities[operator] == arity and operator != operator_of(node):
            chosen = operator if wanted == 0 else chosen
            wanted -= 1
    return operator_node(chosen, arity, length_of(node))


def _insert(
    parent: Any, at: int, child: Any, operator: int, word: int, params: TreeParams, stream: Stream
) -> int:
    """Make the subtree an argument of a new operator, if that fits. Return the new length."""
    arity, kept = params.arities[operator], length_of(parent[at])
    if kept + arity > _max_size(parent, at):
        child[at] = random_leaf(params, draw(stream, MUTATION, 2))
        return 1
    child[at] = operator_node(operator, arity, kept + arity)
    to = at + 1
    for argument in range(arity):
        if argument == randbelow(word, arity):
            to += _copy_subtree(parent, at, child, to)
        else:
            leaf = random_leaf(params, draw(stream, MUTATION, 2 + argument))
            if is_constant(leaf) and word & 1 and operator in (params.plus, params.times):
                leaf = UNFITTED if operator == params.plus else constant_node(1.0)  # no change yet
            child[to] = leaf
            to += 1
    return kept + arity
