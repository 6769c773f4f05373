"""Runs that are killed, interrupted, short of disk space, or very long."""

import contextlib
import gc
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import warpbreed as wb
from benchmarks import ROOT
from benchmarks.problems.functions import rastrigin_loop as rastrigin
from benchmarks.suite import Skipped, benchmark
from warpbreed.devices.selection import choose_device

MINIMIZE = """
import json, sys
sys.path.insert(0, {root!r})
import warpbreed as wb
from benchmarks.problems.functions import rastrigin_loop as rastrigin
result = wb.minimize(rastrigin, wb.Reals(-5, 5, size=100), algorithm=wb.GA({population}), seed=1,
                     max_generations={generations}, device={device!r}, checkpoint=sys.argv[-1],
                     verbose=True)
print(json.dumps([result.fun, result.x.tolist(), result.nfev, result.history.fun.tolist()]))
"""
STAGES = "tenth", "half", "end"


@contextlib.contextmanager
def scratch_folder(parent):
    with tempfile.TemporaryDirectory(dir=parent or None) as name:
        yield Path(name)


def noisy_table(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (rows, 4)), columns=list("abcd"))
    return table.assign(y=table.eval("a * b / c + sin(d * a)") + rng.normal(0, 0.3, rows))


def fit_command(folder, rows, device, *flags):
    noisy_table(rows).to_csv(table := folder / "table.csv", index=False)
    return [sys.executable, "-m", "warpbreed", "fit", table, "--device", device, *flags]


def start_search(command):
    """Return the process once it has begun its search."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    process.stderr.readline()
    return process


def outcome(process):
    result = json.loads(process.communicate()[0])
    return result | {"seconds": 0} if isinstance(result, dict) else result


@benchmark()
def kills(device, kills=50, folder=""):
    """SIGKILL at random moments, each followed by the same command again."""
    is_cpu, rng = device == "cpu", random.Random(0)
    fit_flags = "--json", "--seed", "1", "--generations", "150", "--checkpoint"
    script = MINIMIZE.format(
        root=str(ROOT),
        population=2000 if is_cpu else 100_000,
        generations=2500 if is_cpu else 5000,
        device=device,
    )
    with scratch_folder(folder) as scratch:
        commands = {
            "fit": fit_command(scratch, 1000, device, *fit_flags),
            "minimize": [sys.executable, "-c", script],
        }
        for name, command in commands.items():
            expected = outcome(start_search([*command, scratch / f"{name}-whole"]))
            killed, results, path = 0, [], scratch / name
            while killed < kills or path.exists():
                process = start_search([*command, path])
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(rng.uniform(0, 2.5) if killed < kills else None)
                if process.poll() is None:
                    process.kill()
                    process.communicate()
                    killed += 1
                else:
                    results.append(outcome(process) == expected)
                    path.unlink()
            yield {
                "command": name,
                "kills": killed,
                "finished": len(results),
                "identical": sum(results),
            }


@benchmark(median_seconds=".2f", max_seconds=".2f")
def interrupt(device, rows=(1000, 1_000_000), tries=7, folder=""):
    """Seconds from Ctrl-C until `fit` has printed, saved and ended."""
    with scratch_folder(folder) as scratch:
        for count in rows:
            command = fit_command(scratch, count, device, "--save", scratch / "model.json")
            subprocess.run([*command, "--generations", "2"], capture_output=True, check=True)
            delays = []
            for wait in np.linspace(2, 8, tries):
                (scratch / "model.json").unlink()
                process = start_search([*command, "--time", "60"])
                time.sleep(wait)
                started = time.perf_counter()
                process.send_signal(signal.SIGINT)
                assert "y = " in process.communicate()[0]
                delays.append(time.perf_counter() - started)
                wb.load(scratch / "model.json")
            yield {"rows": count, "median_seconds": np.median(delays), "max_seconds": max(delays)}


@benchmark()
def memory(device, generations=10_000, fits=200, folder=""):
    """The memory of the process after a tenth of a long job, halfway, and at the end."""

    def usage(job, stage):
        gc.collect()
        record = {"job": job, "stage": stage, "mb": psutil.Process().memory_info().rss / 1e6}
        if device == "cpu":
            return record
        with choose_device(device) as opened:
            return record | {"free_gpu_mb": opened.free_memory() / 1e6}

    def steps(total):
        """How much more of the job leads to each stage."""
        return zip(STAGES, (total // 10, total // 2 - total // 10, total - total // 2), strict=True)

    def sample(now):
        if now.generation >= (generations // 10, generations // 2, generations)[len(samples)]:
            samples.append(
                usage(f"{generations:,} generations of `minimize`", STAGES[len(samples)])
            )

    table, samples = noisy_table(200), []
    X, y = table.drop(columns="y"), table.y
    with scratch_folder(folder) as scratch:
        wb.minimize(
            rastrigin, wb.Reals(-5, 5, size=30), algorithm=wb.GA(1000), max_generations=generations,
            device=device, callback=sample, checkpoint=scratch / "run",
        )  # fmt: skip
    yield from samples
    model = wb.SymbolicRegressor(population=1024, device=device, warm_start=True)
    for stage, count in steps(generations):
        model.set_params(max_generations=count).fit(X, y)
        yield usage(f"{generations:,} generations of a formula search", stage)
    model = wb.SymbolicRegressor(population=1024, max_generations=3, device=device)
    for stage, count in steps(fits):
        for _ in range(count):
            model.fit(X, y)
        yield usage(f"{fits} fits", stage)


@benchmark()
def disk(device, folder=""):
    """Fills the file system of `folder` during a run, so give it a small one:

    mount -t tmpfs -o size=8m none FOLDER
    """

    def run(generations):
        return wb.minimize(
            rastrigin, wb.Reals(-5, 5, size=100), algorithm=wb.GA(2000), seed=1,
            max_generations=generations, device=device, checkpoint=path, callback=fill,
        )  # fmt: skip

    def fill(now):
        if now.generation >= 6 and not filler.exists():
            with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(4096))

    if not folder:
        raise Skipped("it needs --set folder=FOLDER, on a small file system that it may fill")
    with scratch_folder(folder) as scratch:
        filler, path = scratch / "filler", scratch / "run"
        run(4)
        intact = path.read_bytes()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            expected = run(8)
        is_intact = path.read_bytes() == intact
        filler.write_bytes(b"")
        yield {
            "warnings": [warning.message for warning in caught],
            "is_checkpoint_intact": is_intact,
            "is_identical": run(8).fun == expected.fun,
        }
