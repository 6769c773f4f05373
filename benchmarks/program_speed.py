"""The speed of trees, linear, Cartesian and Boolean programs, interpreted and compiled.

    python benchmarks/program_speed.py rates --device cuda
    python benchmarks/program_speed.py compiled --device cuda

Programs are random ones of about the same number of operations, and lowering them is timed too. An
operation is one active operator on one case. A tree's GPop counts its leaves as well.
"""

import argparse
import os

import numpy as np

import warpbreed as wb
from common import heading, median_seconds, row
from warpbreed.devices.selection import choose_device
from warpbreed.fitness.tapes import CaseFitness, CaseSubset
from warpbreed.machine.cases import Cases
from warpbreed.programs.bit_packing import xor_loss

COLUMNS, DRAWN = 8, 20_000
LANGDONS_GATES = "and", "or", "nand", "nor"
UNARY = "+", "-", "*", "/", "sin", "cos", "exp", "log"


def spaces(inputs, operators):
    return {
        "Trees": wb.Trees(inputs, operators, max_size=255),
        "Linear": wb.Linear(inputs, operators, instructions=128, registers=8),
        "Cartesian": wb.Cartesian(inputs, operators, nodes=128),
    }


def random_programs(space, count, sizes):
    """Return their genomes, and their operations in all."""
    drawn = wb.Optimizer(space, algorithm=wb.GA(DRAWN), seed=0, device="cpu").ask()
    kept = [program for program in drawn if program.operations in sizes]
    chosen = [kept[number % len(kept)] for number in range(count)]
    return np.array([each._genome for each in chosen]), sum(each.operations for each in chosen)


def scoring(device, space, genomes, tier, is_straight=False):
    loss = xor_loss if space._is_boolean else lambda m, a, b: (a - b) * (a - b)
    fitness = CaseFitness(device, space._genomes, [tier], loss, is_straight=is_straight)
    rows = device.upload(genomes)
    return fitness, lambda: fitness.evaluate(rows, lambda: True)


def seconds(device, space, genomes, tier):
    return median_seconds(device, scoring(device, space, genomes, tier)[1], 5)


def numbers(rows):
    table = 0.5 + np.random.default_rng(0).random((1 + COLUMNS, rows), np.float32)
    return CaseSubset(Cases(table[1:].T, table[0]), 1.0)


def rates(device):
    count, rows = (2048, 1 << 15) if device.name == "cpu" else (1 << 16, 1 << 17)
    multiplexer = wb.TruthTable.multiplexer(20)._subsets()[-1]
    row("cases", "space", "mean operations", "G operations/s", "of the trees'", "G GPop/s")
    for label, tier, cases, inputs, operators, sizes in (
        ("numbers", numbers(rows), rows, COLUMNS, "+-*/", range(15, 25)),
        ("20-multiplexer", multiplexer, 1 << 20, 20, LANGDONS_GATES, range(15, 128)),
    ):
        found = {}
        for name, space in spaces(inputs, list(operators)).items():
            genomes, operations = random_programs(space, count, sizes)
            rate = found[name] = operations * cases / seconds(device, space, genomes, tier) / 1e9
            with_leaves = f"{rate * (2 + count / operations):.0f}" if name == "Trees" else ""
            share = f"{rate / found['Trees']:.2f}"
            row(label, name, f"{operations / count:.0f}", f"{rate:.1f}", share, with_leaves)


def compiled(device):
    """A batch of 32 programs. The interpreter gets it eight times over, as it takes more."""
    rows = 1 << 22 if device.name == "cpu" else 1 << 25
    table = numbers(rows)
    row("operators", "operations", "ms to compile", "ms to run", "ms interpreted", "pays from")
    for operators, sizes in ("+-*/", range(15, 25)), ("+-*/", range(3, 8)), (UNARY, range(15, 25)):
        space = spaces(COLUMNS, list(operators))["Cartesian"]
        genomes, operations = random_programs(space, 32, sizes)
        fitness, evaluate = scoring(device, space, genomes, table, is_straight=True)
        whole, evaluator = median_seconds(device, evaluate, 3), fitness._subsets[0][1]
        evaluator._routine = evaluator._last_routine  # so it does not compile again
        running = median_seconds(device, evaluate)
        interpreting = seconds(device, space, np.tile(genomes, (8, 1)), table) / 8
        times = (f"{1e3 * each / 32:.3g}" for each in (whole - running, running, interpreting))
        saved = (interpreting - running) / rows
        pays = f"{(whole - running) / saved:.1e} rows" if saved > 0 else "never"
        row(" ".join(operators), operations // 32, *times, pays)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["rates", "compiled"])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # or a repeat would not compile again
    with choose_device(options.device) as opened:
        heading(opened)
        globals()[options.part](opened)
