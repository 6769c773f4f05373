"""Builds formulas from trees of nested tuples."""

from tests.helpers.trees import prefix
from warpbreed.expressions.formula import Column

NAMES = ["a", "b", "c"]


def formula_of(tree):
    return tuple(Column(node) if type(node) is int else node for node in prefix(tree))
