"""Kernel functions that apply an operator to all rows in float64, forwards and backwards.

Their source is written from the operator table, and their derivatives by its dual numbers.
"""

import math
from collections.abc import Callable
from typing import Any

from warpbreed.devices.warps import team_size
from warpbreed.machine.autodiff import Dual, DualPrimitives
from warpbreed.machine.operators import OPERATORS

BINARY = ("+", "-", "*", "/", "pow")
NAMES = (*BINARY, "neg", "square", "sqrt", "abs", "exp", "log", "sin", "cos", "tanh", "asin")
_ROWS = "for i in range(lane, len(out), team_size()):"


def _infix(symbol: str, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    form = f"({{1}} {symbol} {{0}})" if is_reflected else f"({{0}} {symbol} {{1}})"
    return lambda first, second: _Source(form.format(first, second))


class _Source(str):
    """A Python expression, which arithmetic joins into longer ones."""

    __add__, __sub__, __mul__, __truediv__ = map(_infix, "+-*/")
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_infix(symbol, True) for symbol in "+-*/")

    def __neg__(self) -> "_Source":
        return _Source(f"(-{self})")


class _SourcePrimitives:
    """The primitives on `_Source`."""

    def __getattr__(self, name: str) -> Callable[..., _Source]:
        function = "abs" if name == "abs" else f"math.{name}"
        return lambda *arguments: _Source(f"{function}({', '.join(arguments)})")

    def if_greater(self, a: Any, b: Any, then: Any, otherwise: Any) -> _Source:
        return _Source(f"({then} if {a} > {b} else {otherwise})")


def _functions() -> dict[str, Any]:
    primitives: Any = _SourcePrimitives()
    duals, a, b, slope = DualPrimitives(primitives), *map(_Source, ("a[i]", "b[i]", "slope[i]"))
    forward = ["def forward(code, out, a, b, lane):"]
    backward = ["def backward(code, out, a, b, slope, of_a, of_b, lane):"]
    for code, name in enumerate(NAMES):
        operator, branch = OPERATORS[name], f"    if code == {code}:\n        {_ROWS}"
        value = operator.define(primitives, *(a, b)[: operator.arity])
        forward += [branch, f"            out[i] = {value}"]
        backward.append(branch)
        for k, result in enumerate(("of_a", "of_b")[: operator.arity]):
            given = [Dual(each, (slope,) * (j == k)) for j, each in enumerate((a, b))]
            (tangent,) = operator.define(duals, *given[: operator.arity]).tangents
            backward.append(f"            {result}[i] = {tangent.replace(value, 'out[i]')}")
    scope = {"math": math, "team_size": team_size, "__name__": __name__}
    exec("\n".join(forward + backward), scope)
    return scope


# `forward` computes `out` from the arguments `a` and `b`. From the `slope` of a formula by `out`,
# `backward` computes its slopes by the arguments. Each lane of a team takes its own rows.
forward, backward = map(_functions().__getitem__, ("forward", "backward"))
