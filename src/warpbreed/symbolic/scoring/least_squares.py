"""Scores trees by how well they fit a table, after linear scaling."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from warpbreed.algorithms.common.elites import Population
from warpbreed.devices.base import Device
from warpbreed.devices.random import FITTING, Stream, draw
from warpbreed.fitness.linear_scaling import (
    INTERCEPT,
    WHOLE_LINE,
    Target,
    best_form,
    moments_of,
    scaled,
)
from warpbreed.machine.cases import Cases
from warpbreed.machine.epilogues import MOMENTS
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.storage.state import State
from warpbreed.symbolic.scoring.base import (
    Sizes,
    TreeSums,
    niche_count,
    size_and_niche,
    sizes_on,
    summing_bytes,
)
from warpbreed.symbolic.scoring.constant_optimization import (
    CLOSE,
    ConstantFitter,
    Fits,
    fitting_bytes,
    start_fit,
)

LEAST_LOSS = 1e-11  # constants of 19 bits cannot do better
STEPS = 2


class Regression:
    """With linear scaling alone."""

    def __init__(
        self,
        device: Device,
        space: TreeSpace,
        scoring: tuple[Cases, Target],
        most: int,
        batch: int,
        free: int = WHOLE_LINE,
    ) -> None:
        self._device, self._target = device, scoring[1]
        self._moments = TreeSums(device, space, MOMENTS, scoring[0], batch)
        self._close_losses = device.upload(np.full(batch, math.inf))
        self.niches, self._sizes = niche_count(space), sizes_on(device, space, most, free)

    def keep(self, state: State) -> None:
        """It remembers nothing."""

    def score(self, batch: Population, in_time: Callable[[], bool]) -> bool:
        if finished := self._moments.run(batch.genomes, in_time):
            found = self._moments.sums, self._moments.pivots, self._close_losses
            items = range(len(batch.genomes))
            self._device.launch(_score, items, batch, *found, self._target, self._sizes)
        return finished


class FittedRegression(Regression):
    """First fits the trees' constants, on some of the rows."""

    def __init__(
        self,
        device: Device,
        space: TreeSpace,
        scoring: tuple[Cases, Target],
        fitting: tuple[Cases, Target],
        most: int,
        batch: int,
        seed: int,
        free: int = WHOLE_LINE,
    ) -> None:
        super().__init__(device, space, scoring, most, batch, free)
        self._stream = Stream(seed, 0, 0, 0)
        self._fitter, self._fitting_target = (
            ConstantFitter(device, space, fitting[0], batch, free),
            fitting[1],
        )
        self._close_losses, self._first_moments = self._fitter.fits.losses, self._moments
        if fitting is not scoring:
            self._first_moments = TreeSums(device, space, MOMENTS, fitting[0], batch)

    def keep(self, state: State) -> None:
        batches = state.count("batches", self._stream.generation)
        self._stream = self._stream._replace(generation=batches)

    def score(self, batch: Population, in_time: Callable[[], bool]) -> bool:
        trees, first = batch.genomes, self._first_moments
        if not first.run(trees, in_time):
            return False
        found = first.sums, first.pivots, self._fitting_target
        self._stream = self._stream._replace(generation=self._stream.generation + 1)
        self._device.launch(
            _start, range(len(trees)), trees, *found, self._fitter.fits, self._stream
        )
        return self._fitter.fit(trees, STEPS, in_time) and super().score(batch, in_time)


def regression_bytes(space: TreeSpace) -> int:
    """The memory that each tree of a batch needs."""
    return 2 * summing_bytes(space, MOMENTS) + fitting_bytes(space)


def _start(
    item: int, trees: Any, sums: Any, pivots: Any, target: Target, fits: Fits, stream: Stream
) -> None:
    moments = moments_of(sums[item], pivots[item], target)
    loss, slope, _ = scaled(fits.free, moments, target)
    line = (moments.mean, slope, 0.0)
    if not fits.free & INTERCEPT:
        line = (0.0, slope, -target.mean / target.spread)
    word = draw(Stream(stream.seed, 0, stream.generation, item), FITTING, 0)[0]
    start_fit(item, trees[item], fits, line, loss if slope else math.inf, word)


def _score(
    item: int, batch: Population, sums: Any, pivots: Any, fitted: Any, target: Target, sizes: Sizes
) -> None:
    size, batch.niches[item] = size_and_niche(batch.genomes[item], sizes)
    moments = moments_of(sums[item], pivots[item], target)
    loss, _ = best_form(moments, target, sizes.most - size, sizes.free)
    if loss < CLOSE:
        # The residuals' loss, as far as the moments of all rows bear it out.
        loss = max(min(fitted[item], loss + 2e-6), loss - 2e-6)
    batch.losses[item] = max(loss, LEAST_LOSS)
