"""Short, noisy tables of the kinds that laboratories make, each with a judge of the picked formula.

Every public function here yields `JudgedTable`s. `table.judge(model)` takes a regressor that was
fitted to `table.X` and `table.y`, and returns a flat dict.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from benchmarks.peers.regressors import r2_score
from benchmarks.problems.equivalence import has_same_form

# A law, and the range of each of its columns a, b, c and d. A column may play no part.
LAWS = [
    ("2.3*a**2 + 1.4", [(-3, 3)]),
    ("48*exp(-0.37*a)", [(0, 8)]),
    ("7.6*a/(2.4 + a)", [(0.2, 15)]),
    ("3.2*a*b + 5.7", [(1, 5), (1, 5)]),
    ("8.31*a*b/c", [(1, 3), (250, 400), (10, 30)]),
    ("1.7*a - 0.62*b + 12.5", [(0, 10), (0, 20), (0, 1), (-1, 1)]),
    ("2.01*sqrt(a)", [(0.1, 4)]),
    ("4.4*a/b**2", [(1, 9), (1, 3), (0, 5)]),
    ("2.6*sin(1.3*a) + 6.2", [(0, 12)]),
    ("0.54*a*b**2 + 9.81*c*d", [(1, 4), (1, 6), (1, 3), (0.5, 2)]),
]
# Functions that no short formula gives, with their number of columns, which lie in [0, 1].
NO_SHORT_LAW = {
    "polyline": (lambda a: np.interp(a, np.linspace(0, 1, 8), [0, 3, 2, 6, 7, 4, 5, 9]), 1),
    "Friedman 1": (
        lambda a, b, c, d, e: 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e,
        5,
    ),
    "weak effects": (lambda *columns: sum(x / (k + 1) for k, x in enumerate(columns)), 8),
    "no effect": (lambda a, *_: 0 * a, 3),
}
# The rates of the states a and b, the start, and the duration. The first rate is the target.
SYSTEMS = {
    "Lotka-Volterra": (["a*(1.2 - 0.6*b)", "b*(0.4*a - 0.8)"], [3, 1], 12),
    "logistic growth": (["0.9*a*(1 - a/7.5)"], [0.2], 10),
    "pendulum": (["-2.4*sin(b) - 0.3*a", "a"], [0, 2.6], 12),
    "van der Pol": (["1.3*a*(1 - b**2) - b", "a"], [0, 0.5], 16),
    "epidemic": (["1.6*a*b - 0.45*a", "-1.6*a*b"], [0.01, 0.99], 16),
}
WILD_KINDS = "decimal point", "sign", "9999", "zero", "swapped digits", "spike"


class JudgedTable(NamedTuple):
    """A table to fit, and a function that says how good the fitted regressor is."""

    name: str
    X: pd.DataFrame
    y: np.ndarray
    judge: Callable


def _rms(errors):
    return float(np.nan_to_num(np.sqrt(np.mean(np.square(errors))), nan=np.inf))


def _draw(ranges, rows, rng):
    lows, highs = np.transpose(ranges)
    return pd.DataFrame(
        rng.uniform(lows, highs, (rows, len(ranges))), columns=list("abcdefgh"[: len(ranges)])
    )


def _law_values(law, X):
    return sympy.lambdify(list(X), sympy.sympify(law))(*X.to_numpy().T)


def _curve(curve, seed):
    pairs = (pair.split("=") for pair in curve.constants.split())
    constants = {name: float(value) for name, value in pairs}
    symbols = {name: sympy.Symbol(name) for name in ["x", *constants]}
    law = sympy.lambdify(list(symbols.values()), sympy.sympify(curve.formula, symbols))
    forth, back = (np.log, np.exp) if curve.spacing == "log" else (float, np.asarray)

    def grid(start, end, points):
        low, high = forth(curve.low), forth(curve.high)
        return back(low + (high - low) * np.linspace(start, end, points))

    def truth(x):
        return law(x, *constants.values())

    def noise(x):
        return curve.noise + curve.relative_noise * np.abs(truth(x))

    def errors(predict):
        grids = grid(0, 1, 2000), grid(1, 1.25, 500)
        return [_rms((predict(points) - truth(points)) / noise(points)) for points in grids]

    x = grid(0, 1, curve.points).repeat(curve.repeats)
    y = truth(x) + noise(x) * np.random.default_rng(seed).normal(size=len(x))

    def judge(model):
        oracle = curve_fit(law, x, y, list(constants.values()), noise(x), maxfev=10**5)[0]
        inside, beyond = errors(lambda points: model.predict(pd.DataFrame({"x": points})))
        best, best_beyond = errors(lambda points: law(points, *oracle))
        good = inside <= 2 * max(best, np.sqrt(len(constants) / len(x)))
        holds = good and beyond <= 3 * max(best_beyond, 1)
        verdict = "holds" if holds else "good" if good else "bad" if inside > 2 else "fair"
        return {"verdict": verdict, "inside": inside, "beyond": beyond}

    return JudgedTable(curve.name, pd.DataFrame({"x": x}), y, judge)


def curves(data, seed):
    """The textbook curves of the data folder, judged against a fit of the true form."""
    return (_curve(each, seed) for each in pd.read_csv(data / "curves/curves.csv").itertuples())


def other_curves(seed):
    """More textbook curves, mostly of other forms, which the defaults were not tuned on."""
    path = Path(__file__).with_name("curves.csv")
    return (_curve(each, seed) for each in pd.read_csv(path).itertuples())


def _judge_nist(name, X, y, certified, model):
    ratio = len(y) * _rms(model.predict(X) - y) ** 2 / certified
    has_wave = model.sympy().has(sympy.sin, sympy.cos)
    passes = bool(ratio <= 2 and (name == "ENSO" or not has_wave))
    return {"passes": passes, "residual_ratio": ratio, "has_wave": has_wave}


def nist(data):
    """NIST's nonlinear regressions, judged against their certified residual sums."""
    for path in sorted((data / "nist").glob("*.dat")):
        certified = float(re.search(r"Residual Sum of Squares:\s*(\S+)", path.read_text())[1])
        y, x = np.loadtxt(path, skiprows=60).T
        X = pd.DataFrame({"x": x})
        yield JudgedTable(path.stem, X, y, partial(_judge_nist, path.stem, X, y, certified))


def _judge_fold(X, y, total, linear, model):
    ours, theirs = model.predict(X), linear.predict(X)
    scores = {"r2": r2_score(y, ours), "linear_r2": r2_score(y, theirs)}
    # The folds' shares add up to the fraction of the variance that all their predictions leave.
    shares = {"unexplained": ours, "linear_unexplained": theirs}
    return scores | {key: np.square(each - y).sum() / total for key, each in shares.items()}


def airquality(data, seed):
    """Five shuffled folds of the complete rows of the ozone table, beside a linear fit."""
    table = pd.read_csv(data / "lab/airquality.csv", index_col=0).dropna().astype(float)
    X, y = table.drop(columns="Ozone"), table.Ozone.to_numpy()
    for fold, (train, test) in enumerate(KFold(5, shuffle=True, random_state=seed).split(X)):
        linear = LinearRegression().fit(X.iloc[train], y[train])
        judge = partial(_judge_fold, X.iloc[test], y[test], len(y) * y.var(), linear)
        yield JudgedTable(f"fold {fold}", X.iloc[train], y[train], judge)


def _mistyped(value, kind, sigma, rng):
    if kind == "decimal point":
        return value * rng.choice([0.1, 10])
    if kind == "swapped digits":
        digits = f"{abs(value):.4e}"
        return np.sign(value) * float(f"{digits[2]}.{digits[0]}{digits[3:]}")
    if kind == "spike":
        return value + rng.choice([-1, 1]) * rng.uniform(10, 30) * sigma
    return {"sign": -value, "9999": 9999.0, "zero": 0.0}[kind]


def _judge_wild_rows(law, X, wild, model):
    named = set(np.asarray(getattr(model, "wild_rows_", ())).tolist())
    has_law = has_same_form(model.sympy(), sympy.sympify(law), X)
    return {
        "passes": has_law and named == wild,
        "has_law": has_law,
        "wild": len(wild),
        "missed": len(wild - named),
        "falsely_named": len(named - wild),
    }


def wild_rows(seed):
    """Twenty tables in which 1% to 3% of the targets are wrong, each by 8 sigma or more."""
    for number in range(20):
        rng = np.random.default_rng([seed, number])
        law, ranges = LAWS[number % len(LAWS)]
        rows = (40, 100, 60, 200, 500, 80, 150)[number % 7]
        X = _draw(ranges, rows, rng)
        truth = _law_values(law, X)
        sizes = np.abs(truth) if number % 3 == 2 else np.full(rows, truth.std())
        sigma = rng.uniform(0.01, 0.04) * sizes
        y = truth + sigma * rng.normal(size=rows)
        kind = (*WILD_KINDS, "mixed")[(number + number // 7) % 7]
        count, wild = rng.integers(-(-rows // 100), 3 * rows // 100, endpoint=True), set()
        for row in rng.permutation(rows).tolist():
            slip = rng.choice(WILD_KINDS) if kind == "mixed" else kind
            value = _mistyped(y[row], slip, sigma[row], rng)
            if len(wild) < count and abs(value - truth[row]) >= 8 * sigma[row]:
                y[row] = value
                wild.add(row)
        yield JudgedTable(f"{law}, {kind}", X, y, partial(_judge_wild_rows, law, X, wild))


def _judge_noise(model):
    return {"passes": not model.sympy().free_symbols}


def pure_noise(seed):
    """A hundred tables whose target has nothing to do with their columns."""
    for number in range(100):
        rng = np.random.default_rng([seed, number])
        rows, columns = round(8 * 25 ** (number / 99)), rng.integers(1, 6)
        X = _draw([(0, 10)] * columns, rows, rng)
        if rng.random() < 0.3:
            X["a"] = np.arange(1.0, rows + 1)
        kind = rng.choice(["normal", "uniform", "skewed"], p=[0.7, 0.15, 0.15])
        noise = {
            "normal": rng.normal(size=rows),
            "uniform": rng.uniform(-1, 1, rows) * 3**0.5,
            "skewed": (rng.gamma(2, size=rows) - 2) / 2**0.5,
        }[kind]
        mean = rng.choice([0, 0, 5, 100])
        y = (mean + noise) * 10 ** rng.uniform(-2, 2)
        yield JudgedTable(f"{number}: {kind}, mean {mean}, width {columns}", X, y, _judge_noise)


def _judge_law(law, X, model):
    return {"passes": has_same_form(model.sympy(), sympy.sympify(law), X)}


def _trajectory(rates, start, times):
    names = list("ab"[: len(rates)])
    slopes = sympy.lambdify(names, sympy.sympify(rates))
    path = solve_ivp(
        lambda _, state: slopes(*state),
        times[[0, -1]],
        start,
        "DOP853",
        times,
        rtol=1e-12,
        atol=1e-12,
    )
    return pd.DataFrame(path.y.T, columns=names)


def differenced_rates():
    """Rates from finite differences of exact trajectories, whose only error is not random."""
    schemes = [("central", 0.02), ("central", 0.1), ("forward", 0.005), ("forward", 0.02)]
    for name, (rates, start, duration) in SYSTEMS.items():
        for scheme, step in schemes:
            X = _trajectory(rates, start, np.arange(0, duration, step))
            if scheme == "central":
                y = np.gradient(X.a, step, edge_order=2)
            else:
                X, y = X[:-1], np.diff(X.a) / step
            yield JudgedTable(f"{name}, {scheme} {step}", X, y, partial(_judge_law, rates[0], X))


def _judge_error(X, y, fresh_X, fresh_y, model):
    fresh = _rms(model.predict(fresh_X) - fresh_y)
    return {
        "expected_ratio": getattr(model, "expected_error_", np.nan) / fresh,
        "training_ratio": _rms(model.predict(X) - y) / fresh,
    }


def expected_error(seed):
    """Noisy tables, with and without a short law, and 4,000 fresh rows for each."""
    sources = {law: (partial(_law_values, law), ranges) for law, ranges in LAWS[1:5]}
    for name, (function, columns) in NO_SHORT_LAW.items():
        sources[name] = (lambda X, f=function: f(*X.to_numpy().T), [(0, 1)] * columns)
    for number, (name, (function, ranges)) in enumerate(sources.items()):
        for rows in (15, 50, 200):
            rng = np.random.default_rng([seed, number, rows])
            X = _draw(ranges, rows + 4000, rng)
            truth = function(X)
            y = truth + (rng.uniform(0.1, 0.3) * truth.std() or 1) * rng.normal(size=len(X))
            judge = partial(_judge_error, X[:rows], y[:rows], X[rows:], y[rows:])
            yield JudgedTable(name, X[:rows], y[:rows], judge)
