"""Random expressions of a given length, on real and Boolean cases. Lowering is timed too."""

import numpy as np

import warpbreed as wb
from benchmarks.problems.programs import LANGDONS_GATES, scoring
from benchmarks.suite import benchmark
from benchmarks.timing import median_seconds
from warpbreed.devices.selection import choose_device
from warpbreed.fitness.tapes import CaseSubset
from warpbreed.machine.cases import Cases
from warpbreed.spaces.trees.nodes import (
    column_node,
    column_of,
    is_column,
    operator_node,
    operator_of,
)

LENGTHS, CASES = (11, 101, 1001, 9999), (64, 1024, 16_384, 65_536)
COLUMNS, DISTINCT, WORD = 8, 16, 32
NODES_AT_ONCE = {"cpu": 20_000, "cuda": 8_000_000}
NUMPY_FUNCTIONS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
}


def random_tree(length, rng):
    """A tree in prefix order. Each operator splits its nodes at random between its arguments."""
    if length == 1:
        return [column_node(int(rng.integers(COLUMNS)))]
    left = 2 * int(rng.integers(length // 2)) + 1
    root = operator_node(int(rng.integers(4)), 2, length)
    return [root, *random_tree(left, rng), *random_tree(length - 1 - left, rng)]


def output_of(nodes, operators, table):
    if is_column(node := next(nodes)):
        return table[:, column_of(node)]
    function = NUMPY_FUNCTIONS[operators[operator_of(node)]]
    return function(output_of(nodes, operators, table), output_of(nodes, operators, table))


def table_of(cases, is_boolean):
    rng = np.random.default_rng(0)
    if is_boolean:
        return rng.integers(1 << WORD, size=(cases // WORD, COLUMNS + 1), dtype=np.uint32)
    return 0.5 + rng.random((cases, COLUMNS + 1), np.float32)


def check(errors, trees, operators, table):
    """Long real expressions are chaotic in float32, so only short ones are compared."""
    with np.errstate(all="ignore"):
        outputs = np.array([output_of(iter(tree.tolist()), operators, table) for tree in trees])
    if table.dtype == np.uint32:
        wrong = np.unpackbits((outputs ^ table[:, -1]).view(np.uint8), axis=1).sum(axis=1)
        assert errors.tolist() == wrong.tolist()
    elif trees.shape[1] == LENGTHS[0]:
        exact = np.square(outputs - table[:, -1], dtype=float).sum(axis=1)
        assert np.isclose(errors, exact, rtol=0.01).mean() > 0.7


def rate(device, trees, operators, cases):
    space = wb.Trees(COLUMNS, list(operators), max_size=trees.shape[1])
    assert [each.name for each in space._genomes.operators] == list(operators)
    table = table_of(cases, space._is_boolean)
    count = NODES_AT_ONCE[device.name.partition(":")[0]] // trees.shape[1]
    genomes = np.resize(trees, (count, trees.shape[1]))
    evaluate = scoring(device, space, genomes, CaseSubset(Cases(table[:, :-1], table[:, -1]), 1.0))[
        1
    ]
    check(device.download(evaluate().outputs[:DISTINCT, 0]), trees[:count], operators, table)
    return genomes.size * cases / median_seconds(device, evaluate, 3)


@benchmark(g_gpops=",.0f", times_one_core=",.0f")
def random_expressions(device, seed=0, lengths=LENGTHS, cases=CASES):
    """GPop/s on the device, and how many times as fast as one core that is."""
    rng = np.random.default_rng(seed)
    for kind, operators in {"Real": "+-*/", "Boolean": LANGDONS_GATES}.items():
        for length in lengths:
            trees = np.array([random_tree(length, rng) for _ in range(DISTINCT)], np.int32)
            rates = []
            for name, threads in (device, None), ("cpu", 1):
                with choose_device(name, threads) as opened:
                    rates.append([rate(opened, trees, operators, count) for count in cases])
            for count, ours, core in zip(cases, *rates, strict=True):
                yield {
                    "kind": kind,
                    "nodes": length,
                    "cases": count,
                    "g_gpops": ours / 1e9,
                    "times_one_core": ours / core,
                }
