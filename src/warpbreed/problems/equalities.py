"""How closely an equality constraint must hold. No random search meets one exactly."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.spaces.box import Box, decoded
from warpbreed.spaces.domain import Domain

TOLERANCE = 1e-4
_SHARE = 1e-3  # of the constraint's scale, where that is less
_ZERO = 1e-12  # a target below this share of the residuals is rounding, as sin(pi) is
_ROUNDINGS, _PROBES = 100, 5


def tolerance(
    target: NDArray[np.float64], values: NDArray[np.float64] | None, precision: np.dtype[Any]
) -> NDArray[np.float64]:
    """`values` has a row for each of a few candidates. Their residuals show the scale."""
    size, residual = np.abs(target), np.float64(1)
    if values is not None:
        gaps = np.abs(values - target)
        residual = np.where(gaps.min(axis=0) > 0, gaps.max(axis=0), 1)  # NaN gives 1 too
    scale = np.where(size > _ZERO * residual, np.minimum(size, residual), residual)
    return np.minimum(
        TOLERANCE, np.maximum(_SHARE * scale, _ROUNDINGS * np.finfo(precision).eps * size)
    )


def probed(
    measure: Callable[[Any], Any], domain: Domain, is_batched: bool
) -> NDArray[np.float64] | None:
    """A constraint's values on a few candidates, which are the same in every run."""
    if domain.has_structures:
        return None
    box = Box(domain)
    points = np.random.default_rng(0).uniform(box.low, box.high, (_PROBES, box.size))
    rows = np.vectorize(decoded, [float])(points, domain.kinds, domain.low, domain.high)
    for genes in domain.permutations:
        rows[:, genes] = points[:, genes].argsort()
    rows = rows.astype(domain.dtype)
    # The search reports an error of the function, with the candidate and the best so far.
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        if not is_batched:
            return np.array([measure(domain.candidate(row)) for row in rows], np.float64)
        values = measure(domain.batch(rows, np))
        is_by_constraint = isinstance(values, tuple | list)
        return np.array(values, np.float64).T if is_by_constraint else np.array(values, np.float64)
    return None
