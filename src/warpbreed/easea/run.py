"""Runs a program from its Before section to its After section, alone or on islands."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpbreed.devices.random import choose_seed
from warpbreed.devices.selection import choose_device
from warpbreed.easea.command_line import CommandLine
from warpbreed.easea.islands import EaseaSearchSpec
from warpbreed.easea.launcher import ProgramLauncher
from warpbreed.easea.outputs import StatisticsFiles
from warpbreed.easea.population_file import load_population, save_population
from warpbreed.easea.process import ProgramExited
from warpbreed.easea.search import EaseaRunSpec, EaseaSearch, InitialPopulation
from warpbreed.easea.statistics import (
    HEADING,
    PopulationStatistics,
    StatisticsTable,
    pool_statistics,
)
from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.history import History
from warpbreed.engine.islands.run import open_islands
from warpbreed.engine.islands.settings import Islands, MigrationPolicy
from warpbreed.engine.loop import RunOutcome, run_loop
from warpbreed.engine.stopping import Limits, Status
from warpbreed.errors import InputError, warn
from warpbreed.file_kinds import POPULATION
from warpbreed.files import require_writable
from warpbreed.storage.state import State

_STDOUT, _STDERR = 1, 2


class EaseaRunOptions(NamedTuple):
    """What EASEA has no flag for."""

    device: str | None
    islands: Islands | None
    checkpoint: Path | None
    prints_to_stderr: bool  # whether the program's output goes to standard error


class EaseaResult(NamedTuple):
    best: float
    individual: str  # as the program displays it
    seed: int
    device: str
    run: RunOutcome


class EaseaRun:
    """`log` is for remarks on the run, and `show` for what EASEA prints."""

    def __init__(
        self, request: CommandLine, choices: EaseaRunOptions, log: Callable[[str], None],
        show: Callable[[str], None],
    ) -> None:  # fmt: skip
        self._request, self._log, self._show = request, log, show
        program, read, settings, words = request
        self._device, self._jobs = request.device(choices.device), read("nbCPUThreads", 0) or None
        self._islands = request.islands(choices.islands, warn)
        self._limits, self._statistics = Limits(read("timeLimit", 0) or None), StatisticsTable()
        self._outputs, self._has_heading = StatisticsFiles(request.name, read, settings), False
        usual = f"{request.name}.pop"
        self._pop = Path(read("outputFile", usual)) if read("savePopulation") else None
        written = [*self._outputs.paths, *filter(None, (self._pop, choices.checkpoint))]
        _require_apart([Path(program.file), *written])
        if self._pop:
            require_writable(self._pop, POPULATION)
        self._checkpoint, seed = None, read("seed", None)
        if choices.checkpoint:
            signature = request.signature() | (self._islands._signature() if self._islands else {})
            self._checkpoint = Checkpoint(choices.checkpoint, signature)
        start, source = None, Path(read("inputFile", usual))
        if read("startFromFile"):
            start = InitialPopulation(str(source), load_population(source, program))
        self._seed, seed = seed, choose_seed(seed)  # a checkpoint may hold another
        self._plan = EaseaRunSpec(
            program, settings, seed, words, request.flags, start, self._jobs is not None,
            self._device == "auto", _STDERR if choices.prints_to_stderr else _STDOUT, str(Path.cwd()),
        )  # fmt: skip

    @contextlib.contextmanager
    def outcome(self) -> Iterator[EaseaResult]:
        """The After section runs on leaving. It may raise Exited before there is an outcome."""
        with contextlib.ExitStack() as stack:
            if self._checkpoint:
                stack.enter_context(self._checkpoint.opened())
                self._plan = self._plan._replace(seed=self._checkpoint.resolve_seed(self._seed))
            plan = self._plan
            device = stack.enter_context(
                choose_device("cpu" if self._islands else self._device, self._jobs)
            )
            if device.fallback_reason:
                warn(f"Using the CPU. {device.fallback_reason}")
            workshop = ProgramLauncher(plan, device, self._jobs, _ignore if self._islands else warn)
            stack.callback(workshop.close)
            search = workshop.launch(plan.seed, plan.output)
            if self._islands:
                ending, used = self._on_islands(search, self._islands)
            else:
                ending, used = self._alone(search, workshop), workshop.device.names
            shown, best = "", int(search.losses.argmin())
            with contextlib.suppress(ProgramExited):
                if self._pop:
                    save_population(self._pop, plan.program, search.dump())
                self._list(search, "printFinalPopulation")
                shown = search.display(best)
            yield EaseaResult(float(search.fitness()[best]), shown, plan.seed, used, ending)
            self._outputs.finish(self._statistics)
            with contextlib.suppress(ProgramExited):
                search.finish()

    def _alone(self, search: EaseaSearch, workshop: ProgramLauncher) -> RunOutcome:
        self._log(f"Running on {workshop.device.description}, seed {self._plan.seed}.")
        history, origin = History(), 0.0

        def restart_clock(status: Status) -> None:
            nonlocal origin
            origin = time.perf_counter() - workshop.cpu.compile_seconds

        def report() -> None:
            if search.generation == 1:
                self._list(search, "printInitialPopulation")
            since = time.perf_counter() - workshop.cpu.compile_seconds - origin
            self._report(search.generation, history.status.seconds + since, search.statistics)

        def keep_statistics(state: State) -> None:
            self._statistics.serialize(state)
            restart_clock(history.status)

        search.before_end_hook, search.serialize_extra = report, keep_statistics
        restart_clock(history.status)
        watching = restart_clock, history, self._checkpoint, self._log
        return run_loop(search, workshop.cpu, self._limits, *watching)

    def _on_islands(self, home: EaseaSearch, islands: Islands) -> tuple[RunOutcome, str]:
        """The best of each island then make up the population at home."""
        plan, statistics, history = self._plan, self._statistics, History()
        policy, sign = MigrationPolicy(islands, plan.seed), plan.settings.sign
        charter = EaseaSearchSpec(policy, plan, self._device, self._jobs, statistics)
        with open_islands(charter, self._limits, history, self._checkpoint, self._log) as trip:

            def report(status: Status) -> None:
                if status.generation > statistics.generations:
                    census = pool_statistics([each.census for each in trip.summaries], sign)
                    self._report(status.generation, status.seconds, census)

            self._log(f"Running {trip.description}, seed {plan.seed}.")
            ending = trip.run(report)
        if not trip.summaries:
            raise ProgramExited
        home.set_population(
            np.concatenate([each.best for each in trip.summaries]), ending.status.generation
        )
        return ending, ",".join(dict.fromkeys(each.device for each in trip.summaries))

    def _report(self, generations: int, seconds: float, census: PopulationStatistics) -> None:
        line = self._statistics.add(generations - 1, seconds, census)
        self._outputs.update(self._statistics)
        if self._request.read("printStats", True):
            self._show(line if self._has_heading else f"{HEADING}\n{line}")
            self._has_heading = True

    def _list(self, search: EaseaSearch, flag: str) -> None:
        if self._request.read(flag):
            for number, fitness in enumerate(search.fitness()):
                self._show(f"{search.display(number).rstrip()} fitness: {fitness:.8g}")


def _ignore(note: str) -> None:
    """The islands say it."""


def _require_apart(paths: list[Path]) -> None:
    places = [path.resolve() for path in paths]
    for path, place in zip(paths, places, strict=True):
        if places.count(place) > 1:
            raise InputError(f"{path} would serve for two things. Name another file for one.")
