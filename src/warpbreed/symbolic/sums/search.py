"""The rounds of a search for sums of terms, on some rows of a table."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from warpbreed.devices.base import Device
from warpbreed.devices.blas import one_blas_thread
from warpbreed.expressions.formula import Formula
from warpbreed.expressions.simplify import Simplifier
from warpbreed.storage.state import State
from warpbreed.symbolic.sums.allowed import AllowedSums
from warpbreed.symbolic.sums.combinations import Combinations
from warpbreed.symbolic.sums.dictionary import Dictionary
from warpbreed.symbolic.sums.fitter import BATCH, Floats, ScaledRows, SumFitter
from warpbreed.symbolic.sums.frontier import Frontier, serialize_sums
from warpbreed.symbolic.sums.jumps import Jumps
from warpbreed.symbolic.sums.matching import Matcher
from warpbreed.symbolic.sums.moves import Neighbourhood, answers
from warpbreed.symbolic.sums.terms import (
    Terms,
    fits_kernel,
    formula_of,
    is_finite,
    is_supported,
    terms_of,
)
from warpbreed.symbolic.sums.transforms import Transform, serialize_transforms, transforms_for

_ATOMS_PER_TERM, _GUESTS = 2, 8
_SITES, _LEADER_SITES, _EDITS, _LEADER_EDITS = 5, 3, 5, 20  # that are tried of a parent
# Rounds without progress before another start: for an approximation, a law, and a transform.
_PATIENCE, _LAW_PATIENCE, _TRANSFORM_PATIENCE = 30, 20, 10
_OUTER_PARSIMONIES = (0.03, 0.1)  # of the leader that shows a transform's outer terms
_PROGRESS_NATS, _MAX_PROGRESS = 20.0, 1.0  # the second as a fall of the loss's logarithm
_EARLY_ROUNDS, _JUMP_INTERVAL = 20, 2
_LAW_SLACK = 1.15  # a law's coefficients are often 1, and are then not printed
_MAX_WORKSPACE = 1 << 25  # numbers
_SIGN_ROWS, _NEARLY_A_LAW = 64, 1e-3


class SumSizes(NamedTuple):
    """How much a search for sums does at a time."""

    rows: int
    atoms: int
    parents: int  # that a round expands
    inner_share: float  # of the atoms, that are tried within the terms of all but a leader
    combinations: int  # of random terms, in a round


class SumSearch:
    """Expands the best sums of each cost, round after round. Call `start` when it `is_stalled`.

    With a `longer` table it looks for a law, and also for relations that hold on those rows.
    It then tries some transforms of the target before it counts as stalled.
    """

    def __init__(
        self,
        device: Device,
        table: ScaledRows,
        longer: ScaledRows | None,
        space: AllowedSums,
        sizes: SumSizes,
        seed: int,
    ) -> None:
        self._table = self._plain = table
        self._longer, self._space, self._sizes, self._seed = longer, space, sizes, seed
        self._operators = operators = space.operators
        self._max_size = int(space.max_size * (_LAW_SLACK if longer else 1))
        with np.errstate(all="ignore"), one_blas_thread():
            rng = np.random.default_rng(seed)
            self._dictionary = Dictionary(table.features, operators, sizes.atoms, rng)
        workspace = min(2 * sizes.atoms * sizes.rows, _MAX_WORKSPACE)
        self._fitter = SumFitter(device, table.features.shape, workspace, sizes.combinations)
        self._combinations = Combinations(table.features, operators, self._fitter)
        self._matcher = Matcher(device, self._dictionary)
        self._jumps = Jumps(self._dictionary.small, operators)
        self._simplify = Simplifier(table.features[:_SIGN_ROWS], operators, 2 * space.max_size)
        self._frontier, self._guests = Frontier(0, 0), list[Terms]()
        self._transforms: list[Transform] = []  # the first is in use, and the others come next
        self.starts, self.rounds, self._stalled = 0, 0, _PATIENCE

    @property
    def is_stalled(self) -> bool:
        patience = _LAW_PATIENCE if self._longer else _PATIENCE
        patience = _TRANSFORM_PATIENCE if self._transforms else patience
        return self._stalled >= patience or not self._frontier.best

    @np.errstate(all="ignore")
    def start(self, scales: Floats) -> None:
        """Start again from the constant, with these scales of the rows' errors."""
        self._plain, self._transforms = _normalized(self._plain._replace(scales=scales)), []
        self.starts += 1
        self._reset()

    @np.errstate(all="ignore")
    def _reset(self) -> None:
        self._table = table = self._transformed(self._plain)
        self._fitter.use(table)
        self._matcher.use(table.scales)
        self._frontier = Frontier(self._max_size, int(np.count_nonzero(table.scales)) * 2 // 3)
        self._frontier.add(1.0, ())
        self._stalled = 0

    def _transformed(self, table: ScaledRows) -> ScaledRows:
        return _normalized(self._transforms[0].table(table)) if self._transforms else table

    def _next_transform(self, rng: np.random.Generator) -> None:
        """Once the search has stalled, go on with a transform of the target, if one is left."""
        if self._transforms:
            del self._transforms[0]
        elif self._longer and not self._frontier.is_exact:
            leader = self._frontier.leader(rng, _OUTER_PARSIMONIES)
            for traced in self._fitter.trace([leader.terms]):
                self._transforms += transforms_for(traced, self._plain, self._operators, rng)
        self._stalled = _PATIENCE
        if self._transforms:
            self._reset()

    def inject(self, formulas: Iterable[Formula]) -> None:
        """Have the terms of these formulas fitted in the next round, or the latest of them."""
        if not self._transforms:
            self._guests += filter(fits_kernel, map(terms_of, filter(is_supported, formulas)))
            del self._guests[:-_GUESTS]

    def serialize(self, state: State) -> None:
        scales, columns = self._plain.scales, self._plain.features.shape[1]
        scales = state.host_array("scales", scales, check=lambda saved: np.isfinite(saved).all())
        self._transforms = serialize_transforms(state, self._transforms, columns)
        if state.is_restoring:
            self._plain = self._plain._replace(scales=scales)
            self._reset()
        self.starts = state.count("starts", self.starts)
        self.rounds = state.count("rounds", self.rounds)
        self._stalled = state.count("stalled", self._stalled)
        self._guests = serialize_sums(state, "guests", self._guests, columns)
        self._frontier.serialize(state, columns)

    @np.errstate(all="ignore")
    def advance(self) -> list[Formula]:
        """Run a round. Return the sums that are better than all before them that cost no more."""
        rng, frontier = np.random.default_rng([self._seed, self.rounds]), self._frontier
        with one_blas_thread():
            sums = frontier.admissible(*self._proposals(rng))
        sums = [each for each in sums if self._space.may_hold(each)]
        self.rounds, self._guests, before, found = self.rounds + 1, [], frontier.loss, {}
        for first in range(0, len(sums), BATCH):
            batch = sums[first : first + BATCH]
            fitted = self._fitter.fit(batch)
            for k in np.argsort(fitted.losses, kind="stable").tolist():
                if frontier.wants(loss := float(fitted.losses[k]), batch[k]):
                    terms = fitted.terms(k, batch[k])
                    if is_finite(terms) and frontier.add(loss, terms):
                        found[terms] = fitted.coefficients[k].tolist()
        enough = min(2 * _PROGRESS_NATS / len(self._table.values), _MAX_PROGRESS)
        self._stalled = 0 if math.log(before / frontier.loss) > enough else self._stalled + 1
        new = [formula_of(s.terms, found[s.terms]) for s in frontier.best if s.terms in found]
        new = list(map(self._transforms[0].undone, new)) if self._transforms else new
        if self.is_stalled:
            self._next_transform(rng)
        return new

    def _proposals(self, rng: np.random.Generator) -> tuple[list[Terms], list[Terms]]:
        """The sums that must keep to the size limit, and those that may be exact beyond it.

        One parent is a leader again, since an expansion tries only some of the neighbours.
        """
        frontier, sizes = self._frontier, self._sizes
        parents = dict.fromkeys([frontier.leader(rng), *frontier.take(sizes.parents - 1)])
        if not (traced := self._fitter.trace([each.terms for each in parents])):
            return [], []
        leader, *others = (Neighbourhood(s, self._table, self._operators, rng) for s in traced)
        answer = partial(answers, self._matcher, self._dictionary)
        others = others or [leader]
        limited = [
            *answer([each.of_terms() for each in others], _ATOMS_PER_TERM),
            *answer([q for each in others for q in each.of_subtrees(_SITES)], 1, sizes.inner_share),
            *answer(list(leader.of_subtrees(_LEADER_SITES)), _ATOMS_PER_TERM),
        ]
        free = [*self._guests, *leader.edits(_LEADER_EDITS)]
        free += [edit for each in others for edit in each.edits(_EDITS)]
        free += [tuple(chain(*map(self._simplified, each.terms))) for each in traced[:2]]
        if sizes.combinations and frontier.loss < _NEARLY_A_LAW:
            free += self._combinations(traced[0].terms, sizes.combinations, rng)
        if self.rounds < _EARLY_ROUNDS or self.rounds % _JUMP_INTERVAL == 0:
            turn = min(self.rounds, (self.rounds + _EARLY_ROUNDS) // _JUMP_INTERVAL)
            longer = self._longer and self._transformed(self._longer)
            free += self._jumps(turn, traced[0], self._table, longer, leader.residuals, rng)
        return limited, free

    def _simplified(self, term: Formula) -> Terms:
        simple = self._simplify(term) if len(term) > 3 else term
        return terms_of(simple if is_supported(simple) else term)


def _normalized(table: ScaledRows) -> ScaledRows:
    """With scales under which the best constant has a loss of 1."""
    scales = table.scales / table.scales.max()
    values = table.values / (unit := np.abs(table.values * scales).max())
    errors = (values - values @ scales**2 / (scales @ scales)) * scales
    scales = np.nan_to_num(scales / (unit * np.linalg.norm(errors)), False, 0, 0, 0)
    return table._replace(scales=scales)
