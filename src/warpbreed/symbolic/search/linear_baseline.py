"""Holds the pick against a ridge regression on all columns, which replaces it or is offered.

Where the truth is many small effects, none pays for its own term, and yet together they predict.
The regression never goes through the refiner, whose least squares would undo its shrinkage.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.custom_operators import custom_operators_of, parse_operators
from warpbreed.expressions.formula import Formula, evaluate, size
from warpbreed.expressions.printing import name_text, number_text
from warpbreed.spaces.trees.nodes import MAX_TREE_NODES
from warpbreed.symbolic.constraints.search_space import SearchSpace
from warpbreed.symbolic.evidence.noise import EXACT_LOSS
from warpbreed.symbolic.library.regressions import linear_formula, linear_size
from warpbreed.symbolic.library.ridge import (
    Ridge,
    cross_validated_ridge,
    ridge_on_all_rows,
    usable_columns,
)
from warpbreed.symbolic.model import FrontEntry, NoiseEstimate, TrainingData
from warpbreed.symbolic.options import FitOptions
from warpbreed.symbolic.public_options import DEFAULT_MAX_SIZE
from warpbreed.symbolic.refine.pick import MIN_GAIN
from warpbreed.symbolic.refine.selection import Front, LinearOffer
from warpbreed.text import r2_text

_MIN_ROWS, _MAX_ROWS, _MAX_CELLS, _MAX_WORK = 20, 32_768, 1 << 22, 4e9
_STANDARD_ERRORS, _CLEAR_NATS, _CLEAR_GAIN = 2.0, 4.0, 0.02  # the last is a share of the loss
_DISTINCT_ROWS_PER_COLUMN, _MIN_DISTINCT = 10, 0.9
_ROUNDING = 0.01  # of the error, by which rounding may move the predictions


def with_linear_baseline(
    front: Front,
    space: SearchSpace,
    training: TrainingData,
    validation: TrainingData | None,
    output: int,
) -> Front:
    """The front with the regression as its pick or as its offer, if that has earned it.

    The front's columns are those of `training`: feature screening has seen the target, so the
    columns that it keeps would look too good in cross-validation.
    """
    if front.left_out is None or space.template or space.constraints:
        return front
    (data, predictions, freedom, _), features = front.left_out, training.features
    _, values, scales, custom_loss = data.full
    width, pick = features.shape[1], front.entries[front.pick]
    if custom_loss or data.rows < _MIN_ROWS or width < 2 or linear_size(width) > MAX_TREE_NODES:
        return front
    pick_losses = data.full.row_losses(predictions)
    if not EXACT_LOSS < pick_losses.mean() < math.inf:
        return front
    kept = np.setdiff1d(np.arange(len(features)), front.assessment.wild_rows, assume_unique=True)
    rows = _affordable_rows(data.rows, width)
    table = features[kept[rows]]
    table = table[:, columns := usable_columns(table)]
    if len(columns) < 2 or np.ptp(values[rows]) == 0 or _has_many_copies(table):
        return front
    with np.errstate(all="ignore"):
        ridge, left_out = cross_validated_ridge(table, values[rows], scales[rows])
        losses = np.square((left_out - values[rows]) * scales[rows])
    is_better = _is_clearly_lower(losses, pick_losses[rows], freedom * len(rows) / data.rows)
    has_room = linear_size(len(columns)) <= space.max_size
    # A pick that is too long to read has nothing but its error to recommend it.
    is_better |= (
        has_room and pick.size > DEFAULT_MAX_SIZE and losses.sum() < pick_losses[rows].sum()
    )
    is_asked_for = has_room and space.operator_names == ["+"]
    if not ((is_better or is_asked_for) and np.isfinite(losses).all()):
        return front
    if has_room and len(rows) < data.rows:
        all_scales = np.zeros(len(features))
        all_scales[kept] = scales
        given = training.values[:, output], all_scales, kept[rows], ridge.penalty
        ridge = ridge_on_all_rows(features, columns, *given)
    formula = _rounded(ridge, columns, table, scales[rows], _ROUNDING * math.sqrt(losses.mean()))
    held_back = None
    if validation and front.left_out.validation:
        wild = [row - len(features) for row in front.assessment.wild_rows if row >= len(features)]
        outputs = np.delete(evaluate(formula, validation.features), wild)
        held_back = front.left_out.validation.errors(outputs)[1]
    if held_back is not None and not is_asked_for and not held_back > (pick.validation_score or 0):
        return front
    fitted = evaluate(formula, features)[kept] if has_room or len(rows) < data.rows else left_out
    # Of a long table, the other rows are new to a regression that was fitted to the sample.
    expected = fitted.copy()
    expected[rows] = left_out
    error, score = data.errors(expected)
    if not has_room:
        is_offered = error < front.assessment.expected_error
        return front._replace(offer=LinearOffer(len(columns), error, score) if is_offered else None)
    entry = FrontEntry(formula, *data.errors(fitted), held_back)
    return _with_pick(front, entry, error, score)


def offer_notes(front: Front, target: str, options: FitOptions) -> list[str]:
    """Say that a regression does better than the pick, and how to get it."""
    if (offer := front.offer) is None:
        return []
    nodes, pick = linear_size(offer.columns), front.assessment
    has_shape = bool(options.shape or custom_operators_of(parse_operators(options.operators)))

    def figures(error: float, score: float) -> str:
        if front.loss == "relative":
            return f"a relative error of {number_text(float(f'{100 * error:.3g}'))}%"
        return f"R² {r2_text(score)}"

    return [
        f"A linear formula of {offer.columns:,} columns (ridge regression) predicts "
        f"{name_text(target)} better than the pick: expect "
        f"{figures(offer.error, offer.score)} on new rows, against "
        f"{figures(pick.expected_error, pick.expected_score)}. To get it, fit with "
        f'`--max-size {nodes} --operators +`, or in Python `max_size={nodes}, operators=["+"]`'
        f"{', and with no guesses, costs or operators of your own' * has_shape}."
    ]


def _affordable_rows(rows: int, columns: int) -> NDArray[np.intp]:
    """A sample that does not depend on the seed, so that another run finds the same regression."""
    by_work = max(_MAX_WORK / columns**2, math.sqrt(_MAX_WORK / columns) * (columns**3 > _MAX_WORK))
    count = int(min(rows, _MAX_ROWS, _MAX_CELLS // columns, by_work))
    return np.sort(np.random.default_rng(0).choice(rows, count, False))


def _has_many_copies(table: NDArray[Any]) -> bool:
    """Whether a regression could learn a left-out row from its replicates."""
    distinct = len(set(map(np.ndarray.tobytes, table)))
    return distinct < min(_MIN_DISTINCT * len(table), _DISTINCT_ROWS_PER_COLUMN * table.shape[1])


def _is_clearly_lower(
    losses: NDArray[np.float64], pick_losses: NDArray[np.float64], freedom: float
) -> bool:
    """A paired test of the rows' left-out losses.

    The pick's include a charge for its search, worth `freedom` nats. Between two nearly equal
    formulas that alone would pass the test, so the gain must exceed it.
    """
    gains, rows = pick_losses - losses, len(losses)
    min_gain = max(_CLEAR_GAIN, -math.expm1(-2 * (freedom + _CLEAR_NATS) / rows))
    chance = _STANDARD_ERRORS * gains.std() / math.sqrt(rows)
    return bool(gains.mean() > max(chance, min_gain * pick_losses.mean()))


def _rounded(
    ridge: Ridge, columns: list[int], table: NDArray[Any], scales: NDArray[Any], tolerance: float
) -> Formula:
    """The formula with the fewest digits that keep its scaled predictions within `tolerance`."""

    def is_close(gaps: Any) -> bool:
        return bool(np.sqrt(np.mean(np.square(gaps * scales))) <= tolerance)

    for digits in range(3, 18):
        slopes = np.array([float(f"{slope:.{digits}g}") for slope in ridge.slopes])
        gaps = table @ (ridge.slopes - slopes)
        shift = float(np.average(gaps, weights=np.square(scales / scales.max())))
        if is_close(gaps - shift):
            break
    exact = ridge.intercept + shift
    shorter = (float(f"{exact:.{digits}g}") for digits in range(3, 18))
    intercept = next((each for each in shorter if is_close(each - exact)), exact)
    return linear_formula(intercept, dict(zip(columns, slopes.tolist(), strict=True)))


def _with_pick(front: Front, pick: FrontEntry, error: float, score: float) -> Front:
    """As ever, the pick takes the place of formulas that are no longer and fit better."""
    factor, nodes = math.sqrt(1 - MIN_GAIN), size(pick.formula)
    shorter = [e for e in front.entries if e.size < nodes and e.error * factor > pick.error]
    longer = [e for e in front.entries if e.size > nodes and e.error < pick.error * factor]
    if noise := front.assessment.noise:
        sizes = (0.0, error) if front.loss == "relative" else (error, 0.0)
        noise = NoiseEstimate(*sizes, False, noise.is_random)
    assessment = front.assessment._replace(
        noise=noise, expected_error=error, expected_score=score, rivals=[]
    )
    return front._replace(
        entries=[*shorter, pick, *longer], pick=len(shorter), assessment=assessment
    )
