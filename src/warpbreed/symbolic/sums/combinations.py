"""Exchanges several terms of one column at once, for random combinations of small ones.

Over a short range, a sum with all but one of the right terms fits no better than many wrong ones.
So nothing leads to the right set, and it has to be hit. The host only draws the combinations'
numbers, and a GPU fits millions of them a second.
"""

from collections.abc import Collection, Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from warpbreed.expressions.formula import Column, columns_of, renumber_columns
from warpbreed.symbolic.sums.dictionary import Dictionary
from warpbreed.symbolic.sums.fitter import PIECES, Floats, SumFitter
from warpbreed.symbolic.sums.terms import Terms, encoded, fits_kernel

_ATOMS, _MAX_NODES, _STEPS = 1000, 12, 6
_ROOM = (PIECES - 1) * _MAX_NODES, (PIECES - 1) * 3  # the nodes and unknowns that draws may add
_X = Column(0)
_PLAIN = (_X,), ("square", _X), ("pow", _X, 3.0), ("/", 1.0, _X), ("sqrt", _X)
_EVEN_FAMILIES = 12  # further families are drawn in inverse proportion to their place
_DRAWS = 1 << 16  # in the table that a draw is looked up in
_BASES, _KEPT_SHARE = 16, 0.25
_PARSIMONIES, _WINNERS = (0.1, 0.4, 0.8), 6


class _Pool(NamedTuple):
    terms: list[Terms]
    costs: Floats
    draws: Floats  # each term's number, as often as it is to be drawn
    plain: Terms


class Combinations:
    """Draws from a dictionary for each column, which is built when it is first needed."""

    def __init__(self, features: Floats, operators: Collection[str], fitter: SumFitter) -> None:
        self._features, self._operators, self._fitter = features, operators, fitter
        self._pools: dict[int, _Pool] = {}

    def __call__(self, leader: Terms, count: int, rng: np.random.Generator) -> Iterator[Terms]:
        """The best of `count` sums. The column is the likelier, the more the leader spends on it."""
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
        members[: max(count // 2, min(count, _ATOMS)), -1] = len(pieces)
        logs = np.log(self._fitter.losses(pieces, members, _STEPS) + 1e-30)
        totals = costs[members] @ np.ones(PIECES)
        for parsimony in _PARSIMONIES:
            for winner in np.argpartition(logs + parsimony * totals, _WINNERS)[:_WINNERS]:
                yield tuple(t for k in members[winner] if k < len(pieces) for t in pieces[k])

    def _base(self, leader: Terms, is_open: Any, pool: _Pool, rng: np.random.Generator) -> Terms:
        """The leader's other terms, a few of this column, and by chance some of the plainest.

        A term too many does no harm to an exact fit, and saves a lucky draw.
        """
        kept = compress(leader, ~is_open | (rng.random(len(leader)) < _KEPT_SHARE))
        plain = compress(pool.plain, rng.random(len(pool.plain)) < rng.uniform(-0.3, 1))
        return tuple(dict.fromkeys([*kept, *plain]))

    def _pool(self, column: int) -> _Pool:
        if column not in self._pools:
            given = (
                self._features[:, [column]],
                self._operators,
                _ATOMS,
                np.random.default_rng(column),
            )
            dictionary = Dictionary(*given)
            terms = [
                renumber_columns(dictionary.formula(k), [column])
                for k in range(len(dictionary.pairs))
            ]
            costs = np.array([encoded(term).cost for term in terms], np.float64)
            sizes = np.diff(dictionary.family_starts, append=len(terms))
            # A family with constants is drawn more often, since only some starts lead to the best.
            chances = np.repeat(
                np.minimum(sizes, 8) / sizes / (np.arange(len(sizes)) + _EVEN_FAMILIES), sizes
            )
            chances[0] = 0  # the constant
            chances[[len(each) > _MAX_NODES for each in terms]] = 0
            draws = np.searchsorted(
                np.cumsum(chances), (np.arange(_DRAWS) + 0.5) / _DRAWS * chances.sum()
            )
            plain = (renumber_columns(each, [column]) for each in _PLAIN)
            self._pools[column] = _Pool(
                [(term,) for term in terms],
                costs,
                draws.astype(np.int32),
                tuple(filter(set(terms).__contains__, plain)),
            )
        return self._pools[column]
