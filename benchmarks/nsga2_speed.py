"""The time of a generation of NSGA-II, and the memory of the process after one.

python benchmarks/nsga2_speed.py --device cuda
"""

import argparse

import numpy as np
import psutil

import warpbreed as wb
from common import heading, row
from warpbreed.devices.selection import choose_device


def zdt1(x):
    distance = 1 + 9 * np.mean(x[1:])
    return x[0], distance * (1 - np.sqrt(x[0] / distance))


def dtlz2(x):
    radius, a, b = 1 + np.sum((x[2:] - 0.5) ** 2), x[0] * np.pi / 2, x[1] * np.pi / 2
    return radius * np.cos(a) * np.cos(b), radius * np.cos(a) * np.sin(b), radius * np.sin(a)


def measure(function, variables, population, generations, device):
    memory = []
    result = wb.minimize(
        function,
        wb.Reals(0, 1, variables),
        algorithm=wb.NSGA2(population),
        max_generations=generations,
        callback=lambda _: memory.append(psutil.Process().memory_info().rss),
        seed=0,
        device=device,
    )
    return f"{result.history.seconds.diff().median() * 1e3:,.0f}", f"{max(memory) / 1e9:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    heading(choose_device(device))
    row("problem", "population", "ms a generation", "GB on the host")
    for population, generations in ((100_000, 12), (1_000_000, 3)):
        for function, variables in ((dtlz2, 12), (zdt1, 30)):
            cells = measure(function, variables, population, generations, device)
            row(function.__name__, f"{population:,}", *cells)
