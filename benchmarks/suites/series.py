"""One step ahead from 8 lags, with the last quarter held out, beside linear autoregression."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import LinearRegression

import warpbreed as wb
from benchmarks.suite import benchmark

LAGS = 8


def rmse(predictions, values):
    return np.sqrt(np.mean((predictions - values) ** 2))


@benchmark(ratio=".2f")
def series(data, device, seeds=(0,), time=None):
    """RMSE on the last quarter."""
    for name, step in (("mackey_glass", 6), ("santa_fe_laser", 1)):
        values = pd.read_csv(data / f"series/{name}.csv").iloc[::step, 0].astype(float)
        known, windows = 3 * len(values) // 4, sliding_window_view(values, LAGS + 1)
        early, late = windows[: known - LAGS], windows[known - LAGS :]
        linear = LinearRegression().fit(early[:, :-1], early[:, -1]).predict(late[:, :-1])
        baseline = rmse(linear, late[:, -1])
        yield {"series": name, "autoregression_rmse": baseline}
        for seed in seeds:
            model = wb.SymbolicRegressor(lags=LAGS, max_time=time, random_state=seed, device=device)
            found = model.fit(values.iloc[:known], values.iloc[:known]).predict(values)[known:]
            error = rmse(found, late[:, -1])
            yield {
                "series": name,
                "seed": seed,
                "rmse": error,
                "ratio": error / baseline,
                "size": model.size_,
                "formula": model.formula_,
            }
