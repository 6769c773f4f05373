"""R² on a held-out quarter of real tables, with default settings and at most 50 nodes.

Each seed splits the rows and runs the search. The formula is picked on the training rows.
"""

import warnings

import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.peers.regressors import (
    FitLimits,
    map_in_processes,
    r2_score,
    regressor_label,
    timed_fit,
)
from benchmarks.suite import benchmark


def solve(path, regressor, limits):
    warnings.simplefilter("ignore")
    table = pd.read_csv(path, dtype=float)
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=limits.seed)
    model, seconds = timed_fit(regressor, X_train, y_train, limits)
    return {
        "table": path.name.split(".")[0],
        "seed": limits.seed,
        "size": model.size,
        "training_r2": r2_score(y_train, model.predict(X_train)),
        "test_r2": r2_score(y_test, model.predict(X_test)),
        "seconds": seconds,
    }


@benchmark(training_r2=".4f", test_r2=".4f", seconds=".1f")
def accuracy(
    data,
    device,
    seeds=(0,),
    time=10,
    threads=2,
    regressor="warpbreed",
    max_size=50,
    every=1,
    processes=1,
):
    """`regressor` is warpbreed, pyoperon or gplearn, or the baseline ridge or boosted-trees.

    `every=3` takes every third table. `processes` tables are fitted at once, and share the GPU.
    """
    yield {"regressor": regressor_label(regressor)}
    problems = [
        (path, regressor, FitLimits(time, max_size, seed, device, threads))
        for path in sorted((data / "regression").glob("*.csv*"))[::every]
        for seed in seeds
    ]
    yield from map_in_processes(solve, problems, processes)
