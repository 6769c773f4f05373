"""Image filters, learnt from 16 images and judged on 12 others.

    python benchmarks/filters.py DATA --device cuda
    python benchmarks/filters.py DATA --tasks speed

An error is the mean absolute one, in levels of 255. A GPop is one active operator on one pixel.
"""

import argparse
from pathlib import Path
from unittest import mock

from scipy import ndimage

import warpbreed as wb
from common import row
from pictures import SEEN, TASKS, UNSEEN, examples, mean_error, pictures
from warpbreed.fitness.tapes import CaseFitness


def quality(task, seen, unseen, **run):
    limit = 30 if task == "noise" else 20
    found = wb.learn_filter(*examples(task, seen, 0), validation=0, max_time=limit, **run)
    inputs, targets = examples(task, unseen, 1)
    others = [ndimage.median_filter(image, 3) for image in inputs] if task == "noise" else inputs
    errors = found.error, mean_error(list(map(found, inputs)), targets), mean_error(others, targets)
    shape = f"{found.neighbourhood}x{found.neighbourhood}", found.program.operations
    row(task, run["seed"], *shape, *(f"{error:.3g}" for error in errors), found.result.device)


def speed(seen, **run):
    """Whole generations on every pixel, over the later three quarters of a run."""

    def counting(fitness, rows, in_time):
        evaluated = evaluate(fitness, rows, in_time)
        assert len(rows) <= fitness._batch
        counts = fitness._device.download(fitness._subsets[0][0].counts[: len(rows)])
        operations.append(int(counts.clip(0).sum()))
        return evaluated

    operations, evaluate, pixels = [], CaseFitness.evaluate, len(seen) * 254**2
    settings = {"neighbourhood": 3, "validation": 0, "pixels": pixels, "max_time": 10}
    with mock.patch.object(CaseFitness, "evaluate", counting):
        result = wb.learn_filter(*examples("noise", seen, 0), **settings, **run).result
    first, last = result.nit // 4, result.nit - 2  # the time limit may cut the last one short
    seconds = result.history.seconds.iloc[last] - result.history.seconds.iloc[first]
    rate = sum(operations[-result.nit :][first + 1 : last + 1]) * pixels / seconds
    row("speed", f"{rate / 1e9:.1f} G GPop/s", f"{result.nit} generations", result.device)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tasks", nargs="+", choices=[*TASKS, "speed"], default=TASKS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--no-guesses", action="store_true", help="Evolution alone.")
    options = parser.parse_args()
    seen, unseen = (pictures(options.data, names) for names in (SEEN, UNSEEN))
    row("task", "seed", "side", "operations", "seen", "unseen", "median, or no filter", "on")
    for task in options.tasks:
        for seed in options.seeds:
            run = {"seed": seed, "device": options.device} | (
                {"x0": None} if options.no_guesses else {}
            )
            speed(seen, **run) if task == "speed" else quality(task, seen, unseen, **run)
