"""Formulas that seed a search: linear fits, and power laws around an evolved factor."""

import contextlib
from collections.abc import Collection

import numpy as np

from warpbreed.expressions.factoring import InexpressiblePower, power_of, quotient
from warpbreed.expressions.formula import Column, Formula, evaluate
from warpbreed.fitness.forward_selection import forward_select
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.scoring.power_laws import LogTable

_ROWS, _MAX_TERMS, _MAX_EXPONENT = 4096, 12, 12
_SNAP_DISTANCE = 0.15  # an exponent this close to a simple one is rounded to it


def linear_seeds(data: Dataset) -> list[Formula]:
    """Linear fits of more and more columns, in search units, without slope and intercept."""
    features, values, scales, _ = data.sample(_ROWS)
    sqrt_weights, target = scales / scales.max(), (values - data.target.mean) * scales
    columns = features / data.column_scales * sqrt_weights[:, None]
    chosen = forward_select(columns, sqrt_weights, target, min(_MAX_TERMS, len(values) - 2))
    seeds = []
    for count in range(1, len(chosen) + 1):
        design = np.column_stack([sqrt_weights, columns[:, chosen[:count]]])
        _, first, *others = np.linalg.lstsq(design, target, rcond=None)[0].tolist()
        formula: Formula = (Column(chosen[0]),)
        for number, weight in zip(chosen[1:], others, strict=False):
            formula = ("+", *formula, "*", weight / (first or 1.0), Column(number))
        seeds.append(formula)
    return seeds


def power_law_seeds(
    factor: Formula | None, table: LogTable, operators: Collection[str]
) -> list[Formula]:
    """Complete a factor with powers of the columns, but no coefficient.

    One result has all exponents rounded, and the other only those that are near a simple value.
    """
    bases: list[Formula] = [(Column(number),) for number in table.columns]
    logs, step = table.logs, 0.5 if "sqrt" in operators else 1.0
    if factor is not None:
        outputs = evaluate(factor, table.features)
        with np.errstate(all="ignore"):
            logs = np.column_stack([logs, np.log(np.abs(outputs)) * table.scales])
        bases.append(("*", -1.0, *factor) if np.all(outputs < 0) else factor)

    def power(base: Formula, exponent: float) -> Formula:
        if base[0] == "exp":
            return ("exp", "*", exponent, *base[1:])
        return power_of(base, exponent, operators)

    laws = []
    for tolerance in (0.5, _SNAP_DISTANCE) if np.isfinite(logs).all() else ():
        pairs = list(zip(bases, _exponents(logs, table, tolerance, step, factor), strict=True))
        with contextlib.suppress(InexpressiblePower):
            numerator = [power(base, exponent) for base, exponent in pairs if exponent > 0]
            laws.append(quotient(numerator, [power(base, -e) for base, e in pairs if e < 0]))
    return list(dict.fromkeys(laws))


def _exponents(
    logs: np.ndarray, table: LogTable, tolerance: float, step: float, factor: Formula | None
) -> list[float]:
    """Round the exponents one by one, the factor's first, and fit the others again each time."""
    fixed: dict[int, float] = {}
    free, gram, rhs = list(range(logs.shape[1])), logs.T @ logs, logs.T @ table.target
    gram += 1e-12 * np.diag(np.diag(gram) + 1e-20)  # a factor may be a product of the columns
    while True:
        fit = dict(zip(free, np.linalg.solve(gram[free][:, free], rhs[free]).tolist(), strict=True))
        simple = {k: step * round(value / step) for k, value in fit.items() if k}
        gaps = {k: abs(fit[k] - v) for k, v in simple.items() if abs(v) <= _MAX_EXPONENT}
        if factor is not None and (last := logs.shape[1] - 1) in gaps:
            # An exponential has no simple power of its own, and 0 would lose the factor.
            is_free = factor[0] == "exp" or not simple[last] or gaps[last] > tolerance
            gaps = {k: gap for k, gap in gaps.items() if k != last} if is_free else {last: 0.0}
        if not gaps or min(gaps.values()) > tolerance:
            return [(fit | fixed)[k] for k in range(1, logs.shape[1])]
        k = min(gaps, key=gaps.__getitem__)
        fixed[k], rhs = simple[k], rhs - simple[k] * gram[k]
        free.remove(k)
