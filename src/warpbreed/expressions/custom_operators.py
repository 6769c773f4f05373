"""Parses the `operators` option: names of built-in operators, and definitions of custom ones."""

import re
from collections.abc import Iterable, Mapping

from warpbreed.errors import InputError
from warpbreed.expressions.formula import Column, CustomOperator, Formula, columns_of
from warpbreed.expressions.parsing import parse_formula
from warpbreed.expressions.printing import RESERVED, formula_text
from warpbreed.expressions.tracing import NotAFormula, expand_small_powers, trace_function
from warpbreed.machine.operators import OPERATORS, Operator, choose_operators

MAX_CUSTOM_OPERATORS = 16  # opcodes have 9 bits
MAX_BODY_NODES = 400  # the body is inlined in each of the operator's opcodes
_DEFINITION = re.compile(r"\s*(\w+)\s*\(([\w\s,]*)\)\s*=(.*)", re.DOTALL)
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
_ARGUMENTS = ("a", "b", "c")


def parse_operators(given: object) -> tuple[Operator, ...]:
    """Return the built-in operators and then the custom ones, each in a fixed order."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return choose_operators(given)
    names, custom = [], []
    for each in [given] if isinstance(given, Mapping) else given:
        if isinstance(each, Mapping):
            custom += [_from_function(name, function) for name, function in each.items()]
        elif callable(each):
            custom.append(_from_function(getattr(each, "__name__", ""), each))
        elif isinstance(each, str) and (match := _DEFINITION.fullmatch(each)):
            arguments = match[2].replace(",", " ").split()
            body = parse_formula(f"The operator {match[1]} =", match[3].strip(), arguments)
            custom.append(checked_operator(match[1], len(arguments), body))
        else:
            names.append(each)
    if len(custom) > MAX_CUSTOM_OPERATORS or len(set(custom)) < len(custom):
        raise InputError(
            f"Define at most {MAX_CUSTOM_OPERATORS} operators, each with a name of its own."
        )
    built_in = choose_operators(names) if names or not custom else ()
    return (*built_in, *(each.operator for each in sorted(custom)))


def _from_function(name: object, function: object) -> CustomOperator:
    if not callable(function):
        raise InputError(f"The operator {name!r} must be a function, not {function!r:.60}.")
    try:
        return checked_operator(name, *trace_function(function))
    except NotAFormula as error:
        raise InputError(
            f"The operator {name} cannot be compiled: {error}. Build it from arithmetic, "
            "comparisons and such functions of NumPy or math."
        ) from error.__cause__


def checked_operator(name: object, arity: int, body: Formula) -> CustomOperator:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(
            f"An operator needs a name of letters and digits, not {name!r}. Define it with def, or "
            "as in {'cube': lambda x: x**3}."
        )
    if name in OPERATORS or name in RESERVED:
        raise InputError(f"The name {name!r} is taken. Rename the operator, or list that name.")
    if not 1 <= arity <= len(_ARGUMENTS):
        raise InputError(f"The operator {name} has {arity} arguments. It needs 1, 2 or 3.")
    return CustomOperator(name, arity, checked_body(f"The operator {name}", body))


def checked_body(what: str, body: Formula) -> Formula:
    if len(body) > MAX_BODY_NODES or len(body := expand_small_powers(body)) > MAX_BODY_NODES:
        raise InputError.about(what, f"has over {MAX_BODY_NODES} nodes. Write it more briefly.")
    if not columns_of(body):
        raise InputError.about(what, "does not use its arguments. Return a value made of them.")
    if not all(abs(node) < 1e38 for node in body if isinstance(node, float)):
        raise InputError.about(what, "has a number over 1e38, too large for a search. Rescale it.")
    return body


def custom_operators_of(operators: Iterable[Operator]) -> list[CustomOperator]:
    return [operator.name for operator in operators if isinstance(operator.name, CustomOperator)]


def definition_text(name: str) -> str:
    """An operator's name or definition, as `parse_operators` reads it."""
    if not isinstance(name, CustomOperator):
        return name
    head = formula_text((name, *map(Column, range(name.arity))), _ARGUMENTS)
    return f"{head} = {formula_text(name.body, _ARGUMENTS)}"
