"""Exchanges several terms of one column at once, for random combinations of small ones.

Over a short range, a sum with all but one of the right terms fits no better than many wrong ones.
So nothing leads to the right set, and it has to be hit. The host only draws the combinations'
numbers, and a GPU fits millions of them a second.
"""

import math
from collections.abc import Collection, Iterator
from itertools import compress, islice, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Column, Formula, columns_of, renumber_columns
from warpbreed.symbolic.sums.dictionary import factors_of
from warpbreed.symbolic.sums.enumeration import Enumeration
from warpbreed.symbolic.sums.fitter import BATCH, PIECES, Floats, SumFitter
from warpbreed.symbolic.sums.terms import Terms, encoded, fits_kernel, times

_ENUMERATED, _MAX_COST, _MAX_NODES, _STEPS = 300, 8, 12, 6
_COST_NATS, _SHAPE_COST_NATS, _TIMES_COLUMN = 1.25, 0.4, 0.15
_MIN_PAIRS = 1000  # draws of two terms, before any of three
_ROOM = (PIECES - 1) * _MAX_NODES, (PIECES - 1) * 3  # the nodes and unknowns that draws may add
_X = Column(0)
_PLAIN = (_X,), ("square", _X), ("pow", _X, 3.0), ("/", 1.0, _X), ("sqrt", _X)
_DRAWS = 1 << 16  # in the table that a draw is looked up in
_BASES, _KEPT_SHARE = 16, 0.25
_PARSIMONIES, _WINNERS = (0.1, 0.4, 0.8), 6


class _Pool(NamedTuple):
    terms: list[Terms]
    costs: Floats
    draws: NDArray[np.int32]  # each term's number, as often as it is to be drawn
    plain: Terms


class Combinations:
    """Draws from a pool of terms for each column, which is made when it is first needed."""

    def __init__(self, features: Floats, operators: Collection[str], fitter: SumFitter) -> None:
        self._features, self._operators, self._fitter = features, operators, fitter
        self._pools: dict[int, _Pool] = {}

    def __call__(self, leader: Terms, count: int, rng: np.random.Generator) -> Iterator[Terms]:
        """The best of `count` sums. A column's chance grows with the leader's cost for it."""
        owners = np.array(
            [used[0] if len(used := columns_of(term)) == 1 else -1 for term in leader]
        )
        if not np.any(owners >= 0):
            return
        spent = np.bincount(owners + 1, [encoded(term).cost for term in leader])[1:] ** 3
        column = int(rng.choice(len(spent), p=spent / spent.sum()))
        pool = self._pool(column)
        bases = [self._base(leader, owners == column, pool, rng) for _ in range(_BASES)]
        if not (bases := [each for each in bases if fits_kernel(each, *_ROOM)]):
            return
        pieces = [*pool.terms, *bases]
        costs = np.append(pool.costs, [*(sum(encoded(t).cost for t in each) for each in bases), 0])
        members = pool.draws[rng.integers(_DRAWS, size=(count, PIECES), dtype=np.uint16)]
        members[:, 0] = len(pool.terms) + np.arange(count) % len(bases)
        # A few combinations are best spent on pairs, of which there are fewer.
        members[: max(count // 2, _MIN_PAIRS), -1] = len(pieces)
        logs = np.log(self._fitter.losses(pieces, members, _STEPS) + 1e-30)
        totals = costs[members] @ np.ones(PIECES)
        for parsimony in _PARSIMONIES:
            for winner in np.argpartition(logs + parsimony * totals, _WINNERS)[:_WINNERS]:
                yield tuple(t for k in members[winner] if k < len(pieces) for t in pieces[k])

    def _base(
        self, leader: Terms, is_open: NDArray[np.bool_], pool: _Pool, rng: np.random.Generator
    ) -> Terms:
        """The leader's other terms, a few of this column, and by chance some of the plainest.

        A term too many does no harm to an exact fit, and saves a lucky draw.
        """
        kept = compress(leader, ~is_open | (rng.random(len(leader)) < _KEPT_SHARE))
        plain = compress(pool.plain, rng.random(len(pool.plain)) < rng.uniform(-0.3, 1))
        return tuple(dict.fromkeys([*kept, *plain]))

    def _pool(self, column: int) -> _Pool:
        if column not in self._pools:
            chances = _chances(self._features[:, [column]], self._operators)
            terms = [renumber_columns(each, [column]) for each in chances]
            ends = np.cumsum(list(chances.values()))
            draws = np.searchsorted(ends, (np.arange(_DRAWS) + 0.5) / _DRAWS * ends[-1])
            self._pools[column] = _Pool(
                [(term,) for term in terms],
                np.array([encoded(term).cost for term in terms], np.float64),
                draws.astype(np.int32),
                tuple(renumber_columns(each, [column]) for each in _PLAIN if each in chances),
            )
        return self._pools[column]


def _chances(features: Floats, operators: Collection[str]) -> dict[Formula, float]:
    """The small terms of one column, and how often each is drawn.

    Those with free constants get the most, since a single move finds any one of the others.
    """
    small = Enumeration(features, operators, _ENUMERATED, np.random.default_rng(0))
    numbers = np.flatnonzero(small.where(lambda form: form[0] not in ("+", "-"))).tolist()
    chances = {small.formula(k): math.exp(-_COST_NATS * small.costs[k]) for k in numbers}
    for family in takewhile(lambda each: each.cost <= _MAX_COST, factors_of(small, operators)):
        for k in range(len(family.values) if family.shape.letters else 0):
            term, chance = family.formula(k, small), math.exp(-_SHAPE_COST_NATS * family.cost)
            chances[term] = chance = chance / len(family.values)
            chances[times((_X,), term)] = _TIMES_COLUMN * chance
    short = (each for each in chances if len(each) <= _MAX_NODES)
    return {each: chances[each] for each in islice(short, BATCH - _BASES)}
