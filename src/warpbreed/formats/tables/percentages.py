"""Whether numbers without a percent sign count percent, or are fractions of 1."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_DECISIVE_MARGIN = 0.5  # in decades


class MagnitudeRange(NamedTuple):
    """The smallest and the largest absolute value of some numbers, not counting 0."""

    low: float
    high: float

    def decades_with(self, other: "MagnitudeRange") -> float:
        """How many powers of ten the two ranges cover together."""
        return math.log10(max(self.high, other.high)) - math.log10(min(self.low, other.low))


def magnitude_range(numbers: NDArray[np.float64]) -> MagnitudeRange | None:
    """Return the range of these numbers, without extremes that would overflow when it is scaled."""
    sizes = np.abs(numbers, dtype=np.float64)
    sizes = sizes[(sizes > 1e-300) & (sizes < 1e300)]
    return MagnitudeRange(float(sizes.min()), float(sizes.max())) if len(sizes) else None


def are_fractions(
    bare: MagnitudeRange | None, signed: MagnitudeRange | None, is_workbook: bool
) -> bool | None:
    """Whether 36% is 0.36 on the scale of the bare numbers, and not 36. None if it is unclear.

    The reading that brings the two closer together wins. Bare numbers up to about 1 are likelier
    to be fractions, above all in a workbook, which stores every percentage as one.
    """
    if bare is None or signed is None:
        return False
    fractions = MagnitudeRange(signed.low * 0.01, signed.high * 0.01)
    margin = bare.decades_with(signed) - bare.decades_with(fractions)
    if bare.low < 1 and bare.high <= 1.5:
        margin += 1.3 if is_workbook else 0.3
    elif not is_workbook or bare.low >= 1 or bare.high > 10:
        margin -= _DECISIVE_MARGIN
    return None if abs(margin) < _DECISIVE_MARGIN else margin > 0
