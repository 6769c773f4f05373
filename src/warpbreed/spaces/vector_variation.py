"""The standard crossover and mutation of numbers, bits, choices and permutations.

Numbers get simulated binary crossover and polynomial mutation (Deb and Agrawal, 1995; Deb and
Goyal, 1996), clipped to their bounds. Bits and choices get uniform crossover and another value.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Array, Device
from warpbreed.devices.random import (
    CREATION,
    CROSSOVER,
    MUTATION,
    REARRANGING,
    Stream,
    Words,
    draw,
    randbelow,
    uniform,
    uniform64,
)
from warpbreed.spaces.base import Variation
from warpbreed.spaces.domain import Domain
from warpbreed.spaces.permutation_variation import order_crossover, rearrange, shuffle
from warpbreed.spaces.variables import CATEGORY, INTEGER, LOG, PERMUTATION

_CROSSOVER_INDEX, _MUTATION_INDEX = 15, 20  # the higher, the nearer a child is to its parents


class _VectorParams(NamedTuple):
    kinds: Array
    low: Array
    high: Array
    spans: Array  # the first and last gene of each permutation
    log_skip: float  # the log probability that a gene does not mutate


class VectorSpace:
    """The `Space` of a domain's rows, with standard operators for each kind of variable."""

    def __init__(self, domain: Domain, gene_probability: float | None = None) -> None:
        self._domain, self.genes, self.dtype = domain, domain.genes, domain.dtype
        self._rate = min(0.5, 1 / self.genes) if gene_probability is None else gene_probability
        has_numbers = bool(np.any(domain.kinds <= INTEGER))
        self.variation = _variation(has_numbers, bool(domain.permutations))

    def contains(self, genomes: NDArray[Any]) -> bool:
        return self._domain.contains(genomes)

    def params(self, device: Device) -> _VectorParams:
        domain = self._domain
        spans = np.array([(genes.start, genes.stop) for genes in domain.permutations], np.int64)
        arrays = domain.kinds, domain.low, domain.high, spans.reshape(-1, 2)
        rate = min(max(self._rate, 1e-15), 1 - 1e-15)
        return _VectorParams(*map(device.upload, arrays), math.log1p(-rate))  # type: ignore[call-arg]


@functools.cache
def _variation(has_numbers: bool, has_permutations: bool) -> Variation:
    """Code for what a domain lacks is left out, which shortens compiling."""
    blend = _sbx if has_numbers else _take_father
    mutate_gene = _polynomial_mutation if has_numbers else _another_option
    create_permutations, cross_permutations, mutate_permutation = (
        (_shuffle_all, _cross_all, _rearrange_at) if has_permutations else (_no_permutations,) * 3
    )

    def create(child: Any, params: _VectorParams, stream: Stream) -> None:
        for gene in range(len(child)):
            child[gene] = _random_value(params, gene, draw(stream, CREATION, gene))
        create_permutations(child, child, child, params, stream, 0)

    def cross(mother: Any, father: Any, child: Any, params: _VectorParams, stream: Stream) -> None:
        coins = 0
        for gene in range(len(child)):
            if gene & 31 == 0:
                coins = draw(stream, CROSSOVER, gene)[3]
            child[gene] = mother[gene]
            if coins >> (gene & 31) & 1 or len(child) == 1:
                child[gene] = blend(mother[gene], father[gene], params, gene, stream)
        cross_permutations(mother, father, child, params, stream, 0)

    def change(child: Any, params: _VectorParams, stream: Stream, at_least_one: bool) -> None:
        # Jumping from one mutation to the next takes a draw for each, not for each gene.
        gene, count = -1, 0
        while gene < len(child):
            words = draw(stream, MUTATION, count)
            gene += 1 + int(min(math.log(uniform(words[3])) / params.log_skip, len(child)))
            at = gene if gene < len(child) else randbelow(words[2], len(child))
            if gene < len(child) or (at_least_one and count == 0):
                if params.kinds[at] == PERMUTATION:
                    mutate_permutation(child, child, child, params, stream, at)
                else:
                    child[at] = mutate_gene(child[at], params, at, words)
            count += 1

    def mutate(parent: Any, child: Any, params: _VectorParams, stream: Stream) -> None:
        for gene in range(len(child)):
            child[gene] = parent[gene]
        change(child, params, stream, True)

    def perturb(child: Any, params: _VectorParams, stream: Stream) -> None:
        change(child, params, stream, False)

    return Variation(create, cross, mutate, perturb)


def _random_value(params: _VectorParams, gene: int, words: Words) -> float:
    low, high, fraction = params.low[gene], params.high[gene], uniform64(words[0], words[1])
    if params.kinds[gene] == LOG:
        log_range = math.log(high) - math.log(low)
        return _clip(math.exp(math.log(low) + fraction * log_range), params, gene)
    margin = 0.5 if params.kinds[gene] > LOG else 0.0
    return _clip(low - margin + fraction * (high - low + 2 * margin), params, gene)


def _clip(value: float, params: _VectorParams, gene: int) -> float:
    if params.kinds[gene] > LOG:
        value = np.float64(math.floor(value + 0.5))
    return min(max(value, params.low[gene]), params.high[gene])


def _take_father(mother: Any, father: Any, params: _VectorParams, gene: int, stream: Stream) -> Any:
    return father


def _sbx(mother: Any, father: Any, params: _VectorParams, gene: int, stream: Stream) -> float:
    one, other = np.float64(mother), np.float64(father)
    if params.kinds[gene] >= CATEGORY or one == other:
        return other
    words = draw(stream, CROSSOVER, gene)
    # The spread is as likely to be any factor as its inverse, and on either side of the middle.
    power = np.float32((1.0 if words[1] & 1 else -1.0) / (_CROSSOVER_INDEX + 1))
    spread = np.float64(uniform(words[0]) ** power)
    weight = 0.5 + (0.5 if words[1] & 2 else -0.5) * spread
    if params.kinds[gene] == LOG:
        return _clip(one * math.exp(weight * (math.log(other) - math.log(one))), params, gene)
    return _clip(one + weight * (other - one), params, gene)


def _another_option(value: Any, params: _VectorParams, gene: int, words: Words) -> float:
    options = int(params.high[gene]) + 1
    return np.float64((int(value) + 1 + randbelow(words[0], options - 1)) % options)


def _polynomial_mutation(value: Any, params: _VectorParams, gene: int, words: Words) -> float:
    kind, low, high = params.kinds[gene], params.low[gene], params.high[gene]
    if kind == CATEGORY:
        return _another_option(value, params, gene, words)
    delta = 1.0 - np.float64(uniform(words[0]) ** np.float32(1 / (_MUTATION_INDEX + 1)))
    sign = 1.0 if words[1] & 1 else -1.0
    if kind == LOG:
        log_range = math.log(high) - math.log(low)
        return _clip(value * math.exp(sign * delta * log_range), params, gene)
    step = delta * (high - low)
    if kind == INTEGER:
        step = max(step, 1.0)
        sign = 1.0 if value == low else -1.0 if value == high else sign
    return _clip(value + sign * step, params, gene)


# These four share a signature, so that the first can replace the others.
def _no_permutations(
    mother: Any, father: Any, child: Any, params: _VectorParams, stream: Stream, gene: int
) -> None:
    pass


def _shuffle_all(
    mother: Any, father: Any, child: Any, params: _VectorParams, stream: Stream, gene: int
) -> None:
    for span in range(len(params.spans)):
        first, last = params.spans[span, 0], params.spans[span, 1]
        shuffle(child[first:last], stream, first)


def _cross_all(
    mother: Any, father: Any, child: Any, params: _VectorParams, stream: Stream, gene: int
) -> None:
    for span in range(len(params.spans)):
        first, last = params.spans[span, 0], params.spans[span, 1]
        words = draw(stream, CROSSOVER, first)
        order_crossover(mother[first:last], father[first:last], child[first:last], words)


def _rearrange_at(
    mother: Any, father: Any, child: Any, params: _VectorParams, stream: Stream, gene: int
) -> None:
    for span in range(len(params.spans)):
        first, last = params.spans[span, 0], params.spans[span, 1]
        if first <= gene < last:
            rearrange(child[first:last], draw(stream, REARRANGING, gene))
