"""How soon evolution solves the papers' problems for programs.

NumPy checks each result, apart from the search's own scores. Settings are the defaults.
"""

import functools
import statistics
from time import perf_counter

import numpy as np

import warpbreed as wb
from benchmarks.problems.programs import KOZAS_GATES, LANGDONS_GATES, evolve_multiplexer
from benchmarks.suite import benchmark

FLAG = np.repeat([[1, 2, 3]], 32, 0).repeat([11, 10, 11], 1)


def sextic(**options):
    """Koza's problem: a hit is a case within 0.01."""
    x = np.random.default_rng(options["seed"]).uniform(-1, 1, 50)
    y = x**6 - 2 * x**4 + x**2
    result = wb.minimize(wb.FitnessCases(x, y), wb.Linear(1), stop_at=1e-6, **options)
    hits = np.sum(np.abs(result.x(x) - y) < 0.01)
    return result, result.x, hits == len(x), f"{hits} hits"


def flag(**options):
    growth = wb.grow(FLAG, stop_at=0.05, **options)
    right = np.mean(growth.frames[-1] == FLAG)
    return growth.result, growth.rule, right >= 0.95, f"{right:.1%} right"


PROBLEMS = {"sextic": sextic, "flag": flag} | {
    f"mux{inputs}{suffix}": functools.partial(evolve_multiplexer, inputs, gates)
    for inputs in (11, 20, 37)
    for suffix, gates in (("", KOZAS_GATES), ("-no-if", LANGDONS_GATES))
}


@benchmark(seconds=".2f", total_seconds=".2f", median_seconds=".2f", max_seconds=".2f")
def program_search(device, seeds=range(10), time=60, problems=("sextic",)):
    """The problems are sextic, flag, mux11, mux20 and mux37, and mux11-no-if and the like."""
    for name in problems:
        times = []
        for seed in seeds:
            started = perf_counter()
            result, program, is_solved, outcome = PROBLEMS[name](
                seed=seed, device=device, max_time=time
            )
            if is_solved:
                times.append(result.seconds)
            yield {
                "problem": name,
                "seed": seed,
                "outcome": outcome,
                "operations": program.operations,
                "evaluations": result.nfev,
                "seconds": result.seconds,
                "total_seconds": perf_counter() - started,
            }
        yield {
            "problem": name,
            "solved": f"{len(times)} of {len(seeds)}",
            "median_seconds": statistics.median(times) if times else None,
            "max_seconds": max(times, default=None),
        }
