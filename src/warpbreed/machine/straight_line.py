"""Executes a known tape: on numbers to evaluate it, or on an emitter to unroll it into code."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.machine import instructions as codes
from warpbreed.machine.cases import FIRST_FEATURE
from warpbreed.machine.emitter import Emitter

Bank = Sequence[Any]


class _VariableBackend:
    """A back end that keeps the accumulator and the slots in Python variables."""

    def __init__(self, column: Callable[[int], Bank], constant: Callable[[int], Bank]) -> None:
        self._column, self._constant = column, constant
        self.accumulator: Bank = ()
        self.slots: dict[int, Bank] = {}
        self.index = self.operand = 0

    def read(self, location: int) -> Bank:
        if location == codes.ACCUMULATOR:
            return self.accumulator
        if location == codes.CONSTANT:
            return self._constant(self.operand % (1 << 32))
        if location in (codes.COLUMN, codes.INDEXED_COLUMN):
            return self._column(self.operand if location == codes.COLUMN else self.index)
        return self.slots[self._slot(location)]

    def write(self, location: int, bank: Bank) -> None:
        self.slots[self._slot(location)] = bank

    def _slot(self, location: int) -> int:
        if location >= codes.FIRST_NAMED_SLOT:
            return location - codes.FIRST_NAMED_SLOT
        if location == codes.OPERAND_SLOT:
            return self.operand
        return self.index + (location == codes.SLOT_AFTER_INDEXED)


def unrolled(
    instructions: codes.InstructionSet,
    words: NDArray[np.int64],
    primitives: Any,
    column: Callable[[int], Bank],
    constant: Callable[[int], Bank],
) -> list[Bank]:
    """Return a bank for each output. `constant` is given the 32 bits of an operand."""
    backend = _VariableBackend(column, constant)
    for word in words.tolist():
        backend.operand, low = divmod(word, 1 << 32)
        backend.index, opcode = divmod(low, 1 << codes.OPCODE_BITS)
        if opcode == codes.END:
            break
        backend.accumulator = codes.execute(instructions.by_opcode[opcode], backend, primitives)
    # A tape that could not be lowered has set no output but the last.
    earlier = (backend.slots.get(slot, backend.accumulator) for slot in instructions.output_slots)
    return [*earlier, backend.accumulator]


def emit_tape(
    instructions: codes.InstructionSet,
    words: NDArray[np.int64],
    emitter: Emitter,
    column: Callable[[int], Bank],
    bank: int,
) -> list[Bank]:
    """Emit a tape as straight-line code, which loads each column of the tile at most once."""
    feature = functools.cache(lambda number: column(FIRST_FEATURE + number))
    return unrolled(instructions, words, emitter, feature, lambda n: [emitter.literal(n)] * bank)
