"""The benchmarks, and the runner that `python -m benchmarks` starts.

Start at `suite.py`, which says what a suite is. Each file in `suites/` is one. `problems/` holds
their functions and data generators, and `peers/` the other libraries that they compare with.
`runner.py` runs a suite and writes its JSON, `results/` keeps the published runs, and `tables.py`
makes the tables of docs/benchmarks from those.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
