"""Confidence intervals from the profile likelihood (Bates and Watts, 1988, chapter 6).

An end is where the fit, with one constant held and all others fitted again, is worse than the best
by as much as Student's t allows. So an interval may be lopsided or endless, as Wald's never is.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from warpbreed.engine.stopping import UNLIMITED, TimeBudget
from warpbreed.expressions.forms import Form
from warpbreed.expressions.formula import columns_of, evaluate, renumber_columns
from warpbreed.symbolic.constants import CONFIDENCE, FittedConstants, student_quantile
from warpbreed.symbolic.evidence.noise import EXACT_LOSS
from warpbreed.symbolic.model import TargetModel
from warpbreed.symbolic.parametric.fitter import GroupFitter
from warpbreed.symbolic.parametric.flattening import flattened, with_indicators
from warpbreed.symbolic.parametric.rows import Floats, GroupedRows, Indexes

MAX_GROUPS, _MAX_CELLS = 1000, 200_000  # the second counts rows times constants
_MAX_FLAT_CONSTANTS, _MAX_PICKED = 48, 10
_ROUNDS, _STEPS, _TOLERANCE = 40, 30, 1e-7
_CLOSE, _GROWTH, _ENDLESS = 2e-3, 4.0, 1e6  # the last is in standard errors
_ROUNDING = 1e-10  # of a value: with a smaller error, the loss is too noisy to trace
_MIN_SECONDS = 0.1  # for a pick whose time is spent; a few constants usually need a tenth of it


@np.errstate(all="ignore")
def with_profiles(
    fitter: GroupFitter,
    form: Form,
    constants: FittedConstants,
    variances: Floats,
    budget: TimeBudget = UNLIMITED,
) -> FittedConstants:
    """Add the intervals, unless the table is too large. `variances` are of the scaled errors.

    The end of the `budget` raises TimeoutError.
    """
    rows, shared, values, errors = fitter.rows, constants.shared, constants.values, constants.errors
    assert constants.scatter is not None
    if rows.groups > MAX_GROUPS or rows.sizes.max() * form.constants > _MAX_CELLS:
        return constants
    ends, groups = constants.intervals(), np.flatnonzero(np.isfinite(values[:, 0]))
    quantiles = student_quantile(CONFIDENCE, constants.scatter.freedom)[groups]
    limits, own = quantiles**2 * variances[groups], constants.own
    flat, places = flattened(form, shared, len(groups) if shared else 1)
    if not shared:
        ends[groups] = _trace(fitter, form, groups, values[groups], limits, (), budget)
    elif flat.constants <= _MAX_FLAT_CONSTANTS:
        whole = GroupFitter(fitter.device, with_indicators(rows.select(groups)))
        start = np.empty((1, flat.constants))
        start[0, places] = values[groups]
        traced = _trace(whole, flat, np.zeros(1, np.int64), start, limits[:1], (), budget)
        ends[groups] = traced[0, places]
    else:
        # So many groups pin the shared constants down. Their error only widens the others'.
        matrices = fitter.information(
            form._replace(bounds=()), groups, values[groups], own
        ).matrices
        alone = np.sqrt(matrices.diagonal(0, 1, 2) * variances[groups, None])
        traced, best = (
            _trace(fitter, form, groups, values[groups], limits, shared, budget),
            values[groups, :, None],
        )
        widened = best + (traced - best) * np.nan_to_num(errors[groups] / alone, nan=1)[..., None]
        ends[groups[:, None], own] = widened[:, own]
    is_open = np.isinf(errors)[..., None]
    ends = np.where(is_open, [-np.inf, np.inf], ends).clip(*form.limits[..., None])
    return constants._replace(profiles=ends)


@np.errstate(all="ignore")
def with_profiled_pick(model: TargetModel, budget: TimeBudget = UNLIMITED) -> TargetModel:
    """Add the intervals to a search's pick, on the host, if the model still holds all its rows."""
    entry, sample = model.entry(), model.plot_sample
    if not (sample and (constants := entry.constants) and (scatter := constants.scatter)):
        return model
    is_whole = len(sample.target) == model.rows and model.is_least_squares and not constants.names
    if not (
        is_whole and constants.profiles is None and 0 < len(constants.parameters) <= _MAX_PICKED
    ):
        return model
    columns = columns_of(entry.formula)
    formula = renumber_columns(entry.formula, {number: k for k, number in enumerate(columns)})
    features = np.reshape([sample.columns[number] for number in columns], (-1, model.rows)).T
    scales = 1 / np.hypot(scatter.absolute[0], scatter.relative[0] * evaluate(formula, features))
    if model.assessment is None or model.assessment.noise is None:
        scales = 1 / np.abs(sample.target) if model.loss == "relative" else np.ones(model.rows)
        scales *= 1 if sample.weights is None else np.sqrt(sample.weights)
        scales /= 1 if sample.sigma is None else sample.sigma
    if not np.isfinite(scales).all() or 1 - entry.score < EXACT_LOSS:
        return model
    rows = GroupedRows.of(
        features,
        sample.target,
        np.where(sample.is_wild if sample.is_wild is not None else False, 0, scales / scales.max()),
    )
    fitter, form = GroupFitter(None, rows), Form.of(formula, constants.parameters, len(columns))
    best = fitter.fit(form, group := np.zeros(1, np.int64), constants.values)
    unit = (
        fitter.information(form, group, best.values, range(form.constants)).matrices[0].diagonal()
    )
    # The search's weights were a little different, so its errors set the scale.
    variance = np.nanmedian(np.append(constants.errors[0] ** 2 / unit, np.nan))
    budget = max(budget, TimeBudget(time.perf_counter() + _MIN_SECONDS))
    try:
        given = constants._replace(values=best.values), np.array([variance]), budget
        found = with_profiles(fitter, form, *given)
    except TimeoutError:
        return model
    if found.profiles is None or not 0 < variance < np.inf:
        return model
    ends = found.profiles + (constants.values - best.values)[..., None]
    front = list(model.front)
    front[model.pick] = entry._replace(constants=constants._replace(profiles=ends))
    return replace(model, front=front)


@np.errstate(all="ignore")
def _trace(
    fitter: GroupFitter,
    form: Form,
    groups: Indexes,
    values: Floats,
    limits: Floats,
    fixed: Collection[int],
    budget: TimeBudget,
) -> Floats:
    """Both ends for each constant of each group. `limits` say how far the loss may rise."""
    free = [j for j in range(form.constants) if j not in fixed and j not in form.given]
    best = fitter.fit(form, groups, values, fixed)
    inverse = fitter.information(form._replace(bounds=()), groups, values, free).matrices
    ends = np.repeat(values[..., None], 2, axis=-1)
    for j in free:
        if budget.is_spent:
            raise TimeoutError
        # As Wald has it: the move of all constants that takes this one to either end.
        move = inverse[:, :, j] * np.sqrt(limits / inverse[:, j, j])[:, None]
        move[:, [k for k in range(form.constants) if k not in free]] = 0
        ends[:, j] += move[:, j, None] * [-1, 1]
        sizes = np.abs(move[:, j])
        rows = np.flatnonzero((sizes > _ROUNDING * np.abs(values[:, j])) & (sizes < np.inf))
        both, moves = np.tile(rows, 2), np.vstack([-move[rows], move[rows]])
        given = groups[both], values[both], moves, best.losses[both], limits[both]
        ends[rows, j] = _walk(fitter, form, j, [*fixed, j], *given).reshape(2, -1).T
    return ends


def _walk(
    fitter: GroupFitter,
    form: Form,
    j: int,
    fixed: Sequence[int],
    groups: Indexes,
    values: Floats,
    moves: Floats,
    losses: Floats,
    limits: Floats,
) -> Floats:
    """Move constant j from each best point until the loss has risen by its limit.

    Distances are in multiples of `moves`, and heights are the roots of the rises over the limits.
    """
    count, origin, unit = len(groups), values[:, j].copy(), moves[:, j].copy()
    reach = (form.limits[(unit > 0).astype(int), j] - origin) / unit  # to its bound
    inside, inside_height = np.zeros(count), np.zeros(count)
    outside, outside_height = np.full(count, np.inf), np.full(count, np.inf)
    distance, is_open = np.minimum(1.0, reach), np.ones(count, bool)
    for turn in range(_ROUNDS):
        if not len(k := np.flatnonzero(is_open)):
            break
        at = distance[k]
        along = (values[k] + moves[k] * (at - inside[k])[:, None]).clip(*form.limits)
        found = fitter.fit(form, groups[k], along, fixed, _STEPS, _TOLERANCE)
        # The straight line may have left the valley.
        if len(lost := np.flatnonzero(~(found.losses < losses[k] + 1.2 * limits[k]))):
            still = np.where(np.arange(form.constants) == j, along[lost], values[k[lost]])
            again = fitter.fit(form, groups[k[lost]], still, fixed, _STEPS, _TOLERANCE)
            is_better = again.losses < found.losses[lost]
            found.put(lost[is_better], again.take(is_better))
        height = np.sqrt(((found.losses - losses[k]) / limits[k]).clip(0))
        is_in, old = height < 1, inside[k]
        moved = k[is_in & (at > old)]
        new = found.values[is_in & (at > old)]
        moves[moved] = (new - values[moved]) / (distance - inside)[moved, None]
        values[moved], inside[moved], inside_height[moved] = (
            new,
            distance[moved],
            height[is_in & (at > old)],
        )
        outside[k[~is_in]], outside_height[k[~is_in]] = at[~is_in], height[~is_in]
        share = (1 - inside_height[k]) / (outside_height[k] - inside_height[k])
        share = share.clip(0.05, 0.95) if turn % 3 < 2 else 0.5
        between = inside[k] + (outside[k] - inside[k]) * np.where(
            outside_height[k] < np.inf, share, 0.5
        )
        farther = np.minimum(at * np.clip(height ** -(1.0 + turn), 1, _GROWTH), reach[k])
        distance[k] = np.where(outside[k] < np.inf, between, farther)
        is_close = np.abs(height - 1) < _CLOSE
        distance[k[is_close]] = at[is_close] / height[is_close]
        is_endless = is_in & (at > _ENDLESS)
        distance[k[is_endless]] = np.inf
        is_stuck = (is_in & (at >= reach[k])) | (outside[k] - inside[k] < 1e-4 * at)
        is_open[k[is_close | is_endless | is_stuck]] = False
    return origin + unit * distance
