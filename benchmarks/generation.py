"""The time and memory of whole generations on airfoil, and how they grow with the job.

    python benchmarks/generation.py DATA_FOLDER --device cuda

A plain generation selects, breeds, lowers, evaluates and scores every tree on all rows, and keeps
the elites. The last two lines are for the estimator's whole search, which also fits constants.
"""

import argparse
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import warpbreed as wb
from common import heading, row
from warpbreed.devices.selection import choose_device
from warpbreed.machine.operators import choose_operators
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.public_options import DEFAULT_OPERATORS
from warpbreed.symbolic.scoring.least_squares import LinearScalingScorer
from warpbreed.symbolic.search.demes import Demes, DemeSettings
from warpbreed.symbolic.search.sizing import DemeSizes, tree_nodes
from workload import node_count

MAX_SIZE = 50


def used_memory(device):
    """On a GPU, all that is in use on the card, CUDA's own context included."""
    if device.name == "cpu":
        return psutil.Process().memory_info().rss
    return device.gpu.memory - device.free_memory()


def measure(path, device_name, population, copies, generations):
    """Return the median seconds of the last ten generations, the bytes, and the mean size."""
    table = np.tile(pd.read_csv(path).to_numpy(float), (copies, 1))
    features, values = table[:, :-1], table[:, -1]
    space = TreeSpace(choose_operators(DEFAULT_OPERATORS), features.shape[1], tree_nodes(MAX_SIZE))
    with choose_device(device_name) as device:
        plan = DemeSizes(
            10, population // 10, min(population, 10_000 if device_name == "cpu" else 10**6)
        )
        cases = Dataset(features, values, 0).cases(len(values))
        problem = LinearScalingScorer(device, space, cases, MAX_SIZE, plan.batch)
        tribe = Demes(
            device, space, problem, plan, DemeSettings((0.001, 0.001), generations), seed=0
        )
        times = []
        for _ in range(generations):
            started = time.perf_counter()
            tribe.advance(lambda: True)
            tribe.end_generation()
            times.append(time.perf_counter() - started)
        memory = used_memory(device)
        genomes = device.download(tribe.evolution.parents.genomes)
    return statistics.median(times[-10:]), memory, node_count(genomes) / population, len(values)


def main(folder, device_name, generations):
    small = 10_000 if device_name == "cpu" else 1_000_000
    row("population", "rows", "mean size", "ms a generation", "GB", "G GPop/s")
    for population, copies in ((small, 1), (10 * small, 1), (small, 10)):
        # A fresh process for each, so that the memory is this job's alone.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            job = folder / "regression/airfoil.csv", device_name, population, copies, generations
            seconds, memory, size, rows = pool.submit(measure, *job).result()
        rate = population * size * rows / seconds / 1e9
        row(
            population,
            rows,
            f"{size:.1f}",
            f"{seconds * 1e3:.1f}",
            f"{memory / 1e9:.2f}",
            f"{rate:.0f}",
        )
    table = pd.read_csv(folder / "regression/airfoil.csv").to_numpy(float)
    for population in (small, None):
        settings = {"max_size": MAX_SIZE, "max_generations": generations, "device": device_name}
        model = wb.SymbolicRegressor(population=population, random_state=0, **settings)
        seconds = model.fit(table[:, :-1], table[:, -1]).history_.seconds.diff()[-10:].median()
        row(f"{model.population_}, the whole search", len(table), "", f"{seconds * 1e3:.1f}")
    heading(choose_device(device_name))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--generations", type=int, default=60)
    options = parser.parse_args()
    main(options.data, options.device, options.generations)
