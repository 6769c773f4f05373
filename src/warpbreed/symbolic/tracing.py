"""A formula in terms of the primitives, found by running each operator's own definition.

What is written from these steps needs no table of operators, so it serves users' operators too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from warpbreed.machine.reference import NUMPY
from warpbreed.symbolic.formula import Column, Formula, fold

_ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "neg": np.negative,
    "square": np.square,
}


class Call(NamedTuple):
    primitive: str  # a method of Primitives, or one of + - * / neg square
    arguments: tuple[int, ...]  # places of earlier steps


Step = Column | float | Call


@dataclass(frozen=True)
class _Value:
    tracer: "_Tracer"
    place: int

    def __neg__(self) -> "_Value":
        return self.tracer.call("neg", self)

    @staticmethod
    def _both_ways(sign: str) -> tuple[Callable[..., "_Value"], Callable[..., "_Value"]]:
        return lambda a, b: a.tracer.call(sign, a, b), lambda a, b: a.tracer.call(sign, b, a)

    __add__, __radd__ = _both_ways("+")
    __sub__, __rsub__ = _both_ways("-")
    __mul__, __rmul__ = _both_ways("*")
    __truediv__, __rtruediv__ = _both_ways("/")


class _Tracer:
    def __init__(self) -> None:
        self.steps: list[Step] = []

    def __getattr__(self, primitive: str) -> Callable[..., _Value]:
        return partial(self.call, primitive)

    def constant(self, number: float) -> _Value:
        return self.value(number)

    def call(self, primitive: str, *arguments: _Value | float) -> _Value:
        places = tuple(self.value(argument).place for argument in arguments)
        is_square = primitive == "*" and places[0] == places[1]
        return self.value(Call("square", places[:1]) if is_square else Call(primitive, places))

    def value(self, given: _Value | Step) -> _Value:
        if isinstance(given, _Value):
            return given
        self.steps.append(given if isinstance(given, Column | Call) else float(given))
        return _Value(self, len(self.steps) - 1)


class _LibraryTracer(_Tracer):
    """Its steps may also call the maths library's other functions, as `predict` does."""

    has_library = True


def trace(formula: Formula, has_library: bool = False) -> tuple[list[Step], int]:
    """Return the steps, each after its arguments, and the place of the result."""
    tracer = _LibraryTracer() if has_library else _Tracer()
    result = fold(formula, tracer.value, lambda op, values: op.define(tracer, *values))
    return tracer.steps, tracer.value(result).place


def of_numbers(primitive: str, numbers: list[float]) -> float:
    """What `predict` makes of a primitive whose arguments are all constants."""
    with np.errstate(all="ignore"):
        return float((_ARITHMETIC.get(primitive) or getattr(NUMPY, primitive))(*numbers))
