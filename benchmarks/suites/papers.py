"""The GP experiments of the papers that docs/benchmarks/papers.md lists.

Whole generations are timed through `minimize`, in the shapes of the papers' runs. Each run is made
twice with one seed. The first is timed, and the second counts the operations of every program that
is scored. NumPy scores the best program again. On a CPU, `shrink=100` divides the largest sizes.
"""

import math
import statistics
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import warpbreed as wb
from benchmarks.problems.programs import KOZAS_GATES, evolve_multiplexer
from benchmarks.suite import benchmark
from benchmarks.timing import median_seconds

ARITHMETIC = "+", "-", "*", "/"
SKIPPED, TIMED = 40, 20  # generations; in the first ones, programs are still growing


class PublishedRun(NamedTuple):
    """The sizes of a published run of tree GP."""

    name: str
    population: int
    max_size: int
    cases: int
    inputs: int
    published: float | None  # GPop/s
    operators: tuple = ARITHMETIC


LANGDONS = (
    PublishedRun("Mackey-Glass", 204_800, 15, 1200, 8, 895e6),
    PublishedRun("Mackey-Glass", 204_800, 19, 1200, 8, 1056e6),
    PublishedRun("Protein", 1_048_576, 63, 200, 20, 595e6),
    PublishedRun("Laser", 18_225, 63, 151_360, 3, 656e6),
    PublishedRun("Laser", 5000, 63, 376_640, 9, 190e6),
    PublishedRun("Cancer", 5_242_880, 15, 128, 1_013_888, 535e6),
    PublishedRun("GeneChip", 16_384, 63, 200, 47, 314e6, (*ARITHMETIC, "min", "max")),
)
EASEAS = PublishedRun("EASEA", 40_960, 63, 51_000, 8, None)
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
    """Fitness cases that count the operations of each generation, and time the last scoring."""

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


def measure(
    inputs, targets, space, algorithm, device, seed, counts_leaves, skipped=SKIPPED, timed=TIMED
):
    """Return the mean size, a generation's seconds, and GPop/s of generations and of scoring."""
    run = {
        "algorithm": algorithm,
        "max_generations": skipped + timed,
        "seed": seed,
        "device": device,
    }
    result = wb.minimize(wb.FitnessCases(inputs, targets), space, **run)
    counted = CountingCases(inputs, targets, result.nit)
    assert wb.minimize(counted, space, **run).fun == result.fun
    assert len(counted.operations) == result.nit == skipped + timed
    if not math.isclose(exact := counted(result.x), result.fun, rel_tol=0.02, abs_tol=1e-9):
        warnings.warn(f"The best scored {result.fun:g}, but NumPy gives {exact:g}.", stacklevel=1)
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


def shrunk(size, shrink):
    return max(2, size // shrink)


def figures(published, size, seconds, whole, scoring):
    record = {
        "mean_size": size,
        "ms": seconds * 1e3,
        "g_gpops": whole / 1e9,
        "scoring_g_gpops": scoring / 1e9,
    }
    return record | ({"times_published": whole / published} if published else {})


def trees(shape, data, device, seed, shrink):
    space = wb.Trees(shape.inputs, list(shape.operators), max_size=shape.max_size)
    population = shrunk(shape.population, shrink)
    found = measure(*table_for(shape, data), space, wb.GA(population), device, seed, True)
    record = {
        "problem": shape.name,
        "population": population,
        "cases": shape.cases,
        "max_size": shape.max_size,
    }
    return record | figures(shape.published, *found)


@benchmark(mean_size=".1f", ms=".2f")
def langdon(data, device, seed=0, shrink=1):
    """The runs of Langdon's speed table."""
    for shape in LANGDONS:
        yield trees(shape, data, device, seed, shrink)


@benchmark(mean_size=".0f", ms=".1f")
def easea_gp(device, seed=0, shrink=1):
    """The GP run of the EASEA tutorial, on generated cases."""
    yield trees(EASEAS, None, device, seed, shrink)


@benchmark(mean_size=".1f", ms=".2f")
def cartesian(device, seed=0, shrink=1):
    """As in the tutorial: no constants, and the sine of the case's number over 100,000."""
    x = np.arange(shrunk(1 << 24, shrink)) / 100_000
    for nodes, published in CARTESIAN.items():
        space = wb.Cartesian(1, constants=None, nodes=nodes)
        found = measure(x, np.sin(x), space, wb.Lineages(64), device, seed, False, 5, 10)
        yield {"nodes": nodes} | figures(published, *found)


@benchmark(a=".6f", b=".6f", error=".1e")
def pi(device, seed=0, shrink=1):
    """Trees of up to 15 nodes over two constants, each of which mates with its neighbours."""
    a, b = np.random.default_rng(seed).uniform(1, 5, 2)
    space = wb.Trees(["a", "b"], constants=None, max_size=15)
    grid = wb.GA(grid=(shrunk(400, shrink), 512))
    run = {"algorithm": grid, "max_generations": 200, "seed": seed, "device": device}
    result = wb.minimize(wb.FitnessCases([[a, b]], [math.pi], loss="absolute"), space, **run)
    times = result.history.seconds
    ms = (times.iloc[-1] - times.iloc[49]) / 150 * 1e3
    yield {"ms": ms, "a": a, "b": b, "best": result.x, "error": result.x(a, b) - math.pi}


@benchmark()
def chitty(data, device, seeds=range(3)):
    """Default searches. The formulas are tested on unseen points, and iris on unseen flowers."""

    def polynomial(law, cases, seed):
        x, unseen = np.linspace(-1, 1, cases)[:, None], np.linspace(-3, 3, 77)[:, None]
        model = wb.SymbolicRegressor(random_state=seed, device=device).fit(x, law(x).ravel())
        is_exact = np.allclose(model.predict(unseen), law(unseen).ravel(), atol=1e-6)
        return model.history_.seconds.iloc[-1], "Exact" if is_exact else "Wrong"

    def iris(seed):
        table = pd.read_csv(data / "classification/iris.csv").sample(frac=1, random_state=seed)
        X, y = table.drop(columns="label"), table.label
        model = wb.SymbolicClassifier(max_time=1, random_state=seed, device=device)
        return 1, f"{model.fit(X[30:], y[30:]).score(X[:30], y[:30]):.0%}"

    def multiplexer(seed):
        result, _, _, verdict = evolve_multiplexer(11, KOZAS_GATES, seed=seed, device=device)
        return result.seconds, verdict

    problems = {
        "quartic": lambda seed: polynomial(lambda x: x**4 + x**3 + x**2 + x, 100, seed),
        "quadratic": lambda seed: polynomial(lambda x: 2.76 * x**2 + 3.14 * x, 400, seed),
        "iris": iris,
        "mux11": multiplexer,
    }
    for name, solve in problems.items():
        seconds, outcomes = zip(*map(solve, seeds), strict=True)
        yield {"problem": name, "median_seconds": statistics.median(seconds), "outcomes": outcomes}
