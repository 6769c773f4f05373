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
    """Does the job of NumPy's SeedSequence in a tenth of the time."""

    def __init__(self, key: bytes) -> None:
        self._key, self._children = key, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        size = n_words * np.dtype(dtype).itemsize
        return np.frombuffer(bytearray(hashlib.shake_128(self._key).digest(size)), dtype)

    def number(self) -> int:
        return int.from_bytes(hashlib.shake_128(self._key).digest(8))

    def spawn(self, n_children: int) -> list[Any]:
        first, self._children = self._children, self._children + n_children
        return [
            _SeedSequence(b"%b/%d" % (self._key, child)) for child in range(first, self._children)
        ]


class _GeneratorHandle(NamedTuple):
    """How to handle one generator."""

    state: Callable[[], Any]
    set_state: Callable[[Any], object]
    seed: Callable[[_SeedSequence], object]


class RandomStreams:
    """The generators that a function can reach, apart from those of `random` and `np.random`."""

    def __init__(self, call: BoundFunction) -> None:
        self._call, graph = call, ObjectGraph(call, is_for_generators=True)
        found = (node for node in graph.walk(graph.root) if is_generator(node))
        shared = random.random.__self__, np.random.random.__self__  # type: ignore[attr-defined]
        self._handles = [
            _handle_for(each)
            for each in found
            if each not in shared and not isinstance(each, random.SystemRandom)
        ]
        # From their states, so that two generators agree only if they did before.
        self._origins = [hashlib.sha256(_bytes(each.state())).digest() for each in self._handles]

    def start(self, generation: tuple[int, int] | None, candidate: int) -> None:
        """Seed them for one evaluation."""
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
    """For a worker, where importing the user's module may have given them a fixed seed."""
    random.seed()
    np.random.seed()  # noqa: NPY002


def _handle_for(generator: Any) -> _GeneratorHandle:
    if isinstance(generator, np.random.Generator):
        return _handle_for(generator.bit_generator)
    if isinstance(generator, np.random.BitGenerator):
        first_seeds = generator.seed_seq
        start: Any = type(generator).__init__

        def set_state(state: Any) -> None:
            start(generator, first_seeds)
            generator.state = state

        return _GeneratorHandle(
            lambda: generator.state, set_state, lambda seeds: start(generator, seeds)
        )
    if isinstance(generator, np.random.RandomState):
        name = generator.get_state(legacy=False)["bit_generator"]

        def seed(seeds: _SeedSequence) -> None:
            if name == "MT19937":
                generator.seed(seeds.generate_state(4))
            else:
                generator.set_state(getattr(np.random, name)(seeds).state)

        return _GeneratorHandle(
            lambda: generator.get_state(legacy=False), generator.set_state, seed
        )
    if isinstance(generator, random.Random):
        return _GeneratorHandle(
            generator.getstate, generator.setstate, lambda seeds: generator.seed(seeds.number())
        )
    reseed = generator.manual_seed  # PyTorch's
    return _GeneratorHandle(
        generator.get_state, generator.set_state, lambda seeds: reseed(seeds.number())
    )


def _bytes(state: Any) -> bytes:
    return json.dumps(state, default=lambda array: array.tolist()).encode()
