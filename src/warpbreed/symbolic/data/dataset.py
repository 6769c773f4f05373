"""The table as the search sees it: samples of its rows, the scales of its columns, and the loss."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.fitness.linear_scaling import Target, standardize
from warpbreed.fitness.losses import (
    AUTO,
    LOG_LOSS,
    RELATIVE,
    SQUARED,
    Loss,
    require_lowest_at_target,
    robust_spread,
)
from warpbreed.machine.cases import Cases
from warpbreed.machine.reference import NUMPY
from warpbreed.symbolic.data.preprocessing import column_scales
from warpbreed.symbolic.scoring.irls import LossCases, Objective

_MOST_SAMPLED, _MOST_COPIED = 32_768, 1 << 22  # rows, and cells
_PURELY_RANDOM, _MOST_COLUMNS_WITH_EXTREMES = 256, 100
_SMALL_ERROR, _LEAST_ERROR = 0.2, 1e-12  # of the usual error, and of the target's spread
_NARROWINGS = 14  # of the range of the best constant, by 4 each
_WIDE_SPAN = 1e3  # between the target's first and last decile
# Of relative errors' weights, so that their squares fit in float64, and in float32.
_WIDEST_SPAN, _WIDEST_SEARCHED_SPAN = 1e150, 1e12
_LARGEST_TARGET, _LEAST_SPREAD = 1e303, 1e-306  # sums of rows and 1/spread must fit in float64


class Sample(NamedTuple):
    """A row's error is multiplied by its scale, which gives a constant a loss of 1."""

    features: NDArray[Any]
    values: NDArray[np.float64]
    scales: NDArray[np.float64]
    other: Objective | None = None  # a loss other than least squares; it takes the scale's square

    def row_losses(self, predictions: Any) -> NDArray[np.float64]:
        if self.other is None:
            return np.square((predictions - self.values) * self.scales)
        losses = self.other.loss.of_row.define(NUMPY, predictions, self.values)
        return (losses - self.other.loss.floors(self.values)) * np.square(self.scales)

    def loss(self, predictions: Any) -> float:
        loss = float(self.row_losses(predictions).mean())
        return math.inf if math.isnan(loss) else max(loss, 0.0)

    def noise(self, predictions: Any) -> float:
        """The loss of a usual row. It is below the mean where a robust loss has outliers."""
        loss = self.loss(predictions)
        if self.other is None or not loss < math.inf:
            return loss
        return float(np.clip(np.quantile(self.row_losses(predictions), 0.75), 1e-3 * loss, loss))

    def as_squares(self, predictions: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The scaled residuals, and the scales, of squares that are like the loss near here."""
        if self.other is None:
            return (self.values - predictions) * self.scales, self.scales
        unit = self.other.unit
        given = predictions / unit, self.values / unit, unit
        # A row that is met exactly would otherwise pin the fit.
        least = max(_SMALL_ERROR * float(np.median(np.abs(given[0] - given[1]))), _LEAST_ERROR)
        _, pull, curvature = self.other.loss.parabola(NUMPY, *given, least)
        root = np.sqrt(np.maximum(curvature, 1e-12 * self.other.constant_loss))
        return pull / root * self.scales, root * self.scales / unit


def _emphasis(sizes: NDArray[np.float64], widest: float) -> NDArray[np.float64]:
    least = max(sizes.min(), sizes.max() / widest)
    return least / np.maximum(sizes, least)


def _class_order(values: NDArray[np.float64], seed: int) -> NDArray[Any]:
    """Random, but a rare class comes early, so that even a small sample has some of it."""
    order = np.random.default_rng(seed).permutation(len(values))
    is_one = values[order] == 1
    ranks = np.where(is_one, np.cumsum(is_one), np.cumsum(~is_one))
    counts = np.where(is_one, is_one.sum(), (~is_one).sum())
    return order[np.argsort(ranks / counts**0.25, kind="stable")[:_MOST_SAMPLED]]


def _sampling_order(features: NDArray[Any], seed: int) -> NDArray[Any]:
    """Random, but all samples except the smallest have each column's extremes.

    Otherwise a search could come to rely on a formula that is undefined on a row that it never saw.
    """
    rows, columns = features.shape
    order = np.random.default_rng(seed).choice(rows, min(rows, _MOST_SAMPLED), False)
    if columns > _MOST_COLUMNS_WITH_EXTREMES:
        return order
    extremes = [find(column) for column in features.T for find in (np.argmin, np.argmax)]
    order = np.insert(order, min(len(order), _PURELY_RANDOM), extremes)
    return order[np.sort(np.unique(order, return_index=True)[1])]


class Dataset:
    """`stress` is the root of each row's weight."""

    def __init__(
        self,
        features: NDArray[Any],
        values: NDArray[np.float64],
        seed: int,
        loss: Loss | str = AUTO,
        stress: NDArray[np.float64] | None = None,
    ) -> None:
        self.rows, sizes = len(values), np.abs(values)
        if sizes.max() > _LARGEST_TARGET:
            raise InputError(
                f"The target reaches {sizes.max():.3g}, which is too large to compute with. "
                f"Use units that keep it below {_LARGEST_TARGET:g}."
            )
        low, high = np.quantile(sizes, [0.1, 0.9])
        has_one_sign = values.min() > 0 or values.max() < 0
        # Squared errors would hear only the largest few rows.
        is_wide = bool(has_one_sign and high >= _WIDE_SPAN * low)
        self.is_relative = loss == RELATIVE or (loss == AUTO and is_wide)
        self.is_of_class = isinstance(loss, Loss) and loss.is_of_logits
        self.loss_name = (
            loss.name if isinstance(loss, Loss) else RELATIVE if self.is_relative else SQUARED
        )
        if self.is_relative and not sizes.all():
            raise InputError("loss 'relative' divides by the target, which is 0 in some rows.")
        self.stress = np.ones(self.rows) if stress is None else stress / stress.max()
        self._emphasis = emphasis = self.stress
        if self.is_relative:
            self._emphasis = self.stress * _emphasis(sizes, _WIDEST_SEARCHED_SPAN)
            emphasis = self.stress * _emphasis(sizes, _WIDEST_SPAN)
        self.target = standardize(values, emphasis)[0]
        spread = self.target.spread * math.sqrt(self.target.weight / self.rows)
        if spread < _LEAST_SPREAD:
            raise InputError(
                f"The target varies by only {np.ptp(values):.3g}, which is too little to compute "
                "with. Use units that make it larger."
            )
        self.whole = Sample(features, values, emphasis / spread)
        self.column_scales = column_scales(features)
        self._order = (
            _class_order(values, seed) if self.is_of_class else _sampling_order(features, seed)
        )
        self._samples: dict[int, Sample] = {}
        self._plain = standardize(values, self.stress)[0] if self.is_relative else self.target
        self.constant, self._root_loss = self.target.mean, self.target.spread
        if self.is_relative:
            least = max(sizes.min(), sizes.max() / _WIDEST_SPAN)
            self._root_loss = spread / least / math.sqrt(np.square(self.stress).mean())
        self.constant_loss = self._root_loss * self._root_loss
        if isinstance(loss, Loss):
            self._use(loss)

    def _use(self, loss: Loss) -> None:
        unit = 1.0 if loss.is_of_logits else robust_spread(self.whole.values)
        scales = self.stress / math.sqrt(np.square(self.stress).mean())
        self.whole = self.whole._replace(scales=scales, other=Objective(loss, unit, 1.0))
        self.constant, self.constant_loss = _best_constant(self.sample(), self.whole)
        if not loss.is_of_logits:
            require_lowest_at_target(loss, self.sample().values)
        other, self._samples = Objective(loss, unit, self.constant_loss), {}
        self.whole = self.whole._replace(
            scales=scales / math.sqrt(other.constant_loss), other=other
        )

    def _balance(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        """For each of these, the stress that makes up for its class's share among them."""
        if not self.is_of_class or len(rows) == self.rows:
            return np.ones(len(rows))
        values, share = self.whole.values[rows], self.whole.values.mean()
        wanted = np.where(values == 1, share, 1 - share)
        return np.sqrt(wanted / np.where(values == 1, values.mean(), 1 - values.mean()))

    def _picked(self, count: int) -> NDArray[Any]:
        """Smaller samples are parts of larger ones."""
        return np.sort(self._order[:count])

    def sample(self, count: int = _MOST_SAMPLED) -> Sample:
        """Callers share it, so none may change it."""
        if count >= self.rows and self.whole.features.size > _MOST_COPIED:
            return self.whole
        count = min(count, len(self._order))
        if count not in self._samples:
            rows = self._picked(count)
            features, values, scales = (array[rows] for array in self.whole[:3])
            arrays = np.asfortranarray(features), values, scales * self._balance(rows)
            self._samples[count] = Sample(*arrays, self.whole.other)
        return self._samples[count]

    def stress_of(self, count: int) -> NDArray[np.float64]:
        """For the rows of `sample(count)`."""
        return self.stress if self.sample(count) is self.whole else self.stress[self._picked(count)]

    def errors(self, predictions: NDArray[np.float64], sample: Sample) -> tuple[float, float]:
        """The mean loss, or for least squares its root; and R², or for a class the accuracy."""
        share = sample.loss(predictions)
        if sample.other is None and not self.is_relative:
            return math.sqrt(share) * self._root_loss, 1 - share
        weights = np.square(self.stress if sample is self.whole else self.stress_of(_MOST_SAMPLED))
        if self.is_of_class:
            weights, sides = np.square(sample.scales), np.where(sample.values, 1, -1) * predictions
            error = share * self.constant_loss
            if self.loss_name == LOG_LOSS:  # the usual one, with no cost for large log-odds
                error = float(np.average(np.logaddexp(0, -sides), weights=weights))
            return error, float(np.average((predictions > 0) == sample.values, weights=weights))
        squares = np.square((predictions - sample.values) / self._plain.spread)
        error = (
            math.sqrt(share) * self._root_loss if self.is_relative else share * self.constant_loss
        )
        return error, 1 - float(np.average(squares, weights=weights))

    def cases(self, count: int) -> tuple[Cases, Target]:
        rows = self._picked(count)
        emphasis = self._emphasis[rows] * self._balance(rows)
        # The first row gives the pivot, which must be near the weighted mean.
        order = np.argsort(-emphasis, kind="stable")
        rows, emphasis = rows[order], emphasis[order] / emphasis.max()
        target, standardized = standardize(self.whole.values[rows], emphasis)
        weights = None if emphasis.min() == 1 else np.square(emphasis)
        return Cases(self.whole.features[rows], standardized, weights, self.column_scales), target

    def loss_cases(self, count: int) -> LossCases:
        assert self.whole.other is not None
        (cases, target), (loss, unit, constant_loss) = self.cases(count), self.whole.other
        rows = self._picked(count)
        order = np.argsort(-self._emphasis[rows] * self._balance(rows), kind="stable")
        values = self.whole.values[rows[order]]
        floor = np.average(loss.floors(values) + np.zeros(len(rows)), weights=cases.weights)
        return LossCases(
            cases._replace(target=values / unit), (cases, target), floor / constant_loss
        )


def _best_constant(sample: Sample, whole: Sample) -> tuple[float, float]:
    """And its loss, or 1 if it fits exactly."""
    assert sample.other is not None
    is_of_logits = sample.other.loss.is_of_logits
    tried = (
        np.linspace(-8, 8, 17)
        if is_of_logits
        else np.quantile(sample.values, np.linspace(0, 1, 17))
    )
    with np.errstate(all="ignore"):
        for _ in range(_NARROWINGS):
            best = int(np.argmin([sample.loss(number) for number in tried]))
            constant = float(tried[best])
            tried = np.linspace(tried[max(best - 1, 0)], tried[min(best + 1, len(tried) - 1)], 9)
        loss = whole.loss(np.float64(constant))
    if loss == math.inf or (loss == 0 and np.ptp(whole.values) > 0):
        fault = "is undefined on some rows" if loss else "does not grow with the error"
        raise InputError(f"loss {fault} when the prediction is a constant. Check its expression.")
    return constant, loss or 1.0
