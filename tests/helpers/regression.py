"""Small tables, and an estimator that fits them quickly."""

import numpy as np
import pandas as pd

import warpbreed as wb

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 3, (300, 3)), columns=["mass", "speed", "height"])
ENERGY = 0.5 * X.mass * X.speed**2 + 7
ROUGH = np.sin(X.mass * X.speed) * X.height + np.log(X.speed) + rng.normal(0, 0.05, 300)


def regressor(device="cpu", **settings):
    defaults = {"population": 8192, "max_generations": 15, "random_state": 0}
    return wb.SymbolicRegressor(device=device, **defaults | settings)
