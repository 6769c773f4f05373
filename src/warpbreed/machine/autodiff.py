"""Forward-mode automatic differentiation with dual numbers, for any back end.

Only the primitives have rules here. An operator's derivative follows from its definition.

An interpreter with tangents differentiates a program by its constants. The lowest bits of a
constant are then a tag: the number of its direction, from 1, or else 0. For each row, the
accumulator and the slots hold a value and then its tangents.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from warpbreed.machine import instructions as codes
from warpbreed.machine.primitives import Primitives

# Keeps a derivative finite where the value is, as for sqrt(0). Infinity times 0 would be NaN.
_TINY = 1e-18
TAG_MASK = 15  # leaves 19 bits of a float32's fraction


@dataclass(frozen=True)
class Dual:
    """A dual number: a value and its derivatives along some directions. No tangents means all 0."""

    value: Any
    tangents: tuple[Any, ...] = ()

    def __add__(self, other: "Dual") -> "Dual":
        return Dual(self.value + other.value, _sum(self.tangents, other.tangents))

    def __sub__(self, other: "Dual") -> "Dual":
        if self.tangents and other.tangents:
            pairs = zip(self.tangents, other.tangents, strict=True)
            return Dual(self.value - other.value, tuple(a - b for a, b in pairs))
        return self + -other

    def __neg__(self) -> "Dual":
        return Dual(-self.value, tuple(-tangent for tangent in self.tangents))

    def __mul__(self, other: "Dual") -> "Dual":
        tangents = _sum(self.times(other.value), other.times(self.value))
        return Dual(self.value * other.value, tangents)

    def __truediv__(self, other: "Dual") -> "Dual":
        value, inverse = self.value / other.value, 1.0 / other.value
        return Dual(value, _sum(self.times(inverse), other.times(-value * inverse)))

    def times(self, derivative: Any) -> tuple[Any, ...]:
        return tuple(tangent * derivative for tangent in self.tangents)


def _sum(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    if first and second:
        return tuple(a + b for a, b in zip(first, second, strict=True))
    return first or second


class DualPrimitives:
    """The primitives on dual numbers, built from a back end's primitives on plain values."""

    def __init__(self, primitives: Primitives) -> None:
        self._m = primitives

    def constant(self, number: float) -> Dual:
        return Dual(self._m.constant(number))

    def abs(self, x: Dual) -> Dual:
        return Dual(self._m.abs(x.value), x.times(self._m.if_greater(0.0, x.value, -1.0, 1.0)))

    def sqrt(self, x: Dual) -> Dual:
        root = self._m.sqrt(x.value)
        return Dual(root, x.times(0.5 / (root + _TINY)))

    def exp(self, x: Dual) -> Dual:
        power = self._m.exp(x.value)
        return Dual(power, x.times(power))

    def log(self, x: Dual) -> Dual:
        return Dual(self._m.log(x.value), x.times(1.0 / x.value))

    def sin(self, x: Dual) -> Dual:
        return Dual(self._m.sin(x.value), x.tangents and x.times(self._m.cos(x.value)))

    def cos(self, x: Dual) -> Dual:
        return Dual(self._m.cos(x.value), x.tangents and x.times(-self._m.sin(x.value)))

    def tanh(self, x: Dual) -> Dual:
        value = self._m.tanh(x.value)
        return Dual(value, x.times(1.0 - value * value))

    def asin(self, x: Dual) -> Dual:
        derivative = 1.0 / (self._m.sqrt(1.0 - x.value * x.value) + _TINY)
        return Dual(self._m.asin(x.value), x.times(derivative))

    def pow(self, base: Dual, exponent: Dual) -> Dual:
        m, power = self._m, self._m.pow(base.value, exponent.value)
        nonzero = m.if_greater(m.abs(base.value), 0.0, base.value, 1.0)
        by_exponent = exponent.tangents and exponent.times(power * m.log(m.abs(nonzero)))
        return Dual(power, _sum(base.times(exponent.value * power / nonzero), by_exponent))

    def min(self, a: Dual, b: Dual) -> Dual:
        return self.if_greater(a, b, b, a)

    def max(self, a: Dual, b: Dual) -> Dual:
        return self.if_greater(a, b, a, b)

    def if_greater(self, a: Any, b: Any, then: Any, otherwise: Any) -> Dual:
        a, b, then, otherwise = (
            x if isinstance(x, Dual) else Dual(x) for x in (a, b, then, otherwise)
        )
        pairs = zip_longest(
            (then.value, *then.tangents), (otherwise.value, *otherwise.tangents), fillvalue=0.0
        )
        value, *tangents = (self._m.if_greater(a.value, b.value, *pair) for pair in pairs)
        return Dual(value, tuple(tangents))


def execute_dual(
    instruction: codes.Instruction, backend: codes.Backend, emitter: Any, tangents: int
) -> Sequence[Any]:
    """Like `instructions.execute`, with any number of tangents."""
    if not tangents:
        return codes.execute(instruction, backend, emitter)
    duals = _DualBackend(backend, emitter, tangents)
    return duals.flat(codes.execute(instruction, duals, DualPrimitives(emitter)))


def as_duals(values: Sequence[Any], tangents: int) -> list[Dual]:
    starts = range(0, len(values), 1 + tangents)
    return [Dual(values[at], tuple(values[at + 1 : at + 1 + tangents])) for at in starts]


class _DualBackend:
    """Presents the flat banks of a back end as dual numbers."""

    def __init__(self, backend: codes.Backend, emitter: Any, tangents: int) -> None:
        self._machine, self._emitter, self._tangents = backend, emitter, tangents

    def read(self, location: int) -> Sequence[Dual]:
        values = self._machine.read(location)
        if location == codes.CONSTANT:
            return [self._seeded(values[0])] * len(values)
        if location in (codes.COLUMN, codes.INDEXED_COLUMN):
            return [Dual(value) for value in values]
        return as_duals(values, self._tangents)

    def write(self, location: int, bank: Sequence[Dual]) -> None:
        self._machine.write(location, self.flat(bank))

    def flat(self, bank: Sequence[Dual]) -> list[Any]:
        zeros = [self._emitter.value(0.0)] * self._tangents
        return [part for dual in bank for part in (dual.value, *(dual.tangents or zeros))]

    def _seeded(self, constant: Any) -> Dual:
        emitter, one = self._emitter, self._emitter.bits_of(1.0)
        tag = emitter.apply("and", constant, emitter.literal(TAG_MASK))
        # As the last bits of 1.0, since a tag alone is a denormal number, which compares as 0.
        marked = emitter.apply("xor", tag, 1.0)
        seeds = (
            emitter.select(marked, "==", emitter.literal(one + direction), 1.0, 0.0)
            for direction in range(1, self._tangents + 1)
        )
        return Dual(emitter.apply("xor", constant, tag), tuple(seeds))
