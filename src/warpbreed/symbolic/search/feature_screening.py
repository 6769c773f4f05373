"""Feature screening: reduces a wide table to the columns that runs of small programs use.

After Langdon and Harrison (2008). Here the programs see each column's ranks as normal scores, so
that no skewed column or outlier hides a trend.
"""

import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.devices.memory import require_memory
from warpbreed.devices.selection import thread_count
from warpbreed.expressions.formula import columns_of, decode
from warpbreed.fitness.forward_selection import forward_select
from warpbreed.fitness.linear_scaling import SCALING_SIZE, standardize
from warpbreed.machine.cases import Cases
from warpbreed.machine.operators import choose_operators
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.storage.state import State
from warpbreed.symbolic.model import FeatureUsage
from warpbreed.symbolic.scoring.least_squares import LinearScalingScorer, scoring_bytes
from warpbreed.symbolic.search.demes import Demes, DemeSettings
from warpbreed.symbolic.search.sizing import DemeSizes, budget_of

MAX_UNSCREENED_COLUMNS = 500
_NODES, _RUNS, _GENERATIONS = 9, 8, (15, 60)
_ROWS, _CELLS = (256, 4096), 1 << 25
_FROM_RUNS, _FROM_STEPWISE, _FROM_CORRELATION = 16, 10, 6  # columns that are kept
_DEME_SETTINGS = DemeSettings((0.01, 0.03), _GENERATIONS[1])
_FALSE_DISCOVERY_RATE = 0.05
_RANKED_CELLS = 1 << 19  # at a time


class ScreenedFeatures(NamedTuple):
    """The columns that screening keeps for one target, and the evidence for them."""

    columns: list[int]
    usage: FeatureUsage
    significant: int = 0  # how many columns correlate significantly with the target

    def serialize(self, state: State, width: int) -> "ScreenedFeatures":
        def field(name: str, numbers: Any, limit: int) -> list[int]:
            array = np.array(list(numbers), np.int64)
            array = state.host_array(name, array, True, lambda a: np.all((a >= 0) & (a < limit)))
            return array.tolist()

        runs, counts = self.usage
        used, times = field("used", counts, width), field("times", counts.values(), 2**31)
        usage = FeatureUsage(state.count("runs", runs), dict(zip(used, times, strict=False)))
        columns = field("columns", self.columns, width) or [0]
        return ScreenedFeatures(columns, usage, state.count("telling", self.significant, 0, width))


class FeatureScreener:
    """Screens the columns for each target in turn, on one sample of the rows."""

    def __init__(self, features: NDArray[Any], seed: int) -> None:
        (rows, width), self._seed = features.shape, seed
        count = min(rows, int(np.clip(_CELLS // width, *_ROWS)))
        self._rows = np.sort(np.random.default_rng(seed).choice(rows, count, False))
        self._scores, step = np.empty((count, width), np.float32), _RANKED_CELLS // count

        def rank(first: int) -> None:
            part = slice(first, first + step)
            self._scores[:, part] = _normal_scores(features[self._rows, part].T).T

        with ThreadPoolExecutor(thread_count()) as pool:
            list(pool.map(rank, range(0, width, step)))

    def screen(
        self,
        device: Device,
        values: NDArray[np.float64],
        population: int | None,
        within_budget: Callable[[int], bool],
    ) -> ScreenedFeatures:
        """Choose the columns. `within_budget` is asked before each generation, with its size."""
        scores, ones = self._scores, np.ones(len(self._rows))
        target, standardized = standardize(_normal_scores(values[None, self._rows])[0], ones)
        cases = Cases(scores, standardized), target
        demes, space, generations = self._demes(device, cases, population)
        runs, chosen, seen = 0, Counter[int](), Counter[int]()
        while runs < _RUNS:
            done = 0
            while done < generations and within_budget(demes.count):
                demes.advance(lambda: True)
                device.synchronize()
                done, demes.restarting = done + 1, []
            if not done:
                break
            for losses, trees in zip(*demes.restart_all(), strict=True):
                found = [
                    (loss, columns_of(decode(tree, space.operators)))
                    for loss, tree in zip(losses, trees, strict=True)
                    if loss < math.inf
                ]
                chosen.update(min(found, key=self._description_length, default=(0, []))[1])
                seen.update({column for _, columns in found for column in columns})
                runs += 1
        kept = sorted(seen, key=lambda k: (-chosen[k], -seen[k], k))[:_FROM_RUNS]
        standardized, ones = standardized.astype(np.float32), ones.astype(np.float32)
        kept += forward_select(scores, ones, standardized, min(_FROM_STEPWISE, len(ones) - 2))
        z_scores = np.abs(standardized @ scores) / math.sqrt(len(ones))  # standard normal for noise
        kept += np.argsort(-z_scores, kind="stable")[:_FROM_CORRELATION].tolist()
        usage = FeatureUsage(runs, dict(chosen))
        return ScreenedFeatures(sorted(set(kept)), usage, _count_significant(z_scores))

    def _description_length(self, found: tuple[float, list[int]]) -> float:
        """The nats needed to describe the target, given a program's loss and columns."""
        (rows, width), (loss, columns) = self._scores.shape, found
        return rows / 2 * math.log(loss) + len(columns) * math.log(width)

    def _demes(
        self, device: Device, cases: Any, population: int | None
    ) -> tuple[Demes, TreeSpace, int]:
        width, budget = self._scores.shape[1], budget_of(device)
        space = TreeSpace(choose_operators(["+", "-", "*"]), width, _NODES)
        population = population or budget.population
        # A run should try every column, in each generation if it can.
        runs = int(np.clip(population // (4 * width), 1, _RUNS))
        size = population // runs
        batch = min(runs * size, 4 * budget.batch_bytes // scoring_bytes(space))
        table_bytes = self._scores.nbytes * 9 // 8
        require_memory(device, population, 8 * _NODES + 20, table_bytes, (batch, 200))
        scorer = LinearScalingScorer(device, space, cases, _NODES + SCALING_SIZE, batch)
        sizes = DemeSizes(runs, size, batch)
        demes = Demes(device, space, scorer, sizes, _DEME_SETTINGS, self._seed ^ 1 << 61)
        return demes, space, int(np.clip(30 * width // size, *_GENERATIONS))


def _count_significant(z_scores: NDArray[Any]) -> int:
    """How many two-sided tests pass the Benjamini-Hochberg procedure."""
    from scipy.special import ndtr
    from scipy.stats import false_discovery_control

    return int(np.sum(false_discovery_control(2 * ndtr(-z_scores)) <= _FALSE_DISCOVERY_RATE))


def _normal_scores(rows: NDArray[Any]) -> NDArray[np.float64]:
    """The normal scores of each row's ranks. Equal values share a score."""
    from scipy.special import ndtri
    from scipy.stats import rankdata

    count = rows.shape[1]
    doubled = (2 * rankdata(np.ascontiguousarray(rows), axis=1)).astype(np.intp)
    return ndtri((np.arange(2 * count + 1).clip(2) - 1) / (2 * count))[doubled]
