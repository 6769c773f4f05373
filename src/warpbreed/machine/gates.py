"""The operators of Boolean programs. On a word, each does 32 cases at once."""

from collections.abc import Callable
from typing import Any

from warpbreed.machine.operators import Operator, Precedence

WORD_BITS = 32


class Gate(Operator):
    """A Boolean operator. It has its own class because `if` names an operator on numbers too."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)


def _named(name: str) -> Gate:
    return GATES[name]


def _gate(name: str, define: Callable[..., Any], text: str) -> Gate:
    precedence = Precedence.PRODUCT if text.startswith("~") else Precedence.SUM
    operands = (Precedence.PRODUCT, Precedence.PRODUCT)  # few readers know how &, | and ^ rank
    return Gate(name, define, text, precedence, operands, commutative=True, cheap=True)


_TABLE = (
    _gate("and", lambda m, a, b: a & b, "{} & {}"),
    _gate("or", lambda m, a, b: a | b, "{} | {}"),
    _gate("xor", lambda m, a, b: a ^ b, "{} ^ {}"),
    _gate("nand", lambda m, a, b: ~(a & b), "~({} & {})"),
    _gate("nor", lambda m, a, b: ~(a | b), "~({} | {})"),
    Gate("not", lambda m, a: ~a, "~{}", Precedence.PRODUCT, (Precedence.ATOM,)),
    Gate("if", lambda m, test, a, b: (test & a) | (~test & b), "ITE({}, {}, {})"),
)
GATES = {gate.name: gate for gate in _TABLE}
