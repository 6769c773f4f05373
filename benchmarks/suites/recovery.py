"""How many known laws are recovered from their tables, in the manner of SRBench.

A seed draws the rows, adds noise as a fraction of the target's RMS, and runs the search. The test
rows are fresh ones, or else a quarter that is held out. problems/equivalence.py says what counts as
recovered. A claim of an exact fit is false if the formula is wrong on the test rows.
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
from benchmarks.problems.equivalence import has_right_values, is_short, recovers
from benchmarks.problems.laws import JUDGED_BY_VALUES, SETS, feynman_units
from benchmarks.suite import benchmark


def solve(law, limits, regressor, noise, units_folder):
    warnings.simplefilter("ignore")
    if law.fresh:
        X_train, y_train, (X_test, y_test) = law.features, law.values, law.fresh
    else:
        X_train, X_test, y_train, y_test = train_test_split(
            law.features, law.values, random_state=limits.seed
        )
    errors = np.random.default_rng(limits.seed).normal(size=len(y_train)) * np.sqrt(
        np.mean(y_train**2)
    )
    if units_folder:
        limits = limits._replace(units=feynman_units(units_folder, law))
    model, seconds = timed_fit(regressor, X_train, y_train + noise * errors, limits)
    predictions = model.predict(X_test)
    return (
        model.formula(),
        has_right_values(predictions, y_test),
        {
            "size": model.size,
            "test_r2": r2_score(y_test, predictions),
            "seconds": seconds,
            "claims_exact_fit": model.claims_exact_fit,
            "failure": model.failure,
        },
    )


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
    """`laws` is feynman, strogatz, srsd, sums, livermore2 or classic.

    `units` gives the search those of the Feynman equations. `regressor` is warpbreed, pyoperon,
    gplearn or psrn. `every=3` takes every third law. `processes` laws are fitted at once, and share
    the GPU. `check=false` only lists the formulas.
    """
    label = regressor_label(regressor)
    problems = [
        (law, FitLimits(time, max_size, seed, device, threads), regressor, noise, units and data)
        for seed in seeds
        for law in list(SETS[laws](data, seed))[::every]
    ]
    # Checked afterwards, so that SymPy takes no time from a search.
    found, recovered, false_claims = list(map_in_processes(solve, problems, processes)), 0, 0
    for (law, limits, *_), (formula, is_right, measured) in zip(problems, found, strict=True):
        if laws in JUDGED_BY_VALUES:
            is_recovered = is_right and is_short(formula, law.truth)
        else:
            is_recovered = recovers(formula, law.truth, law.features) if check else None
        recovered += bool(is_recovered)
        false_claims += measured["claims_exact_fit"] and not is_right
        yield {
            "law": law.name,
            "seed": limits.seed,
            "is_recovered": is_recovered,
            **measured,
            "formula": formula,
        }
    if check:
        yield {
            "regressor": label,
            "laws": laws,
            "noise": noise,
            "time": time,
            "recovered": recovered,
            "false_claims": false_claims,
            "total": len(found),
        }
