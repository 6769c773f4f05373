"""How CMA-ES adapts its distribution, on the host.

Equation numbers are those of Hansen's tutorial (2016, arXiv:1604.00772), with a quarter added in
(58) as pycma does. The separable form learns faster by Ros and Hansen's (2008) factor. Unlike in
the tutorial, the covariance is kept as a step for each variable, with sigma folded in, and the root
of a correlation matrix. So steps can be bounded one by one, and variables of unlike scales do not
make the matrix singular.
"""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from warpbreed.algorithms.gaussian.cma_sampling import FreeVariables, WeightedSums
from warpbreed.algorithms.gaussian.step_sizes import MAX_STEP, Floats
from warpbreed.devices.blas import one_blas_thread
from warpbreed.storage.state import State

_MAX_CONDITION = 1e14
_NEVER_THREADED = 24  # BLAS keeps a matrix of up to this many rows on one thread anyway


class LearningRates(NamedTuple):
    """The recombination weights and learning rates of CMA-ES, named as in Hansen's tutorial."""

    weights: Floats  # by rank; negative for the worse half
    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float
    decay: float  # what is left of the covariance after a generation


def default_rates(size: int, n: int, is_separable: bool) -> LearningRates:
    raw = np.log((size + 1) / 2 / np.arange(1, size + 1))  # (49)
    good, bad = raw[: size // 2], raw[size // 2 :]
    mu_eff, mu_eff_bad = (float(part.sum() ** 2 / (part**2).sum()) for part in (good, bad))
    c_sigma = (mu_eff + 2) / (n + mu_eff + 5)  # (55)
    d_sigma = 1 + 2 * max(0.0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + c_sigma
    c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)  # (56)
    speedup = (n + 2) / 3 if is_separable else 1.0
    c_1 = speedup * 2 / ((n + 1.3) ** 2 + mu_eff)  # (57)
    unclipped = speedup * 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff)
    c_mu = min(1 - c_1, unclipped)  # (58)
    negative = min(
        1 + c_1 / c_mu,  # (50)
        1 + 2 * mu_eff_bad / (mu_eff + 2),  # (51)
        (1 - c_1 - c_mu) / (n * c_mu),  # (52)
    )
    weights = np.concatenate([good / good.sum(), -negative * bad / bad.sum()])  # (53)
    decay = max(0.0, 1 - c_1 - c_mu * (1 - negative))
    return LearningRates(weights, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, decay)


class CmaDistribution:
    """The Gaussian that CMA-ES adapts. A sample is mean + steps * (root @ z), for a normal z."""

    def __init__(
        self, mean: Floats, sigma: float, axes: FreeVariables, rates: LearningRates, separable: bool
    ) -> None:
        n, self._rates = len(mean), rates
        self._min_steps, self._max_step = axes.min_steps, max(sigma, MAX_STEP)
        self.mean, self.steps = mean, np.maximum(sigma, axes.min_steps)
        self.root = self._inverse_root = None if separable else np.eye(n)
        self.is_singular, self._generation = False, 0
        self._sigma_path, self._path = np.zeros(n), np.zeros(n)
        # The covariance of z that has been learnt since the last decomposition.
        self._learnt = np.ones(n) if separable else np.eye(n)
        self._period = 1 if separable else max(1, int(0.5 / (n * (rates.c_1 + rates.c_mu))))
        self._expected_norm = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))

    def serialize(self, state: State) -> None:
        self._generation = state.count("generation", self._generation)
        self.is_singular = state.value("is_singular", self.is_singular)
        for name in ("mean", "steps", "root", "_inverse_root", "_sigma_path", "_path", "_learnt"):
            if (values := getattr(self, name)) is not None:
                setattr(self, name, state.host_array(name.lstrip("_"), values))

    def update(self, sums: WeightedSums) -> None:
        _, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, decay = self._rates
        self._generation += 1
        shift = _times(self.root, sums.first)  # (41)
        self.mean = self.mean + self.steps * shift  # (42)

        self._sigma_path *= 1 - c_sigma  # (43)
        self._sigma_path += math.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * sums.first
        length = math.sqrt((self._sigma_path**2).sum()) / self._expected_norm
        # (44), but capped: on a slope, a huge population would overflow it.
        self.steps *= math.exp(min(1.0, c_sigma / d_sigma * (length - 1)))

        self._path *= 1 - c_c  # (45)
        bias_correction = math.sqrt(1 - (1 - c_sigma) ** (2 * self._generation))
        if length / bias_correction < 1.4 + 2 / (len(shift) + 1):
            self._path += math.sqrt(c_c * (2 - c_c) * mu_eff) * shift
        else:
            decay += c_1 * c_c * (2 - c_c)
        path = _times(self._inverse_root, self._path)
        rank_one = path**2 if self.root is None else path[:, None] * path
        self._learnt = decay * self._learnt + c_1 * rank_one + c_mu * sums.second  # (47)
        if self._generation % self._period == 0:
            self._decompose()
        self.steps = np.minimum(np.maximum(self.steps, self._min_steps), self._max_step)

    def _decompose(self) -> None:
        if self.root is None:
            self._rescale(self._learnt)
            self._learnt = np.ones(len(self.mean))
            return
        with one_blas_thread() if len(self.mean) > _NEVER_THREADED else contextlib.nullcontext():
            covariance = self.root @ self._learnt @ self.root
            growth = self._rescale(covariance.diagonal())
            values, vectors = np.linalg.eigh(covariance / growth / growth[:, None])
            floor = max(values[-1], 1.0) / _MAX_CONDITION
            self.is_singular = bool(values[0] < floor)
            roots = np.sqrt(np.maximum(values, floor))
            self.root = (vectors * roots) @ vectors.T
            self._inverse_root = (vectors / roots) @ vectors.T
        self._learnt = np.eye(len(self.mean))

    def _rescale(self, variances: Floats) -> Floats:
        growth = np.sqrt(np.maximum(variances, 1 / _MAX_CONDITION))
        self.steps *= growth
        self._path /= growth
        return growth


def _times(matrix: Floats | None, vector: Floats) -> Floats:
    """Multiply without BLAS, whose threads would change the rounding. None is the identity."""
    return vector if matrix is None else np.einsum("ij,j", matrix, vector)
