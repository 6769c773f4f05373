"""The step sizes of both evolution strategies. A step is a fraction of a variable's range."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.random import uniform
from warpbreed.errors import InputError, check_fraction
from warpbreed.spaces.domain import Domain
from warpbreed.spaces.variables import LOG

Floats = NDArray[np.float64]

# Longer steps would be mirrored into noise, which selection could not shorten again.
MAX_STEP = 1 / 3
_MIN_STEP = 1e-30
_MIN_INTEGER_MUTATIONS = 0.3  # expected in a candidate, even once the search has converged


def check_sigma(sigma: object) -> float:
    if (step := check_fraction("sigma, a share of each variable's range,", sigma)) == 0:
        raise InputError("sigma must be above 0, or no candidate would differ from another.")
    return step


def min_steps(domain: Domain, ranges: NDArray[Any]) -> Floats:
    """A rounded variable keeps a chance to reach the next value, or it would freeze for good."""
    is_rounded = (domain.kinds > LOG) & (domain.low < domain.high)
    chance = _MIN_INTEGER_MUTATIONS / (1 + int(is_rounded.sum()))
    step = 0.5 / NormalDist().inv_cdf(1 - chance / 2)
    return np.where(is_rounded, step / np.maximum(ranges, 1.0), _MIN_STEP)


def two_normals(first_word: int, second_word: int) -> tuple[np.float32, np.float32]:
    """Both halves of the Box-Muller transform."""
    radius = math.sqrt(np.float32(-2.0) * math.log(uniform(first_word)))
    angle = np.float32(2.0 * math.pi) * uniform(second_word)
    return np.float32(radius * math.cos(angle)), np.float32(radius * math.sin(angle))
