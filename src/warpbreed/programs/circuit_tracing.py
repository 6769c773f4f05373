"""Turns a Python function of bits into gates, by calling it with symbolic wires."""

from collections.abc import Callable
from typing import Any, NoReturn

from warpbreed.errors import InputError
from warpbreed.machine.gates import GATES
from warpbreed.spaces.dag import Argument, Column, Dag, DagBuilder

MAX_GATES = 5000


class _Wire:
    """A symbolic bit. Each operator on it adds a gate to the circuit."""

    def __init__(self, builder: DagBuilder, source: Argument) -> None:
        self._builder, self.source = builder, source

    def _apply(self, gate: str, *others: Any) -> "_Wire":
        sources = [self.source, *(self.coerce(other).source for other in others)]
        number = self._builder.apply(GATES[gate], sources)
        if number >= MAX_GATES:
            raise TypeError(f"it has over {MAX_GATES:,} gates")
        return _Wire(self._builder, number)

    def coerce(self, value: Any) -> "_Wire":
        if isinstance(value, _Wire):
            return value
        if not (isinstance(value, int) and value in (0, 1)):
            raise TypeError(f"{value!r:.40} is not a bit")
        zero = self ^ self
        return ~zero if value else zero

    def __and__(self, other: Any) -> "_Wire":
        return self._apply("and", other)

    def __or__(self, other: Any) -> "_Wire":
        return self._apply("or", other)

    def __xor__(self, other: Any) -> "_Wire":
        return self._apply("xor", other)

    def __invert__(self) -> "_Wire":
        return self._apply("not")

    def __bool__(self, other: object = None) -> NoReturn:
        raise TypeError("it tests a bit, as if, and, or, not and == do")

    __rand__, __ror__, __rxor__, __eq__ = __and__, __or__, __xor__, __bool__


def trace_circuit(function: Callable[[list[Any]], Any], inputs: int) -> Dag:
    builder = DagBuilder()
    wires = [_Wire(builder, Column(number)) for number in range(inputs)]
    try:
        returned = function(list(wires))
        outputs = returned if isinstance(returned, list | tuple) else [returned]
        return builder.finish([wires[0].coerce(output).source for output in outputs])
    except IndexError as error:
        raise InputError(
            f"The function of a TruthTable raised IndexError. It gets a list of {inputs} inputs: "
            "count them from 0, or give more."
        ) from error
    except TypeError as error:
        raise InputError(
            f"The function of a TruthTable cannot be turned into gates: {error}. It takes one list "
            "of bits, and may use only &, |, ^ and ~. Or give the outputs as a table."
        ) from error
