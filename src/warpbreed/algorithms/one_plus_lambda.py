"""The (1+λ) strategy with neutral drift (Miller and Thomson, 2000), many times side by side."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from warpbreed.algorithms.base import (
    MAX_CANDIDATES,
    AlgorithmContext,
    AlgorithmSpec,
    Members,
    RunningAlgorithm,
)
from warpbreed.algorithms.common.breeding import VariationRates
from warpbreed.algorithms.genetic.ga import variation_space
from warpbreed.algorithms.genetic.generation import GeneticLoop, Replacement
from warpbreed.devices.base import Array, Device
from warpbreed.devices.random import SURVIVAL, Stream, draw, randbelow
from warpbreed.errors import check_int


@dataclass(frozen=True, repr=False)
class Lineages(AlgorithmSpec):
    """Each lineage is one parent, which gives way to its best mutant unless that is worse.

    Parameters
    ----------
    population : int, optional
        The number of lineages. By default it suits the device.
    children : int
        The mutants of each lineage in a generation: λ.
    rivalry : int, optional
        Every so many generations, each lineage meets another and gives way if that is better. By
        default they never meet.
    gene_probability : float, optional
        As for the GA.
    """

    _searches_box: ClassVar[bool] = False
    _uses_space_variation: ClassVar[bool] = True

    population: int | None = None
    _: KW_ONLY
    children: int = 4
    rivalry: int | None = None
    gene_probability: float | None = None

    def _start(self, context: AlgorithmContext) -> RunningAlgorithm:
        children = check_int("children", self.children, 1, MAX_CANDIDATES // 2)
        rivalry = 0 if self.rivalry is None else check_int("rivalry", self.rivalry, 1)
        row_bytes = context.domain.genes * context.domain.dtype.itemsize
        count = context.capped(context.saturating_population // children).choose_population(
            self.population, 1, 1, (2 + children) * row_bytes
        )
        offspring = check_int("population times children", count * children, 1, MAX_CANDIDATES // 2)
        context.require_memory(offspring, row_bytes, 2 * count * row_bytes)
        replacement = _OnePlusLambda(context.device, context.seed, count, rivalry)
        space = variation_space(context, self.gene_probability)
        rates = VariationRates(context.seed, MAX_CANDIDATES, 0.0, 1.0)
        return _RunningLineages(context, space, replacement, rates, count, offspring)


class _RunningLineages(GeneticLoop):
    def __init__(self, context: AlgorithmContext, *rest: Any) -> None:
        super().__init__(context.device, *rest)
        self._context = context

    def ask(self) -> Array:
        children = super().ask()
        if not self.generation:
            self._context.inject(children)
        return children


class _OnePlusLambda(Replacement):
    def __init__(self, device: Device, seed: int, count: int, rivalry: int) -> None:
        self._device, self._rivalry = device, rivalry
        self._survivors = device.upload(np.arange(count, dtype=np.int64))
        self._has_mated, self._seed = False, seed

    def mate(self, generation: int, parents: Members, pairs: Array) -> None:
        if not self._has_mated:  # the pairs never change
            mothers = np.arange(len(pairs), dtype=np.int32) // (len(pairs) // len(self._survivors))
            self._device.write(pairs, np.column_stack([mothers, mothers]))
            self._has_mated = True

    def survive(self, generation: int, parents: Members, children: Members) -> Array:
        if generation:
            competes = bool(self._rivalry) and generation % self._rivalry == 0
            arguments = (
                parents.losses,
                children.losses,
                self._survivors,
                self._seed,
                generation,
                competes,
            )
            self._device.launch(_choose_survivor, range(len(self._survivors)), *arguments)
        return self._survivors


def _choose_survivor(
    item: int,
    parents: Any,
    children: Any,
    survivors: Any,
    seed: int,
    generation: int,
    competes: int,
) -> None:
    survivor, loss = _best_of_family(item, parents, children)
    if competes:
        rival = randbelow(draw(Stream(seed, 0, generation, item), SURVIVAL, 0)[0], len(parents))
        other, other_loss = _best_of_family(rival, parents, children)
        survivor = other if other_loss < loss else survivor
    survivors[item] = survivor


def _best_of_family(lineage: int, parents: Any, children: Any) -> tuple[int, float]:
    best, loss, count = lineage, parents[lineage], len(children) // len(parents)
    for child in range(lineage * count, (lineage + 1) * count):
        if children[child] <= loss:
            best, loss = len(parents) + child, children[child]
    return best, loss
