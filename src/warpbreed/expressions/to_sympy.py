"""Formulas as SymPy expressions. They are built from nodes: no text is parsed."""

from collections.abc import Sequence
from typing import Any

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from warpbreed.expressions import primitive_form
from warpbreed.expressions.formula import Column, Formula
from warpbreed.expressions.primitive_form import NaryNode, NaryTree

# SymPy's automatic simplification takes time exponential in the depth, so it gets shallow parts.
# It gets no part with a Piecewise, on which it may raise errors.
_MAX_EVALUATED_DEPTH = 6
_MAX_INTEGER = 1e6
_FUNCTIONS = {"abs": sympy.Abs, "min": sympy.Min, "max": sympy.Max}  # others have their own names


def to_sympy(formula: Formula, names: Sequence[str]) -> Any:
    def built(tree: NaryTree) -> Any:
        if isinstance(tree, Column):
            return sympy.Symbol(names[tree.number])
        if not isinstance(tree, NaryNode):
            return _number(tree)
        joined = _apply(tree, list(map(built, tree.parts)))
        return sympy.zoo if joined is sympy.nan else joined  # SymPy cannot print around its NaN

    return built(primitive_form.to_nary_tree(formula))


def _number(number: float) -> Any:
    is_whole = number.is_integer() and abs(number) < _MAX_INTEGER
    return sympy.Integer(number) if is_whole else sympy.Float(number)


def _apply(node: NaryNode, parts: list[Any]) -> Any:
    kind = node.kind
    evaluate = node.depth <= _MAX_EVALUATED_DEPTH and not any(p.has(sympy.Piecewise) for p in parts)

    def negated(part: Any) -> Any:
        return -part if evaluate or part.is_Atom else sympy.Mul(-1, part, evaluate=False)

    def reciprocal(part: Any) -> Any:
        return sympy.Pow(part, -1, evaluate=evaluate or part.is_Atom)

    if kind in ("sum", "product"):
        join, invert = (sympy.Add, negated) if kind == "sum" else (sympy.Mul, reciprocal)
        parts = [invert(p) if i else p for p, i in zip(parts, node.inverted, strict=True)]
        return join(*parts, evaluate=evaluate)
    if all(part.is_Number for part in parts):  # SymPy would work out every digit of 9**9**9
        return _number(primitive_form.evaluate_primitive(kind, list(map(float, parts))))
    if kind == "neg":
        return negated(*parts)
    if kind in ("square", "sqrt", "pow"):
        exponent = {"square": sympy.Integer(2), "sqrt": sympy.S.Half}.get(kind, parts[-1])
        return _power(parts[0], exponent, evaluate)
    if kind == "if_greater":
        return _piecewise(*parts)
    return (_FUNCTIONS.get(kind) or getattr(sympy, kind))(*parts, evaluate=False)


def _power(base: Any, exponent: Any, evaluate: bool) -> Any:
    if evaluate and exponent.is_Rational and not base.is_Atom:
        numbers = base.atoms(sympy.Rational)
        digits = max((max(abs(n.p), n.q).bit_length() for n in numbers), default=0)
        exponent = sympy.Float(exponent) if digits * abs(exponent) > 1000 else exponent
    return sympy.Pow(base, exponent, evaluate=evaluate)


def _piecewise(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Piecewise's constructor multiplies out every case within a condition, so it is skipped."""
    if a.is_Number and b.is_Number:
        return then if a > b else otherwise
    cases = ((then, sympy.StrictGreaterThan(a, b, evaluate=False)), (otherwise, sympy.true))
    pairs = (sympy.Basic.__new__(ExprCondPair, *case) for case in cases)
    return sympy.Basic.__new__(sympy.Piecewise, *pairs)
