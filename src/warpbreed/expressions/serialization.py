"""A formula as files hold it: its nodes in prefix order, as in `* 0.5 square #1`."""

import math
from collections.abc import Sequence

from warpbreed.expressions.formula import Column, Formula, Node, Own, arity
from warpbreed.machine.operators import OPERATORS
from warpbreed.spaces.trees.nodes import MOST_NODES
from warpbreed.storage.state import DamagedState, State


def to_notation(formula: Formula) -> str:
    def word(node: Node) -> str:
        if isinstance(node, Column):
            return f"#{node.number}"
        return node if isinstance(node, str) else repr(float(node))

    return " ".join(map(word, formula))


def from_notation(text: object, columns: int, own: Sequence[Own] = ()) -> Formula:
    """Raise ValueError unless it is one whole formula."""
    words = text.split(maxsplit=MOST_NODES) if isinstance(text, str) else []
    if len(words) > MOST_NODES:
        raise ValueError(f"a formula has more than {MOST_NODES:,} nodes")
    nodes: list[Node] = []
    wanted, known = 1, {str(name): name for name in (*OPERATORS, *own)}
    for word in words:
        if word in known:
            nodes.append(known[word])
        elif word[0] == "#" and word[1:].isdecimal() and int(word[1:]) < columns:
            nodes.append(Column(int(word[1:])))
        elif word[0] in "-0123456789" and math.isfinite(float(word)):
            nodes.append(float(word))
        else:
            raise ValueError(f"{word!r:.40} is no operator, column or number")
        if not wanted:
            raise ValueError("a formula goes on past its end")
        wanted += arity(nodes[-1]) - 1
    if wanted:
        raise ValueError("a formula is cut short")
    return tuple(nodes)


def kept_formulas(
    state: State, name: str, formulas: list[Formula], columns: int, own: Sequence[Own]
) -> list[Formula]:
    texts = state.value(name, list(map(to_notation, formulas)))
    try:
        return (
            [from_notation(text, columns, own) for text in texts]
            if state.is_restoring
            else formulas
        )
    except ValueError as error:
        raise DamagedState(str(error)) from None
