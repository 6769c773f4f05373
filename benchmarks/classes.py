"""Classifiers with default settings, beside scikit-learn's.

python benchmarks/classes.py DATA {tables,spirals,golub,langdon} --device cuda
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import warpbreed as wb
from common import row
from warpbreed.devices.selection import choose_device


def read(options, name):
    table = pd.read_csv(next((options.data / "classification").glob(f"{name}.csv*")))
    return table.drop(columns="label"), table.label


def ours(options, seconds, seed, **settings):
    seconds = options.time or seconds
    return wb.SymbolicClassifier(
        max_time=seconds, random_state=seed, device=options.device, **settings
    )


def compared(options, name, seed):
    """The three accuracies, and our fitted models."""
    models = (
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        RandomForestClassifier(random_state=seed),
        ours(options, 2, seed),
    )
    X, y = read(options, name)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    results = [cross_validate(model, X, y, cv=folds, return_estimator=True) for model in models]
    return [f"{each['test_score'].mean():.1%}" for each in results], results[-1]["estimator"]


def tables(options, seed):
    for name in options.tables:
        scores, models = compared(options, name, seed)
        row(name, seed, *scores, f"at most {max(np.max(model.size_) for model in models)} nodes")


def golub(options, seed):
    scores, models = compared(options, "golub_leukaemia", seed)
    row("golub", seed, *scores, "genes", [len(model.sympy().free_symbols) for model in models])


def spirals(options, seed):
    X, y = read(options, "two_spirals")
    model = ours(options, 30, seed).fit(X, y)
    row("spirals", seed, f"{np.sum(model.predict(X) == y)} of {len(y)}", model.formula_)


def langdon(options, seed):
    rng = np.random.default_rng(seed)
    table, planted = rng.standard_normal((251, 1_013_888)), rng.choice(1_013_888, 3, False)
    a, b, c = np.exp(table, out=table)[:, planted].T
    with choose_device(options.device) as device, ThreadPoolExecutor() as pool:
        free, started = [device.free_memory()], time.perf_counter()
        model = ours(options, None, seed, population=options.population)
        fitting = pool.submit(model.fit, table, 1.54 * a / b - 2.94 * b / c < 0)
        while wait([fitting], 0.02).not_done:
            free.append(device.free_memory())
        model, seconds = fitting.result(), time.perf_counter() - started
        held = f"{(free[0] - min(free)) / 1e9:.1f}" if device.name != "cpu" else 0
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    is_found = set(map(str, model.sympy().free_symbols)) == {f"x{number}" for number in planted}
    memory = f"{peak / 1e9:.1f} GB on the host, {held} on the GPU"
    row("langdon", seed, planted, is_found, f"{seconds:.0f} s", memory, model.formula_)
    print(model.usage_.head(5))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, spirals, golub, langdon)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--time", type=float)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--population", type=int, default=5_242_880, help="for langdon")
    usual = ["iris", "breast_cancer_wisconsin", "banknote", "wheat_seeds"]
    parser.add_argument("--tables", nargs="+", default=usual)
    options = parser.parse_args()
    if options.part in ("tables", "golub"):
        row("table", "seed", "logistic regression", "random forest", "warpbreed")
    for seed in options.seeds:
        parts[options.part](options, seed)
