"""Tries every common shape on a product of columns that a leader hints at.

Many laws are one product times a function of another, which is a dimensionless group. That group is
too long for the dictionary, but shows in any approximation: within a function, as the ratio of
two terms of a series, or as the one direction in which the slopes vary on logarithmic axes.
"""

from collections.abc import Collection, Iterator
from itertools import chain, combinations, takewhile

import numpy as np

from warpbreed.expressions.formula import (
    Column,
    Formula,
    arguments_of,
    evaluate,
    substitute_columns,
)
from warpbreed.symbolic.sums.dictionary import factors_of
from warpbreed.symbolic.sums.enumeration import Enumeration
from warpbreed.symbolic.sums.fitter import Floats, ScaledRows, Traced
from warpbreed.symbolic.sums.terms import Terms, monomial, times

_MIN_COLUMNS, _MAX_DEGREE = 3, 8  # of a group; shorter ones are in the dictionary
_WHOLE = 0.35  # how near to a whole number an exponent must be
_ARGUMENTS, _MAX_COST, _KEPT = 3, 9, 4  # the group, its square and its reciprocal


def shapes_of_a_group(
    leader: Traced, table: ScaledRows, operators: Collection[str], rng: np.random.Generator
) -> Iterator[Terms]:
    """For one group, and each product that may stand before it, the shapes that fit best."""
    columns, inner = table.features.shape[1], list[Floats]()
    if rng.random() < 0.5 and (found := _group_of_slopes(leader, table)):
        groups, outer = [found[0]], [found[1]]
    else:
        outer = [_exponents(term, columns, inner) for term in leader.terms]
        groups = [*inner, *(a - b for a, b in combinations([*outer, *inner], 2))]
    groups = [
        u for u in groups if np.count_nonzero(u) >= _MIN_COLUMNS and abs(u).sum() <= _MAX_DEGREE
    ]
    if not groups:
        return
    # Of two at random, the shorter.
    group = min((groups[k] for k in rng.integers(len(groups), size=2)), key=lambda u: abs(u).sum())
    variables: list[Formula] = [(Column(k),) for k in range(columns)]
    argument = monomial(variables, group)
    if not np.isfinite(values := evaluate(argument, table.features)).all():
        return
    small = Enumeration(values[:, None], operators, _ARGUMENTS, rng)
    families = takewhile(lambda each: each.cost <= _MAX_COST, factors_of(small, operators))
    members = [(each, k) for each in families for k in range(len(each.values))]
    atoms, target = np.array([each.values[k] for each, k in members]), table.values * table.scales
    for exponents in np.unique(
        [m + k * group for m in outer for k in (-1, 0, 1)] if members else [], axis=0
    ):
        scale = evaluate(factor := monomial(variables, exponents), table.features) * table.scales
        unit, scaled = scale / np.linalg.norm(scale), atoms * scale
        scaled -= np.outer(scaled @ unit, unit)
        gains = np.nan_to_num(np.square(scaled @ target) / np.square(scaled).sum(axis=1))
        best = {id(members[k][0]): k for k in np.argsort(gains, kind="stable").tolist()}
        for k in sorted(best.values(), key=lambda k: -gains[k])[:_KEPT]:
            shape = substitute_columns(members[k][0].formula(members[k][1], small), [argument])
            yield (factor, times(factor, shape))[factor == (1.0,) :]


def _group_of_slopes(leader: Traced, table: ScaledRows) -> tuple[Floats, Floats] | None:
    """The exponents of a group and of the product before it, if the leader's slopes show them.

    On logarithmic axes, the slopes of `m*f(g)` are the exponents of m plus a multiple of g's.
    """
    slopes = np.zeros(table.features.shape)
    for i, node in enumerate(chain(*leader.terms)):
        if isinstance(node, Column):
            slopes[:, node.number] += leader.slopes[i] * leader.values[i] / table.values
    typical = np.median(slopes, axis=0)
    if not np.isfinite(sizes := np.linalg.norm(changes := slopes - typical, axis=1)).all():
        return None
    # An approximation's slopes are far off on a few rows.
    direction = np.linalg.svd(changes[sizes <= np.quantile(sizes, 0.8)], full_matrices=False)[2][0]
    multiples = np.outer([1, 2], direction / np.abs(direction).max())
    if not (groups := [u.round() for u in multiples if np.abs(u - u.round()).max() < _WHOLE]):
        return None
    products = typical - np.outer(np.linspace(0, 1, 20), groups[0])
    return groups[0], min(products, key=lambda m: np.abs(m - m.round()).sum()).round()


def _exponents(formula: Formula, columns: int, inner: list[Floats]) -> Floats:
    """The exponent of each column in a product. Those within its other factors go to `inner`."""
    root = formula[0]
    if not isinstance(root, str):
        return np.eye(columns)[root.number] if isinstance(root, Column) else np.zeros(columns)
    parts = [_exponents(each, columns, inner) for each in arguments_of(formula)]
    if root in ("*", "/", "square"):
        return parts[0] + (-1 if root == "/" else 1) * parts[-1]
    inner += filter(np.any, parts)
    return np.zeros(columns)
