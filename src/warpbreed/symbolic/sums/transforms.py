"""Transforms of the target that undo a root or a logarithm, to search for the sum within it.

In `a + sqrt(S)`, any good approximation shows the `a`. The square of what `a` leaves is then `S`.
Single moves seldom build `S` in its place, since it turns negative on the way.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from warpbreed.expressions.formula import Formula, evaluate
from warpbreed.expressions.serialization import serialize_formulas
from warpbreed.expressions.tidying import tidy
from warpbreed.storage.state import CorruptCheckpoint, State
from warpbreed.symbolic.sums.fitter import ScaledRows, Traced
from warpbreed.symbolic.sums.terms import added, encoded, times

_MAX_COST = 8  # of an outer term
_WHOLE = (0.05, 0.25)  # the range of how near to a whole number a coefficient counts as one
_MAX_EXPONENT = 15.0  # the range of a logarithm
_LEAST_ROOT = 0.03  # in medians; a row nearer to 0 would outweigh all others


class Transform(NamedTuple):
    """The target is `outer + factor*function(S)`, where the function is `sqrt` or `log`."""

    outer: Formula
    factor: float
    function: str

    def table(self, plain: ScaledRows) -> ScaledRows:
        """The rows with `S` as the target, whose errors count as they would in the true one."""
        left = (plain.values - evaluate(self.outer, plain.features)) / self.factor
        if self.function == "sqrt":
            values, slopes = np.square(left), 1 / left.clip(_LEAST_ROOT * np.median(left))
        else:
            values, slopes = np.exp(left), np.exp(-left)
        return plain._replace(values=values, scales=plain.scales * slopes, has_intercept=True)

    def undone(self, inner: Formula) -> Formula:
        """The formula of the target, from one of `S`."""
        return tidy(("+", *self.outer, "*", self.factor, self.function, *inner))


def transforms_for(
    leader: Traced, table: ScaledRows, operators: Collection[str], rng: np.random.Generator
) -> Iterator[Transform]:
    """Those that suit the rows, with a guess at the leader's outer terms and then with none."""
    for outer in dict.fromkeys([_outer_terms(leader, rng), (0.0,)]):
        left = table.values - evaluate(outer, table.features)
        if "sqrt" in operators and (left.min() > 0 or left.max() < 0):
            yield Transform(outer, math.copysign(1.0, left[0]), "sqrt")
        if "log" in operators and np.abs(left).max() < _MAX_EXPONENT and np.ptp(left) > 0:
            yield Transform(outer, 1.0, "log")


def _outer_terms(leader: Traced, rng: np.random.Generator) -> Formula:
    """The sum of the short terms whose coefficients are nearly whole."""
    tolerance, terms = rng.uniform(*_WHOLE), []
    for term, coefficient in zip(leader.terms, leader.coefficients[1:].tolist(), strict=True):
        whole, is_plain = float(round(coefficient)), encoded(term).unknowns == 1
        if is_plain and encoded(term).cost <= _MAX_COST and abs(coefficient - whole) < tolerance:
            terms.append(times((whole,), term))
    return tidy(added([(0.0,), *terms]))


def serialize_transforms(
    state: State, transforms: Sequence[Transform], columns: int
) -> list[Transform]:
    """Save transforms in `state`, or restore them from it, each as `factor*function(outer)`."""
    formulas = [("*", each.factor, each.function, *each.outer) for each in transforms]
    restored = []
    for formula in serialize_formulas(state, "transforms", formulas, columns, ()):
        match formula:
            case ("*", float(factor), ("sqrt" | "log") as function, *outer) if abs(factor) == 1:
                restored.append(Transform(tuple(outer), factor, function))
            case _:
                raise CorruptCheckpoint(
                    f"its part {state.prefix + 'transforms'!r} has no transform"
                )
    return restored
