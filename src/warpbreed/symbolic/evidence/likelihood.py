"""The marginal likelihood of a formula: how well it predicts the rows, over all its constants.

The integral over the constants is Laplace's approximation (MacKay, 1992). So a constant costs what
the data pin down of it, as in Bartlett, Desmond and Ferreira (2023), and its cost does not depend
on the units.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Formula, columns_of, evaluate
from warpbreed.expressions.rationals import free_constants
from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.data.linearization import Linearization, Parameter, linearize, values_of
from warpbreed.symbolic.evidence.neighbours import Neighbours
from warpbreed.symbolic.evidence.noise import (
    EXACT_LOSS,
    NoiseModel,
    NoiseShape,
    fit_noise,
    given_noise,
)

_MIN_CONSTANT_NATS = 1.0  # for one that the data do not pin down
_NOISE_RANGE_NATS = 2.0  # the prior range of the logarithm of the noise's size
_WRONG_ERROR_BARS_NATS = 2.0
# Below this loss, errors that are this strongly correlated count as only so many rows.
NEGLIGIBLE_LOSS, _SMOOTH, _SMOOTH_ROWS = 1e-4, 0.5, 2
_ROUNDING_LOSS = 1e-22  # float64 itself may leave smooth errors this small
_MIN_EFFECTIVE_ROWS = 20  # that a series with drifting errors counts as


class Evidence(NamedTuple):
    """What a formula's errors and constants cost, under the noise model that suits it best."""

    nats: float
    error_nats: float  # the part that no simpler constants could save
    noise: NoiseModel
    linear: Linearization  # with that model's scales
    is_exact: bool = False  # on every row, with no smooth error left


class NoiseAssumptions(NamedTuple):
    """What is known of a table's noise, and so is not estimated for each formula."""

    shapes: list[NoiseShape] | None = None  # to choose from; None keeps the sample's scales
    variance: float | None = None  # of the scaled errors, from error bars
    drifts: bool = False  # the errors of a series are correlated, whatever the formula
    loss_nats: float | None = None  # for a loss other than least squares, its worth in nats


class Likelihood:
    """Finds the marginal likelihood of fitted formulas on one sample."""

    def __init__(self, sample: Sample, neighbours: Neighbours, known: NoiseAssumptions) -> None:
        self._sample, self._neighbours, self._known = sample, neighbours, known

    def __call__(
        self, formula: Formula, parameters: list[Parameter], linear: Linearization
    ) -> Evidence:
        """`linear` is of the formula as fitted, with any scales if those are to be estimated."""
        sample, known = self._sample, self._known
        if not linear.loss < math.inf:
            return Evidence(math.inf, math.inf, given_noise(sample, math.inf), linear)
        if known.loss_nats is not None:  # Schwarz's cost for a constant
            nats = known.loss_nats * linear.loss
            constants = len(parameters) * math.log(len(sample.values)) / 2
            noise = given_noise(sample, linear.loss)
            return Evidence(nats + constants, nats, noise, linear, linear.loss <= EXACT_LOSS)
        if known.shapes is None:
            return self._marginal(formula, parameters, given_noise(sample, linear.loss), linear)
        models = self.noise_models(formula, linear.predictions, len(parameters), known.shapes, 3)
        found = (
            self._marginal(formula, parameters, noise, linearize(noise.sample, formula, parameters))
            for noise in models
        )
        return min(found, key=lambda evidence: evidence.nats)

    def weighted_for(self, formula: Formula) -> Sample:
        """The sample with the weights that suit a formula's errors as they are."""
        predictions, shapes = evaluate(formula, self._sample.features), self._known.shapes
        if shapes is None or not np.isfinite(predictions).all():
            return self._sample
        return self.noise_models(formula, predictions, free_constants(formula), shapes)[0].sample

    def noise_models(
        self,
        formula: Formula,
        predictions: NDArray[np.float64],
        constants: int,
        shapes: list[NoiseShape],
        count: int = 1,
    ) -> list[NoiseModel]:
        """The likeliest noise models. Rows that are far off side by side are misfit, not wild."""
        given = self._sample, predictions, constants, shapes
        models = fit_noise(*given, count=count)
        columns = columns_of(formula)
        scattered = [m for m in models if self._neighbours.are_scattered(m.wild_rows, columns)]
        return scattered or fit_noise(*given, may_be_wild=False, count=count)

    def _marginal(
        self,
        formula: Formula,
        parameters: list[Parameter],
        noise: NoiseModel,
        linear: Linearization,
    ) -> Evidence:
        rows = len(linear.predictions) - len(noise.wild_rows)
        variance = self._random_variance(formula, noise, linear, rows)
        error_nats = noise.nats + rows / 2 * math.log(variance / noise.variance)
        # A constant's prior is as wide as its own effect, or more if that is tiny beside the
        # target's spread. Otherwise every small correction would come cheap.
        effects = np.abs(values_of(formula, parameters)) * linear.norms
        effects = np.clip(effects, math.sqrt(variance), 1e30)
        widths = np.maximum(effects, np.sqrt(effects * math.sqrt(rows)))
        # Each direction's prior variance over its posterior variance, for a noise of 1.
        sharpness = _eigenvalues(linear.gram, widths)

        def nats_at(level: float) -> float:
            misfit = rows * (math.log(level / variance) + variance / level - 1)
            constants = np.maximum(np.log1p(sharpness / level) / 2, _MIN_CONSTANT_NATS)
            return error_nats + misfit / 2 + float(constants.sum())

        level, freedom = variance, float(rows)
        for _ in range(8):  # the constants that are pinned down take up degrees of freedom
            freedom = max(rows - float(np.sum(sharpness / (sharpness + level))), 0.05)
            level = variance * rows / freedom
        nats = nats_at(level) + max(_NOISE_RANGE_NATS + math.log(freedom / math.pi) / 2, 0.0)
        if self._known.variance is not None:
            either = -nats_at(self._known.variance), -nats - _WRONG_ERROR_BARS_NATS
            nats = -float(np.logaddexp(*either))
        nats = math.inf if math.isnan(nats) else nats
        is_exact = linear.loss <= EXACT_LOSS and variance <= noise.variance
        return Evidence(nats, error_nats, noise, linear, is_exact and not noise.wild_rows.size)

    def _random_variance(
        self, formula: Formula, noise: NoiseModel, linear: Linearization, rows: int
    ) -> float:
        """The variance of independent errors that would be as likely as the formula's."""
        variance, known = noise.variance, self._known
        is_small = _ROUNDING_LOSS < linear.loss < NEGLIGIBLE_LOSS and variance < NEGLIGIBLE_LOSS
        if not (is_small or known.drifts) or known.variance is not None:
            return variance
        errors = (self._sample.values - linear.predictions) * noise.sample.scales
        correlation = self._neighbours.correlation(errors, columns_of(formula))
        if is_small and correlation > _SMOOTH:
            variance = NEGLIGIBLE_LOSS * (variance / NEGLIGIBLE_LOSS) ** (_SMOOTH_ROWS / rows)
        if known.drifts:  # the innovations of a first-order autoregression
            used = min(
                correlation, max(rows - _MIN_EFFECTIVE_ROWS, 0) / (rows + _MIN_EFFECTIVE_ROWS)
            )
            variance *= 1 + used * (used - 2 * correlation)
        return variance


def _eigenvalues(gram: NDArray[np.float64], widths: NDArray[np.float64]) -> NDArray[np.float64]:
    """Those of the Gram matrix with rows and columns times `widths`, precise even where small."""
    sizes, directions = np.linalg.eigh(np.nan_to_num(gram))
    root = directions * np.sqrt(np.where(sizes > 1e-14, sizes, 0.0))
    return np.square(np.linalg.svd(root * np.nan_to_num(widths)[:, None], compute_uv=False))
