"""Small integers and simple fractions, which are cheaper to name than a measured constant."""

import math
from collections.abc import Iterator

from warpbreed.expressions.formula import Formula

_MAX_NUMERATORS = {1: 20, 2: 20, 3: 20, 4: 5, 5: 5, 6: 5, 8: 5, 10: 5}  # by denominator


def simple_values(number: float) -> Iterator[tuple[float, float]]:
    """Yield the nearest nonzero fraction with each denominator, and its cost in nats."""
    for denominator, largest in _MAX_NUMERATORS.items() if abs(number) < 100 else ():
        numerator = round(number * denominator)
        if 0 < abs(numerator) <= largest and math.gcd(numerator, denominator) == 1:
            yield numerator / denominator, 2 * math.log(abs(numerator) * denominator)


def simple_cost(number: float) -> float | None:
    """The cost of a simple number in nats, or None for any other."""
    return next((cost for value, cost in simple_values(number) if value == number), None)


def free_constants(formula: Formula) -> int:
    """Count the constants that are not simple numbers."""
    return sum(isinstance(node, float) and simple_cost(node) is None for node in formula)
