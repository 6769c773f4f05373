"""Mask mutation (Wilson and Banzhaf, 2008) and two-point crossover.

A child of mutation alone goes on mutating until an active gene is hit (Goldman and Punch, 2013).
The inactive genes drift, and no evaluation is spent on a copy of the parent's program.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from warpbreed.devices.random import (
    CREATION,
    CROSSOVER,
    MUTATION,
    REARRANGING,
    Stream,
    Words,
    bernoulli,
    draw,
    randbelow,
    uniform,
)
from warpbreed.spaces.constants import Constants, perturb_constant, random_constant
from warpbreed.spaces.graphs.genes import (
    CONSTANT,
    GraphLayout,
    arity_of,
    count_uses,
    leaf_count,
    reachable,
    source_of,
)

_MAX_TRIES = 200  # to hit an active gene
_PERTURB_RATE = 0.75  # of the mutations of a constant


class GraphParams(NamedTuple):
    """What the kernels that create and vary programs read of a `GraphSpace`."""

    layout: GraphLayout
    constants: Constants
    leaf_rate: float  # of new sources
    log_skip: float  # the log probability that a gene does not mutate


def _role(layout: GraphLayout, gene: int) -> tuple[int, int, int]:
    """Return a gene's node, its argument, and 1 for a constant. The operator's argument is -1."""
    node = min(gene // layout.width, layout.nodes)
    at = gene - node * layout.width - int(node < layout.nodes)
    return node, at // layout.argument_width, at % layout.argument_width if at > 0 else 0


def _redrawn(old: Any, gene: int, params: GraphParams, words: Words, is_new: bool) -> float:
    """Draw a new value for a gene, from the last three words."""
    layout, constants = params.layout, params.constants
    node, argument, is_constant = _role(layout, gene)
    if argument < 0:
        count = len(layout.arities)
        other = (
            randbelow(words[1], count) if is_new else int(old) + 1 + randbelow(words[1], count - 1)
        )
        return float(other % count)
    if node < layout.nodes and argument == layout.arguments:
        return float(randbelow(words[1], layout.registers))
    if is_constant:
        if is_new or not bernoulli(words[1] << 16 & 0xFFFFFFFF, _PERTURB_RATE):
            return float(random_constant(constants, words))
        moved = perturb_constant(old, (words[1], words[2], words[3], words[0]))
        return float(min(max(moved, constants.low), constants.high))
    if reachable(layout, node) and not bernoulli(words[1], params.leaf_rate):
        return float(leaf_count(layout) + randbelow(words[2], reachable(layout, node)))
    takes_constant = bernoulli(words[3], constants.fraction)
    return float(layout.inputs if takes_constant else randbelow(words[2], layout.inputs))


def create(child: Any, params: GraphParams, stream: Stream) -> None:
    for gene in range(len(child)):
        child[gene] = _redrawn(np.float32(0), gene, params, draw(stream, CREATION, gene), True)


def cross(mother: Any, father: Any, child: Any, params: GraphParams, stream: Stream) -> None:
    """The father's part is whole nodes, which keep their positions."""
    words, layout = draw(stream, CROSSOVER, 0), params.layout
    one, other = randbelow(words[0], layout.nodes + 1), randbelow(words[1], layout.nodes + 1)
    first, last = min(one, other) * layout.width, (max(one, other) + 1) * layout.width
    for gene in range(len(child)):
        child[gene] = father[gene] if first <= gene < last else mother[gene]


def mask_mutation(child: Any, params: GraphParams, stream: Stream) -> None:
    # Jumping from one mutation to the next takes a draw for each, not for each gene.
    gene, count = -1, 0
    while gene < len(child):
        words = draw(stream, MUTATION, count)
        gene += 1 + int(min(math.log(uniform(words[0])) / params.log_skip, len(child)))
        if gene < len(child):
            child[gene] = _redrawn(child[gene], gene, params, words, False)
        count += 1


def mutate(parent: Any, child: Any, params: GraphParams, stream: Stream) -> None:
    # Count the tries with the child's row as scratch memory, and then replay them on a copy.
    count_uses(parent, params.layout, child)
    tries, has_hit = 0, False
    while tries < _MAX_TRIES and not has_hit:
        gene = randbelow(draw(stream, REARRANGING, tries)[0], len(child))
        tries, has_hit = tries + 1, _is_active(parent, child, params.layout, gene)
    for gene in range(len(child)):
        child[gene] = parent[gene]
    for number in range(tries):
        words = draw(stream, REARRANGING, number)
        gene = randbelow(words[0], len(child))
        child[gene] = _redrawn(child[gene], gene, params, words, False)
    mask_mutation(child, params, stream)


def _is_active(genome: Any, uses: Any, layout: GraphLayout, gene: int) -> bool:
    node, argument, is_constant = _role(layout, gene)
    if node < layout.nodes and uses[node] == 0:
        return False
    if node < layout.nodes and (argument < 0 or argument == layout.arguments):
        return True
    if argument >= arity_of(genome, layout, node):
        return False
    return not is_constant or source_of(genome, layout, node, argument) == CONSTANT
