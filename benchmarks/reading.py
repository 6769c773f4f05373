"""How long a large table takes to read, against pandas' pyarrow reader, and the memory of a fit.

Each reading has a process of its own, and the readers take turns. Imports are not timed.
"""

import argparse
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

from warpbreed.formats.columns.selection import select_columns
from warpbreed.formats.tables.read import read_table

READERS = {
    "pandas, pyarrow engine": lambda path: pd.read_csv(path, engine="pyarrow"),
    "warpbreed": read_table,
    "warpbreed, with choosing columns": lambda path: select_columns(read_table(path)),
}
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
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return json.loads(output), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def time_reader(name, path):
    wall, cpu = time.perf_counter(), time.process_time()
    READERS[name](path)
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))


def compare(path, names, repeats):
    samples = {name: [] for name in names}
    for _ in range(repeats):
        for name in names:
            times, peak = run(__file__, "--time", name, path)
            samples[name].append([*times, peak])
    print("| Reader | Seconds | CPU seconds | Peak GB |\n| --- | --- | --- | --- |")
    for name, rows in samples.items():
        medians = (f"{statistics.median(column):.2f}" for column in zip(*rows, strict=True))
        print("|", " | ".join([name, *medians]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--columns", type=int, default=10)
    parser.add_argument("--digits", type=int, default=6, help="after the decimal point")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="leave out pandas and the fit")
    parser.add_argument("--time", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.time:
        time_reader(options.time[0], Path(options.time[1]))
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write_table(path, options.rows, options.columns, options.digits)
        print(f"{options.rows:,} rows, {options.columns:,} columns, {path.stat().st_size:,} bytes")
        compare(path, list(READERS)[options.alone :], options.repeats)
        if not options.alone:
            start = time.perf_counter()
            result, peak = run("-m", "warpbreed", "fit", path, "--device=cpu", "--json", "--quiet")
            seconds = time.perf_counter() - start
            print(f"fit: {seconds:.0f} s in all, peak {peak:.2f} GB, y = {result['formula']}")


if __name__ == "__main__":
    main()
