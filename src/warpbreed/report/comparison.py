"""Observed values beside a formula's predictions of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from warpbreed.errors import InputError
from warpbreed.expressions.formula import columns_of, evaluate_columns
from warpbreed.formats.columns.features import Feature, feature_values
from warpbreed.symbolic.model import TargetModel
from warpbreed.text import counted

_MAX_POINTS = 2000


class Comparison(NamedTuple):
    """The observed and predicted values of the rows that are plotted."""

    observed: NDArray[np.float64]  # both are finite
    predicted: NDArray[np.float64]
    is_wild: NDArray[np.bool_]
    sigma: NDArray[np.float64] | None  # the error bars
    feature: tuple[Feature, NDArray[np.float64]] | None  # a curve's one input, and its values
    source: str = ""  # which rows these are, in words


def compare(
    model: TargetModel,
    index: int | None,
    frame: pd.DataFrame | None = None,
    y: ArrayLike | None = None,
) -> Comparison | None:
    """Predict the given rows, or else the training rows. None for a model without rows."""
    if (frame is None) != (y is None):
        raise InputError("Give both X and y to draw those rows, or neither for the training rows.")
    number = curve_feature(model, index)
    if frame is not None:
        observed, predicted = _target(y, len(frame)), model.predict(frame, index).values
        feature = None
        if number is not None:
            x = feature_values(frame, model.inputs.features, [number])[:, 0]
            feature = model.inputs.features[number], x
        whole = Comparison(observed, predicted, _wild_among(model, frame, observed), None, feature)
        return _drawable(whole, len(frame), "given")
    if model.plot_sample is None:
        return None
    columns, observed, is_wild, sigma = model.plot_sample
    with np.errstate(all="ignore"):
        predicted = evaluate_columns(model.formula(index), columns.__getitem__)
    whole = Comparison(
        observed,
        np.broadcast_to(predicted, observed.shape),
        np.zeros(len(observed), bool) if is_wild is None else is_wild,
        sigma,
        (model.inputs.features[number], columns[number]) if number in columns else None,
    )
    return _drawable(whole, model.rows, "training")


def curve_feature(model: TargetModel, index: int | None) -> int | None:
    """The one numeric feature that the formula uses, or else that the table has."""
    features = model.inputs.features
    used = columns_of(model.formula(index)) or range(len(features))
    return used[0] if len(used) == 1 and features[used[0]].level is None else None


def _target(y: object, rows: int) -> NDArray[np.float64]:
    try:
        values = np.asarray(y, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers ({error}).") from None
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"y has the shape {values.shape}. Give one value for each of X's {rows:,} rows."
        )
    return values.ravel()


def _wild_among(
    model: TargetModel, frame: pd.DataFrame, observed: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Recognize the wild rows, if the given rows are the training rows, in whatever order.

    They are, if the pick has its training score without the furthest rows, and only without them.
    """
    is_wild, noise = np.zeros(len(observed), bool), model.assessment and model.assessment.noise
    if not model.wild_rows or model.is_classifier or not _has_columns(model, frame):
        return is_wild
    predicted = model.predict(frame).values
    rows = np.flatnonzero(np.isfinite(observed) & np.isfinite(predicted))
    if not len(model.wild_rows) < len(rows) == model.rows:
        return is_wild
    with np.errstate(all="ignore"):
        residuals = observed - predicted
        spread = np.hypot(noise.absolute, noise.relative * predicted) if noise else 1
        distances = np.abs(residuals) / np.maximum(spread, 1e-150)
        wild, tame = np.split(rows[np.argsort(-distances[rows])], [len(model.wild_rows)])
        scores = [1 - np.mean(residuals[r] ** 2) / np.var(observed[r]) for r in (tame, rows)]
    without, with_all = np.isclose(scores, model.front[model.pick].score, rtol=0, atol=1e-6)
    is_wild[wild] = without and not with_all
    return is_wild


def _has_columns(model: TargetModel, frame: pd.DataFrame) -> bool:
    return all(model.inputs.features[n].column in frame for n in columns_of(model.formula()))


def _drawable(whole: Comparison, rows: int, kind: str) -> Comparison:
    """Keep the finite rows, or a sample of them, and describe them."""
    observed, predicted, is_wild, sigma, feature, _ = whole
    kept = np.flatnonzero(np.isfinite(observed) & np.isfinite(predicted))
    lost = len(observed) - len(kept)
    if len(kept) > _MAX_POINTS:
        kept = np.random.default_rng(0).choice(kept, _MAX_POINTS, replace=False)
    source = counted(rows, f"{kind} row")
    source = source if len(kept) == rows else f"{len(kept):,} of {source}"
    source += f"; {lost:,} undefined" * bool(lost)
    source += f"; {np.count_nonzero(is_wild[kept]):,} wild" * bool(is_wild[kept].any())
    if feature:
        x = feature[1][kept]
        tame = x[np.isfinite(x) & ~is_wild[kept]]
        feature = (feature[0], x) if len(np.unique(tame)) > 1 else None
    sigma = None if sigma is None else sigma[kept]
    return Comparison(observed[kept], predicted[kept], is_wild[kept], sigma, feature, source)
