"""Evaluations a second while fitting the four rates of an ODE, with a hand-written RK4 loop.

SciPy and pymoo get the function compiled by Numba, and every library's DE has the same population.
"""

import time

import numba
import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import differential_evolution

import warpbreed as wb
from benchmarks.problems.functions import lotka_volterra, rk4_error_with
from benchmarks.suite import benchmark

TRUTH, LOW, HIGH = np.array([1.1, 0.4, 0.1, 0.4]), np.full(4, 0.01), np.array([2.0, 1, 1, 2])
BOUNDS = list(zip(LOW, HIGH, strict=True))
COMPILED = numba.njit(rk4_error_with(numba.njit(lotka_volterra)))


def observations(count):
    times = 0.15 * np.arange(1, count + 1)
    slope = lambda _, state: lotka_volterra(*state, TRUTH)  # noqa: E731
    exact = solve_ivp(slope, (0, times[-1]), [10, 5], t_eval=times, rtol=1e-9).y.T
    return exact + np.random.default_rng(0).normal(0, 0.1, exact.shape)


def ours(threads):
    def solve(observed, population, generations, seed):
        result = wb.minimize(
            rk4_error_with(lotka_volterra),
            BOUNDS,
            args=(observed,),
            algorithm=wb.DE(population),
            evaluation="compiled",
            max_generations=generations,
            seed=seed,
            device="cpu",
            n_jobs=threads,
        )
        return result.nfev, result.fun

    return solve


def scipy(observed, population, generations, seed):
    result = differential_evolution(
        COMPILED,
        BOUNDS,
        (observed,),
        popsize=population // len(BOUNDS),
        maxiter=generations - 1,
        tol=-1,
        polish=False,
        rng=seed,
    )
    return result.nfev, result.fun


def pymoo(observed, population, generations, seed):
    from pymoo.algorithms.soo.nonconvex.de import DE
    from pymoo.optimize import minimize as pymoo_minimize
    from pymoo.problems.functional import FunctionalProblem

    problem = FunctionalProblem(len(BOUNDS), lambda x: COMPILED(x, observed), xl=LOW, xu=HIGH)
    result = pymoo_minimize(problem, DE(population), ("n_gen", generations), seed=seed)
    return result.algorithm.evaluator.n_eval, result.F.item()


def timed(solve, *job):
    """Return the evaluations a second of a whole call, after one that compiles, and its best."""
    solve(*job[:2], 3, 0)
    started = time.perf_counter()
    evaluations, best = solve(*job)
    return evaluations / (time.perf_counter() - started), best


@benchmark(best_error=".4f")
def ode(seed=0, peers=("scipy", "pymoo"), lengths=(20, 100), population=400, generations=300):
    """A length is a number of observations, with 10 steps of RK4 for each."""
    solvers = {"warpbreed": ours(None), "one thread": ours(1), "scipy": scipy, "pymoo": pymoo}
    for count in lengths:
        for name in ("warpbreed", "one thread", *peers):
            rate, best = timed(solvers[name], observations(count), population, generations, seed)
            yield {
                "steps": 10 * count,
                "solver": name,
                "evaluations_per_second": rate,
                "best_error": best,
            }
