"""A normal form for formulas: sums of products of powers, in which like terms and constants merge.

Rules such as sqrt(a*b) = sqrt(a)*sqrt(b) need signs, which are taken from some rows of the table.
So the result agrees with the formula on rows like those, and must be checked on the others.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Column, Formula, fold, operator_named
from warpbreed.machine.reference import NUMPY

Product = tuple[tuple[int, float], ...]  # atoms and their exponents, in the atoms' order
Sum = dict[Product, float]  # with coefficients; that of the empty product is the constant

SUM, DENOMINATOR = "+", "/"
_MAX_EXPANDED_TERMS = 40


class Atom(NamedTuple):
    """An irreducible factor: a column, a sum in brackets, or a call that no rule applies to."""

    head: Column | str
    arguments: tuple[Sum, ...]
    values: NDArray[np.float64]
    is_positive: bool


def constant(value: float) -> Sum:
    return {(): value} if value else {}


def is_constant(total: Sum) -> bool:
    return not any(total)


def scaled(total: Sum, factor: float) -> Sum:
    return {product: denoise(c * factor) for product, c in total.items() if c * factor}


def add(*totals: Sum) -> Sum:
    result = dict(totals[0]) if totals else {}
    for total in totals[1:]:
        for product, coefficient in total.items():
            result[product] = denoise(result.get(product, 0.0) + coefficient)
            if abs(result[product]) <= 1e-13 * abs(coefficient):
                del result[product]
    return result


def merge(*products: Iterable[tuple[int, float]]) -> Product:
    exponents: dict[int, float] = {}
    for product in products:
        for atom, exponent in product:
            exponents[atom] = denoise(exponents.get(atom, 0.0) + exponent)
    return tuple(sorted(pair for pair in exponents.items() if abs(pair[1]) > 1e-13))


def raised(product: Product, power: float) -> Product:
    return merge((atom, exponent * power) for atom, exponent in product)


@functools.lru_cache(4096)
def denoise(number: float, tolerance: float = 1e-15) -> float:
    """Undo the rounding errors in, say, 0.1*3 or 3*(1/3)."""
    short = float(f"{number:.6g}")
    return short if abs(short - number) <= tolerance * abs(number) else number


def _compute(name: str, *values: Any) -> Any:
    return operator_named(name).define(NUMPY, *map(np.float64, values))


class Algebra:
    """Arithmetic on sums in normal form, with a shared table of their atoms.

    Its rules introduce no function beyond `operators`. Use it with NumPy's warnings off.
    """

    def __init__(self, rows: NDArray[Any], operators: Collection[str]) -> None:
        self._rows, self.operators = rows, operators
        self.atoms: list[Atom] = []
        self._atom_indexes: dict[Any, int] = {}

    def from_formula(self, formula: Formula, scales: NDArray[Any] | None = None) -> Sum:
        """Normalize a formula. With `scales`, it is also converted from search units."""

        def leaf(node: Column | float) -> Sum:
            if not isinstance(node, Column):
                return constant(node)
            return scaled(self.atom(node), 1 if scales is None else 1 / float(scales[node.number]))

        for column in sorted({node for node in formula if isinstance(node, Column)}):
            self.atom(column)  # so that terms are in the order of the table
        return fold(formula, leaf, lambda operator, sums: self.call(operator.name, *sums))

    def call(self, name: str, *arguments: Sum) -> Sum:
        first, last = arguments[0], arguments[-1]
        if all(map(is_constant, arguments)):
            return constant(float(_compute(name, *(each.get((), 0.0) for each in arguments))))
        match name:
            case "+" | "-":
                return add(first, last if name == "+" else scaled(last, -1.0))
            case "neg":
                return scaled(first, -1.0)
            case "*" | "/":
                return self.multiply(first, last if name == "*" else self.power(last, -1.0))
            case "square" | "sqrt":
                return self.power(first, 2.0 if name == "square" else 0.5)
            case "pow" if is_constant(last):
                return self.power(first, last.get((), 0.0))
            case "exp":
                return self._exp(first)
            case "log":
                return self._log(first)
            case "sin" | "cos":
                return self._sin_or_cos(name, first)
            case "if" if is_constant(first) and not math.isnan(test := first.get((), 0.0)):
                return arguments[1] if test > 0 else last
            case "abs" if np.all(self.values(first) >= 0):
                return first
        return self.atom(name, *arguments)

    def atom(self, head: Column | str, *arguments: Sum) -> Sum:
        key = head, *(tuple(sorted((p, f"{c:.13g}") for p, c in a.items())) for a in arguments)
        if key not in self._atom_indexes:
            given = [self.values(argument) for argument in arguments]
            if isinstance(head, Column):
                values = self._rows[:, head.number].astype(np.float64)
            else:
                values = given[0] if head == SUM else _compute(head, *given)
            self._atom_indexes[key] = len(self.atoms)
            self.atoms.append(Atom(head, arguments, values, bool(np.all(values >= 0))))
        return {((self._atom_indexes[key], 1.0),): 1.0}

    def values(self, total: Sum) -> NDArray[np.float64]:
        terms: Any = (
            math.prod((self.atoms[atom].values ** power for atom, power in product), start=c)
            for product, c in total.items()
        )
        return sum(terms, np.zeros(len(self._rows)))

    def multiply(self, first: Sum, second: Sum) -> Sum:
        for one, other in ((first, second), (second, first)):
            if is_constant(one):
                return scaled(other, one.get((), 0.0))
        (a, a_coefficient), (b, b_coefficient) = self.as_term(first), self.as_term(second)
        return self.term(merge(a, b), a_coefficient * b_coefficient)

    def power(self, total: Sum, exponent: float) -> Sum:
        if is_constant(total) or not math.isfinite(exponent):
            return constant(float(_compute("pow", total.get((), 0.0), exponent)))
        product, coefficient = self.as_term(total)
        if exponent % 1:
            free = tuple(pair for pair in product if self.atoms[pair[0]].is_positive)
            bound = tuple(pair for pair in product if pair not in free)
            if bound or coefficient < 0:  # positive only as a whole
                (inside,) = self.atom(SUM, self.term(bound, math.copysign(1.0, coefficient)))
                product, coefficient = merge(free, inside), abs(coefficient)
        return self.term(raised(product, exponent), float(_compute("pow", coefficient, exponent)))

    def as_term(self, total: Sum) -> tuple[Product, float]:
        """Put a sum in brackets, with a factor outside that leaves the fewest numbers inside."""
        if len(total) == 1:
            return next(iter(total.items()))
        varying = sorted(product for product in total if product)
        # A term such as 2/x prints a number whatever its coefficient, so it does not count.
        counted = [p for p in varying if any(power > 0 for _, power in p)] or varying
        sizes = Counter(float(f"{abs(total[product]):.13g}") for product in counted)
        common = max(sizes, key=lambda size: (sizes[size], size == 1))
        factor = next((abs(total[p]) for p in counted if math.isclose(abs(total[p]), common)), 1.0)
        factor = -factor if np.sum(np.sign(self.values(total))) < 0 else factor
        (product,) = self.atom(SUM, {p: denoise(c / factor) for p, c in total.items()})
        return product, factor

    def term(self, product: Product, coefficient: float = 1.0) -> Sum:
        """Make a sum of one term, merging its exponentials and dropping needless brackets."""
        exponentials = [pair for pair in product if self.atoms[pair[0]].head == "exp"]
        if len(exponentials) > 1 or any(power != 1 for _, power in exponentials):
            inside = add(*(scaled(self.atoms[a].arguments[0], power) for a, power in exponentials))
            rest = tuple(pair for pair in product if pair not in exponentials)
            return self.multiply(self.term(rest, coefficient), self.call("exp", inside))
        for atom, power in product:
            head, arguments = self.atoms[atom][:2]
            if head == SUM and product == ((atom, 1.0),):
                return scaled(arguments[0], coefficient)
            if head == SUM and len(arguments[0]) == 1 and not power % 1:
                rest = tuple(pair for pair in product if pair[0] != atom)
                return self.multiply(self.term(rest, coefficient), self.power(arguments[0], power))
        return scaled({product: 1.0}, coefficient)

    def argument(self, product: Product, head: str) -> Sum | None:
        """The argument of a product that is just one call of `head`, or else None."""
        if len(product) != 1 or product[0][1] != 1:
            return None
        atom = self.atoms[product[0][0]]
        return atom.arguments[0] if atom.head == head else None

    def _exp(self, total: Sum) -> Sum:
        result, inside = constant(1.0), {}
        for product, coefficient in total.items():
            if not product and abs(coefficient) < 60:
                result = scaled(result, math.exp(coefficient))
            elif base := self.argument(product, "log"):
                result = self.multiply(result, self.power(base, coefficient))
            else:
                inside[product] = coefficient
        if not inside:
            return result
        ((rest, factor),) = (self.as_term(result),) if result else (((), 0.0),)
        return scaled({merge(rest, *self.atom("exp", inside)): 1.0}, factor)

    def _log(self, total: Sum) -> Sum:
        product, coefficient = self.as_term(total)
        if not 0 < coefficient < math.inf:
            return self.atom("log", total)
        power = 1.0
        is_positive = all(self.atoms[a].is_positive for a, _ in product)
        if is_positive and len({abs(e) for _, e in product}) == 1:
            power = max(exponent for _, exponent in product)
            product = raised(product, 1 / power)
        inside = self.argument(product, "exp") or self.atom("log", self.term(product))
        return add(scaled(inside, power), constant(math.log(coefficient)))

    def _sin_or_cos(self, name: str, total: Sum) -> Sum:
        """Normalize a sine or cosine to the smallest phase and a positive first term."""
        sign, first = 1.0, min(product for product in total if product)
        if total[first] < 0:
            total, sign = scaled(total, -1.0), -1.0 if name == "sin" else 1.0
        phase, step = total.get((), 0.0), 1 if {"sin", "cos"} <= set(self.operators) else 2
        quarters = step * round(phase / (step * math.pi / 2)) if math.isfinite(phase) else 0
        half_turns, is_cosine = divmod(quarters + (name == "cos"), 2)
        total = add(total, constant(-quarters * math.pi / 2))
        wave = self.atom("cos" if is_cosine else "sin", total)
        return scaled(wave, sign * (-1) ** (half_turns % 2))

    def expanded(self, total: Sum) -> Sum:
        """Multiply the brackets out, as far as the result stays small."""
        terms = []
        for product, coefficient in total.items():
            parts: Sum = {(): coefficient}
            for atom, power in product:
                head, arguments = self.atoms[atom][:2]
                expands = head == SUM and power in (1, 2, 3)
                factor = self.expanded(arguments[0]) if expands else {}
                if not expands or len(parts) * len(factor) ** power > _MAX_EXPANDED_TERMS:
                    factor, power = {((atom, power),): 1.0}, 1
                for _ in range(int(power)):
                    pairs = ((a, b) for a in parts.items() for b in factor.items())
                    parts = add(*({merge(a[0], b[0]): a[1] * b[1]} for a, b in pairs))
            terms += [self.term(*part) for part in parts.items()]
        return add(*terms)

    def rebuilt(self, total: Sum, change: Callable[[Sum, str], Sum], place: str = SUM) -> Sum:
        """Apply `change` to every sum, innermost first.

        It is also given the sum's place: the function that is called on it, DENOMINATOR, or SUM.
        """
        terms = []
        for product, coefficient in total.items():
            kept, changed = [], []
            for atom, power in product:
                head, old = self.atoms[atom][:2]
                inner = DENOMINATOR if head == SUM and power < 0 else str(head)
                new = tuple(self.rebuilt(argument, change, inner) for argument in old)
                if new == old:
                    kept.append((atom, power))
                else:
                    base = new[0] if head == SUM else self.call(str(head), *new)
                    changed.append(self.power(base, power))
            terms.append(functools.reduce(self.multiply, changed, {tuple(kept): coefficient}))
        return change(add(*terms), place)
