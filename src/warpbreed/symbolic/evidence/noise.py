"""Noise models, and how likely a formula's errors are under each.

The standard deviation is constant, proportional to the formula's value, or a mix of the two. The
errors are normal or, with heavy tails, Student's t. Besides, a few rows may be wild: their errors
have any size, each order of magnitude being as likely as another.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.symbolic.data.dataset import Sample

EXACT_LOSS = 1e-13  # a loss that the rounding of a table to float32 can explain
_FREEDOMS = (4.0, 1.5)  # of Student's t
_NORMAL_NORM = math.log(2 * math.pi) / 2  # of the density's divisor
# Prior costs, against constant, normal noise with no wild row.
_PROPORTIONAL_NATS, _MIXED_NATS, _HEAVY_TAIL_NATS, _ANY_WILD_NATS = 0.7, 2.5, 3.0, 2.0
_WILD_SIZE_NATS = 3.0  # the sign of a wild error, and its logarithm among ten
_MAX_WILD_FRACTION, _FREEDOM_PER_WILD_ROW = 0.2, 6
_UNLIKELY_NATS, _MIN_WILD_ERROR = 5.0, 4.5  # the second in standard deviations
_WILD_GAP = 4.0
_KNEE_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.95)
# In steps of the target's rounding: the least that an error counts as, and the least wild one.
_MIN_ERROR_STEPS, _MIN_WILD_STEPS = 0.4, 3.5
_MAX_RELATIVE_NOISE = 0.7
_MAX_ERROR = 1e100  # of the median error, so that its square is finite
_MAX_SPREAD = 1e3  # of the target's ninth decile: what lies beyond does not set its spread


class NoiseShape(NamedTuple):
    """How the noise's standard deviation varies: as hypot(knee, value), or as the sample says."""

    knee: float | None = None  # infinite for constant noise
    nats: float = 0.0  # the prior cost
    is_proportional: bool = False  # then the knee only keeps a value of 0 from having no noise


class NoiseModel(NamedTuple):
    """A noise model that was fitted to a formula's errors."""

    nats: float  # minus the logarithm of the errors' likelihood, and of the model's prior
    shape: NoiseShape
    is_heavy_tailed: bool
    wild_rows: NDArray[np.intp]
    # The rows with scales for least squares: 0 if wild, and such that a constant's loss is 1.
    sample: Sample
    variance: float  # of the errors times those scales


def noise_shapes(sample: Sample) -> list[NoiseShape]:
    """The sample's own scales, and then constant, proportional and mixed noise."""
    sizes = np.abs(sample.values[sample.values != 0])
    if not sizes.size:
        return [NoiseShape()]
    knees = np.unique(np.quantile(sizes, _KNEE_QUANTILES, method="nearest")).tolist()
    shapes = [NoiseShape(), NoiseShape(math.inf)][: 1 + bool(np.ptp(sample.scales))]
    shapes.append(NoiseShape(float(sizes.min()) / 4, _PROPORTIONAL_NATS, True))
    return shapes + [NoiseShape(knee, _MIXED_NATS) for knee in knees]


def given_noise(sample: Sample, loss: float, resolution: float = 0.0) -> NoiseModel:
    """Normal noise with the sample's own scales, where a scale of 0 marks a wild row."""
    rounding = float(np.square(_MIN_ERROR_STEPS * resolution * sample.scales).mean())
    scales, variance = sample.scales[sample.scales > 0], max(loss, rounding, EXACT_LOSS)
    variance *= len(sample.scales) / len(scales)
    nats = len(scales) * (math.log(variance) / 2 + 0.5 + _NORMAL_NORM) - np.log(scales).sum()
    wild = np.flatnonzero(sample.scales == 0)
    return NoiseModel(float(nats), NoiseShape(), False, wild, sample, variance)


def fit_noise(
    sample: Sample,
    predictions: NDArray[np.float64],
    constants: int,
    shapes: Sequence[NoiseShape],
    resolution: float = 0.0,
    may_be_wild: bool = True,
    count: int = 1,
) -> list[NoiseModel]:
    """The `count` likeliest noise models of a formula with so many fitted `constants`, or fewer.

    Those that are far less likely than the first are left out.
    """
    rows = len(predictions)
    scales = np.array([row_scales(shape, sample, predictions) for shape in shapes])
    gaps = np.abs(sample.values - predictions)
    errors, is_far = (
        np.maximum(gaps, _MIN_ERROR_STEPS * resolution) * scales,
        gaps > _MIN_WILD_STEPS * resolution,
    )
    floors = EXACT_LOSS**0.5 * _spreads(sample.values, scales)
    ascending = np.sort(errors, axis=1)
    units = np.maximum(ascending[:, rows // 2], floors)
    errors, ascending = (np.minimum(a / units[:, None], _MAX_ERROR) for a in (errors, ascending))
    floors = np.square(floors / units).clip(1e-300)
    shared = rows * np.log(units) - np.log(scales).sum(axis=1) + [shape.nats for shape in shapes]
    most = min(math.ceil(_MAX_WILD_FRACTION * rows), (rows - constants) // _FREEDOM_PER_WILD_ROW)
    wild_nats = _wild_nats(ascending, max(min(most, int(is_far.sum())), 0) * may_be_wild)
    normal = _normal_fits(ascending, wild_nats, floors, constants)
    heavy = [_heavy_tailed_fits(ascending, wild_nats, floors, freedom) for freedom in _FREEDOMS]
    nats, wild, variances = (np.concatenate(each) for each in zip(normal, *heavy, strict=True))
    nats = np.nan_to_num(nats + np.resize(shared, len(nats)), nan=math.inf, posinf=math.inf)
    # Otherwise a formula could win by describing the size of the noise alone.
    sizes = np.hypot([shape.knee or math.inf for shape in shapes], np.abs(predictions).min())
    nats[np.sqrt(variances) * np.resize(units / sizes, len(nats)) > _MAX_RELATIVE_NOISE] = math.inf
    if np.square(gaps * scales[0] / units[0]).mean() <= floors[0]:
        nats[1:] = math.inf  # an exact fit shows nothing of the noise
    models = []
    for i in np.argsort(nats, kind="stable")[:count].tolist():
        if nats[i] > nats.min() + _UNLIKELY_NATS:
            break
        tail, k = divmod(i, len(shapes))
        is_wild = (errors[k] > ascending[k, rows - 1 - wild[i]]) & is_far
        weights = scales[k] * ~is_wild
        if tail:  # as in iteratively reweighted least squares
            freedom = _FREEDOMS[tail - 1]
            weights *= np.sqrt((freedom + 1) / (freedom + np.square(errors[k]) / variances[i]))
        spread = float(_spreads(sample.values, weights[None])[0])
        weighted = sample._replace(scales=weights / spread)
        variance = float(variances[i] * (units[k] / spread) ** 2)
        found = shapes[k], bool(tail), np.flatnonzero(is_wild), weighted, variance
        models.append(NoiseModel(float(nats[i]), *found))
    return models


def normalized(sample: Sample, sqrt_weights: NDArray[np.float64]) -> Sample:
    """The rows with these weights, scaled so that a constant has a loss of about 1."""
    return sample._replace(scales=sqrt_weights / _spreads(sample.values, sqrt_weights[None])[0])


def row_scales(shape: NoiseShape, sample: Sample, predictions: NDArray[np.float64]) -> NDArray[Any]:
    """The reciprocals of the standard deviations, up to a factor."""
    scales = sample.scales if shape.knee is None else 1 / np.hypot(1, predictions / shape.knee)
    return np.maximum(scales / scales.max(), 1e-300)


def _spreads(values: NDArray[np.float64], scales: NDArray[np.float64]) -> NDArray[np.float64]:
    """The target's weighted spread for each row of `scales`, which a wild row cannot inflate."""
    weights, decile = np.square(scales), max(len(values) * 9 // 10 - 1, 0)
    # The weighted median, since a wild row would move the mean.
    order = np.argsort(values)
    below = np.cumsum(weights[:, order], axis=1)
    centres = values[order[np.argmax(below >= below[:, -1:] / 2, axis=1)]]
    deviations = np.abs(values - centres[:, None]) * scales
    # A value that is not the usual one sets the unit, where nine in ten are the same.
    units = np.partition(deviations, decile, axis=1)[:, decile]
    units = np.where(units > 0, units, deviations.max(axis=1))
    units = np.where(units > 0, units, np.abs(values).max() or 1.0)
    squares = np.square(np.minimum(deviations / units[:, None], _MAX_SPREAD))
    return units * np.sqrt(squares.mean(axis=1).clip(1 / len(values)))


def _wild_nats(ascending: NDArray[np.float64], most: int) -> NDArray[np.float64]:
    """For each shape, the cost of calling its 0, 1, ... `most` largest errors wild."""
    rows, counts = ascending.shape[1], np.arange(1, most + 1)
    sizes = np.log(ascending[:, : -most - 1 : -1].clip(1e-300)) + _WILD_SIZE_NATS
    # Which rows they are, and how many.
    nats = np.cumsum(sizes + np.log((rows + 1 - counts) / counts), axis=1)
    nats += _ANY_WILD_NATS + 2 * np.log(counts)
    return np.column_stack([np.zeros(len(ascending)), nats])


def _wild_limit(errors: NDArray[np.float64]) -> float:
    """The square of the least wild error, in standard deviations: chance seldom reaches it."""
    return max(_MIN_WILD_ERROR, math.sqrt(2 * math.log(errors.shape[1])) + 1) ** 2


def _without_largest(row_values: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """The sums of each row without its last 0, 1, ... `count` - 1 values."""
    return np.cumsum(row_values, axis=1)[:, : -count - 1 : -1]


def _normal_fits(
    ascending: NDArray[np.float64], wild_nats: NDArray[Any], floors: NDArray[Any], constants: int
) -> tuple[NDArray[Any], ...]:
    """For each shape: the cost, the best number of wild rows, and the variance of the others."""
    kept = ascending.shape[1] - np.arange(wild_nats.shape[1])
    variances = _without_largest(np.square(ascending), len(kept)) / kept
    variances = np.maximum(variances, floors[:, None])
    nats = kept * (np.log(variances) / 2 + 0.5 + _NORMAL_NORM) + wild_nats
    # An error that lies among the others is never wild, however well it is described as such.
    nats[:, 1:][
        np.square(ascending[:, : -len(kept) : -1]) < _wild_limit(ascending) * variances[:, 1:]
    ] = math.inf
    # Less noise also makes each constant dearer.
    wild = np.argmin(nats - constants * np.log(variances) / 2, axis=1)
    shapes = np.arange(len(wild))
    return nats[shapes, wild], wild, variances[shapes, wild]


def _heavy_tailed_fits(
    ascending: NDArray[np.float64], wild_nats: NDArray[Any], floors: NDArray[Any], freedom: float
) -> tuple[NDArray[Any], ...]:
    """As `_normal_fits`. The scale is found by expectation maximization."""
    rows, squares = ascending.shape[1], np.maximum(np.square(ascending), floors[:, None])
    variances = squares[:, rows * 5 // 8, None]
    for _ in range(5):
        weighted = squares * (freedom + 1) / (freedom + squares / variances)
        variances = weighted.mean(axis=1, keepdims=True)
    row_nats = (freedom + 1) / 2 * np.log1p(squares / (freedom * variances))
    row_nats += np.log(variances * freedom * math.pi) / 2
    row_nats += math.lgamma(freedom / 2) - math.lgamma((freedom + 1) / 2)
    nats = _without_largest(row_nats, wild_nats.shape[1]) + wild_nats
    nats += _HEAVY_TAIL_NATS * (1 if freedom > 2 else 2)
    # A tail may be heavier still, so here the wild errors must be far beyond all others.
    descending = squares[:, : -nats.shape[1] - 1 : -1]
    nats[:, 1:][descending[:, :-1] < _WILD_GAP**2 * descending[:, 1:]] = math.inf
    return nats.min(axis=1), nats.argmin(axis=1), variances[:, 0]
