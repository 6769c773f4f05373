"""What an algorithm needs from a space. A candidate is one row of an array: its genome."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.spaces.variables import CATEGORY, Variables


class Variation(NamedTuple):
    """A space's genetic operators, for kernels to call. Each writes a whole genome to `child`."""

    create: Callable[..., None]  # (child, params, stream)
    cross: Callable[..., None]  # (mother, father, child, params, stream)
    mutate: Callable[..., None]  # (parent, child, params, stream)
    perturb: Callable[..., None]  # (child, params, stream): mutates in place, after crossover


class Space(Protocol):
    """A set of genomes of one length and type, with the operators that vary them."""

    genes: int
    dtype: np.dtype[Any]
    variation: Variation

    def params(self, device: Device) -> Any:
        """The named tuple of numbers and device arrays that the variation functions read."""

    def contains(self, genomes: NDArray[Any]) -> bool:
        """Whether these rows, read from a file, are genomes that kernels can be given."""


class StructureSpace(Space, Protocol):
    """The `Space` of a `Structure`'s genomes."""

    def with_gene_probability(self, probability: float | None) -> Space: ...


class Structure(Variables, ABC):
    """A variable whose genes together encode one program, or one sentence of a grammar."""

    _kind = CATEGORY
    _genomes: StructureSpace
    _is_vector = False  # whether any genes within their bounds are valid

    def _unbounded(self, genes: int) -> None:
        super().__init__(np.iinfo(np.int32).min, np.iinfo(np.int32).max, genes)

    @abstractmethod
    def _candidate(self, genome: NDArray[Any]) -> Any:
        """Return the program or sentence that the user sees."""

    @abstractmethod
    def _genome(self, candidate: object, what: str) -> NDArray[Any]:
        """Encode a candidate that the user made. `what` names it in errors."""
