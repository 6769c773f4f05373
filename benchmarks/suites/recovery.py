"""How many known laws are recovered from their tables, in the manner of SRBench.

A seed draws the rows, holds a quarter out, adds noise to the rest as a fraction of the target's
RMS, and runs the search. problems/equivalence.py says what counts as recovered.
"""

import warnings

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.peers.regressors import (
    FitLimits,
    map_in_processes,
    r2_score,
    regressor_label,
    timed_fit,
)
from benchmarks.problems.equivalence import recovers
from benchmarks.problems.laws import SETS, feynman_units
from benchmarks.suite import benchmark


def solve(law, limits, regressor, noise, units_folder):
    warnings.simplefilter("ignore")
    X_train, X_test, y_train, y_test = train_test_split(
        law.features, law.values, random_state=limits.seed
    )
    errors = np.random.default_rng(limits.seed).normal(size=len(y_train)) * np.sqrt(
        np.mean(y_train**2)
    )
    if units_folder:
        limits = limits._replace(units=feynman_units(units_folder, law))
    model, seconds = timed_fit(regressor, X_train, y_train + noise * errors, limits)
    return model.formula(), model.size, r2_score(y_test, model.predict(X_test)), seconds


@benchmark(test_r2=".6f", seconds=".1f")
def recovery(
    data,
    device,
    seeds=(0,),
    time=20,
    threads=2,
    laws="feynman",
    noise=0.0,
    units=False,
    regressor="warpbreed",
    max_size=40,
    every=1,
    processes=1,
    check=True,
):
    """`laws` is feynman or strogatz. `units` gives the search those of the Feynman equations.

    `regressor` is warpbreed, pyoperon or gplearn. `every=3` takes every third law. `processes` laws
    are fitted at once, and share the GPU. `check=false` only lists the formulas.
    """
    label = regressor_label(regressor)
    problems = [
        (law, FitLimits(time, max_size, seed, device, threads), regressor, noise, units and data)
        for seed in seeds
        for law in list(SETS[laws](data, seed))[::every]
    ]
    # Checked afterwards, so that SymPy takes no time from a search.
    found, recovered = list(map_in_processes(solve, problems, processes)), 0
    for (law, limits, *_), (formula, size, r2, seconds) in zip(problems, found, strict=True):
        is_recovered = recovers(formula, law.truth, law.features) if check else None
        recovered += bool(is_recovered)
        yield {
            "law": law.name,
            "seed": limits.seed,
            "is_recovered": is_recovered,
            "size": size,
            "test_r2": r2,
            "seconds": seconds,
            "formula": formula,
        }
    if check:
        yield {
            "regressor": label,
            "laws": laws,
            "noise": noise,
            "time": time,
            "recovered": recovered,
            "total": len(found),
        }
