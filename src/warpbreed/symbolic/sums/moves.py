"""The neighbours of a sum: terms added, exchanged or dropped, and atoms put inside a term.

A change of any subtree moves the sum, to first order, by the sum's slope by that subtree. So with
that slope as the rows' weights, one query scores all atoms in any place: within a logarithm, a
denominator or an angle.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from warpbreed.expressions.formula import Column, Formula, Node
from warpbreed.expressions.tidying import tidy
from warpbreed.symbolic.library.terms import expressible
from warpbreed.symbolic.sums.dictionary import Dictionary
from warpbreed.symbolic.sums.fitter import ScaledRows, Traced
from warpbreed.symbolic.sums.matching import Matcher, Query, Variant
from warpbreed.symbolic.sums.terms import ARITIES, Terms, end_of, freed, is_fixed, terms_of, times

_DEPENDENT = 1e-11  # a singular value, among columns with a norm of 1
# An atom's cost counts as these shares of the best gain in the logarithm of the loss.
_PARSIMONIES = np.array([0.01, 0.08, 0.4])
_MAX_GAIN = 6.0
_MIN_GAIN_NATS, _LONG_SUBTREE = 4.0, 7
_FUNCTIONS = ("sqrt", "square", "exp", "log", "sin", "cos")
_NEAR, _MAX_ROUNDED = 0.1, 10

Build = Callable[[Formula, float], list[Terms]]  # from an atom and its coefficient


class _Site(NamedTuple):
    """A subtree of a term."""

    term: int
    node: int  # its place among all the nodes of the sum
    before: Formula
    subtree: Formula
    after: Formula
    parent: str  # empty for the whole term


class Question(NamedTuple):
    """A query, and for each of its variants how an atom makes new sums."""

    query: Query
    builds: list[Build]
    max_losses: Iterable[float] = repeat(math.inf)  # that an atom may be predicted to leave


def answers(
    matcher: Matcher,
    dictionary: Dictionary,
    questions: Sequence[Question],
    count: int,
    share: float = 1.0,
) -> Iterator[Terms]:
    """The sums with the `count` atoms that promise most for each variant, under each parsimony."""
    if not questions:
        return
    atoms, gains, coefficients = matcher.match([each.query for each in questions], share)
    before = np.array([[v.residual @ v.residual] for q in questions for v in q.query.variants])
    losses = np.maximum(before - gains, 1e-12 * before) + 1e-300
    best_gains = np.log(before / losses.min(axis=1, keepdims=True) + 1e-300).clip(0, _MAX_GAIN)
    scores = np.log(losses) + _PARSIMONIES[:, None, None] * best_gains * dictionary.costs[atoms]
    count = min(count, atoms.shape[1])
    chosen = np.argpartition(scores, count - 1, axis=2)[:, :, :count]
    builds = (
        pair for each in questions for pair in zip(each.builds, each.max_losses, strict=False)
    )
    for variant, (build, max_loss) in enumerate(builds):
        for block in sorted(set(chosen[:, variant].ravel().tolist())):
            if gains[variant, block] > 0 and losses[variant, block] < max_loss:
                atom = dictionary.formula(int(atoms[variant, block]))
                yield from build(atom, freed(float(coefficients[variant, block])))


class Neighbourhood:
    """Proposes changes to one fitted sum."""

    def __init__(
        self,
        traced: Traced,
        table: ScaledRows,
        operators: Collection[str],
        rng: np.random.Generator,
    ) -> None:
        self._sum, self._table, self._operators, self._rng = traced, table, operators, rng
        self._sites = list(_sites(traced.terms))
        self._roots = [site for site in self._sites if not site.parent]
        roots = [site.node for site in self._roots]
        free = [site.node for site in self._sites if _is_free(site.subtree)]
        outputs = traced.coefficients[0] + traced.coefficients[1:] @ traced.values[roots]
        self.residuals = (table.values - outputs) * table.scales
        self._owners = np.array([-1, *roots, *free])
        intercept = np.full(len(table.values), float(table.has_intercept))
        columns = np.vstack([intercept, traced.values[roots], traced.slopes[free]]) * table.scales
        columns = np.nan_to_num(
            columns / np.linalg.norm(columns, axis=1, keepdims=True), False, 0, 0, 0
        )
        left, sizes, right = np.linalg.svd(columns, full_matrices=False)
        rank = np.count_nonzero(sizes > _DEPENDENT)
        self.basis, self._coordinates = right[:rank], (left * sizes)[:, :rank]

    def of_terms(self) -> "Question":
        """Which atoms would do as a further term, or in the place of one."""
        terms, roots = self._sum.terms, self._roots
        variants = [self._variant(), *(self._variant(site, site.node) for site in roots)]
        builds: list[Build] = [lambda atom, _: [(*terms, *terms_of(atom))]]
        return Question(Query(self.basis, variants), builds + list(map(self._replacing, roots)))

    def of_subtrees(self, count: int) -> Iterator["Question"]:
        """For some subtrees, which atoms to add to them, multiply them by, or put instead."""
        places = [(site, False) for site in self._roots] + [
            (site, is_added)
            for site in self._sites
            for is_added in (False, True)
            if site.parent and _suits(site, is_added)
        ]
        kept, rows = self._variant(), len(self.residuals)
        limit = self.residuals @ self.residuals * math.exp(-2 * _MIN_GAIN_NATS / rows)
        for number in self._rng.permutation(len(places))[:count].tolist():
            site, is_added = places[number]
            weights = self._sum.slopes[site.node] * (1 if is_added else self._sum.values[site.node])
            if not np.abs(weights).max() < 1e100:
                continue
            if is_added:
                replaced = self._variant(site, site.node)
                builds = [self._adding(site), self._replacing(site)]
            else:
                replaced = self._variant(site, -2 if site.parent else site.node, 1)
                builds = [self._modulating(site), self._multiplying(site)]
            # A long subtree may mimic an atom, which on its grid would not yet seem to gain.
            limits = limit, math.inf if is_added and len(site.subtree) >= _LONG_SUBTREE else limit
            yield Question(Query(self.basis, [kept, replaced], weights), builds, limits)

    def _variant(self, site: _Site | None = None, first: int = -2, nodes: int = 0) -> Variant:
        """What is left to explain without a subtree, and the columns of these of its nodes."""
        target, directions = self.residuals, self.basis[:0]
        if site is not None:
            share = self._sum.slopes[site.node] * self._sum.values[site.node]
            target = target + np.nan_to_num(share * self._table.scales, False, 0, 0, 0)
            last = first + (nodes or len(site.subtree))
            if not (
                stays := (self._owners < first) | (self._owners >= last) | (self._owners < 0)
            ).all():
                _, sizes, right = np.linalg.svd(self._coordinates[stays])
                directions = right[np.count_nonzero(sizes > _DEPENDENT) :] @ self.basis
        outside = target - self.basis @ target @ self.basis
        outside -= self.basis @ outside @ self.basis
        return Variant(outside + directions @ target @ directions, directions)

    def _with(self, site: _Site, subtree: Formula) -> Terms:
        terms, changed = self._sum.terms, terms_of((*site.before, *subtree, *site.after))
        return (*terms[: site.term], *changed, *terms[site.term + 1 :])

    def _replacing(self, site: _Site) -> Build:
        return lambda atom, c: [self._with(site, times((c,), atom))]

    def _adding(self, site: _Site) -> Build:
        # On the way to the right argument of a root or a logarithm, a few rows may be negative.
        values, guard = self._sum.values[site.node], Formula()
        if site.parent in ("sqrt", "log") and values.min() < _NEAR * values.max():
            guard = ("abs",) * expressible(("abs",), self._operators)
        return lambda atom, c: [self._with(site, (*guard, "+", *site.subtree, *times((c,), atom)))]

    def _multiplying(self, site: _Site) -> Build:
        return lambda atom, c: [self._with(site, times((c,), times(site.subtree, atom)))]

    def _modulating(self, site: _Site) -> Build:
        def build(atom: Formula, c: float) -> list[Terms]:
            if atom == (1.0,):
                return []
            changes = [("/", *site.subtree, "-", 1.0, *times((c,), atom))]
            changes.append(("*", *site.subtree, "+", 1.0, *times((c,), atom)))
            return [self._with(site, change) for change in changes]

        return build

    def edits(self, count: int) -> Iterator[Terms]:
        """The sum without each term, and with some small changes that need no atom."""
        terms = self._sum.terms
        for k in range(len(terms) if terms[1:] else 0):
            yield (*terms[:k], *terms[k + 1 :])
        if any(_is_free(site.subtree) for site in self._sites):
            yield terms  # its fit may not have ended
            for distance in (_NEAR, _NEAR**3):
                rounded = (tuple(_rounded(node, distance) for node in term) for term in terms)
                yield tuple(part for term in rounded for part in terms_of(tidy(term)))
        found = [(site, edit) for site in self._sites for edit in self._edits_of(site)]
        for number in self._rng.permutation(len(found))[:count].tolist():
            site, edit = found[number]
            if expressible(edit, self._operators):
                yield tuple(t for term in self._with(site, edit) for t in terms_of(tidy(term)))

    def _edits_of(self, site: _Site) -> Iterator[Formula]:
        subtree, root, values = site.subtree, site.subtree[0], self._sum.values[site.node]
        if isinstance(root, float):
            if is_fixed(root):
                yield from [(freed(root),)] * (site.parent != "/")
            else:
                yield from [(_rounded(root, _NEAR),)] * (_rounded(root, _NEAR) != root)
            return
        if isinstance(root, Column):
            yield from [("pow", root, freed(1.0))] * bool(site.parent != "pow" and values.min() > 0)
            return
        end = end_of(subtree, 1)
        first, second = subtree[1:end], subtree[end:]
        yield from (
            part for part in (first, second) if len(part) > 1 or (part and type(part[0]) is Column)
        )
        if root in ("square", "sqrt"):
            yield ("pow", *first, freed(2.0 if root == "square" else 0.5))
        if root in ("+", "-") and site.parent != "pow" and values.min() > 0:
            yield from [("pow", *subtree, freed(1.0))] * 2
        if root == "pow":
            yield ("log", *first)
        if root in _FUNCTIONS:
            yield (_FUNCTIONS[self._rng.integers(len(_FUNCTIONS))], *first)
        elif site.parent not in _FUNCTIONS:
            yield (_FUNCTIONS[self._rng.integers(len(_FUNCTIONS))], *subtree)
        if root in ("*", "/") and not site.parent:  # multiply a bracket out
            for bracket, other in ((first, second), (second, first))[: 1 + (root == "*")]:
                if bracket[0] in ("+", "-"):
                    middle = end_of(bracket, 1)
                    yield ("+", root, *bracket[1:middle], *other, root, *bracket[middle:], *other)


def _rounded(node: Node, distance: float) -> Node:
    """A constant as 1 or -1 if it is this near, or as another simple number if it is far nearer."""
    if not isinstance(node, float) or not abs(node) < _MAX_ROUNDED:
        return node
    if abs(abs(node) - 1) < distance:
        return math.copysign(1.0, node)
    simple = round(6 * node) / 6
    return simple if abs(simple - node) < distance / 30 else node


def _is_free(subtree: Formula) -> bool:
    return isinstance(subtree[0], float) and not is_fixed(subtree[0])


def _suits(site: _Site, is_added: bool) -> bool:
    """A sum or a product is changed as a whole, since a change of its parts would be the same."""
    if isinstance(site.subtree[0], float):
        return False
    return is_added or site.parent not in ("*", "/", "neg", "square", "sqrt")


def _sites(terms: Terms) -> Iterator[_Site]:
    node = 0
    for number, term in enumerate(terms):
        parents = [""]
        for i, each in enumerate(term):
            end = end_of(term, i)
            yield _Site(number, node + i, term[:i], term[i:end], term[end:], parents.pop())
            parents += [str(each)] * ARITIES.get(each, 0)
        node += len(term)
