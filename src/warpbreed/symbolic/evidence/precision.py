"""How far rounding alone can put a row's value from its law: the test of an exact fit.

A small mean error is not enough. A Taylor series has one, and so has a formula that is wrong on all
rows but the few largest.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Column, Formula, columns_of, fold
from warpbreed.machine.autodiff import Dual, DualPrimitives
from warpbreed.machine.reference import NUMPY
from warpbreed.symbolic.data.dataset import Sample

_DUALS = DualPrimitives(NUMPY)
_FLOAT32, _ARITHMETIC = 2.0**-24, 2.0**-51  # the second allows for a few steps in float64
_FLOAT32_DIGITS, _MAX_DIGITS = 9, 14
_SHORT, _FINE = 5e-4, 1e-11  # the relative rounding of 4 digits, and between 11 and 12
_MARGIN = 8.0  # the table may have been computed from another form of the law
_FLOOR = 2.5e-15  # of a row's value and of a typical one
_INSPECTED_ROWS, _CHUNK_ROWS = 1000, 1 << 15


class _Rounding(NamedTuple):
    """The most that writing a column down has changed its values."""

    absolute: float = 0.0
    relative: float = _ARITHMETIC

    def errors(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.maximum(self.absolute, self.relative * np.abs(values, dtype=np.float64))


@np.errstate(all="ignore")
def _rounding_of(column: NDArray[Any]) -> _Rounding:
    values = column[:: 1 + len(column) // _INSPECTED_ROWS].astype(np.float64)
    written = [f"{abs(value):.14e}".split("e") for value in values.tolist() if value] or [
        ["1.", "0"]
    ]
    digits = np.array([len(mantissa.rstrip("0")) - 1 for mantissa, _ in written])
    last_place = float(([int(power) for _, power in written] - digits + 1).min())
    rounding = _Rounding()
    if (most := int(digits.max())) <= _MAX_DIGITS:
        rounding = _Rounding(10**last_place / 2, 5 * 10.0**-most)
    # A float32 may have been written with more digits than it has.
    if np.all(np.abs(values - values.astype(np.float32)) <= rounding.errors(values)):
        return (
            _Rounding(0.0, _FLOAT32)
            if most > _FLOAT32_DIGITS
            else rounding._replace(relative=max(rounding.relative, _FLOAT32))
        )
    return rounding


def _is_set(column: NDArray[Any], rounding: _Rounding) -> bool:
    """Whether an input's values were chosen, and not rounded: short, whole or evenly spaced."""
    steps = np.diff(np.unique(column))
    is_even = not steps.size or np.ptp(steps) <= 1e-9 * steps[0]
    return bool(is_even or rounding.relative >= _SHORT or rounding.absolute >= 0.5)


class Precision:
    """The precision of a sample's columns and target, and of formulas computed from them."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._columns = sample, dict[int, _Rounding]()

    @functools.cached_property
    def _of_target(self) -> _Rounding:
        return _rounding_of(self._sample.values)

    def _of_column(self, number: int) -> _Rounding:
        if number not in self._columns:
            rounding = _rounding_of(column := self._sample.features[:, number])
            # A target with all its digits was computed from the input as it is written.
            is_as_written = self._of_target == _Rounding() and rounding != _Rounding(0.0, _FLOAT32)
            is_exact = is_as_written or _is_set(column, rounding)
            self._columns[number] = _Rounding() if is_exact else rounding
        return self._columns[number]

    @property
    def is_fine(self) -> bool:
        """Whether the target has more digits than any measurement."""
        return self._of_target.relative < _FINE

    def is_decisive(self, formula: Formula) -> bool:
        """Whether the tolerances are so tight that they need no other test beside them."""
        return self.is_fine and all(
            self._of_column(k).relative < _FINE for k in columns_of(formula)
        )

    @np.errstate(all="ignore")
    def tolerances(
        self, formula: Formula, rows: Sample | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """A formula's errors on the sample or on `rows`, and how much of each may be rounding.

        That depends on the formula's slopes but not on how it is written, or else huge terms that
        cancel would excuse any error.
        """
        features, values, *_ = self._sample if rows is None else rows
        target, columns = self._of_target, columns_of(formula)

        def leaf(node: Column | float) -> Dual:
            if not isinstance(node, Column):
                return Dual(np.float64(node))
            column, rounding = features[:, node.number], self._of_column(node.number)
            is_own = np.equal(columns, node.number)[:, None]
            return Dual(column.astype(np.float64), (is_own * rounding.errors(column),))

        result = fold(formula, leaf, lambda operator, duals: operator.define(_DUALS, *duals))
        carried = np.nan_to_num(np.abs(sum(result.tangents, np.zeros((1, len(values))))), posinf=0)
        typical = np.abs(values) + np.median(np.abs(values))
        floor = (_FLOAT32 if target.relative == _FLOAT32 else _FLOOR) * typical + 1e-300
        return values - result.value, _MARGIN * (
            carried.sum(axis=0) + target.errors(values) + floor
        )

    @np.errstate(all="ignore")
    def excess(self, formula: Formula, rows: Sample | None = None) -> float:
        """The largest error of a row, in units of its tolerance: at most 1 for an exact fit."""
        rows, worst = self._sample if rows is None else rows, 0.0
        for first in range(0, len(rows.values), _CHUNK_ROWS):
            chunk = rows.select_rows(slice(first, first + _CHUNK_ROWS))
            errors, tolerances = self.tolerances(formula, chunk)
            worst = np.max(np.abs(errors) / tolerances, initial=worst)
        return math.inf if math.isnan(worst) else float(worst)
