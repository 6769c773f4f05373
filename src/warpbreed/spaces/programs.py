"""A program as a variable of a domain."""

import numpy as np
from numpy.typing import NDArray

from warpbreed.spaces.base import Structure
from warpbreed.spaces.graphs.space import GraphSpace
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.spaces.variables import REAL

TreeOrGraphSpace = TreeSpace | GraphSpace


class ProgramVariables(Structure):
    """The base of `wb.Trees`, `wb.Linear` and `wb.Cartesian`: genomes, inputs and outputs."""

    _genomes: TreeOrGraphSpace

    def __init__(
        self, genomes: TreeOrGraphSpace, inputs: list[str], outputs: list[str], is_boolean: bool
    ) -> None:
        self._genomes, self.inputs, self.outputs = genomes, inputs, outputs
        self._is_boolean, self.dtype = is_boolean, genomes.dtype
        if isinstance(genomes, GraphSpace):
            super().__init__(genomes.low, genomes.high, None)
            self._is_vector = True
        else:
            self._unbounded(genomes.genes)

    def _kinds(self) -> NDArray[np.int8]:
        is_real = self._genomes.is_real if isinstance(self._genomes, GraphSpace) else False
        return np.where(is_real, REAL, super()._kinds()).astype(np.int8)
