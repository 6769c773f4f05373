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
from warpbreed.easea.statistics import summarize
from warpbreed.easea.variables import GlobalVariables
from warpbreed.easea.variation import Breeder, CmaesBreeder, TreeBreeder
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.errors import InputError
from warpbreed.storage.state import CorruptCheckpoint, State

EXIT = "exit"
_COPIES_OF_A_CHILD, _OVERHEAD = 3, 64  # with a thread's, and a GPU's or an optimiser's; bytes
Bytes = NDArray[np.uint8]


class InitialPopulation(NamedTuple):
    file: str
    individuals: Bytes


class EaseaRunSpec(NamedTuple):
    """All that it takes to start a population, here or on a worker."""

    program: EzFile
    settings: EaseaSettings
    seed: int
    argv: list[str]  # for argv
    flags: dict[str, str]  # for setVariable
    start: InitialPopulation | None
    forces_threads: bool
    may_use_cpu: bool
    output: int  # the descriptor for what the program prints
    folder: str  # the user's current one


class EaseaSearch:
    def __init__(
        self, plan: EaseaRunSpec, build: BuiltProgram, process: ProgramProcess, cpu: Device, scoring: EaseaScorer,
        seed: int, mutes_setup: bool,
    ) -> None:  # fmt: skip
        self._plan, self._process, self._scoring = plan, process, scoring
        settings, control = plan.settings, process.control
        self._settings, self._sign = settings, settings.sign
        self._model = model = EaseaReplacement(ArrayRng(cpu, seed), *settings.survival)
        self.generation = self._planned = self._evaluations = 0
        self._losses, self._has_exited = np.empty(0), False
        self.statistics = summarize(0, 0, self._losses, self._sign)
        self._best: Bytes = np.empty(0, np.uint8)
        self.before_end_hook: Callable[[], None] = lambda: None
        self.serialize_extra: Callable[[State], None] = lambda state: None

        control.seed, control.generations = plan.seed, settings.generations
        control.mutation, control.crossover = settings.mutation, settings.crossover
        control.threads, control.forces_threads = cpu.threads, plan.forces_threads
        flags = "".join(f"{name}\0{value}\0" for name, value in plan.flags.items())
        given = np.frombuffer(os.fsencode(flags), np.uint8)
        sizes = process.call(Command.FLAGS, settings.population, settings.offspring, given).data
        numbers, size = sizes.view(np.int64).tolist()
        self.state_bytes = settings.population * size
        crowd = 1 + _COPIES_OF_A_CHILD * settings.offspring / settings.population
        require_memory(cpu, settings.population, int(crowd * (size + _OVERHEAD)))
        process.hook("before", mutes_setup)  # with the run's seed, so all islands have one problem
        process.hook("cuda", mutes_setup)
        control.seed, self._first_limit = seed, control.generations
        self._variables = GlobalVariables(process, build)

        self._breeder = Breeder(process, model)
        if settings.is_cmaes:
            self._breeder = CmaesBreeder(process, model, settings, numbers)
        elif plan.program.opcodes:
            self._breeder = TreeBreeder(process, model, plan.program, settings.depths)

    @property
    def next_evaluations(self) -> int:
        return self._settings.offspring if self.generation else self._settings.population

    @property
    def stop_reason(self) -> str | None:
        if self._has_exited:
            return EXIT
        is_over = self.generation >= max(1, self._process.control.generations)  # hooks may move it
        return "max_generations" if is_over else None

    @property
    def losses(self) -> NDArray[np.float64]:
        return self._losses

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
        return [GenerationOutcome(self._evaluations - before, float(self._losses.min()))]

    def _generation(self) -> None:
        process, settings = self._process, self._settings
        self._planned += self.next_evaluations
        self._breeder.breed(self._read_losses(PARENTS), self.next_evaluations)
        if self._plan.start and not self.generation:
            self._start_from(self._plan.start)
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
        chosen = self._model.survive(
            self.generation, Members(None, parents), Members(None, children)
        )
        self._survive(chosen, np.concatenate([parents, children]))

    def _start_from(self, start: InitialPopulation) -> None:
        """Of too many, the best are taken. Too few are joined by new ones."""
        if self._process.call(Command.LOAD, True, self._sign < 0, start.individuals).value < 0:
            raise InputError(
                f"The individuals in {start.file} do not fit the genome. Give its arrays the sizes "
                "that they had, or start afresh."
            )

    def _score(self, group: int, reevaluate: bool = False) -> None:
        self._evaluations += self._scoring.score(self._process, group, reevaluate)

    def _read_losses(self, group: int) -> NDArray[np.float64]:
        """Any hook may have changed them."""
        losses = self._sign * self._process.fitness(group)
        return np.where(np.isnan(losses), math.inf, losses)

    def _survive(self, chosen: NDArray[Any], losses: NDArray[np.float64]) -> None:
        """`chosen` counts the parents, then the children. They are sorted by rising fitness."""
        chosen = chosen[np.argsort(self._sign * losses[chosen], kind="stable")].astype(np.int64)
        losses = losses[chosen]
        self._process.call(Command.SURVIVE, int(losses.argmin()), int(losses.argmax()), chosen)
        self._losses = losses

    def dump(self, first: int = 0, count: int | None = None) -> Bytes:
        last = len(self._losses) if count is None else first + count
        return self._process.call(Command.SAVE, first, last).data.copy()

    @property
    def best(self) -> Bytes:
        """After the program has ended, the last that was asked for."""
        with contextlib.suppress(ProgramExited):
            self._best = self.dump(int(self._losses.argmin()), 1)
        return self._best

    def _load(self, saved: Bytes, count: int | None = None) -> NDArray[np.float64]:
        """They become the children. Return their losses."""
        is_whole = self._process.call(Command.LOAD, 0, 0, saved).value == 0
        losses = self._read_losses(CHILDREN)
        if not (is_whole and len(losses) and count in (None, len(losses))):
            raise CorruptCheckpoint("its individuals do not fit the genome")
        return losses

    def immigrate(self, saved: Sequence[Bytes], replaced: Callable[[int], list[int]]) -> None:
        """`replaced` gives the places for so many."""
        arrivals = self._load(np.concatenate(saved))
        if self._settings.reevaluates_immigrants:
            self._score(CHILDREN, reevaluate=True)
            arrivals = self._read_losses(CHILDREN)
        chosen, places = np.arange(size := len(self._losses)), replaced(min(len(arrivals), size))
        chosen[places] = size + np.argsort(arrivals, kind="stable")[: len(places)]
        self._survive(chosen, np.concatenate([self._read_losses(PARENTS), arrivals]))

    def set_population(self, saved: Bytes, generation: int, count: int | None = None) -> None:
        """Take these individuals for the population."""
        losses, parents = self._load(saved, count), len(self._losses)
        self._survive(parents + np.arange(len(losses)), np.concatenate([self._losses, losses]))
        self.generation = generation

    def display(self, number: int) -> str:
        return self._process.call(Command.SHOW, number).data.tobytes().decode(errors="replace")

    def fitness(self) -> NDArray[np.float64]:
        return self._sign * self._losses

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
            self.statistics = summarize(
                self._planned, self._evaluations, self.fitness(), self._sign
            )
        self._model.serialize(state)
        self._breeder.serialize(state / "breeder")
        self.serialize_extra(state)
