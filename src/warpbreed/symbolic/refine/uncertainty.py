"""The standard errors of a formula's constants, and the error to expect of it on new rows."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Formula, evaluate
from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.data.linearization import (
    SHORT_TABLE,
    linearize,
    parameters_of,
)
from warpbreed.symbolic.evidence.prior import coefficient_indexes
from warpbreed.symbolic.model import Uncertainty

_DEPENDENT = 1e-12  # an eigenvalue of the constants' correlations
_MAX_LEVERAGE = 0.9


@np.errstate(all="ignore")
def uncertainty_of(
    formula: Formula, sample: Sample, rows: int, variance: float | None, fixed: Collection[Any]
) -> Uncertainty:
    """Estimate from the Jacobian on a sample of the table's `rows`.

    `variance` is that of the scaled errors, if error bars give it. The numbers in `fixed` count as
    exact, and so do simple ones unless they are the coefficient of a term.
    """
    measured = {i for parameter in parameters_of(formula) for i in parameter}
    coefficients = {i for term in coefficient_indexes(formula) for i in term} - measured
    parameters = [p for p in parameters_of(formula, coefficients) if formula[p[0]] not in fixed]
    linear, seen = linearize(sample, formula, parameters), np.count_nonzero(sample.scales)
    sizes, directions = np.linalg.eigh(np.nan_to_num(linear.gram, posinf=0, neginf=0))
    is_known = sizes > _DEPENDENT * sizes.max(initial=0)
    freedom = seen - np.count_nonzero(is_known)
    found = linear.loss * len(sample.values) / freedom if freedom > 0 else math.inf
    spread = (found if variance is None else variance) * len(sample.values) / rows
    errors = np.sqrt(np.square(directions[:, is_known]) @ (spread / sizes[is_known])) / linear.norms
    # The data cannot tell apart constants that can make up for each other.
    errors[np.abs(directions[:, ~is_known]).max(axis=1, initial=0) > 1e-4] = math.inf
    errors = np.nan_to_num(errors, nan=math.inf, posinf=math.inf)
    by_index = {p[0]: error for p, error in zip(parameters, errors.tolist(), strict=True)}
    return Uncertainty(None if variance is None else found / variance, by_index)


@np.errstate(all="ignore")
def left_out_predictions(formula: Formula, sample: Sample, freedom: float) -> NDArray[np.float64]:
    """What the formula would predict for each row, had it been found and fitted without that row.

    This follows from the rows' leverages, as in the PRESS statistic. The choice of the form counts
    as `freedom` more constants.
    """
    parameters, rows = parameters_of(formula), np.count_nonzero(sample.scales)
    predictions = evaluate(formula, sample.features)
    residuals, scales = sample.scaled_residuals(predictions)
    leverages: Any = len(parameters) / rows  # their mean, which is enough for a long table
    if len(predictions) <= SHORT_TABLE:
        leverages = linearize(sample, formula, parameters).leverages()
    kept = (1 - np.clip(leverages, 0, _MAX_LEVERAGE)) * rows / (rows + freedom)
    return predictions - np.nan_to_num(residuals / scales) * (1 / kept - 1)
