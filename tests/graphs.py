"""Linear and Cartesian genomes, run node by node in NumPy. It shares no code with the package."""

import numpy as np

from trees import MEANING

GATES = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "not": lambda a: ~a,
    "if": np.where,
}


def random_genomes(space, count, rng):
    graphs = space._genomes
    spread = graphs.high - graphs.low + ~graphs.is_real
    genes = graphs.low + rng.random((count, graphs.genes)) * spread
    return np.where(graphs.is_real, genes, genes // 1).astype(np.float32)


def run(space, genome, inputs):
    """Return the outputs as columns, and how many nodes they depend on."""
    layout, operators = space._genomes.layout, space._genomes.operators
    meaning, genes = GATES if inputs.dtype == bool else MEANING, iter(genome)
    columns = [(column, frozenset()) for column in inputs.T]
    stored = [columns[number % len(columns)] for number in range(layout.registers)]

    def argument():
        source, leaves = int(next(genes)), list(columns)
        if layout.argument_width == 2:
            leaves.append((np.full(len(inputs), next(genes), inputs.dtype), frozenset()))
        return (leaves + stored)[source]

    for node in range(layout.nodes):
        operator = operators[int(next(genes))]
        used = [argument() for _ in range(layout.arguments)][: operator.arity]
        with np.errstate(all="ignore"):
            value = meaning[operator.name](*(each[0] for each in used)).astype(inputs.dtype)
        result = value, frozenset([node]).union(*(each[1] for each in used))
        if layout.registers:
            stored[int(next(genes))] = result
        else:
            stored.insert(0, result)
    outputs = [stored[k] if layout.registers else argument() for k in range(layout.outputs)]
    values, needs = zip(*outputs, strict=True)
    return np.column_stack(values), len(frozenset().union(*needs))
