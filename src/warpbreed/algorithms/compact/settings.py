"""The compact GA and compact DE as the user sets them up."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from warpbreed.algorithms.base import MOST_CANDIDATES, Method, Strategy, Task, require_a_generation
from warpbreed.algorithms.compact.probability_vectors import (
    Binary,
    Differential,
    Gaussian,
    Vector,
    widths_of,
)
from warpbreed.algorithms.compact.runs import CompactRuns
from warpbreed.errors import InputError, flag, one_of, share, whole_number

_LEAST_USUAL, _LEAST_ON_A_BUDGET, _LARGEST_POPULATION = 200, 10, 1 << 29
_BITS_PER_GAUSSIAN = 100  # that would take as long to converge
_ELITIST_FACTOR = 8  # an elite pulls bits its way whether they are right or not
_CROWD_PER_RUN, _MOST_USUAL_RUNS = 16, 1024
_STEPS = 20  # that a run needs at least, in virtual populations
_MOST_BITS = 52


@dataclass(frozen=True, repr=False)
class _Compact(Method):
    _in_box: ClassVar[bool] = False

    population: int | None = None
    _: KW_ONLY
    runs: int | None = None
    inheritance: int | None = None

    def _population(self, task: Task, bits: int, factor: int = 1) -> int:
        if task.domain.permutations:
            name = type(self).__name__
            raise InputError(f"{name} cannot sample permutations. Use wb.COIN() or wb.GA().")
        if self.population is not None:
            return whole_number("population", self.population, 2, _LARGEST_POPULATION)
        # A run takes about sqrt(bits) populations of steps (Harik et al., 1999).
        rounds = math.sqrt(bits + 1)
        usual = factor * max(_LEAST_USUAL, math.ceil(2 * rounds * math.log(bits + 1)))
        if task.max_evaluations:
            usual = min(usual, max(_LEAST_ON_A_BUDGET, int(task.max_evaluations / (4 * rounds))))
        return min(task.first_population or usual, _LARGEST_POPULATION)

    def _runs(self, task: Task, vector: Vector, is_elitist: bool) -> Strategy:
        asked, budget = 1 if is_elitist else 2, task.max_evaluations
        if self.runs is None:
            runs = min(task.crowd // _CROWD_PER_RUN, _MOST_USUAL_RUNS)
            runs = min(runs, budget // (2 * asked * _STEPS * vector.population)) if budget else runs
            runs = max(1, runs, -(-len(task.starts) // asked))
        else:
            runs = whole_number("runs", self.runs, 1, MOST_CANDIDATES // 2)
        require_a_generation(budget, runs * asked)
        if len(task.starts) > runs * asked:
            raise InputError(
                f"x0 has {len(task.starts):,} starting points, but a step tries {runs * asked:,}. "
                "Give fewer, or more runs."
            )
        inheritance = self.inheritance
        limit = math.inf if inheritance is None else whole_number("inheritance", inheritance, 1)
        return CompactRuns(task, vector, runs, asked, float(limit))


@dataclass(frozen=True, repr=False, kw_only=True)
class CompactGA(_Compact):
    """The compact GA. It keeps a probability for each bit, and no population.

    A generation is one contest in each run. It stops when all runs have converged.

    Parameters
    ----------
    population : int, optional
        The virtual population: a contest moves a probability by one over this. It costs no memory.
    runs : int, optional
        Independent runs, side by side. By default they suit the device and the budget.
    elitism : bool
        Whether a new candidate meets the last winner, instead of another new one.
    inheritance : int, optional
        The most contests that an elite lasts, η. It implies `elitism`.
    coding : "gray", "binary" or "real"
        How a number is made of bits. With "real" it is drawn from a normal distribution instead.
    bits : int
        For each real number.
    """

    elitism: bool = False
    coding: str = "gray"
    bits: int = 20

    def _start(self, task: Task) -> Strategy:
        coding, domain = one_of("coding", self.coding, ("gray", "binary", "real")), task.domain
        is_elitist = flag("elitism", self.elitism) or self.inheritance is not None
        if coding == "real":
            vector = Gaussian(domain, self._population(task, _BITS_PER_GAUSSIAN * domain.genes))
            return self._runs(task, vector, is_elitist)
        bits = whole_number("bits", self.bits, 1, _MOST_BITS)
        factor = _ELITIST_FACTOR if is_elitist else 1
        population = self._population(task, int(widths_of(domain, bits).sum()), factor)
        return self._runs(task, Binary(domain, population, bits, coding == "gray"), is_elitist)


@dataclass(frozen=True, repr=False, kw_only=True)
class CompactDE(_Compact):
    """Compact differential evolution. It keeps a mean and a variance for each variable.

    A generation is one contest with the elite in each run. It stops when all runs have converged.

    Parameters
    ----------
    population, runs, inheritance : int, optional
        As for wb.CompactGA.
    mutation : float
        F, the weight of the difference between two samples.
    recombination : float
        The chance that a variable is new, and not the elite's.
    """

    mutation: float = 0.5
    recombination: float = 0.3

    def _start(self, task: Task) -> Strategy:
        weight = share("mutation", self.mutation, 2)
        crossover = share("recombination", self.recombination)
        population = self._population(task, _BITS_PER_GAUSSIAN * task.domain.genes)
        return self._runs(task, Differential(task.domain, population, weight, crossover), True)
