"""Observed values beside a formula's predictions of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from warpbreed.errors import InputError
from warpbreed.expressions.formula import evaluate_columns
from warpbreed.symbolic.model import TargetModel
from warpbreed.text import counted

_MAX_POINTS = 2000


class Comparison(NamedTuple):
    """The observed and predicted values of the rows that are plotted."""

    observed: NDArray[np.float64]  # both are finite
    predicted: NDArray[np.float64]
    source: str  # which rows these are, in words


def compare(
    model: TargetModel,
    index: int | None,
    frame: pd.DataFrame | None = None,
    y: ArrayLike | None = None,
) -> Comparison | None:
    """Predict the given rows, or else the training rows. None for a model without rows."""
    if (frame is None) != (y is None):
        raise InputError("Give both X and y to draw those rows, or neither for the training rows.")
    if frame is not None:
        observed = _target(y, len(frame))
        return _drawable(observed, model.predict(frame, index).values, len(frame), "given")
    if model.plot_sample is None:
        return None
    columns, observed, *_ = model.plot_sample
    with np.errstate(all="ignore"):
        predicted = evaluate_columns(model.formula(index), columns.__getitem__)
    return _drawable(observed, np.broadcast_to(predicted, observed.shape), model.rows, "training")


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


def _drawable(
    observed: NDArray[np.float64], predicted: NDArray[np.float64], rows: int, kind: str
) -> Comparison:
    kept = np.flatnonzero(np.isfinite(observed) & np.isfinite(predicted))
    lost = len(observed) - len(kept)
    if len(kept) > _MAX_POINTS:
        kept = np.random.default_rng(0).choice(kept, _MAX_POINTS, replace=False)
    source = counted(rows, f"{kind} row")
    source = source if len(kept) == rows else f"{len(kept):,} of {source}"
    source += f"; {lost:,} undefined" * bool(lost)
    return Comparison(observed[kept], predicted[kept], source)
