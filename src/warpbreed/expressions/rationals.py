"""Small integers and simple fractions, which are cheaper to name than a measured constant."""

import functools
import math
from collections.abc import Iterator

from warpbreed.expressions.formula import Formula, exponent_indexes

_MAX_NUMERATORS = {1: 20, 2: 20, 3: 20, 4: 5, 5: 5, 6: 5, 8: 5, 10: 5}  # by denominator


def simple_values(number: float) -> Iterator[tuple[float, float]]:
    """Yield the nearest nonzero fraction with each denominator, and its cost in nats."""
    for denominator, largest in _MAX_NUMERATORS.items() if abs(number) < 100 else ():
        numerator = round(number * denominator)
        if 0 < abs(numerator) <= largest and math.gcd(numerator, denominator) == 1:
            yield numerator / denominator, 2 * math.log(abs(numerator) * denominator)


@functools.lru_cache(4096)
def simple_cost(number: float) -> float | None:
    """The cost of a simple number in nats, or None for any other."""
    return next((cost for value, cost in simple_values(number) if value == number), None)


def free_constants(formula: Formula) -> int:
    """Count the constants that are not simple numbers."""
    return sum(isinstance(node, float) and simple_cost(node) is None for node in formula)


def distinct_constants(formula: Formula) -> set[float]:
    """The magnitudes of a formula's constants, but for 0, 1 and exponents that are simple."""
    return set(map(abs, constants_of(formula)))


def constants_of(formula: Formula) -> list[float]:
    """A formula's constants, but for 0, 1, -1 and exponents that are simple."""
    exponents = exponent_indexes(formula) if "pow" in formula else ()
    return [
        node
        for i, node in enumerate(formula)
        if isinstance(node, float)
        and abs(node) not in (0, 1)
        and (i not in exponents or simple_cost(node) is None)
    ]
