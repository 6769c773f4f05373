"""Scores a tree as the one factor of a law that is not a power of a column.

The law is y = c * x1**p1 * x2**p2 * ... * tree**p. Its logarithm is linear in the exponents, so a
few sums give the loss with the best of them, as linear scaling does for a slope. Then evolution has
to find only `c**2 - v**2`, say, and not the product around it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.common.elites import Population
from warpbreed.devices.base import Device
from warpbreed.fitness.forward_selection import most_telling
from warpbreed.machine.cases import Cases
from warpbreed.machine.epilogues import log_projections
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.storage.state import State
from warpbreed.symbolic.scoring.base import Sizes, TreeSums, niche_count, size_and_niche, sizes_on

_MOST_POWERS = 11
_SMALL = 0.3  # of the target's RMS: below it, a row's logarithm counts less and less
_ROUNDING = 3e-7  # of a sum in float32


class LogTable(NamedTuple):
    """Each row is multiplied by its scale, because an error in a small y is large in log y."""

    features: NDArray[np.float64]  # as trees see them
    scales: NDArray[np.float64]
    columns: list[int]  # those that get an exponent
    logs: NDArray[np.float64]  # 1, and then the logarithms of those columns
    target: NDArray[np.float64]


def log_table(
    features: NDArray[np.float64], values: NDArray[np.float64], is_relative: bool, stress: Any = 1.0
) -> LogTable | None:
    """None if too few values have a logarithm."""
    stress = (stress + np.zeros(len(values)))[values != 0]
    features, values = features[values != 0], np.abs(values[values != 0])
    if len(values) < 3:
        return None
    shares = np.maximum(values / values.max(), np.finfo(np.float64).tiny)  # 0 has no logarithm
    scales = shares / np.hypot(shares, 0.0 if is_relative else _SMALL * np.sqrt(np.mean(shares**2)))
    scales *= stress / stress.max()
    usable = np.flatnonzero(np.all(features != 0, axis=0))
    logs = np.log(np.abs(features[:, usable])) * scales[:, None]
    target = np.log(shares) * scales
    chosen = sorted(most_telling(logs, scales, target, min(_MOST_POWERS, len(target) - 3)))
    logs = np.column_stack([scales, logs[:, chosen]])
    return LogTable(features, scales, usable[chosen].tolist(), logs, target)


class PowerLaws:
    """A loss is a share of what the powers of the columns leave unexplained."""

    def __init__(self, device: Device, space: TreeSpace, table: LogTable, batch: int) -> None:
        basis = np.linalg.qr(table.logs)[0]
        rest = table.target - basis @ (basis.T @ table.target)
        # Padded to a few widths, since each needs its own interpreter.
        padding = np.zeros((len(rest), -basis.shape[1] % 4))
        columns = np.column_stack([table.features, table.scales, basis, padding])
        cases = Cases(columns, rest / max(float(np.linalg.norm(rest)), 1e-9))
        ending = log_projections(range(space.columns, columns.shape[1]))
        self._device, self._sums = device, TreeSums(device, space, ending, cases, batch)
        self.niches, self._sizes = niche_count(space), sizes_on(device, space, space.genes)

    def keep(self, state: State) -> None:
        """It remembers nothing."""

    def score(self, batch: Population, in_time: Callable[[], bool]) -> bool:
        if finished := self._sums.run(batch.genomes, in_time):
            items = range(len(batch.genomes))
            self._device.launch(_score, items, batch, self._sums.sums, self._sizes)
        return finished


def _score(item: int, batch: Population, sums: Any, sizes: Sizes) -> None:
    whole, explained = sums[item, 0], sums[item, 1] ** 2
    new = whole * (1 + _ROUNDING) + 1e-7
    for column in range(2, sums.shape[1]):
        new -= sums[item, column] ** 2
    size, batch.niches[item] = size_and_niche(batch.genomes[item], sizes)
    # What rounding may have hidden counts against it.
    loss = max(1.0 - explained / new, 0.0) + _ROUNDING * whole / new
    batch.losses[item] = loss if new > 0 and loss < 2 and size <= sizes.most else math.inf
