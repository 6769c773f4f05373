"""Whole generations of GP in the shapes of the papers' runs, through `minimize`.

Each run is made twice with one seed. The first is timed, and the second counts the operations of
every program that is scored. NumPy scores the best program again.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

import warpbreed as wb
from common import median_seconds, row

ARITHMETIC = "+", "-", "*", "/"
SKIPPED, TIMED = 40, 20  # generations; in the first ones, programs are still growing


class Shape(NamedTuple):
    name: str
    population: int
    max_size: int
    cases: int
    inputs: int
    published: float  # GPop/s
    operators: tuple = ARITHMETIC


LANGDONS = (
    Shape("Mackey-Glass", 204_800, 15, 1200, 8, 895e6),
    Shape("Mackey-Glass", 204_800, 19, 1200, 8, 1056e6),
    Shape("Protein", 1_048_576, 63, 200, 20, 595e6),
    Shape("Laser", 18_225, 63, 151_360, 3, 656e6),
    Shape("Laser", 5000, 63, 376_640, 9, 190e6),
    Shape("Cancer", 5_242_880, 15, 128, 1_013_888, 535e6),
    Shape("GeneChip", 16_384, 63, 200, 47, 314e6, (*ARITHMETIC, "min", "max")),
)
EASEAS = Shape("EASEA", 40_960, 63, 51_000, 8, math.nan)
# The mean GPop/s of Banzhaf and Harding (2009), for each number of nodes.
CARTESIAN = {
    16: 1.36e9,
    32: 1.41e9,
    64: 1.71e9,
    128: 1.56e9,
    256: 1.69e9,
    512: 1.67e9,
    1024: 1.62e9,
}


class CountingCases(wb.FitnessCases):
    """It notes the operations of each generation, and times the scoring of the last."""

    def __init__(self, inputs, targets, generations):
        super().__init__(inputs, targets)
        self.operations, self.programs, self._last = [], [], generations

    def _make_fitness(self, device, domain):
        fitness, space = super()._make_fitness(device, domain), domain.programs._genomes
        evaluate, lowerer = fitness.evaluate, space.lowerer(device, 1 << 16, False)

        def counting(rows, in_time):
            self.operations.append(0)
            self.programs.append(len(rows))
            for first in range(0, len(rows), len(lowerer.counts)):
                lowerer.bind(batch := rows[first : first + len(lowerer.counts)])()
                self.operations[-1] += int(lowerer.counts[: len(batch)].clip(0).sum())
            if len(self.operations) == self._last:
                self.seconds = median_seconds(device, lambda: evaluate(rows, in_time), 3)
            return evaluate(rows, in_time)

        fitness.evaluate = counting
        return fitness


def measure(inputs, targets, space, algorithm, device, counts_leaves, skipped=SKIPPED, timed=TIMED):
    """Return the mean size, a generation's seconds, and GPop/s of generations and of scoring."""
    run = {"algorithm": algorithm, "max_generations": skipped + timed, "seed": 0, "device": device}
    result = wb.minimize(wb.FitnessCases(inputs, targets), space, **run)
    counted = CountingCases(inputs, targets, result.nit)
    assert wb.minimize(counted, space, **run).fun == result.fun
    assert len(counted.operations) == result.nit == skipped + timed
    if not math.isclose(exact := counted(result.x), result.fun, rel_tol=0.02, abs_tol=1e-9):
        print(f"The best scored {result.fun:g}, but NumPy gives it {exact:g}.")
    operations, programs = np.array(counted.operations), np.array(counted.programs)
    nodes = 2 * operations + programs if counts_leaves else operations  # all operators are binary
    seconds = result.history.seconds.iloc[-1] - result.history.seconds.iloc[skipped - 1]
    rates = nodes[skipped:].sum() / seconds, nodes[-1] / counted.seconds
    size = nodes[skipped:].sum() / programs[skipped:].sum()
    return size, seconds / timed, *(rate * len(targets) for rate in rates)


def table_for(shape, data):
    """The series are real, and repeated to the papers' lengths. The other tables are generated."""
    if file := {"Mackey-Glass": "mackey_glass", "Laser": "santa_fe_laser"}.get(shape.name):
        series = pd.read_csv(data / "series" / f"{file}.csv").iloc[:, 0].to_numpy(float)
        windows = np.lib.stride_tricks.sliding_window_view(series, shape.inputs + 1)
        windows = np.resize(windows, (shape.cases, shape.inputs + 1))
        return windows[:, :-1], windows[:, -1]
    rng = np.random.default_rng(0)
    inputs = 0.5 + rng.random((shape.cases, shape.inputs), np.float32)
    a, b, c = inputs[:, rng.choice(shape.inputs, 3, replace=False)].T
    return inputs, 1.54 * a / b - 2.94 * b / c + rng.normal(0, 0.3, shape.cases)


def report(label, published, size, seconds, whole, scoring):
    rates = (f"{rate / 1e9:,.0f}" for rate in (whole, scoring))
    row(*label, f"{size:.1f}", f"{seconds * 1e3:.2f}", *rates, f"{whole / published:,.0f}")


def trees(shapes, options):
    row("shape", "population", "cases", "size", "ms", "G GPop/s", "scoring alone", "times theirs")
    for shape in shapes:
        space = wb.Trees(shape.inputs, list(shape.operators), max_size=shape.max_size)
        population = options.scaled(shape.population)
        found = measure(
            *table_for(shape, options.data), space, wb.GA(population), options.device, True
        )
        report((shape.name, f"{population:,}", f"{shape.cases:,}"), shape.published, *found)


def langdon(options):
    trees(LANGDONS, options)


def easea_gp(options):
    trees([EASEAS], options)


def cartesian(options):
    """As in the tutorial: no constants, and the sine of the case's number over 100,000."""
    x = np.arange(options.scaled(1 << 24)) / 100_000
    row("nodes", "operations", "ms", "G GPop/s", "scoring alone", "times theirs")
    for nodes, published in CARTESIAN.items():
        space = wb.Cartesian(1, constants=None, nodes=nodes)
        found = measure(x, np.sin(x), space, wb.Lineages(64), options.device, False, 5, 10)
        report([nodes], published, *found)


def pi(options):
    """Trees of up to 15 nodes over two constants, each of which mates with its neighbours."""
    a, b = np.random.default_rng(0).uniform(1, 5, 2)
    space = wb.Trees(["a", "b"], constants=None, max_size=15)
    grid = wb.GA(grid=(options.scaled(400), 512))
    run = {"algorithm": grid, "max_generations": 200, "seed": 0, "device": options.device}
    result = wb.minimize(wb.FitnessCases([[a, b]], [math.pi], loss="absolute"), space, **run)
    row("ms a generation", "a", "b", "best", "its error")
    times = result.history.seconds
    each = (times.iloc[-1] - times.iloc[49]) / 150
    row(f"{each * 1e3:.3f}", f"{a:.6f}", f"{b:.6f}", result.x, f"{result.x(a, b) - math.pi:.1e}")
