"""Tables with a known law: the Feynman equations and the Strogatz systems."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy

import warpbreed as wb

ROWS = 1000


class Law(NamedTuple):
    """A known formula, and a table that was computed from it."""

    name: str
    truth: sympy.Expr
    features: pd.DataFrame
    values: np.ndarray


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


SETS = {"feynman": feynman, "strogatz": strogatz}
