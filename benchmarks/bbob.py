"""Targets reached on COCO's 24 BBOB functions, by our CMA-ES and DE and by pycma's and SciPy's.

    python benchmarks/bbob.py --instances 3 4 5

A problem has 51 targets, from 100 down to 1e-8 above its optimum. Every solver gets the same
bounds and evaluations, and the instance's number as its seed. pycma starts as wb.CMAES does, from
the middle and then from random places. SciPy neither polishes nor stops at a tolerance.
"""

import argparse
import contextlib
import itertools

import cma
import cocoex
import numpy as np
from scipy.optimize import differential_evolution

import warpbreed as wb
from common import heading, row
from warpbreed.devices.selection import choose_device

TARGETS, BOUND = np.logspace(2, -8, 51), 5.0
GROUPS = (1, 5), (6, 9), (10, 14), (15, 19), (20, 24)  # COCO's, by kind of difficulty
PEERS = {"wb.CMAES": "pycma", "wb.DE": "SciPy"}


class Finished(Exception):
    """The last target is reached, or the budget is spent."""


class Problem:
    """Keeps the score itself, so that no solver's own counting matters."""

    def __init__(self, function, variables, instance, budget):
        self.function = cocoex.BareProblem("bbob", function, variables, instance)
        self.bounds, self.left = [(-BOUND, BOUND)] * variables, budget
        self.optimum, self.gap = self.function.best_value(), np.inf

    def __call__(self, x):
        if not self.left or self.gap <= TARGETS[-1]:
            raise Finished
        value = self.function(np.array(x))
        self.left, self.gap = self.left - 1, min(self.gap, value - self.optimum)
        return value


def ours(algorithm):
    def solve(problem, seed):
        wb.minimize(
            lambda rows: [problem(x) for x in rows],
            problem.bounds,
            algorithm=algorithm,
            evaluation="batched",
            max_evaluations=problem.left,
            seed=seed,
            device="cpu",
            n_jobs=1,
        )

    return solve


def pycma(problem, seed):
    size, rng = len(problem.bounds), np.random.default_rng(seed)
    starts = itertools.chain(
        [np.zeros(size)], (rng.uniform(-0.8 * BOUND, 0.8 * BOUND, size) for _ in itertools.count())
    )
    options = {"bounds": [-BOUND, BOUND], "seed": seed, "verbose": -9}
    sigma = 2 * BOUND * wb.CMAES().sigma
    cma.fmin2(problem, lambda: next(starts), sigma, options, restarts=20, incpopsize=2)


def scipy(problem, seed):
    differential_evolution(
        problem, problem.bounds, maxiter=problem.left, tol=0, polish=False, rng=seed
    )


SOLVERS = {"wb.CMAES": ours(wb.CMAES()), "pycma": pycma, "wb.DE": ours(wb.DE()), "SciPy": scipy}


def reached(solver, function, variables, instance, budget):
    problem = Problem(function, variables, instance, budget)
    with contextlib.suppress(Finished):
        SOLVERS[solver](problem, instance)
    return int(np.sum(problem.gap <= TARGETS))


def main(solvers, variables, instances, budgets):
    heading(choose_device("cpu", 1))
    names = (f"f{first}-{last}" for first, last in GROUPS)
    row("solver", "evaluations", *names, f"all, of {24 * len(instances) * len(TARGETS):,}")
    for budget in (variables * each for each in budgets):
        totals = {}
        for solver in solvers:
            counts = [
                sum(
                    reached(solver, function, variables, instance, budget)
                    for function, instance in itertools.product(range(first, last + 1), instances)
                )
                for first, last in GROUPS
            ]
            totals[solver] = sum(counts)
            row(solver, f"{budget:,}", *counts, f"{totals[solver]:,}")
        for solver, peer in PEERS.items():
            if solver in totals and peer in totals:
                print(f"{solver} reaches {totals[solver] / totals[peer]:.1%} as many as {peer}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=list(SOLVERS))
    parser.add_argument("--variables", type=int, default=10)
    parser.add_argument("--instances", nargs="+", type=int, default=[3, 4, 5])
    parser.add_argument(
        "--budgets", nargs="+", type=int, default=[10_000], help="evaluations for each variable"
    )
    options = parser.parse_args()
    main(options.solvers, options.variables, options.instances, options.budgets)
