"""The time and memory of whole generations on airfoil, and how they grow with the job.

A plain generation selects, breeds, lowers, evaluates and scores every tree on all rows, and keeps
the elites. The estimator's whole search also fits constants.
"""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import psutil

import warpbreed as wb
from benchmarks.problems.random_trees import node_count
from benchmarks.suite import benchmark
from warpbreed.devices.selection import choose_device
from warpbreed.machine.operators import choose_operators
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.symbolic.constraints.search_space import tree_nodes
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.public_options import DEFAULT_OPERATORS
from warpbreed.symbolic.scoring.least_squares import LinearScalingScorer
from warpbreed.symbolic.search.demes import Demes, DemeSettings
from warpbreed.symbolic.search.sizing import DemeSizes

MAX_SIZE = 50


def used_memory(device):
    """On a GPU, all that is in use on the card, CUDA's own context included."""
    if device.name == "cpu":
        return psutil.Process().memory_info().rss
    return device.gpu.memory - device.free_memory()


def measure(path, device_name, population, copies, generations, seed):
    """Return the last ten generations' median seconds, the bytes, the mean size and the rows."""
    table = np.tile(pd.read_csv(path).to_numpy(float), (copies, 1))
    features, values = table[:, :-1], table[:, -1]
    space = TreeSpace(choose_operators(DEFAULT_OPERATORS), features.shape[1], tree_nodes(MAX_SIZE))
    with choose_device(device_name) as device:
        batch = min(population, 10_000 if device_name == "cpu" else 10**6)
        sizes = DemeSizes(10, population // 10, batch)
        cases = Dataset(features, values, 0).cases(len(values))
        scorer = LinearScalingScorer(device, space, cases, MAX_SIZE, sizes.batch)
        settings = DemeSettings((0.001, 0.001), generations)
        demes = Demes(device, space, scorer, sizes, settings, seed=seed)
        times = []
        for _ in range(generations):
            started = time.perf_counter()
            demes.advance(lambda: True)
            demes.end_generation()
            times.append(time.perf_counter() - started)
        memory = used_memory(device)
        genomes = device.download(demes.evolution.parents.genomes)
    return statistics.median(times[-10:]), memory, node_count(genomes) / population, len(values)


@benchmark(ms=".1f", gb=".2f", mean_size=".1f")
def generation(data, device, seed=0, generations=60, population=None):
    """`population` is the smaller of the two: 10,000 on a CPU and 1,000,000 on a GPU."""
    path = data / "regression/airfoil.csv"
    small = population or (10_000 if device == "cpu" else 1_000_000)
    for count, copies in ((small, 1), (10 * small, 1), (small, 10)):
        # A fresh process for each, so that the memory is this job's alone.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            job = pool.submit(measure, path, device, count, copies, generations, seed)
            seconds, memory, size, rows = job.result()
        yield {
            "kind": "Plain",
            "population": count,
            "rows": rows,
            "ms": seconds * 1e3,
            "gb": memory / 1e9,
            "mean_size": size,
            "g_gpops": count * size * rows / seconds / 1e9,
        }
    table = pd.read_csv(path).to_numpy(float)
    for count in (small, None):
        settings = {"max_size": MAX_SIZE, "max_generations": generations, "device": device}
        model = wb.SymbolicRegressor(population=count, random_state=seed, **settings)
        seconds = model.fit(table[:, :-1], table[:, -1]).history_.seconds.diff()[-10:].median()
        yield {
            "kind": "Whole search",
            "population": model.population_,
            "rows": len(table),
            "ms": seconds * 1e3,
        }
