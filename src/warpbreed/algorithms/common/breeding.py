"""The kernel that turns pairs of parents into children, with any space's variation."""

import functools
from typing import Any, NamedTuple

from warpbreed.devices.base import Kernel
from warpbreed.devices.random import BREEDING, Stream, bernoulli, draw
from warpbreed.spaces.base import Variation

# A pair is a mother's and a father's index. Indexes past the last parent are in the archive.
FRESH = -1  # as the mother: the child is made at random
CLONE = -1  # as the father: the child is the mother, unchanged


class VariationRates(NamedTuple):
    """The seed and the probabilities by which each child is crossed and mutated."""

    seed: int
    run_size: int  # the children of each run
    crossover: float
    mutation: float
    custom_crossover: bool = False  # the user's function has crossed the children already
    custom_mutation: bool = False  # the user's function will mutate them afterwards


def stream_of(item: int, rates: VariationRates, generation: int) -> Stream:
    return Stream(rates.seed, item // rates.run_size, generation, item % rates.run_size)


def choose_variation(pair: Any, stream: Stream, rates: VariationRates) -> tuple[bool, bool]:
    """Whether the child is crossed, and whether it is mutated."""
    words, varies = draw(stream, BREEDING, 0), pair[0] != FRESH and pair[1] != CLONE
    crossing, mutating = bernoulli(words[2], rates.crossover), bernoulli(words[3], rates.mutation)
    return varies and crossing, varies and mutating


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
