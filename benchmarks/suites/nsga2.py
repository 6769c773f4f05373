"""NSGA-II: its hypervolume beside pymoo's, and its speed on large populations.

The problems are from Zitzler, Deb and Thiele (2000), and Deb, Thiele, Laumanns and Zitzler (2002).
"""

import statistics

import numpy as np
import psutil

import warpbreed as wb
from benchmarks.problems.multiobjective import BATCHED_PROBLEMS, dtlz2, zdt1
from benchmarks.suite import benchmark

POPULATION, REFERENCE = 100, 1.1


def our_front(name, evaluations, seed):
    function, variables = BATCHED_PROBLEMS[name]
    return wb.minimize(
        function, wb.Reals(0, 1, size=variables), algorithm=wb.NSGA2(POPULATION),
        max_evaluations=evaluations, seed=seed, device="cpu", n_jobs=1, evaluation="batched",
    ).fun  # fmt: skip


def pymoo_front(name, evaluations, seed):
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    function, variables = BATCHED_PROBLEMS[name]
    problem = get_problem(name.lower(), n_var=variables)
    result = minimize(problem, NSGA2(POPULATION), ("n_eval", evaluations), seed=seed)
    np.testing.assert_allclose(np.column_stack(function(result.X)), result.F, atol=1e-12)
    return result.F


@benchmark(needs=["pymoo"], warpbreed=".4f", pymoo=".4f", ratio=".3f")
def hypervolume(seeds=range(11)):
    """Medians over the seeds, on the CPU, with a population of 100 and a reference point of 1.1."""
    from pymoo.indicators.hv import HV

    def median(find, name, evaluations):
        fronts = [find(name, evaluations, seed) for seed in seeds]
        return statistics.median(HV(np.full(f.shape[1], REFERENCE))(f) for f in fronts)

    for name in BATCHED_PROBLEMS:
        for evaluations in (2_000 if name == "DTLZ2" else 8_000, 25_000):
            ours, theirs = (median(find, name, evaluations) for find in (our_front, pymoo_front))
            yield {
                "problem": name,
                "evaluations": evaluations,
                "warpbreed": ours,
                "pymoo": theirs,
                "ratio": ours / theirs,
            }


def time_and_memory(function, variables, population, generations, **options):
    memory = []
    result = wb.minimize(
        function,
        wb.Reals(0, 1, variables),
        algorithm=wb.NSGA2(population),
        max_generations=generations,
        callback=lambda _: memory.append(psutil.Process().memory_info().rss),
        **options,
    )
    return {"ms": result.history.seconds.diff().median() * 1e3, "host_gb": max(memory) / 1e9}


@benchmark(ms=",.0f", host_gb=".2f")
def speed(device, seed=0, shrink=1):
    """The time of a generation, and the process's memory after one. `shrink` divides the sizes."""
    for population, generations in ((100_000 // shrink, 12), (1_000_000 // shrink, 3)):
        for function, variables in ((dtlz2, 12), (zdt1, 30)):
            job = function, variables, population, generations
            figures = time_and_memory(*job, seed=seed, device=device)
            yield dict(problem=function.__name__.upper(), population=population, **figures)
