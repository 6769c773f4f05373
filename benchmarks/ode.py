"""Evaluations a second while fitting the four rates of an ODE, with a hand-written RK4 loop.

    python benchmarks/ode.py

SciPy and pymoo get the function compiled by Numba, and every library's DE has the same population.
"""

import argparse
import time

import numba
import numpy as np
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.optimize import minimize as pymoo_minimize
from pymoo.problems.functional import FunctionalProblem
from scipy.integrate import solve_ivp
from scipy.optimize import differential_evolution

import warpbreed as wb
from common import heading, row
from functions import misfit_with, predation
from warpbreed.devices.selection import choose_device

TRUTH, LOW, HIGH = np.array([1.1, 0.4, 0.1, 0.4]), np.full(4, 0.01), np.array([2.0, 1, 1, 2])
BOUNDS = list(zip(LOW, HIGH, strict=True))
COMPILED = numba.njit(misfit_with(numba.njit(predation)))


def observations(count):
    times = 0.15 * np.arange(1, count + 1)
    slope = lambda _, state: predation(*state, TRUTH)  # noqa: E731
    exact = solve_ivp(slope, (0, times[-1]), [10, 5], t_eval=times, rtol=1e-9).y.T
    return exact + np.random.default_rng(0).normal(0, 0.1, exact.shape)


def ours(threads):
    def solve(observed, population, generations):
        result = wb.minimize(
            misfit_with(predation),
            BOUNDS,
            args=(observed,),
            algorithm=wb.DE(population),
            evaluation="compiled",
            max_generations=generations,
            seed=0,
            device="cpu",
            n_jobs=threads,
        )
        return result.nfev, result.fun

    return solve


def scipy(observed, population, generations):
    result = differential_evolution(
        COMPILED,
        BOUNDS,
        (observed,),
        popsize=population // len(BOUNDS),
        maxiter=generations - 1,
        tol=-1,
        polish=False,
        rng=0,
    )
    return result.nfev, result.fun


def pymoo(observed, population, generations):
    problem = FunctionalProblem(len(BOUNDS), lambda x: COMPILED(x, observed), xl=LOW, xu=HIGH)
    result = pymoo_minimize(problem, DE(population), ("n_gen", generations), seed=0)
    return result.algorithm.evaluator.n_eval, result.F.item()


def timed(solve, *job):
    """The whole call counts, after one that compiles."""
    solve(*job[:2], 3)
    started = time.perf_counter()
    evaluations, best = solve(*job)
    return evaluations / (time.perf_counter() - started), best


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--observations", type=int, nargs="+", default=[20, 100])
    parser.add_argument("--population", type=int, default=400)
    parser.add_argument("--generations", type=int, default=300)
    options = parser.parse_args()
    heading(choose_device("cpu"))
    solvers = {"warpbreed": ours(None), "on one thread": ours(1), "SciPy": scipy, "pymoo": pymoo}
    row("RK4 steps", "solver", "evaluations a second", "best error")
    for count in options.observations:
        job = observations(count), options.population, options.generations
        for name, solve in solvers.items():
            rate, best = timed(solve, *job)
            row(10 * count, name, f"{rate:,.0f}", f"{best:.4f}")
