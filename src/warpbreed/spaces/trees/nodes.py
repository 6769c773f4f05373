"""The 32 bits of a node. These functions run in kernels and on the host alike.

A constant is its own float32 bits. The other nodes use the patterns of NaN and infinity:

    column    0 11111111 number (23)
    operator  1 11111111 operator (7) arity (2) nodes in its subtree (14)

A tree is a row of nodes in prefix order, so the root tells how much of the row is in use.
"""

from typing import Any

import numpy as np

MAX_TREE_NODES = 10_000
_COLUMN_TAG, _OPERATOR_TAG = 255, -1
UNFITTED = 0x30800000  # the constant 2**-30, which marks a new constant for fitting
NO_TREE = _OPERATOR_TAG << 23  # as a root: it has no nodes


def constant_node(value: Any) -> Any:
    return np.float32(value).view(np.int32)


def column_node(column: int) -> int:
    return _COLUMN_TAG << 23 | column


def operator_node(operator: int, arity: int, length: int) -> int:
    """The length is in the low bits, so adding to the node adds to it."""
    return _OPERATOR_TAG << 23 | operator << 16 | arity << 14 | length


def is_operator(node: int) -> bool:
    return node >> 23 == _OPERATOR_TAG


def is_column(node: int) -> bool:
    return node >> 23 == _COLUMN_TAG


def is_constant(node: int) -> bool:
    return node >> 23 & 255 != 255


def value_of(node: int) -> np.float32:
    return np.int32(node).view(np.float32)


def column_of(node: int) -> int:
    return node & 0x7FFFFF


def operator_of(node: int) -> int:
    return node >> 16 & 127


def arity_of(node: int) -> int:
    return node >> 14 & 3 if is_operator(node) else 0


def length_of(node: int) -> int:
    return node & 0x3FFF if is_operator(node) else 1


def operator_fields(operators: Any) -> tuple[Any, Any]:
    """The lengths and the arities of a whole array."""
    return operators & 0x3FFF, operators >> 14 & 3
