"""Compares equal ways to write a formula: by their constants first, and then by their nodes."""

import math

from warpbreed.expressions.formula import Formula, arity, size
from warpbreed.expressions.rationals import constants_of, simple_cost

_MEASURED_COST, _EXACT_COST = 4.5, 0.5  # of a constant, in nodes
_NESTED_FRACTION_COST = 4.25  # people write a*x/(x + b*y + c), and not a/((b*y + c)/x + 1)
_DIVISION_COST = 1 / 64  # settles ties


class FormCosts:
    """The costs of formulas that are equal to `original`.

    A simple number is exact only if it comes from one in the original. Otherwise it is a
    coincidence of rounded measurements, such as 21.3/7.1 = 3, and must not decide the form.
    """

    def __init__(self, original: Formula) -> None:
        numbers = {abs(node) for node in original if isinstance(node, float) and node}
        simple = {number for number in numbers if simple_cost(number) is not None}
        self.is_all_exact = simple == numbers
        self._exact = {number**power for number in simple for power in (1, -1, 2, -2, 0.5)}
        self._costs: dict[Formula, tuple[float, float]] = {}

    def is_exact(self, number: float) -> bool:
        if simple_cost(number) is None:
            return False
        return self.is_all_exact or any(math.isclose(abs(number), each) for each in self._exact)

    def measured(self, formula: Formula) -> set[float]:
        """The magnitudes of the constants that are not exact."""
        return {abs(number) for number in constants_of(formula) if not self.is_exact(number)}

    def total(self, formula: Formula) -> float:
        return sum(self._parts(formula))

    def of_constants(self, formula: Formula) -> float:
        """The cost of the constants, wherever they are printed."""
        return self._parts(formula)[0]

    def of_distinct_constants(self, formula: Formula) -> float:
        return sum(map(self._of_constant, set(map(abs, constants_of(formula)))))

    def _of_constant(self, number: float) -> float:
        return _EXACT_COST if self.is_exact(number) else _MEASURED_COST

    def _parts(self, formula: Formula) -> tuple[float, float]:
        if formula not in self._costs:
            divisions = formula.count("/")
            shape = size(formula) + _DIVISION_COST * divisions
            if divisions > 1:
                shape += _NESTED_FRACTION_COST * _nested_fractions(formula)
            self._costs[formula] = sum(map(self._of_constant, constants_of(formula))), shape
        return self._costs[formula]


def _nested_fractions(formula: Formula) -> int:
    """Count the divisions in denominators, leaving out those in powers and calls."""
    count, pending = 0, [False]  # for each argument to come, whether it is in a denominator
    for node in formula:
        is_below = pending.pop()
        if node == "/":
            count, pending = count + is_below, [*pending, True, is_below]
        else:
            pending += [is_below and node in ("+", "-", "*", "neg")] * arity(node)
    return count
