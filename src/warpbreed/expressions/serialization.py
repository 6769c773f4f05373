"""The stored form of a formula: its nodes in prefix order, as in `* 0.5 square #1`."""

import math
from collections.abc import Sequence

from warpbreed.expressions.formula import Column, CustomOperator, Formula, Node, arity
from warpbreed.machine.operators import OPERATORS
from warpbreed.spaces.trees.nodes import MAX_TREE_NODES
from warpbreed.storage.state import CorruptCheckpoint, State


def to_prefix(formula: Formula) -> str:
    def word(node: Node) -> str:
        if isinstance(node, Column):
            return f"#{node.number}"
        return node if isinstance(node, str) else repr(float(node))

    return " ".join(map(word, formula))


def from_prefix(text: object, columns: int, custom: Sequence[CustomOperator] = ()) -> Formula:
    """Parse the stored form. Raise ValueError unless `text` is exactly one complete formula."""
    words = text.split(maxsplit=MAX_TREE_NODES) if isinstance(text, str) else []
    if len(words) > MAX_TREE_NODES:
        raise ValueError(f"a formula has more than {MAX_TREE_NODES:,} nodes")
    nodes: list[Node] = []
    pending, known = 1, {str(name): name for name in (*OPERATORS, *custom)}
    for word in words:
        if word in known:
            nodes.append(known[word])
        elif word[0] == "#" and word[1:].isdecimal() and int(word[1:]) < columns:
            nodes.append(Column(int(word[1:])))
        elif word[0] in "-0123456789" and math.isfinite(float(word)):
            nodes.append(float(word))
        else:
            raise ValueError(f"{word!r:.40} is no operator, column or number")
        if not pending:
            raise ValueError("a formula goes on past its end")
        pending += arity(nodes[-1]) - 1
    if pending:
        raise ValueError("a formula is cut short")
    return tuple(nodes)


def serialize_formulas(
    state: State, name: str, formulas: list[Formula], columns: int, custom: Sequence[CustomOperator]
) -> list[Formula]:
    """Save `formulas` in `state`, or restore them from it."""
    texts = state.value(name, list(map(to_prefix, formulas)))
    if not state.is_restoring:
        return formulas
    try:
        return [from_prefix(text, columns, custom) for text in texts]
    except ValueError as error:
        raise CorruptCheckpoint(str(error)) from None
