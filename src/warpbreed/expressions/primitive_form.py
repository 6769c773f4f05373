"""A formula in terms of the machine's primitives, found by running each operator's definition.

Exports are written from this form, so they need no table of operators and serve custom operators
too. `to_primitives` gives a list of steps, for code. `to_nary_tree` gives a tree in which a long
sum or product is a single node, for SymPy and typesetting.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from warpbreed.errors import InputError
from warpbreed.expressions.formula import Column, Formula, fold
from warpbreed.machine.reference import NUMPY

# SymPy recurses, TeX allows 255 open groups, and browsers flatten elements past 512 levels.
MAX_DEPTH = 50
# An operator that uses an argument twice doubles it in print. No built-in one gets this far.
MAX_PARTS = 50_000
_CHAINS = {"+": "sum", "-": "sum", "*": "product", "/": "product"}
_ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "neg": np.negative,
    "square": np.square,
}


class PrimitiveCall(NamedTuple):
    """A primitive applied to the results of earlier steps."""

    primitive: str  # a method of Primitives, or one of + - * / neg square
    arguments: tuple[int, ...]  # indexes of earlier steps


PrimitiveStep = Column | float | PrimitiveCall


@dataclass(frozen=True)
class _Value:
    tracer: "_Tracer"
    index: int

    def __neg__(self) -> "_Value":
        return self.tracer.call("neg", self)

    @staticmethod
    def _binary_methods(sign: str) -> tuple[Callable[..., "_Value"], Callable[..., "_Value"]]:
        return lambda a, b: a.tracer.call(sign, a, b), lambda a, b: a.tracer.call(sign, b, a)

    __add__, __radd__ = _binary_methods("+")
    __sub__, __rsub__ = _binary_methods("-")
    __mul__, __rmul__ = _binary_methods("*")
    __truediv__, __rtruediv__ = _binary_methods("/")


class _Tracer:
    """A back end that records each primitive as a step."""

    def __init__(self) -> None:
        self.steps: list[PrimitiveStep] = []

    def __getattr__(self, primitive: str) -> Callable[..., _Value]:
        return partial(self.call, primitive)

    def constant(self, number: float) -> _Value:
        return self.value(number)

    def call(self, primitive: str, *arguments: _Value | float) -> _Value:
        indexes = tuple(self.value(argument).index for argument in arguments)
        if primitive == "*" and indexes[0] == indexes[1]:
            primitive, indexes = "square", indexes[:1]
        return self.value(PrimitiveCall(primitive, indexes))

    def value(self, given: _Value | PrimitiveStep) -> _Value:
        if isinstance(given, _Value):
            return given
        self.steps.append(given if isinstance(given, Column | PrimitiveCall) else float(given))
        return _Value(self, len(self.steps) - 1)


class _LibraryTracer(_Tracer):
    """A tracer that also records the other functions of the maths library, as `predict` uses."""

    has_library = True


def to_primitives(formula: Formula, has_library: bool = False) -> tuple[list[PrimitiveStep], int]:
    """Return the steps, each after its arguments, and the index of the result."""
    tracer = _LibraryTracer() if has_library else _Tracer()
    result = fold(formula, tracer.value, lambda op, values: op.define(tracer, *values))
    return tracer.steps, tracer.value(result).index


def evaluate_primitive(primitive: str, numbers: list[float]) -> float:
    """Apply a primitive to constants, with the same result as `predict`."""
    with np.errstate(all="ignore"):
        return float((_ARITHMETIC.get(primitive) or getattr(NUMPY, primitive))(*numbers))


class TooComplex(InputError):
    """Raised for a formula that is too deep or too large for SymPy and typesetting."""


class NaryNode(NamedTuple):
    """A sum or product of any number of parts, or a call of another primitive."""

    kind: str  # "sum", "product", or the name of another primitive
    parts: tuple["NaryTree", ...]
    inverted: tuple[bool, ...]  # for each part, whether it is subtracted or divides
    depth: int
    size: int  # of the whole tree, written out


NaryTree = Column | float | NaryNode


def to_nary_tree(formula: Formula) -> NaryTree:
    steps, result = to_primitives(formula)
    trees: list[NaryTree] = []
    calls = [step for step in steps if isinstance(step, PrimitiveCall)]
    last_use = {index: call for call in calls for index in call.arguments}
    for step in steps:
        trees.append(_nary_node(step, trees) if isinstance(step, PrimitiveCall) else step)
        for index in step.arguments if isinstance(step, PrimitiveCall) else ():
            if last_use[index] is step and index != result:
                trees[index] = 0.0  # or every prefix of a long sum would stay in memory
    for count, limit, what in (
        (_depth(trees[result]), MAX_DEPTH, "levels of nesting"),
        (_size(trees[result]), MAX_PARTS, "parts when written out"),
    ):
        if count > limit:
            raise TooComplex(
                f"The formula has {count:,} {what}, and SymPy and LaTeX get at most {limit:,}. "
                "Choose a shorter one from the front, or export it as numpy or c."
            )
    return trees[result]


def _nary_node(call: PrimitiveCall, trees: list[NaryTree]) -> NaryNode:
    first, *others = (trees[index] for index in call.arguments)
    kind = _CHAINS.get(call.primitive, call.primitive)
    if not (call.primitive in _CHAINS and isinstance(first, NaryNode) and first.kind == kind):
        first = NaryNode(kind, (first,), (False,), 1 + _depth(first), 1 + _size(first))
    inverted = (call.primitive in ("-", "/"),) * len(others)
    depth = max([first.depth, *(1 + _depth(other) for other in others)])
    size = first.size + sum(map(_size, others))
    return NaryNode(kind, (*first.parts, *others), first.inverted + inverted, depth, size)


def _depth(tree: NaryTree) -> int:
    return tree.depth if isinstance(tree, NaryNode) else 0


def _size(tree: NaryTree) -> int:
    return tree.size if isinstance(tree, NaryNode) else 1
