"""The dictionary of terms that a search tries in each place of a sum.

An entry, or atom, is a multiplier times a factor. Multipliers are enumerated formulas. Factors are
functions of those, and a factor with free constants is a family of atoms on a grid of their values.
Both lists are in order of cost, and a pair is kept if the product of its two places is small.
"""

import bisect
import itertools
import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Formula
from warpbreed.expressions.tidying import tidy
from warpbreed.symbolic.library.terms import Term, grids_for, terms_for
from warpbreed.symbolic.sums.enumeration import Enumeration
from warpbreed.symbolic.sums.terms import FUNCTIONS, freed, times

# What each shape adds to the cost of its argument. The letters are those of the textbook curves.
_SHAPES = {
    "A*exp(r*x)": 2.5,
    "A/(x + c)": 2.5,
    "A*x**p": 2.5,
    "A*sin(o*x)": 3.0,
    "A*cos(o*x)": 3.0,
    "A*log(x + c)": 3.5,
    "A*x/(x + c)": 3.5,
    "A*sqrt(x + c)": 3.5,
    "A/(u - x)": 4.5,
    "A*sqrt(u - x)": 4.5,
    "A*abs(x - m)": 4.5,
    "A/(exp(r*x) - 1)": 4.5,
    "A/sqrt(x + c)": 5.0,
    "A/sqrt(u - x)": 5.0,
    "A*log(u - x)": 5.0,
    "A*exp(-((x - m)/w)**2)": 5.0,
    "A/(1 + ((x - m)/w)**2)": 5.5,
    "A/(1 + exp(-r*(x - m)))": 5.5,
}
_ALONE, _IN_A_PAIR = 12, {"m": 6, "w": 3, "r": 4}  # the most values that are tried for a constant
_GAPS, _FREQUENCIES = 6, 16


class _Family(NamedTuple):
    first: int
    argument: int
    shape: Term | None  # None for the argument itself
    constants: NDArray[np.float64]  # a row for each member


class Dictionary:
    """About `count` atoms on a table's rows, the cheapest first."""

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
        ones = np.ones((1, len(features)))
        self.multipliers = np.concatenate([ones, small.values[self._multipliers]])
        self._formulas: dict[int, Formula] = {}
        self._families: list[_Family] = []
        rows, costs, total = [ones], [0.0], 1
        for cost, family, values in self._factors(operators):
            if total >= listed:
                break
            self._families.append(family._replace(first=total))
            rows.append(values)
            costs.append(cost)
            total += len(values)
        self.factors, self._firsts = np.concatenate(rows), [each.first for each in self._families]
        self._pair(count, np.array([len(each) for each in rows]), np.array(costs))

    def _factors(self, operators: Collection[str]) -> Iterator[tuple[float, _Family, Any]]:
        """The families in order of cost, each with its members' values."""
        small, shapes = self.small, terms_for(operators, _SHAPES)
        is_function = small.where(lambda form: form[0] in FUNCTIONS)
        is_argument = ~is_function
        is_sum, grids = small.where(lambda form: form[0] in ("+", "-")), {}
        is_shifted = small.where(lambda form: form[0] in ("+", "-") and 1.0 in form)
        for cost in np.arange(2, 20, 0.5).tolist():
            for number in np.flatnonzero(is_function & (small.costs == cost)).tolist():
                yield cost, _Family(0, number, None, np.empty((1, 0))), small.values[[number]]
            for shape in shapes:
                wanted = (
                    small.costs + shape.nats + 2 * ~is_argument + (small.costs > 1) + is_shifted * 3
                    == cost - 1
                )
                for number in np.flatnonzero(wanted).tolist():
                    x = small.values[number]
                    if number not in grids:
                        grids[number] = grids_for(x) if len(np.unique(x)) > 2 else None
                    if grids[number]:
                        constants = _grid(shape, grids[number], x)
                        values = shape.evaluate(x, list(constants.T[:, :, None]))
                        if (usable := np.abs(values).max(axis=1) < 1e60).any():
                            yield cost, _Family(0, number, shape, constants[usable]), values[usable]
            if "/" in operators:
                for number in np.flatnonzero(is_sum & (small.costs + 1 == cost)).tolist():
                    yield (
                        cost,
                        _Family(0, number, _RECIPROCAL, np.empty((1, 0))),
                        1 / small.values[[number]],
                    )

    def _pair(self, count: int, sizes: NDArray[Any], costs: NDArray[np.float64]) -> None:
        """Choose the pairs of a multiplier and a family, and list their members."""
        ends, limit = np.cumsum(sizes), float(count)
        while (
            reach := np.minimum(limit // ends, len(self.multipliers)).astype(int)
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
        self.multipliers = self.multipliers[: reach[0]]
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
        first, argument, shape, constants = self._families[bisect.bisect(self._firsts, factor) - 1]
        right = self.small.formula(argument)
        if shape is not None:
            right = tidy(
                shape.written(right, 1.0, list(map(freed, constants[factor - first].tolist())))
            )
        return times(left, right)


(_RECIPROCAL,) = terms_for("/", {"A/x": 1.0})


def _places(counts: NDArray[Any]) -> NDArray[Any]:
    """0, 1, 2 and so on, up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _grid(shape: Term, grids: dict[str, Any], x: NDArray[np.float64]) -> NDArray[np.float64]:
    axes = []
    for letter in shape.letters:
        values = grids[letter].constant(grids[letter].values)
        most = _IN_A_PAIR[letter] if len(shape.letters) > 1 else _GAPS if letter in "cu" else _ALONE
        if letter == "o":  # a wave with a fixed phase is as sensitive as its largest angle
            values, most = 1.5 * np.arange(1, _FREQUENCIES + 1) / np.abs(x).max(), _FREQUENCIES
        elif letter == "r":
            sizes = np.abs(x[x != 0])
            rates = np.geomspace(
                1 / np.ptp(x), 1 / min(np.quantile(sizes, 0.1), np.ptp(x) / 12), most // 2
            )
            values = np.concatenate([-rates, rates])
        elif letter == "w":
            values = np.ptp(x) * np.array([0.07, 0.17, 0.4])
        places = (np.arange(min(most, len(values))) + 0.5) * max(len(values) / most, 1)
        axes.append(values[places.astype(int)])
    return np.array(list(itertools.product(*axes)))
