"""How long a large table takes to read, against pandas' pyarrow reader, and the memory of a fit.

Each reading has a process of its own, and the readers take turns. Imports are not timed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import ROOT
from benchmarks.suite import benchmark
from warpbreed.formats.columns.selection import select_columns
from warpbreed.formats.tables.read import read_table

READERS = {
    "pandas": lambda path: pd.read_csv(path, engine="pyarrow"),
    "warpbreed": read_table,
    "selection": lambda path: select_columns(read_table(path)),
}
TIME_READER = f"import sys, {__name__} as suite; suite.time_reader(*sys.argv[1:])"
CELLS_AT_ONCE = 1_000_000


def write_table(path, rows, columns, digits):
    rng, step = np.random.default_rng(0), max(1, CELLS_AT_ONCE // columns)
    with path.open("wb") as file:
        file.write(",".join([*(f"c{at}" for at in range(columns - 1)), "y\n"]).encode())
        for start in range(0, rows, step):
            values = rng.uniform(1, 5, (min(step, rows - start), columns))
            values[:, -1] = values[:, 0] * values[:, 1] + rng.normal(0, 0.1, len(values))
            cells = pa.array(values.round(digits).ravel()).cast(pa.string())
            starts = np.arange(0, len(cells) + 1, columns)
            lines = pc.binary_join(pa.ListArray.from_arrays(starts, cells), ",")
            file.write("\n".join([*lines.to_pylist(), ""]).encode())


def run(*arguments):
    """A command's output, and its peak memory in GB."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"This failed: {command}")
    return json.loads(output), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def time_reader(name, path):
    wall, cpu = time.perf_counter(), time.process_time()
    READERS[name](Path(path))
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))


@benchmark(seconds=".2f", cpu_seconds=".2f", peak_gb=".2f", fit_seconds=".0f", fit_peak_gb=".2f")
def reading(peers=("pandas",), rows=10_000_000, columns=10, digits=6, repeats=5, fit=True):
    """`digits` are those after the point. The reader `selection` also chooses columns and rows."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write_table(path, rows, columns, digits)
        yield {"rows": rows, "columns": columns, "file_bytes": path.stat().st_size}
        samples = {name: [] for name in (*peers, "warpbreed", "selection")}
        for _ in range(repeats):
            for name in samples:
                times, peak = run("-c", TIME_READER, name, path)
                samples[name].append([*times, peak])
        for name, each in samples.items():
            seconds, cpu_seconds, peak = map(statistics.median, zip(*each, strict=True))
            yield {"reader": name, "seconds": seconds, "cpu_seconds": cpu_seconds, "peak_gb": peak}
        if fit:
            start = time.perf_counter()
            result, peak = run("-m", "warpbreed", "fit", path, "--device=cpu", "--json", "--quiet")
            yield {
                "fit_seconds": time.perf_counter() - start,
                "fit_peak_gb": peak,
                "formula": result["formula"],
            }
