"""A formula in terms of the primitives, found by running each operator's own definition.

What is written from these steps needs no table of operators, so it serves users' operators too.

A formula as mathematics sees it: a long sum or product is one level, not one for each term.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from warpbreed.errors import InputError
from warpbreed.expressions.formula import Column, Formula, fold
from warpbreed.machine.reference import NUMPY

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


# SymPy recurses, TeX allows 255 open groups, and browsers flatten elements past 512 levels.
MOST_DEPTH = 50
# An operator that uses an argument twice doubles it in print. No built-in one gets this far.
MOST_PARTS = 50_000
_CHAINS = {"+": "sum", "-": "sum", "*": "product", "/": "product"}


class TooComplex(InputError):
    pass


class Nest(NamedTuple):
    kind: str  # "sum", "product", or another primitive of a Call
    parts: tuple["Tree", ...]
    inverted: tuple[bool, ...]  # for each part, whether it is subtracted or divides
    depth: int
    size: int  # of the whole tree, written out


Tree = Column | float | Nest


def nested(formula: Formula) -> Tree:
    steps, result = trace(formula)
    trees: list[Tree] = []
    last_use = {p: step for step in steps if isinstance(step, Call) for p in step.arguments}
    for step in steps:
        trees.append(_nest(step, trees) if isinstance(step, Call) else step)
        for place in step.arguments if isinstance(step, Call) else ():
            if last_use[place] is step and place != result:
                trees[place] = 0.0  # or each beginning of a long sum would stay in memory
    for count, most, what in (
        (_depth(trees[result]), MOST_DEPTH, "levels of nesting"),
        (_size(trees[result]), MOST_PARTS, "parts when written out"),
    ):
        if count > most:
            raise TooComplex(
                f"The formula has {count:,} {what}, and SymPy and LaTeX get at most {most:,}. "
                "Choose a shorter one from the front, or export it as numpy or c."
            )
    return trees[result]


def _nest(call: Call, trees: list[Tree]) -> Nest:
    first, *others = (trees[place] for place in call.arguments)
    kind = _CHAINS.get(call.primitive, call.primitive)
    if not (call.primitive in _CHAINS and isinstance(first, Nest) and first.kind == kind):
        first = Nest(kind, (first,), (False,), 1 + _depth(first), 1 + _size(first))
    inverted = (call.primitive in ("-", "/"),) * len(others)
    depth = max([first.depth, *(1 + _depth(other) for other in others)])
    size = first.size + sum(map(_size, others))
    return Nest(kind, (*first.parts, *others), first.inverted + inverted, depth, size)


def _depth(tree: Tree) -> int:
    return tree.depth if isinstance(tree, Nest) else 0


def _size(tree: Tree) -> int:
    return tree.size if isinstance(tree, Nest) else 1
