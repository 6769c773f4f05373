"""A population on a 2-D grid whose edges wrap around (Alba and Dorronsoro, 2008).

Each cell mates with the better of two of its four neighbours, and the child takes the cell unless
it is worse. Good genes spread slowly, so the population stays varied.
"""

from typing import Any

from warpbreed.algorithms.base import Members
from warpbreed.algorithms.genetic.generation import Replacement
from warpbreed.devices.base import Array, Device
from warpbreed.devices.random import SELECTION, Stream, draw


class Cellular(Replacement):
    """Replacement on a toroidal grid, where each cell mates with a neighbour."""

    def __init__(self, device: Device, seed: int, columns: int) -> None:
        self._device, self._seed, self._columns = device, seed, columns

    def mate(self, generation: int, parents: Members, pairs: Array) -> None:
        arguments = parents.losses, pairs, self._columns, self._seed, generation
        self._device.launch(_mate, range(len(pairs)), *arguments)

    def survive(self, generation: int, parents: Members, children: Members) -> Array:
        cells = self._device.xp.arange(len(children.losses))
        return cells + len(cells) * (children.losses <= parents.losses) if generation else cells


def _mate(item: int, losses: Any, pairs: Any, columns: int, seed: int, generation: int) -> None:
    words, rows = draw(Stream(seed, 0, generation, item), SELECTION, 0), len(losses) // columns
    one = _neighbour(item, words[0], rows, columns)
    other = _neighbour(item, words[1], rows, columns)
    pairs[item, 0], pairs[item, 1] = item, one if losses[one] <= losses[other] else other


def _neighbour(cell: int, word: int, rows: int, columns: int) -> int:
    row, column = divmod(cell, columns)
    step = 1 if word & 1 else -1
    if word & 2:
        return (row + step) % rows * columns + column
    return row * columns + (column + step) % columns
