"""Keeps trees that repeat another's values from becoming parents.

Copies of a good tree would soon fill a deme, and their children would repeat earlier work. Trees
with the same loss to six digits are taken for the same function, and only the simplest breeds.
"""

import math
from typing import Any

import numpy as np

from warpbreed.devices.base import Array, Device
from warpbreed.devices.warps import atomic_min

_STEPS = 2.0**20  # of the loss's logarithm, for each unit
_SLOTS_PER_TREE = 4
_TREE_BITS, _NICHE_BITS, _TAG_BITS = 31, 11, 20
_MULTIPLIER = 0x2545F491


class RepeatFilter:
    """A hash table of the losses of a population, in demes of `deme_size` trees."""

    def __init__(self, device: Device, losses: Array, niches: Array, deme_size: int) -> None:
        self._device, self._trees = device, range(len(losses))
        self._table = device.empty(_SLOTS_PER_TREE * len(losses) + 1, np.int64)
        self._pass = device.bind(_mark_repeat, losses, niches, self._table, deme_size, work=15)

    def remove(self) -> None:
        """Make the loss of each repeat infinite."""
        self._device.clear(self._table)
        for is_filled in (0, 1):
            self._pass(self._trees, is_filled)


def _mark_repeat(
    item: int, losses: Any, niches: Any, table: Any, deme_size: int, is_filled: int
) -> None:
    if not 0 < losses[item] < math.inf:
        return
    key = int(abs(math.log(losses[item])) * _STEPS) + item // deme_size * _MULTIPLIER
    slot, tag = key % len(table), key // len(table) & (1 << _TAG_BITS) - 1
    # Negative, so that it is below an empty slot. Of two keys in one slot, one goes unchecked.
    entry = ((tag << _NICHE_BITS | niches[item]) << _TREE_BITS | item) - (1 << 62)
    if not is_filled:
        atomic_min(table, slot, entry)
    elif table[slot] != entry and (table[slot] ^ entry) >> _NICHE_BITS + _TREE_BITS == 0:
        losses[item] = math.inf
