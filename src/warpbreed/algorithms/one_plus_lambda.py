"""The (1+λ) strategy with neutral drift (Miller and Thomson, 2000), many times side by side."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from warpbreed.algorithms.base import MOST_CANDIDATES, Members, Method, Strategy, Task
from warpbreed.algorithms.genetic.ga import breeding_space
from warpbreed.algorithms.genetic.generation import Evolution, Model, Rates
from warpbreed.devices.base import Array, Device
from warpbreed.devices.random import SURVIVAL, Stream, below, draw
from warpbreed.errors import whole_number


@dataclass(frozen=True, repr=False)
class Lineages(Method):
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

    _in_box: ClassVar[bool] = False
    _breeds: ClassVar[bool] = True

    population: int | None = None
    _: KW_ONLY
    children: int = 4
    rivalry: int | None = None
    gene_probability: float | None = None

    def _start(self, task: Task) -> Strategy:
        children = whole_number("children", self.children, 1, MOST_CANDIDATES // 2)
        rivalry = 0 if self.rivalry is None else whole_number("rivalry", self.rivalry, 1)
        row_bytes = task.domain.genes * task.domain.dtype.itemsize
        count = task.with_crowd(task.crowd // children).population(
            self.population, 1, 1, (2 + children) * row_bytes
        )
        offspring = whole_number(
            "population times children", count * children, 1, MOST_CANDIDATES // 2
        )
        task.require_room(offspring, row_bytes, 2 * count * row_bytes)
        model = _Succession(task.device, task.seed, count, rivalry)
        space = breeding_space(task, self.gene_probability)
        rates = Rates(task.seed, MOST_CANDIDATES, 0.0, 1.0)
        return _Started(task, space, model, rates, count, offspring)


class _Started(Evolution):
    def __init__(self, task: Task, *rest: Any) -> None:
        super().__init__(task.device, *rest)
        self._task = task

    def ask(self) -> Array:
        children = super().ask()
        if not self.generation:
            self._task.place_starts(children)
        return children


class _Succession(Model):
    def __init__(self, device: Device, seed: int, count: int, rivalry: int) -> None:
        self._device, self._rivalry = device, rivalry
        self._heirs = device.upload(np.arange(count, dtype=np.int64))
        self._has_mated, self._seed = False, seed

    def mate(self, generation: int, parents: Members, pairs: Array) -> None:
        if not self._has_mated:  # the pairs never change
            mothers = np.arange(len(pairs), dtype=np.int32) // (len(pairs) // len(self._heirs))
            self._device.write(pairs, np.column_stack([mothers, mothers]))
            self._has_mated = True

    def survive(self, generation: int, parents: Members, children: Members) -> Array:
        if generation:
            meets = bool(self._rivalry) and generation % self._rivalry == 0
            arguments = parents.losses, children.losses, self._heirs, self._seed, generation, meets
            self._device.launch(_choose_heir, range(len(self._heirs)), *arguments)
        return self._heirs


def _choose_heir(
    item: int, parents: Any, children: Any, heirs: Any, seed: int, generation: int, meets: int
) -> None:
    heir, loss = _best_of_family(item, parents, children)
    if meets:
        rival = below(draw(Stream(seed, 0, generation, item), SURVIVAL, 0)[0], len(parents))
        other, other_loss = _best_of_family(rival, parents, children)
        heir = other if other_loss < loss else heir
    heirs[item] = heir


def _best_of_family(lineage: int, parents: Any, children: Any) -> tuple[int, float]:
    best, loss, count = lineage, parents[lineage], len(children) // len(parents)
    for child in range(lineage * count, (lineage + 1) * count):
        if children[child] <= loss:
            best, loss = len(parents) + child, children[child]
    return best, loss
