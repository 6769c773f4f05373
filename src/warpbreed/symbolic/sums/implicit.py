"""Formulas that become linear once a function is undone, or a denominator multiplied out.

A ratio u = N/D of polynomials is the linear relation N - u*D = 0, and u may be the target's square,
exponential or logarithm. A product of powers is a sum once logarithms are taken. Evolution and
single moves seldom reach these, since no part of one fits without the rest.
"""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpbreed.expressions.factoring import quotient
from warpbreed.expressions.formula import Column, Formula, evaluate, substitute_columns
from warpbreed.fitness.forward_selection import forward_select
from warpbreed.symbolic.library.terms import expressible
from warpbreed.symbolic.sums.enumeration import Enumeration
from warpbreed.symbolic.sums.fitter import Floats
from warpbreed.symbolic.sums.terms import added, freed, monomial, power, times

_MAX_DEGREE, _SPARE_ROWS = 10, 2
_MIN_DROP = 30.0  # a relation leaves this many times less of its column than any earlier one does
_STANDARD_ERRORS, _MAX_TERMS = 6.0, 16
_MAX_FACTORS, _NEAR = 8, 0.08


class Link(NamedTuple):
    """A function of the target that may be a ratio, and the way back from that ratio."""

    function: Callable[[Floats], Floats]
    inverse: Formula
    slope: Callable[[Floats], Floats] | None = None  # if a shift of the target can be undone
    has_denominator: bool = True  # without, a short table has room for a higher degree


_U = Column(0)
LINKS: tuple[Link, ...] = (
    Link(lambda z: z, (_U,)),
    Link(np.square, ("sqrt", "abs", _U), lambda z: 2 * z),
    Link(np.exp, ("log", "abs", _U)),
    Link(lambda z: np.log(np.abs(z)), ("exp", _U), np.reciprocal),
    Link(lambda z: np.sqrt(np.abs(z)), ("square", _U)),
    Link(lambda z: z, (_U,), has_denominator=False),
)


class Polynomials:
    """The first `count` monomials of some variables, each of which is a formula, on some rows."""

    def __init__(
        self, variables: Sequence[Formula], features: Floats, count: int, operators: Collection[str]
    ) -> None:
        self._variables, self._operators = variables, operators
        self._bases = np.array([evaluate(each, features) for each in variables])
        units = np.median(np.abs(self._bases), axis=1).clip(1e-100)
        self._powers = powers = _monomials(len(variables), count)
        scaled = self._bases / units[:, None]
        table = np.cumprod([np.ones_like(scaled), *[scaled] * powers.max()], axis=0)
        self._values = table[powers, np.arange(len(variables))].prod(axis=1)
        self._units = np.prod(units**powers, axis=1)

    def ratios(
        self, target: Floats, link: Link, uncertain: Sequence[Floats] | None
    ) -> Iterator[Formula]:
        """The target, through the ratio of the lowest degree that gives the link's values.

        It may be off by a constant and by multiples of the `uncertain` values, unless that is None.
        """
        has_abs = expressible(("abs",), self._operators)
        inverse = tuple(node for node in link.inverse if has_abs or node != "abs")
        linked, shifts = link.function(target), np.array([np.ones(len(target)), *(uncertain or ())])
        slopes = shifts[:0] if uncertain is None or not link.slope else shifts * link.slope(target)
        unit = float(np.median(np.abs(linked))) or 1.0
        both = np.stack([self._values, self._values * linked / unit], axis=1).reshape(
            -1, len(target)
        )
        used = np.arange(len(both))
        used = used[link.has_denominator | (used % 2 == 0) | (used == 1)]
        used = used[: max(len(target) - len(slopes) - _SPARE_ROWS, 0)]
        if len(used) < 3 or not expressible(("/", *inverse), self._operators):
            return
        if (weights := _first_relation(both[used], slopes / unit)) is None:
            return
        changes, relation = weights[: len(slopes)], np.zeros(len(both))
        relation[used] = weights[len(slopes) :]
        above, below = -relation[::2] * unit / self._units, relation[1::2] / self._units
        if changes.any() and below[0]:
            yield from self.ratios(target + changes @ shifts / below[0], link, None)
        elif above.any() and below.any():
            yield from self._undone(self._ratio(above, below), inverse, target)

    def _ratio(self, above: Floats, below: Floats) -> Formula:
        def terms(coefficients: Floats, divisor: Any) -> Formula:
            parts = (
                monomial(self._variables, each - divisor)
                for each in self._powers[coefficients != 0]
            )
            return added(
                map(_scaled, (coefficients[coefficients != 0] / below[first]).tolist(), parts)
            )

        first, *others = np.flatnonzero(below)
        if others:
            return ("/", *terms(above, 0), *terms(below, 0))
        return terms(above, self._powers[first])

    def _undone(self, ratio: Formula, inverse: Formula, target: Floats) -> Iterator[Formula]:
        yield substitute_columns(inverse, [ratio])
        if inverse[0] != "sqrt" or not np.ptp(np.sign(target)):
            return
        # A square has lost the sign, which may be that of a factor.
        for variable, values in zip(self._variables, self._bases, strict=True):
            for outside, inside in (("*", "/"), ("/", "*")) * (
                not np.ptp(np.sign(target * values))
            ):
                root = substitute_columns(inverse, [(inside, *ratio, "square", *variable)])
                yield (outside, *root, *variable)


@functools.cache
def _monomials(variables: int, count: int) -> Any:
    """The variables' exponents in each, by degree. A power of just one counts for less."""
    degrees = range(_MAX_DEGREE + 1)
    every = (
        p for d in degrees for p in itertools.combinations_with_replacement(range(variables), d)
    )
    powers = ((k,) * degree for degree in degrees for k in range(variables))
    chosen = {*itertools.islice(every, count), *powers}
    ordered = sorted(chosen, key=lambda p: (len(p) * (0.6 if len(set(p)) == 1 else 1), p))[:count]
    return np.array([[p.count(k) for k in range(variables)] for p in ordered])


def _first_relation(columns: Floats, uncertain: Floats) -> Floats | None:
    """Weights of the columns that add up to 0, up to the first that the earlier ones explain."""
    matrix = np.concatenate([uncertain, columns]) / np.linalg.norm(columns, axis=0)
    norms = np.linalg.norm(matrix, axis=1)
    if not np.all((norms > 0) & (norms < math.inf)):
        return None
    triangle: Any = np.linalg.qr((matrix / norms[:, None]).T, "r")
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


def _scaled(coefficient: float, term: Formula) -> Formula:
    if abs(abs(coefficient) - 1) < 1e-9:
        return term if coefficient > 0 else ("neg", *term)
    return times((freed(coefficient),), term)


def products(
    target: Floats, small: Enumeration, count: int, operators: Collection[str]
) -> Iterator[Formula]:
    """Products of more and more powers and exponentials, of `count` small formulas each."""
    is_product = small.where(
        lambda form: form[0] in ("*", "/", "square", "sqrt", "pow", "exp", "abs")
    )
    bases = np.flatnonzero(~is_product)[:count]
    exponents = np.flatnonzero(small.where(lambda form: form[0] not in ("+", "-", "log")))[:count]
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
    for length in dict.fromkeys([len(chosen), *range(1, min(len(chosen), _MAX_FACTORS) + 1)]):
        design = np.vstack([ones, columns[chosen[:length]]])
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
    return power(base, exponent)
