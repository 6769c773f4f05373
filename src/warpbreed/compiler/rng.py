"""The `rng` of the user's compiled operators: the everyday part of NumPy's Generator."""

import math
from typing import Any, NamedTuple

import numpy as np

from warpbreed.devices.random import Stream, draw, uniform64


class Generator(NamedTuple):
    """The `rng` of a compiled operator. Its methods are inlined, and draw from Philox."""

    stream: Stream
    purpose: int
    drawn: Any  # an array that holds the count

    def _words(self) -> Any:
        count = self.drawn[0]
        self.drawn[0] = count + 1
        return draw(self.stream._replace(run=count >> 24), self.purpose, count & 0xFFFFFF)

    def _uniform(self) -> float:
        words = self._words()
        # In float32 it could round up to 1.
        return float(min(uniform64(words[0], words[1]), 1 - 2.0**-24))

    def _normal(self) -> float:
        a, b, c, d = self._words()
        radius = math.sqrt(-2.0 * math.log(uniform64(a, b)))
        return radius * math.cos(2.0 * math.pi * uniform64(c, d))

    def _integer(self) -> int:
        words = self._words()
        return words[0] << 31 | words[1] >> 1

    def random(self, size: Any = None) -> Any:
        return _sample(self._uniform, size, 0.0)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        width = np.subtract(high, low)
        return low + width * _sample(self._uniform, size, width)

    def standard_normal(self, size: Any = None) -> Any:
        return _sample(self._normal, size, 0.0)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + scale * _sample(self._normal, size, np.add(loc, scale))

    def standard_cauchy(self, size: Any = None) -> Any:
        return np.tan(math.pi * (self.random(size) - 0.5))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return -np.log(_sample(self._uniform, size, scale)) * scale

    def integers(self, low: Any, high: Any = None, size: Any = None, endpoint: bool = False) -> Any:
        first, last = (0, low) if high is None else (low, high)
        count = np.subtract(last, first) + endpoint
        if np.any(count <= 0):
            raise ValueError("low >= high")
        return first + _sample(self._integer, size, count, int) % count

    def shuffle(self, x: Any) -> None:
        for at in range(1, len(x)):
            other = self.integers(at + 1)
            x[at], x[other] = np.copy(x[other]), np.copy(x[at])

    def permutation(self, x: Any) -> Any:
        items = np.array(np.arange(x) if np.ndim(x) == 0 else x)
        self.shuffle(items)
        return items

    def choice(self, a: Any, size: Any = None, replace: bool = True) -> Any:
        if size is None or replace:
            return (
                self.integers(a, None, size)
                if np.ndim(a) == 0
                else np.asarray(a)[self.integers(len(a), None, size)]
            )
        return self.permutation(a)[np.arange(size)]


def _sample(draw_one: Any, size: Any, like: Any, dtype: type = float) -> Any:
    if size is None and np.ndim(like) == 0:
        return draw_one()
    values = np.zeros(np.shape(like) if size is None else size, dtype)
    flat = np.ravel(values)
    for at in range(len(flat)):
        flat[at] = draw_one()
    return values
