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
_SETTING_DIGITS = 4  # an input with no more than these was set, and not rounded
_MARGIN = 8.0  # the table may have been computed from another form of the law
_FLOOR = 2.5e-15  # of a row's value and of a typical one
_INSPECTED_ROWS = 1000


class _Rounding(NamedTuple):
    """The most that writing a column down has changed its values."""

    absolute: float
    relative: float
    digits: int

    def errors(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.maximum(self.absolute, self.relative * np.abs(values, dtype=np.float64))


def _rounding_of(column: NDArray[Any]) -> _Rounding:
    values = column[:: 1 + len(column) // _INSPECTED_ROWS].astype(np.float64)
    written = [f"{abs(value):.15e}".split("e") for value in values.tolist() if value] or [
        ["1", "0"]
    ]
    digits = np.array([len(f"{float(mantissa):.14f}".rstrip("0")) - 1 for mantissa, _ in written])
    most, last_place = int(digits.max()), ([int(power) for _, power in written] - digits + 1).min()
    if most > _MAX_DIGITS:
        is_float32 = np.array_equal(values.astype(np.float32), values)
        return _Rounding(0.0, _FLOAT32 if is_float32 else _ARITHMETIC, most)
    relative = max(5 * 10.0**-most, _FLOAT32 if most <= _FLOAT32_DIGITS else 0.0)
    return _Rounding(10.0**last_place / 2, relative, most)


class Precision:
    """The precision of a sample's columns and target, and of formulas computed from them."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._of_column = functools.cache(lambda k: _rounding_of(sample.features[:, k]))

    @functools.cached_property
    def _of_target(self) -> _Rounding:
        return _rounding_of(self._sample.values)

    @property
    def is_fine(self) -> bool:
        """Whether the target has so many digits that only its law could match them all."""
        return self._of_target.relative < 1e-11

    @np.errstate(all="ignore")
    def tolerances(self, formula: Formula) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """A formula's errors on the rows, and the most that rounding explains on each.

        That depends on the formula's slopes but not on how it is written, or else huge terms that
        cancel would excuse any error.
        """
        features, values, target = self._sample.features, self._sample.values, self._of_target
        columns = columns_of(formula)

        def leaf(node: Column | float) -> Dual:
            if not isinstance(node, Column):
                return Dual(np.float64(node))
            column, rounding = features[:, node.number], self._of_column(node.number)
            if rounding.digits <= _SETTING_DIGITS:
                rounding = _Rounding(0.0, _ARITHMETIC, 0)
            is_own = np.equal(columns, node.number)[:, None]
            return Dual(column.astype(np.float64), (is_own * rounding.errors(column),))

        result = fold(formula, leaf, lambda operator, duals: operator.define(_DUALS, *duals))
        carried = np.nan_to_num(np.abs(sum(result.tangents, np.zeros((1, len(values))))), posinf=0)
        typical = np.abs(values) + np.median(np.abs(values))
        floor = (_FLOAT32 if target.relative == _FLOAT32 else _FLOOR) * typical + 1e-300
        return values - result.value, _MARGIN * (
            carried.sum(axis=0) + target.errors(values) + floor
        )

    def excess(self, formula: Formula) -> float:
        """The largest error of a row, in units of its tolerance: at most 1 for an exact fit."""
        errors, tolerances = self.tolerances(formula)
        with np.errstate(all="ignore"):
            worst = float(np.max(np.abs(errors) / tolerances))
        return math.inf if math.isnan(worst) else worst
