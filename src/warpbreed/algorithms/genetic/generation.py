"""Turns pairs of parents into children, for any space.

The genetic algorithm's generation, for any space. A model says who mates and who survives.
"""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.base import AcceptsMigrants, Members, Scores
from warpbreed.devices.base import Array, Device, Kernel, cache_by_arrays
from warpbreed.devices.lanes import nonzero_step
from warpbreed.devices.random import BREEDING, Stream, bernoulli, draw
from warpbreed.spaces.base import Space, Variation
from warpbreed.spaces.variables import MAX_VARIABLES
from warpbreed.storage.state import State

# A pair is a mother's and a father's number. Past the last parent, numbers go on in the archive.
FRESH = -1  # as the mother: the child is made at random
CLONE = -1  # as the father: the child is the mother, unchanged


class VariationRates(NamedTuple):
    seed: int
    run_size: int  # the children of each run
    crossover: float
    mutation: float
    custom_crossover: bool = False  # it has been done already, by the user's function
    custom_mutation: bool = False  # it will follow


def stream_of(item: int, rates: VariationRates, generation: int) -> Stream:
    return Stream(rates.seed, item // rates.run_size, generation, item % rates.run_size)


def choose_variation(pair: Any, stream: Stream, rates: VariationRates) -> tuple[bool, bool]:
    """Whether the child is crossed, and whether it is mutated."""
    words, varies = draw(stream, BREEDING, 0), pair[0] != FRESH and pair[1] != CLONE
    return varies and bernoulli(words[2], rates.crossover), varies and bernoulli(
        words[3], rates.mutation
    )


@functools.cache
def breeding_kernel(variation: Variation) -> Kernel:
    create, cross, mutate, perturb = variation

    def breed(
        item: int,
        parents: Any,
        archive: Any,
        pairs: Any,
        children: Any,
        params: Any,
        rates: VariationRates,
        generation: int,
    ) -> None:
        stream, child, first = stream_of(item, rates, generation), children[item], pairs[item, 0]
        if first == FRESH:
            create(child, params, stream)
            return
        mother = parents[first] if first < len(parents) else archive[first - len(parents)]
        crossing, mutating = choose_variation(pairs[item], stream, rates)
        mutating = mutating and not rates.custom_mutation
        if crossing:
            if not rates.custom_crossover:
                cross(mother, parents[pairs[item, 1]], child, params, stream)
            if mutating:
                perturb(child, params, stream)
        elif mutating:
            mutate(mother, child, params, stream)
        else:
            for gene in range(len(child)):
                child[gene] = mother[gene]

    return breed


class Replacement(ABC):
    archive: Array = None  # genomes that can be mothers besides the parents

    @abstractmethod
    def mate(self, generation: int, parents: Members, pairs: Array) -> None:
        """Write each child's pair. The first generation, number 0, has none."""

    @abstractmethod
    def survive(self, generation: int, parents: Members, children: Members) -> Array | None:
        """Return the survivors' numbers, counting the parents and then the children.

        None means all children and no parents. In generation 0 there are no parents.
        """

    def serialize(self, state: State) -> None:  # noqa: B027
        """Most models remember nothing."""


class GeneticLoop(AcceptsMigrants):
    def __init__(
        self,
        device: Device,
        space: Space,
        replacement: Replacement,
        rates: VariationRates,
        size: int,
        offspring: int,
    ) -> None:
        self._device, self._space, self._replacement, self._rates = (
            device,
            space,
            replacement,
            rates,
        )
        self.population, self._offspring, self.generation = size, offspring, 0
        self.children = device.zeros((size, space.genes), space.dtype)
        self._spare = device.zeros((size, space.genes), space.dtype)
        self._all_pairs = device.upload(np.full((max(size, offspring), 2), FRESH, np.int32))
        self.pairs = self._all_pairs[:size]
        self.parents = Members(self._spare[:0], device.empty(0, np.float64))
        kernel, params = breeding_kernel(space.variation), space.params(device)
        archive = self._spare[:0] if replacement.archive is None else replacement.archive
        self._breeder = cache_by_arrays(
            lambda parents, children: device.bind(
                kernel, parents, archive, self._all_pairs, children, params, rates,
                work=100 + 10 * space.genes,
            )
        )  # fmt: skip

    @property
    def next_evaluations(self) -> int:
        return self._offspring if self.generation else self.population

    def mate(self) -> Array:
        """Return the children's rows, for `breed` to fill."""
        if self.generation:
            self._replacement.mate(self.generation, self.parents, self.pairs)
        return self.children

    def breed(self, batch: range) -> None:
        self._breeder(self.parents.genomes, self.children)(batch, self.generation)

    def ask(self) -> Array:
        self.breed(range(len(self.mate())))
        return self.children

    def tell(self, scores: Scores) -> None:
        many = scores.outputs.shape[1] > 2
        children = Members(self.children, scores.losses, scores.outputs[:, :-1] if many else None)
        if many and self.parents.objectives is None:  # no parent has had a score
            unknown = (len(self.parents.losses), scores.outputs.shape[1] - 1)
            self.parents = self.parents._replace(objectives=self._device.xp.full(unknown, math.inf))
        chosen = self._replacement.survive(self.generation, self.parents, children)
        if chosen is None:
            self.parents, self.children, self._spare = children, self._spare, self.children
        else:
            self._gather(children, chosen)
        if not self.generation:
            self.pairs = self._all_pairs[: self._offspring]
        self.generation += 1

    def members(self) -> Members:
        return self.parents

    replaceable_members = members

    def serialize(self, state: State) -> None:
        device, parents = self._device, self.parents
        self.generation = state.count("generation", self.generation, 1)
        is_gathered = state.value("is gathered", parents.genomes is not self._spare)
        width = 0 if parents.objectives is None else parents.objectives.shape[1]
        width = state.count("objectives", width, high=MAX_VARIABLES)
        if state.is_restoring:  # to the arrays that `tell` leaves
            values = device.empty((self.population, width), np.float64) if width else None
            self.parents = Members(self._spare, device.empty(self.population, np.float64), values)
            self.pairs = self._all_pairs[: self._offspring]
            if is_gathered or self._offspring != self.population:
                self._allocate_children()
        state.array("genomes", device, self.parents.genomes, self._space.contains)
        state.array("losses", device, self.parents.losses)
        if width:
            state.array("scores", device, self.parents.objectives)
        self._replacement.serialize(state)

    def _allocate_children(self) -> None:
        shape = self._offspring, self._space.genes
        self._spare, self.children = self.children, self._device.zeros(shape, self._space.dtype)

    def _gather(self, children: Members, chosen: Array) -> None:
        device, xp, parents = self._device, self._device.xp, self.parents
        genomes, chosen = self._spare, xp.ascontiguousarray(chosen, np.int64)
        lanes = device.lanes(genomes.shape[1])
        arguments = parents.genomes, children.genomes, chosen, genomes, lanes
        device.bind(_gather, *arguments, work=5 + genomes.shape[1])(range(len(chosen) * lanes))
        losses, objectives = (
            None if new is None else xp.concatenate([old, new])[chosen]
            for old, new in zip(parents[1:], children[1:], strict=True)
        )
        # In one step, so that Ctrl-C cannot leave genomes with the scores of others.
        self.parents = Members(genomes, losses, objectives)
        if self.generation:
            self._spare = parents.genomes
        else:
            self._allocate_children()


def _gather(item: int, parents: Any, children: Any, chosen: Any, into: Any, lanes: int) -> None:
    row, lane = divmod(item, lanes)
    number = chosen[row]
    genome = parents[number] if number < len(parents) else children[number - len(parents)]
    for gene in range(lane, len(genome), nonzero_step(lanes)):
        into[row, gene] = genome[gene]
