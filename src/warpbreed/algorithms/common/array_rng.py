"""Random numbers for steps that are written with whole arrays."""

from typing import Any

import numpy as np

from warpbreed.devices.base import Array, Device
from warpbreed.devices.random import SURVIVAL, Stream, draw, uniform64
from warpbreed.storage.state import State


class ArrayRng:
    """A source of arrays of random numbers, which depend on the seed and the calls so far."""

    def __init__(self, device: Device, seed: int) -> None:
        self.device, self.seed, self.calls = device, seed, 0

    def serialize(self, state: State) -> None:
        self.calls = state.count("lots drawn", self.calls)

    def next_call(self) -> int:
        self.calls += 1
        return self.calls

    def uniform(self, count: int) -> Array:
        """Return numbers between 0 and 1, both excluded."""
        numbers = self.device.xp.empty(count, np.float64)
        self.device.launch(_fill, range(count), numbers, self.seed, self.next_call())
        return numbers

    def generator(self) -> np.random.Generator:
        """Return a new NumPy generator, for the user's code."""
        return np.random.default_rng([self.seed, self.next_call()])


def _fill(item: int, numbers: Any, seed: int, call: int) -> None:
    words = draw(Stream(seed, 0, call, item), SURVIVAL, 0)
    numbers[item] = uniform64(words[0], words[1])
