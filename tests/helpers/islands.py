"""Problems for runs on islands."""

import numpy as np
import pandas as pd

import warpbreed as wb

SPACE = wb.Reals(-5, 5, size=4)
X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (120, 3)), columns=list("abc"))
ROUGH = X.a * np.sin(3 * X.b) + np.tanh(X.c * X.a - 4) + abs(X.b - X.c)  # too hard to settle soon


def regressor(device, **settings):
    return wb.SymbolicRegressor(population=512, random_state=0, device=device, **settings)
