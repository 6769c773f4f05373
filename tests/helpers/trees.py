"""Trees as nested tuples, with a plain NumPy meaning that shares no code with the package.

A tree is ("+", left, right) and so on, an int for a column, or a float for a constant.
"""

import numpy as np
import sympy

from warpbreed.machine.operators import OPERATORS
from warpbreed.spaces.trees import nodes

ALL_OPERATORS = tuple(OPERATORS.values())
MEANING = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "neg": np.negative,
    "square": np.square,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "asin": np.arcsin,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "greater": lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, a > b),
    "if": lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test > 0, a, b)),
}


def random_tree(rng, size, names, columns):
    """A tree of at most `size` nodes."""
    fitting = [name for name in names if OPERATORS[name].arity < size]
    if not fitting:
        is_column = rng.random() < 0.7
        return int(rng.integers(columns)) if is_column else float(np.float32(rng.uniform(-2, 2)))
    name = fitting[rng.integers(len(fitting))]
    arity = OPERATORS[name].arity
    shares = 1 + rng.multinomial(size - 1 - arity, rng.dirichlet(np.ones(arity)))
    return (name, *(random_tree(rng, share, names, columns) for share in shares))


def prefix(tree):
    flat, waiting = [], [tree]
    while waiting:
        node = waiting.pop()
        flat.append(node[0] if isinstance(node, tuple) else node)
        waiting += reversed(node[1:]) if isinstance(node, tuple) else []
    return flat


def compute(tree, features, disturb=lambda values: values):
    stack = []
    with np.errstate(all="ignore"):
        for node in reversed(prefix(tree)):
            if isinstance(node, str):
                arguments = [stack.pop() for _ in range(OPERATORS[node].arity)]
                stack.append(disturb(MEANING[node](*arguments)))
            elif isinstance(node, int):
                stack.append(features[:, node].astype(float))
            else:
                stack.append(np.full(len(features), node))
    return stack[0]


def genomes(trees, operators, genes):
    numbers = {operator.name: number for number, operator in enumerate(operators)}
    rows = np.zeros((len(trees), genes), np.int32)
    for row, tree in zip(rows, trees, strict=True):
        lengths = []
        for at, node in reversed(list(enumerate(prefix(tree)))):
            length = 1
            if isinstance(node, str):
                arity = OPERATORS[node].arity
                length += sum(lengths.pop() for _ in range(arity))
                row[at] = nodes.operator_node(numbers[node], arity, length)
            else:
                row[at] = (nodes.column_node if type(node) is int else nodes.constant_node)(node)
            lengths.append(length)
    return rows


def sympy_values(formula, names, features):
    """Compute a formula's text, or a SymPy expression, with SymPy's own parser and NumPy code."""
    symbols = {name: sympy.Symbol(name) for name in names}
    function = sympy.lambdify(list(symbols.values()), sympy.sympify(formula, symbols), "numpy")
    with np.errstate(all="ignore"):
        return np.array([function(*row) for row in features], float)
