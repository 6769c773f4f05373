"""Turns a Python function of numbers into a formula, by calling it with terms."""

import inspect
import math
from collections.abc import Callable
from itertools import product
from numbers import Real
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from warpbreed.symbolic.formula import Column, Formula, evaluate
from warpbreed.symbolic.terms import (
    Term,
    Undecided,
    Unwritable,
    as_term,
    choices,
    function_named,
    where,
)

_MOST_BRANCHES, _DEEPEST_HELPER = 8, 4
_PROBES, _MOST_PROBED = (0.0, 1.0, -1.0, 0.37, -0.61, 2.9, -3.3), 3


def traced(function: Callable[..., Any]) -> tuple[int, Formula]:
    """The number of its arguments, and its body. It is called once for each way through it."""

    def explore(taken: list[bool]) -> Term:
        if len(taken) > _MOST_BRANCHES:
            raise Unwritable(f"it makes over {_MOST_BRANCHES} choices in a row")
        choices.set(iter(taken))
        try:
            return as_term(runnable(*(Term((Column(at),)) for at in range(count))))
        except Undecided as fork:
            return where(fork.args[0], explore([*taken, True]), explore([*taken, False]))

    try:
        count, runnable = _argument_count(function), _with_our_math(function, 0)
        body = explore([]).formula
    except Unwritable:
        raise
    except Exception as error:
        raise Unwritable(f"it raises {type(error).__name__}: {error}") from error
    if count <= _MOST_PROBED:  # callers refuse more
        _require_same(function, count, body)
    return count, body


def _require_same(function: Callable[..., Any], count: int, body: Formula) -> None:
    """Terms never raise, and are no floats, so some code takes another way with them."""
    points = list(product(_PROBES, repeat=count))
    for point, found in zip(points, evaluate(body, np.array(points)).tolist(), strict=True):
        wanted = _value_at(function, point)
        if wanted is not None and not math.isclose(found, wanted, rel_tol=1e-6, abs_tol=1e-9):
            raise Unwritable(
                f"at {', '.join(f'{each:g}' for each in point)} it gives {wanted:g}, but its "
                f"arithmetic gives {found:g}. In place of `try`, test the argument, as in "
                "`a / b if b != 0 else 1`. Use no random numbers, and no checks of types"
            )


def _value_at(function: Callable[..., Any], point: tuple[float, ...]) -> float | None:
    """None where the function, or a step of it in NumPy, is undefined."""
    faults: list[str] = []
    try:
        with np.errstate(all="call", call=lambda fault, _: faults.append(fault)):
            value = np.asarray(function(*point)).item()
    except Exception:
        return None
    return float(value) if isinstance(value, Real) and math.isfinite(value) and not faults else None


def _argument_count(function: Callable[..., Any]) -> int:
    if hasattr(function, "nin"):  # a ufunc
        return int(function.nin)
    return sum(
        each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
        for each in inspect.signature(function).parameters.values()
    )


def _with_our_math(value: Any, depth: int) -> Any:
    """NumPy's functions let a term take over, but those of `math` have to be swapped."""
    if value is math:
        return SimpleNamespace(**{name: _with_our_math(v, 0) for name, v in vars(math).items()})
    if getattr(value, "__module__", None) == "math" and (ours := function_named(value.__name__)):
        return lambda *given: (
            ours(*map(as_term, given)) if any(isinstance(v, Term) for v in given) else value(*given)
        )
    if not isinstance(value, FunctionType) or depth > _DEEPEST_HELPER:
        return value
    scope, code = value.__globals__, value.__code__
    swapped = {
        name: _with_our_math(scope[name], depth + 1) for name in code.co_names if name in scope
    }
    cells = (CellType(_with_our_math(c.cell_contents, depth + 1)) for c in value.__closure__ or ())
    copy = FunctionType(code, scope | swapped, None, value.__defaults__, tuple(cells))
    copy.__kwdefaults__ = value.__kwdefaults__
    return copy
