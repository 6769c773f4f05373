"""Classifiers with default settings, beside scikit-learn's."""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import warpbreed as wb
from benchmarks.suite import benchmark
from warpbreed.devices.selection import choose_device

TABLES = "iris", "breast_cancer_wisconsin", "banknote", "wheat_seeds", "wine"


def read(data, name):
    if name == "wine":
        return load_wine(return_X_y=True, as_frame=True)
    table = pd.read_csv(next((data / "classification").glob(f"{name}.csv*")))
    return table.drop(columns="label"), table.label


def cross_validated(X, y, device, seed, time):
    """Return each classifier's accuracy over 5 folds, and our fitted models."""
    models = {
        "warpbreed": wb.SymbolicClassifier(max_time=time, random_state=seed, device=device),
        "logistic_regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "random_forest": RandomForestClassifier(random_state=seed),
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    results = {
        name: cross_validate(model, X, y, cv=folds, return_estimator=True)
        for name, model in models.items()
    }
    accuracies = {name: each["test_score"].mean() for name, each in results.items()}
    return accuracies, results["warpbreed"]["estimator"]


@benchmark(warpbreed=".1%", logistic_regression=".1%", random_forest=".1%")
def tables(data, device, seed=0, time=2, tables=TABLES):
    """Accuracy over 5 folds."""
    for name in tables:
        accuracies, models = cross_validated(*read(data, name), device, seed, time)
        yield dict(table=name, **accuracies, max_nodes=max(np.max(model.size_) for model in models))


@benchmark(accuracy=".1%", mean_accuracy=".1%")
def golub(data, device, seeds=(0,), time=2):
    """Accuracy over 5 folds on 7,129 genes, and how many of them each formula uses."""
    X, y = read(data, "golub_leukaemia")
    runs = [cross_validated(X, y, device, seed, time) for seed in seeds]
    genes = [len(model.sympy().free_symbols) for _, models in runs for model in models]
    for name in runs[0][0]:
        scores = [accuracies[name] for accuracies, _ in runs]
        used = f"{min(genes)} to {max(genes)}" if name == "warpbreed" else "All"
        yield {
            "classifier": name,
            "genes": used,
            "accuracy": scores,
            "mean_accuracy": statistics.mean(scores),
        }
    yield {"genes_in_each_fold": genes}


@benchmark()
def spirals(data, device, seed=0, time=30):
    """The points of the two spirals that a formula gets right."""
    X, y = read(data, "two_spirals")
    model = wb.SymbolicClassifier(max_time=time, random_state=seed, device=device).fit(X, y)
    yield {"right": np.sum(model.predict(X) == y), "points": len(y), "formula": model.formula_}


@benchmark(seconds=".0f", host_gb=".1f", gpu_gb=".1f")
def langdon(device, seed=0, time=None, population=5_242_880, columns=1_013_888):
    """A rule of three columns, planted in a table of the shape of Langdon's cancer data."""
    import resource  # not on Windows

    rng = np.random.default_rng(seed)
    table, planted = rng.standard_normal((251, columns)), rng.choice(columns, 3, False)
    a, b, c = np.exp(table, out=table)[:, planted].T
    with choose_device(device) as opened, ThreadPoolExecutor() as pool:
        free, started = [opened.free_memory()], perf_counter()
        model = wb.SymbolicClassifier(
            max_time=time, random_state=seed, device=device, population=population
        )
        fitting = pool.submit(model.fit, table, 1.54 * a / b - 2.94 * b / c < 0)
        while wait([fitting], 0.02).not_done:
            free.append(opened.free_memory())
        model, seconds = fitting.result(), perf_counter() - started
        gpu_bytes = free[0] - min(free) if opened.name != "cpu" else 0
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    yield {
        "planted": [f"x{number}" for number in planted],
        "is_found": set(map(str, model.sympy().free_symbols)) == {f"x{n}" for n in planted},
        "seconds": seconds,
        "host_gb": peak * (1 if sys.platform == "darwin" else 1024) / 1e9,
        "gpu_gb": gpu_bytes / 1e9,
        "formula": model.formula_,
    }
    yield from pd.DataFrame(model.usage_.head(5)).reset_index(names="column").to_dict("records")
