"""Packs Boolean cases 32 to a word, so that one instruction evaluates a gate on all of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.machine.gates import WORD_BITS

ALL_ONES = np.uint32(2**WORD_BITS - 1)
_WITHIN_A_WORD = 0xAAAAAAAA, 0xCCCCCCCC, 0xF0F0F0F0, 0xFF00FF00, 0xFFFF0000


def pack_bits(rows: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """Pack each 32 rows into one row of words. The last is padded with zeros."""
    filled = np.pad(rows, ((0, -len(rows) % WORD_BITS), (0, 0)))
    octets = np.packbits(filled.T, axis=1, bitorder="little")
    return np.ascontiguousarray(octets).view("<u4").T


def all_cases(inputs: int) -> NDArray[np.uint32]:
    """Every case of the inputs, packed in order: input k is bit k of the case's index."""
    numbers = np.arange(max(1, (1 << inputs) // WORD_BITS), dtype=np.uint32)
    within = [np.full_like(numbers, word) for word in _WITHIN_A_WORD[:inputs]]
    return np.column_stack([*within, *((numbers >> k & 1) * ALL_ONES for k in range(inputs - 5))])


def popcount(words: NDArray[np.uint32]) -> int:
    return int.from_bytes(words.tobytes()).bit_count()


def xor_loss(m: Any, output: Any, target: Any) -> Any:
    return output ^ target
