"""Packs sequences into machine words, with a bit for each position.

A long sequence is cut into overlapping windows, so that every match lies within one. Sequences with
equally many windows form a block, which holds all their first windows, then all their second ones,
and so on.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.tasks.motifs.grammar import ANY, BASES, MAX_SPAN

# The columns. Those from 1 to ANY have the positions of each class.
EVERYWHERE, AT_START, AT_END = 0, ANY + 1, ANY + 2
_BLOCK = 4096  # sequences, so that a GPU has enough to do side by side
_WINDOW_BASES = 63  # in a 64-bit word, whose last bit is the position after them
_STRIDE = _WINDOW_BASES + 1 - MAX_SPAN
_CODES = np.full(256, 1 << len(BASES), np.uint8)  # only the dot matches an unknown base
_CODES[list(f"{BASES}U".encode())] = 1, 2, 4, 8, 8


class PackedWindows(NamedTuple):
    """Sequences as bit masks: a row for each window, and a column for each class of bases."""

    columns: NDArray[Any]  # a row for each window
    blocks: NDArray[np.int64]  # its first window, its first sequence, its sequences, their windows
    order: NDArray[np.intp]  # of the sequences


def base_bits(text: str) -> NDArray[np.uint8]:
    return _CODES[np.frombuffer(text.encode(), np.uint8)]


def window_counts(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return 1 + -(-(lengths - _WINDOW_BASES).clip(0) // _STRIDE)


def pack_windows(sequences: Sequence[str]) -> PackedWindows:
    """Pack upper-case sequences."""
    lengths = np.array(list(map(len, sequences)))
    counts, bits = window_counts(lengths), 32 if lengths.max() < 32 else 64
    order, blocks, owners, offsets = np.argsort(counts, kind="stable"), [], [], []
    window = sequence = 0
    for count, number in zip(*np.unique(counts, return_counts=True), strict=True):
        for size in np.diff([*range(0, number, _BLOCK), number]):
            blocks.append((window, sequence, size, count))
            owners.append(np.tile(order[sequence : sequence + size], count))
            offsets.append(np.repeat(np.arange(count) * _STRIDE, size))
            window, sequence = window + size * count, sequence + size
    owner, offset = np.concatenate(owners), np.concatenate(offsets)
    codes = base_bits("".join([*sequences, "N" * bits]))
    starts = (np.cumsum(lengths) - lengths)[owner] + offset
    remaining = (lengths[owner] - offset)[:, None]
    positions, length = np.arange(bits), remaining.clip(max=bits - 1)
    cells = np.lib.stride_tricks.sliding_window_view(codes, bits)[starts] * (positions < length)

    def words(table: NDArray[Any]) -> NDArray[Any]:
        return np.packbits(table, axis=1, bitorder="little").view(f"<u{bits // 8}")[:, 0]

    columns = [words(positions <= length), *(words(cells & each) for each in range(1, ANY))]
    columns += words(cells), words(positions == -offset[:, None]), words(positions == remaining)
    return PackedWindows(np.column_stack(columns), np.array(blocks, np.int64), order)
