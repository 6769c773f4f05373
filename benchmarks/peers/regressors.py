"""warpbreed and its peers behind one interface, with like operators, time and size limits.

Ridge regression and boosted trees are baselines for accuracy, and have no such limits.
"""

import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import sympy
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import warpbreed as wb
from benchmarks.peers import psrn_process
from benchmarks.problems.laws import evaluate
from benchmarks.suite import require


class FitLimits(NamedTuple):
    """What each regressor is given besides the table."""

    seconds: float
    max_size: int
    seed: int
    device: str
    threads: int
    units: wb.Units | None = None


class FittedRegressor(NamedTuple):
    """The formula that a regressor picked."""

    predict: Callable
    formula: Callable | None  # returns it in SymPy; a baseline has none
    size: int
    claims_exact_fit: bool = False
    failure: str | None = None  # why a peer gave no formula; it then predicts NaN


def warpbreed(features, values, limits):
    model = wb.SymbolicRegressor(
        max_size=limits.max_size,
        max_time=limits.seconds,
        random_state=limits.seed,
        device=limits.device,
        n_jobs=limits.threads,
        units=limits.units,
    ).fit(features, values)
    return FittedRegressor(
        model.predict, model.sympy, model.size_, model.stopped_by_ == "exact fit"
    )


def _symbols(features, first):
    return {f"X{k}": sympy.Symbol(name) for k, name in enumerate(features, first)}


def operon(features, values, limits, pick="mean_squared_error"):
    """Operon, whose size counts a weighted variable as three nodes, as ours does."""
    from pyoperon.sklearn import SymbolicRegressor

    search = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,square,sqrt,exp,log,sin,cos,constant,variable",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=limits.max_size * 3 // 5,  # about half of its nodes are variables
        generations=10**9,
        max_evaluations=10**15,
        max_time=round(limits.seconds),
        n_threads=limits.threads,
        random_state=limits.seed,
    ).fit(np.array(features, np.float32, order="F"), np.array(values, np.float32))
    allowed = (each for each in search.pareto_front_ if each["complexity"] <= limits.max_size)
    best = min(allowed, key=lambda each: each[pick])
    return FittedRegressor(
        lambda rows: search.evaluate_model(best["tree"], np.array(rows, np.float32, order="F")),
        lambda: sympy.sympify(search.get_model_string(best["tree"], 12), _symbols(features, 1)),
        best["complexity"],
    )


_GPLEARN = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "sqrt": lambda a: sympy.sqrt(abs(a)),
    "log": lambda a: sympy.log(abs(a)),
    "sin": sympy.sin,
    "cos": sympy.cos,
}


def gplearn(features, values, limits):
    """gplearn limits neither time nor size, so it is stepped, and its best small program counts."""
    from gplearn.genetic import SymbolicRegressor

    search = SymbolicRegressor(
        function_set=tuple(_GPLEARN),
        metric="mse",
        warm_start=True,
        low_memory=True,
        random_state=limits.seed,
    )
    deadline, programs, generations = time.perf_counter() + limits.seconds, [], 0
    while time.perf_counter() < deadline:
        generations += 1
        search.set_params(generations=generations).fit(features.to_numpy(), values)
        programs += [each for each in search._programs[-1] if each.length_ <= limits.max_size]
        programs = [min(programs, key=lambda each: each.raw_fitness_)]
    (best,) = programs
    return FittedRegressor(
        lambda rows: best.execute(rows.to_numpy()),
        lambda: sympy.sympify(str(best), _GPLEARN | _symbols(features, 0)),
        best.length_,
    )


def psrn(features, values, limits):
    """PSRN, which has a size limit of its own, and stops at a mean squared error of 1e-10."""
    try:
        formula = psrn_process.find_formula(features, values, limits)
        evaluate(formula, features)  # it may hold a function that NumPy lacks
    except (psrn_process.Failure, ArithmeticError, NameError, TypeError, ValueError) as error:
        print(f"PSRN failed. {error}", file=sys.stderr)
        formula, failure = sympy.nan, str(error)
    else:
        failure = None
    size = sum(1 for _ in sympy.preorder_traversal(formula))
    return FittedRegressor(
        lambda rows: evaluate(formula, rows).real, lambda: formula, size, failure=failure
    )


def ridge(features, values, limits):
    """Ridge regression on standardized columns, with the penalty chosen by leave-one-out."""
    model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 4, 17))).fit(features, values)
    return FittedRegressor(model.predict, None, 4 * features.shape[1] + 1)


def boosted_trees(features, values, limits):
    """scikit-learn's gradient boosting with its defaults. The size is the nodes of all trees."""
    with threadpool_limits(limits.threads):
        model = HistGradientBoostingRegressor(random_state=limits.seed).fit(features, values)
    return FittedRegressor(model.predict, None, sum(len(t.nodes) for (t,) in model._predictors))


BASELINES = {"ridge": ridge, "boosted-trees": boosted_trees}
REGRESSORS = {"warpbreed": warpbreed, "pyoperon": operon, "gplearn": gplearn, "psrn": psrn}
REGRESSORS |= BASELINES


def regressor_label(name):
    """The name, with a peer's version. A peer that is missing skips the benchmark."""
    if name not in REGRESSORS:
        raise ValueError(f"Unknown regressor {name}. Use one of: {', '.join(REGRESSORS)}.")
    if name in BASELINES:
        return f"{name} of scikit-learn {require('scikit-learn')}"
    return name if name == "warpbreed" else f"{name} {require(name)}"


def timed_fit(name, features, values, limits):
    if name == "psrn":  # importing PyTorch and building the network are not part of a search
        psrn_process.start(limits.device)
    started = time.perf_counter()
    model = REGRESSORS[name](features, values, limits)
    return model, time.perf_counter() - started


def r2_score(values, predictions):
    """R², which is NaN if any prediction is."""
    return 1 - ((predictions - values) ** 2).mean() / values.var()


def map_in_processes(solve, problems, processes):
    """Yield `solve(*problem)` for each problem, in order."""
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(solve, *zip(*problems, strict=True))
