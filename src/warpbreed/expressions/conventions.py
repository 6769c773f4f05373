"""Writes a sum so that its constants mean something: a plateau, a position, a width or a rate.

A scale can move between a bracket and the factor before it, and a shift between an exponent and its
factor. The shortest formula leaves them anywhere. Convention puts them in these places:

- A bracket with a saturating term starts with 1, as in 1 + exp(u) and 1 + u**2, so that the factor
  before it is a plateau or a height. In any other, a varying term has no factor: x + 3.5.
- A term that is a pure number, because it is an exponent or is added to that 1, has its constants
  in the units of its column: ((x - 661.7)/8.5)**2, (x/3e-7)**1.3 and exp(-0.55*(x - 11)).

No convention applies where it would add a constant, or turn an exact number into a long one.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from warpbreed.expressions.factoring import Factorizer, SignedTerm
from warpbreed.expressions.form_costs import FormCosts
from warpbreed.expressions.formula import Column, Formula, size
from warpbreed.expressions.identities import tidy
from warpbreed.expressions.normal_form import (
    SUM,
    Algebra,
    Product,
    Sum,
    add,
    constant,
    merge,
    raised,
    scaled,
)

_LARGE_EXPONENT = 20.0  # beyond which the factor of an exponential is only its inverse
_MIN_WIDTH = 1e-30  # a power near 0 would take a width out of the range of float32
_PARITIES: dict[Column | str, float] = {"sin": -1.0, "tanh": -1.0, "asin": -1.0, "cos": 1.0}


class ConventionalFactorizer(Factorizer):
    """A `Factorizer` that saves constants before nodes, and follows the conventions.

    If it `is_terse`, it follows only those that add no node.
    """

    def __init__(self, algebra: Algebra, costs: FormCosts, is_terse: bool) -> None:
        super().__init__(algebra, is_thorough=True)
        self._costs, self.is_terse = costs, is_terse
        self._atom_orders: dict[int, tuple[Any, ...]] = {}
        self._plain_terms: dict[tuple[Product, float], SignedTerm] = {}

    def cost(self, formula: Formula) -> float:
        return self._costs.total(formula)

    def is_polynomial(self, total: Sum) -> bool:
        """Whether a sum has only powers of one column, with coefficients that are measured."""
        atoms = {atom for product in total for atom, _ in product}
        sizes = set(map(abs, total.values()))
        is_measured = len(sizes) == len(total) and not all(map(self._costs.is_exact, sizes))
        return is_measured and len(atoms) == 1 and not self._algebra.atoms[min(atoms)].arguments

    def _is_preferred(self, usual: Formula, other: Formula) -> bool:
        saving = self._costs.of_distinct_constants(other) - self._costs.of_distinct_constants(usual)
        if size(usual) <= size(other):
            return saving >= 0
        return saving >= 0 and not self.is_terse and bool(self._costs.measured(other))

    def _fraction(self, number: float) -> tuple[float, float]:
        top, bottom = super()._fraction(number)
        is_exact = self._costs.is_all_exact or any(map(self._costs.is_exact, (number, bottom)))
        return (top, bottom) if is_exact else (number, 1.0)

    def _term_order(self, term: tuple[Product, float]) -> tuple[Any, ...]:
        """The highest power comes first, and the constant last."""
        return not term[0], sorted((self._factor_order(pair), -pair[1]) for pair in term[0])

    def _factor_order(self, pair: tuple[int, float]) -> tuple[Any, ...]:
        """Columns, brackets, exponentials, other calls. Peaks are in the order of their centres."""
        if (atom := pair[0]) not in self._atom_orders:
            head, formula = self._algebra.atoms[atom].head, self._atom(atom)
            kind = 0 if isinstance(head, Column) else {SUM: 1, "/": 1, "exp": 2}.get(head, 3)
            columns = [node.number for node in formula if isinstance(node, Column)]
            numbers = [abs(node) for node in formula if isinstance(node, float)]
            self._atom_orders[atom] = kind, columns, str(head), numbers
        return self._atom_orders[atom]

    def _groups(self, total: Sum) -> Iterator[tuple[list[Product], Product]]:
        """Leave a polynomial with measured coefficients multiplied out."""
        for members, factor in super()._groups(total):
            if self.is_terse or not self.is_polynomial({p: total[p] for p in members}):
                yield members, factor

    def _bracket_factors(self, inside: Sum, rest: Product, power: float) -> list[Product]:
        """Only what can pay: to cancel a factor that appears twice, or to clear denominators."""
        counts = Counter(self._kind(atom) for product in (*inside, rest) for atom, _ in product)
        factors = super()._bracket_factors(inside, rest, power)
        useful = [p for p in factors if any(counts[self._kind(atom)] > 1 for atom, _ in p)]
        below = {atom: e for product in inside for atom, e in product if e == -1}
        return [*useful, tuple(sorted(below.items()))]

    def _kind(self, atom: int) -> int:
        """The same number for atoms that merge when multiplied, as all exponentials do."""
        return -1 if self._algebra.atoms[atom].head == "exp" else atom

    def _rebracketed(self, product: Product, coefficient: float) -> Iterator[tuple[Product, float]]:
        """Keep the coefficient in front unless that costs a constant, and never divide by 0."""
        constants = self._costs.of_constants(self._plain(product, coefficient).formula)
        for other, factor in super()._rebracketed(product, coefficient):
            if not all(np.isfinite(self._algebra.atoms[atom].values).all() for atom, _ in other):
                continue
            is_moved = abs(factor) == 1 != abs(coefficient) and not self._costs.is_exact(
                coefficient
            )
            if (
                not is_moved
                or self._costs.of_constants(self._plain(other, factor).formula) < constants
            ):
                yield other, tidy(factor)

    def _plain(self, product: Product, coefficient: float) -> SignedTerm:
        if (key := (product, coefficient)) not in self._plain_terms:
            best = super()._plain(product, tidy(coefficient))
            for pair in product:
                change = self._usual_factor(*pair, product, coefficient)
                if change is None or not 0 < abs(change[1]) < math.inf:
                    continue
                moved = merge(product, raised((pair,), -1), change[0]), tidy(change[1])
                if self._is_preferred((usual := super()._plain(*moved)).formula, best.formula):
                    best, (product, coefficient) = usual, moved
            self._plain_terms[key] = best
        return self._plain_terms[key]

    def _usual_factor(
        self, atom: int, power: float, factors: Product, coefficient: float
    ) -> tuple[Product, float] | None:
        """A factor in its conventional form, and what the term's coefficient then becomes."""
        algebra = self._algebra
        head, arguments = algebra.atoms[atom][:2]
        if head == "exp" and power == 1 and self._is_far_from_origin(arguments[0]):
            return self._shifted_exponential(arguments[0], coefficient)
        if head in _PARITIES and not power % 1 and _starts_with_minus(self._atom(atom)[1:]):
            (call,) = algebra.atom(head, scaled(arguments[0], -1.0))
            return raised(call, power), coefficient * _PARITIES[head] ** power
        if head != SUM or len(inside := arguments[0]) < 2:
            return None
        if self._is_saturating(inside, power):
            if power == -1 and max(inside)[0] in factors:
                return self._hill_denominator(inside, coefficient)
            scale = abs(inside[()])
            ((product, factor),) = ((p, tidy(c / scale)) for p, c in inside.items() if p)
            # In 1 - b*exp(u), b is the part that has yet to grow, and there is no midpoint.
            is_sigmoid = power < 0 and factor * inside[()] > 0
            if is_sigmoid or not algebra.argument(product, "exp"):
                product, factor = self._pure_number(product, factor)
            (bracket,) = algebra.atom(SUM, {product: factor, (): math.copysign(1.0, inside[()])})
            return raised(bracket, power), coefficient * scale**power
        if not power % 2 and inside[min(filter(None, inside))] < 0:
            (bracket,) = algebra.atom(SUM, scaled(inside, -1.0))
            return raised(bracket, power), coefficient
        return None

    def _is_saturating(self, inside: Sum, power: float) -> bool:
        """Whether a bracket is a constant plus a term that dominates it on one side only."""
        if len(inside) != 2 or () not in inside or len(product := max(inside)) != 1:
            return False
        ((atom, exponent),) = product
        head = self._algebra.atoms[atom].head
        if head == "exp":
            return True
        is_power = abs(exponent) != 1 and (isinstance(head, Column) or head in (SUM, "log", "abs"))
        return is_power and (power < 0 or power % 1 != 0)

    def _hill_denominator(self, inside: Sum, coefficient: float) -> tuple[Product, float] | None:
        """x**n + k**n, under an x**n that cannot be divided out because x may be 0."""
        ((_, exponent),) = product = max(inside)
        ratio = tidy(inside[()] / inside[product])
        if exponent == 1 or ratio < 0 or self._costs.is_exact(ratio):
            return None
        half = tidy(float(np.float64(ratio) ** (1 / exponent)))
        if "pow" not in self._operators or not _MIN_WIDTH < half < 1 / _MIN_WIDTH:
            return None
        power = self._algebra.atom("pow", constant(half), constant(exponent))
        (bracket,) = self._algebra.atom(SUM, add({product: 1.0}, power))
        return raised(bracket, -1), coefficient / inside[product]

    def _is_far_from_origin(self, exponent: Sum) -> bool:
        """Whether an exponential's factor, its value at 0, says nothing about the data."""
        if () in exponent:
            return True
        if len(exponent) != 1 or not self._is_linear(min(exponent)):
            return False
        return bool(np.abs(self._algebra.values(exponent)).min() > _LARGE_EXPONENT)

    def _is_linear(self, product: Product) -> bool:
        if len(product) != 1 or product[0][1] != 1:
            return False
        return isinstance(self._algebra.atoms[product[0][0]].head, Column)

    def _pure_number(self, product: Product, coefficient: float) -> tuple[Product, float]:
        """Move a term's coefficient inside it, where it has the units of a column."""
        if len(product) != 1 or abs(coefficient) == 1:
            return product, coefficient
        ((atom, power),) = product
        is_exact = self._costs.is_exact(coefficient)
        if exponent := self._algebra.argument(product, "exp"):
            if is_exact and () not in exponent:
                return product, coefficient
            return self._shifted_exponential(exponent, coefficient)
        if abs(power) == 1 or "/" not in self._operators:
            return product, coefficient
        width = tidy(float(np.float64(abs(coefficient)) ** (-1 / power)))
        if not _MIN_WIDTH < width < 1 / _MIN_WIDTH or (is_exact and not width.is_integer()):
            return product, coefficient
        base = self._algebra.term(((atom, 1.0),))
        if not power % 2 and base[min(filter(None, base))] < 0:
            base = scaled(base, -1.0)
        parts = (base, constant(width)) if power > 0 else (constant(width), base)
        (ratio,) = self._algebra.atom("/", *parts)
        return raised(ratio, abs(power)), math.copysign(1.0, coefficient)

    def _shifted_exponential(self, exponent: Sum, coefficient: float) -> tuple[Product, float]:
        if abs(coefficient) != 1:
            exponent = add(exponent, constant(math.log(abs(coefficient))))
        (product,) = self._algebra.atom("exp", exponent)
        return product, math.copysign(1.0, coefficient)

    def _atom(self, number: int) -> Formula:
        head, arguments = self._algebra.atoms[number][:2]
        if number not in self._atoms and head in ("exp", "tanh"):
            plain = self.to_formula(arguments[0])
            if (changed := self._usual_exponent(arguments[0])) != arguments[0]:
                usual = self.to_formula(changed)
                plain = usual if self._is_preferred(usual, plain) else plain
            self._atoms[number] = (head, *plain)
        elif number not in self._atoms and head == SUM and self._starts_with_one(arguments[0]):
            terms = (self._term(*term) for term in sorted(arguments[0].items()))
            self._atoms[number] = self._joined(list(terms))
        return super()._atom(number)

    def _starts_with_one(self, inside: Sum) -> bool:
        return len(inside) == 2 and inside.get(()) == 1 and not self._is_linear(max(inside))

    def _usual_exponent(self, exponent: Sum) -> Sum:
        if len(exponent) == 2 and () in exponent and self._is_linear(column := max(exponent)):
            if abs(rate := exponent[column]) == 1:
                return exponent
            shifted = {column: 1.0, (): tidy(exponent[()] / rate)}
            return self._algebra.atom("*", constant(rate), shifted)
        return add(*(dict([self._pure_number(*term)]) for term in exponent.items()))


def _starts_with_minus(formula: Formula) -> bool:
    first = next(node for node in formula if node not in ("+", "-", "*", "/"))
    return first == "neg" or (isinstance(first, float) and first < 0)
