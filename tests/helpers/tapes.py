"""What the generated interpreters are tested with."""

import numpy as np

from warpbreed.machine.epilogues import Epilogue
from warpbreed.machine.reference import NUMPY
from warpbreed.machine.straight_line import unrolled

SQUARED_ERROR = Epilogue(1, lambda output, target: ((output - target) * (output - target),))


def run_tape(instructions, words, features):
    """Return the last output of one tape on every row, computed by NumPy."""

    def column(number):
        return [features[:, number].astype(np.float64)]

    def constant(bits):
        return [np.full(len(features), np.uint32(bits).view(np.float32), np.float64)]

    with np.errstate(all="ignore"):
        return unrolled(instructions, words, NUMPY, column, constant)[-1][0]
