"""The sums that wait to be expanded, in niches by their cost, and the best of each cost."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpbreed.expressions.formula import arguments_of
from warpbreed.expressions.serialization import serialize_formulas
from warpbreed.storage.state import CorruptCheckpoint, State
from warpbreed.symbolic.sums.projection import MAX_NODES, MAX_UNKNOWNS, ROUNDING_LOSS
from warpbreed.symbolic.sums.terms import Terms, encoded, fits_kernel, is_supported

_NICHE_COSTS, _WAITING = 4, 16
_RETRY = 0.5  # a form comes back only if other constants leave this share of its loss
_EXACT_LOSS = 1e3 * ROUNDING_LOSS
_LEADER_PARSIMONIES = (0.02, 0.5)  # the range of a unit of cost, in the loss's logarithm


class Sum(NamedTuple):
    """A fitted sum."""

    loss: float
    cost: int
    terms: Terms


def _sum(loss: float, terms: Terms) -> Sum:
    return Sum(
        ROUNDING_LOSS if loss < _EXACT_LOSS else loss, sum(encoded(t).cost for t in terms), terms
    )


class Frontier:
    """A best-first search within each niche, so that short sums are never crowded out.

    A sum over `max_size` is kept only if it is exact, since it may then have a shorter form.
    """

    def __init__(self, max_size: int, max_unknowns: int) -> None:
        self._max_size, self._max_unknowns = max_size, min(max_unknowns, MAX_UNKNOWNS - 1)
        self.best: list[Sum] = []  # each beats all cheaper ones
        self._waiting: dict[int, list[Sum]] = {}
        self._losses: dict[int, float] = {}  # by the key of each form
        self._costs: dict[int, float] = {}  # by each loss, rounded
        self._turn = 0

    @property
    def loss(self) -> float:
        return self.best[-1].loss

    @property
    def is_exact(self) -> bool:
        return self.loss == ROUNDING_LOSS

    def admissible(self, limited: Sequence[Terms], free: Sequence[Terms]) -> list[Terms]:
        """One of each form that is worth fitting. The `free` ones may be too long."""
        kept: dict[int, Terms] = {}
        for number, terms in enumerate([*free, *limited]):
            nodes = unknowns = size = key = 0
            for each in map(encoded, terms):
                nodes, unknowns = nodes + len(each.constants) // 8, unknowns + each.unknowns
                size, key = size + each.size, key + each.key
            is_small = 0 < nodes <= MAX_NODES and unknowns <= self._max_unknowns
            is_known = unknowns == len(terms) and key in self._losses
            if is_small and not is_known and (number < len(free) or size < self._max_size):
                kept.setdefault(key, terms)
        return list(kept.values())

    def wants(self, loss: float, terms: Terms) -> bool:
        """Whether a sum with this loss is new and good enough. It counts as seen from now on."""
        (loss, cost, _), key = _sum(loss, terms), sum(encoded(term).key for term in terms)
        if not loss < _RETRY * self._losses.get(key, math.inf):
            return False
        self._losses[key], waiting = loss, self._waiting.get(cost // _NICHE_COSTS, [])
        if len(waiting) >= _WAITING and loss > waiting[-1].loss:
            return False
        if loss == ROUNDING_LOSS:
            return True
        # The same loss means the same function, written in another way.
        twin = round(1e5 * math.log(loss))
        is_new = cost < self._costs.get(twin, math.inf)
        self._costs[twin] = cost if is_new else self._costs[twin]
        return is_new and sum(encoded(term).size for term in terms) < self._max_size

    def add(self, loss: float, terms: Terms) -> bool:
        """Queue a sum, and return whether it is the best of all that cost no more."""
        self._queue(new := _sum(loss, terms))
        if any(each.loss <= new.loss for each in self.best if each.cost <= new.cost):
            return False
        kept = [each for each in self.best if each.cost < new.cost or each.loss < new.loss]
        self.best = sorted([*kept, new], key=lambda each: each.cost)
        return True

    def _queue(self, new: Sum) -> None:
        waiting = self._waiting.setdefault(new.cost // _NICHE_COSTS, [])
        bisect.insort(waiting, new, key=lambda each: each[:2])
        del waiting[_WAITING:]

    def leader(
        self, rng: np.random.Generator, parsimonies: tuple[float, float] = _LEADER_PARSIMONIES
    ) -> Sum:
        """The best sum under a random parsimony from this range."""
        parsimony = math.exp(rng.uniform(*np.log(parsimonies)))
        return min(self.best, key=lambda each: math.log(each.loss) + parsimony * each.cost)

    def take(self, count: int) -> list[Sum]:
        """The best of the next niches in turn. None costs much more than an exact sum."""
        last = self.best[-1].cost // _NICHE_COSTS if self.is_exact else max(self._waiting)
        taken: list[Sum] = []
        for _ in range(3 * (last + 1)):
            self._turn = self._turn + 1 if self._turn < last else 0
            if waiting := self._waiting.get(self._turn):
                taken.append(waiting.pop(0))
            if len(taken) == count:
                break
        return taken

    def serialize(self, state: State, columns: int) -> None:
        def sums(name: str, given: list[Sum]) -> list[Sum]:
            losses = np.array([each.loss for each in given], np.float64)
            losses = state.host_array(
                f"{name} losses", losses, True, lambda saved: np.all(saved > 0)
            )
            terms = serialize_sums(state, name, [each.terms for each in given], columns)
            return list(map(_sum, losses.tolist(), terms))

        def table(name: str, given: dict[int, float]) -> dict[int, float]:
            keys = state.host_array(f"{name} keys", np.fromiter(given, np.int64), True)
            values = state.host_array(name, np.fromiter(given.values(), np.float64), True)
            return dict(zip(keys.tolist(), values.tolist(), strict=False))

        self._turn, self.best = state.count("turn", self._turn), sums("best", self.best)
        self._losses, self._costs = table("forms", self._losses), table("twins", self._costs)
        last = state.count("last niche", max(self._waiting), high=10 * MAX_NODES)
        queued = sums("waiting", [each for niche in self._waiting.values() for each in niche])
        self._waiting = {last: []}
        for each in queued:
            self._queue(each)


def serialize_sums(state: State, name: str, sums: Sequence[Terms], columns: int) -> list[Terms]:
    """Save sums in `state`, or restore them from it. Each is stored as a formula that ends in 0."""
    formulas = [(*(node for term in each for node in ("+", *term)), 0.0) for each in sums]
    restored = []
    for formula in serialize_formulas(state, name, formulas, columns, ()):
        terms: Terms = ()
        while formula[0] == "+":
            term, formula = arguments_of(formula)
            terms += (term,)
        if not (all(map(is_supported, terms)) and fits_kernel(terms)):
            raise CorruptCheckpoint(f"its part {state.prefix + name!r} has no sum of terms")
        restored.append(terms)
    return restored
