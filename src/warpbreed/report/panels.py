"""The plots of one front. Each draws on the axes that it is given, and holds no user's text."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from warpbreed.engine.stopping import Status
from warpbreed.optimize.plots import plot_convergence, spans_decades
from warpbreed.report.comparison import Comparison
from warpbreed.report.front_table import error_name
from warpbreed.symbolic.model import FrontEntry, TargetModel

_DATA, _PICK, _GUIDE = "#2563a8", "#d9620f", "#6b7280"
_MAX_LOG_ODDS = 10
_DRAWABLE = (1e-200, 1e200)  # Matplotlib's axes collapse or overflow near the ends of float64


class Panel(NamedTuple):
    """One plot: its title, its caption, and a function that draws it on Matplotlib axes."""

    title: str
    caption: str
    draw: Callable[[Any], None]


def panels_of(model: TargetModel, index: int | None, comparison: Comparison | None) -> list[Panel]:
    model.formula(index)  # checks the index
    shown = model.pick if index is None else int(index) % len(model.front)
    error, is_relative = error_name(model), model.loss == "relative"
    front = Panel(
        "Error against size",
        "Each point is a formula of the front.",
        partial(draw_front, model.front, model.pick, shown, error),
    )
    history = model.run.history or [model.run.status]
    search = Panel(
        "Convergence",
        "The search's best of any size, before its final polish.",
        partial(draw_convergence, history, error, model.is_least_squares),
    )
    if comparison is None:
        return [front, search]
    source = f"{comparison.source}."
    if model.is_classifier:
        caption = "What each threshold on the formula catches, and at what cost."
        log_odds = Panel("Log-odds by class", source, partial(draw_log_odds, comparison))
        return [log_odds, Panel("ROC curve", caption, partial(draw_roc, comparison)), front, search]
    fit = Panel("Predicted against observed", source, partial(draw_fit, comparison, is_relative))
    residuals = Panel(
        "Residuals",
        "A pattern here is something that the formula misses.",
        partial(draw_residuals, comparison, is_relative),
    )
    return [fit, residuals, front, search]


def draw_front(front: Sequence[FrontEntry], pick: int, shown: int, error: str, ax: Any) -> None:
    sizes = np.array([entry.size for entry in front])
    errors, unit = _in_drawable_units(np.array([entry.error for entry in front]))
    is_exact = errors == 0
    if spans_decades(errors):
        ax.set_yscale("log")
        errors[is_exact] = errors[~is_exact].min() / 100  # the axis has no zero
    ax.step(sizes, errors, "o-", where="post", color=_DATA, markersize=4, linewidth=1.2)
    ring = {"markersize": 11, "fillstyle": "none", "markeredgewidth": 2}
    ax.plot(sizes[pick], errors[pick], "o", color=_PICK, label=f"picked: index {pick}", **ring)
    if shown != pick:
        ax.plot(sizes[shown], errors[shown], "s", color="k", label=f"shown: index {shown}", **ring)
    for point in zip(sizes[is_exact], errors[is_exact], strict=True):
        _mark_exact(ax, *point)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.set_xlim(0, 1.05 * sizes.max() + 1)
    ax.margins(y=0.08)
    ax.legend(loc="best", borderpad=0.7, labelspacing=0.8)
    _style_axes(ax, "size", error + unit)


def draw_convergence(history: Sequence[Status], error: str, is_squared: bool, ax: Any) -> None:
    table = pd.DataFrame(history, columns=Status._fields)
    losses = table.loss.clip(lower=0).where(np.isfinite(table.loss))
    table["fun"] = losses ** (0.5 if is_squared else 1)
    if table.fun.isna().all():
        ax.text(0.5, 0.5, "No loss was finite", ha="center", transform=ax.transAxes)
    else:
        exact = table.index[table.fun == 0]
        if spans_decades(table.fun.dropna()):
            table.loc[exact, "fun"] = table.fun[table.fun > 0].min() / 100  # the axis has no zero
        plot_convergence(table, ax).lines[0].set_color(_DATA)
        if len(exact):
            _mark_exact(ax, table.evaluations.iloc[-1], table.fun[exact[-1]])
    _style_axes(ax, "formulas tried", error)


def _mark_exact(ax: Any, x: float, y: float) -> None:
    ax.annotate("exact", (x, y), (-10, 8), textcoords="offset points", ha="right", color=_GUIDE)


def draw_fit(comparison: Comparison, is_relative: bool, ax: Any) -> None:
    (observed, predicted), unit = _in_drawable_units(np.array(comparison[:2]))
    _scatter(ax, observed, predicted)
    both = np.concatenate([observed, predicted])
    for axis in ("x", "y"):
        _choose_scale(ax, axis, both, is_relative)
    if len(both):
        (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
        limits = min(left, bottom), max(right, top)
        ax.plot(limits, limits, color=_GUIDE, linewidth=1, zorder=0.9)
        ax.set(xlim=limits, ylim=limits)
    _style_axes(ax, f"observed{unit}", f"predicted{unit}")


def draw_residuals(comparison: Comparison, is_relative: bool, ax: Any) -> None:
    (observed, predicted), unit = _in_drawable_units(np.array(comparison[:2]))
    residuals, label = observed - predicted, "observed \N{MINUS SIGN} predicted"
    if is_relative:
        with np.errstate(all="ignore"):
            residuals, label = residuals / observed, f"({label}) / observed"
        residuals[~(np.abs(residuals) < _DRAWABLE[1])] = np.nan
        if np.nan_to_num(np.abs(residuals)).max(initial=0) > 1e-4:
            ax.yaxis.set_major_formatter(PercentFormatter(1))
    _scatter(ax, predicted, residuals)
    _choose_scale(ax, "x", predicted, is_relative)
    ax.axhline(0, color=_GUIDE, linewidth=1, zorder=0.9)
    reach = max(map(abs, ax.get_ylim()))
    ax.set_ylim(-reach, reach)
    _style_axes(ax, f"predicted{unit}", label if is_relative else label + unit)


def draw_log_odds(comparison: Comparison, ax: Any) -> None:
    is_in = comparison.observed == 1
    logits = comparison.predicted.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    edges = np.linspace(-_MAX_LOG_ODDS, _MAX_LOG_ODDS, 41)
    for rows, name, color in ((~is_in, "other rows", _DATA), (is_in, "this class", _PICK)):
        ax.hist(logits[rows], edges, color=color, alpha=0.65, label=name)
    ax.axvline(0, color=_GUIDE, linewidth=1)
    ax.legend(loc="best")
    _style_axes(ax, f"log-odds, cut off at ±{_MAX_LOG_ODDS}", "rows")


def draw_roc(comparison: Comparison, ax: Any) -> None:
    ax.plot([0, 1], [0, 1], color=_GUIDE, linewidth=1)
    if len(np.unique(comparison.observed)) == 2:
        ax.plot(*roc_curve(comparison.observed, comparison.predicted)[:2], color=_DATA)
    _style_axes(ax, "share of other rows above it", "share of this class above it")


def _in_drawable_units(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], str]:
    """Rescale extreme values. Return the values, and a suffix for their axis label."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    if largest == 0 or _DRAWABLE[0] < largest < _DRAWABLE[1]:
        return values, ""
    exponent = max(int(np.log10(largest)), -300)
    return values / 10.0**exponent, f" (in 1e{exponent})"


def _scatter(ax: Any, x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
    crowding = min(1.0, len(x) / 1000)
    style = {"markersize": 5.5 - 2.5 * crowding, "alpha": 0.85 - 0.45 * crowding}
    ax.plot(x, y, "o", color=_DATA, markeredgewidth=0, **style)


def _choose_scale(ax: Any, axis: str, values: NDArray[np.float64], is_relative: bool) -> None:
    """Use a logarithmic axis if errors are relative, or most points would otherwise be near 0."""
    sizes = np.abs(values)
    if not spans_decades(sizes) or not (is_relative or np.median(sizes) < sizes.max() / 100):
        return
    if values.min() > 0:
        getattr(ax, f"set_{axis}scale")("log")
    elif is_relative:
        linear_to = 10 ** np.floor(np.log10(sizes[sizes > 0].min()) - 1)
        getattr(ax, f"set_{axis}scale")("symlog", linthresh=linear_to)
        getattr(ax, f"{axis}axis").get_major_locator().set_params(numticks=7)


def _style_axes(ax: Any, x_label: str, y_label: str) -> None:
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.grid(True, alpha=0.25, linewidth=0.6)
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        if hasattr(formatter := axis.get_major_formatter(), "set_powerlimits"):
            formatter.set_powerlimits((-3, 5))
            formatter.set_useMathText(True)
