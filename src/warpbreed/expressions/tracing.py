"""Tracing: running arithmetic on symbolic values, so that it builds a formula.

The parser uses `TracedValue` directly. `trace_function` calls a user's Python function with such
values, once for each path through its branches.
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
from warpbreed.expressions.formula import Column, Formula, arguments_of, compose, evaluate, fold
from warpbreed.machine.operators import OPERATORS, Operator
from warpbreed.spaces.trees.nodes import MAX_TREE_NODES

_MAX_MULTIPLIED_POWER = 8  # a higher power uses pow
_MAX_BRANCHES, _MAX_HELPER_DEPTH = 8, 4
_TEST_VALUES, _MAX_TESTED_ARITY = (0.0, 1.0, -1.0, 0.37, -0.61, 2.9, -3.3), 3


class NotAFormula(Exception):
    """Raised, with the reason, for code or text that cannot be expressed as a formula."""


class TraceBranch(BaseException):
    """Raised when an `if` tests a traced value and no branch has been chosen for it yet.

    As a BaseException, it passes through the traced function's own `except Exception`.
    """


_branch_choices: ContextVar[Iterator[bool]] = ContextVar("choices")


def _binary_methods(name: str) -> tuple[Callable[..., "TracedValue"], Callable[..., "TracedValue"]]:
    return lambda a, b: call(name, a, b), lambda a, b: call(name, b, a)


class TracedValue:
    """A symbolic number, whose arithmetic and NumPy calls extend its formula."""

    def __init__(self, formula: Formula) -> None:
        if len(formula) > MAX_TREE_NODES:
            raise NotAFormula(f"it has over {MAX_TREE_NODES:,} nodes")
        self.formula = formula

    __add__, __radd__ = _binary_methods("+")
    __sub__, __rsub__ = _binary_methods("-")
    __mul__, __rmul__ = _binary_methods("*")
    __truediv__, __rtruediv__ = _binary_methods("/")
    __pow__, __rpow__ = _binary_methods("pow")
    __and__, __rand__ = _binary_methods("*")
    __or__, __ror__ = _binary_methods("max")

    def __neg__(self) -> "TracedValue":
        number = self.formula[0]
        return TracedValue((-number,)) if isinstance(number, float) else call("neg", self)

    def __pos__(self) -> "TracedValue":
        return self

    def __abs__(self) -> "TracedValue":
        return call("abs", self)

    def __invert__(self) -> "TracedValue":
        return 1 - self

    def __gt__(self, other: Any) -> "TracedValue":
        return call("greater", self, other)

    def __lt__(self, other: Any) -> "TracedValue":
        return call("greater", other, self)

    def __ge__(self, other: Any) -> "TracedValue":
        return ~(self < other)

    def __le__(self, other: Any) -> "TracedValue":
        return ~(self > other)

    def __eq__(self, other: Any) -> "TracedValue":  # type: ignore[override]
        return ~(self != other)

    def __ne__(self, other: Any) -> "TracedValue":  # type: ignore[override]
        return abs(self - other) > 0

    def __float__(self) -> float:
        raise NotAFormula(f"it calls a function that is not among {' '.join(FUNCTIONS)}")

    def __bool__(self) -> bool:
        for choice in _branch_choices.get(iter(())):
            return choice
        raise TraceBranch(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *arguments: Any, **options: Any) -> Any:
        return self.__array_function__(ufunc, (), arguments, options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        name = _SYNONYMS.get(function.__name__, function.__name__)
        if options or name not in FUNCTIONS | _OPERATIONS:
            raise NotAFormula(
                f"it calls {function.__name__}, which is not among {' '.join(FUNCTIONS)}"
            )
        return (FUNCTIONS | _OPERATIONS)[name](*map(as_traced, arguments))


def as_traced(value: object) -> TracedValue:
    if isinstance(value, TracedValue):
        return value
    with contextlib.suppress(OverflowError):
        if isinstance(value, Real) and math.isfinite(value):
            return TracedValue((float(value),))
    raise NotAFormula(f"{value!r:.40} is not a finite number")


def call(name: str, *arguments: object) -> TracedValue:
    return TracedValue((name, *(node for each in arguments for node in as_traced(each).formula)))


def where(condition: object, then: object, otherwise: object) -> TracedValue:
    test = as_traced(condition).formula
    if test[:3] == ("-", 1.0, "greater"):
        return where(TracedValue(test[2:]), otherwise, then)
    if test[0] != "greater":
        return call("if", abs(TracedValue(test)), then, otherwise)
    first, second = map(TracedValue, arguments_of(test))
    return call("if", first if second.formula == (0.0,) else first - second, then, otherwise)


def expand_small_powers(formula: Formula) -> Formula:
    """Rewrite small integer and half-integer powers as products and roots, which are faster."""

    def apply(operator: Operator, parts: list[Formula]) -> Formula:
        last, is_power = parts[-1][0], operator.name == "pow" and len(parts[0]) < 100
        power = last if is_power and isinstance(last, float) else 0.0
        if 0 < abs(power) <= _MAX_MULTIPLIED_POWER and not power % 0.5:
            raised = power_of(parts[0], abs(power), ("square", "sqrt"))
            return raised if power > 0 else ("/", 1.0, *raised)
        return compose(operator, parts)

    return TracedValue(fold(formula, lambda leaf: (leaf,), apply)).formula


def _built_in(name: str) -> Callable[..., TracedValue]:
    def function(*arguments: object) -> TracedValue:
        if len(arguments) != OPERATORS[name].arity:
            raise TypeError(f"{name} does not take {len(arguments)} arguments")
        return call(name, *arguments)

    return function


# Functions that are written in terms of the operators, unless an operator has their name.
_DERIVED: dict[str, Callable[..., TracedValue]] = {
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
FUNCTIONS = {
    name: _built_in(name) if name in OPERATORS else _DERIVED[name]
    for name in (*OPERATORS, *_DERIVED)
    if name.isidentifier() and name not in ("neg", "greater", "if")  # those have Python's syntax
}
# What NumPy calls when one of its numbers is left of a traced value.
_OPERATIONS: dict[str, Callable[..., TracedValue]] = {
    "add": TracedValue.__add__,
    "subtract": TracedValue.__sub__,
    "multiply": TracedValue.__mul__,
    "divide": TracedValue.__truediv__,
    "negative": TracedValue.__neg__,
    "greater": TracedValue.__gt__,
    "less": TracedValue.__lt__,
    "greater_equal": TracedValue.__ge__,
    "less_equal": TracedValue.__le__,
}
_SYNONYMS = {"absolute": "abs", "fabs": "abs", "Abs": "abs", "ln": "log", "power": "pow"}
_SYNONYMS |= {"minimum": "min", "maximum": "max", "Min": "min", "Max": "max"}
_SYNONYMS |= {"arcsin": "asin", "arccos": "acos", "arctan": "atan"}


def function_named(name: str) -> Callable[..., TracedValue] | None:
    return FUNCTIONS.get(_SYNONYMS.get(name, name))


def operator_body(operator: Operator) -> Formula:
    """An operator's definition as a formula, in which column k stands for argument k."""
    primitives = SimpleNamespace(
        **FUNCTIONS, constant=as_traced, if_greater=lambda a, b, *cases: where(a > b, *cases)
    )
    arguments = (TracedValue((Column(k),)) for k in range(operator.arity))
    return operator.define(primitives, *arguments).formula


def trace_function(function: Callable[..., Any]) -> tuple[int, Formula]:
    """Return the function's arity and its body as a formula, or raise NotAFormula."""

    def explore(taken: list[bool]) -> TracedValue:
        if len(taken) > _MAX_BRANCHES:
            raise NotAFormula(f"it makes over {_MAX_BRANCHES} choices in a row")
        _branch_choices.set(iter(taken))
        try:
            return as_traced(runnable(*(TracedValue((Column(i),)) for i in range(count))))
        except TraceBranch as fork:
            return where(fork.args[0], explore([*taken, True]), explore([*taken, False]))

    try:
        count, runnable = _argument_count(function), _patch_math(function, 0)
        body = explore([]).formula
    except NotAFormula:
        raise
    except Exception as error:
        raise NotAFormula(f"it raises {type(error).__name__}: {error}") from error
    if count <= _MAX_TESTED_ARITY:  # callers reject a higher arity
        _check_trace(function, count, body)
    return count, body


def _check_trace(function: Callable[..., Any], count: int, body: Formula) -> None:
    """Compare on a few numbers: code that catches errors or tests types is traced wrongly."""
    points = list(product(_TEST_VALUES, repeat=count))
    for point, found in zip(points, evaluate(body, np.array(points)).tolist(), strict=True):
        expected = _value_at(function, point)
        if expected is not None and not math.isclose(found, expected, rel_tol=1e-6, abs_tol=1e-9):
            raise NotAFormula(
                f"at {', '.join(f'{each:g}' for each in point)} it gives {expected:g}, but its "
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


def _patch_math(value: Any, depth: int) -> Any:
    """Copy a function with `math` replaced, since only NumPy dispatches to a traced value."""
    if value is math:
        return SimpleNamespace(**{name: _patch_math(v, 0) for name, v in vars(math).items()})
    if getattr(value, "__module__", None) == "math" and (traced := function_named(value.__name__)):

        def dispatch(*given: Any) -> Any:
            is_traced = any(isinstance(each, TracedValue) for each in given)
            return traced(*map(as_traced, given)) if is_traced else value(*given)

        return dispatch
    if not isinstance(value, FunctionType) or depth > _MAX_HELPER_DEPTH:
        return value
    scope, code = value.__globals__, value.__code__
    swapped = {name: _patch_math(scope[name], depth + 1) for name in code.co_names if name in scope}
    cells = (CellType(_patch_math(c.cell_contents, depth + 1)) for c in value.__closure__ or ())
    copy = FunctionType(code, scope | swapped, None, value.__defaults__, tuple(cells))
    copy.__kwdefaults__ = value.__kwdefaults__
    return copy
