"""Detects a curve that leaves its course for a single row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SPIKE_BEND, _SPIKE_HEIGHT = 12.0, 1e-3  # the second is a share of the formula's range


def has_spike(x: NDArray[Any], outputs: NDArray[np.float64]) -> bool:
    """Whether the curve bends far more at one row than it does around that row without it."""
    x, firsts = np.unique(x, return_index=True)
    x, y = (x - x[0]) / (np.ptp(x) or 1.0), outputs[firsts] / (np.ptp(outputs) or 1.0)
    i = np.arange(2, len(x) - 2)

    def bend(a: Any, b: Any, c: Any) -> Any:
        return np.abs((y[c] - y[b]) / (x[c] - x[b]) - (y[b] - y[a]) / (x[b] - x[a])) / (x[c] - x[a])

    own, around = (
        bend(i - 1, i, i + 1),
        np.maximum(bend(i - 2, i - 1, i + 1), bend(i - 1, i + 1, i + 2)),
    )
    height = own * (x[i] - x[i - 1]) * (x[i + 1] - x[i])
    return bool(np.any((own > _SPIKE_BEND * around) & (height > _SPIKE_HEIGHT)))
