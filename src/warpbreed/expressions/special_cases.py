"""Proposes formulas with one constant fewer, which setting a constant to 0 or 1 would not reach.

An identity may nearly cancel a term, as in a - b/(x + c) with b close to a*c. A coefficient may
nearly cancel one under a root. Or two constants that play the same part may be nearly equal.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpbreed.expressions.conventional_form import conventional_forms
from warpbreed.expressions.formula import Column, Formula, arguments_of
from warpbreed.expressions.identities import completed_squares, replacements
from warpbreed.expressions.normal_form import SUM, Algebra, Product, Sum, merge, raised, scaled
from warpbreed.expressions.rationals import distinct_constants, simple_cost

_MAX_DISTANCE = 0.2  # the relative change of a constant
_MAX_ERROR = 0.4  # that of the formula's values, before the other constants make up for it
_MAX_CASES, _MAX_TRIES, _MAX_PROPOSALS = 5, 8, 12
_MAX_TERMS = 12
_ARITHMETIC = ("+", "-", "*", "/", "neg", "pow", "square")


class _Change(NamedTuple):
    """The replacement of one sum, wherever it is."""

    old: Sum
    new: Sum

    def apply(self, total: Sum, place: str) -> Sum:
        return self.new if total == self.old else total


def special_cases(algebra: Algebra, formula: Formula, max_size: int) -> Iterator[Formula]:
    """Yield a few special cases of a formula in conventional form, the nearest first."""
    total, changes = algebra.from_formula(formula), list[_Change]()

    def propose(part: Sum, place: str) -> Sum:
        changes.extend(_changes(algebra, part))
        return part

    algebra.rebuilt(total, propose)
    cases = [(algebra.rebuilt(total, change.apply), formula) for change in changes[:_MAX_PROPOSALS]]
    ties = itertools.islice(_ties(formula), _MAX_PROPOSALS)
    cases += [(algebra.from_formula(tied), tied) for tied in ties]
    values = algebra.values(total)
    errors = [np.linalg.norm(algebra.values(case) - values) for case, _ in cases]
    near = [i for i, error in enumerate(errors) if error <= _MAX_ERROR * np.linalg.norm(values)]
    count, seen = len(distinct_constants(formula)), set()
    for i in sorted(near, key=errors.__getitem__)[:_MAX_TRIES]:
        case, written = cases[i]
        forms = itertools.chain(conventional_forms(algebra, case, written, max_size), [written])
        form = next((form for form in forms if len(distinct_constants(form)) < count), None)
        if form is not None and (shape := _shape(form)) not in seen:
            seen.add(shape)
            yield form
            if len(seen) == _MAX_CASES:
                return


def _shape(formula: Formula) -> tuple[object, ...]:
    """What is left of a formula's identity once it is refitted."""
    sizes = [abs(node) if isinstance(node, float) else node for node in formula]
    return tuple(f"#{sizes.index(n)}" if isinstance(n, float) and n != 1 else n for n in sizes)


def _changes(algebra: Algebra, total: Sum) -> Iterator[_Change]:
    """Ways to drop a term of a sum that nearly cancels, or to give two terms one coefficient."""
    if len(total) > _MAX_TERMS:
        return
    flat = algebra.expanded(total)
    for start in [total, flat] if flat != total and len(flat) <= _MAX_TERMS else [total]:
        squares = completed_squares(algebra, start)
        for each in filter(None, (*replacements(algebra, start), squares)):
            for product, remainder in each.remainders().items():
                if remainder <= _MAX_DISTANCE and product in (exact := each.total()):
                    yield _Change(total, {p: c for p, c in exact.items() if p != product})
    for product, coefficient in total.items():
        for term in _absorbed(algebra, product, coefficient):
            yield _Change(total, {p: c for p, c in total.items() if p != product} | term)
    for (first, a), (second, b) in itertools.combinations(total.items(), 2):
        if _are_close(a, b) and not _differ_in_units(algebra, first, second):
            mean = _common_size(a, b)
            tied = {first: math.copysign(mean, a), second: math.copysign(mean, b)}
            yield _Change(total, total | tied)


def _absorbed(algebra: Algebra, product: Product, coefficient: float) -> Iterator[Sum]:
    """A term with its coefficient moved under a root, where that brings another close to 1."""
    for atom, power in product:
        head, arguments = algebra.atoms[atom][:2]
        if head != SUM or not power % 1 or abs(coefficient) == 1:
            continue
        inside = scaled(arguments[0], abs(coefficient) ** (1 / power))
        rest = {merge(product, ((atom, -power),)): math.copysign(1.0, coefficient)}
        for part, factor in inside.items():
            if abs(abs(factor) - 1) <= _MAX_DISTANCE:
                root = algebra.power(inside | {part: math.copysign(1.0, factor)}, power)
                yield algebra.multiply(rest, root)


def _differ_in_units(algebra: Algebra, first: Product, second: Product) -> bool:
    """Whether two terms differ by one column or bracket. Then equal coefficients are chance."""
    heads = [algebra.atoms[atom].head for atom, _ in merge(first, raised(second, -1))]
    return len(heads) == 1 and (heads[0] == SUM or isinstance(heads[0], Column))


def _ties(formula: Formula) -> Iterator[Formula]:
    """Give one value to two constants with the same role, such as two widths or two exponents."""
    roles = {(abs(c), role) for c, role in _roles(formula)}
    for (a, role), (b, other) in itertools.combinations(sorted(roles), 2):
        if role == other and _are_close(a, b):
            mean = _common_size(a, b)
            yield tuple(
                math.copysign(mean, n) if isinstance(n, float) and abs(n) in (a, b) else n
                for n in formula
            )


def _roles(formula: Formula, function: str = "") -> Iterator[tuple[float, str]]:
    """Yield each constant with its role. Those of different roles are equal only by chance."""
    if not isinstance(operator := formula[0], str):
        return
    if operator not in _ARITHMETIC:
        function = "sin" if operator == "cos" else operator
    arguments = arguments_of(formula)
    for i, argument in enumerate(arguments):
        if not isinstance(number := argument[0], float):
            yield from _roles(argument, function)
            continue
        other = " ".join(node for node in arguments[i - 1] if isinstance(node, str))
        other = other.replace("-", "+").replace("cos", "sin")
        if operator in ("+", "-"):
            yield number, f"term beside {other}"
        elif operator in ("*", "/"):
            is_divisor = operator == "/" and i == 1
            yield number, f"{'divisor' if is_divisor else 'factor'} of {other} in {function}"
        else:
            yield number, f"argument {i} of {operator}"


def _are_close(a: float, b: float) -> bool:
    small, large = sorted((abs(a), abs(b)))
    return (1 - _MAX_DISTANCE) * large <= small < large and 1 not in (small, large)


def _common_size(a: float, b: float) -> float:
    """A simple one of the two, or else the geometric mean: that of 1.99 and 2.01 is no exact 2."""
    simple = (abs(number) for number in (a, b) if simple_cost(number) is not None)
    return next(simple, math.sqrt(abs(a)) * math.sqrt(abs(b)))
