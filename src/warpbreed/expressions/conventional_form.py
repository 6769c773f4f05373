"""Finds the form of a formula that a scientist would write.

Each sum in it, from the inside out, takes those `identities` that lower its cost in `form_costs`.
Then `conventions` decides where its constants go.
"""

import math
from collections.abc import Iterator

from warpbreed.expressions.conventions import ConventionalFactorizer
from warpbreed.expressions.form_costs import FormCosts
from warpbreed.expressions.formula import Formula, compose, fold, size
from warpbreed.expressions.identities import completed_squares, replacements, tidy
from warpbreed.expressions.normal_form import (
    DENOMINATOR,
    Algebra,
    Sum,
    raised,
)
from warpbreed.expressions.rationals import distinct_constants
from warpbreed.machine.operators import Operator

_EXTRA_NODES = 5  # what convention may add to a formula
_MAX_STEPS, _MAX_REWRITTEN_TERMS = 4, 12
_SAME_CONSTANT = 1e-10


def conventional_forms(
    algebra: Algebra, total: Sum, original: Formula, max_size: int
) -> Iterator[Formula]:
    """Yield formulas for `total` that are no worse than `original`, the more conventional first."""
    costs = FormCosts(original)
    extra = 0 if costs.is_all_exact else _EXTRA_NODES
    allowed_size = max(size(original), min(size(original) + extra, max_size))
    for is_terse in (False, True):
        writer = ConventionalFactorizer(algebra, costs, is_terse)
        improved = algebra.rebuilt(total, _Rewriter(algebra, costs, writer).improved)
        form = writer.to_formula(improved)
        form = _with_constants_of(original, form)
        if size(form) <= allowed_size and not _has_more_constants(form, original, costs):
            yield form


def without_double_signs(formula: Formula) -> Formula:
    """Write a + -3*b as a - 3*b, and change nothing else."""

    def apply(operator: Operator, arguments: list[Formula]) -> Formula:
        last = arguments[-1]
        i = next(i for i, node in enumerate(last) if node not in ("*", "/"))
        if operator.name in ("+", "-") and isinstance(number := last[i], float) and number < 0:
            sign = "-" if operator.name == "+" else "+"
            return (sign, *arguments[0], *last[:i], -number, *last[i + 1 :])
        return compose(operator, arguments)

    return fold(formula, lambda leaf: (leaf,), apply)


def _has_more_constants(form: Formula, original: Formula, costs: FormCosts) -> bool:
    if costs.is_all_exact and size(form) == size(original):
        return costs.of_constants(form) > costs.of_constants(original)
    if len(costs.measured(form)) <= len(costs.measured(original)):
        return False
    has_more = len(distinct_constants(form)) > len(distinct_constants(original))
    return has_more or size(form) >= size(original)


def _with_constants_of(original: Formula, form: Formula) -> Formula:
    """Undo rounding errors, so that equal constants stay equal and others keep their digits."""
    known = [abs(node) for node in original if isinstance(node, float)]

    def restored(number: float) -> float:
        same = (c for c in known if math.isclose(c, abs(number), rel_tol=_SAME_CONSTANT))
        known.append(next(same, tidy(abs(number))))
        return math.copysign(known[-1], number)

    return tuple(restored(node) if isinstance(node, float) else node for node in form)


class _Rewriter:
    """Chooses among identities by what their results cost once they are written."""

    def __init__(self, algebra: Algebra, costs: FormCosts, writer: ConventionalFactorizer) -> None:
        self._algebra, self._costs, self._writer = algebra, costs, writer

    def improved(self, total: Sum, place: str) -> Sum:
        """Apply identities to a sum for as long as they pay."""
        algebra = self._algebra
        for _ in range(_MAX_STEPS if len(total) <= _MAX_REWRITTEN_TERMS else 0):
            flat = algebra.expanded(total)
            is_new = flat != total and len(flat) <= _MAX_REWRITTEN_TERMS
            starts = [total, flat] if is_new else [total]
            rivals = starts[1:] if len(flat) <= 2 * len(total) else []
            rivals += [each.total() for start in starts for each in replacements(algebra, start)]
            squares = completed_squares(algebra, starts[-1])
            if not rivals and not squares:
                break
            written = self._writer.to_formula(total)
            forms = [(self._writer.to_formula(rival), rival) for rival in rivals]
            if squares:
                fewest = min(map(self._costs.of_constants, [written, *(f for f, _ in forms)]))
                square = squares.total()
                if self._costs.measured(written) and self._is_peak(starts[-1], place):
                    # The constant of an exponent will join the factor of its exponential.
                    is_free = place == "exp" and not self._writer.is_terse
                    paid = {p: c for p, c in square.items() if p or not is_free}
                    if self._costs.of_constants(self._writer.to_formula(paid)) <= fewest:
                        return square
                if self._costs.of_constants(form := self._writer.to_formula(square)) < fewest:
                    forms.append((form, square))
            if is_new and self._is_nested_polynomial(total, flat):
                total, written = flat, self._writer.to_formula(flat)
            form, rival = min(
                forms, key=lambda each: self._costs.total(each[0]), default=(written, total)
            )
            if self._costs.total(form) >= self._costs.total(written):
                break
            total = rival
        return total

    def _is_nested_polynomial(self, total: Sum, flat: Sum) -> bool:
        """Whether a sum is like a*x*(x + b) + c, and multiplying it out adds no constant."""
        if self._writer.is_terse or len(total) == 1 or max(map(len, total)) == 1:
            return False
        nested, expanded = self._writer.to_formula(total), self._writer.to_formula(flat)
        is_free = self._costs.of_constants(expanded) <= self._costs.of_constants(nested)
        return is_free and self._writer.is_polynomial(flat)

    def _is_peak(self, total: Sum, place: str) -> bool:
        """Whether a quadratic is that of a Gaussian or a Lorentzian, with its centre in sight."""
        for product, b in total.items():
            if len(product) == 1 and (a := total.get(raised(product, 2))):
                values = self._algebra.values({product: 1.0})
                low, high, centre = values.min(), values.max(), -b / (2 * a)
                if place == "exp" and a < 0 and 2 * low - high <= centre <= 2 * high - low:
                    return True
                has_roots = b * b >= 4 * a * total.get((), 0.0)
                if place == DENOMINATOR and not has_roots and low <= centre <= high:
                    return True
        return False
