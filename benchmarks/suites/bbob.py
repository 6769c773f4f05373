"""Targets reached on COCO's 24 BBOB functions, by our CMA-ES and DE and by pycma's and SciPy's.

A problem has 51 targets, from 100 down to 1e-8 above its optimum. Every solver gets the same
bounds and evaluations, and the instance's number as its seed. pycma starts as wb.CMAES does, from
the middle and then from random points. SciPy neither polishes nor stops at a tolerance.
"""

import contextlib
import itertools

import numpy as np
from scipy.optimize import differential_evolution

import warpbreed as wb
from benchmarks.suite import benchmark

TARGETS, BOUND = np.logspace(2, -8, 51), 5.0
GROUPS = (1, 5), (6, 9), (10, 14), (15, 19), (20, 24)  # COCO's, by kind of difficulty
PEERS = {"wb.CMAES": "cma", "wb.DE": "scipy"}


class Finished(Exception):
    """The last target is reached, or the budget is spent."""


class BbobProblem:
    """A function that tracks its own budget and best value, so no solver's counting matters."""

    def __init__(self, function, variables, instance, budget):
        import cocoex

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
    import cma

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


SOLVERS = {"wb.CMAES": ours(wb.CMAES()), "cma": pycma, "wb.DE": ours(wb.DE()), "scipy": scipy}


def reached(solver, function, variables, instance, budget):
    problem = BbobProblem(function, variables, instance, budget)
    with contextlib.suppress(Finished):
        SOLVERS[solver](problem, instance)
    return int(np.sum(problem.gap <= TARGETS))


@benchmark(needs=["coco-experiment"], ratio=".1%")
def bbob(
    peers=("cma", "scipy"),
    algorithms=("wb.CMAES", "wb.DE"),
    variables=10,
    instances=(3, 4, 5),
    budgets=(10_000,),
):
    """A budget is the evaluations for each variable."""
    for budget in (variables * each for each in budgets):
        totals = {}
        for solver in (*algorithms, *peers):
            counts = {
                f"f{first}_to_{last}": sum(
                    reached(solver, function, variables, instance, budget)
                    for function, instance in itertools.product(range(first, last + 1), instances)
                )
                for first, last in GROUPS
            }
            totals[solver] = sum(counts.values())
            yield dict(
                solver=solver,
                evaluations=budget,
                **counts,
                reached=totals[solver],
                targets=24 * len(instances) * len(TARGETS),
            )
        for solver, peer in PEERS.items():
            if solver in totals and peer in totals:
                yield {
                    "solver": solver,
                    "peer": peer,
                    "evaluations": budget,
                    "ratio": totals[solver] / totals[peer],
                }
