"""Advances the islands on one device. They stay there between requests."""

import contextlib
import math
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from warpbreed.devices.selection import choose_device
from warpbreed.engine.islands import protocol
from warpbreed.engine.islands.protocol import IslandStatus, IslandTask, WorkRequest, WorkResponse
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.errors import InputError
from warpbreed.storage.state import State


@dataclass
class _IslandState:
    search: protocol.IslandSearch
    generation: int = 0
    evaluations: int = 0
    loss: float = math.inf

    def serialize(self, state: State) -> None:
        self.generation = state.count("island's generation", self.generation)
        self.evaluations = state.count("island's evaluations", self.evaluations)
        self.loss = state.number("island's loss", self.loss)
        self.search.serialize(state)


class IslandWorker:
    """The islands on one device, which take turns to carry out the tasks of each request.

    The device is also closed when nothing refers to the worker any more, as after a lost client.
    """

    def __init__(self, config: protocol.IslandConfig, device: object, n_jobs: int | None) -> None:
        self._config, self._warnings, self.is_stopped = config, list[str](), threading.Event()
        self._islands: dict[int, _IslandState] = {}
        self._warmed_up: set[str] = set()
        warn, stack = self._warnings.append, contextlib.ExitStack()
        self.device = choose_device(device, n_jobs, warn)
        stack.callback(self.device.close)
        self.close = weakref.finalize(self, stack.close)
        with self.device.active():
            self._make_search = stack.enter_context(config.spec.open(self.device, n_jobs, warn))

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask copies all results off a worker that retires. A copy is of no use, and is empty."""
        return tuple, ()

    def work(self, request: WorkRequest) -> WorkResponse:
        device, statuses, failure = self.device, [], None
        started, compiled = time.perf_counter(), device.compile_seconds

        def seconds() -> float:
            return time.perf_counter() - started - (device.compile_seconds - compiled)

        def in_time() -> bool:
            return seconds() < request.deadline and not self.is_stopped.is_set()

        with device.active():
            for done, task in enumerate(request.tasks):
                if done and not (seconds() < request.seconds and in_time()):
                    break
                # Each task gets an equal part of the time that is left.
                until = seconds() + (request.seconds - seconds()) / (len(request.tasks) - done)
                try:
                    if task.is_new:
                        self._start_island(task, request.island_count)
                    statuses.append(self._run_task(task, until, seconds, in_time))
                except Exception as error:
                    failure = error
                    break
        if isinstance(failure, InputError) and failure.parameter == "max_evaluations":
            failure = InputError(f"Each island's share of {failure}")
        warnings, self._warnings[:] = self._warnings[:], []
        compiling = device.compile_seconds - compiled
        is_fast = any(island.search.is_fast for island in self._islands.values())
        return WorkResponse(statuses, seconds(), compiling, warnings, is_fast, failure)

    def _start_island(self, task: IslandTask, island_count: int) -> None:
        slot = protocol.IslandSlot(task.island, island_count, self._config.policy)
        saved_state = None if task.saved is None else State(task.saved, is_restoring=True)
        with self._off_the_clock():
            island = _IslandState(self._make_search(slot, saved_state))
            if saved_state is not None:
                island.serialize(saved_state)
        self._islands[task.island] = island

    @contextlib.contextmanager
    def _off_the_clock(self, first_of: str = "") -> Iterator[None]:
        """Count the block as compiling, or with `first_of`, only the first block of that name.

        That one waits for CuPy to compile, which the device does not see.
        """
        started, compiled = time.perf_counter(), self.device.compile_seconds
        yield
        if first_of not in self._warmed_up:
            self.device.compile_seconds = compiled + time.perf_counter() - started
        self._warmed_up |= {first_of} - {""}

    def _stop_reason(self, island: _IslandState) -> str | None:
        stop_at = self._config.stop_at
        is_reached = stop_at is not None and island.loss <= stop_at
        return "stop_at" if is_reached else island.search.stop_reason

    def _run_task(
        self, task: IslandTask, end: float, clock: Callable[[], float], in_time: Callable[[], bool]
    ) -> IslandStatus:
        island, policy = self._islands[task.island], self._config.policy
        search, first, is_whole = island.search, island.generation, True
        steps: list[GenerationOutcome] = []
        while (now := island.generation) < task.generations and is_whole:
            # On another device, or with other limits, it may take another path as it catches up.
            quota = math.inf if now < task.catch_up_to else task.evaluations
            if now >= task.catch_up_to and self._stop_reason(island):
                break
            is_affordable = island.evaluations + search.next_evaluations <= quota
            if not is_affordable or (steps and not (clock() < end and in_time())):
                break
            if batches := [batch for after, batch in task.migration_log if after == now]:
                with self._off_the_clock("immigration"):
                    search.immigrate(batches, partial(policy.select_replaced, task.island, now))
            stops = task.generations, task.catch_up_to, *(after for after, _ in task.migration_log)
            for step in search.advance_until(min(s for s in stops if s > now), quota, in_time):
                is_whole, island.loss = step.cut_short_by is None, step.loss
                island.generation += is_whole
                island.evaluations += step.evaluations
                steps.append(step)
        now, emigrants, state = island.generation, None, State()
        due = range(now - now % task.interval, first, -task.interval)
        if policy.islands.in_step:
            due = range(now, now + (now == task.generations and now % task.interval == 0))
        if is_whole and any(policy.sends(task.island, generation) for generation in due):
            with self._off_the_clock("emigration"):
                emigrants = search.emigrants(partial(policy.select_emigrants, task.island, now))
        if task.wants_state and now and is_whole and search.can_resume(False):
            island.serialize(state)
        return IslandStatus(
            task.island, now, island.evaluations, steps, search.next_evaluations,
            self._stop_reason(island), search.summary() if island.evaluations else None, emigrants,
            state.parts or None, search.state_bytes,
        )  # fmt: skip
