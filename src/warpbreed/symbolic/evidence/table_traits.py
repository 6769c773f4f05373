"""What a table's rows say of their errors before any formula is fitted."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.evidence.neighbours import NearestRows
from warpbreed.symbolic.evidence.precision import Precision

_MAX_STEPS = 1e7  # of the resolution in a usual value; finer rounding does not matter
_MAX_DISTINCT = 0.75  # the share of the rows below which values, or inputs, count as repeated
_SENTINEL_DISTANCE = 10.0  # from the median, in ranges between the outer quintiles


class TableTraits:
    """The rounding of a sample's target, its replicates, its sentinels and its neighbours."""

    def __init__(self, sample: Sample) -> None:
        self._features, self._values = sample.features, sample.values
        self.neighbours, self.precision = NearestRows(sample.features), Precision(sample)

    @cached_property
    def is_sentinel(self) -> NDArray[np.bool_]:
        """Which rows share a value that is far from all others, as -999 for a failed reading."""
        low, middle, high = np.quantile(self._values, [0.2, 0.5, 0.8])
        distinct, codes, counts = np.unique(self._values, False, True, True)
        is_far = np.abs(distinct - middle) > _SENTINEL_DISTANCE * ((high - low) or math.inf)
        return np.asarray((is_far & (counts > 1))[codes])

    @cached_property
    def resolution(self) -> float:
        """The step to which the target was rounded or counted, or 0."""
        distinct = np.unique(self._values)
        usual = float(np.median(np.abs(distinct)))
        distinct = distinct[np.abs(distinct) <= _MAX_STEPS * usual]
        if len(distinct) < 2:
            return 0.0
        gap = float(np.diff(distinct).min())
        first = math.floor(math.log10(gap) + 1e-3)
        steps = [10.0**power for power in range(first, max(first - 8, -300), -1)]
        if (
            2 < len(distinct) < _MAX_DISTINCT * len(self._values)
        ):  # as for sevenths, or steps of 0.5
            steps.insert(0, gap)
        for step in (step for step in steps if step * _MAX_STEPS > usual):
            multiples = (distinct - distinct[len(distinct) // 2]) / step
            if np.abs(multiples - multiples.round()).max() < 1e-5:
                return step
        return 0.0

    @cached_property
    def levels(self) -> NDArray[np.intp]:
        """For each row, the number of its inputs among the distinct ones."""
        codes = np.zeros(len(self._values), np.intp)
        for column in self._features.T:
            values = np.unique(column, return_inverse=True)[1]
            codes = np.unique(codes * len(codes) + values, return_inverse=True)[1]
            if codes.max() + 1 == len(codes):
                break
        return codes

    @cached_property
    def distinct_rows(self) -> int:
        """With categories all rows count, as a difference between two is no error of a level."""
        count = int(self.levels.max()) + 1
        if count > _MAX_DISTINCT * len(self._values):
            return len(self._values)
        has_categories = any(len(np.unique(column)) == 2 for column in self._features.T)
        return len(self._values) if has_categories else count

    @property
    def has_replicates(self) -> bool:
        return self.distinct_rows < len(self._values)

    @cached_property
    def are_copies(self) -> bool:
        """Whether the replicates of each level have the very same target."""
        firsts = np.unique(self.levels, return_index=True)[1]
        return self.has_replicates and np.array_equal(
            self._values[firsts][self.levels], self._values
        )

    @cached_property
    def information(self) -> float:
        """The nats that it takes to write the target down."""
        steps = float(np.ptp(self._values)) / self.resolution if self.resolution else math.inf
        return self.distinct_rows * math.log1p(steps)
