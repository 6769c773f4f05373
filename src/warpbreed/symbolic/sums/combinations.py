"""Exchanges several terms of one column at once, for random combinations of small ones.

Over a short range, a sum with all but one of the right terms fits no better than many wrong ones.
So nothing leads to the right set, and it has to be hit. The host only draws the combinations'
numbers, and a GPU fits millions of them a second.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from warpbreed.expressions.formula import columns_of, renumber_columns
from warpbreed.symbolic.sums.dictionary import Dictionary
from warpbreed.symbolic.sums.fitter import PIECES, Floats, SumFitter
from warpbreed.symbolic.sums.projection import MAX_NODES, MAX_UNKNOWNS
from warpbreed.symbolic.sums.terms import Terms, encoded

_ATOMS, _MAX_COST = 1500, 22
_EVEN_FAMILIES = 12  # further families are drawn in inverse proportion to their place
_DRAWS = 1 << 16  # in the table that a draw is looked up in
_BASES, _KEPT_SHARE = 16, 0.25
_PARSIMONIES, _WINNERS = (0.1, 0.4, 0.8), 6


class _Pool(NamedTuple):
    terms: list[Terms]
    costs: Floats
    draws: Floats  # each term's number, as often as it is to be drawn


class Combinations:
    """Draws from a dictionary for each column, which is built when it is first needed."""

    def __init__(self, features: Floats, operators: Collection[str], fitter: SumFitter) -> None:
        self._features, self._operators, self._fitter = features, operators, fitter
        self._pools: dict[int, _Pool] = {}

    def __call__(self, leader: Terms, count: int, rng: np.random.Generator) -> Iterator[Terms]:
        """The best of `count` sums. The column is the likelier, the more the leader spends on it."""
        owners = [used[0] if len(used := columns_of(term)) == 1 else -1 for term in leader]
        costs = np.array([encoded(term).cost for term in leader])
        spent = np.bincount(np.add(owners, 1), costs, 2)[1:] ** 3 if leader else np.zeros(1)
        nodes, unknowns = sum(map(len, leader)), sum(encoded(term).unknowns for term in leader)
        room = (PIECES - 1) * _MAX_COST
        if (
            not spent.any()
            or nodes + room * 2 // 3 > MAX_NODES
            or unknowns + room // 3 >= MAX_UNKNOWNS
        ):
            return
        column = int(rng.choice(len(spent), p=spent / spent.sum()))
        pool = self._pool(column)
        is_kept = (np.array(owners) != column) | (rng.random((_BASES, len(leader))) < _KEPT_SHARE)
        bases = [
            tuple(t for t, kept in zip(leader, row, strict=True) if kept)
            for row in is_kept.tolist()
        ]
        pieces, piece_costs = (
            [*pool.terms, *bases],
            np.concatenate([pool.costs, is_kept @ costs, [0]]),
        )
        members = pool.draws[rng.integers(_DRAWS, size=(count, PIECES), dtype=np.uint16)]
        members[:, 0] = len(pool.terms) + np.arange(count) % _BASES
        # A few combinations are best spent on pairs, of which there are fewer.
        members[: max(count // 4, min(count, _ATOMS)), -1] = len(pieces)
        logs = np.log(self._fitter.losses(pieces, members) + 1e-30)
        totals = piece_costs[members] @ np.ones(PIECES)
        for parsimony in _PARSIMONIES:
            for winner in np.argpartition(logs + parsimony * totals, _WINNERS)[:_WINNERS]:
                yield tuple(t for k in members[winner] if k < len(pieces) for t in pieces[k])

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
            chances = np.repeat(sizes**-0.6 / (np.arange(len(sizes)) + _EVEN_FAMILIES), sizes)
            chances[0] = 0  # the constant
            chances[
                (costs > _MAX_COST) | (np.array(list(map(len, terms))) > _MAX_COST * 2 // 3)
            ] = 0
            draws = np.searchsorted(
                np.cumsum(chances), (np.arange(_DRAWS) + 0.5) / _DRAWS * chances.sum()
            )
            self._pools[column] = _Pool([(term,) for term in terms], costs, draws.astype(np.int32))
        return self._pools[column]
