"""The prior over the forms of formulas: what it costs, in nats, to name one.

Each node has a cost, as in Guimerà et al. (2020), and as in Bartlett, Desmond and Ferreira (2023)
that depends on what the node stands within.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import (
    Column,
    Formula,
    arguments_of,
    arity,
    columns_of,
    evaluate,
    exponent_indexes,
    operator_named,
)
from warpbreed.expressions.rationals import simple_cost
from warpbreed.expressions.simplify import MAX_SIMPLIFIED_NODES
from warpbreed.symbolic.scoring.base import NESTED_NATS, WAVES, is_transcendental

_NODE_NATS = 1.5  # for each unit of an operator's cost
_OPERATOR_NATS = {"*": 1.2, "neg": 0.3, "square": 2.0, "pow": 2.0, "sqrt": 2.5, "exp": 2.5}
_COLUMN_NATS, _CONSTANT_NATS, _EXPONENT_NATS = 1.0, 1.0, 1.0
# A coefficient depends on the units, so it is seldom exactly 1 or another simple number.
_NO_COEFFICIENT_NATS, _SIMPLE_COEFFICIENT_NATS = 3.0, 3.5
_RATIO_NATS = 1.5  # less within a law of several columns, where a number often has no unit
_HALF_INTEGER_SHARE = 0.6  # of its usual cost: most exponents in physics are such
_WAVE_NATS, _UNSEEN_WAVE_NATS, _STEADY_NATS_PER_ROW = 1.0, 5.0, 0.3
_ROWS_PER_PERIOD, _FEW_ROWS = 2, 500
# No search tries enough formulas to fit noise with a form that costs more than this. So where no
# formula is the law, and the aim is to predict, further nodes cost only this share.
_FULL_COST_NATS, _APPROXIMATION_SHARE = 20.0, 0.5
# A label holds less than a nat, so few formulas would be worth the full cost.
_CLASS_SHARE, _CLASS_COLUMN_SHARE = 0.4, 0.8


def simple_nats(number: float, is_exponent: bool) -> float:
    """What it costs to say that a constant is exactly this simple number."""
    cost = simple_cost(number) or 0.0
    if not is_exponent:
        return cost + _SIMPLE_COEFFICIENT_NATS
    return _EXPONENT_NATS + cost * (1.0 if 2 * number % 1 else _HALF_INTEGER_SHARE)


def coefficient_indexes(formula: Formula) -> list[list[int]]:
    """For each term of the outermost sum, the indexes of the numbers that are its own factors."""
    terms: list[list[int]] = []
    places: list[list[int] | bool] = [True]  # of the coming nodes: a sum, a term, or neither
    for i, node in enumerate(formula):
        place = places.pop()
        if place is True and node not in ("+", "-", "neg"):
            terms.append(place := [])
        if isinstance(place, list) and isinstance(node, float):
            place.append(i)
        is_linear = place is True or node in ("*", "/", "neg")
        places += [place if is_linear else False] * arity(node)
    return terms


class FormPrior(NamedTuple):
    """Prices the forms of the formulas for one table."""

    features: NDArray[Any]  # some rows, on which a wave shows or does not
    costs: Mapping[str, int]  # the user's, of the operators
    columns: float  # how many there are to choose from
    is_curve: bool = False  # whether the first column orders the rows as all others do
    is_approximation: bool = False
    is_classifier: bool = False

    def nats(self, formula: Formula, sees_waves: bool = True) -> float:
        """Without `sees_waves` the rows are not looked at, so a formula may be in any units."""
        used, exponents = len(columns_of(formula)), set(exponent_indexes(formula))
        nats = _nesting_nats(formula)
        nats += _WAVE_NATS * sum(node in WAVES for node in formula)
        nats += self.unseen_wave_nats(formula) if sees_waves else 0.0
        outer = {i for term in coefficient_indexes(formula) for i in term}
        for i, node in enumerate(formula):
            if isinstance(node, str):
                nats += _OPERATOR_NATS.get(node, _NODE_NATS * operator_named(node).cost)
            elif isinstance(node, Column):
                nats += _COLUMN_NATS + math.log(used)
            elif simple_cost(node) is None:
                nats += _CONSTANT_NATS
            else:  # a 1, as in 1 + x, stands for a constant that would be redundant
                nats += _CONSTANT_NATS if abs(node) == 1 else simple_nats(node, i in exponents)
                is_ratio = not (self.is_curve or abs(node) == 1 or i in outer or i in exponents)
                nats -= _RATIO_NATS * is_ratio
        nats += _NO_COEFFICIENT_NATS * all(formula[i] in (1.0, -1.0) for i in outer)
        if self.is_approximation and nats > _FULL_COST_NATS:
            nats -= (1 - _APPROXIMATION_SHARE) * (nats - _FULL_COST_NATS)
        if self.is_classifier:
            return _CLASS_SHARE * nats + _CLASS_COLUMN_SHARE * self.surcharge(formula)
        return nats + self.surcharge(formula)

    def surcharge(self, formula: Formula) -> float:
        """What the choice of its columns adds to any form, and the user's costs of operators."""
        used = len(columns_of(formula))
        choices = sum(math.log(max(self.columns - k, k + 1) / (k + 1)) for k in range(used))
        usual = {node: operator_named(node).cost for node in formula if isinstance(node, str)}
        extra = {name: self.costs.get(name, cost) - cost for name, cost in usual.items()}
        return choices + _NODE_NATS * sum(extra[node] for node in formula if isinstance(node, str))

    def unseen_wave_nats(self, formula: Formula) -> float:
        """The cost of each sine of which the rows show less than a period, or too few points.

        A bare column is taken for an angle. In a curve that only rises or only falls, a sine must
        explain a good share of the error.
        """
        nats, waves = 0.0, [i for i, node in enumerate(formula) if node in WAVES]
        if len(formula) > MAX_SIMPLIFIED_NODES:  # the time would grow with the square of its length
            return _UNSEEN_WAVE_NATS * len(waves)
        for i in waves:
            (angle,) = arguments_of(formula[i:])
            angles = np.unique(evaluate(angle, self.features))
            periods = (angles[-1] - angles[0]) / (2 * math.pi)
            is_angle = len(angle) == 1 and periods <= 2
            is_seen = 1 <= periods <= len(angles) / _ROWS_PER_PERIOD
            nats += 0.0 if is_angle or is_seen else _UNSEEN_WAVE_NATS
        if waves and self.is_curve:
            steps = np.diff(evaluate(formula, self.features[np.argsort(self.features[:, 0])]))
            is_steady = np.all(steps >= 0) or np.all(steps <= 0)
            nats += _STEADY_NATS_PER_ROW * min(len(steps), _FEW_ROWS) * is_steady
        return float(nats)


def _nesting_nats(formula: Formula) -> float:
    """The cost of functions within functions, which is twice as high if either is a wave."""
    nats, outer = 0.0, [""]  # for each coming node, the function that it stands within
    for node in formula:
        within = outer.pop()
        if isinstance(node, str) and is_transcendental(node):
            nats += NESTED_NATS * bool(within) * (1 + (node in WAVES or within in WAVES))
            within = node
        outer += [within] * arity(node)
    return nats
