"""Whether the known law is picked for small measured tables, and a constant for pure noise."""

import numpy as np
import pandas as pd
import sympy

import warpbreed as wb
from benchmarks import ROOT
from benchmarks.peers.regressors import map_in_processes
from benchmarks.suite import benchmark

ORBITS, G = ROOT / "examples/orbits.csv", 6.6743e-11
MEASURED = {"kepler": "a**1.5", "hubble": "D", "tully_fisher": "log(DV)"}


def tables(folder, seed):
    """Yield a name, a table, and the law but for its constants."""
    rng = np.random.default_rng(seed)
    for name, law in MEASURED.items():
        yield name, pd.read_csv(folder / f"first_principles/{name}.csv"), law
    orbits = pd.read_csv(ORBITS)[["orbit_size", "central_mass", "period"]]
    yield "orbits", orbits, "orbit_size**1.5/central_mass**0.5"
    bodies = pd.DataFrame(
        10 ** rng.uniform([22, 20, 7], [30, 27, 12], (200, 3)), columns=["M", "m", "r"]
    )
    yield (
        "gravity, 1% errors",
        bodies.assign(F=G * bodies.eval("M*m/r**2") * rng.normal(1, 0.01, 200)),
        "M*m/r**2",
    )
    yield "pure noise", pd.DataFrame(rng.normal(size=(200, 6))).add_prefix("x"), "1"


def has_form(formula, law):
    """Whether the formula is a multiple of the law. Only a logarithm may have a constant added."""
    positive = {name: sympy.Symbol(name.name, positive=True) for name in law.free_symbols}
    formula, law = (
        sympy.nsimplify(each.xreplace(positive), rational=True) for each in (formula, law)
    )
    if law.has(sympy.log):
        formula = sympy.expand_log(formula).expand().as_independent(*positive.values())[1]
    return (formula != 0 or law == 1) and not (formula / law).free_symbols


def solve(name, table, law, settings):
    model = wb.SymbolicRegressor(**settings).fit(table.iloc[:, :-1], table.iloc[:, -1])
    law = sympy.sympify(law, {column: sympy.Symbol(column) for column in table})
    matches = [index for index in model.front_.index if has_form(model.sympy(index), law)]
    verdict = "picked" if model.index_ in matches else "on the front" if matches else "missed"
    return {"table": name, "rows": len(table), "law": verdict, "formula": model.formula_}


@benchmark()
def small_tables(data, device, seed=0, time=10, threads=2, processes=1):
    """`processes` tables are fitted at once, and share the GPU."""
    settings = {"random_state": seed, "max_time": time, "device": device, "n_jobs": threads}
    yield from map_in_processes(
        solve, [(*each, settings) for each in tables(data, seed)], processes
    )
