"""Tapes, the lowered form of programs, and the arguments of the interpreters that run them."""

from typing import NamedTuple

import numpy as np

from warpbreed.devices.base import Array, Device

# After the last instruction come END and one more word, which interpreters fetch ahead.
TRAILER = 2


class Tapes(NamedTuple):
    """A batch of lowered programs on a device.

    Program `p` runs from `words[p, starts[p]]` to its trailer, which ends the row. An interpreter
    with tangents skips a tape that is empty.
    """

    words: Array
    starts: Array


def empty_tapes(device: Device, programs: int, instructions: int) -> Tapes:
    words = device.zeros((programs, instructions + TRAILER), np.int64)
    return Tapes(words, device.zeros(programs, np.int32))


def tape_bytes(instructions: int) -> int:
    return 8 * (instructions + TRAILER) + 4


class LaunchArguments(NamedTuple):
    """The arguments of a generated interpreter, the same on every device.

    Each program runs on a whole span of tiles before the next program starts on it. The generated
    code names its parameters after these fields.
    """

    words: Array
    starts: Array
    table: Array
    results: Array  # float64 sums to add to, or predictions
    pivots: Array  # written on tile 0 and read on the others, or else the parameters
    tape_bytes: int
    tile_bytes: int
    result_width: int  # programs in a stripe of sums, or tiles in the predictions of an output
    first_tile: int
    last_tile: int  # excluded
    first_weighted: int  # in the tiles before this one, all rows weigh 1
    span: int
