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
from warpbreed.engine.islands.protocol import Charter, Errand, Island, Order, Reply, Report
from warpbreed.engine.loop import Step
from warpbreed.errors import InputError
from warpbreed.storage.state import State


@dataclass
class _Resident:
    island: Island
    generation: int = 0
    evaluations: int = 0
    loss: float = math.inf

    def keep(self, state: State) -> None:
        self.generation = state.count("island's generation", self.generation)
        self.evaluations = state.count("island's evaluations", self.evaluations)
        self.loss = state.number("island's loss", self.loss)
        self.island.search.keep(state)


class Settlement:
    """Its device is closed when nothing refers to it any more, as after its client is lost."""

    def __init__(self, charter: Charter, device: object, n_jobs: int | None) -> None:
        self._charter, self._notes, self.is_stopped = charter, list[str](), threading.Event()
        self._residents: dict[int, _Resident] = {}
        self._done: set[str] = set()
        self.device = opened = choose_device(device, n_jobs)
        stack = contextlib.ExitStack()
        stack.callback(opened.close)
        self.close = weakref.finalize(self, stack.close)
        if opened.note:
            self._notes.append(f"Using the CPU. {opened.note}")
        with opened.active():
            self._founder = charter.founder(opened, n_jobs, self._notes.append)
        stack.callback(self._founder.close)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask copies all results off a worker that retires. A copy is of no use, and is empty."""
        return tuple, ()

    def work(self, errand: Errand) -> Reply:
        device, reports, failure = self.device, [], None
        started, compiled = time.perf_counter(), device.compile_seconds

        def seconds() -> float:
            return time.perf_counter() - started - (device.compile_seconds - compiled)

        def in_time() -> bool:
            return seconds() < errand.deadline and not self.is_stopped.is_set()

        with device.active():
            for done, order in enumerate(errand.orders):
                if done and not (seconds() < errand.seconds and in_time()):
                    break
                # Each gets its share of the time that is left.
                until = seconds() + (errand.seconds - seconds()) / (len(errand.orders) - done)
                try:
                    resident = self._resident(order, errand.count)
                    reports.append(self._follow(order, resident, until, seconds, in_time))
                except Exception as error:
                    if isinstance(error, InputError) and str(error).startswith(
                        "max_evaluations is"
                    ):
                        error.args = (f"Each island's share of {error}",)
                    failure = error
                    break
        notes, self._notes[:] = self._notes[:], []
        compiling = device.compile_seconds - compiled
        return Reply(reports, seconds(), compiling, notes, self._founder.is_quick, failure)

    def _resident(self, order: Order, count: int) -> _Resident:
        if order.is_new:
            earlier = None if order.saved is None else State(order.saved, is_restoring=True)
            with self._off_the_clock():
                resident = _Resident(self._founder.island(order.island, count, earlier))
                if earlier is not None:
                    resident.keep(earlier)
            self._residents[order.island] = resident
        return self._residents[order.island]

    @contextlib.contextmanager
    def _off_the_clock(self, only_the_first: str = "") -> Iterator[None]:
        """The first of its kind waits for CuPy to compile, which the device does not see."""
        started, compiled = time.perf_counter(), self.device.compile_seconds
        yield
        if only_the_first not in self._done:
            self.device.compile_seconds = compiled + time.perf_counter() - started
        self._done |= {only_the_first} - {""}

    def _ending(self, resident: _Resident) -> str | None:
        stop_at = self._charter.stop_at
        is_reached = stop_at is not None and resident.loss <= stop_at
        return "stop_at" if is_reached else resident.island.search.ending

    def _follow(
        self,
        order: Order,
        resident: _Resident,
        until: float,
        seconds: Callable[[], float],
        in_time: Callable[[], bool],
    ) -> Report:
        island, first, steps = resident.island, resident.generation, list[Step]()
        search, customs, is_whole = island.search, self._charter.customs, True
        while (now := resident.generation) < order.generations and is_whole:
            # On another device, or with other limits, it may take another path as it catches up.
            allowance = math.inf if now < order.known else order.evaluations
            if now >= order.known and self._ending(resident):
                break
            is_affordable = resident.evaluations + search.next_evaluations <= allowance
            if not is_affordable or (steps and not (seconds() < until and in_time())):
                break
            if migrants := [each for after, each in order.deliveries if after == now]:
                with self._off_the_clock("arrival"):
                    island.welcome(migrants, now)
            stops = order.generations, order.known, *(after for after, _ in order.deliveries)
            for step in island.advance(min(s for s in stops if s > now), allowance, in_time):
                is_whole, resident.loss = step.cut_short_by is None, step.loss
                resident.generation += is_whole
                resident.evaluations += step.evaluations
                steps.append(step)
        now, emigrants, state = resident.generation, None, State()
        due = range(now - now % order.interval, first, -order.interval)
        if customs.islands.in_step:
            due = range(now, now + (now == order.generations and now % order.interval == 0))
        if is_whole and any(customs.sends(order.island, generation) for generation in due):
            with self._off_the_clock("departure"):
                emigrants = island.emigrants(now)
        if order.wants_state and now and is_whole and search.can_resume(False):
            resident.keep(state)
        return Report(
            order.island, now, resident.evaluations, steps, search.next_evaluations,
            self._ending(resident), island.summary() if resident.evaluations else None, emigrants,
            state.parts or None, island.state_bytes,
        )  # fmt: skip
