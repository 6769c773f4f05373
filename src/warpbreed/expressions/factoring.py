"""Converts a sum in normal form back to a formula, factored to be as short as possible."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from warpbreed.expressions.formula import Column, Formula, size
from warpbreed.expressions.normal_form import (
    SUM,
    Algebra,
    Product,
    Sum,
    add,
    denoise,
    is_constant,
    merge,
    raised,
    scaled,
)

_MAX_FACTORED_TERMS = 12  # the terms of a sum; longer ones are written as they are
_THOROUGH_TERMS = 40  # the first terms, for which many bracketings are tried
_MAX_REPEATS = 16  # of a factor, where there is no operator for powers
_DENOMINATORS = (3, 6, 7, 9, 11, 12)  # whose decimals never end


class SignedTerm(NamedTuple):
    """A term of a sum, as it is written."""

    is_negative: bool
    formula: Formula  # without the sign


class InexpressiblePower(Exception):
    """Raised when the available operators cannot express a power."""


class Factorizer:
    """A greedy search for a short formula for a sum, by taking out common factors.

    Besides the algebra's operators it uses `*`, `+` and `-`, and with `square` any power.
    """

    def __init__(self, algebra: Algebra, is_thorough: bool) -> None:
        self._thorough_terms = _THOROUGH_TERMS * is_thorough
        self._algebra, self._operators = algebra, set(algebra.operators)
        self._operators |= {"pow"} if "square" in self._operators else set()
        self._atoms: dict[int, Formula] = {}
        self._terms: dict[tuple[Product, float], SignedTerm] = {}

    def to_formula(self, total: Sum) -> Formula:
        return self._joined(self._factored(total))

    def cost(self, formula: Formula) -> float:
        """What the search minimizes."""
        return size(formula)

    def _factored(self, total: Sum) -> list[SignedTerm]:
        """Take out the common factor that saves the most, for as long as one does."""
        best = [self._term(*term) for term in sorted(total.items(), key=self._term_order)]
        if len(total) > _MAX_FACTORED_TERMS:
            return best
        groups = [self._grouped(total, *group) for group in self._groups(total)]
        changes = [self._cost_change(total, *group) for group in groups]
        if min(changes, default=0) >= 0:
            return best
        rest, term = groups[changes.index(min(changes))]
        return [self._plain(*term), *self._factored(rest)]

    def _groups(self, total: Sum) -> Iterator[tuple[list[Product], Product]]:
        """Terms that share an atom or a coefficient, and their common factor."""
        seen = set()
        sharing = [
            [p for p in total if any(a == atom for a, _ in p)]
            for atom in sorted({a for p in total for a, _ in p})
        ]
        alike = [
            [p for p in total if abs(denoise(total[p] / c)) == 1]
            for c in total.values()
            if abs(c) != 1
        ]
        for members in (*sharing, *alike):
            if len(members) > 1 and (key := tuple(members)) not in seen:
                seen.add(key)
                yield members, _common_factor(members)

    def _grouped(
        self, total: Sum, members: list[Product], factor: Product
    ) -> tuple[Sum, tuple[Product, float]]:
        inside = add(*(self._algebra.term(merge(p, raised(factor, -1)), total[p]) for p in members))
        product, coefficient = (
            ((), inside.get((), 0.0)) if is_constant(inside) else self._algebra.as_term(inside)
        )
        rest = {p: c for p, c in total.items() if p not in members}
        return rest, (merge(factor, product), coefficient)

    def _cost_change(self, total: Sum, rest: Sum, term: tuple[Product, float]) -> float:
        """The change in cost, which is below 0 if grouping pays."""
        if len(term[0]) == 1 and abs(term[1]) == 1 == term[0][0][1]:  # just brackets
            return 0
        members = (self._term(p, c) for p, c in total.items() if p not in rest)
        before = sum(1 + self.cost(member.formula) for member in members)
        return 1 + self.cost(self._plain(*term).formula) - before

    def _term(self, product: Product, coefficient: float) -> SignedTerm:
        """Move factors into and out of brackets, for as long as that shortens it."""
        if (product, coefficient) not in self._terms:
            best = self._plain(product, coefficient)
            for other in self._rebracketed(product, coefficient):
                if self.cost(self._plain(*other).formula) < self.cost(best.formula):
                    best = self._term(*other)
            self._terms[product, coefficient] = best
        return self._terms[product, coefficient]

    def _rebracketed(self, product: Product, coefficient: float) -> Iterator[tuple[Product, float]]:
        algebra = self._algebra
        for atom, power in product:
            head, arguments = algebra.atoms[atom][:2]
            if head != SUM or not 1 < len(arguments[0]) <= _MAX_FACTORED_TERMS:
                continue
            inside, rest = arguments[0], tuple(pair for pair in product if pair[0] != atom)
            for factor in filter(None, dict.fromkeys(self._bracket_factors(inside, rest, power))):
                is_positive = all(algebra.atoms[a].is_positive or not e % 2 for a, e in factor)
                if power % 1 and not is_positive:
                    continue
                terms = (algebra.term(merge(p, raised(factor, -1)), c) for p, c in inside.items())
                outer = algebra.multiply({rest: coefficient}, algebra.power({factor: 1.0}, power))
                whole = algebra.multiply(outer, algebra.power(add(*terms), power))
                if len(whole) == 1:
                    yield next(iter(whole.items()))
            # Moving the coefficient into the brackets is free if their terms have numbers already.
            bare_terms = sum(abs(c) == 1 for c in inside.values())
            if abs(coefficient) != 1 and abs(power) == 1 and bare_terms < 2:
                (moved,) = algebra.atom(SUM, scaled(inside, abs(coefficient) ** power))
                yield merge(rest, raised(moved, power)), coefficient / abs(coefficient)

    def _bracket_factors(self, inside: Sum, rest: Product, power: float) -> list[Product]:
        """What to try taking out of a bracket with this power, beside the factors `rest`."""
        common = _common_factor(list(inside))
        if len(self._terms) >= self._thorough_terms:
            return [common]
        outside = (((a, e / power),) for a, e in rest if not (e / power) % 1)
        return [common, *inside, *(raised(p, -1) for p in outside)]

    def _plain(self, product: Product, coefficient: float) -> SignedTerm:
        formulas = (self._quotient(abs(coefficient), *way) for way in self._shared_powers(product))
        return SignedTerm(coefficient < 0, min(formulas, key=size))

    def _shared_powers(self, product: Product) -> Iterator[tuple[Product, Product, float]]:
        """Ways to let several factors share a power: the others, those factors, and the power."""
        halves = tuple((a, e) for a, e in product if e % 1 == 0.5)
        if len(halves) > 1:
            for inside in (tuple((a, math.copysign(1, e)) for a, e in halves), raised(halves, 2)):
                yield merge(product, raised(inside, -0.5)), inside, 0.5
        yield product, (), 1.0
        for power in sorted({abs(exponent) for _, exponent in product} - {1.0}):
            inside = tuple((a, e / power) for a, e in product if not e / power % 1)
            if len(inside) > 1:
                yield merge(product, raised(inside, -power)), inside, power

    def _quotient(
        self, coefficient: float, product: Product, shared: Product = (), power: float = 1.0
    ) -> Formula:
        product = tuple(sorted(product, key=self._factor_order))
        numerator = [self._power(a, e) for a, e in product if e > 0]
        denominator = [self._power(a, -e) for a, e in product if e < 0]
        if shared and all(exponent < 0 for _, exponent in shared):
            denominator.append(self._raised(self._quotient(1.0, raised(shared, -1)), power))
        elif shared:
            numerator.append(self._raised(self._quotient(1.0, shared), power))
        top, bottom = self._fraction(coefficient)
        numerator = [(top,), *numerator] if top != 1 else numerator
        denominator = [(bottom,), *denominator] if bottom != 1 else denominator
        return quotient(numerator, denominator)

    def _fraction(self, number: float) -> tuple[float, float]:
        """A numerator and a denominator, which is 1 unless the decimals would never end."""
        if "/" in self._operators and float(f"{number:.6g}") != number:
            for denominator in _DENOMINATORS:
                numerator = denoise(number * denominator)
                if numerator.is_integer() and numerator < 1000:
                    return numerator, float(denominator)
        return number, 1.0

    def _term_order(self, term: tuple[Product, float]) -> tuple[Any, ...]:
        return not term[0], term[0]

    def _factor_order(self, pair: tuple[int, float]) -> tuple[Any, ...]:
        head = self._algebra.atoms[pair[0]].head
        return (0, head.number) if isinstance(head, Column) else (1 + (head != SUM), pair[0])

    def _power(self, atom: int, exponent: float) -> Formula:
        return self._raised(self._atom(atom), exponent)

    def _raised(self, base: Formula, exponent: float) -> Formula:
        return power_of(base, exponent, self._operators)

    def _atom(self, number: int) -> Formula:
        if number not in self._atoms:
            head, arguments = self._algebra.atoms[number][:2]
            written = itertools.chain.from_iterable(map(self.to_formula, arguments))
            self._atoms[number] = tuple(written) if head == SUM else (head, *written)
        return self._atoms[number]

    def _joined(self, terms: list[SignedTerm]) -> Formula:
        if not terms:
            return (0.0,)
        first = next((term for term in terms if not term.is_negative), None)
        if first is None:
            first = min(terms, key=lambda t: size(self._negated(t.formula)) - size(t.formula))
        rest = terms[: terms.index(first)] + terms[terms.index(first) + 1 :]
        signs = ("-" if term.is_negative else "+" for term in reversed(rest))
        start = self._negated(first.formula) if first.is_negative else first.formula
        return (*signs, *start, *(node for term in rest for node in term.formula))

    def _negated(self, formula: Formula) -> Formula:
        i = next(i for i, node in enumerate(formula) if node not in ("*", "/"))
        if isinstance(number := formula[i], float):
            return (*formula[:i], -number, *formula[i + 1 :])
        return ("neg", *formula)


def _common_factor(products: Sequence[Product]) -> Product:
    common = []
    for atom, _ in products[0]:
        exponents = [dict(product).get(atom, 0.0) for product in products]
        if min(exponents) > 0 or max(exponents) < 0:
            common.append((atom, min(exponents, key=abs)))
    return tuple(common)


def quotient(numerator: Sequence[Formula], denominator: Sequence[Formula]) -> Formula:
    top = _chain(numerator or [(1.0,)])
    return ("/", *top, *_chain(denominator)) if denominator else top


def _chain(factors: Sequence[Formula]) -> Formula:
    """A factor that is a product itself joins the chain, and needs no brackets."""
    rests = [tuple(itertools.dropwhile(lambda node: node == "*", each)) for each in factors]
    nodes = tuple(itertools.chain.from_iterable(rests))
    return ("*",) * (len(factors) - 1 + sum(map(len, factors)) - len(nodes)) + nodes


def power_of(base: Formula, exponent: float, operators: Collection[str]) -> Formula:
    """Express a positive power of `base` with `operators`."""
    if exponent == 1:
        return base
    if exponent == 0.5 and "sqrt" in operators:
        return ("sqrt", *base)
    if "pow" in operators:
        return ("pow", *base, exponent)
    if exponent > _MAX_REPEATS or exponent % 0.25 or (exponent % 1 and "sqrt" not in operators):
        if "exp" in operators and "log" in operators:
            return ("exp", "*", exponent, "log", *base)
        raise InexpressiblePower
    if exponent % 1:
        return ("sqrt", *power_of(base, 2 * exponent, operators))
    if "square" in operators and not exponent % 2:
        return ("square", *power_of(base, exponent / 2, operators))
    return ("*", *power_of(base, exponent - 1, operators), *base)
