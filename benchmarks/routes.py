"""Tours and assignments, beside their best known costs.

python benchmarks/routes.py DATA {tsp,qap,coin,large} --device cuda --seeds 0 1 2
"""

import argparse
import statistics
from pathlib import Path

import numpy as np
import pandas as pd

import warpbreed as wb
from common import heading, row
from warpbreed.devices.selection import choose_device

# Table II of Tongsiri and Chongstitvatana: the mean on their GPU, for populations of 500 and 1,000.
PAPER = {"gr24": (1283, 1275), "gr48": (5529, 5379), "pr76": (143889, 135548)}
PAPER["kroA100"] = 37309, 34172


def to_the_best(options, solve, folder, index, column):
    """Each run ends when it reaches the best known cost, or at the time limit."""
    row("problem", "algorithm", "reached", "median seconds", "most", "mean excess", "most")
    for problem in pd.read_csv(options.data / folder / index).to_dict("records"):
        if options.only and problem["name"] not in options.only:
            continue
        for algorithm in options.algorithms:
            settings = {"max_time": options.time, "device": options.device, "algorithm": algorithm}
            found = [
                solve(
                    options.data / folder / problem["file"],
                    stop_at=problem[column],
                    seed=seed,
                    **settings,
                )
                for seed in options.seeds
            ]
            excess = [each.cost / problem[column] - 1 for each in found]
            seconds = [each.result.seconds for each in found]
            times = f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}"
            shares = f"{statistics.mean(excess):.2%}", f"{max(excess):.2%}"
            row(problem["name"], algorithm, f"{excess.count(0)} of {len(found)}", *times, *shares)


def tsp(options):
    to_the_best(options, wb.tsp, "tsplib", "optima.csv", "optimum")


def qap(options):
    to_the_best(options, wb.qap, "qaplib", "best_known.csv", "best_known")


def coin(options):
    row("problem", "population", "best", "mean", "the paper's mean", "median seconds")
    for name in options.only or PAPER:
        for population, theirs in zip((500, 1000), PAPER.get(name, ("", "")), strict=True):
            settings = {"algorithm": wb.COIN(population), "local_search": False}
            settings |= {"max_generations": 200, "device": options.device}
            path = options.data / f"tsplib/{name}.tsp"
            found = [wb.tsp(path, seed=seed, **settings) for seed in range(10)]
            costs = [each.cost for each in found]
            seconds = statistics.median(each.result.seconds for each in found)
            row(
                name,
                population,
                min(costs),
                f"{statistics.mean(costs):.0f}",
                theirs,
                f"{seconds:.3f}",
            )


def large(options):
    """Random points in a unit square. Their optimum is a little over 0.712 times the root."""
    row("cities", "generations", "seconds", "length over the root of their number")
    for size in (10_000, 20_000):
        points = np.random.default_rng(0).random((size, 2))
        tour = wb.tsp(points, max_time=options.time, seed=0, device=options.device)
        row(size, tour.result.nit, f"{tour.result.seconds:.1f}", f"{tour.cost / size**0.5:.4f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tsp, qap, coin, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--time", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", nargs="+", metavar="PROBLEM")
    parser.add_argument("--algorithms", nargs="+", default=["ants"])
    options = parser.parse_args()
    heading(choose_device(options.device))
    parts[options.part](options)
