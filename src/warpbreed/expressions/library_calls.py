"""Recognizes functions of the maths library in the body of a custom operator.

A body has only built-in operators, so it holds `expm1(a)` as `exp(a) - 1`. Computed so, that loses
all digits near 0, and others overflow. Back ends that have the library call it instead.
"""

from typing import Any

LIBRARY_FUNCTIONS = ("log1p", "expm1", "sinh", "atan", "hypot")


def library_call(tree: tuple[Any, ...]) -> tuple[float, str, tuple[Any, ...]] | None:
    """Match a tuple of an operator and its subtrees. Return a factor, a function and arguments."""
    match tree:
        case ("log", ("+", 1.0, a)):
            return 1, "log1p", (a,)
        case ("-", ("exp", a), 1.0):
            return 1, "expm1", (a,)
        case ("-", ("exp", a), ("exp", ("neg", b))) if a == b:
            return 2, "sinh", (a,)
        case ("sqrt", ("+", ("*", a, also_a), ("*", b, also_b))) if (a, b) == (also_a, also_b):
            return 1, "hypot", (a, b)
        case ("asin", ("/", a, ("sqrt", below))):
            root = "sqrt", ("+", 1.0, ("*", a, a))
            if below == ("*", ("*", 2.0, root), ("+", root, 1.0)):
                return 0.5, "atan", (a,)
    return None
