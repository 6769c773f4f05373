"""Linear and Cartesian genomes, run node by node in NumPy, with no code from the package."""

import numpy as np

import warpbreed as wb
from tests.helpers.trees import MEANING
from warpbreed.machine.cases import Cases
from warpbreed.machine.emitter import InterpreterSpec
from warpbreed.machine.epilogues import PREDICTIONS
from warpbreed.machine.evaluator import Evaluator
from warpbreed.programs.bit_packing import pack_bits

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


EXACT = ["+", "-", "neg", "abs", "min", "max", "if"]  # every device rounds these alike
SPACES = {
    "linear": wb.Linear(3, EXACT, instructions=40),
    "linear outputs": wb.Linear(2, EXACT, outputs=4, instructions=90, registers=12),
    "cartesian": wb.Cartesian(3, EXACT, nodes=60, constants=None),
    "cartesian outputs": wb.Cartesian(4, EXACT, outputs=7, nodes=150, levels_back=20),
    "one node": wb.Cartesian(1, ["*"], outputs=3, nodes=1),
    "linear gates": wb.Linear(5, list(GATES), outputs=2, instructions=60),
    "cartesian gates": wb.Cartesian(7, list(GATES), outputs=5, nodes=150, levels_back=30),
}


def random_inputs(space, rows, rng):
    shape = rows, len(space.inputs)
    return rng.random(shape) < 0.5 if space._is_boolean else rng.normal(size=shape).astype("f4")


def predictions(device, space, genomes, inputs, is_straight=False):
    """For each program a table of outputs, and its count of operations."""
    graphs, has_words = space._genomes, space._is_boolean
    features = pack_bits(inputs) if has_words else inputs
    design = InterpreterSpec(
        graphs.instructions, PREDICTIONS, features.dtype, straight_line=is_straight
    )
    evaluator = Evaluator(device, design, Cases(features, features[:, 0]), len(genomes))
    lowerer = graphs.lowerer(device, len(genomes), has_words)
    lowerer.bind(device.upload(genomes))()
    evaluator.run(lowerer.tapes, len(genomes))
    found = device.download(evaluator.results).reshape(len(genomes), len(space.outputs), -1)
    if has_words:
        found = np.unpackbits(found.view(np.uint8), axis=2, bitorder="little").astype(bool)
    return found[..., : len(inputs)].transpose(0, 2, 1), device.download(lowerer.counts)


def steer(program, gain=1.0):
    position, speed, cost = 1.0, 0.0, 0.0
    for _ in range(40):
        speed += 0.2 * gain * min(max(program(position, speed), -2.0), 2.0)
        position += 0.2 * speed
        cost += position**2
    return cost + 0.001 * program.operations
