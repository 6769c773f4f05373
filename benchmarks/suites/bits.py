"""The speed of the compact GA, and BOA beside it on deceptive traps."""

import statistics

import numpy as np

import warpbreed as wb
from benchmarks.problems import functions
from benchmarks.suite import benchmark


@benchmark(seconds=".2f")
def compact(device, seed=0, runs=1024, steps=10_000):
    """Many runs at once of the compact GA, on OneMax with 1,000 bits."""
    for settings in ({}, {"elitism": True}, {"inheritance": 20}):
        algorithm = wb.CompactGA(1000, runs=runs, **settings)
        for generations in (5, steps):  # the first compiles
            limits = {"max_generations": generations, "seed": seed, "device": device}
            result = wb.maximize(np.sum, wb.Bits(1000), algorithm=algorithm, **limits)
        yield {
            "algorithm": algorithm,
            "runs": runs,
            "steps": result.nit,
            "seconds": result.seconds,
            "ones": result.fun,
        }


@benchmark(median_seconds=".2f")
def traps(device, seeds=range(10), time=None):
    """20 traps of 5 bits."""
    for algorithm in (wb.BOA(), wb.CompactGA()):
        limits = {"stop_at": 100, "max_time": time, "device": device, "algorithm": algorithm}
        results = [
            wb.maximize(functions.traps, wb.Bits(100), seed=seed, **limits) for seed in seeds
        ]
        solved, best = sum(each.success for each in results), max(each.fun for each in results)
        yield {
            "algorithm": type(algorithm).__name__,
            "solved": f"{solved} of {len(results)}" + f"; at best {best:g} of 100" * (not solved),
            "best": best,
            "median_evaluations": statistics.median(each.nfev for each in results),
            "median_seconds": statistics.median(each.seconds for each in results),
        }
