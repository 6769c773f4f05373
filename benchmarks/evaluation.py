"""The interpreters' speed, on the CPU beside Operon.

    python benchmarks/evaluation.py --device cuda

A GPop is one node, leaves included, on one row. Every node runs on every row. warpbreed is timed
as the search uses it, with the three sums of linear scaling.
"""

import argparse

import numpy as np

import workload
from common import heading, median_seconds, row
from warpbreed.devices.random import Stream
from warpbreed.devices.selection import choose_device, thread_count
from warpbreed.machine.cases import Cases
from warpbreed.machine.emitter import InterpreterSpec
from warpbreed.machine.epilogues import MOMENTS
from warpbreed.machine.evaluator import Evaluator
from warpbreed.machine.operators import choose_operators
from warpbreed.spaces.trees.initialization import create
from warpbreed.spaces.trees.space import TreeLowerer, TreeSpace

CPU_SHAPE = 10_240, 10_240  # programs, rows
GPU_SHAPES = (102_400, 1024), (10_240, 102_400), (1024, 1_024_000), (1_000_000, 50)


def measure(device, space, genomes, cases):
    """Return GPop/s without and with lowering, and each program's sum of outputs."""
    lowerer, trees = TreeLowerer(device, space, len(genomes)), device.upload(genomes)
    design = InterpreterSpec(space.instructions, MOMENTS, np.dtype(np.float32))
    evaluator = Evaluator(device, design, cases, len(genomes))
    lowering = median_seconds(device, lambda: lowerer.lower(trees))
    running = median_seconds(device, lambda: evaluator.run(lowerer.tapes, len(genomes)))
    rows = len(cases.target)
    totals = device.download(evaluator.results)[:, 0] + rows * device.download(evaluator.pivots)
    work = workload.node_count(genomes) * rows
    return work / running, work / (running + lowering), totals


def measure_workload(device, unary_share, programs, rows):
    trees, data = workload.random_trees(unary_share), workload.table(rows)
    space = workload.space_for(unary_share)
    genomes = workload.genomes_of(trees, space, programs)
    with np.errstate(all="ignore"):
        rate, lowered, totals = measure(device, space, genomes, Cases(data[:-1].T, data[-1]))
        exact = [np.broadcast_to(workload.reference(tree, data), rows).sum() for tree in trees[:20]]
    agreeing = np.isclose(totals[:20], exact, rtol=0.01, equal_nan=True).sum()
    return rate, lowered, workload.node_count(genomes) * rows, f"{agreeing}/20"


def first_generation(item, trees, rules):
    create(trees[item], rules, Stream(0, 0, 0, item))


def measure_wide(device, programs=5_000_000, rows=251, columns=1_000_000):
    space = TreeSpace(choose_operators(["+", "-", "*", "/"]), columns, 15)
    trees = device.empty((programs, space.genes), space.dtype)
    device.launch(first_generation, range(programs), trees, space.params(device))
    features = 0.5 + np.random.default_rng(0).random((columns, rows), np.float32).T
    genomes = device.download(trees)
    rates = measure(device, space, genomes, Cases(features, features[:, 0]))[:2]
    return *rates, workload.node_count(genomes) / programs


def on_gpu(device_name):
    row("operators", "programs", "rows", "T GPop/s", "with lowering", "agree")
    for label, share in workload.UNARY_SHARES.items():
        for programs, rows in GPU_SHAPES:
            with choose_device(device_name) as device:
                rate, lowered, _, agree = measure_workload(device, share, programs, rows)
            row(label, programs, rows, f"{rate / 1e12:.2f}", f"{lowered / 1e12:.2f}", agree)
    with choose_device(device_name) as device:
        rate, lowered, size = measure_wide(device)
        label = f"1,000,000 columns, mean size {size:.1f}"
        row(label, 5_000_000, 251, f"{rate / 1e12:.2f}", f"{lowered / 1e12:.2f}")
        heading(device)


def on_cpu():
    from operon_peer import operon_seconds

    row("operators", "threads", "G GPop/s", "with lowering", "Operon", "times Operon", "agree")
    for label, share in workload.UNARY_SHARES.items():
        for threads in sorted({1, thread_count()}):
            with choose_device("cpu", threads) as device:
                rate, lowered, work, agree = measure_workload(device, share, *CPU_SHAPE)
                operon = work / operon_seconds(device, share, *CPU_SHAPE)
            rates = (f"{value / 1e9:.1f}" for value in (rate, lowered, operon))
            row(label, threads, *rates, f"{rate / operon:.1f}", agree)
    heading(device)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    name = parser.parse_args().device
    on_cpu() if name == "cpu" else on_gpu(name)
