"""The interface of a local search, and the choice between a built-in one and the user's."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from warpbreed.algorithms.base import MAX_CANDIDATES, AlgorithmContext
from warpbreed.algorithms.common.breeding import FRESH, VariationRates
from warpbreed.algorithms.common.custom_variation import CustomVariation
from warpbreed.devices.base import Array
from warpbreed.errors import InputError

# (rows, reference, generation) changes the rows in place. After generation 0, `reference` is a
# local optimum, so that a search may look only where a row differs from it.
Improver = Callable[[Array, Array, int], None]


class LocalSearch(ABC):
    """A built-in local search, which improves candidates in place on the device."""

    @abstractmethod
    def _start(self, context: AlgorithmContext) -> Improver: ...

    def _signature_parts(self, value_of: Callable[[Any], Any]) -> object:
        return [type(self).__name__, *map(value_of, vars(self).values())]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


def permutation_size(context: AlgorithmContext, user: object, size: int | None = None) -> int:
    """Check that the space is one permutation, and return its size. `size` is that of a matrix."""
    domain, name = context.domain, type(user).__name__
    if len(domain.fields) > 1 or not domain.permutations:
        raise InputError(f"{name} needs one wb.Permutations as the space, not {domain!s:.80}.")
    if size not in (None, domain.genes):
        raise InputError(f"{name} has a matrix of {size:,} rows, but the space is {domain}.")
    return domain.genes


def make_improver(context: AlgorithmContext, local_search: Any, population: int) -> Improver:
    """Start a sampling algorithm's `local_search`, which is built in, a function or None."""
    if isinstance(local_search, LocalSearch):
        return local_search._start(context)
    if local_search is None:
        return lambda rows, reference, generation: None
    rates = VariationRates(context.seed, MAX_CANDIDATES, 0, 0)
    custom = CustomVariation(context, rates, "local_search", local_search)
    pairs = context.device.upload(np.full((population, 2), FRESH, np.int32))
    return lambda rows, reference, generation: custom.apply((rows, pairs, rows), generation)
