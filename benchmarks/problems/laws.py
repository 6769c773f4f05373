"""Tables with a known law: Feynman's equations, Strogatz's systems, and the sets of `laws/`."""

import functools
import json
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from scipy.special import digamma

import warpbreed as wb

ROWS, SRSD_ROWS = 1000, 8000
_WIDENING = 0.3  # of each range, upwards, for the fresh rows
_MAX_DRAWS = 1000


class Law(NamedTuple):
    """A known formula, and a table that was computed from it."""

    name: str
    truth: sympy.Expr
    features: pd.DataFrame
    values: np.ndarray
    fresh: tuple[pd.DataFrame, np.ndarray] | None = None  # rows that only judge a formula


def _parsed(text, names):
    return sympy.sympify(text, {name: sympy.Symbol(name) for name in names})


def feynman(folder, seed):
    for equation in pd.read_csv(folder / "feynman/equations.csv", dtype=str).itertuples():
        names, rng = (
            equation.variables.split(),
            np.random.default_rng([seed, zlib.crc32(equation.name.encode())]),
        )
        low, high = (np.array(bounds.split(), float) for bounds in (equation.lows, equation.highs))
        features = pd.DataFrame(rng.uniform(low, high, (ROWS, len(names))), columns=names)
        truth = _parsed(equation.formula, names)
        yield Law(
            equation.name, truth, features, sympy.lambdify(names, truth)(*features.to_numpy().T)
        )


def feynman_units(folder, law):
    """The target's unit is the way that the law scales with each base unit."""
    table = pd.read_csv(folder / "feynman/units.csv", index_col="variable", keep_default_na=False)
    powers = table.loc[list(law.features), ["m", "s", "kg", "T", "V"]].astype(float)
    compute, rows = sympy.lambdify(list(law.features), law.truth), law.features.to_numpy()
    scaling = [
        np.log2(compute(*(rows * 2 ** powers[base].to_numpy()).T) / law.values) for base in powers
    ]
    assert np.ptp(scaling, axis=1).max() < 1e-6, f"{law.name} does not agree with its units"

    def unit(exponents):
        bases = zip(("m", "s", "kg", "K", "V"), np.round(exponents, 3), strict=True)
        return "*".join(f"{base}**({power:g})" for base, power in bases if power)

    columns = {name: unit(row.to_numpy()) for name, row in powers.iterrows()}
    return wb.Units(columns, unit(np.median(scaling, axis=1)))


def strogatz(folder, seed):
    for system in pd.read_csv(folder / "strogatz/index.csv").itertuples():
        table, names = pd.read_csv(folder / "strogatz" / system.file), system.variables.split()
        yield Law(
            system.name, _parsed(system.formula, names), table[names], table.target.to_numpy()
        )


def evaluate(formula, features):
    harmonic = {"harmonic": lambda n: digamma(n + 1) + np.euler_gamma}
    function = sympy.lambdify(list(features), formula, [harmonic, "numpy"])
    with np.errstate(all="ignore"):
        return function(*features.to_numpy().T) + np.zeros(len(features))


def _table(truth, names, draw, rows):
    """Draw until there are enough rows whose target is finite in float32."""
    parts = []
    while sum(map(len, parts)) < rows and len(parts) < _MAX_DRAWS:
        drawn = pd.DataFrame(draw(max(rows, ROWS)), columns=names)
        parts.append(drawn[np.abs(evaluate(truth, drawn)) <= np.finfo(np.float32).max])
    features = pd.concat(parts, ignore_index=True)[:rows]
    return features, evaluate(truth, features)


def _each_law(path, seed):
    for law in pd.read_csv(path, dtype=str).itertuples():
        names = law.variables.split()
        rng = np.random.default_rng([seed, zlib.crc32(law.name.encode())])
        yield law, names, _parsed(law.formula, names), rng


def _uniform(rng, low, high, rows):
    return rng.uniform(low, high, (rows, len(low)))


def with_ranges(name, folder, seed):
    for law, names, truth, rng in _each_law(folder / f"laws/{name}.csv", seed):
        low, high = (np.array(bounds.split(), float) for bounds in (law.lows, law.highs))
        seen, wider = (
            functools.partial(_uniform, rng, low, top)
            for top in (high, high + _WIDENING * (high - low))
        )
        table = _table(truth, names, seen, int(law.rows))
        yield Law(law.name, truth, *table, _table(truth, names, wider, ROWS))


def _srsd_columns(rng, columns, rows):
    def column(kind, low, high, signs):
        if kind == "log":
            sizes = np.exp(rng.uniform(np.log(low), np.log(high), rows))
        else:
            sizes = (
                rng.uniform(low, high, rows)
                if kind == "uniform"
                else rng.integers(low, high + 1, rows)
            )
        return sizes * (rng.choice([-1.0, 1.0], rows) if signs == "both" else 1.0)

    return np.column_stack([column(**each) for each in columns])


def srsd(folder, seed):
    for law, names, truth, rng in _each_law(folder / "laws/srsd.csv", seed):
        draw = functools.partial(_srsd_columns, rng, json.loads(law.sampling))
        table = _table(truth, names, draw, SRSD_ROWS)
        yield Law(law.name, truth, *table, _table(truth, names, draw, ROWS))


# These are judged by their values on the fresh rows, and the others by SRBench's rule.
JUDGED_BY_VALUES = ("sums", "livermore2", "classic")
SETS = {"feynman": feynman, "strogatz": strogatz, "srsd": srsd}
SETS |= {name: functools.partial(with_ranges, name) for name in JUDGED_BY_VALUES}
