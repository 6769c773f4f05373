"""Runs that are killed, interrupted, short of disk space, or very long.

Usage: python benchmarks/endurance.py {kills,interrupt,memory,disk} [--device cuda] [--folder DIR]

`disk` fills the file system of DIR, so give it a small one: mount -t tmpfs -o size=8m none DIR
"""

import argparse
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
from common import row
from functions import rastrigin_loop as rastrigin
from warpbreed.devices.selection import choose_device

MINIMIZE = """
import json, sys
sys.path.insert(0, {here!r})
import warpbreed as wb
from functions import rastrigin_loop as rastrigin
result = wb.minimize(rastrigin, wb.Reals(-5, 5, size=100), algorithm=wb.GA({population}), seed=1,
                     max_generations={generations}, device={device!r}, checkpoint=sys.argv[-1],
                     verbose=True)
print(json.dumps([result.fun, result.x.tolist(), result.nfev, result.history.fun.tolist()]))
"""


def noisy_table(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (rows, 4)), columns=list("abcd"))
    return table.assign(y=table.eval("a * b / c + sin(d * a)") + rng.normal(0, 0.3, rows))


def fit_command(folder, rows, device, *flags):
    noisy_table(rows).to_csv(table := folder / "table.csv", index=False)
    return [sys.executable, "-m", "warpbreed", "fit", table, "--device", device, *flags]


def searching(command):
    """A process that has begun its search."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    process.stderr.readline()
    return process


def outcome(process):
    result = json.loads(process.communicate()[0])
    return result | {"seconds": 0} if isinstance(result, dict) else result


def kills(options, folder):
    is_cpu, rng = options.device == "cpu", random.Random(0)
    fit_flags = "--json", "--seed", "1", "--generations", "150", "--checkpoint"
    script = MINIMIZE.format(
        here=str(Path(__file__).parent),
        population=2000 if is_cpu else 100_000,
        generations=2500 if is_cpu else 5000,
        device=options.device,
    )
    commands = {
        "fit": fit_command(folder, 1000, options.device, *fit_flags),
        "minimize": [sys.executable, "-c", script],
    }
    row("Run", "Kills", "Runs finished", "Equal to the undisturbed run")
    for name, command in commands.items():
        expected = outcome(searching([*command, folder / f"{name}-whole"]))
        killed, results, path = 0, [], folder / name
        while killed < options.kills or path.exists():
            process = searching([*command, path])
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(rng.uniform(0, 2.5) if killed < options.kills else None)
            if process.poll() is None:
                process.kill()
                process.communicate()
                killed += 1
            else:
                results.append(outcome(process) == expected)
                path.unlink()
        row(name, killed, len(results), sum(results))


def interrupt(options, folder):
    row("Rows", "Seconds from Ctrl-C to the exit: median", "Longest")
    for rows in (1000, 1_000_000):
        command = fit_command(folder, rows, options.device, "--save", folder / "model.json")
        subprocess.run([*command, "--generations", "2"], capture_output=True, check=True)
        delays = []
        for wait in np.linspace(2, 8, 7):
            (folder / "model.json").unlink()
            process = searching([*command, "--time", "60"])
            time.sleep(wait)
            started = time.perf_counter()
            process.send_signal(signal.SIGINT)
            assert "y = " in process.communicate()[0]
            delays.append(time.perf_counter() - started)
            wb.load(folder / "model.json")
        row(f"{rows:,}", f"{np.median(delays):.2f}", f"{max(delays):.2f}")


def memory(options, folder):
    def used():
        gc.collect()
        host = f"{psutil.Process().memory_info().rss / 1e6:.0f}"
        if options.device == "cpu":
            return host
        with choose_device(options.device) as device:
            return f"{host} (GPU: {device.free_memory() / 1e6:,.0f} free)"

    def note(now):
        if now.generation >= marks[len(seen)]:
            seen.append(used())

    table = noisy_table(200)
    X, y = table.drop(columns="y"), table.y
    row("Run", "MB after a tenth", "Halfway", "At the end")
    marks, seen = (1000, 5000, 10_000), []
    wb.minimize(
        rastrigin, wb.Reals(-5, 5, size=30), algorithm=wb.GA(1000), max_generations=10_000,
        device=options.device, callback=note, checkpoint=folder / "run",
    )  # fmt: skip
    row("10,000 generations of `minimize`", *seen)
    model = wb.SymbolicRegressor(population=1024, device=options.device, warm_start=True)
    seen = [model.set_params(max_generations=n).fit(X, y) and used() for n in (1000, 4000, 5000)]
    row("10,000 generations of a formula search", *seen)
    model, seen = (
        wb.SymbolicRegressor(population=1024, max_generations=3, device=options.device),
        [],
    )
    for count in (20, 80, 100):
        for _ in range(count):
            model.fit(X, y)
        seen.append(used())
    row("200 fits", *seen)


def disk(options, folder):
    def run(generations, checkpoint):
        return wb.minimize(
            rastrigin, wb.Reals(-5, 5, size=100), algorithm=wb.GA(2000), seed=1,
            max_generations=generations, device=options.device, checkpoint=checkpoint,
            callback=fill,
        )  # fmt: skip

    def fill(now):
        if now.generation >= 6 and not filler.exists():
            with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(4096))

    filler, path = folder / "filler", folder / "run"
    run(4, path)
    good = path.read_bytes()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        expected = run(8, path)
    print("Warned:", *(warning.message for warning in caught))
    print("The checkpoint is unchanged:", path.read_bytes() == good)
    filler.write_bytes(b"")
    print("It resumes to the same result:", run(8, path).fun == expected.fun)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kills, interrupt, memory, disk)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--folder")
    options = parser.parse_args()
    if options.part == "disk" and options.folder is None:
        parser.error("disk needs --folder")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        parts[options.part](options, Path(folder))
