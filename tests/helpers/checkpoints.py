"""Functions and comparisons for runs that are stopped and resumed."""

import numpy as np

from tests.helpers.paths import SAMPLES

SAMPLE_FOLDER = SAMPLES / "checkpoints-v1"


def sphere(x):
    return np.sum(x**2)


def two_spheres(x):
    return np.sum(x**2), np.sum((x - 1) ** 2)


def assert_same(result, expected):
    assert result.front.equals(expected.front)
    assert result.history.drop(columns="seconds").equals(expected.history.drop(columns="seconds"))
    for name in ("nit", "nfev", "nonfinite", "seed", "population", "algorithm", "stopped_by"):
        assert getattr(result, name) == getattr(expected, name)
