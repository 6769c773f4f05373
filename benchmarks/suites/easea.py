"""EASEA's sample programs over ten seeds, and a large Weierstrass on a GPU against one core."""

import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.suite import benchmark


def run(program, *flags):
    """Return the result, and the seconds at which each generation ended."""
    with tempfile.TemporaryDirectory() as folder:
        words = ["run", program.resolve(), "--json", "-q", "--generateCSVFile", *map(str, flags)]
        command = [sys.executable, "-m", "warpbreed", *words]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        table = np.loadtxt(Path(folder, f"{program.stem}.csv"), delimiter=",", skiprows=4, ndmin=2)
    return json.loads(done.stdout), table[:, 1]


@benchmark(best="g")
def quality(data, device, seeds=range(1, 11)):
    """The best fitness that each of three programs reaches."""
    for name in ("onemax.ez", "tsp.ez", "weierstrass.ez"):
        bests = [
            run(data / "ez" / name, "--device", device, "--seed", seed)[0]["best"] for seed in seeds
        ]
        low, high, median = (f"{each(bests):g}" for each in (min, max, statistics.median))
        summary = f"{low} each" if low == high else f"{low} to {high}, with a median of {median}"
        yield {"program": name, "summary": summary, "best": bests}


@benchmark(best="g")
def speed(data, device, seed=1, variables=1000, terms=120, population=20_000):
    """Seconds for a generation of weierstrass.ez."""
    text = (data / "ez/weierstrass.ez").read_text()
    for name, value in {"DIM": variables, "TERMS": terms}.items():
        text = re.sub(rf"#define {name} \d+", f"#define {name} {value}", text)
    with tempfile.TemporaryDirectory() as scratch:
        (program := Path(scratch, "large.ez")).write_text(text)
        seconds, sizes = {}, ("--seed", seed, "--popSize", population, "--nbOffspring", population)
        for setup, flags in {
            "device with all cores": ("--device", device, "--nbGen", 11),
            "device with one core": ("--device", device, "--nbGen", 4, "--nbCPUThreads", 1),
            "one core alone": ("--device", "cpu", "--nbGen", 2, "--nbCPUThreads", 1),
        }.items():
            result, ends = run(program, *sizes, *flags)
            seconds[setup] = np.diff(ends).mean()  # generation 0 has no breeding
            yield {"setup": setup, "seconds": seconds[setup], "best": result["best"]}
    for setup, each in seconds.items():
        yield {"setup": setup, "speedup": seconds["one core alone"] / each}
