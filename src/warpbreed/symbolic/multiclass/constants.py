"""The last fit of the picked formulas, in which inner constants move too, and their rounding."""

from collections.abc import Sequence

import numpy as np

from warpbreed.expressions.formula import Formula, evaluate
from warpbreed.symbolic.data.linearization import values_of
from warpbreed.symbolic.multiclass.logits import LogitSpace
from warpbreed.symbolic.multiclass.softmax import (
    Labels,
    Logit,
    SoftmaxFit,
    fit_softmax,
    misfit_of,
)
from warpbreed.symbolic.refine.snapping import rounded_values

_STEPS, _STEP_LENGTHS, _MIN_GAIN = 8, (1.0, 0.3, 0.1), 0.02  # the gain in nats
_ROUNDING_NATS = 0.1  # for each formula


def polished(pick: SoftmaxFit, space: LogitSpace, labels: Labels) -> SoftmaxFit:
    """Fit all constants to the rows of `space`, by the Gauss-Newton method.

    Only the coefficients move if the others would lead to a pole or break a limit.
    """
    logits = [space.linearized(e.formula, e.parameters, e.centres) for e in pick.logits]
    outer = fit_softmax(logits, labels, pick.width, keeps_width=True)
    logits = [_with_inner_constants(each, space) for each in outer.logits]
    misfit, best = misfit_of(logits, labels, pick.width), outer
    for _ in range(_STEPS * any(map(space.inner_parameters, outer.logits))):
        aim = fit_softmax(logits, labels, pick.width, keeps_width=True)
        trials = (_moved(logits, aim.logits, length, space) for length in _STEP_LENGTHS)
        priced = ((misfit_of(each, labels, pick.width), each) for each in trials)
        if not (found := next((p for p in priced if p[0] < misfit - _MIN_GAIN), None)):
            break
        misfit, logits = found
        best = aim._replace(logits=logits)
    pairs = zip(best.logits, outer.logits, strict=True)
    return best if all(space.is_as_safe(new.formula, old.formula) for new, old in pairs) else outer


def _with_inner_constants(logit: Logit, space: LogitSpace) -> Logit:
    """Their priors are centred on what the search found, as 0 means nothing for them."""
    inner = space.inner_parameters(logit)
    centres = np.append(logit.centres, values_of(logit.formula, inner))
    return space.linearized(logit.formula, [*logit.parameters, *inner], centres)


def _moved(
    logits: Sequence[Logit], aims: Sequence[Logit], length: float, space: LogitSpace
) -> list[Logit]:
    pairs = zip(logits, aims, strict=True)
    moved = (old.with_values(old.values + length * (aim.values - old.values)) for old, aim in pairs)
    return [space.linearized(each.formula, each.parameters, each.centres) for each in moved]


def with_reference_class(fit: SoftmaxFit) -> SoftmaxFit:
    """Make a constant formula 0, if all have an intercept. The probabilities stay the same."""
    constants = [float(each.values[0]) for each in fit.logits if _is_constant(each)]
    are_intercepts = [np.all(each.design == 1, axis=1) for each in fit.logits]
    if not constants or any(each.sum() != 1 for each in are_intercepts):
        return fit
    pairs = zip(fit.logits, are_intercepts, strict=True)
    return fit._replace(logits=[e.with_values(e.values - max(constants) * at) for e, at in pairs])


def _is_constant(logit: Logit) -> bool:
    return len(logit.formula) == len(logit.parameters) == 1


def printed(logit: Logit, fit: SoftmaxFit, space: LogitSpace) -> Formula:
    """A class's formula with the digits that matter. `fit` is of it against its competitors."""
    others = fit.logits[1].outputs

    def loss(formula: Formula) -> float:
        return fit.labels.total_loss(np.array([evaluate(formula, space.features), others]))

    limit = loss(logit.formula) + _ROUNDING_NATS
    for shrink in (1.0, 1e-2, 1e-6):
        values = rounded_values(logit.values, fit.covariance, logit.units, shrink)[0]
        formula = logit.with_values(values).formula
        if loss(formula) <= limit and space.is_as_safe(formula, logit.formula):
            return space.tidied(formula)
    return space.tidied(logit.formula)
