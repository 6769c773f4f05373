"""Writes a formula so that its constants mean something: a plateau, a position, a width or a rate.

A scale can move between a bracket and the factor before it, and a shift between an exponent and its
factor. The shortest formula leaves them anywhere. Convention puts them in these places:

- A bracket with a saturating term starts with 1, as in 1 + exp(u) and 1 + u**2, so that the factor
  before it is a plateau or a height. In any other, a varying term has no factor: x + 3.5.
- A term that is a pure number, because it is an exponent or is added to that 1, has its constants
  in the units of its column: ((x - 661.7)/8.5)**2, (x/3e-7)**1.3 and exp(-0.55*(x - 11)).

No convention applies where it would add a constant, or turn an exact number into a long one.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from warpbreed.expressions.factoring import Factorizer, SignedTerm
from warpbreed.expressions.form_costs import FormCosts
from warpbreed.expressions.formula import Column, Formula, size
from warpbreed.expressions.identities import completed_squares, replacements, tidy
from warpbreed.expressions.normal_form import (
    DENOMINATOR,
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
from warpbreed.expressions.rationals import distinct_constants

_EXTRA_NODES = 5  # what convention may add to a formula
_MAX_STEPS, _MAX_REWRITTEN_TERMS = 4, 12
_LARGE_EXPONENT = 20.0  # beyond which the factor of an exponential is only its inverse
_MIN_WIDTH = 1e-30  # a power near 0 would take a width out of the range of float32
_SAME_CONSTANT = 1e-10


def conventional_forms(
    algebra: Algebra, total: Sum, original: Formula, max_size: int
) -> Iterator[Formula]:
    """Yield formulas for `total` that are no worse than `original`, the more conventional first."""
    costs = FormCosts(original)
    extra = 0 if costs.is_all_exact else _EXTRA_NODES
    allowed_size = max(size(original), min(size(original) + extra, max_size))
    for is_terse in (False, True):
        writer = ConventionalFactorizer(algebra, costs, is_terse)
        form = writer.to_formula(algebra.rebuilt(total, writer.improved))
        form = _with_constants_of(original, form)
        if size(form) <= allowed_size and not _has_more_constants(form, original, costs):
            yield form


def _has_more_constants(form: Formula, original: Formula, costs: FormCosts) -> bool:
    if len(costs.measured(form)) <= len(costs.measured(original)):
        return False
    has_more = len(distinct_constants(form)) > len(distinct_constants(original))
    return has_more or size(form) >= size(original)


def _with_constants_of(original: Formula, form: Formula) -> Formula:
    """Undo rounding errors, so that equal constants stay equal and others keep their digits."""
    known = [abs(node) for node in original if isinstance(node, float)]

    def restored(number: float) -> float:
        same = (c for c in known if math.isclose(c, abs(number), rel_tol=_SAME_CONSTANT))
        known.append(next(same, tidy(abs(number))))
        return math.copysign(known[-1], number)

    return tuple(restored(node) if isinstance(node, float) else node for node in form)


class ConventionalFactorizer(Factorizer):
    """A `Factorizer` that saves constants before nodes, and follows the conventions.

    If it `is_terse`, it follows only those that add no node.
    """

    def __init__(self, algebra: Algebra, costs: FormCosts, is_terse: bool) -> None:
        super().__init__(algebra, is_thorough=True)
        self._costs, self._is_terse = costs, is_terse
        self._plain_terms: dict[tuple[Product, float], SignedTerm] = {}

    def cost(self, formula: Formula) -> float:
        return self._costs.total(formula)

    def improved(self, total: Sum, place: str) -> Sum:
        """Apply identities to a sum for as long as they pay."""
        algebra = self._algebra
        for _ in range(_MAX_STEPS if len(total) <= _MAX_REWRITTEN_TERMS else 0):
            flat = algebra.expanded(total)
            is_new = flat != total and len(flat) <= _MAX_REWRITTEN_TERMS
            starts = [total, flat] if is_new else [total]
            rivals = starts[1:] if len(flat) <= 2 * len(total) else []
            rivals += [each.total() for start in starts for each in replacements(algebra, start)]
            squares = completed_squares(algebra, starts[-1])
            if not rivals and not squares:
                break
            written = self.to_formula(total)
            forms = [(self.to_formula(rival), rival) for rival in rivals]
            if squares:
                form = self.to_formula(square := squares.total())
                fewest = min(map(self._costs.of_constants, [written, *(f for f, _ in forms)]))
                saving = fewest - self._costs.of_constants(form)
                is_measured = bool(self._costs.measured(written))
                if saving >= 0 and is_measured and self._is_peak(starts[-1], place):
                    return square
                forms += [(form, square)] if saving > 0 else []
            form, rival = min(forms, key=lambda each: self.cost(each[0]), default=(written, total))
            if self.cost(form) >= self.cost(written):
                break
            total = rival
        return total

    def _is_peak(self, total: Sum, place: str) -> bool:
        """Whether a quadratic is that of a Gaussian or a Lorentzian, with its centre in sight."""
        for product, b in total.items():
            if len(product) == 1 and (a := total.get(raised(product, 2))):
                values = self._algebra.values({product: 1.0})
                low, high, centre = values.min(), values.max(), -b / (2 * a)
                if place == "exp" and a < 0 and 2 * low - high <= centre <= 2 * high - low:
                    return True
                has_roots = b * b >= 4 * a * total.get((), 0.0)
                if place == DENOMINATOR and not has_roots and low <= centre <= high:
                    return True
        return False

    def _is_preferred(self, usual: Formula, other: Formula) -> bool:
        saving = self._costs.of_distinct_constants(other) - self._costs.of_distinct_constants(usual)
        if size(usual) <= size(other):
            return saving >= 0
        return saving >= 0 and not self._is_terse and bool(self._costs.measured(other))

    def _fraction(self, number: float) -> tuple[float, float]:
        top, bottom = super()._fraction(number)
        is_exact = self._costs.is_all_exact or any(map(self._costs.is_exact, (number, bottom)))
        return (top, bottom) if is_exact else (number, 1.0)

    def _term_order(self, term: tuple[Product, float]) -> tuple[Any, ...]:
        """The highest power comes first, and the constant last."""
        return not term[0], sorted((self._factor_order(pair), -pair[1]) for pair in term[0])

    def _factor_order(self, pair: tuple[int, float]) -> tuple[Any, ...]:
        """Columns, brackets, exponentials, other calls. Peaks are in the order of their centres."""
        head, formula = self._algebra.atoms[pair[0]].head, self._atom(pair[0])
        kind = 0 if isinstance(head, Column) else {SUM: 1, "/": 1, "exp": 2}.get(head, 3)
        columns = [node.number for node in formula if isinstance(node, Column)]
        return kind, columns, str(head), [abs(node) for node in formula if isinstance(node, float)]

    def _groups(self, total: Sum) -> Iterator[tuple[list[Product], Product]]:
        """Leave a polynomial with measured coefficients multiplied out."""
        for members, factor in super()._groups(total):
            atoms = {atom for product in members for atom, _ in product}
            is_polynomial = len(atoms) == 1 and not self._algebra.atoms[min(atoms)].arguments
            sizes = {abs(total[product]) for product in members}
            is_measured = len(sizes) == len(members) and not all(map(self._costs.is_exact, sizes))
            if self._is_terse or not (is_polynomial and is_measured):
                yield members, factor

    def _rebracketed(self, product: Product, coefficient: float) -> Iterator[tuple[Product, float]]:
        """Never divide by a factor that is 0 on some row, such as a dose."""
        for other, factor in super()._rebracketed(product, coefficient):
            if all(np.isfinite(self._algebra.atoms[atom].values).all() for atom, _ in other):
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
