"""The settings of the compact GA and compact DE."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from warpbreed.algorithms.base import MAX_CANDIDATES, AlgorithmContext, AlgorithmSpec, check_budget
from warpbreed.algorithms.compact import probability_vectors as vectors
from warpbreed.algorithms.compact.competition import CompactTournament
from warpbreed.algorithms.compact.runs import CompactRuns
from warpbreed.errors import InputError, check_bool, check_choice, check_fraction, check_int

_MIN_DEFAULT, _MIN_WITH_BUDGET, _MAX_POPULATION = 200, 10, 1 << 29
_BITS_PER_GAUSSIAN = 100  # a real-valued gene converges about as slowly as this many bits
_ELITIST_FACTOR = 8  # on the default population, since elitism makes bits converge sooner
_SATURATION_PER_RUN, _MAX_DEFAULT_RUNS = 16, 1024
_MIN_STEPS = 20  # a run needs this many steps, times its virtual population
_MAX_BITS = 52


@dataclass(frozen=True, repr=False)
class _Compact(AlgorithmSpec):
    _searches_box: ClassVar[bool] = False

    population: int | None = None
    _: KW_ONLY
    runs: int | None = None
    inheritance: int | None = None

    def _population(self, context: AlgorithmContext, bits: int, factor: int = 1) -> int:
        if context.domain.permutations:
            name = type(self).__name__
            raise InputError(f"{name} cannot sample permutations. Use wb.COIN() or wb.GA().")
        if self.population is not None:
            return check_int("population", self.population, 2, _MAX_POPULATION)
        # A run takes about sqrt(bits) populations of steps (Harik et al., 1999).
        rounds = math.sqrt(bits + 1)
        default = factor * max(_MIN_DEFAULT, math.ceil(2 * rounds * math.log(bits + 1)))
        if budget := context.max_evaluations:
            default = min(default, max(_MIN_WITH_BUDGET, int(budget / (4 * rounds))))
        return min(context.saved_population or default, _MAX_POPULATION)

    def _runs(
        self, context: AlgorithmContext, vector: vectors.ProbabilityVector, is_elitist: bool
    ) -> CompactRuns:
        samples, budget = 1 if is_elitist else 2, context.max_evaluations
        if self.runs is None:
            runs = min(context.saturating_population // _SATURATION_PER_RUN, _MAX_DEFAULT_RUNS)
            if budget:
                runs = min(runs, budget // (2 * samples * _MIN_STEPS * vector.population))
            runs = max(1, runs, -(-len(context.x0) // samples))
        else:
            runs = check_int("runs", self.runs, 1, MAX_CANDIDATES // 2)
        check_budget(budget, runs * samples)
        if len(context.x0) > runs * samples:
            raise InputError(
                f"x0 has {len(context.x0):,} starting points, but a step tries {runs * samples:,}. "
                "Give fewer, or more runs."
            )
        inheritance = self.inheritance
        limit = math.inf if inheritance is None else check_int("inheritance", inheritance, 1)
        lanes = context.device.lanes(context.domain.genes)
        return CompactRuns(context, CompactTournament(vector, lanes, samples, float(limit)), runs)


@dataclass(frozen=True, repr=False, kw_only=True)
class CompactGA(_Compact):
    """The compact GA. It keeps a probability for each bit, and no population.

    A generation is one tournament in each run. It stops when all runs have converged.

    Parameters
    ----------
    population : int, optional
        The virtual population n, which takes no memory. A tournament moves a probability by 1/n.
    runs : int, optional
        Independent runs, side by side. By default they suit the device and the budget.
    elitism : bool
        Whether a new candidate meets the last winner, instead of another new one.
    inheritance : int, optional
        The most tournaments that an elite lasts, η. It implies `elitism`.
    coding : "gray", "binary" or "real"
        How a number is made of bits. With "real" it is drawn from a normal distribution instead.
    bits : int
        For each real number.
    """

    elitism: bool = False
    coding: str = "gray"
    bits: int = 20

    def _start(self, context: AlgorithmContext) -> CompactRuns:
        domain = context.domain
        coding = check_choice("coding", self.coding, ("gray", "binary", "real"))
        is_elitist = check_bool("elitism", self.elitism) or self.inheritance is not None
        if coding == "real":
            population = self._population(context, _BITS_PER_GAUSSIAN * domain.genes)
            return self._runs(context, vectors.GaussianVector(domain, population), is_elitist)
        bits = check_int("bits", self.bits, 1, _MAX_BITS)
        factor = _ELITIST_FACTOR if is_elitist else 1
        total_bits = int(vectors.bits_per_gene(domain, bits).sum())
        population = self._population(context, total_bits, factor)
        vector = vectors.BernoulliVector(domain, population, bits, coding == "gray")
        return self._runs(context, vector, is_elitist)


@dataclass(frozen=True, repr=False, kw_only=True)
class CompactDE(_Compact):
    """Compact differential evolution. It keeps a mean and a variance for each variable.

    A generation is one tournament with the elite in each run. It stops when all have converged.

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

    def _start(self, context: AlgorithmContext) -> CompactRuns:
        weight = check_fraction("mutation", self.mutation, 2)
        crossover = check_fraction("recombination", self.recombination)
        population = self._population(context, _BITS_PER_GAUSSIAN * context.domain.genes)
        vector = vectors.DifferentialVector(context.domain, population, weight, crossover)
        return self._runs(context, vector, True)
