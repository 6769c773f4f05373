"""Generated functions give what Python gives, or raise where it raises, at every kind of value."""

import itertools
import math

import numpy as np
import pytest

import warpbreed as wb
from tests.helpers.compiling import compiled_outputs, define
from tests.helpers.generated_functions import generated
from warpbreed.compiler.ir_builder import NEEDS_PYTHON
from warpbreed.fitness.base import RAISED_VIOLATION

EDGES = [0.0, 1.0, -1.0, 0.25, -2.5, 3.0, 800.0, 1e300, -1e300, math.inf, -math.inf, math.nan]
FUNCTIONS = 12


def rows_for(seed):
    rng = np.random.default_rng(seed)
    pairs = [*itertools.product(EDGES, repeat=2), *rng.integers(-24, 24, (56, 2)) / 8]
    return np.array(
        [
            [a, b, rng.choice([a, *EDGES[:6]]), rng.integers(-1, 4), number]
            for number in range(FUNCTIONS)
            for a, b in pairs
        ]
    )


def in_python(function, row):
    try:
        return float(function(row.copy()))
    except (ArithmeticError, ValueError):
        return "an error"


def are_alike(ours, theirs):
    if isinstance(ours, str) or isinstance(theirs, str):
        return ours == theirs
    return repr(float(ours)) == repr(theirs) or math.isclose(ours, theirs, abs_tol=1e-14)


def differences(device, seed, tmp_path):
    texts, module = generated(seed, FUNCTIONS)
    function, space = define(tmp_path, module), wb.Reals(-1, 1, size=5)
    _, rows, outputs, statuses = compiled_outputs(device, function, space, rows_for(seed))
    assert np.mean(statuses >= NEEDS_PYTHON) < 0.25  # a run leaves those to Python
    found = {}
    for row, (value, violation), status in zip(rows, outputs, statuses, strict=True):
        ours = "an error" if status or violation == RAISED_VIOLATION else value
        theirs = in_python(function, row)
        if status < NEEDS_PYTHON and not are_alike(ours, theirs):
            found.setdefault(texts[int(row[4])], f"{ours}, not {theirs}, at {row[:4].tolist()}")
    return [text + difference for text, difference in found.items()]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_a_generated_function_means_what_it_means_in_python(device, seed, tmp_path):
    assert not differences(device, seed, tmp_path)
