"""Seconds from starting Python to the first result, for `warpbreed fit` and for `minimize`."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks import ROOT
from benchmarks.suite import benchmark

MINIMIZE = """
import sys, warpbreed as wb
from benchmarks.problems import functions
function = getattr(functions, sys.argv[1])
print(wb.minimize(function, wb.Reals(-5, 5, size=30), max_generations=2, device=sys.argv[2]))
"""


def seconds_until(words, arguments, cache):
    command = [sys.executable, *arguments]
    environment = os.environ | {"WARPBREED_CACHE_DIR": cache, "PYTHONUNBUFFERED": "1"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    started = time.perf_counter()
    with subprocess.Popen(command, env=environment, cwd=ROOT, **output) as process:
        reported = any(words in line for line in process.stdout)
        seconds = time.perf_counter() - started
        process.communicate()
    if not reported:
        raise RuntimeError(f"This failed: {command}")
    return seconds


@benchmark(seconds=".1f")
def startup(data, device):
    """The first run of each command has an empty cache, as on a new machine. The rest reuse it."""
    table = data / "regression/airfoil.csv"
    fit = ["-m", "warpbreed", "fit", table, "--generations=1", "--device", device]
    with tempfile.TemporaryDirectory() as cache:
        for state in ("empty", "warm", "warm"):
            yield {
                "command": "fit",
                "cache": state,
                "seconds": seconds_until(b"generation 1,", fit, cache),
            }
    with tempfile.TemporaryDirectory() as cache:
        for state in ("empty", "warm", "warm", "another function"):
            name = "rastrigin_arrays" if state == "another function" else "rastrigin_loop"
            seconds = seconds_until(b"function: compiled", ["-c", MINIMIZE, name, device], cache)
            yield {"command": "minimize", "cache": state, "seconds": seconds}
