"""Islands on real worker processes."""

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
from benchmarks.clusters import dask, local_cluster, separate_cluster
from benchmarks.problems.functions import rastrigin_loop as rastrigin
from benchmarks.problems.functions import weierstrass
from benchmarks.suite import Skipped, benchmark

FUNCTIONS = {"rastrigin": (rastrigin, 5.12), "weierstrass": (weierstrass, 1)}
LARGE = wb.Reals(-5, 5, size=1000, dtype="float32")


def classic(population):
    """Classic DE, which unlike adaptive DE costs the same in every generation."""
    return wb.DE(population, strategy="rand/1")


def timed(generations, **settings):
    """Return a result and the seconds of the whole call, after a short run that compiles."""
    wb.minimize(rastrigin, LARGE, max_generations=3, **settings)
    started = time.perf_counter()
    result = wb.minimize(rastrigin, LARGE, max_generations=generations, seed=0, **settings)
    return result, time.perf_counter() - started


@benchmark(needs=["distributed"], ratio=".2f")
def scaling(workers=(1, 2), generations=300):
    """Evaluations a second, for each number of one-core workers."""
    rates = []
    for count in workers:
        with local_cluster(count) as client:
            islands = wb.Islands(max(workers), client)
            result, _ = timed(generations, algorithm=classic(1000), islands=islands, device="cpu")
        rates.append(result.nfev / result.seconds)
        yield {"workers": count, "evaluations_per_second": rates[-1], "ratio": rates[-1] / rates[0]}


@benchmark(needs=["distributed"], relative_speed=".1%", seconds=".2f", seconds_with_setup=".2f")
def gpu(device):
    """How much of a GPU's speed is left under Dask. Each worker chooses its own device."""

    def replace(losses, count, rng):
        with arrivals.open("a") as file:
            print(len(losses), file=file)
        return np.argpartition(-losses, count)[:count]

    def measure(setup, islands, on_gpu=1):
        result, whole = timed(10_000 // on_gpu, algorithm=classic(100_000), islands=islands)
        rates.append(result.nit * on_gpu / result.seconds)
        return {
            "setup": setup,
            "devices": result.device,
            "generations_per_second": rates[-1],
            "relative_speed": rates[-1] / rates[0],
            "seconds": result.seconds,
            "seconds_with_setup": whole,
        }

    if device == "cpu":
        raise Skipped("it needs --device cuda")
    rates = []
    yield measure("alone", None)
    with local_cluster(1) as client, tempfile.TemporaryDirectory() as folder:
        for count, setup in (1, "one"), (2, "two"):
            once_a_second = wb.Islands(count, client, interval=round(rates[0] / count))
            yield measure(setup, once_a_second, count)
        arrivals = Path(folder) / "arrivals"
        with dask("worker", client.scheduler.address, CUDA_VISIBLE_DEVICES=""):
            client.wait_for_workers(2, timeout=60)
            settings = {"populations": [100_000, 1000], "interval": 10, "replace": replace}
            yield measure("free-running", wb.Islands(2, client, in_step=False, **settings))
        for population, count in Counter(arrivals.read_text().split()).items():
            yield {"population": int(population), "immigrations": count}


@benchmark(needs=["distributed"], seconds=".0f", undisturbed_seconds=".0f")
def kills(device, seed=0, generations=8000):
    """Whether a run gives the same result while its workers are killed."""

    def run(client):
        islands, space = wb.Islands(4, client), wb.Reals(-5, 5, size=200)
        settings = {"algorithm": wb.GA(500), "seed": seed, "device": device}
        started = time.perf_counter()
        result = wb.minimize(
            rastrigin, space, islands=islands, max_generations=generations, **settings
        )
        return (
            result.x.tolist(),
            result.nfev,
            result.history.fun.tolist(),
        ), time.perf_counter() - started

    def kill():
        while len(killed) < 10 and not is_done.wait(rng.uniform(0.5, 4)):
            client.wait_for_workers(2, timeout=60)
            killed.append(rng.choice(list(client.run(os.getpid).values())))
            psutil.Process(killed[-1]).kill()
            time.sleep(0.3)

    rng, killed, is_done = random.Random(0), [], threading.Event()
    with local_cluster(2) as client:
        expected, undisturbed = run(client)
        (killer := threading.Thread(target=kill)).start()
        found, seconds = run(client)
        is_done.set()
        yield {
            "disturbance": f"{len(killed)} kills of a worker, at random moments",
            "seconds": seconds,
            "undisturbed_seconds": undisturbed,
            "is_identical": found == expected,
        }
        killer.join()


@benchmark(needs=["distributed"], scheduler_ms_per_island=".3f", client_ms_per_island=".3f")
def many(workers=(1, 2), islands=1000):
    """The cost of a round of small islands. The scheduler is timed in a process of its own."""

    def cpu_seconds(pid):
        return sum(psutil.Process(pid).cpu_times()[:2])

    for count in workers:
        with separate_cluster(count) as (client, scheduler):
            clocks = []

            def read_clocks(now, clocks=clocks, scheduler=scheduler):
                if now.generation in (10, 60):
                    clocks.append(
                        [time.perf_counter(), cpu_seconds(scheduler), cpu_seconds(os.getpid())]
                    )

            settings = {"algorithm": wb.GA(20), "device": "cpu", "callback": read_clocks}
            settings["islands"] = wb.Islands(islands, client, interval=2)
            wb.minimize(rastrigin, wb.Reals(-5, 5, size=10), max_generations=60, **settings)
        round_ms, scheduler_ms, client_ms = np.subtract(clocks[1], clocks[0]) * 1e3 / 25
        yield {
            "workers": count,
            "round_ms": round_ms,
            "scheduler_ms": scheduler_ms,
            "scheduler_ms_per_worker": scheduler_ms / count,
            "scheduler_ms_per_island": scheduler_ms / islands,
            "client_ms_per_island": client_ms / islands,
        }


@benchmark(generations=",.0f", speedup=".1f")
def tutorial(
    device,
    seeds=(0,),
    functions=tuple(FUNCTIONS),
    population=256,
    generations=3000,
    interval=10,
    counts=(5, 10, 20),
):
    """The generations that more islands need for the median that one reaches in `generations`."""

    def runs(count, **limit):
        settings = {"algorithm": wb.GA(population), "device": device}
        settings["islands"] = wb.Islands(count, topology="random", interval=interval)
        settings |= {"max_generations": generations} | limit
        return [wb.minimize(function, space, seed=seed, **settings) for seed in seeds]

    for name in functions:
        function, bound = FUNCTIONS[name]
        space = wb.Reals(-bound, bound, size=1000, dtype="float32")
        alone, first = runs(1), None
        target = statistics.median_high(each.fun for each in alone)
        yield {"function": name, "target": target}
        for count in (1, *counts):
            results = alone if count == 1 else runs(count, stop_at=target)
            needed = [each.history.generation[each.history.fun <= target].min() for each in results]
            median = statistics.median(np.nan_to_num(needed, nan=np.inf))
            first = first or median
            yield {
                "function": name,
                "islands": count,
                "generations": median,
                "speedup": first / median,
            }
