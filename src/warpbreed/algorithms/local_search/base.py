"""What an algorithm needs from a local search.

The `local_search` of an algorithm that samples a model: built in, the user's, or none.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from warpbreed.algorithms.base import MAX_CANDIDATES, AlgorithmContext
from warpbreed.algorithms.common.breeding import FRESH, VariationRates
from warpbreed.algorithms.common.custom_variation import CustomVariation
from warpbreed.devices.base import Array
from warpbreed.errors import InputError

# (rows, settled, generation) changes the rows in place. After generation 0, `reference` is a row that
# it has improved before, so that it may look only where another differs from that.
Improver = Callable[[Array, Array, int], None]


class LocalSearch(ABC):
    @abstractmethod
    def _start(self, context: AlgorithmContext) -> Improver: ...

    def _signature_parts(self, value_of: Callable[[Any], Any]) -> object:
        return [type(self).__name__, *map(value_of, vars(self).values())]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


def check_permutation_space(
    context: AlgorithmContext, user: object, size: int | None = None
) -> int:
    """Return the size of the space. `size` is that of the user's matrix."""
    domain, name = context.domain, type(user).__name__
    if len(domain.fields) > 1 or not domain.permutations:
        raise InputError(f"{name} needs one wb.Permutations as the space, not {domain!s:.80}.")
    if size not in (None, domain.genes):
        raise InputError(f"{name} has a matrix of {size:,} rows, but the space is {domain}.")
    return domain.genes


def make_improver(context: AlgorithmContext, local_search: Any, population: int) -> Improver:
    if isinstance(local_search, LocalSearch):
        return local_search._start(context)
    custom = CustomVariation(
        context, VariationRates(context.seed, MAX_CANDIDATES, 0, 0), {"local_search": local_search}
    )
    pairs = context.device.upload(np.full((population, 2), FRESH, np.int32))
    return lambda rows, reference, generation: custom.apply(
        ["local_search"], rows, pairs, rows, generation
    )
