"""Candidates that a CPU core runs in SIMD lanes get the results that they would get alone."""

import numpy as np
import pytest

import warpbreed as wb
from tests.helpers.compiling import assert_same_as_python, compiled_outputs
from tests.helpers.user_functions import PROGRAMS
from warpbreed.compiler import kernel
from warpbreed.devices.cpu import SIMD_ITEMS
from warpbreed.devices.selection import choose_device


def similar_rows(size):
    """Neighbours are alike enough to take the same branches, but for one group and a remainder."""
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.uniform(-1.9, 1.9, (9, size)), SIMD_ITEMS, axis=0)[:-3]
    rows[SIMD_ITEMS + 1] *= -1
    return rows + rng.normal(0, 1e-6, rows.shape)


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_a_program_gives_what_python_does(function, monkeypatch):
    monkeypatch.setattr(kernel, "_MIN_SIMD_WORK", 0)
    with choose_device("cpu", 1) as device:
        assert_same_as_python(
            device, function, wb.Reals(-2, 2, size=6), similar_rows(6), tolerance=1e-9
        )


def test_each_lane_has_its_own_scratch_memory_and_its_own_failure():
    def function(x):
        sums = np.cumsum(x)
        assert x[0] > 0
        return sums[int(abs(x[1]) * 1e9) % len(x)]

    with choose_device("cpu", 1) as device:
        space, rows = wb.Reals(-2, 2, size=3000), similar_rows(3000)
        fitness, *_ = compiled_outputs(device, function, space, rows)
        outputs, statuses, *_ = fitness.evaluate(rows, lambda: True)
    assert "@scalar" in fitness._kernel.module.source
    assert fitness._kernel.module.scratch_bytes
    np.testing.assert_array_equal(statuses == 0, rows[:, 0] > 0)
    np.testing.assert_array_equal(outputs[statuses == 0, 0], [*map(function, rows[statuses == 0])])
