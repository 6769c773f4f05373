"""Crossover and mutation. In prefix order, each replaces one slice of the parent.

No child outgrows its row: the new part is chosen to fit, never cut off or retried.
"""

from typing import Any

from warpbreed.devices.random import (
    CROSSOVER,
    MUTATION,
    Stream,
    Words,
    below,
    chance,
    draw,
)
from warpbreed.spaces.constants import nudged
from warpbreed.spaces.trees.initialization import TreeRules, grow, random_leaf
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

# Cumulative shares of the mutations. Hoisting takes the rest.
_CONSTANT, _POINT, _SUBTREE, _INSERT = 0.1, 0.3, 0.48, 0.78
_GRAFT_SHARE = 0.4  # of crossovers and new subtrees, where constants are fitted
_DEEPEST_NEW_SUBTREE = 2


def cross(mother: Any, father: Any, child: Any, rules: TreeRules, stream: Stream) -> None:
    words = draw(stream, CROSSOVER, 0)
    cut, graft = _branch(mother, words[0], words[1]), _branch(father, words[2], words[3])
    kept = _graft_room(mother, cut, words[0] << 16 & 0xFFFFFFFF, rules)
    while length_of(father[graft]) > _room(mother, cut) - kept:
        graft += 1  # its first argument
    added = _copy_subtree(father, graft, child, cut + kept)
    _finish(mother, cut, length_of(mother[cut]), kept, added, child, rules)


def _graft_room(parent: Any, at: int, word: int, rules: TreeRules) -> int:
    """The nodes that go before a new subtree if it is grafted on, or 0 if it replaces the old one.

    A graft is `old + 0*new`. It does no harm, and fitting then finds how much of it is needed.
    """
    kept = length_of(parent[at]) + 3
    return (
        kept if rules.plus >= 0 and chance(word, _GRAFT_SHARE) and kept < _room(parent, at) else 0
    )


def _finish(
    parent: Any, at: int, removed: int, kept: int, added: int, child: Any, rules: TreeRules
) -> None:
    """The child has its new part already, `kept` nodes after `at`."""
    if kept:
        child[at] = operator_node(rules.plus, 2, kept + added)
        _copy_subtree(parent, at, child, at + 1)
        child[at + kept - 2], child[at + kept - 1] = (
            operator_node(rules.times, 2, 2 + added),
            UNFITTED,
        )
    _copy_around(parent, at, removed, kept + added, child)


def leave_alone(child: Any, rules: TreeRules, stream: Stream) -> None:
    """As in Koza (1992), a tree comes from either crossover or mutation."""


def mutate(parent: Any, child: Any, rules: TreeRules, stream: Stream) -> None:
    kind, where, first, second = draw(stream, MUTATION, 0)
    at, words = below(where, length_of(parent[0])), draw(stream, MUTATION, 1)
    kept = 0
    # What each mutation keeps of the parent is copied in one place, so GPU threads stay together.
    if chance(kind, _POINT):
        if chance(kind, _CONSTANT):
            at = _next_constant(parent, at)
        nudging = chance(kind, _CONSTANT) and is_constant(parent[at])
        node = _nudged(parent[at], words) if nudging else _substitute(parent[at], rules, words)
        child[at], removed, added = node, 1, 1
    elif chance(kind, _SUBTREE):
        depth = below(first, _DEEPEST_NEW_SUBTREE + 1)
        removed, kept = length_of(parent[at]), _graft_room(parent, at, second, rules)
        added = grow(child, at + kept, _room(parent, at) - kept, depth, False, rules, stream)
    elif chance(kind, _INSERT):
        removed = length_of(parent[at])
        added = _wrap(
            parent, at, child, rules.menu[below(first, len(rules.menu))], second, rules, stream
        )
    else:
        at = _branch(parent, where, first)
        removed = length_of(parent[at])
        inner = at + (1 + below(second, removed - 1) if removed > 1 else 0)
        added = _copy_subtree(parent, inner, child, at)
    _finish(parent, at, removed, kept, added, child, rules)


def _branch(tree: Any, word: int, second_word: int) -> int:
    """Choose a node. Half of them are leaves, so a leaf gets a second draw."""
    at = below(word, length_of(tree[0]))
    return at if is_operator(tree[at]) else below(second_word, length_of(tree[0]))


def _room(tree: Any, at: int) -> int:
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
    """The first constant from `start` on, going round; `start` if there is none."""
    length, at = length_of(tree[0]), start
    for _ in range(length):
        if is_constant(tree[at]):
            break
        at = at + 1 if at + 1 < length else 0
    return at


def _nudged(node: int, words: Words) -> int:
    moved = constant_node(nudged(value_of(node), words))
    return moved if is_constant(moved) else node  # infinity would read as a column


def _substitute(node: int, rules: TreeRules, words: Words) -> int:
    """Another leaf, or another operator of the same arity if there is one."""
    if not is_operator(node):
        return random_leaf(rules, words)
    arity, chosen, seen = arity_of(node), operator_of(node), 0
    for operator in range(len(rules.arities)):
        seen += rules.arities[operator] == arity and operator != operator_of(node)
    wanted = below(words[0], seen)
    for operator in range(len(rules.arities)):
        if rules.arities[operator] == arity and operator != operator_of(node):
            chosen = operator if wanted == 0 else chosen
            wanted -= 1
    return operator_node(chosen, arity, length_of(node))


def _wrap(
    parent: Any, at: int, child: Any, operator: int, word: int, rules: TreeRules, stream: Stream
) -> int:
    """Make the subtree an argument of a new operator, if that fits. Return the new length."""
    arity, kept = rules.arities[operator], length_of(parent[at])
    if kept + arity > _room(parent, at):
        child[at] = random_leaf(rules, draw(stream, MUTATION, 2))
        return 1
    child[at] = operator_node(operator, arity, kept + arity)
    to = at + 1
    for argument in range(arity):
        if argument == below(word, arity):
            to += _copy_subtree(parent, at, child, to)
        else:
            leaf = random_leaf(rules, draw(stream, MUTATION, 2 + argument))
            if is_constant(leaf) and word & 1 and operator in (rules.plus, rules.times):
                leaf = UNFITTED if operator == rules.plus else constant_node(1.0)  # no change yet
            child[to] = leaf
            to += 1
    return kept + arity
