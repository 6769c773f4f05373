"""Grows, crosses and mutates derivation trees, after Whigham (1995).

A tree is a row of nodes in prefix order, and then zeros. A node holds its depth, from 1, and the
number of its alternative. So a subtree lasts while the nodes are deeper than its root.

Every choice is made among those that can still be finished within the depth and the row. So no
child is ever repaired, cut off or retried.
"""

from typing import Any, NamedTuple

from warpbreed.devices.random import (
    CREATION,
    CROSSOVER,
    MUTATION,
    Stream,
    Words,
    bernoulli,
    draw,
    randbelow,
    uniform,
)

_DEPTH_SHIFT = 20
# Cumulative probabilities of the mutations. A new subtree takes the rest.
_POINT, _HOIST, _WRAP = 0.3, 0.45, 0.75
_MUTATION_RATE = 0.3  # of the children of crossover
_CUTS = 4  # crossover points that are tried, to find one with a donor in the father


class GrammarTables(NamedTuple):
    """A grammar as arrays for kernels. Alternatives are numbered across rules; rule 0 starts."""

    firsts: Any  # each rule's first alternative, and then their count
    owners: Any  # each alternative's rule
    part_firsts: Any  # each alternative's first index in `parts`, and then their count
    parts: Any  # the rules that alternatives use
    shapes: Any  # equal for two alternatives of a rule that use the same rules
    varies: Any  # for each rule, whether it has several derivations
    sizes: Any  # [alternative, levels]: the fewest nodes. The last column holds for more levels too
    min_sizes: Any  # the same for each rule
    depth: int


def node_of(depth: int, number: int) -> int:
    return depth << _DEPTH_SHIFT | number


def depth_of(node: Any) -> Any:
    return node >> _DEPTH_SHIFT


def number_of(node: Any) -> Any:
    return node & (1 << _DEPTH_SHIFT) - 1


def create(child: Any, tables: GrammarTables, stream: Stream) -> None:
    words = draw(stream, CREATION, 0)
    _clear(child, _grow(child, 0, len(child), node_of(1, 0), words, 1, tables, stream))


def cross(mother: Any, father: Any, child: Any, tables: GrammarTables, stream: Stream) -> None:
    length, cut, donor, tries = _end(mother, 0), 0, -1, 0
    while donor < 0 and tries < _CUTS:
        words = draw(stream, CROSSOVER, tries)
        cut, tries = _varying_node(mother, length, words[0], tables), tries + 1
        max_size = len(child) - length + _end(mother, cut) - cut
        donor = _find_donor(father, 0, _end(father, 0), mother[cut], max_size, words[1], tables)
    _move(mother, 0, length, child, 0, 0)
    if donor >= 0:
        rest, added = _end(mother, cut), _end(father, donor) - donor
        _move(father, donor, added, child, cut, depth_of(mother[cut]) - depth_of(father[donor]))
        _move(mother, rest, length - rest, child, cut + added, 0)
        length += cut + added - rest
    _clear(child, length)


def mutate(parent: Any, child: Any, tables: GrammarTables, stream: Stream) -> None:
    _move(parent, 0, len(child), child, 0, 0)
    _mutate(child, tables, stream)


def perturb(child: Any, tables: GrammarTables, stream: Stream) -> None:
    if bernoulli(draw(stream, MUTATION, 2)[0], _MUTATION_RATE):
        _mutate(child, tables, stream)


def _mutate(tree: Any, tables: GrammarTables, stream: Stream) -> None:
    """A kind of mutation that the node does not allow falls through to the next."""
    kind, where, which, _ = draw(stream, MUTATION, 0)
    length = _end(tree, 0)
    at = _varying_node(tree, length, where, tables)
    if bernoulli(kind, _POINT) and _substitute(tree, at, which, tables):
        return
    node, rest = tree[at], _end(tree, at)
    hoists = bernoulli(kind, _HOIST)
    inner = _find_donor(tree, at + 1, rest, node, length, which, tables) if hoists else -1
    if inner >= 0:
        kept = _end(tree, inner) - inner
        _move(tree, inner, kept, tree, at, depth_of(node) - depth_of(tree[inner]))
        _move(tree, rest, length - rest, tree, at + kept, 0)
        _clear(tree, at + kept + length - rest)
        return
    symbol = node_of(depth_of(node), tables.owners[number_of(node)])
    wraps = bernoulli(kind, _WRAP) and _min_size(symbol, tables.depth, tables) <= len(tree) - length
    parked = length - (at if wraps else rest)  # at the end of the row, while the new part grows
    _move(tree, length - parked, parked, tree, len(tree) - parked, 0)
    end = _grow(tree, at, len(tree) - parked, symbol, draw(stream, MUTATION, 1), 3, tables, stream)
    if wraps:
        end = _wrap_subtree(tree, at, end, len(tree) - parked, rest - at, which, tables)
    _move(tree, len(tree) - length + rest, length - rest, tree, end, 0)
    _clear(tree, end + length - rest)


def _substitute(tree: Any, at: int, word: int, tables: GrammarTables) -> bool:
    """Take another alternative that uses the same rules, if there is one."""
    current = number_of(tree[at])
    first, last = tables.firsts[tables.owners[current]], tables.firsts[tables.owners[current] + 1]
    count = 0
    for other in range(first, last):
        count += other != current and tables.shapes[other] == tables.shapes[current]
    wanted = randbelow(word, count)
    for other in range(first, last):
        if other != current and tables.shapes[other] == tables.shapes[current]:
            if wanted == 0:
                tree[at] += other - current
            wanted -= 1
    return count > 0


def _wrap_subtree(
    tree: Any, at: int, end: int, old: int, length: int, word: int, tables: GrammarTables
) -> int:
    """Let the old subtree replace a part of the new one, if one suits it. Return the new end."""
    deepest = tables.depth - _height(tree, old, old + length) + 1
    hole, rule = -1, tables.owners[number_of(tree[at])]
    for step in range(end - at - 1):
        index = at + 1 + (word + step) % (end - at - 1)
        if tables.owners[number_of(tree[index])] == rule and depth_of(tree[index]) <= deepest:
            hole = index
    if hole < 0:
        return end
    depth_shift, after = depth_of(tree[hole]) - depth_of(tree[at]), hole + 1
    while after < end and depth_of(tree[after]) > depth_of(tree[hole]):
        after += 1
    _move(tree, after, end - after, tree, hole, 0)
    middle = hole + end - after
    _move(tree, old, length, tree, middle, depth_shift)
    # Three reversals swap two neighbouring slices.
    _reverse(tree, hole, middle)
    _reverse(tree, middle, middle + length)
    _reverse(tree, hole, middle + length)
    return middle + length


def _grow(
    tree: Any,
    at: int,
    stop: int,
    symbol: int,
    words: Words,
    size_bias: int,
    tables: GrammarTables,
    stream: Stream,
) -> int:
    """Derive the symbol's rule at its depth, and return the end. More `size_bias` makes it smaller.

    The rules that are still to come wait in a stack, which grows down from `stop`.
    """
    deepest = depth_of(symbol) + randbelow(words[0], tables.depth - depth_of(symbol) + 1)
    while _min_size(symbol, deepest, tables) > stop - at:
        deepest += 1
    fraction = 1.0
    for _ in range(size_bias):
        fraction *= float(uniform(words[1]))
    spare = int(fraction * (stop - at - _min_size(symbol, deepest, tables) + 1))
    top, is_full, start = stop - 1, bernoulli(words[2], 0.5), at
    tree[top] = symbol
    while top < stop:
        symbol, top = tree[top], top + 1
        max_size, depth = spare + _min_size(symbol, deepest, tables), depth_of(symbol)
        levels = min(deepest - depth + 1, tables.sizes.shape[1] - 1)
        words = draw(stream, CREATION, 1 + at - start)
        chosen = _random_alternative(number_of(symbol), levels, max_size, words[0], tables)
        if is_full:
            other = _random_alternative(number_of(symbol), levels, max_size, words[1], tables)
            chosen = other if tables.sizes[other, levels] > tables.sizes[chosen, levels] else chosen
        tree[at], at = node_of(depth, chosen), at + 1
        spare = max_size - tables.sizes[chosen, levels]
        for part in range(tables.part_firsts[chosen + 1] - 1, tables.part_firsts[chosen] - 1, -1):
            top -= 1
            tree[top] = node_of(depth + 1, tables.parts[part])
    return at


def _min_size(symbol: int, deepest: int, tables: GrammarTables) -> int:
    levels = min(deepest - depth_of(symbol) + 1, tables.min_sizes.shape[1] - 1)
    return tables.min_sizes[number_of(symbol), levels]


def _random_alternative(
    rule: int, levels: int, max_size: int, word: int, tables: GrammarTables
) -> int:
    count = 0
    for alternative in range(tables.firsts[rule], tables.firsts[rule + 1]):
        count += tables.sizes[alternative, levels] <= max_size
    wanted, alternative = randbelow(word, count), tables.firsts[rule] - 1
    while wanted >= 0:
        alternative += 1
        wanted -= tables.sizes[alternative, levels] <= max_size
    return alternative


def _varying_node(tree: Any, length: int, word: int, tables: GrammarTables) -> int:
    count = 0
    for at in range(length):
        count += tables.varies[tables.owners[number_of(tree[at])]]
    wanted, at = randbelow(word, count), -1
    while wanted >= 0 and count:
        at += 1
        wanted -= tables.varies[tables.owners[number_of(tree[at])]]
    return max(at, 0)


def _find_donor(
    tree: Any, first: int, last: int, node: int, max_size: int, word: int, tables: GrammarTables
) -> int:
    """A random subtree in this slice that can replace the node's, or -1."""
    rule, levels, count = tables.owners[number_of(node)], tables.depth - depth_of(node) + 1, 0
    chosen = -1
    for at in range(first, last):
        if tables.owners[number_of(tree[at])] == rule:
            end = _end(tree, at)
            if end - at <= max_size and _height(tree, at, end) <= levels:
                # Reservoir sampling, with Numerical Recipes' linear congruential generator.
                count, word = count + 1, (word * 1664525 + 1013904223) & 0xFFFFFFFF
                chosen = at if randbelow(word, count) == 0 else chosen
    return chosen


def _end(tree: Any, at: int) -> int:
    end = at + 1
    while end < len(tree) and depth_of(tree[end]) > depth_of(tree[at]):
        end += 1
    return end


def _height(tree: Any, at: int, end: int) -> int:
    deepest = 0
    for index in range(at, end):
        deepest = max(deepest, depth_of(tree[index]))
    return deepest - depth_of(tree[at]) + 1


def _move(source: Any, first: int, count: int, into: Any, to: int, depth_shift: int) -> None:
    """The two slices may overlap."""
    for step in range(count):
        offset = step if to <= first else count - 1 - step
        into[to + offset] = source[first + offset] + (depth_shift << _DEPTH_SHIFT)


def _reverse(tree: Any, first: int, last: int) -> None:
    for step in range((last - first) // 2):
        tree[first + step], tree[last - 1 - step] = tree[last - 1 - step], tree[first + step]


def _clear(tree: Any, first: int) -> None:
    for at in range(first, len(tree)):
        tree[at] = 0
