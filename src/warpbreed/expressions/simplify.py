"""Rewrites a formula as a person would write it, in the user's units."""

import contextlib
import math
from collections.abc import Collection
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.conventional_form import conventional_forms, without_double_signs
from warpbreed.expressions.factoring import Factorizer, InexpressiblePower
from warpbreed.expressions.formula import CustomOperator, Formula, evaluate, size
from warpbreed.expressions.normal_form import Algebra
from warpbreed.expressions.rationals import distinct_constants
from warpbreed.expressions.rewriting import in_search_units
from warpbreed.expressions.special_cases import special_cases

MAX_SIMPLIFIED_NODES = 150  # the search for a short form recurses, and its time grows quickly
# ValueError is how `math` reports an argument outside a function's domain.
_FAILURES = InexpressiblePower, OverflowError, RecursionError, ValueError, ZeroDivisionError
_MAX_SIGN_ROUNDS, _ROWS_PER_ROUND = 3, 4


class Effort(Enum):
    """How hard a `Simplifier` looks for a short form."""

    QUICK = auto()
    THOROUGH = auto()
    EXPAND = auto()  # multiply brackets out, even if that is longer


class Simplifier:
    """Simplifies formulas. Signs are taken from `rows`, and every result is checked on them."""

    def __init__(self, rows: NDArray[Any], operators: Collection[str], max_size: int) -> None:
        self._rows, self._operators, self._max_size = rows, operators, max_size
        self._base_rows = len(rows)

    def learn_signs(self, formula: Formula, rows: NDArray[Any], scales: NDArray[Any]) -> None:
        """Add those of `rows` that have a rare sign, such as where abs(x) is not x."""
        self._rows = self._rows[: self._base_rows]  # so that no formula depends on earlier ones
        if len(rows) <= self._base_rows:
            return
        before = evaluate(in_search_units(formula, scales, inverse=True), rows)
        for _ in range(_MAX_SIGN_ROUNDS if np.isfinite(before).all() else 0):
            after = evaluate(self(formula, scales=scales), rows)
            wrong = np.flatnonzero(~_agreement(before, after))
            if not wrong.size:
                break
            self._rows = np.concatenate([self._rows, rows[wrong[:_ROWS_PER_ROUND]]])

    def __call__(
        self, formula: Formula, effort: Effort = Effort.QUICK, scales: NDArray[Any] | None = None
    ) -> Formula:
        """Simplify a formula. With `scales`, it is also converted from search units."""
        plain = formula if scales is None else in_search_units(formula, scales, inverse=True)
        if len(formula) > MAX_SIMPLIFIED_NODES:
            return plain
        algebra = Algebra(self._rows, self._operators)
        with np.errstate(all="ignore"), contextlib.suppress(*_FAILURES):
            total = algebra.from_formula(formula, scales)
            flat = total if effort is Effort.QUICK else algebra.expanded(total)
            totals = [flat] if effort is Effort.EXPAND or flat == total else [flat, total]
            factorizer = Factorizer(algebra, effort is Effort.THOROUGH)
            simple = min(map(factorizer.to_formula, totals), key=size)
            before, after = evaluate(plain, self._rows), evaluate(simple, self._rows)
            is_same = _agreement(before, after).all()
            # The usual way to write it, as in exp(-x) or x/3, is worth a node or two.
            allowed_size = max(size(plain), min(size(plain) + 2, self._max_size))
            if is_same and (effort is Effort.EXPAND or size(simple) <= allowed_size):
                return simple
        return plain

    def conventional(self, formula: Formula) -> Formula:
        """An equal formula as a scientist writes it: short, and with constants that mean something.

        Equal constants stay equal. Simplifying the result again would undo the conventions.
        """
        if not _is_transparent(formula):
            return formula
        with np.errstate(all="ignore"), contextlib.suppress(*_FAILURES):
            algebra = Algebra(self._rows, self._operators)
            total = algebra.from_formula(formula)
            before = evaluate(formula, self._rows)
            for form in conventional_forms(algebra, total, formula, self._max_size):
                if _agreement(before, evaluate(form, self._rows)).all():
                    return form
        return without_double_signs(formula)

    def reductions(self, formula: Formula) -> list[Formula]:
        """Special cases that have a constant fewer and are roughly right, the nearest first.

        They are in conventional form, and have yet to be fitted. Equal values are one constant.
        """
        found: list[Formula] = []
        if not _is_transparent(formula) or not distinct_constants(formula):
            return found
        with np.errstate(all="ignore"), contextlib.suppress(*_FAILURES):
            algebra = Algebra(self._rows, self._operators)
            for case in special_cases(algebra, formula, self._max_size):
                if np.isfinite(evaluate(case, self._rows)).all():
                    found.append(case)
        return found


def _is_transparent(formula: Formula) -> bool:
    """Whether the rules know all of a formula's operators, and it is short enough for them."""
    return len(formula) <= MAX_SIMPLIFIED_NODES and not any(
        isinstance(node, CustomOperator) or (isinstance(node, float) and not math.isfinite(node))
        for node in formula
    )


def _agreement(before: NDArray[np.float64], after: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.abs(after - before) <= 1e-7 * np.abs(before).max() + 1e-300
