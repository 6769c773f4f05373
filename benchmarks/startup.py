"""Seconds from starting Python to the first result, for `warpbreed fit` and for `minimize`.

    python benchmarks/startup.py DATA_FOLDER --device cuda

The first run of each has an empty cache, as on a new machine; the others reuse it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import heading, row
from warpbreed.devices.selection import choose_device

MINIMIZE = """
import sys, warpbreed as wb, functions
function = getattr(functions, sys.argv[1])
print(wb.minimize(function, wb.Reals(-5, 5, size=30), max_generations=2, device=sys.argv[2]))
"""


def seconds_until(words, arguments, cache):
    command = [sys.executable, *arguments]
    environment = os.environ | {"WARPBREED_CACHE_DIR": cache, "PYTHONUNBUFFERED": "1"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    started = time.perf_counter()
    with subprocess.Popen(command, env=environment, cwd=Path(__file__).parent, **output) as process:
        reported = any(words in line for line in process.stdout)
        seconds = time.perf_counter() - started
        process.communicate()
    if not reported:
        raise RuntimeError(f"This failed: {command}")
    return f"{seconds:.1f} s"


def main(table, device):
    fit = ["-m", "warpbreed", "fit", table, "--generations=1", "--device", device]
    with tempfile.TemporaryDirectory() as cache:
        for label in ("empty cache", "cached", "cached"):
            row("fit", label, seconds_until(b"generation 1,", fit, cache))
    with tempfile.TemporaryDirectory() as cache:
        for label in ("empty cache", "cached", "cached", "another function"):
            name = "rastrigin_arrays" if label == "another function" else "rastrigin_loop"
            arguments = ["-c", MINIMIZE, name, device]
            row("minimize", label, seconds_until(b"function: compiled", arguments, cache))
    heading(choose_device(device))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    main((options.data / "regression/airfoil.csv").resolve(), options.device)
