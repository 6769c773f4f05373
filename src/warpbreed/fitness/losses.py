"""A loss other than the squared error, and the parabola that stands in for it in a fit.

From the user's `loss` to the loss of a row. Built-in ones are text, as the user's own may be.
"""

import math
import re
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.expressions.custom_operators import checked_body
from warpbreed.expressions.formula import Column, Formula, Own
from warpbreed.expressions.parsing import parsed
from warpbreed.expressions.printing import formula_text, number_text
from warpbreed.expressions.tracing import Unwritable, traced
from warpbreed.machine.autodiff import Dual, DualPrimitives
from warpbreed.machine.epilogues import Ending
from warpbreed.machine.operators import Operator
from warpbreed.machine.reference import NUMPY

LOG_LOSS = "log"
_LEAST_DEVICE_ERROR = 1e-4  # in units of the target's spread


class Loss(NamedTuple):
    name: str
    of_row: Operator  # of a prediction and a target
    is_of_logits: bool  # then targets are 0 or 1
    has_floor: bool = False  # a perfect prediction may cost something, as in a log-likelihood

    def floors(self, values: NDArray[np.float64]) -> Any:
        if not self.has_floor:
            return 0.0
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.of_row.define(NUMPY, values, values), posinf=0, neginf=0)

    def parabola(
        self, m: Any, prediction: Any, target: Any, unit: Any, least_error: float
    ) -> tuple[Any, Any, Any]:
        """A row's loss, and half its downhill slope and its curvature. Arguments are in `unit`s."""
        found = self.of_row.define(
            DualPrimitives(m), Dual(prediction * unit, (unit,)), Dual(target * unit)
        )
        loss, pull = found.value, found.tangents[0] * -0.5
        if not self.is_of_logits:
            # Its vertex is at the target, as in iteratively reweighted least squares.
            return (
                loss,
                pull,
                m.abs(pull) / m.max(m.abs(target - prediction), m.constant(least_error)),
            )
        if self.name != LOG_LOSS:
            return loss, pull, pull * pull * 2.0 / (m.abs(loss) + 1e-3)
        # Newton's, with more for a row far on the wrong side, whose step would have no bound.
        size = m.abs(prediction)
        odds = m.exp(-size)
        return loss, pull, odds * 0.5 / ((odds + 1.0) * (odds + 1.0)) + m.abs(pull) / (size + 8.0)

    def ending(self, tangents: int) -> Ending:
        """As `normal_equations`, with each row weighted by its curvature and the loss last.

        Each program is also given the target's unit, and a factor for the loss.
        """

        def terms(m: Any, output: Any, target: Any, *given: Any) -> tuple[Any, ...]:
            mean, slope, intercept, unit, norm = given
            centred = (output.value if tangents else output) - mean
            found = self.parabola(m, slope * centred + intercept, target, unit, _LEAST_DEVICE_ERROR)
            loss, pull, curvature = (each * norm for each in found)
            parts = 1.0, centred, *(output.tangents if tangents else ())
            bent = [curvature * part for part in parts]
            products = (a * b for row, a in enumerate(bent) for b in parts[: row + 1])
            return *products, *(pull * part for part in parts), loss

        count = (tangents + 3) * (tangents + 4) // 2
        return Ending(count, terms, given=5, calls_functions=True, tangents=tangents)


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
_FORMS = {
    "absolute": f"abs{_ERROR}",
    "huber": f"min(abs{_ERROR}, {{0}})*(abs{_ERROR} - 0.5*min(abs{_ERROR}, {{0}}))",
    "quantile": f"max({_ERROR}*(1 - {{0}}), -{_ERROR}*{{0}})",
}
_CALL = re.compile(r"\s*(huber|quantile)\s*(?:\(\s*([-+]?[0-9.]+(?:e[-+]?[0-9]+)?)\s*\))?\s*")
_HUBER_SHARE = 0.1  # of the target's spread
_NEAR = 1e-3  # a loss may be lowest this share of that spread away from the target
_JUDGED_TARGETS = 100


def loss_text(given: object) -> str:
    """A function becomes an expression."""
    if isinstance(given, str):
        return given
    if not callable(given):
        raise InputError(f"loss must be a name, an expression or a function, not {given!r:.60}.")
    try:
        count, body = traced(given)
        if count != 2:
            raise Unwritable("it must take a prediction and a target")
    except Unwritable as error:
        raise InputError(f"loss cannot be compiled: {error}.") from error.__cause__
    return formula_text(body, _NAMES)


def choose_loss(text: str, values: NDArray[np.float64], is_of_classes: bool) -> Loss | str:
    """One of LEAST_SQUARES stays a name."""
    if is_of_classes and text in (AUTO, LOG_LOSS):
        # In steps, since each needs its own interpreter.
        return _loss(LOG_LOSS, _LOG.format(4.0 ** -round(math.log(2 * len(values), 4))), True)
    call = _CALL.fullmatch(text)
    if is_of_classes and (call or text in (*LEAST_SQUARES, *_FORMS)):
        raise InputError(f"loss {text!r} is for numbers. For classes use 'log', or an expression.")
    if text == LOG_LOSS:
        raise InputError(
            "loss 'log' is for classes: use SymbolicClassifier, or --classify. For errors in the "
            "logarithm, give 'log(prediction/target)**2'."
        )
    if text in LEAST_SQUARES:
        return text
    if call:
        number = _parameter(call[1], call[2], values)
        return _loss(f"{call[1]}({number_text(number)})", _FORMS[call[1]].format(number), False)
    if text.isidentifier() and text not in _FORMS:
        raise InputError(
            f"loss {text!r} is unknown. Choose from {', '.join([*LEAST_SQUARES, *_FORMS])}, or "
            "give an expression of prediction and target."
        )
    loss = _loss(text, _FORMS.get(text, text), is_of_classes)._replace(has_floor=not is_of_classes)
    if not is_of_classes and _is_squared_error(loss):
        return SQUARED
    return loss._replace(has_floor=bool(np.any(loss.floors(values))))


def require_lowest_at_target(loss: Loss, values: NDArray[np.float64]) -> None:
    """A formula search takes the target's own loss for the least, and ends once it gets there."""
    distinct = np.unique(values)
    targets = distinct[:: max(1, len(distinct) // _JUDGED_TARGETS)]
    step = _NEAR * robust_spread(values)
    with np.errstate(all="ignore"):
        at, *beside = (loss.of_row.define(NUMPY, targets + by, targets) for by in (0, -step, step))
        is_lower = np.fmin(*beside) < at - 1e-12 * np.abs(at)
    if is_lower.mean() > 0.5:  # not at an end of the range alone, as with a count of 0
        raise InputError(
            "loss must be lowest where the prediction equals the target, but for the target "
            f"{targets[is_lower][0]:.6g} it is lower beside that. Transform the target instead, "
            "or leave out the term that moves the lowest point."
        )


def _is_squared_error(loss: Loss) -> bool:
    """That has a quicker way to its slope and intercept, however the user wrote it."""
    errors: list[Formula] = [("-", Column(0), Column(1)), ("-", Column(1), Column(0))]
    errors += [("abs", *error) for error in errors]
    body = cast(Own, loss.of_row.name).body
    return any(body in (("square", *error), ("*", *error, *error)) for error in errors)


def _parameter(name: str, given: str | None, values: NDArray[np.float64]) -> float:
    if given is None:
        return 0.5 if name == "quantile" else float(f"{_HUBER_SHARE * robust_spread(values):.1g}")
    number = float(given) if given.count(".") < 2 and given.strip("+-.") else 0.0
    if not 0 < number < (1 if name == "quantile" else 1e30):
        allowed = "between 0 and 1" if name == "quantile" else "above 0"
        raise InputError(f"loss {name} needs a number {allowed}, but it has {given}.")
    return number


def robust_spread(values: NDArray[Any]) -> float:
    """The standard deviation, if they are normal."""
    deviations = np.abs(values - np.median(values))
    return float(1.4826 * np.median(deviations) or deviations.mean() or 1.0)


def _loss(name: str, text: str, is_of_logits: bool) -> Loss:
    body: Formula = checked_body("loss", parsed("loss", text, _NAMES))
    loss = Loss(name, Own("loss", 2, body).operator, is_of_logits)
    if Column(0) not in body or Column(1) not in body:
        raise InputError("loss must depend on both prediction and target.")
    return loss
