"""How large a search is: its trees, rows, populations and batches, and their memory."""

from typing import NamedTuple

from warpbreed.algorithms.base import MOST_CANDIDATES, require_a_generation
from warpbreed.devices.base import Device
from warpbreed.devices.memory import require_room
from warpbreed.fitness.linear_scaling import SCALING_SIZE
from warpbreed.machine.cases import FIRST_FEATURE
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.storage.state import DamagedState, State
from warpbreed.symbolic.scoring.base import niche_count
from warpbreed.symbolic.scoring.least_squares import regression_bytes

FITTING_ROWS, FACTOR_ROWS, FACTOR_NODES = 256, 192, 20
_FEWEST_BY_DEFAULT = 256
_FEWEST_GENERATIONS = 20  # that a default population leaves within max_evaluations
_FEWEST_FOR_FACTORS = 64
_FACTOR_SHARE = 0.75  # of the population; a factor takes a tenth of the time of a whole formula


class _Budget(NamedTuple):
    population: int  # by default, at most
    genes: int  # population times nodes, by default at most
    rows: int  # that the search sees
    run_size: int  # at least
    runs: int  # at most
    batch_bytes: int


_CPU = _Budget(8192, 1 << 21, 4096, 512, 4, 16 << 20)
_GPU = _Budget(1 << 18, 1 << 25, 8192, 2048, 32, 512 << 20)


class Plan(NamedTuple):
    runs: int
    population: int  # of each run
    batch: int

    @property
    def total(self) -> int:
        return self.runs * self.population


class Sizing(NamedTuple):
    population: int
    rows: int
    formulas: Plan
    factors: Plan | None

    def keep(self, state: State) -> "Sizing":
        """Batches are left as they are: they depend on the device."""

        def kept(name: str, plan: Plan) -> Plan:
            runs = state.count(f"{name} runs", plan.runs, 1, MOST_CANDIDATES)
            each = state.count(f"{name} in a run", plan.population, 1, MOST_CANDIDATES // runs)
            return Plan(runs, each, min(plan.batch, runs * each))

        population = state.count("population", self.population, 2)
        rows, formulas = state.count("rows", self.rows, 1), kept("formulas", self.formulas)
        return Sizing(population, rows, formulas, self.factors and kept("factors", self.factors))


def tree_nodes(max_size: int) -> int:
    """Leave room for linear scaling, except in formulas so short that they may do without it."""
    return max_size - SCALING_SIZE if max_size > 16 else max_size


def budget_of(device: Device) -> _Budget:
    return _CPU if device.name == "cpu" else _GPU


def choose_sizing(
    device: Device,
    space: TreeSpace,
    rows: int,
    population: int | None,
    max_evaluations: int | None,
    wants_factors: bool,
    earlier: State | None = None,
    parts: int = 1,
) -> Sizing:
    """The defaults depend on the kind of device and the size limit alone, so that runs repeat.

    The default population is one of so many `parts` of the usual one.
    """
    if earlier is not None:
        earlier /= "sizing"
        first = earlier.count("population", 0, 2)
        sizing = choose_sizing(device, space, rows, first, None, wants_factors).keep(earlier)
        if (sizing.formulas.total + (sizing.factors.total if sizing.factors else 0)) != first:
            raise DamagedState("its runs do not add up to its population")
        return sizing
    budget = budget_of(device)
    if population is None:
        wanted = min(budget.population, budget.genes // space.genes) // parts
        population = 1 << (max(_FEWEST_BY_DEFAULT, wanted).bit_length() - 1)
        if max_evaluations is not None:
            affordable = max(max_evaluations // _FEWEST_GENERATIONS, min(max_evaluations, 50))
            population = min(population, affordable)
    else:
        require_a_generation(max_evaluations, population)
    rows, batch = min(rows, budget.rows), budget.batch_bytes // regression_bytes(space)
    _check_memory(device, space, rows, population, min(batch, population), budget.runs)

    def plan(count: int) -> Plan:
        most_runs = max(1, min(budget.runs, count // budget.run_size))
        runs = next(runs for runs in range(most_runs, 0, -1) if count % runs == 0)
        return Plan(runs, count // runs, min(count, batch))

    if not wants_factors or population < _FEWEST_FOR_FACTORS:
        return Sizing(population, rows, plan(population), None)
    # The formulas get a round number, so that they split into runs whatever the population.
    formulas = int(population * (1 - _FACTOR_SHARE))
    formulas -= formulas % max(1, min(budget.runs, formulas // budget.run_size))
    return Sizing(population, rows, plan(formulas), plan(population - formulas))


def _check_memory(
    device: Device, space: TreeSpace, rows: int, population: int, batch: int, runs: int
) -> None:
    tables = 4 * (rows + 2 * FITTING_ROWS + FACTOR_ROWS + 512) * (FIRST_FEATURE + space.columns)
    elites = 2 * runs * niche_count(space) * space.genes * 4
    each = 2 * space.genes * space.dtype.itemsize + 8 + 4 + 8  # a loss, a niche and two parents
    require_room(device, population, each, tables + elites, (batch, regression_bytes(space)))
