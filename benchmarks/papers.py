"""Reruns the experiments of the five papers that docs/benchmarks/papers.md lists.

    python benchmarks/papers.py DATA_FOLDER --device cuda

Name parts to run only those. On a CPU, `--shrink 100` divides the largest sizes.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import warpbreed as wb
from common import heading, row
from paper_expressions import expressions
from paper_shapes import cartesian, easea_gp, langdon, pi
from program_search import KOZAS_GATES, multiplexer
from warpbreed.devices.selection import choose_device

SEEDS = range(3)
# The parts that have scripts of their own.
SCRIPTS = {
    "boolean": "program_speed.py rates",
    "filters": "filters.py DATA --tasks speed",
    "motif": "motifs.py search --time 3 --seeds 0",
    "sextic": "program_search.py sextic",
    "coin": "routes.py DATA coin",
    "compact": "bits.py",
    "weierstrass": "easea.py speed DATA",
    "islands": "islands.py tutorial",
}


def chitty(options):
    """Default searches. The formulas are judged on unseen points, and iris on unseen flowers."""

    def polynomial(law, cases, seed):
        x, unseen = np.linspace(-1, 1, cases)[:, None], np.linspace(-3, 3, 77)[:, None]
        model = wb.SymbolicRegressor(random_state=seed, device=options.device).fit(
            x, law(x).ravel()
        )
        is_exact = np.allclose(model.predict(unseen), law(unseen).ravel(), atol=1e-6)
        return model.history_.seconds.iloc[-1], "exact" if is_exact else "wrong"

    def iris(seed):
        table = pd.read_csv(options.data / "classification" / "iris.csv").sample(
            frac=1, random_state=seed
        )
        X, y = table.drop(columns="label"), table.label
        model = wb.SymbolicClassifier(max_time=1, random_state=seed, device=options.device)
        return 1, f"{model.fit(X[30:], y[30:]).score(X[:30], y[:30]):.0%}"

    def eleven(seed):
        result, verdict, _ = multiplexer({"seed": seed, "device": options.device}, 11, KOZAS_GATES)
        return result.seconds, verdict

    problems = {
        "quartic": lambda seed: polynomial(lambda x: x**4 + x**3 + x**2 + x, 100, seed),
        "quadratic": lambda seed: polynomial(lambda x: 2.76 * x**2 + 3.14 * x, 400, seed),
        "iris": iris,
        "11-multiplexer": eleven,
    }
    row("problem", "median seconds", "outcomes")
    for name, solve in problems.items():
        seconds, outcomes = zip(*map(solve, SEEDS), strict=True)
        row(name, f"{statistics.median(seconds):.3f}", ", ".join(outcomes))


def run_script(words, options):
    name, *rest = (str(options.data) if word == "DATA" else word for word in words.split())
    script = Path(__file__).with_name(name)
    subprocess.run([sys.executable, script, *rest, "--device", options.device], check=True)


if __name__ == "__main__":
    own = {part.__name__: part for part in (langdon, easea_gp, cartesian, pi, chitty, expressions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=[*own, *SCRIPTS], default=[*own, *SCRIPTS])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--shrink", type=int, default=1)
    options = parser.parse_args()
    options.scaled = lambda size: max(2, size // options.shrink)
    heading(choose_device(options.device))
    for part in options.parts:
        print(f"\n## {part}", flush=True)
        own[part](options) if part in own else run_script(SCRIPTS[part], options)
