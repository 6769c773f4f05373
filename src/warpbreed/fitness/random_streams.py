"""Gives each evaluation its own random numbers, from the generators that the function holds.

Copies of a generator in several processes would repeat each other, and so would a resumed run.
"""

import contextlib
import hashlib
import json
import random
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from warpbreed.fitness.binding import BoundFunction
from warpbreed.fitness.signature.library_objects import is_generator
from warpbreed.fitness.signature.object_graph import ObjectGraph

# The seed of the population that is being scored, and the number of its generation.
GENERATION: ContextVar[tuple[int, int] | None] = ContextVar("generation", default=None)


class _SeedSequence(ISpawnableSeedSequence):
    """A stand-in for NumPy's SeedSequence that takes a tenth of the time."""

    def __init__(self, key: bytes) -> None:
        self._key, self._children = key, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        size = n_words * np.dtype(dtype).itemsize
        return np.frombuffer(bytearray(hashlib.shake_128(self._key).digest(size)), dtype)

    def number(self) -> int:
        return int.from_bytes(hashlib.shake_128(self._key).digest(8))

    def spawn(self, n_children: int) -> list[Any]:
        first, self._children = self._children, self._children + n_children
        return [_SeedSequence(b"%b/%d" % (self._key, i)) for i in range(first, self._children)]


class _Handle(NamedTuple):
    """How to read, set and seed the state of one generator, whatever its library."""

    state: Callable[[], Any]
    set_state: Callable[[Any], object]
    seed: Callable[[_SeedSequence], object]


class RandomStreams:
    """Reseeds the generators that a function can reach, except the global ones."""

    def __init__(self, call: BoundFunction) -> None:
        self._call, graph = call, ObjectGraph(call, is_for_generators=True)
        found = (node for node in graph.walk(graph.root) if is_generator(node))
        global_rngs = random.random.__self__, np.random.random.__self__  # type: ignore[attr-defined]
        seedable = (rng for rng in found if not isinstance(rng, random.SystemRandom))
        self._handles = [_handle_for(rng) for rng in seedable if rng not in global_rngs]
        # Derived from their states, so that two generators agree only if they did before.
        self._origins = [hashlib.sha256(_bytes(each.state())).digest() for each in self._handles]

    def start(self, generation: tuple[int, int] | None, candidate: int) -> None:
        """Seed the generators for one evaluation."""
        if self._handles and generation:
            for each, origin in zip(self._handles, self._origins, strict=True):
                each.seed(_SeedSequence(b"%b %d %d %d" % (origin, *generation, candidate)))

    def call(self, batch: Any) -> Any:
        """Call a batched function, with one stream for its generation."""
        if not (self._handles and (generation := GENERATION.get())):
            return self._call(batch)
        with self.restoring():
            self.start(generation, 0)
            return self._call(batch)

    @contextlib.contextmanager
    def restoring(self) -> Iterator[None]:
        """Leave the caller's generators as they were, as workers do."""
        states = [each.state() for each in self._handles]
        try:
            yield
        finally:
            for each, state in zip(self._handles, states, strict=True):
                each.set_state(state)


def seed_global_generators() -> None:
    """Reseed `random` and `np.random` in a worker, where an import may have fixed their seeds."""
    random.seed()
    np.random.seed()  # noqa: NPY002


def _handle_for(rng: Any) -> _Handle:
    if isinstance(rng, np.random.Generator):
        return _handle_for(rng.bit_generator)
    if isinstance(rng, np.random.BitGenerator):
        first_seeds = rng.seed_seq
        start: Any = type(rng).__init__

        def set_state(state: Any) -> None:
            start(rng, first_seeds)
            rng.state = state

        return _Handle(lambda: rng.state, set_state, lambda seeds: start(rng, seeds))
    if isinstance(rng, np.random.RandomState):
        name = rng.get_state(legacy=False)["bit_generator"]

        def seed(seeds: _SeedSequence) -> None:
            if name == "MT19937":
                rng.seed(seeds.generate_state(4))
            else:
                rng.set_state(getattr(np.random, name)(seeds).state)

        return _Handle(lambda: rng.get_state(legacy=False), rng.set_state, seed)
    if isinstance(rng, random.Random):
        return _Handle(rng.getstate, rng.setstate, lambda seeds: rng.seed(seeds.number()))
    reseed = rng.manual_seed  # PyTorch's
    return _Handle(rng.get_state, rng.set_state, lambda seeds: reseed(seeds.number()))


def _bytes(state: Any) -> bytes:
    return json.dumps(state, default=lambda array: array.tolist()).encode()
