"""Islands on real worker processes.

python benchmarks/islands.py {scaling,gpu,kills,many,tutorial} [--device cuda]
"""

import argparse
import os
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

import warpbreed as wb
from clusters import dask, local_cluster, separate_cluster
from common import heading, row
from functions import rastrigin_loop as rastrigin
from functions import weierstrass
from warpbreed.devices.selection import choose_device

FUNCTIONS = {"rastrigin": (rastrigin, 5.12), "weierstrass": (weierstrass, 1)}
LARGE = wb.Reals(-5, 5, size=1000, dtype="float32")


def classic(population):
    """Unlike adaptive DE, it costs the same in every generation."""
    return wb.DE(population, strategy="rand/1")


def timed(generations, **settings):
    """After a short run that compiles. Also return the seconds by a clock of our own."""
    wb.minimize(rastrigin, LARGE, max_generations=3, **settings)
    started = time.perf_counter()
    result = wb.minimize(rastrigin, LARGE, max_generations=generations, seed=0, **settings)
    return result, time.perf_counter() - started


def scaling(options):
    row("one-core workers", "evaluations a second", "ratio")
    rates = []
    for workers in options.workers:
        with local_cluster(workers) as client:
            islands = wb.Islands(max(options.workers), client)
            result, _ = timed(300, algorithm=classic(1000), islands=islands, device="cpu")
        rates.append(result.nfev / result.seconds)
        row(workers, f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.2f}")


def gpu(options):
    def replace(losses, count, rng):
        with arrivals.open("a") as file:
            print(len(losses), file=file)
        return np.argpartition(-losses, count)[:count]

    def measure(label, islands, on_gpu=1):
        result, whole = timed(10_000 // on_gpu, algorithm=classic(100_000), islands=islands)
        rates.append(result.nit * on_gpu / result.seconds)
        times = f"{result.seconds:.2f}", f"{whole:.2f}"
        row(label, result.device, f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.1%}", *times)

    rates = []
    row("run", "devices", "the GPU's generations a second", "share", "seconds", "with setting up")
    measure("without islands", None)
    with local_cluster(1) as client, tempfile.TemporaryDirectory() as folder:
        for count in (1, 2):
            once_a_second = wb.Islands(count, client, interval=round(rates[0] / count))
            measure(f"{count} under Dask", once_a_second, count)
        arrivals = Path(folder) / "arrivals"
        with dask("worker", client.scheduler.address, CUDA_VISIBLE_DEVICES=""):
            client.wait_for_workers(2, timeout=60)
            settings = {"populations": [100_000, 1000], "interval": 10, "replace": replace}
            measure("free-running", wb.Islands(2, client, in_step=False, **settings))
        print("Arrivals, by population:", dict(Counter(arrivals.read_text().split())))


def kills(options):
    def run(client):
        islands, space = wb.Islands(4, client), wb.Reals(-5, 5, size=200)
        settings = {"algorithm": wb.GA(500), "seed": 0, "device": options.device}
        result = wb.minimize(rastrigin, space, islands=islands, max_generations=8000, **settings)
        return result.x.tolist(), result.nfev, result.history.fun.tolist()

    def kill():
        while len(killed) < 10 and not is_done.wait(rng.uniform(0.5, 4)):
            client.wait_for_workers(2, timeout=60)
            killed.append(rng.choice(list(client.run(os.getpid).values())))
            psutil.Process(killed[-1]).kill()
            time.sleep(0.3)

    rng, killed, is_done = random.Random(0), [], threading.Event()
    row("kills", "seconds", "the same result")
    with local_cluster(2) as client:
        started, expected = time.perf_counter(), run(client)
        row(0, f"{time.perf_counter() - started:.0f}", "")
        (killer := threading.Thread(target=kill)).start()
        started, found = time.perf_counter(), run(client)
        is_done.set()
        row(len(killed), f"{time.perf_counter() - started:.0f}", found == expected)
        killer.join()


def many(options):
    """The scheduler is a process of its own, so that its CPU time can be told apart."""

    def spent(pid):
        return sum(psutil.Process(pid).cpu_times()[:2])

    row(
        "workers",
        "islands",
        "ms a round",
        "scheduler: ms a round",
        "for each worker",
        "for each island",
        "client: ms for each island",
    )
    for workers in options.workers:
        with separate_cluster(workers) as (client, scheduler):
            marks = []

            def mark(now, marks=marks, scheduler=scheduler):
                if now.generation in (10, 60):
                    marks.append(
                        np.array([time.perf_counter(), spent(scheduler), spent(os.getpid())])
                    )

            islands = wb.Islands(1000, client, interval=2)
            settings = {"algorithm": wb.GA(20), "device": "cpu", "callback": mark}
            wb.minimize(
                rastrigin, wb.Reals(-5, 5, size=10), islands=islands, max_generations=60, **settings
            )
        wall, theirs, ours = (marks[1] - marks[0]) * 1e3 / 25
        row(
            workers,
            1000,
            f"{wall:.0f}",
            f"{theirs:.1f}",
            f"{theirs / workers:.2f}",
            f"{theirs / 1000:.3f}",
            f"{ours / 1000:.3f}",
        )


def tutorial(options):
    """The target is the median that one island reaches in --generations."""

    def runs(count, **limit):
        settings = {"algorithm": wb.GA(options.population), "device": options.device}
        settings["islands"] = wb.Islands(count, topology="random", interval=options.interval)
        settings |= {"max_generations": options.generations} | limit
        return [wb.minimize(function, space, seed=seed, **settings) for seed in options.seeds]

    row("function", "target", "islands", "median generations", "speed-up")
    for function, bound in (FUNCTIONS[name] for name in options.functions):
        space = wb.Reals(-bound, bound, size=1000, dtype="float32")
        alone, first = runs(1), None
        target = statistics.median_high(each.fun for each in alone)
        for count in (1, *options.counts):
            results = alone if count == 1 else runs(count, stop_at=target)
            needed = [each.history.generation[each.history.fun <= target].min() for each in results]
            median = statistics.median(np.nan_to_num(needed, nan=np.inf))
            first = first or median
            row(
                function.__name__, f"{target:.1f}", count, f"{median:,.0f}", f"{first / median:.1f}"
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scaling, gpu, kills, many, tutorial)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--population", type=int, default=256, help="of an island, for tutorial")
    parser.add_argument("--generations", type=int, default=3000, help="for tutorial")
    parser.add_argument("--interval", type=int, default=10, help="for tutorial")
    parser.add_argument("--counts", type=int, nargs="+", default=[5, 10, 20], help="for tutorial")
    parser.add_argument("--functions", nargs="+", default=list(FUNCTIONS), help="for tutorial")
    options = parser.parse_args()
    heading(choose_device(options.device))
    parts[options.part](options)
