"""Creation, order crossover and mutation of a permutation, in linear time and in place."""

from typing import Any

from warpbreed.devices.random import CREATION, Stream, Words, bernoulli, draw, randbelow

_REVERSE, _SWAP = 0.5, 0.75  # cumulative probabilities; moving one number takes the rest


def shuffle(order: Any, stream: Stream, first_draw: int) -> None:
    """The inside-out form of Fisher and Yates's shuffle."""
    for at in range(len(order)):
        other = randbelow(draw(stream, CREATION, first_draw + at)[0], at + 1)
        order[at] = order[other]
        order[other] = at


def order_crossover(mother: Any, father: Any, child: Any, words: Words) -> None:
    """Davis (1985): a segment of the mother stays put, and the rest comes in the father's order."""
    size = len(child)
    first, last = _two_indexes(size, words)
    # With no scratch memory, `size` added to child[number] marks that number as taken.
    for at in range(size):
        child[at] = mother[at] if first <= at <= last else 0
    for at in range(first, last + 1):
        child[int(mother[at])] += size
    free = (last + 1) % size
    for step in range(size):
        number = father[(last + 1 + step) % size]
        if child[int(number)] < size:
            child[free] += number
            free = (free + 1) % size
    for at in range(size):
        child[at] -= size if child[at] >= size else 0


def rearrange(order: Any, words: Words) -> None:
    """Reverse a segment, swap its ends, or move one end to the other."""
    first, last = _two_indexes(len(order), words)
    if bernoulli(words[2], _SWAP):
        swaps = (last - first + 1) // 2 if bernoulli(words[2], _REVERSE) else 1
        for step in range(swaps):
            order[first + step], order[last - step] = order[last - step], order[first + step]
        return
    start, direction = (first, 1) if words[3] & 1 else (last, -1)
    for step in range(last - first):
        at = start + step * direction
        order[at], order[at + direction] = order[at + direction], order[at]


def _two_indexes(size: int, words: Words) -> tuple[int, int]:
    one = randbelow(words[0], size)
    other = (one + 1 + randbelow(words[1], size - 1)) % size
    return min(one, other), max(one, other)
