"""Losses other than the squared error: parsing the user's `loss`, and fitting under it.

Built-in losses are expressions, as the user's own may be, so both take the same path.
"""

import math
import re
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.expressions.custom_operators import checked_body
from warpbreed.expressions.formula import Column, CustomOperator, Formula
from warpbreed.expressions.parsing import parse_formula
from warpbreed.expressions.printing import formula_text, number_text
from warpbreed.expressions.tracing import NotAFormula, trace_function
from warpbreed.machine.autodiff import Dual, DualPrimitives
from warpbreed.machine.epilogues import Epilogue
from warpbreed.machine.operators import Operator
from warpbreed.machine.reference import NUMPY

LOG_LOSS = "log"
_MIN_DEVICE_ERROR = 1e-4  # in units of the target's std
AUTO, SQUARED, RELATIVE = LEAST_SQUARES = "auto", "squared", "relative"
_NAMES = ("prediction", "target")
_ERROR = "(prediction - target)"
# The last term costs about a nat each time the log-odds grow e times. Otherwise a formula that
# separates the classes would gain for ever from larger constants. At 0, this order of the
# arguments gives max and abs the slopes of the same side, so that their kinks cancel.
_LOG = (
    "max(0, prediction) + log(1 + exp(-abs(prediction))) - prediction*target"
    " + {}*log(1 + prediction**2)"
)
_BUILTIN_LOSSES = {
    "absolute": f"abs{_ERROR}",
    "huber": f"min(abs{_ERROR}, {{0}})*(abs{_ERROR} - 0.5*min(abs{_ERROR}, {{0}}))",
    "quantile": f"max({_ERROR}*(1 - {{0}}), -{_ERROR}*{{0}})",
}
_CALL = re.compile(r"\s*(huber|quantile)\s*(?:\(\s*([-+]?[0-9.]+(?:e[-+]?[0-9]+)?)\s*\))?\s*")
_HUBER_FRACTION = 0.1  # of the target's std
_MINIMUM_TOLERANCE = 1e-3  # in stds: how far from the target a loss may have its minimum
_SAMPLE_TARGETS = 100


class Loss(NamedTuple):
    """A loss for each row, with the quadratic model of it that fitting constants needs."""

    name: str
    row_loss: Operator  # of a prediction and a target
    takes_logits: bool  # then targets are 0 or 1
    has_floor: bool = False  # a perfect prediction may cost something, as in a log-likelihood

    def floors(self, values: NDArray[np.float64]) -> Any:
        """Return the loss of a perfect prediction of each value."""
        if not self.has_floor:
            return 0.0
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.row_loss.define(NUMPY, values, values), posinf=0, neginf=0)

    def quadratic_model(
        self, m: Any, prediction: Any, target: Any, unit: Any, min_error: float
    ) -> tuple[Any, Any, Any]:
        """Return a row's loss, and half its negative gradient and its curvature, in `unit`s."""
        arguments = Dual(prediction * unit, (unit,)), Dual(target * unit)
        found = self.row_loss.define(DualPrimitives(m), *arguments)
        loss, descent = found.value, found.tangents[0] * -0.5
        if not self.takes_logits:
            # The parabola's vertex is at the target, as in iteratively reweighted least squares.
            curvature = m.abs(descent) / m.max(m.abs(target - prediction), m.constant(min_error))
            return loss, descent, curvature
        if self.name != LOG_LOSS:
            return loss, descent, descent * descent * 2.0 / (m.abs(loss) + 1e-3)
        # Newton's curvature, plus a term that bounds the step for a row far on the wrong side.
        size = m.abs(prediction)
        odds = m.exp(-size)
        curvature = odds * 0.5 / ((odds + 1.0) * (odds + 1.0)) + m.abs(descent) / (size + 8.0)
        return loss, descent, curvature

    def epilogue(self, tangents: int) -> Epilogue:
        """Sum the normal equations, with each row weighted by its curvature, and then the loss.

        Each program is also given the target's unit, and a factor for the loss.
        """

        def terms(m: Any, output: Any, target: Any, *given: Any) -> tuple[Any, ...]:
            mean, slope, intercept, unit, norm = given
            centred = (output.value if tangents else output) - mean
            prediction = slope * centred + intercept
            found = self.quadratic_model(m, prediction, target, unit, _MIN_DEVICE_ERROR)
            loss, descent, curvature = (each * norm for each in found)
            parts = 1.0, centred, *(output.tangents if tangents else ())
            weighted = [curvature * part for part in parts]
            products = (a * b for row, a in enumerate(weighted) for b in parts[: row + 1])
            return *products, *(descent * part for part in parts), loss

        count = (tangents + 3) * (tangents + 4) // 2
        return Epilogue(count, terms, parameters=5, calls_functions=True, tangents=tangents)


def loss_text(given: object) -> str:
    """Return the user's `loss` as text. A function is traced into an expression."""
    if isinstance(given, str):
        return given
    if not callable(given):
        raise InputError.about(
            "loss", f"must be a name, an expression or a function, not {given!r:.60}."
        )
    try:
        count, body = trace_function(given)
        if count != 2:
            raise NotAFormula("it must take a prediction and a target")
    except NotAFormula as error:
        raise InputError.about("loss", f"cannot be compiled: {error}.") from error.__cause__
    return formula_text(body, _NAMES)


def choose_loss(text: str, values: NDArray[np.float64], is_classification: bool) -> Loss | str:
    """Return the loss that a text means for these targets. One of LEAST_SQUARES stays a name."""
    if is_classification and text in (AUTO, LOG_LOSS):
        # The coefficient goes in powers of 4, since each value needs its own interpreter.
        return _loss(LOG_LOSS, _LOG.format(4.0 ** -round(math.log(2 * len(values), 4))), True)
    call = _CALL.fullmatch(text)
    if is_classification and (call or text in (*LEAST_SQUARES, *_BUILTIN_LOSSES)):
        raise InputError.about(
            "loss", f"{text!r} is for numbers. For classes use 'log', or an expression."
        )
    if text == LOG_LOSS:
        raise InputError.about(
            "loss",
            "'log' is for classes: use SymbolicClassifier, or --classify. For errors in the "
            "logarithm, give 'log(prediction/target)**2'.",
        )
    if text in LEAST_SQUARES:
        return text
    if call:
        number = _parameter(call[1], call[2], values)
        body = _BUILTIN_LOSSES[call[1]].format(number)
        return _loss(f"{call[1]}({number_text(number)})", body, False)
    if text.isidentifier() and text not in _BUILTIN_LOSSES:
        raise InputError.about(
            "loss",
            f"{text!r} is unknown. Choose from {', '.join([*LEAST_SQUARES, *_BUILTIN_LOSSES])}, "
            "or give an expression of prediction and target.",
        )
    loss = _loss(text, _BUILTIN_LOSSES.get(text, text), is_classification)
    loss = loss._replace(has_floor=not is_classification)
    if not is_classification and _is_squared_error(loss):
        return SQUARED
    return loss._replace(has_floor=bool(np.any(loss.floors(values))))


def require_minimum_at_target(loss: Loss, values: NDArray[np.float64]) -> None:
    """Raise if a loss is lower beside the target, since the search would stop too early."""
    distinct = np.unique(values)
    targets = distinct[:: max(1, len(distinct) // _SAMPLE_TARGETS)]
    step = _MINIMUM_TOLERANCE * robust_std(values)
    with np.errstate(all="ignore"):
        at, *near = (loss.row_loss.define(NUMPY, targets + by, targets) for by in (0, -step, step))
        is_lower = np.fmin(*near) < at - 1e-12 * np.abs(at)
    if is_lower.mean() > 0.5:  # not at an end of the range alone, as with a count of 0
        raise InputError.about(
            "loss",
            "must be lowest where the prediction equals the target, but for the target "
            f"{targets[is_lower][0]:.6g} it is lower beside that. Transform the target instead, "
            "or leave out the term that moves the lowest point.",
        )


def _is_squared_error(loss: Loss) -> bool:
    """Whether a loss is the squared error, whose linear scaling has a quicker closed form."""
    errors: list[Formula] = [("-", Column(0), Column(1)), ("-", Column(1), Column(0))]
    errors += [("abs", *error) for error in errors]
    body = cast(CustomOperator, loss.row_loss.name).body
    return any(body in (("square", *error), ("*", *error, *error)) for error in errors)


def _parameter(name: str, given: str | None, values: NDArray[np.float64]) -> float:
    if given is None:
        return 0.5 if name == "quantile" else float(f"{_HUBER_FRACTION * robust_std(values):.1g}")
    number = float(given) if given.count(".") < 2 and given.strip("+-.") else 0.0
    if not 0 < number < (1 if name == "quantile" else 1e30):
        allowed = "between 0 and 1" if name == "quantile" else "above 0"
        raise InputError.about("loss", f"{name} needs a number {allowed}, but it has {given}.")
    return number


def robust_std(values: NDArray[Any]) -> float:
    """Estimate the standard deviation from the median absolute deviation."""
    deviations = np.abs(values - np.median(values))
    return float(1.4826 * np.median(deviations) or deviations.mean() or 1.0)


def _loss(name: str, text: str, takes_logits: bool) -> Loss:
    body: Formula = checked_body("loss", parse_formula("loss", text, _NAMES))
    loss = Loss(name, CustomOperator("loss", 2, body).operator, takes_logits)
    if Column(0) not in body or Column(1) not in body:
        raise InputError.about("loss", "must depend on both prediction and target.")
    return loss
