"""The error for a user's mistake, and the checks on arguments that raise it."""

import math
import sys
import traceback
import warnings
from collections.abc import Collection
from itertools import takewhile
from numbers import Integral, Real
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the cure."""


def warn(message: str) -> None:
    """Warn at the user's own line."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = takewhile(lambda frame: frame.f_code.co_filename.startswith(_PACKAGE), frames)
    warnings.warn(message, stacklevel=1 + len(list(ours)))


def check_int(name: str, value: object, low: int, high: float = math.inf) -> int:
    """Return `value` as an int. Whole floats such as 1e6 count."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if whole and not isinstance(value, bool):
        number = int(value)  # type: ignore[call-overload]
        if low <= number <= high:
            return number
    allowed = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
    raise InputError(f"{name} must be a whole number {allowed}, but it is {value!r}.")


def check_fraction(name: str, value: object, high: float = 1.0) -> float:
    """Return a probability, or another number from 0 to `high`."""
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= high:
        return float(value)
    raise InputError(f"{name} must be a number from 0 to {high:g}, but it is {value!r}.")


def check_bool(name: str, value: object) -> bool:
    if type(value).__name__ in ("bool", "bool_"):  # NumPy's too, which `--help` must not import
        return bool(value)
    raise InputError(f"{name} must be True or False, but it is {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, but it is {value!r}.")


def check_float(name: str, value: object, above: float = -math.inf) -> float:
    """Return `value` as a float."""
    if isinstance(value, Real) and not isinstance(value, bool) and float(value) > above:
        return float(value)
    allowed = "" if above == -math.inf else f" above {above:g}"
    raise InputError(f"{name} must be a number{allowed}, but it is {value!r}.")
