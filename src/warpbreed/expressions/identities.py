"""Identities that the normal form does not apply by itself, because they pay only sometimes.

Each replaces some terms of a sum with others. It saves a constant where a new term merges with, or
cancels, one of the rest. Where it nearly cancels one, there is a simpler formula nearby.
"""

import cmath
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from warpbreed.expressions.normal_form import (
    SUM,
    Algebra,
    Product,
    Sum,
    add,
    constant,
    denoise,
    is_constant,
    merge,
    raised,
    scaled,
)
from warpbreed.expressions.rationals import simple_cost

_MAX_DIVISOR_TERMS = 4
_MAX_LOG_SCALE = 60.0
_NEARLY_EQUAL = 0.1


class RewrittenSum(NamedTuple):
    """A sum, as the terms that an identity left alone and those that it brought in."""

    rest: Sum
    new: Sum

    def total(self, tolerance: float = 1e-11) -> Sum:
        """The sum, without the terms that cancel to within `tolerance`."""
        remainders = self.remainders()
        terms = add(self.rest, self.new).items()
        return {p: c for p, c in terms if remainders.get(p, 1.0) > tolerance}

    def remainders(self) -> dict[Product, float]:
        """For each term that is in both parts, the fraction of it that does not cancel."""
        pairs = ((p, self.rest[p], c) for p, c in self.new.items() if p in self.rest)
        return {p: abs(a + b) / max(abs(a), abs(b)) for p, a, b in pairs}


def replacements(algebra: Algebra, total: Sum) -> Iterator[RewrittenSum]:
    """Apply each identity that fits, but for completing the square."""
    algebraic = _divisions, _binomial_squares, _absolute_values, _hinges, _powers
    for identity in (*algebraic, _phase_shifts, _half_angles, _log_scales):
        yield from identity(algebra, total)


def completed_squares(algebra: Algebra, total: Sum) -> RewrittenSum | None:
    """a*u**2 + b*u = a*(u + b/(2*a))**2 - b**2/(4*a), for every u that appears so."""
    rest, new = dict(total), []
    for product in sorted(total):
        if len(product) == 1 and product in rest and (square := raised(product, 2)) in rest:
            a, b = rest.pop(square), rest.pop(product)
            shifted = add({product: 1.0}, constant(b / (2 * a)))
            new += [scaled(algebra.power(shifted, 2.0), a), constant(-b * b / (4 * a))]
    return RewrittenSum(rest, add(*new)) if new else None


def _without(total: Sum, *products: Product) -> Sum:
    return {p: c for p, c in total.items() if p not in products}


def _divisions(algebra: Algebra, total: Sum) -> Iterator[RewrittenSum]:
    """A step of polynomial division, by any term of a denominator: p/(p + q) = 1 - q/(p + q)."""
    for product, coefficient in total.items() if len(total) > 1 else ():
        for atom, power in product:
            head, arguments = algebra.atoms[atom][:2]
            if head != SUM or power != -1 or not 1 < len(arguments[0]) <= _MAX_DIVISOR_TERMS:
                continue
            for pivot, lead in arguments[0].items():
                if any(dict(product).get(a, 0.0) / e < 1 for a, e in pivot):
                    continue
                outside, factor = merge(product, raised(pivot, -1)), coefficient / lead
                whole = algebra.term(merge(outside, ((atom, 1.0),)), factor)
                if whole.keys() & total.keys():
                    others = _without(arguments[0], pivot).items()
                    parts = (algebra.term(merge(outside, p), -factor * c) for p, c in others)
                    yield RewrittenSum(_without(total, product), add(whole, *parts))


def _binomial_squares(algebra: Algebra, total: Sum) -> Iterator[RewrittenSum]:
    """a*u**2 + b*u*v = a*(u + k*v)**2 - a*k**2*v**2, where the last about cancels a term."""
    squares = [product for product in total if product and not any(e % 2 for _, e in product)]
    for first, second in itertools.combinations(sorted(squares), 2):
        u, v = raised(first, 0.5), raised(second, 0.5)
        if (cross := merge(u, v)) in total:
            a, k = total[first], total[cross] / (2 * total[first])
            if math.isclose(a * k * k, total[second], rel_tol=_NEARLY_EQUAL):
                square = algebra.power(add(algebra.term(u), algebra.term(v, k)), 2.0)
                new = add(scaled(square, a), {second: -a * k * k})
                yield RewrittenSum(_without(total, first, cross), new)


def _half_angles(algebra: Algebra, total: Sum) -> Iterator[RewrittenSum]:
    """cos(u) = 1 - 2*sin(u/2)**2 = 2*cos(u/2)**2 - 1, where the 1 cancels a term."""
    for product, coefficient in total.items():
        for atom, power in product:
            head, arguments = algebra.atoms[atom][:2]
            if head != "cos" or power != 1:
                continue
            outside = merge(product, ((atom, -1.0),))
            if not math.isclose(abs(total.get(outside, 0.0)), abs(coefficient)):
                continue
            name = "sin" if total[outside] * coefficient < 0 else "cos"
            if name in algebra.operators:
                square = algebra.power(algebra.call(name, scaled(arguments[0], 0.5)), 2.0)
                new = algebra.multiply(algebra.term(outside, 2 * total[outside]), square)
                yield RewrittenSum(_without(total, product, outside), new)


def _phase_shifts(algebra: Algebra, total: Sum) -> Iterator[RewrittenSum]:
    """Waves of one frequency add up to one wave: a*sin(u) + b*cos(u) = r*sin(u + phase)."""
    waves = []
    for product, coefficient in total.items():
        for atom, power in product:
            head, arguments = algebra.atoms[atom][:2]
            if head in ("sin", "cos") and power == 1:
                phase = arguments[0].get((), 0.0) + (math.pi / 2 if head == "cos" else 0.0)
                shape = merge(product, ((atom, -1.0),)), _without(arguments[0], ())
                waves.append((shape, product, coefficient * cmath.exp(1j * phase), str(head)))
    for (shape, first, a, name), (other, second, b, _) in itertools.combinations(waves, 2):
        if shape == other:
            phase = cmath.phase(a + b) - (math.pi / 2 if name == "cos" else 0.0)
            wave = algebra.call(name, add(shape[1], constant(phase)))
            new = algebra.multiply(algebra.term(shape[0], abs(a + b)), wave)
            yield RewrittenSum(_without(total, first, second), new)


def _log_scales(algebra: Algebra, total: Sum) -> Iterator[RewrittenSum]:
    """log(u) = log(s*u) - log(s), with an s that makes u's constant 1 or absorbs another term."""
    for product, coefficient in total.items():
        for atom, power in product:
            head, arguments = algebra.atoms[atom][:2]
            if head != "log" or power != 1:
                continue
            if (outside := merge(product, ((atom, -1.0),))) not in total:
                continue
            shifts = [total[outside] / coefficient]
            shifts += [-math.log(abs(arguments[0][()]))] if arguments[0].get(()) else []
            for shift in shifts:
                if 0 < abs(shift) < _MAX_LOG_SCALE:
                    inside = {p: tidy(c * math.exp(shift)) for p, c in arguments[0].items()}
                    (log,) = algebra.atom("log", inside)
                    new = {merge(outside, log): coefficient, outside: -coefficient * shift}
                    yield RewrittenSum(_without(total, product), new)


def _absolute_values(algebra: Algebra, total: Sum) -> Iterator[RewrittenSum]:
    """sqrt(u**2) = abs(u), and abs(c*u) = abs(c)*abs(u)."""
    for product, coefficient in total.items() if "abs" in algebra.operators else ():
        for atom, power in product:
            if (found := _inside_absolute_value(algebra, atom)) is not None:
                inside, factor = algebra.as_term(found[0])
                base = scaled(algebra.atom("abs", algebra.term(inside)), abs(factor))
                outside = algebra.term(merge(product, ((atom, -power),)), coefficient)
                new = algebra.multiply(outside, algebra.power(base, power * found[1]))
                if product not in new:
                    yield RewrittenSum(_without(total, product), new)


def _inside_absolute_value(algebra: Algebra, atom: int) -> tuple[Sum, float] | None:
    """The u and n for which an atom is abs(u)**n, if there are any."""
    head, arguments = algebra.atoms[atom][:2]
    if head == "abs":
        return arguments[0], 1.0
    if head == SUM and len(arguments[0]) == 1:
        ((product, coefficient),) = arguments[0].items()
        if coefficient == 1 and product and not any(e % 2 for _, e in product):
            return algebra.term(raised(product, 0.5)), 2.0
    return None


def _hinges(algebra: Algebra, total: Sum) -> Iterator[RewrittenSum]:
    """abs(a - b) = 2*max(a, b) - a - b = a + b - 2*min(a, b), for several ways to split a - b."""
    for product, coefficient in total.items():
        if len(product) != 1:
            continue
        ((atom, power),) = product
        head, arguments = algebra.atoms[atom][:2]
        if head in ("min", "max") and power == 1:
            difference = add(arguments[0], scaled(arguments[1], -1.0))
            smooth = scaled(add(*arguments), coefficient / 2)
            weight = coefficient / 2 if head == "max" else -coefficient / 2
        elif (found := _inside_absolute_value(algebra, atom)) and power * found[1] == 1:
            difference, smooth, weight = found[0], {}, coefficient
        else:
            continue
        if is_constant(difference):
            continue
        inside, factor = algebra.as_term(difference)
        difference, weight = algebra.term(inside), weight * abs(factor)
        if difference[min(filter(None, difference))] < 0:
            difference = scaled(difference, -1.0)
        rest = add(_without(total, product), smooth)
        if head in ("min", "max") and "abs" in algebra.operators:
            yield RewrittenSum(rest, scaled(algebra.atom("abs", difference), weight))
        positive = {p: c for p, c in difference.items() if c > 0}
        negative = {p: -c for p, c in difference.items() if c < 0}
        splits = [(positive, negative)] + [(difference, {})] * bool(negative)
        for (a, b), (name, sign) in itertools.product(splits, (("max", 1.0), ("min", -1.0))):
            if name in algebra.operators:
                new = add(scaled(algebra.atom(name, a, b), 2.0), scaled(add(a, b), -1.0))
                yield RewrittenSum(rest, scaled(new, sign * weight))


def _powers(algebra: Algebra, total: Sum) -> Iterator[RewrittenSum]:
    """Convert between a**b and exp(b*log(a)), for a measured base or a variable exponent."""
    for product, coefficient in total.items():
        for atom, power in product:
            head, arguments = algebra.atoms[atom][:2]
            new = None
            if head == "pow" and is_constant(arguments[0]) and "exp" in algebra.operators:
                if (base := arguments[0].get((), 0.0)) > 0 and simple_cost(base) is None:
                    new = algebra.call("exp", scaled(arguments[1], power * math.log(base)))
            elif head == "exp" and len(arguments[0]) == 1 and "pow" in algebra.operators:
                ((inside, factor),) = arguments[0].items()
                for log in inside:
                    if argument := algebra.argument((log,), "log"):
                        exponent = algebra.term(merge(inside, raised((log,), -1)), factor * power)
                        new = algebra.call("pow", argument, exponent)
            if new is not None:
                outside = algebra.term(merge(product, ((atom, -power),)), coefficient)
                yield RewrittenSum(_without(total, product), algebra.multiply(outside, new))


def tidy(number: float) -> float:
    """Undo the rounding errors of an identity, which cancellation can make larger than usual."""
    return denoise(number, 1e-11)
