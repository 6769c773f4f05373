"""Proposals that are far from any sum so far: ratios, products and waves in what a leader leaves.

There are too many to try at once, so each turn makes the next attempts of an endless schedule.
"""

import itertools
import math
from collections.abc import Collection, Iterator

import numpy as np

from warpbreed.expressions.factoring import power_of
from warpbreed.expressions.formula import Column, Formula, arguments_of, evaluate
from warpbreed.symbolic.sums import implicit, waves
from warpbreed.symbolic.sums.enumeration import Enumeration
from warpbreed.symbolic.sums.fitter import Floats, ScaledRows, Traced
from warpbreed.symbolic.sums.groups import shapes_of_a_group
from warpbreed.symbolic.sums.terms import FUNCTIONS, Terms, encoded, terms_of

_WHOLE = (
    0.1,
    0.45,
)  # the range of how near to a whole number a coefficient must be to count as one
_MAX_VARIABLES, _MAX_FACTORS, _PRODUCT_INTERVAL = 10, 400, 6
_QUICK_SIDE, _SIDE, _LONG_SIDE, _ARGUMENTS = 40, 512, 1024, 8
_MONOMIALS, _QUICK_MONOMIALS, _QUICK_ROWS, _GUESSES = 130, 45, 110, 2
_SCANS, _UNEXPLAINED = 3, 0.3
_CLIP = 3.0  # median residuals


class Jumps:
    """Relations need rows without noise, so they are looked for only with a `longer` table."""

    def __init__(self, small: Enumeration, operators: Collection[str]) -> None:
        self._small, self._operators = small, operators
        products = Column(0), "*", "/", "square", "sqrt"
        self._products = np.flatnonzero(small.where(lambda form: form[0] in products))

    def __call__(
        self,
        turn: int,
        leader: Traced,
        table: ScaledRows,
        longer: ScaledRows | None,
        residuals: Floats,
        rng: np.random.Generator,
    ) -> Iterator[Terms]:
        if longer:
            yield from self._ratios(turn, leader, longer, rng)
            yield from shapes_of_a_group(leader, table, self._operators, rng)
        if turn % _PRODUCT_INTERVAL == 0:
            outer, target, _ = _peeled(leader, table, rng) if turn else ((), table.values, [])
            for count in (4 * table.features.shape[1] ** 2, _MAX_FACTORS):
                found = implicit.products(
                    target, self._small, min(count, _MAX_FACTORS), self._operators
                )
                yield from ((*outer, *terms_of(formula)) for formula in found)
        if {"sin", "cos"} <= set(self._operators):
            # While nothing explains much, waves are the best hope.
            scans = _SCANS if residuals @ residuals > _UNEXPLAINED else 1
            limit = _CLIP * np.median(np.abs(residuals))
            residuals = (clipped := residuals.clip(-limit, limit)) - clipped.mean()
            for scan in range(scans * turn, scans * (turn + 1)):
                found = self._waves(scan, residuals, table.features, is_long=longer is None)
                yield from ((*leader.terms, wave) for wave in found)

    def _ratios(
        self, turn: int, leader: Traced, table: ScaledRows, rng: np.random.Generator
    ) -> Iterator[Terms]:
        """Undo the next link on the target, after the first cycle without some of its terms.

        Which terms stand outside is a guess, so a few more guesses get a quick try of each link.
        """
        cycle, next_link = divmod(turn, len(implicit.LINKS))
        attempts = [(implicit.LINKS[next_link:][:1], table, _MONOMIALS)]
        short = table._replace(
            features=table.features[:_QUICK_ROWS], values=table.values[:_QUICK_ROWS]
        )
        attempts += [(implicit.LINKS[:3], short, _QUICK_MONOMIALS)] * _GUESSES
        for links, rows, count in attempts:
            is_whole = not cycle and rows is table
            outer, target, uncertain = (
                ((), rows.values, None) if is_whole else _peeled(leader, rows, rng)
            )
            variables = _variables(
                leader.terms, rows.features.shape[1], rng if not is_whole else None
            )
            if len(variables) <= _MAX_VARIABLES and (outer or rows is table):
                polynomials = implicit.Polynomials(variables, rows.features, count, self._operators)
                for link in links:
                    found = polynomials.ratios(target, link, uncertain)
                    yield from ((*outer, *terms_of(formula)) for formula in found)

    def _waves(
        self, scan: int, residuals: Floats, features: Floats, is_long: bool
    ) -> Iterator[Formula]:
        """Four kinds of scan take turns. A long table affords only the quickest."""
        small, (cycle, kind), columns = self._small, divmod(scan, 4), features.shape[1]
        if kind == 0:
            arguments = self._products[: _ARGUMENTS * (2 + columns // 2)]
            for k in arguments.take(
                np.arange(_ARGUMENTS) + cycle * _ARGUMENTS, mode="wrap"
            ).tolist():
                yield from waves.of_one_argument(residuals, small.formula(k), features, _QUICK_SIDE)
        elif is_long:
            return
        elif kind == 1 and columns > 1:
            pairs = itertools.combinations(range(columns), 2)
            pair = next(itertools.islice(pairs, cycle % math.comb(columns, 2), None))
            yield from waves.of_two_columns(residuals, small, pair, _SIDE)
        elif kind == 2:
            yield from waves.of_two_formulas(residuals, small, cycle % (columns + 1) - 1, _SIDE)
        elif kind == 3:
            power, column = divmod(cycle % (3 * columns), columns)
            argument = power_of((Column(column),), power + 1.0, self._operators)
            yield from waves.of_one_argument(residuals, argument, features, _LONG_SIDE)


def _peeled(
    leader: Traced, table: ScaledRows, rng: np.random.Generator
) -> tuple[Terms, Floats, list[Floats]]:
    """Some terms that may stand outside a function, and the target without them.

    Either only terms whose coefficients look whole are taken, or else their values come third.
    """
    outer, target, uncertain = [], table.values, []
    takes_any, tolerance = rng.random() < 0.35, rng.uniform(*_WHOLE)
    functions = rng.uniform(-0.3, 1.3)  # the chance that a term with one is taken
    for term, coefficient in zip(leader.terms, leader.coefficients[1:].tolist(), strict=True):
        # The logarithm of a root or of a square is a half or twice another's.
        whole = np.round(2 * coefficient) / 2 if term[0] == "log" else np.round(coefficient)
        is_wanted = whole != 0 and (takes_any or abs(coefficient - whole) < tolerance)
        is_plain = not any(node in FUNCTIONS for node in term) or rng.random() < functions
        if encoded(term).unknowns == 1 and is_plain and is_wanted:
            values = evaluate(term, table.features)
            outer.append(term)
            target = target - (coefficient if takes_any else whole) * values
            uncertain += [values] * takes_any
    return tuple(outer), target, uncertain


def _variables(terms: Terms, columns: int, rng: np.random.Generator | None) -> list[Formula]:
    """All columns or, by chance, only those of the terms, and perhaps one of their functions."""
    used = sorted({node.number for term in terms for node in term if isinstance(node, Column)})
    numbers = used if rng and used and rng.random() < 0.5 else range(columns)
    variables: list[Formula] = [(Column(number),) for number in numbers]
    tails = [term[i:] for term in terms for i, node in enumerate(term) if node in FUNCTIONS]
    if rng and tails and rng.random() < 0.4:
        variables += arguments_of(tails[rng.integers(len(tails))], 1)
    return variables
