"""The dictionary of terms that a search tries in each place of a sum.

An entry, or atom, is a multiplier times a factor. Multipliers are enumerated formulas. Factors are
functions of those, and a factor with free constants is a family of atoms on a grid of their values.
Both lists are in order of cost, and a pair is kept if the product of its two places is small.
"""

import bisect
import functools
import itertools
import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Formula
from warpbreed.expressions.tidying import tidy
from warpbreed.symbolic.library.terms import Term, terms_for
from warpbreed.symbolic.sums.enumeration import LARGEST, Enumeration
from warpbreed.symbolic.sums.terms import FUNCTIONS, freed, times

# What each shape adds to the cost of its argument. The letters are those of the textbook curves.
_SHAPES = {
    "A*exp(r*x)": 3.5,
    "A/(x + c)": 3.5,
    "A*x**p": 3.5,
    "A*sin(o*x)": 4.0,
    "A*cos(o*x)": 4.0,
    "A*log(x + c)": 4.5,
    "A*x/(x + c)": 4.5,
    "A*sqrt(x + c)": 4.5,
    "A/(u - x)": 5.5,
    "A*sqrt(u - x)": 5.5,
    "A*abs(x - m)": 5.5,
    "A/(exp(r*x) - 1)": 5.5,
    "A/sqrt(x + c)": 6.0,
    "A/sqrt(u - x)": 6.0,
    "A*log(u - x)": 6.0,
    "A*exp(-((x - m)/w)**2)": 6.0,
    "A/(1 + ((x - m)/w)**2)": 6.5,
    "A/(1 + exp(-r*(x - m)))": 6.5,
}
_PLAIN = {"A*x": 0.0, "A/x": 1.0}  # of a function, and of a sum
_MAX_COST = 20
_GAPS = np.geomspace(0.01, 5, 6)  # from the argument's range to a pole, in units of that range
_RATES, _CENTRES = np.linspace(0, 1, 6), (np.arange(14) + 0.5) / 14
_WIDTHS, _EXPONENTS = (
    np.array([0.07, 0.17, 0.35]),
    np.array([-6, -3, -1.6, -0.6, 0.3, 0.7, 1.4, 2.4, 3.6, 6]),
)
_ANGLES = 1.5 * np.arange(1, 17)  # the largest of a wave, to which its fit is most sensitive
_STEPS_IN_A_PAIR = {"m": 2, "r": 3}


class Factors(NamedTuple):
    """One family of factors, or several that have no constants."""

    cost: float
    shape: Term
    arguments: NDArray[np.intp]  # for each factor, its number in the enumeration
    constants: NDArray[np.float64]  # a row for each factor
    values: NDArray[np.float64]

    def formula(self, number: int, small: Enumeration) -> Formula:
        argument, constants = int(self.arguments[number]), self.constants[number].tolist()
        return tidy(self.shape.written(small.formula(argument), 1.0, list(map(freed, constants))))


class Dictionary:
    """Up to `count` atoms on a table's rows, the cheapest first. The first is the constant 1."""

    def __init__(
        self,
        features: NDArray[np.float64],
        operators: Collection[str],
        count: int,
        rng: np.random.Generator,
    ) -> None:
        listed = int(count / math.log(count) * 1.5)
        self.small = small = Enumeration(features, operators, listed * 3 // 2, rng)
        self._multipliers = np.flatnonzero(small.where(lambda form: form[0] not in ("+", "-")))
        self._formulas: dict[int, Formula] = {}
        self._factors: list[Factors] = []
        self._firsts, sizes, costs = [1], [1], [0.0]
        for each in factors_of(small, operators):
            if (room := listed - self._firsts[-1]) <= 0:
                break
            members = len(each.values) if each.shape.letters else min(len(each.values), room)
            self._factors.append(each._replace(values=each.values[:members]))
            self._firsts.append(self._firsts[-1] + members)
            sizes += [members] if each.shape.letters else [1] * members
            costs += [each.cost] * (len(sizes) - len(costs))
        self._pair(count, np.array(sizes), np.array(costs))
        ones, used = np.ones((1, len(features))), self._multipliers[: self.pairs[:, 0].max()]
        self.multipliers = np.concatenate([ones, small.values[used]])
        self.factors = np.concatenate([ones, *(each.values for each in self._factors)])

    def _pair(self, count: int, sizes: NDArray[Any], costs: NDArray[np.float64]) -> None:
        """Choose the pairs of a multiplier and a family, and list their members."""
        ends, limit = np.cumsum(sizes), float(count)
        while (
            reach := np.minimum(limit // ends, len(self._multipliers) + 1).astype(int)
        ) @ sizes > count:
            limit *= 0.97
        family = np.repeat(np.arange(len(sizes)), reach)
        multiplier = _places(reach)
        order = np.argsort((multiplier + 1) * ends[family], kind="stable")
        family, multiplier = family[order], multiplier[order]
        members = sizes[family]
        self.family_starts = np.cumsum(members) - members
        factor = np.repeat(ends[family] - members, members) + _places(members)
        self.pairs = np.column_stack([np.repeat(multiplier, members), factor]).astype(np.int32)
        multiplier_costs = np.append(0, self.small.costs[self._multipliers])
        both = multiplier_costs[multiplier] + costs[family] + (multiplier * family > 0)
        self.costs = np.repeat(both, members)

    def formula(self, atom: int) -> Formula:
        if atom not in self._formulas:
            self._formulas[atom] = self._written(atom)
        return self._formulas[atom]

    def _written(self, atom: int) -> Formula:
        multiplier, factor = self.pairs[atom].tolist()
        left = self.small.formula(int(self._multipliers[multiplier - 1])) if multiplier else (1.0,)
        if not factor:
            return left
        group = bisect.bisect(self._firsts, factor) - 1
        return times(left, self._factors[group].formula(factor - self._firsts[group], self.small))


def factors_of(small: Enumeration, operators: Collection[str]) -> Iterator[Factors]:
    """The factors in order of cost."""
    is_function = small.where(lambda form: form[0] in FUNCTIONS)
    is_sum = small.where(lambda form: form[0] in ("+", "-"))
    # A shape's own constants shift its argument, and it is seldom applied to a function.
    is_shifted = small.where(lambda form: form[0] in ("+", "-") and 1.0 in form)
    argument_costs = small.costs + (small.costs > 1) + 2 * is_function + 3 * is_shifted
    plain = list(zip(terms_for(operators, _PLAIN), (is_function, is_sum), strict=False))
    shapes, grids = (
        terms_for(operators, _SHAPES),
        functools.cache(lambda k: _grids(small.values[k])),
    )
    for cost in np.arange(2, _MAX_COST, 0.5).tolist():
        for shape, suits in plain:
            numbers = np.flatnonzero(suits & (small.costs + shape.nats == cost))
            values = shape.evaluate(small.values[numbers], [])
            yield Factors(cost, shape, numbers, np.empty((len(numbers), 0)), values)
        for shape in shapes:
            for number in np.flatnonzero(argument_costs + shape.nats == cost).tolist():
                if grid := grids(number):
                    constants = _points(shape, grid)
                    values = shape.evaluate(small.values[number], list(constants.T[:, :, None]))
                    if (usable := np.abs(values).max(axis=1) < LARGEST).any():
                        numbers = np.full(np.count_nonzero(usable), number)
                        yield Factors(cost, shape, numbers, constants[usable], values[usable])


def _places(counts: NDArray[Any]) -> NDArray[Any]:
    """0, 1, 2 and so on, up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _grids(x: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """For each letter, values that suit an argument, unless that has fewer than three itself."""
    if len(places := np.unique(x)) < 3:
        return {}
    low, high, span, sizes = places[0], places[-1], np.ptp(places), np.sort(np.abs(x[x != 0]))
    rates = (span / min(sizes[len(sizes) // 10], span / 12)) ** _RATES / span
    return {
        "c": _GAPS * span - low,
        "u": _GAPS * span + high,
        "r": np.concatenate([-rates, rates]),
        "m": places[(_CENTRES * len(places)).astype(int)],
        "w": _WIDTHS * span,
        "p": _EXPONENTS,
        "o": _ANGLES / sizes[-1],
    }


def _points(shape: Term, grids: dict[str, NDArray[np.float64]]) -> NDArray[np.float64]:
    """The shape's constants at each point of its grid, which is coarser for two."""
    steps = _STEPS_IN_A_PAIR if len(shape.letters) > 1 else {}
    axes = [grids[k][steps.get(k, 1) // 2 :: steps.get(k, 1)].tolist() for k in shape.letters]
    return np.array(list(itertools.product(*axes)))
