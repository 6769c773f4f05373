"""The islands on one device. They stay there between errands."""

import contextlib
import math
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from warpbreed.devices.selection import choose_device
from warpbreed.engine.islands.protocol import (
    IslandSearch,
    IslandStatus,
    IslandTask,
    SearchSpec,
    WorkRequest,
    WorkResponse,
)
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.errors import InputError
from warpbreed.storage.state import State


@dataclass
class _IslandState:
    island: IslandSearch
    generation: int = 0
    evaluations: int = 0
    loss: float = math.inf

    def serialize(self, state: State) -> None:
        self.generation = state.count("island's generation", self.generation)
        self.evaluations = state.count("island's evaluations", self.evaluations)
        self.loss = state.number("island's loss", self.loss)
        self.island.search.serialize(state)


class IslandWorker:
    """Its device is closed when nothing refers to it any more, as after its client is lost."""

    def __init__(self, charter: SearchSpec, device: object, n_jobs: int | None) -> None:
        self._charter, self._warnings, self.is_stopped = charter, list[str](), threading.Event()
        self._residents: dict[int, _IslandState] = {}
        self._done: set[str] = set()
        self.device = opened = choose_device(device, n_jobs)
        stack = contextlib.ExitStack()
        stack.callback(opened.close)
        self.close = weakref.finalize(self, stack.close)
        if opened.fallback_reason:
            self._warnings.append(f"Using the CPU. {opened.fallback_reason}")
        with opened.active():
            self._founder = charter.founder(opened, n_jobs, self._warnings.append)
        stack.callback(self._founder.close)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask copies all results off a worker that retires. A copy is of no use, and is empty."""
        return tuple, ()

    def work(self, request: WorkRequest) -> WorkResponse:
        device, reports, failure = self.device, [], None
        started, compiled = time.perf_counter(), device.compile_seconds

        def seconds() -> float:
            return time.perf_counter() - started - (device.compile_seconds - compiled)

        def in_time() -> bool:
            return seconds() < request.deadline and not self.is_stopped.is_set()

        with device.active():
            for done, task in enumerate(request.tasks):
                if done and not (seconds() < request.seconds and in_time()):
                    break
                # Each gets its share of the time that is left.
                until = seconds() + (request.seconds - seconds()) / (len(request.tasks) - done)
                try:
                    island_state = self._resident(task, request.count)
                    reports.append(self._follow(task, island_state, until, seconds, in_time))
                except Exception as error:
                    if isinstance(error, InputError) and str(error).startswith(
                        "max_evaluations is"
                    ):
                        error.args = (f"Each island's share of {error}",)
                    failure = error
                    break
        notes, self._warnings[:] = self._warnings[:], []
        compiling = device.compile_seconds - compiled
        return WorkResponse(reports, seconds(), compiling, notes, self._founder.is_fast, failure)

    def _resident(self, task: IslandTask, count: int) -> _IslandState:
        if task.is_new:
            saved_state = None if task.saved is None else State(task.saved, is_restoring=True)
            with self._off_the_clock():
                island_state = _IslandState(self._founder.island(task.island, count, saved_state))
                if saved_state is not None:
                    island_state.serialize(saved_state)
            self._residents[task.island] = island_state
        return self._residents[task.island]

    @contextlib.contextmanager
    def _off_the_clock(self, only_the_first: str = "") -> Iterator[None]:
        """The first of its kind waits for CuPy to compile, which the device does not see."""
        started, compiled = time.perf_counter(), self.device.compile_seconds
        yield
        if only_the_first not in self._done:
            self.device.compile_seconds = compiled + time.perf_counter() - started
        self._done |= {only_the_first} - {""}

    def _stop_reason(self, island_state: _IslandState) -> str | None:
        stop_at = self._charter.stop_at
        is_reached = stop_at is not None and island_state.loss <= stop_at
        return "stop_at" if is_reached else island_state.island.search.stop_reason

    def _follow(
        self,
        task: IslandTask,
        island_state: _IslandState,
        until: float,
        seconds: Callable[[], float],
        in_time: Callable[[], bool],
    ) -> IslandStatus:
        island, first, steps = (
            island_state.island,
            island_state.generation,
            list[GenerationOutcome](),
        )
        search, policy, is_whole = island.search, self._charter.policy, True
        while (now := island_state.generation) < task.generations and is_whole:
            # On another device, or with other limits, it may take another path as it catches up.
            quota = math.inf if now < task.catch_up_to else task.evaluations
            if now >= task.catch_up_to and self._stop_reason(island_state):
                break
            is_affordable = island_state.evaluations + search.next_evaluations <= quota
            if not is_affordable or (steps and not (seconds() < until and in_time())):
                break
            if migrants := [each for after, each in task.migration_log if after == now]:
                with self._off_the_clock("arrival"):
                    island.immigrate(migrants, now)
            stops = task.generations, task.catch_up_to, *(after for after, _ in task.migration_log)
            for step in island.advance(min(s for s in stops if s > now), quota, in_time):
                is_whole, island_state.loss = step.cut_short_by is None, step.loss
                island_state.generation += is_whole
                island_state.evaluations += step.evaluations
                steps.append(step)
        now, emigrants, state = island_state.generation, None, State()
        due = range(now - now % task.interval, first, -task.interval)
        if policy.islands.in_step:
            due = range(now, now + (now == task.generations and now % task.interval == 0))
        if is_whole and any(policy.sends(task.island, generation) for generation in due):
            with self._off_the_clock("departure"):
                emigrants = island.emigrants(now)
        if task.wants_state and now and is_whole and search.can_resume(False):
            island_state.serialize(state)
        return IslandStatus(
            task.island, now, island_state.evaluations, steps, search.next_evaluations,
            self._stop_reason(island_state), island.summary() if island_state.evaluations else None, emigrants,
            state.parts or None, island.state_bytes,
        )  # fmt: skip
