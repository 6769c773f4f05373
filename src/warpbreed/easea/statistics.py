"""EASEA's statistics of each generation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.storage.state import State

HEADING = (
    f"{'Generation':>10} {'Seconds':>9} {'Planned':>13} {'Evaluated':>13} "
    f"{'Best':>15} {'Mean':>12} {'Deviation':>12} {'Worst':>12}"
)
Row = tuple[float, ...]  # the generation, the seconds, and its PopulationStatistics


class PopulationStatistics(NamedTuple):
    """The evaluations so far, and the distribution of fitness in one generation."""

    planned: int
    evaluated: int
    best: float
    mean: float
    deviation: float
    worst: float


def summarize(
    planned: int, evaluated: int, fitness: NDArray[np.float64], sign: float
) -> PopulationStatistics:
    """The statistics of a population. A fitness of NaN is left out."""
    known = fitness[~np.isnan(fitness)]
    if not len(known):
        return PopulationStatistics(planned, evaluated, *[math.nan] * 4)
    best, worst = (known.min(), known.max())[:: int(sign)]
    with np.errstate(invalid="ignore"):
        values = map(float, (best, known.mean(), known.std(), worst))
        return PopulationStatistics(planned, evaluated, *values)


def pool_statistics(islands: Sequence[PopulationStatistics], sign: float) -> PopulationStatistics:
    """Combine the statistics of islands of equal size."""
    planned, evaluated, best, mean, deviation, worst = np.array(islands).T
    totals = int(planned.sum()), int(evaluated.sum())
    extremes = summarize(*totals, np.concatenate([best, worst]), sign)
    with np.errstate(invalid="ignore"):
        pooled_deviation = math.sqrt(np.mean(deviation**2) + mean.var())
        return extremes._replace(mean=float(mean.mean()), deviation=pooled_deviation)


class StatisticsTable:
    """A run's statistics, with a row for each generation."""

    def __init__(self) -> None:
        self.rows: list[Row] = []

    @property
    def generations(self) -> int:
        return int(self.rows[-1][0]) + 1 if self.rows else 0

    def add(self, generation: int, seconds: float, stats: PopulationStatistics) -> str:
        """Append a row, and return its line of text to go under HEADING."""
        self.rows.append((generation, seconds, *stats))
        planned, evaluated, best, mean, deviation, worst = stats
        return (
            f"{generation:10d} {seconds:9.3f} {planned:13d} {evaluated:13d} "
            f"{best:15.8g} {mean:12.5g} {deviation:12.5g} {worst:12.5g}"
        )

    @property
    def table(self) -> NDArray[np.float64]:
        return np.array(self.rows, np.float64).reshape(-1, 2 + len(PopulationStatistics._fields))

    def serialize(self, state: State) -> None:
        table = state.host_array("statistics", self.table, any_length=True)
        if state.is_restoring:
            self.rows = list(map(tuple, table.tolist()))
