"""Formulas that become linear once a function is undone, or a denominator multiplied out.

A ratio u = N/D of polynomials is the linear relation N - u*D = 0, and u may be the target's square,
exponential or logarithm. A product of powers is a sum once logarithms are taken. Evolution and
single moves seldom reach these, since no part of one fits without the rest.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from warpbreed.expressions.factoring import quotient
from warpbreed.expressions.formula import Formula, evaluate, substitute_columns
from warpbreed.expressions.parsing import parse_formula
from warpbreed.fitness.forward_selection import forward_select
from warpbreed.symbolic.library.terms import expressible
from warpbreed.symbolic.sums.enumeration import Enumeration
from warpbreed.symbolic.sums.fitter import Floats
from warpbreed.symbolic.sums.terms import added, freed, times

_MAX_MONOMIALS, _MAX_DEGREE, _SPARE_ROWS = 130, 10, 2
_MIN_DROP = 30.0  # a relation leaves this many times less of its column than any earlier one does
_STANDARD_ERRORS, _MAX_TERMS = 6.0, 16
_LOGGED, _MAX_FACTORS, _NEAR = 400, 8, 0.08


class Link(NamedTuple):
    """A function of the target that may be a ratio, and the way back from that ratio."""

    function: Callable[[Floats], Floats]
    inverse: str
    slope: Callable[[Floats], Floats] | None = None  # if a shift of the target can be undone


LINKS = (
    Link(lambda z: z, "u"),
    Link(np.square, "sqrt(abs(u))", lambda z: 2 * z),
    Link(np.exp, "log(abs(u))"),
    Link(lambda z: np.log(np.abs(z)), "exp(u)", np.reciprocal),
    Link(lambda z: np.sqrt(np.abs(z)), "u**2"),
)


def ratio(
    target: Floats,
    link: Link,
    variables: Sequence[Formula],
    features: Floats,
    uncertain: Sequence[Floats] | None,
    operators: Collection[str],
) -> Iterator[Formula]:
    """The ratio of polynomials in `variables` of the lowest degree that gives the link's values.

    The target may be off by a constant and by multiples of the `uncertain` values, unless None.
    """
    inverse = parse_formula("A link", link.inverse, ["u"])
    if not expressible(inverse, operators):
        inverse = tuple(node for node in inverse if node != "abs")
    bases, linked = (
        np.array([evaluate(each, features) for each in variables]),
        link.function(target),
    )
    units = np.median(np.abs(bases), axis=1).clip(1e-100)
    shifts = np.array([np.ones(len(target)), *(uncertain or ())])
    slopes = shifts[:0] if uncertain is None or not link.slope else shifts * link.slope(target)
    count = min(_MAX_MONOMIALS, (len(target) - len(slopes) - _SPARE_ROWS) // 2)
    powers = _monomials(len(variables), count)
    monomials = np.array([np.prod(bases[list(p)] / units[list(p), None], axis=0) for p in powers])
    if count < 2 or not expressible(("/", *inverse), operators):
        return
    unit = float(np.median(np.abs(linked))) or 1.0
    both = np.stack([monomials, monomials * linked / unit], axis=1).reshape(-1, len(target))
    relation = _first_relation(both, slopes / unit)
    if relation is None:
        return
    changes, relation = relation[: len(slopes)], relation[len(slopes) :]
    if changes.any() and relation[1]:
        shifted = target + changes @ shifts / relation[1]
        yield from ratio(shifted, link, variables, features, None, operators)
        return
    sizes = np.array([np.prod(units[list(p)]) for p in powers])
    above, below = -relation[::2] * unit / sizes, relation[1::2] / sizes
    if not (above.any() and below.any()):
        return
    pivot = below[np.flatnonzero(below)[0]]
    terms = [
        quotient([_power(variables[k], float(p.count(k)), True) for k in sorted(set(p))], [])
        for p in powers
    ]
    formula = ("/", *_polynomial(above / pivot, terms), *_polynomial(below / pivot, terms))
    if np.count_nonzero(below) == 1:  # then the terms are simpler apart
        divisor = terms[np.flatnonzero(below)[0]]
        formula = _polynomial(above / pivot, [_over(term, divisor) for term in terms])
    yield (formula := substitute_columns(inverse, [formula]))
    # A square has lost the sign, which may be that of a factor.
    for variable, values in zip(variables, bases, strict=True) if inverse[0] == "sqrt" else ():
        if np.ptp(np.sign(target)) and not np.ptp(np.sign(target * values)):
            for outside, inside in (("*", "/"), ("/", "*")):
                root = substitute_columns(
                    inverse, [(inside, *formula[len(inverse) - 1 :], "square", *variable)]
                )
                yield (outside, *root, *variable)


def _over(term: Formula, divisor: Formula) -> Formula:
    return term if divisor == (1.0,) else (1.0,) if term == divisor else ("/", *term, *divisor)


def _monomials(variables: int, count: int) -> list[tuple[int, ...]]:
    """Products of the variables by degree, in which a power of just one counts for less."""
    degrees = range(_MAX_DEGREE + 1)
    every = (
        p for d in degrees for p in itertools.combinations_with_replacement(range(variables), d)
    )
    powers = ((k,) * degree for degree in degrees for k in range(variables))
    chosen = {*itertools.islice(every, count), *powers}
    return sorted(chosen, key=lambda p: (len(p) * (0.6 if len(set(p)) == 1 else 1), p))[:count]


def _first_relation(columns: Floats, uncertain: Floats) -> Floats | None:
    """Weights of the columns that add up to 0, for the first column that the earlier ones explain."""
    matrix = np.concatenate([uncertain, columns]) / np.linalg.norm(columns, axis=0)
    norms = np.linalg.norm(matrix, axis=1)
    if not np.all((norms > 0) & (norms < math.inf)):
        return None
    triangle = np.linalg.qr((matrix / norms[:, None]).T, "r")
    left = np.abs(triangle.diagonal()).clip(1e-16)
    drops = np.minimum.accumulate(left)[:-1] / left[1:]
    if drops.max() < _MIN_DROP or (last := int(drops.argmax()) + 1) <= len(uncertain):
        return None
    inverse = np.linalg.inv(triangle[:last, :last] + np.diag(np.full(last, 1e-17)))
    weights = np.append(-inverse @ triangle[:last, last], 1.0)
    noise = max(left[last] / math.sqrt(max(columns.shape[1] - last, 1)), 1e-15)
    weights[:-1] *= np.abs(weights[:-1]) > _STANDARD_ERRORS * noise * np.linalg.norm(
        inverse, axis=1
    )
    relation = np.zeros(len(matrix))
    relation[: last + 1] = weights / norms[: last + 1]
    return relation if np.count_nonzero(relation) <= _MAX_TERMS else None


def _polynomial(coefficients: Floats, terms: Sequence[Formula]) -> Formula:
    def written(coefficient: float, term: Formula) -> Formula:
        if abs(abs(coefficient) - 1) < 1e-9:
            return term if coefficient > 0 else ("neg", *term)
        return times((freed(coefficient),), term)

    return added(
        written(c, term) for c, term in zip(coefficients.tolist(), terms, strict=True) if c
    )


def products(target: Floats, small: Enumeration, operators: Collection[str]) -> Iterator[Formula]:
    """Products of more and more powers and exponentials of small formulas, on the same rows."""
    is_product = small.where(
        lambda form: form[0] in ("*", "/", "square", "sqrt", "pow", "exp", "abs")
    )
    bases = np.flatnonzero(~is_product)[:_LOGGED]
    exponents = np.flatnonzero(small.where(lambda form: form[0] not in ("+", "-", "log")))[:_LOGGED]
    exponents = exponents if "exp" in operators else exponents[:0]
    rows = target != 0
    if np.count_nonzero(rows) < 2 * _MAX_FACTORS:
        return
    columns = np.concatenate([np.log(np.abs(small.values[bases])), small.values[exponents]])[
        :, rows
    ]
    columns[~np.isfinite(columns).all(axis=1)] = 0
    ones, logs = np.ones(len(columns.T)), np.log(np.abs(target[rows]))
    chosen = forward_select(columns.T, ones, logs, min(3 * _MAX_FACTORS, len(logs) // 2))
    for count in dict.fromkeys([len(chosen), *range(1, min(len(chosen), _MAX_FACTORS) + 1)]):
        design = np.vstack([ones, columns[chosen[:count]]])
        spreads = design[1:].std(axis=1)
        design[1:] /= spreads[:, None]
        effects = np.linalg.lstsq(design.T, logs, rcond=None)[0][1:]
        above, below, exponent = list[Formula](), list[Formula](), list[Formula]()
        for k, effect, spread in zip(chosen, effects.tolist(), spreads.tolist(), strict=False):
            if abs(effect) < 1e-6:
                continue
            if k >= len(bases):
                exponent.append(
                    times((freed(effect / spread),), small.formula(int(exponents[k - len(bases)])))
                )
            else:
                base, is_positive = small.formula(int(bases[k])), small.values[bases[k]].min() > 0
                (above if effect > 0 else below).append(
                    _power(base, abs(effect / spread), is_positive)
                )
        formula = quotient(above + [("exp", *added(exponent))] * bool(exponent), below)
        if len(above + below + exponent) <= _MAX_FACTORS and expressible(formula, operators):
            yield formula


def _power(base: Formula, exponent: float, is_positive: bool) -> Formula:
    simple = round(2 * exponent) / 2
    exponent = simple if simple and abs(exponent - simple) < _NEAR else freed(exponent)
    base = base if is_positive or exponent.is_integer() else ("abs", *base)
    named: dict[float, Formula] = {0.5: ("sqrt", *base), 1: base, 2: ("square", *base)}
    return named.get(exponent, ("pow", *base, exponent))
