"""What an algorithm needs from a space. A candidate is one row of an array: its genome.

A variable whose genes are one structure: a program, or a sentence of a grammar.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.spaces.variables import CATEGORY, Variables


class Variation(NamedTuple):
    """Plain functions for kernels to call. Each writes the whole of a new genome to `child`."""

    create: Callable[..., None]  # (child, rules, stream)
    cross: Callable[..., None]  # (mother, father, child, rules, stream)
    mutate: Callable[..., None]  # (parent, child, rules, stream)
    perturb: Callable[..., None]  # (child, rules, stream): mutates in place, after crossover


class Space(Protocol):
    genes: int
    dtype: np.dtype[Any]
    variation: Variation

    def params(self, device: Device) -> Any:
        """The named tuple of numbers and device arrays that the variation functions read."""

    def contains(self, genomes: NDArray[Any]) -> bool:
        """Whether these rows, read from a file, are genomes that kernels can be given."""


class StructureSpace(Space, Protocol):
    def with_gene_probability(self, probability: float | None) -> Space: ...


class Structure(Variables, ABC):
    _kind = CATEGORY
    _genomes: StructureSpace
    _is_vector = False  # whether any genes within their bounds make one

    def _unbounded(self, genes: int) -> None:
        super().__init__(np.iinfo(np.int32).min, np.iinfo(np.int32).max, genes)

    @abstractmethod
    def _candidate(self, genome: NDArray[Any]) -> Any:
        """What the user sees."""

    @abstractmethod
    def _genome(self, candidate: object, what: str) -> NDArray[Any]:
        """For one of the user's. `what` names it in errors."""
