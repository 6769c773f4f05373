"""The constants of programs: how new ones are drawn, and how they mutate."""

import math
from typing import Any, NamedTuple

import numpy as np

from warpbreed.devices.random import Words, normal, randbelow, uniform

UNBOUNDED = 1e38


class Constants(NamedTuple):
    """The range of a program's random constants, and the fraction of new leaves that are one."""

    fraction: float = 0.3
    low: float = -UNBOUNDED
    high: float = UNBOUNDED


def random_constant(constants: Constants, words: Words) -> Any:
    """Draw a constant, from the last two random words and the low bits of the one before."""
    kind, low, high = words[1] & 3, constants.low, constants.high
    if high < UNBOUNDED:
        value = low + (high - low) * uniform(words[2])
        whole = float(math.floor(value + 0.5))
        return np.float32(whole if kind == 0 and low <= whole <= high else value)
    if kind == 0:
        return np.float32(1 + randbelow(words[2], 4))
    if kind == 1:
        return np.float32(2.0) * normal(words[2], words[3])
    # Columns come in users' units, so constants of many magnitudes are needed.
    size = np.float32(math.exp(np.float32(16.0) * uniform(words[2]) - np.float32(8.0)))
    return size if words[3] & 1 else -size


def perturb_constant(value: Any, words: Words) -> Any:
    """Scale a constant by a step from 0.1% to a multiple of itself. Uses three words."""
    step = normal(words[0], words[1]) * math.exp(np.float32(-7.0) * uniform(words[2]))
    return value * (np.float32(1.0) + np.float32(step))
