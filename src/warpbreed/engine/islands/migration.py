"""Migration: topologies, and rules for who leaves and who is replaced. Custom ones look alike."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Topology = Callable[[int, int, Generator], Sequence[int]]  # (island, count, rng): where it sends
SelectionRule = Callable[
    [NDArray[Any], int, Generator], Any
]  # (losses, count, rng): distinct indexes

_TOURNAMENT_SIZE = 7  # as in EASEA


def ring(island: int, count: int, rng: Generator) -> list[int]:
    return [(island + 1) % count]


def torus(island: int, count: int, rng: Generator) -> list[int]:
    """The four neighbours on the squarest grid that the islands fill."""
    rows = max(side for side in range(1, math.isqrt(count) + 1) if count % side == 0)
    columns = count // rows
    row, column = divmod(island, columns)
    steps = (0, 1), (0, -1), (1, 0), (-1, 0)
    return [(row + down) % rows * columns + (column + right) % columns for down, right in steps]


def any_other(island: int, count: int, rng: Generator) -> list[int]:
    return [(island + 1 + int(rng.integers(max(1, count - 1)))) % count]


def full(island: int, count: int, rng: Generator) -> list[int]:
    return list(range(count))


def best(losses: NDArray[Any], count: int, rng: Generator) -> Any:
    """The lowest losses. Ties are broken at random."""
    candidates = np.flatnonzero(losses <= np.partition(losses, count - 1)[count - 1])
    candidates = rng.permutation(candidates)
    return candidates[np.argsort(losses[candidates], kind="stable")[:count]]


def at_random(losses: NDArray[Any], count: int, rng: Generator) -> Any:
    return rng.choice(len(losses), count, replace=False)


def tournament(losses: NDArray[Any], count: int, rng: Generator) -> Any:
    candidates = at_random(
        losses, count * min(_TOURNAMENT_SIZE, len(losses) // count), rng
    ).reshape(count, -1)
    return candidates[np.arange(count), losses[candidates].argmin(axis=1)]


def _reversed(rule: SelectionRule) -> SelectionRule:
    return lambda losses, count, rng: rule(-losses, count, rng)


TOPOLOGIES: dict[str, Topology] = {"ring": ring, "torus": torus, "random": any_other, "full": full}
EMIGRANT_RULES: dict[str, SelectionRule] = {
    "best": best,
    "tournament": tournament,
    "random": at_random,
}
REPLACEMENT_RULES = {
    "worst": _reversed(best),
    "tournament": _reversed(tournament),
    "random": at_random,
}
