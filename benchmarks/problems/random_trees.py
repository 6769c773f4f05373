"""Random trees of 15 to 63 nodes, as nested tuples and in warpbreed's form, and their table."""

import numpy as np

from warpbreed.machine.operators import choose_operators
from warpbreed.spaces.trees import nodes
from warpbreed.spaces.trees.space import TreeSpace

NAMES = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
UNARY_FRACTIONS = {"Arithmetic": 0, "With unary": 0.3}
DISTINCT_TREES, FEATURES, MAX_NODES = 1024, 8, 64
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
UNARY = {"sin": np.sin, "cos": np.cos, "exp": np.exp, "log": np.log}


def random_tree(rng, size, unary_fraction):
    if size > 1 and rng.random() < unary_fraction:
        return rng.choice(list(UNARY)), random_tree(rng, size - 1, unary_fraction)
    if size < 3:
        if rng.random() < 0.75:
            return "var", rng.integers(FEATURES)
        return "const", np.float32(rng.uniform(-2, 2))
    left = 1 + 2 * rng.integers((size - 1) // 2)
    children = (random_tree(rng, n, unary_fraction) for n in (left, size - 1 - left))
    return rng.choice(list(BINARY)), *children


def random_trees(unary_fraction):
    rng = np.random.default_rng(0)
    return [
        random_tree(rng, 2 * rng.integers(7, 32) + 1, unary_fraction) for _ in range(DISTINCT_TREES)
    ]


def table(rows):
    """An array row for each feature, and then the target."""
    return np.random.default_rng(1).uniform(0.5, 2, (FEATURES + 1, rows)).astype(np.float32)


def reference(tree, data):
    kind, *arguments = tree
    if kind in ("var", "const"):
        return data[arguments[0]].astype(np.float64) if kind == "var" else np.float64(arguments[0])
    return (BINARY | UNARY)[kind](*(reference(argument, data) for argument in arguments))


def space_for(unary_fraction):
    names = [*NAMES.values(), *(UNARY if unary_fraction else ())]
    return TreeSpace(choose_operators(names), FEATURES, MAX_NODES)


def genomes_of(trees, space, count):
    """The trees as rows, repeated up to `count`."""
    numbers = {operator.name: number for number, operator in enumerate(space.operators)}

    def flat(tree):
        kind, *arguments = tree
        if kind in ("var", "const"):
            return [(nodes.column_node if kind == "var" else nodes.constant_node)(arguments[0])]
        below = [node for argument in arguments for node in flat(argument)]
        number = numbers[NAMES.get(kind, kind)]
        return [nodes.operator_node(number, len(arguments), 1 + len(below)), *below]

    rows = np.zeros((len(trees), space.genes), np.int32)
    for genome, tree in zip(rows, trees, strict=True):
        genome[: len(flat(tree))] = flat(tree)
    return np.resize(rows, (count, space.genes))


def node_count(genomes):
    return sum(map(nodes.length_of, genomes[:, 0].tolist()))
