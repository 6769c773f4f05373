"""One population of a program, for the run loop or as an island."""

import contextlib
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.base import Members
from warpbreed.algorithms.common.array_rng import ArrayRng
from warpbreed.algorithms.genetic.easea_replacement import EaseaReplacement
from warpbreed.devices.base import Device
from warpbreed.devices.memory import require_memory
from warpbreed.easea.codegen.build import BuiltProgram
from warpbreed.easea.parsing.ez_file import EzFile
from warpbreed.easea.process import (
    CHILDREN,
    COPIES,
    PARENTS,
    Command,
    ProgramExited,
    ProgramProcess,
)
from warpbreed.easea.scoring import EaseaScorer
from warpbreed.easea.settings import EaseaSettings
from warpbreed.easea.statistics import PopulationStatistics, summarize
from warpbreed.easea.variables import GlobalVariables
from warpbreed.easea.variation import Breeder, CmaesBreeder, TreeBreeder
from warpbreed.engine.islands import protocol
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.errors import InputError
from warpbreed.storage.state import CorruptCheckpoint, State

EXIT = "exit"
_COPIES_OF_A_CHILD = 3  # itself, a thread's, and a GPU's or an optimiser's
_OVERHEAD = 64  # bytes for each individual
Bytes = NDArray[np.uint8]


class InitialPopulation(NamedTuple):
    """The individuals of `--startFromFile`."""

    file: str
    individuals: Bytes


class EaseaRunSpec(NamedTuple):
    """All that it takes to start a population, here or on a worker."""

    program: EzFile
    settings: EaseaSettings
    seed: int
    argv: list[str]  # the program's own arguments
    flags: dict[str, str]  # for setVariable
    start: InitialPopulation | None
    forces_threads: bool
    may_use_cpu: bool
    output: int  # the descriptor for what the program prints
    folder: str  # the user's working directory


class EaseaSummary(NamedTuple):
    """Where one population stands, with its best individual."""

    statistics: PopulationStatistics
    best: Bytes
    device: str


class EaseaSearch(protocol.IslandSearch):
    """A population that lives in the program's process. Selection is done here, in Python."""

    def __init__(
        self, spec: EaseaRunSpec, build: BuiltProgram, process: ProgramProcess, cpu: Device,
        scorer: EaseaScorer, seed: int, mutes_setup: bool, device_names: str,
    ) -> None:  # fmt: skip
        self._device_names = device_names
        self._spec, self._process, self._scorer = spec, process, scorer
        settings, control = spec.settings, process.control
        self._settings, self._sign = settings, settings.sign
        self._replacement = replacement = EaseaReplacement(ArrayRng(cpu, seed), *settings.survival)
        self.generation = self._planned = self._evaluations = 0
        self.losses, self._has_exited = np.empty(0), False
        self.statistics = summarize(0, 0, self.losses, self._sign)
        self._best: Bytes = np.empty(0, np.uint8)
        self.before_end_hook: Callable[[], None] = lambda: None
        self.serialize_extra: Callable[[State], None] = lambda state: None

        control.seed, control.generations = spec.seed, settings.generations
        control.mutation, control.crossover = settings.mutation, settings.crossover
        control.threads, control.forces_threads = cpu.threads, spec.forces_threads
        flags = "".join(f"{name}\0{value}\0" for name, value in spec.flags.items())
        given = np.frombuffer(os.fsencode(flags), np.uint8)
        sizes = process.call(Command.FLAGS, settings.population, settings.offspring, given).data
        numbers, size = sizes.view(np.int64).tolist()
        self.state_bytes = settings.population * size
        copies = 1 + _COPIES_OF_A_CHILD * settings.offspring / settings.population
        require_memory(cpu, settings.population, int(copies * (size + _OVERHEAD)))
        process.hook("before", mutes_setup)  # with the run's seed, so all islands have one problem
        process.hook("cuda", mutes_setup)
        control.seed, self._first_limit = seed, control.generations
        self._variables = GlobalVariables(process, build)

        self._breeder = Breeder(process, replacement)
        if settings.is_cmaes:
            self._breeder = CmaesBreeder(process, replacement, settings, numbers)
        elif spec.program.opcodes:
            self._breeder = TreeBreeder(process, replacement, spec.program, settings.depths)

    @property
    def next_evaluations(self) -> int:
        return self._settings.offspring if self.generation else self._settings.population

    @property
    def stop_reason(self) -> str | None:
        if self._has_exited:
            return EXIT
        is_over = self.generation >= max(1, self._process.control.generations)  # hooks may move it
        return "max_generations" if is_over else None

    def can_resume(self, after_signal: bool) -> bool:
        return not self._has_exited

    def advance(self, in_time: Callable[[], bool]) -> list[GenerationOutcome]:
        """As in EASEA, the time limit cuts no generation short."""
        before, process = self._evaluations, self._process
        process.control.generation = self.generation
        try:
            if self.generation:
                process.hook("beginning")
            self._generation()
            self.generation += 1
            fitness = process.fitness(PARENTS)
            self.statistics = summarize(self._planned, self._evaluations, fitness, self._sign)
            self.before_end_hook()
            if self.generation > 1:
                process.hook("end")
        except ProgramExited:
            if not self.generation:
                raise
            self._has_exited = True
            if self.generation == process.control.generation:
                return []
        return [GenerationOutcome(self._evaluations - before, float(self.losses.min()))]

    def _generation(self) -> None:
        process, settings = self._process, self._settings
        self._planned += self.next_evaluations
        self._breeder.breed(self._read_losses(PARENTS), self.next_evaluations)
        if self._spec.start and not self.generation:
            self._start_from(self._spec.start)
        self._score(CHILDREN, settings.always_evaluates)
        if settings.always_evaluates and self.generation:
            self._score(PARENTS, reevaluate=True)
        if settings.optimiser_iterations:
            process.call(Command.OPTIMISE, settings.optimiser_iterations)
            self._score(COPIES)
            is_better = self._read_losses(COPIES) < self._read_losses(CHILDREN)
            process.call(Command.ADOPT, settings.is_baldwinian, 0, is_better)
        if self.generation:
            process.hook("before reduce")
        parents, children = map(self._read_losses, (PARENTS, CHILDREN))
        self._breeder.tell(children)
        members = Members(None, parents), Members(None, children)
        chosen = self._replacement.survive(self.generation, *members)
        self._survive(chosen, np.concatenate([parents, children]))

    def _start_from(self, start: InitialPopulation) -> None:
        """Load the first generation: the best of too many, or too few along with new ones."""
        if self._process.call(Command.LOAD, True, self._sign < 0, start.individuals).value < 0:
            raise InputError(
                f"The individuals in {start.file} do not fit the genome. Give its arrays the sizes "
                "that they had, or start afresh."
            )

    def _score(self, group: int, reevaluate: bool = False) -> None:
        self._evaluations += self._scorer.score(self._process, group, reevaluate)

    def _read_losses(self, group: int) -> NDArray[np.float64]:
        """Read a group's losses afresh, since any hook may have changed them."""
        losses = self._sign * self._process.fitness(group)
        return np.where(np.isnan(losses), math.inf, losses)

    def _survive(self, chosen: NDArray[Any], losses: NDArray[np.float64]) -> None:
        """Keep the `chosen` of the parents followed by the children, in order of rising fitness."""
        chosen = chosen[np.argsort(self._sign * losses[chosen], kind="stable")].astype(np.int64)
        losses = losses[chosen]
        self._process.call(Command.SURVIVE, int(losses.argmin()), int(losses.argmax()), chosen)
        self.losses = losses

    def dump(self, first: int = 0, count: int | None = None) -> Bytes:
        last = len(self.losses) if count is None else first + count
        return self._process.call(Command.SAVE, first, last).data.copy()

    def _load(self, saved: Bytes, count: int | None = None) -> NDArray[np.float64]:
        """Load individuals as the children. Return their losses."""
        is_whole = self._process.call(Command.LOAD, 0, 0, saved).value == 0
        losses = self._read_losses(CHILDREN)
        if not (is_whole and len(losses) and count in (None, len(losses))):
            raise CorruptCheckpoint("its individuals do not fit the genome")
        return losses

    def emigrants(self, select: protocol.SelectEmigrants) -> protocol.Migrants | None:
        if self._has_exited:
            return None
        [index] = select(self.losses)
        return {"individual": self.dump(index, 1)[None]}

    def immigrate(
        self, batches: Sequence[protocol.Migrants], select: protocol.SelectReplaced
    ) -> None:
        saved = [batch.get("individual", np.empty(0)).ravel() for batch in batches]
        if any(each.dtype != np.uint8 for each in saved):
            raise CorruptCheckpoint("its migrants do not fit the genome")
        arrivals = self._load(np.concatenate(saved))
        if self._settings.reevaluates_immigrants:
            self._score(CHILDREN, reevaluate=True)
            arrivals = self._read_losses(CHILDREN)
        chosen = np.arange(size := len(self.losses))
        replaced = select(self.losses, min(len(arrivals), size))
        chosen[replaced] = size + np.argsort(arrivals, kind="stable")[: len(replaced)]
        self._survive(chosen, np.concatenate([self._read_losses(PARENTS), arrivals]))

    def summary(self) -> EaseaSummary:
        with contextlib.suppress(ProgramExited):  # then the best is that of the last summary
            self._best = self.dump(int(self.losses.argmin()), 1)
        return EaseaSummary(self.statistics, self._best, self._device_names)

    def set_population(self, saved: Bytes, generation: int, count: int | None = None) -> None:
        """Replace the population by the individuals of a dump."""
        losses, parents = self._load(saved, count), len(self.losses)
        self._survive(parents + np.arange(len(losses)), np.concatenate([self.losses, losses]))
        self.generation = generation

    def display(self, index: int) -> str:
        return self._process.call(Command.SHOW, index).data.tobytes().decode(errors="replace")

    def fitness(self) -> NDArray[np.float64]:
        return self._sign * self.losses

    def finish(self) -> None:
        self._process.control.generation = self.generation
        self._process.hook("after")

    def serialize(self, state: State) -> None:
        control = self._process.control
        self.generation = state.count("generation", self.generation, 1, 2**31 - 1)
        self._planned = state.count("planned", self._planned)
        self._evaluations = state.count("evaluated", self._evaluations)
        added = control.generations - self._first_limit  # by hooks; the limit itself may be raised
        control.generations = self._first_limit + state.count("added generations", added, -(2**31))
        control.mutation = state.number("mutation", control.mutation)
        control.crossover = state.number("crossover", control.crossover)
        self._variables.serialize(state)
        individuals = state.host_array("individuals", self.dump(), any_length=True)
        if state.is_restoring:
            self.set_population(individuals, self.generation, self._settings.population)
            fitness = self.fitness()
            self.statistics = summarize(self._planned, self._evaluations, fitness, self._sign)
        self._replacement.serialize(state)
        self._breeder.serialize(state / "breeder")
        self.serialize_extra(state)
