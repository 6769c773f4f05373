"""Plots of a result: its convergence, or its front."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_LINES = 2000


def new_axes() -> Any:
    import matplotlib.pyplot as plt  # a web page's pictures need no window system

    return plt.subplots(layout="constrained")[1]


def spans_decades(values: Any) -> bool:
    """Whether a logarithmic axis suits the values."""
    positive = values[values > 0]
    return bool(len(positive) and values.min() >= 0 and positive.max() / 100 > positive.min())


def plot_convergence(history: Any, ax: Any) -> Any:
    ax = ax or new_axes()
    scores = history.fun.dropna()
    marker = "o" if len(scores) == 1 else None
    ax.step(history.evaluations, history.fun, where="post", marker=marker)
    if spans_decades(scores):
        ax.set_yscale("log")
    # On a linear axis, a run that converges early would show no detail.
    plateau = history.evaluations[scores.eq(scores.iloc[-1]).idxmax()] if len(scores) else np.inf
    if plateau < history.evaluations.max() / 10:
        ax.set_xscale("log")
    if not len(scores):
        _label_empty(ax)
    ax.set(xlabel="evaluations", ylabel="best score")
    ax.grid(alpha=0.3)
    return ax


def _label_empty(ax: Any) -> None:
    text = "No candidate was feasible with a finite score"
    ax.text(0.5, 0.5, text, ha="center", transform=ax.transAxes)


def plot_front(objectives: NDArray[np.float64], ax: Any) -> Any:
    """Points for two objectives, coloured by a third; for more, a line for each candidate."""
    ax = ax or new_axes()
    count, width = objectives.shape
    if not count:
        _label_empty(ax)
    elif width <= 3:
        colours = objectives[:, 2] if width == 3 else None
        points = ax.scatter(*objectives.T[:2], s=14 if count < _MAX_LINES else 2, c=colours)
        if width == 3:
            ax.figure.colorbar(points, ax=ax, label="f2")
        ax.set(xlabel="f0", ylabel="f1")
    else:
        fractions = (objectives - objectives.min(axis=0)) / np.ptp(objectives, axis=0).clip(1e-300)
        ax.plot(fractions[:: -(-count // _MAX_LINES)].T, color="C0", alpha=0.3, linewidth=0.8)
        ax.set_xticks(range(width), [f"f{k}" for k in range(width)])
        ax.set(ylabel="from the lowest to the highest on the front")
    ax.grid(alpha=0.3)
    return ax
