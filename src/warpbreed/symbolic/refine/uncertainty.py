"""Reduced χ² and the standard errors of a formula's constants, from the target's error bars."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Formula, columns_of, exponent_indexes, renumber_columns
from warpbreed.expressions.rationals import simple_cost
from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.model import Uncertainty
from warpbreed.symbolic.refine.constant_optimization import linearize

_CHUNK_ROWS, _MAX_CONSTANTS = 16_384, 64
_DEPENDENT = 1e-12  # an eigenvalue of the constants' correlations


def uncertainty_of(
    formula: Formula,
    features: NDArray[Any],
    values: NDArray[np.float64],
    sigma: NDArray[np.float64],
    fixed: Collection[Any],
) -> Uncertainty:
    """Estimate from the Jacobian. Simple exponents and the numbers in `fixed` count as exact."""
    exponents, used = set(exponent_indexes(formula)), columns_of(formula)
    indexes = [
        i
        for i, node in enumerate(formula)
        if isinstance(node, float) and node not in fixed
        if not (i in exponents and simple_cost(node) is not None)
    ][:_MAX_CONSTANTS]
    formula = renumber_columns(formula, {number: i for i, number in enumerate(used)})
    chi2, gram, units = 0.0, np.zeros((len(indexes),) * 2), None
    with np.errstate(all="ignore"):
        for first in range(0, len(values), _CHUNK_ROWS):
            rows = slice(first, first + _CHUNK_ROWS)
            sample = Sample(features[rows, used], values[rows], 1 / sigma[rows])
            part = linearize(sample, formula, indexes)
            units = part.norms if units is None else units
            jacobian = part.jacobian * (part.norms / units)[:, None]
            chi2, gram = chi2 + part.loss * len(part.residuals), gram + jacobian @ jacobian.T
        sizes, directions = np.linalg.eigh(np.nan_to_num(gram, posinf=0, neginf=0))
        is_known = sizes > _DEPENDENT * sizes.max(initial=0)
        errors = np.sqrt(np.square(directions[:, is_known]) @ (1 / sizes[is_known])) / units
    # The data cannot tell apart constants that can make up for each other.
    errors[np.abs(directions[:, ~is_known]).max(axis=1, initial=0) > 1e-4] = math.inf
    freedom = len(values) - np.count_nonzero(is_known)
    reduced = chi2 / freedom if freedom > 0 else math.inf
    return Uncertainty(float(reduced), dict(zip(indexes, errors.tolist(), strict=True)))
