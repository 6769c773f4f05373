"""Lowers trees to tapes, on the device.

An operator's largest argument runs first, so the slots that a tree needs grow only with the
logarithm of its size. The tape is written from its end, root first. Arguments that must wait are
stacked at the start of the same row: each will yield an instruction, so the two never meet.
"""

from typing import Any

from warpbreed.machine.instructions import (
    ABSENT,
    ACCUMULATOR,
    COLUMN,
    CONSTANT,
    END,
    INDEXED_COLUMN,
    encode,
    next_slot_location,
    slot_location,
)
from warpbreed.machine.tapes import TRAILER, Tapes
from warpbreed.spaces.trees.nodes import (
    NO_TREE,
    arity_of,
    column_of,
    is_column,
    is_operator,
    length_of,
    operator_of,
)

_DONE = -1


def lower(item: int, trees: Any, opcodes: Any, tapes: Tapes) -> None:
    tree, tape = trees[item], tapes.words[item]
    start = len(tape) - TRAILER
    tape[start] = tape[start + 1] = END
    at = live = waiting = 0  # `live` values are in use when the subtree `at` starts
    has_nodes = tree[0] != NO_TREE
    while has_nodes:
        node = tree[at]
        arity, operator = arity_of(node), operator_of(node)
        save = slot_location(live - 1) if live else ACCUMULATOR
        if arity == 0:
            opcode = opcodes[len(opcodes) - 1, save, _location(node), ACCUMULATOR, ACCUMULATOR]
            word, at = encode(opcode, max(live - 1, 0), _operand(node)), _DONE
        elif arity == 1:
            opcode = opcodes[operator, ACCUMULATOR, ACCUMULATOR, ACCUMULATOR, ACCUMULATOR]
            word, at = encode(opcode, 0, 0), at + 1
        elif arity == 2:
            word, at, earlier = _binary(tree, at, live, save, opcodes[operator])
            if earlier != _DONE:
                tape[waiting] = earlier << 8 | live
                waiting, live = waiting + 1, live + 1
        else:
            word, at, second, first = _ternary(tree, at, live, opcodes[operator])
            tape[waiting], tape[waiting + 1] = first << 8 | live, second << 8 | live + 1
            waiting, live = waiting + 2, live + 2
        start -= 1
        tape[start] = word
        if at == _DONE:
            if not waiting:
                break
            waiting -= 1
            at, live = tape[waiting] >> 8, tape[waiting] & 255
    tapes.starts[item] = start


def _location(leaf: int) -> int:
    return COLUMN if is_column(leaf) else CONSTANT


def _operand(leaf: int) -> int:
    return column_of(leaf) if is_column(leaf) else leaf


def _binary(tree: Any, at: int, live: int, save: int, opcodes: Any) -> tuple[int, int, int]:
    """Return the instruction, the argument that runs just before it, and the one before that."""
    left_at, left = at + 1, tree[at + 1]
    right_at = left_at + length_of(left)
    right = tree[right_at]
    if not (is_operator(left) or is_operator(right)):
        if is_column(left):
            opcode = opcodes[save, INDEXED_COLUMN, _location(right), ACCUMULATOR]
            index, operand = column_of(left), _operand(right)
        else:
            opcode = opcodes[save, CONSTANT, INDEXED_COLUMN, ACCUMULATOR]
            index, operand = column_of(right), _operand(left)
        if opcode != ABSENT and (is_column(left) or is_column(right)):
            return encode(opcode, index, operand), _DONE, _DONE
    # Only a smaller argument can be a leaf. A leaf is an operand; otherwise both have to run.
    left_is_larger = length_of(left) >= length_of(right)
    small, small_at, large_at = (
        (right, right_at, left_at) if left_is_larger else (left, left_at, right_at)
    )
    if is_operator(small):
        large_in, small_in, last, earlier = slot_location(live), ACCUMULATOR, small_at, large_at
    else:
        large_in, small_in, last, earlier = ACCUMULATOR, _location(small), large_at, _DONE
    first, second = (large_in, small_in) if left_is_larger else (small_in, large_in)
    opcode = opcodes[ACCUMULATOR, first, second, ACCUMULATOR]
    return encode(opcode, live, _operand(small)), last, earlier


def _ternary(tree: Any, at: int, live: int, opcodes: Any) -> tuple[int, int, int, int]:
    """Return the instruction, and its arguments from the last to run to the first."""
    a = at + 1
    b = a + length_of(tree[a])
    c = b + length_of(tree[b])
    large, middle, small = a, b, c
    if length_of(tree[large]) < length_of(tree[middle]):
        large, middle = middle, large
    if length_of(tree[middle]) < length_of(tree[small]):
        middle, small = small, middle
    if length_of(tree[large]) < length_of(tree[middle]):
        large, middle = middle, large
    opcode = opcodes[
        ACCUMULATOR,
        _argument_location(a, large, middle, live),
        _argument_location(b, large, middle, live),
        _argument_location(c, large, middle, live),
    ]
    return encode(opcode, live, 0), small, middle, large


def _argument_location(at: int, large: int, middle: int, live: int) -> int:
    if at == large:
        return slot_location(live)
    return next_slot_location(live) if at == middle else ACCUMULATOR
