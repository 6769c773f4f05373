"""Active CMA-ES (Hansen, 2016), restarted with growing populations (Auger and Hansen, 2005).

Unlike theirs, the tests for a restart are relative, so the scale of the scores does not matter,
and the population grows only while the remaining evaluations leave it time to converge.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from warpbreed.algorithms.base import Method, Scores, Task
from warpbreed.algorithms.gaussian.cma_sampling import Axes, Floats, Moments, Sampler
from warpbreed.algorithms.gaussian.cma_update import Distribution, default_rates
from warpbreed.algorithms.gaussian.step_sizes import checked_sigma
from warpbreed.devices.base import Array
from warpbreed.errors import InputError, flag
from warpbreed.storage.state import State

_FEWEST, _MOST_CORRELATED = 4, 100
_MOST_GROWTH, _MOST_GENES = 512, 1 << 24  # to which restarts take a population
_FLAT, _LONGEST_HISTORY = 1e-12, 20_000


@dataclass(frozen=True, repr=False)
class CMAES(Method):
    """The evolution strategy that adapts a covariance matrix.

    It starts from the best point of `x0`, or else from the middle of the space.

    Parameters
    ----------
    population : int, optional
        That of the first run. By default 4 + 3 ln(variables), or more if that keeps the device
        busy and the budget allows it.
    sigma : float
        The first standard deviation, as a share of each variable's range. Lower it to stay near
        `x0`.
    separable : bool, optional
        Learn a step for each variable but no correlations, in linear time and memory. By default,
        for more than 100 variables.
    restarts : bool
        When a run has converged or stalled, start another from a random place, with twice the
        population while the budget and memory allow it.
    """

    _takes_any_guest: ClassVar[bool] = False

    population: int | None = None
    _: KW_ONLY
    sigma: float = 0.25
    separable: bool | None = None
    restarts: bool = True

    def _start(self, task: Task) -> "_Adapting":
        return _Adapting(self, task)


class _Adapting:
    def __init__(self, cmaes: CMAES, task: Task) -> None:
        self._task, self._axes = task, Axes.of(task)
        axes, n = self._axes, len(self._axes.genes)
        separable = n > _MOST_CORRELATED if cmaes.separable is None else cmaes.separable
        self._is_separable = flag("separable", separable)
        self._restarts, self._sigma = flag("restarts", cmaes.restarts), checked_sigma(cmaes.sigma)
        self._bytes = Sampler.bytes_needed(task, n, self._is_separable)
        if not self._is_separable and self._bytes[1] > task.device.free_memory() / 2:
            raise InputError(
                f"There is no room for the correlations of {n:,} variables. Use separable=True."
            )
        usual = 4 + int(3 * math.log(n))
        self.population = task.population(cmaes.population, usual, _FEWEST, self._bytes[0])
        task.require_room(self.population, *self._bytes)
        self._generation = self._evaluations = self.next_evaluations = 0
        self._precision = float(np.finfo(task.box.dtype).eps)
        mean = axes.point(task.starts[0]) if len(task.starts) else self._between(np.full(n, 0.5))
        self._begin(mean, self.population)

    def _between(self, shares: Floats) -> Floats:
        return self._axes.low / self._axes.units + shares

    def _begin(self, mean: Floats, size: int) -> None:
        separable, shortest = self._is_separable, self._axes.shortest
        if size != self.next_evaluations:
            self.next_evaluations, self._rates = size, default_rates(size, len(mean), separable)
            self._sampler = Sampler(self._task, self._axes, self._rates.weights, separable)
        self._distribution = Distribution(mean, self._sigma, shortest, self._rates, separable)
        self._history = _History(len(mean), size)
        self._sent_root: Floats | None = None

    def ask(self) -> Array:
        distribution, sampler, guests = self._distribution, self._sampler, self._task.guests
        if guests:
            distribution.mean = self._axes.point(guests[0])
            guests.clear()
        if distribution.root is not None and distribution.root is not self._sent_root:
            self._sent_root = distribution.root
            sampler.set_root(distribution.root)
        starts = 0 if self._generation else len(self._task.starts)
        sampler.sample(distribution.mean, distribution.steps, self._generation, starts)
        if starts:
            self._task.place_starts(sampler.genomes)
        return sampler.genomes

    def tell(self, scores: Scores) -> None:
        task, distribution = self._task, self._distribution
        is_first, self._generation = self._generation == 0, self._generation + 1
        self._evaluations += self.next_evaluations
        if is_first and len(task.starts) > 1:
            # They were not drawn from the distribution, so they can only say where to put it.
            best = task.device.download(scores.losses)[: len(task.starts)].argmin()
            distribution.mean = self._axes.point(task.starts[best])
            return
        moments = self._sampler.moments(scores.losses)
        distribution.update(moments)
        if self._restarts and (self._history.has_stalled(moments) or self._has_collapsed()):
            rng = np.random.default_rng([task.seed, self._generation])
            shares = rng.uniform(0.1, 0.9, len(distribution.mean))
            self._begin(self._between(shares), self._next_size())

    def _has_collapsed(self) -> bool:
        distribution = self._distribution
        resolution = self._precision * np.abs(distribution.mean) + 1e-16
        return distribution.is_singular or bool((distribution.steps < resolution).all())

    def _next_size(self) -> int:
        task, size = self._task, self.next_evaluations
        most = min(_MOST_GROWTH * self.population, _MOST_GENES // task.box.size)
        if task.max_evaluations is not None:
            generations = 50 + 5 * len(self._axes.genes)  # about what a large population needs
            most = min(most, (task.max_evaluations - self._evaluations) // generations)
        # Sizes are powers of two apart, so that the arrays of all runs together stay small.
        while size > max(most, self.population):
            size //= 2
        size *= 1 + (2 * size <= most)
        try:
            task.require_room(size, *self._bytes)
        except InputError:
            return self.next_evaluations
        return size

    def members(self) -> None:
        return None

    def keep(self, state: State) -> None:
        self._generation = state.count("generation", self._generation)
        self._evaluations = state.count("evaluations", self._evaluations)
        size = state.count("size", self.next_evaluations, _FEWEST, _MOST_GROWTH * self.population)
        if state.is_restoring:
            self._task.require_room(size, *self._bytes)
            self._begin(self._distribution.mean, size)
        self._distribution.keep(state / "distribution")
        self._history.keep(state / "history")


class _History:
    """The best and the median loss of each generation of a run (the tutorial's section B.3)."""

    def __init__(self, variables: int, size: int) -> None:
        self._bests: list[float] = []
        self._medians: list[float] = []
        self._span, self._generations = 10 + math.ceil(30 * variables / size), 0

    def keep(self, state: State) -> None:
        self._generations = state.count("generations", self._generations)
        losses = np.array([self._bests, self._medians], np.float64).T
        self._bests, self._medians = state.host_array("losses", losses, any_length=True).T.tolist()

    def has_stalled(self, moments: Moments) -> bool:
        self._generations += 1
        for losses, loss in (self._bests, moments.best), (self._medians, moments.median):
            losses.append(loss)
            del losses[: -max(_LONGEST_HISTORY, self._span + 110)]
        if self._generations < self._span or self._generations % (self._span // 10):
            return False
        low, high = min(self._bests[-self._span :]), max(self._bests[-self._span :])
        if low == high or high - low <= _FLAT * abs(low):
            return True
        window = min(max(self._span + 110, self._generations // 5), len(self._bests))
        if window < self._span + 110 or self._generations % self._span >= self._span // 10:
            return False
        part = int(0.3 * window)
        return all(
            sorted(losses[-part:])[part // 2] >= sorted(losses[-window:][:part])[part // 2]
            for losses in (self._bests, self._medians)
        )
