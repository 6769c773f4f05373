"""Runs a program from its Before section to its After section, alone or on islands."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpbreed.devices.random import choose_seed
from warpbreed.devices.selection import choose_device
from warpbreed.easea.command_line import Request
from warpbreed.easea.islands import ProgramCharter
from warpbreed.easea.launcher import Workshop
from warpbreed.easea.outputs import Outputs
from warpbreed.easea.population_file import load_population, save_population
from warpbreed.easea.process import Exited
from warpbreed.easea.search import Plan, ProgramSearch, Start
from warpbreed.easea.statistics import HEADING, Census, Statistics, pooled
from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.history import History
from warpbreed.engine.islands.run import voyage
from warpbreed.engine.islands.settings import Customs, Islands
from warpbreed.engine.loop import Run, run
from warpbreed.engine.stopping import Limits, Status
from warpbreed.errors import InputError, warn
from warpbreed.file_kinds import POPULATION
from warpbreed.files import require_writable
from warpbreed.storage.state import State

_STDOUT, _STDERR = 1, 2


class Choices(NamedTuple):
    """What EASEA has no flag for."""

    device: str | None
    islands: Islands | None
    checkpoint: Path | None
    is_aside: bool  # whether the program's output goes to standard error


class Outcome(NamedTuple):
    best: float
    individual: str  # as the program displays it
    seed: int
    device: str
    run: Run


class Session:
    """`say` is for remarks on the run, and `show` for what EASEA prints."""

    def __init__(
        self, request: Request, choices: Choices, say: Callable[[str], None],
        show: Callable[[str], None],
    ) -> None:  # fmt: skip
        self._request, self._say, self._show = request, say, show
        program, read, settings, words = request
        self._device, self._jobs = request.device(choices.device), read("nbCPUThreads", 0) or None
        self._islands = request.islands(choices.islands, warn)
        self._limits, self._statistics = Limits(read("timeLimit", 0) or None), Statistics()
        self._outputs, self._has_heading = Outputs(request.name, read, settings), False
        usual = f"{request.name}.pop"
        self._pop = Path(read("outputFile", usual)) if read("savePopulation") else None
        written = [*self._outputs.paths, *filter(None, (self._pop, choices.checkpoint))]
        _require_apart([Path(program.file), *written])
        if self._pop:
            require_writable(self._pop, POPULATION)
        self._checkpoint, seed = None, read("seed", None)
        if choices.checkpoint:
            identity = request.identity() | (self._islands._identity() if self._islands else {})
            self._checkpoint = Checkpoint(choices.checkpoint, identity)
        start, source = None, Path(read("inputFile", usual))
        if read("startFromFile"):
            start = Start(str(source), load_population(source, program))
        self._seed, seed = seed, choose_seed(seed)  # a checkpoint may hold another
        self._plan = Plan(
            program, settings, seed, words, request.flags, start, self._jobs is not None,
            self._device == "auto", _STDERR if choices.is_aside else _STDOUT, str(Path.cwd()),
        )  # fmt: skip

    @contextlib.contextmanager
    def outcome(self) -> Iterator[Outcome]:
        """The After section runs on leaving. It may raise Exited before there is an outcome."""
        with contextlib.ExitStack() as stack:
            if self._checkpoint:
                stack.enter_context(self._checkpoint.opened())
                self._plan = self._plan._replace(seed=self._checkpoint.seed(self._seed))
            plan = self._plan
            device = stack.enter_context(
                choose_device("cpu" if self._islands else self._device, self._jobs)
            )
            if device.note:
                warn(f"Using the CPU. {device.note}")
            workshop = Workshop(plan, device, self._jobs, _ignore if self._islands else warn)
            stack.callback(workshop.close)
            search = workshop.population(plan.seed, plan.output)
            if self._islands:
                ending, used = self._on_islands(search, self._islands)
            else:
                ending, used = self._alone(search, workshop), workshop.device.names
            shown, best = "", int(search.losses.argmin())
            with contextlib.suppress(Exited):
                if self._pop:
                    save_population(self._pop, plan.program, search.saved())
                self._list(search, "printFinalPopulation")
                shown = search.shown(best)
            yield Outcome(float(search.fitness()[best]), shown, plan.seed, used, ending)
            self._outputs.finish(self._statistics)
            with contextlib.suppress(Exited):
                search.finish()

    def _alone(self, search: ProgramSearch, workshop: Workshop) -> Run:
        self._say(f"Running on {workshop.device.description}, seed {self._plan.seed}.")
        history, origin = History(), 0.0

        def restart_clock(status: Status) -> None:
            nonlocal origin
            origin = time.perf_counter() - workshop.cpu.compile_seconds

        def report() -> None:
            if search.generation == 1:
                self._list(search, "printInitialPopulation")
            since = time.perf_counter() - workshop.cpu.compile_seconds - origin
            self._report(search.generation, history.status.seconds + since, search.census)

        def keep_statistics(state: State) -> None:
            self._statistics.keep(state)
            restart_clock(history.status)

        search.before_end_hook, search.keep_more = report, keep_statistics
        restart_clock(history.status)
        watching = restart_clock, history, self._checkpoint, self._say
        return run(search, workshop.cpu, self._limits, *watching)

    def _on_islands(self, home: ProgramSearch, islands: Islands) -> tuple[Run, str]:
        """The best of each island then make up the population at home."""
        plan, statistics, history = self._plan, self._statistics, History()
        customs, sign = Customs(islands, plan.seed), plan.settings.sign
        charter = ProgramCharter(customs, plan, self._device, self._jobs, statistics)
        with voyage(charter, self._limits, history, self._checkpoint, self._say) as trip:

            def report(status: Status) -> None:
                if status.generation > statistics.generations:
                    census = pooled([each.census for each in trip.summaries], sign)
                    self._report(status.generation, status.seconds, census)

            self._say(f"Running {trip.description}, seed {plan.seed}.")
            ending = trip.run(report)
        if not trip.summaries:
            raise Exited
        home.become(
            np.concatenate([each.best for each in trip.summaries]), ending.status.generation
        )
        return ending, ",".join(dict.fromkeys(each.device for each in trip.summaries))

    def _report(self, generations: int, seconds: float, census: Census) -> None:
        line = self._statistics.add(generations - 1, seconds, census)
        self._outputs.update(self._statistics)
        if self._request.read("printStats", True):
            self._show(line if self._has_heading else f"{HEADING}\n{line}")
            self._has_heading = True

    def _list(self, search: ProgramSearch, flag: str) -> None:
        if self._request.read(flag):
            for number, fitness in enumerate(search.fitness()):
                self._show(f"{search.shown(number).rstrip()} fitness: {fitness:.8g}")


def _ignore(note: str) -> None:
    """The islands say it."""


def _require_apart(paths: list[Path]) -> None:
    places = [path.resolve() for path in paths]
    for path, place in zip(paths, places, strict=True):
        if places.count(place) > 1:
            raise InputError(f"{path} would serve for two things. Name another file for one.")
