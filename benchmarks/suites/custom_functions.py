"""A generation with a custom operator or loss, beside the same one built in."""

import statistics

import numpy as np

import warpbreed as wb
from benchmarks.suite import benchmark

ARITHMETIC = ["+", "-", "*", "/"]
PAIRS = {
    "tanh": [{"operators": [*ARITHMETIC, each]} for each in ("tanh", {"squash": np.tanh})],
    "max": [{"operators": [*ARITHMETIC, each]} for each in ("max", {"larger": np.maximum})],
    "absolute loss": [{"loss": each} for each in ("absolute", lambda p, y: abs(y - p))],
    "squared loss": [{"loss": each} for each in ("squared", lambda p, y: (p - y) ** 2)],
}


@benchmark(built_in_ms=".1f", custom_ms=".1f", ratio=".2f")
def custom_functions(device, seeds=range(3), rows=4096, generations=25):
    """The mean over the seeds of the median generation, from the sixth on."""
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (rows, 5))
    y = X[:, 0] * np.sin(3 * X[:, 1]) + X[:, 2] / X[:, 3] + rng.normal(0, 0.1, len(X))

    def seconds(settings, seed):
        model = wb.SymbolicRegressor(max_generations=generations, random_state=seed, device=device)
        return model.set_params(**settings).fit(X, y).history_.seconds.diff()[5:].median()

    for name, pair in PAIRS.items():
        built_in, custom = (statistics.mean(seconds(each, seed) for seed in seeds) for each in pair)
        yield {
            "function": name,
            "built_in_ms": 1e3 * built_in,
            "custom_ms": 1e3 * custom,
            "ratio": custom / built_in,
        }
