"""Arithmetic that builds a formula in place of computing, for parsed text and traced functions.

Turns a Python function of numbers into a formula, by calling it with terms.
"""

import contextlib
import inspect
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from itertools import product
from numbers import Real
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from warpbreed.expressions.factoring import power_of
from warpbreed.expressions.formula import Column, Formula, arguments_of, evaluate, fold
from warpbreed.machine.operators import OPERATORS, Operator
from warpbreed.spaces.trees.nodes import MOST_NODES

_MOST_MULTIPLIED = 8  # a higher power uses pow


class Unwritable(Exception):
    """It says why something is no formula."""


class Undecided(BaseException):
    """An `if` has met a term, and `choices` does not say which way to go."""


choices: ContextVar[Iterator[bool]] = ContextVar("choices")


def _both_ways(name: str) -> tuple[Callable[..., "Term"], Callable[..., "Term"]]:
    return lambda a, b: call(name, a, b), lambda a, b: call(name, b, a)


class Term:
    def __init__(self, formula: Formula) -> None:
        if len(formula) > MOST_NODES:
            raise Unwritable(f"it has over {MOST_NODES:,} nodes")
        self.formula = formula

    __add__, __radd__ = _both_ways("+")
    __sub__, __rsub__ = _both_ways("-")
    __mul__, __rmul__ = _both_ways("*")
    __truediv__, __rtruediv__ = _both_ways("/")
    __pow__, __rpow__ = _both_ways("pow")
    __and__, __rand__ = _both_ways("*")
    __or__, __ror__ = _both_ways("max")

    def __neg__(self) -> "Term":
        number = self.formula[0]
        return Term((-number,)) if isinstance(number, float) else call("neg", self)

    def __pos__(self) -> "Term":
        return self

    def __abs__(self) -> "Term":
        return call("abs", self)

    def __invert__(self) -> "Term":
        return 1 - self

    def __gt__(self, other: Any) -> "Term":
        return call("greater", self, other)

    def __lt__(self, other: Any) -> "Term":
        return call("greater", other, self)

    def __ge__(self, other: Any) -> "Term":
        return ~(self < other)

    def __le__(self, other: Any) -> "Term":
        return ~(self > other)

    def __eq__(self, other: Any) -> "Term":  # type: ignore[override]
        return ~(self != other)

    def __ne__(self, other: Any) -> "Term":  # type: ignore[override]
        return abs(self - other) > 0

    def __float__(self) -> float:
        raise Unwritable(f"it calls a function that is not among {' '.join(FUNCTIONS)}")

    def __bool__(self) -> bool:
        for choice in choices.get(iter(())):
            return choice
        raise Undecided(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *arguments: Any, **options: Any) -> "Term":
        return self.__array_function__(ufunc, (), arguments, options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> "Term":
        name = _SYNONYMS.get(function.__name__, function.__name__)
        if options or name not in FUNCTIONS | _OPERATIONS:
            raise Unwritable(
                f"it calls {function.__name__}, which is not among {' '.join(FUNCTIONS)}"
            )
        return (FUNCTIONS | _OPERATIONS)[name](*map(as_term, arguments))


def as_term(value: object) -> Term:
    if isinstance(value, Term):
        return value
    with contextlib.suppress(OverflowError):
        if isinstance(value, Real) and math.isfinite(value):
            return Term((float(value),))
    raise Unwritable(f"{value!r:.40} is not a finite number")


def call(name: str, *arguments: object) -> Term:
    return Term((name, *(node for each in arguments for node in as_term(each).formula)))


def where(condition: object, then: object, otherwise: object) -> Term:
    test = as_term(condition).formula
    if test[:3] == ("-", 1.0, "greater"):
        return where(Term(test[2:]), otherwise, then)
    if test[0] != "greater":
        return call("if", abs(Term(test)), then, otherwise)
    first, second = map(Term, arguments_of(test))
    return call("if", first if second.formula == (0.0,) else first - second, then, otherwise)


def with_quick_powers(formula: Formula) -> Formula:
    """Multiplying is much quicker than pow."""

    def apply(operator: Operator, parts: list[Formula]) -> Formula:
        last, is_power = parts[-1][0], operator.name == "pow" and len(parts[0]) < 100
        power = last if is_power and isinstance(last, float) else 0.0
        if 0 < abs(power) <= _MOST_MULTIPLIED and not power % 0.5:
            raised = power_of(parts[0], abs(power), ("square", "sqrt"))
            return raised if power > 0 else ("/", 1.0, *raised)
        return (operator.name, *(node for part in parts for node in part))

    return Term(fold(formula, lambda leaf: (leaf,), apply)).formula


def _built_in(name: str) -> Callable[..., Term]:
    if OPERATORS[name].arity == 1:
        return lambda a: call(name, a)
    return lambda a, b: call(name, a, b)


FUNCTIONS: dict[str, Callable[..., Term]] = {
    name: _built_in(name)
    for name in OPERATORS
    if name.isidentifier() and name not in ("neg", "greater", "if")  # those have Python's syntax
} | {
    "tan": lambda a: call("sin", a) / call("cos", a),
    "sinh": lambda a: (call("exp", a) - call("exp", -a)) / 2,
    "cosh": lambda a: (call("exp", a) + call("exp", -a)) / 2,
    "acos": lambda a: math.pi / 2 - call("asin", a),
    "atan": lambda a: (
        2 * call("asin", a / call("sqrt", 2 * (h := call("sqrt", 1 + a * a)) * (h + 1)))
    ),
    "log2": lambda a: call("log", a) / math.log(2),
    "log10": lambda a: call("log", a) / math.log(10),
    "log1p": lambda a: call("log", 1 + a),
    "expm1": lambda a: call("exp", a) - 1,
    "hypot": lambda a, b: call("sqrt", a * a + b * b),
    "sign": lambda a: (a > 0) - (a < 0),
    "clip": lambda a, low, high: call("min", call("max", a, low), high),
    "where": where,
}
# What NumPy calls when one of its numbers stands left of a term.
_OPERATIONS: dict[str, Callable[..., Term]] = {
    "add": Term.__add__,
    "subtract": Term.__sub__,
    "multiply": Term.__mul__,
    "divide": Term.__truediv__,
    "negative": Term.__neg__,
    "greater": Term.__gt__,
    "less": Term.__lt__,
    "greater_equal": Term.__ge__,
    "less_equal": Term.__le__,
}
_SYNONYMS = {"absolute": "abs", "fabs": "abs", "Abs": "abs", "ln": "log", "power": "pow"}
_SYNONYMS |= {"minimum": "min", "maximum": "max", "Min": "min", "Max": "max"}
_SYNONYMS |= {"arcsin": "asin", "arccos": "acos", "arctan": "atan"}


def function_named(name: str) -> Callable[..., Term] | None:
    return FUNCTIONS.get(_SYNONYMS.get(name, name))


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
