"""Reads a formula from text, in the syntax that formulas are printed in. Nothing in it is run."""

import ast
import math
import operator
import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from warpbreed.errors import InputError
from warpbreed.expressions.formula import Column, Formula, Own
from warpbreed.expressions.tracing import (
    FUNCTIONS,
    Term,
    Unwritable,
    as_term,
    call,
    function_named,
    where,
)
from warpbreed.text import Finder, counted, shown

MOST_CHARACTERS = 20_000
_OPERATIONS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Gt: operator.gt,
    ast.Lt: operator.lt,
    ast.GtE: operator.ge,
    ast.LtE: operator.le,
}
_NUMBERS = {"pi": math.pi, "E": math.e}
_QUOTED_OR_CARET = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|\^""")

Hole = Callable[[str, list[Term]], Term]


def parsed(
    what: str, text: object, names: Sequence[str], own: Sequence[Own] = (), hole: Hole | None = None
) -> Formula:
    """`what` starts a message. `hole` stands in for a function that is unknown."""
    if not isinstance(text, str):
        raise InputError(f"{what} must be text such as '2*x + 1', not {text!r:.60}.")
    try:
        if len(text) > MOST_CHARACTERS:
            raise Unwritable(f"it has over {MOST_CHARACTERS:,} characters")
        source = _QUOTED_OR_CARET.sub(lambda match: match[1] or "**", " ".join(text.splitlines()))
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.strip(), mode="eval")
        return _Reader(names, own, hole).term(tree.body).formula
    except SyntaxError as error:
        cause = f"{error.msg}. Write products with *, and an odd name as Symbol('Mass (g)')"
    except (RecursionError, MemoryError):
        cause = "it is nested too deeply"
    except (Unwritable, ValueError) as error:
        cause = str(error).rstrip(".")
    raise InputError(f"{what} {shown(text)} cannot be read: {cause}{'.' * (cause[-1] != '?')}")


class _Reader:
    def __init__(self, names: Sequence[str], own: Sequence[Own], hole: Hole | None) -> None:
        self._finder, self._own, self._hole = Finder(names), {str(o): o for o in own}, hole
        # Python reads identifiers in this normal form.
        self._places = {unicodedata.normalize("NFKC", n): at for at, n in enumerate(names)}
        self._places |= {name: at for at, name in enumerate(names)}

    def term(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(value=int() | float() as number):
                return as_term(number)
            case ast.Name(id=name) if name in _NUMBERS and name not in self._places:
                return as_term(_NUMBERS[name])
            case (
                ast.Name(id=name)
                | ast.Call(func=ast.Name(id="Symbol"), args=[ast.Constant(value=str() as name)])
            ):
                if name not in self._places:
                    raise self._finder.absence("what it may use", [name])
                return Term((Column(self._places[name]),))
            case (
                ast.BinOp(left=a, op=sign, right=b)
                | ast.Compare(left=a, ops=[sign], comparators=[b])
            ) if type(sign) in _OPERATIONS:
                return _OPERATIONS[type(sign)](self.term(a), self.term(b))
            case ast.UnaryOp(op=unary, operand=a) if type(unary) in _OPERATIONS:
                return _OPERATIONS[type(unary)](self.term(a))
            case (
                ast.IfExp(test=test, body=a, orelse=b)
                | ast.Call(
                    func=ast.Name(id="Piecewise"),
                    args=[ast.Tuple(elts=[a, test]), ast.Tuple(elts=[b, ast.Constant(value=True)])],
                )
            ):
                condition, then, otherwise = self.term(test), self.term(a), self.term(b)
                is_step = (then.formula, otherwise.formula) == ((1.0,), (0.0,))
                if is_step and condition.formula[0] == "greater":
                    return condition
                return where(condition, then, otherwise)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name, list(map(self.term, arguments)))
        raise Unwritable(f"{shown(ast.unparse(node))} is not arithmetic")

    def _call(self, name: str, arguments: list[Term]) -> Term:
        miscounted = Unwritable(f"{name} does not take {counted(len(arguments), 'argument')}")
        if own := self._own.get(name):
            if own.arity != len(arguments):
                raise miscounted
            return call(own, *arguments)
        if function := function_named(name):
            try:
                return function(*arguments)
            except TypeError:
                raise miscounted from None
        if self._hole is None:
            raise Unwritable(f"{name} is not among {' '.join([*self._own, *FUNCTIONS])}")
        return self._hole(name, arguments)
