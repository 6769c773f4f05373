"""Chooses the sizes of a search's populations, samples and batches, and checks their memory."""

import math
from typing import NamedTuple

import numpy as np

from warpbreed.algorithms.base import MAX_CANDIDATES, check_budget
from warpbreed.devices.base import Device
from warpbreed.devices.memory import require_memory
from warpbreed.machine.cases import FIRST_FEATURE
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.storage.state import CorruptCheckpoint, State
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.scoring.base import niche_count
from warpbreed.symbolic.scoring.least_squares import scoring_bytes
from warpbreed.symbolic.sums.search import SumSizes

FITTING_ROWS, FACTOR_ROWS, FACTOR_NODES = 256, 192, 20
_MIN_DEFAULT_POPULATION = 256
_MIN_GENERATIONS = 20  # that a default population leaves within max_evaluations
_MIN_POPULATION_FOR_FACTORS = 64
_FACTOR_FRACTION = 0.75  # of the population; a factor takes a tenth of the time of a whole formula


class DeviceBudget(NamedTuple):
    """The default sizes of a search on one kind of device."""

    population: int  # by default, at most
    genes: int  # population times nodes, by default at most
    rows: int  # that the search sees
    deme_size: int  # at least
    demes: int  # at most
    batch_bytes: int


_CPU = DeviceBudget(8192, 1 << 21, 4096, 512, 4, 16 << 20)
_GPU = DeviceBudget(1 << 18, 1 << 25, 8192, 2048, 32, 512 << 20)
# By population: the search for a law, and its rounds for each generation.
_SUM_BUDGETS = {
    _MIN_DEFAULT_POPULATION: (SumSizes(128, 2000, 5, 0.5, 100), 0.02),
    _CPU.population: (SumSizes(128, 24_000, 5, 0.125, 600), 0.6),
    _GPU.population: (SumSizes(128, 200_000, 8, 0.5, 20_000), 0.1),
}
_ROWS_PER_COLUMN, _APPROXIMATION_ROWS, _MIN_ATOMS = 64, (1024, 1024, 2048), 1000


class DemeSizes(NamedTuple):
    """How a population is split into demes, and how many trees are scored at a time."""

    demes: int
    population: int  # of each deme
    batch: int

    @property
    def total(self) -> int:
        return self.demes * self.population


class SearchSizes(NamedTuple):
    """A search's population, its split between formulas and factors, and its sampled rows."""

    population: int
    rows: int
    formulas: DemeSizes
    factors: DemeSizes | None

    def serialize(self, state: State) -> "SearchSizes":
        """Save or restore the sizes, except those of batches, which depend on the device."""

        def field(name: str, sizes: DemeSizes) -> DemeSizes:
            demes = state.count(f"{name} runs", sizes.demes, 1, MAX_CANDIDATES)
            each = state.count(f"{name} in a run", sizes.population, 1, MAX_CANDIDATES // demes)
            return DemeSizes(demes, each, min(sizes.batch, demes * each))

        population = state.count("population", self.population, 2)
        rows, formulas = state.count("rows", self.rows, 1), field("formulas", self.formulas)
        factors = self.factors and field("factors", self.factors)
        return SearchSizes(population, rows, formulas, factors)


def budget_of(device: Device) -> DeviceBudget:
    return _CPU if device.name == "cpu" else _GPU


def choose_sizes(
    device: Device,
    space: TreeSpace,
    rows: int,
    population: int | None,
    max_evaluations: int | None,
    wants_factors: bool,
    saved_state: State | None = None,
    divisor: int = 1,
) -> SearchSizes:
    """Choose or restore the sizes. Defaults ignore free memory, so that seeded runs repeat.

    The default population is divided by `divisor`.
    """
    if saved_state is not None:
        saved_state /= "sizing"
        first = saved_state.count("population", 0, 2)
        sizes = choose_sizes(device, space, rows, first, None, wants_factors).serialize(saved_state)
        if (sizes.formulas.total + (sizes.factors.total if sizes.factors else 0)) != first:
            raise CorruptCheckpoint("its runs do not add up to its population")
        return sizes
    budget = budget_of(device)
    if population is None:
        wanted = min(budget.population, budget.genes // space.genes) // divisor
        population = 1 << (max(_MIN_DEFAULT_POPULATION, wanted).bit_length() - 1)
        if max_evaluations is not None:
            affordable = max(max_evaluations // _MIN_GENERATIONS, min(max_evaluations, 50))
            population = min(population, affordable)
    else:
        check_budget(max_evaluations, population)
    rows, batch = min(rows, budget.rows), budget.batch_bytes // scoring_bytes(space)
    _check_memory(device, space, rows, population, min(batch, population), budget.demes)

    def split(count: int) -> DemeSizes:
        max_demes = max(1, min(budget.demes, count // budget.deme_size))
        demes = next(demes for demes in range(max_demes, 0, -1) if count % demes == 0)
        return DemeSizes(demes, count // demes, min(count, batch))

    if not wants_factors or population < _MIN_POPULATION_FOR_FACTORS:
        return SearchSizes(population, rows, split(population), None)
    # The formulas get a round number, so that they split into demes whatever the population.
    formulas = int(population * (1 - _FACTOR_FRACTION))
    formulas -= formulas % max(1, min(budget.demes, formulas // budget.deme_size))
    return SearchSizes(population, rows, split(formulas), split(population - formulas))


def sum_sizes(sizes: SearchSizes, data: Dataset) -> tuple[list[SumSizes], float]:
    """The sizes of the searches for a law and for an approximation, and their rounds a generation.

    They follow from the population and not from the device, so that any device resumes a run.
    """
    law, long_rows, rounds = _sum_budget(sizes.population)
    law = law._replace(rows=min(law.rows, _ROWS_PER_COLUMN * len(data.column_scales), data.rows))
    if (rows := min(long_rows, data.rows)) < 2 * law.rows:
        return [law], rounds
    atoms = max(2 * law.atoms * law.rows // rows, _MIN_ATOMS)
    return [law, law._replace(rows=rows, atoms=atoms, combinations=0)], rounds


def _sum_budget(population: int) -> tuple[SumSizes, int, float]:
    """Between the populations that have a budget, each figure follows a power law."""
    budgets = zip(_SUM_BUDGETS.values(), _APPROXIMATION_ROWS, strict=True)
    logs = np.log([[*sizes, rows, rounds] for (sizes, rounds), rows in budgets])
    given = math.log(population), np.log(list(_SUM_BUDGETS))
    rows, atoms, parents, share, draws, long_rows, rounds = (
        math.exp(np.interp(*given, each)) for each in logs.T
    )
    sizes = SumSizes(round(rows), round(atoms), round(parents), round(share, 3), round(draws))
    return sizes, round(long_rows), round(rounds, 3)


def _check_memory(
    device: Device, space: TreeSpace, rows: int, population: int, batch: int, demes: int
) -> None:
    tables = 4 * (rows + 2 * FITTING_ROWS + FACTOR_ROWS + 512) * (FIRST_FEATURE + space.columns)
    elites = 2 * demes * niche_count(space) * space.genes * 4
    each = 2 * space.genes * space.dtype.itemsize + 8 + 4 + 8  # a loss, a niche and two parents
    require_memory(device, population, each, tables + elites, (batch, scoring_bytes(space)))
