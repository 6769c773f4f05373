"""Whether the picked formula can be trusted on short, noisy tables, with default settings.

Each part ends with a summary. Each seed draws the noise and runs the search. Without `--time`, a
search stops as it does by default. `every=3` takes every third table. `processes` tables are fitted
at once, and share the GPU.
"""

import time as clock
import warnings
from functools import partial

import pandas as pd

import warpbreed as wb
from benchmarks.peers.regressors import map_in_processes
from benchmarks.problems import laboratory
from benchmarks.suite import benchmark

FORMATS = {"seconds": ".1f"}
CURVE_FORMATS = FORMATS | {"inside": ".2f", "beyond": ".2f"}
CURVE_FORMATS |= dict.fromkeys(["holds", "good", "fair", "bad"], ".0%")


def solve(tables, number, settings):
    """A judge cannot be pickled, so each process makes the tables again."""
    warnings.simplefilter("ignore")
    name, X, y, judge = list(tables())[number]
    started = clock.perf_counter()
    model = wb.SymbolicRegressor(**settings).fit(X, y)
    seconds = clock.perf_counter() - started
    return {
        "table": name,
        "seed": settings["random_state"],
        "rows": len(y),
        **judge(model),
        "seconds": seconds,
        "formula": model.formula_,
    }


def measure(tables_of_seed, summarize, device, seeds, time, threads, every, processes):
    """Yield a record for each table and seed, and then their summary."""
    problems = []
    for seed in seeds:
        tables = tables_of_seed(seed)
        settings = {"random_state": seed, "device": device, "n_jobs": threads}
        settings |= {"max_time": time} if time else {}
        problems += [(tables, k, settings) for k in range(0, len(list(tables())), every)]
    records = []
    for record in map_in_processes(solve, problems, processes):
        records.append(record)
        yield record
    yield {"table": "all", "fits": len(records), **summarize(pd.DataFrame(records))}


def verdict_shares(records):
    return {each: (records.verdict == each).mean() for each in ("holds", "good", "fair", "bad")}


def count_passes(records):
    return {"passed": records.passes.sum()}


def mean_r2(records):
    """The mean over the folds, and R² of all their predictions together."""
    sums = records.groupby("seed")[["unexplained", "linear_unexplained"]].sum().mean()
    pooled = {"pooled_r2": 1 - sums.unexplained, "linear_pooled_r2": 1 - sums.linear_unexplained}
    return records[["r2", "linear_r2"]].mean(skipna=False).to_dict() | pooled


def ratio_quantiles(records):
    quantiles = {"lowest_decile": 0.1, "median": 0.5, "highest_decile": 0.9}
    return {
        f"{error}_{name}": records[f"{error}_ratio"].quantile(level)
        for error in ("expected", "training")
        for name, level in quantiles.items()
    }


@benchmark(**CURVE_FORMATS)
def curves(data, device, seeds=(0, 1, 2), time=None, threads=2, every=1, processes=1):
    """Twenty textbook curves, against a fit of the true form.

    Errors are RMS distances from the true curve, in units of the noise. `good`: inside the data's
    range, at most twice the error of that fit. `holds`: good, and over the next quarter of the
    range at most three times that fit's error or the noise. `bad`: over twice the noise inside it.
    """
    run = device, seeds, time, threads, every, processes
    yield from measure(lambda seed: partial(laboratory.curves, data, seed), verdict_shares, *run)


@benchmark(**CURVE_FORMATS)
def other_curves(device, seeds=(0,), time=None, threads=2, every=1, processes=1):
    """Curves of other forms, judged as those of `curves` are."""
    run = device, seeds, time, threads, every, processes
    yield from measure(lambda seed: partial(laboratory.other_curves, seed), verdict_shares, *run)


@benchmark(residual_ratio=".3g", **FORMATS)
def nist(data, device, seeds=(0,), time=None, threads=2, every=1, processes=1):
    """A pass has at most twice the certified residual sum, and no sine or cosine but for ENSO."""
    run = device, seeds, time, threads, every, processes
    yield from measure(lambda _: partial(laboratory.nist, data), count_passes, *run)


@benchmark(r2=".3f", linear_r2=".3f", pooled_r2=".3f", linear_pooled_r2=".3f", **FORMATS)
def airquality(data, device, seeds=(0,), time=None, threads=2, every=1, processes=1):
    """R² on five shuffled folds of a table of ozone, beside that of a linear fit."""
    run = device, seeds, time, threads, every, processes
    yield from measure(lambda seed: partial(laboratory.airquality, data, seed), mean_r2, *run)


@benchmark(**FORMATS)
def wild_rows(device, seeds=(0,), time=None, threads=2, every=1, processes=1):
    """Tables with 1% to 3% of wild rows. A pass picks the law, and names exactly those rows."""
    run = device, seeds, time, threads, every, processes
    yield from measure(lambda seed: partial(laboratory.wild_rows, seed), count_passes, *run)


@benchmark(**FORMATS)
def pure_noise(device, seeds=(0,), time=None, threads=2, every=1, processes=1):
    """Tables of 8 to 200 rows of noise. A pass picks a constant."""
    run = device, seeds, time, threads, every, processes
    yield from measure(lambda seed: partial(laboratory.pure_noise, seed), count_passes, *run)


@benchmark(**FORMATS)
def differenced_rates(device, seeds=(0,), time=None, threads=2, every=1, processes=1):
    """Rates from central and forward differences. A pass picks the law, with no further term."""
    run = device, seeds, time, threads, every, processes
    yield from measure(lambda _: laboratory.differenced_rates, count_passes, *run)


@benchmark(expected_ratio=".2f", training_ratio=".2f", **FORMATS)
def expected_error(device, seeds=(0,), time=None, threads=2, every=1, processes=1):
    """`expected_error_` and the training error, each over the RMS error on fresh rows."""
    run = device, seeds, time, threads, every, processes
    yield from measure(lambda seed: partial(laboratory.expected_error, seed), ratio_quantiles, *run)
