"""Writes arithmetic as lines of code. A back end gives the text of each basic operation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from warpbreed.machine.autodiff import as_duals
from warpbreed.machine.cases import FIRST_FEATURE, TARGET, WEIGHT
from warpbreed.machine.epilogues import Epilogue
from warpbreed.machine.instructions import InstructionSet


class InterpreterSpec(NamedTuple):
    """The parameters from which an interpreter is generated."""

    instructions: InstructionSet
    epilogue: Epilogue
    dtype: np.dtype[Any]  # float32 or float64, or words: uint32, and uint64 for predictions
    per_program_table: bool = False  # only for predictions
    straight_line: bool = False  # each batch is compiled, not interpreted. Only with 32 bits


@dataclass(frozen=True)
class Value:
    """A register or a literal. Python's arithmetic on it emits code."""

    emitter: "Emitter"
    text: str

    def __add__(self, other: "Operand") -> "Value":
        return self.emitter.apply("add", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.emitter.apply("sub", self, other)

    def __rsub__(self, other: float) -> "Value":
        return self.emitter.apply("sub", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return self.emitter.apply("mul", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.emitter.divide(self, other)

    def __rtruediv__(self, other: float) -> "Value":
        return self.emitter.divide(other, self)

    def __neg__(self) -> "Value":
        return self.emitter.apply("neg", self)

    def __and__(self, other: "Value") -> "Value":
        return self.emitter.apply("and", self, other)

    def __or__(self, other: "Value") -> "Value":
        return self.emitter.apply("or", self, other)

    def __xor__(self, other: "Value") -> "Value":
        return self.emitter.apply("xor", self, other)

    def __invert__(self) -> "Value":
        return self ^ self.emitter.literal((1 << self.emitter.width) - 1)

    __radd__ = __add__
    __rmul__ = __mul__

    def __str__(self) -> str:
        return self.text


Operand = Value | float


class Emitter(ABC):
    """Writes arithmetic on registers as lines of code. Each back end subclasses it.

    The basic operations are add, sub, mul, div, fma, neg, abs, sqrt and round on numbers, and and,
    or, xor, iadd, shl and shr on their bits. Words also have popc and to_float.
    """

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self.width, self.has_words = 8 * dtype.itemsize, dtype.kind == "u"
        self.lines: list[str] = []
        self.temporaries = 0

    @abstractmethod
    def literal(self, bits: int) -> Value:
        """The literal with these bits."""

    @abstractmethod
    def select(self, a: Operand, relation: str, b: Operand, then: Operand, other: Operand) -> Value:
        """`then` where the relation holds: "<", "<=", "==", or "nan" for either being NaN."""

    @abstractmethod
    def shift(self, direction: str, value: Value, places: int) -> Value:
        """Shift bits with "shl" or "shr", filling with zeros."""

    @abstractmethod
    def log(self, x: Value) -> Value: ...

    @abstractmethod
    def _emit(self, operation: str, operands: Sequence[Value]) -> Value: ...

    def apply(self, operation: str, *operands: Operand) -> Value:
        return self._emit(operation, [self.value(operand) for operand in operands])

    def divide(self, a: Operand, b: Operand) -> Value:
        return self.apply("div", a, b)

    def bits_of(self, number: float) -> int:
        return int(np.array(number, self.dtype).view(f"u{self.dtype.itemsize}"))

    def value(self, operand: Operand) -> Value:
        return operand if isinstance(operand, Value) else self.literal(self.bits_of(operand))

    def fresh(self, prefix: str = "%t") -> Value:
        self.temporaries += 1
        return Value(self, f"{prefix}{self.temporaries}")

    def flush(self) -> str:
        """Return the lines written since the last call."""
        text, self.lines = "\n".join(self.lines), []
        return text

    def outputs(self, epilogue: Epilogue, banks: Sequence[Sequence[Value]]) -> Sequence[Any]:
        """What the epilogue sees of each row, given a bank for each output."""
        if len(banks) > 1:
            return list(zip(*banks, strict=True))
        if epilogue.tangents:
            return as_duals(banks[0], epilogue.tangents)
        if epilogue.logarithmic:
            return [self.log(self.apply("abs", value)) for value in banks[0]]
        return banks[0]

    def add_terms(
        self,
        epilogue: Epilogue,
        sums: Sequence[Value],
        outputs: Sequence[Any],
        params: Sequence[Value],
        column: Callable[[int], Sequence[Value]],
        is_weighted: bool,
    ) -> Sequence[Value]:
        """Return `sums` plus the epilogue's terms for a bank of rows. A pivot is `params[0]`."""
        read = [column(TARGET), *(column(FIRST_FEATURE + number) for number in epilogue.columns)]
        weights = column(WEIGHT) if is_weighted else None
        for row, (output, *values) in enumerate(zip(outputs, *read, strict=True)):
            output = output - params[0] if epilogue.pivoted else output
            terms = epilogue.terms(
                *[self] * epilogue.calls_functions, output, *values, *params[: epilogue.parameters]
            )
            if weights is not None:
                weight = weights[row]
                terms = tuple(term & weight if self.has_words else term * weight for term in terms)
            if self.has_words:
                for term in terms:
                    sums = [self.apply("iadd", *sums, self.apply("popc", term))]
            else:
                sums = [total + term for total, term in zip(sums, terms, strict=True)]
        return sums

    def as_number(self, total: Value) -> Value:
        """A sum as a float. A span holds under 2**24 bits, so float32 counts them exactly."""
        return self.apply("to_float", total) if self.has_words else total
