"""Tours and assignments, beside their best known costs."""

import statistics

import numpy as np
import pandas as pd

import warpbreed as wb
from benchmarks.suite import benchmark

FORMATS = {"median_seconds": ".2f", "max_seconds": ".2f", "mean_excess": ".2%", "max_excess": ".2%"}


def to_best_known(solve, index, column, seeds, names, algorithms, **options):
    """Each run ends when it reaches the best known cost, or at the time limit."""
    for problem in pd.read_csv(index).to_dict("records"):
        if names and problem["name"] not in names:
            continue
        path, best = index.parent / problem["file"], problem[column]
        for algorithm in algorithms:
            found = [
                solve(path, stop_at=best, seed=seed, algorithm=algorithm, **options)
                for seed in seeds
            ]
            excess = [each.cost / best - 1 for each in found]
            seconds = [each.result.seconds for each in found]
            median, mean_excess = statistics.median(seconds), statistics.mean(excess)
            shortfall = f"; at most {max(excess):.2%} above" if any(excess) else ""
            yield {
                "problem": problem["name"],
                "algorithm": algorithm,
                "reached": f"{excess.count(0)} of {len(found)}{shortfall}",
                "median_seconds": median,
                "max_seconds": max(seconds),
                "mean_excess": mean_excess,
                "max_excess": max(excess),
                "time_or_excess": f"{mean_excess:.2%}" if any(excess) else f"{median:.2f} s",
            }


@benchmark(**FORMATS)
def tsp(data, device, seeds=(0,), time=10, problems=(), algorithms=("ants",)):
    """The problems of TSPLIB: all, unless `problems` names some."""
    job = wb.tsp, data / "tsplib/optima.csv", "optimum", seeds, problems, algorithms
    yield from to_best_known(*job, max_time=time, device=device)


@benchmark(**FORMATS)
def qap(data, device, seeds=(0,), time=10, problems=(), algorithms=("ants",)):
    """The problems of QAPLIB: all, unless `problems` names some."""
    job = wb.qap, data / "qaplib/best_known.csv", "best_known", seeds, problems, algorithms
    yield from to_best_known(*job, max_time=time, device=device)


@benchmark(median_seconds=".3f")
def coin(data, device, seeds=range(10), problems=("gr24", "gr48", "pr76", "kroA100")):
    """The runs of Tongsiri and Chongstitvatana: 200 generations without local search."""
    for name in problems:
        for population in (500, 1000):
            settings = {"algorithm": wb.COIN(population), "local_search": False}
            settings |= {"max_generations": 200, "device": device}
            found = [wb.tsp(data / f"tsplib/{name}.tsp", seed=seed, **settings) for seed in seeds]
            costs = [each.cost for each in found]
            seconds = statistics.median(each.result.seconds for each in found)
            yield {
                "problem": name,
                "population": population,
                "best": min(costs),
                "mean": statistics.mean(costs),
                "median_seconds": seconds,
            }


@benchmark(seconds=".1f", scaled_length=".4f")
def large(device, seed=0, time=10, cities=(10_000, 20_000)):
    """Random points in a unit square. The optimum is a little over 0.712 times sqrt(cities)."""
    for size in cities:
        points = np.random.default_rng(0).random((size, 2))
        tour = wb.tsp(points, max_time=time, seed=seed, device=device)
        yield {
            "cities": size,
            "generations": tour.result.nit,
            "seconds": tour.result.seconds,
            "scaled_length": tour.cost / size**0.5,
        }
