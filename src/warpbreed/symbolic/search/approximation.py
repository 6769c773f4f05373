"""Tells whether a table calls for an approximation, and how evolution then breeds.

A law is short, and is found by many fresh starts. An approximation takes all the nodes that it may
have, and is found by many small gains, which a restart or a crossover would undo.
"""

import math
from collections.abc import Iterable

from warpbreed.symbolic.search.demes import DemeSettings, NicheBest

FITTING_ROWS = 768  # on fewer, the error of a dozen constants would hide the small gains
_MIN_LOSS = 5e-3  # below it, a law may be near
_LONG, _MAX_LIMIT = 0.7, 100  # the complexity of a long formula, as a share of the size limit
_NATS_PER_COMPLEXITY = 1.5
_PARSIMONY_NATS, _MIN_PARSIMONY = (0.4, 1.5), 7e-4


def needs_approximation(bests: Iterable[NicheBest], per_nat: float, max_size: int) -> bool:
    """Whether the likeliest tree is long and still leaves much.

    A nat is worth `per_nat` in the logarithm of the loss.
    """
    parsimony = _NATS_PER_COMPLEXITY * per_nat
    best = min(bests, key=lambda b: math.log(b.loss) + parsimony * b.niche, default=None)
    long = _LONG * min(max_size, _MAX_LIMIT)
    return bool(per_nat and best and best.loss > _MIN_LOSS and best.niche > long)


def approximation_settings(per_nat: float) -> DemeSettings:
    """A node must pay about what it costs in the pick."""
    low, high = _PARSIMONY_NATS
    unit = max(per_nat, _MIN_PARSIMONY / low)
    parsimony = low * unit, high * unit
    return DemeSettings(parsimony, 200, min_progress=3e-3, tournament=12, crossover_rate=0.15)
