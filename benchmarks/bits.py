"""The speed of the compact GA, and BOA beside it on deceptive traps.

python benchmarks/bits.py --device cuda
"""

import argparse
import statistics

import numpy as np

import warpbreed as wb
from common import heading, row
from warpbreed.devices.selection import choose_device


def traps(x):
    """Each five bits score best as all ones, but every step towards that scores worse."""
    total = 0
    for first in range(0, len(x), 5):
        ones = np.sum(x[first : first + 5])
        total += 5 if ones == 5 else 4 - ones
    return total


def main(options):
    row("1,000 bits", "runs", "steps", "seconds", "ones")
    for settings in ({}, {"elitism": True}, {"inheritance": 20}):
        algorithm = wb.CompactGA(1000, runs=options.runs, **settings)
        for steps in (5, 10_000):  # the first compiles
            limits = {"max_generations": steps, "seed": 0, "device": options.device}
            result = wb.maximize(np.sum, wb.Bits(1000), algorithm=algorithm, **limits)
        row(algorithm, options.runs, result.nit, f"{result.seconds:.2f}", result.fun)
    row("20 traps", "optimum found", "best", "median evaluations", "median seconds")
    for algorithm in (wb.BOA(), wb.CompactGA()):
        limits = {"stop_at": 100, "device": options.device, "algorithm": algorithm}
        results = [wb.maximize(traps, wb.Bits(100), seed=seed, **limits) for seed in range(10)]
        solved, best = sum(each.success for each in results), max(each.fun for each in results)
        evaluations = statistics.median(each.nfev for each in results)
        seconds = statistics.median(each.seconds for each in results)
        row(algorithm, f"{solved} of 10", best, f"{evaluations:,.0f}", f"{seconds:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--runs", type=int, default=1024)
    options = parser.parse_args()
    heading(choose_device(options.device))
    main(options)
