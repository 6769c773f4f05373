"""What the process that runs the islands knows of one: enough to start it again anywhere.

That is its last saved state and the migrants since. A generation depends on nothing else, so an
island that is started again catches up along the same path.

Keeps every island on a host, while hosts come and go, and carries errands to them.
"""

import queue
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from warpbreed.engine.islands.hosts import Host, Hosts, Joined, Lost
from warpbreed.engine.islands.protocol import Errand, Migrants, Parts, Reply, Report
from warpbreed.engine.loop import Step
from warpbreed.errors import InputError, warn
from warpbreed.storage.state import DamagedState, State


@dataclass
class Ledger:
    number: int
    generation: int = 0  # the furthest that it has come
    evaluations: int = 0
    steps: list[Step] = field(default_factory=list)  # the last ones, not yet in the run's history
    saved: Parts | None = None
    saved_generation: int = 0
    deliveries: list[tuple[int, Migrants]] = field(default_factory=list)
    # The rest is found again after resuming.
    host: Host | None = None
    at: int | None = None  # its generation on that host, which may be catching up
    is_leaving: bool = False  # for a host with less to do
    losses: int = 0  # of hosts, since it last reported
    next_evaluations: int = 0
    ending: str | None = None
    summary: Any = None
    emigrants: Migrants | None = None
    inbox: list[Migrants] = field(default_factory=list)
    saved_at: float = field(default_factory=time.perf_counter)
    reported_at: float = 0.0
    state_bytes: int = 0

    @property
    def is_current(self) -> bool:
        """Its host has caught up, so what it last said holds."""
        return self.at == self.generation

    def note(self, report: Report, may_replay: bool) -> None:
        whole = [step for step in report.steps if step.cut_short_by is None]
        self.steps += whole[len(whole) - max(0, report.generation - self.generation) :]
        self.at, self.losses, self.reported_at = report.generation, 0, time.perf_counter()
        if report.generation >= self.generation:
            self.generation, self.evaluations = report.generation, report.evaluations
            self.next_evaluations, self.ending = report.next_evaluations, report.ending
            self.summary, self.emigrants = report.summary, report.emigrants
            self.state_bytes = report.state_bytes
        if report.saved is not None:
            self.saved, self.saved_generation = report.saved, report.generation
            self.saved_at = self.reported_at
        needed = self.saved_generation if may_replay else report.generation
        self.deliveries = [each for each in self.deliveries if each[0] >= needed]

    def move(self, host: Host | None) -> None:
        self.host, self.at, self.is_leaving = host, None, False

    def keep(self, state: State) -> None:
        self.generation = state.count("generation", self.generation)
        self.evaluations = state.count("evaluations", self.evaluations)
        self.saved_generation = state.count("saved", self.saved_generation, most=self.generation)
        steps = np.array([step[:2] for step in self.steps], np.float64).reshape(-1, 2)
        steps = state.host_array("steps", steps, True, lambda s: np.isfinite(s[:, 0]).all())
        self.steps = [Step(int(evaluations), loss) for evaluations, loss in steps.tolist()]
        self.saved = _kept_parts(state / "state", self.saved or {}) or None
        afters = np.array([after for after, _ in self.deliveries], np.int64)
        afters = state.host_array("deliveries", afters, any_length=True)
        given = [migrants for _, migrants in self.deliveries] or [{}] * len(afters)
        self.deliveries = [
            (after, _kept_parts(state / f"delivery {k}", given[k]))
            for k, after in enumerate(afters.tolist())
        ]


def _kept_parts(state: State, parts: Parts) -> Parts:
    """As they are: the island checks them."""
    names = state.value("names", list(parts))
    if not state.is_restoring:
        state.parts.update({f"{state.prefix}{name}": part for name, part in parts.items()})
        return parts
    if not all(f"{state.prefix}{name}" in state.parts for name in names):
        raise DamagedState("a part of an island is absent")
    return {name: state.parts[f"{state.prefix}{name}"] for name in names}


_TICK = 0.05  # seconds between looks at the clock
_MOST_LOSSES = 8  # in a row, of the hosts of one island


class Fleet:
    def __init__(self, hosts: Hosts, say: Callable[[str], None]) -> None:
        self._hosts, self._say, self._notes = hosts, say, set[str]()
        self.joined: dict[Host, Joined] = {}
        self.busy: dict[Host, Errand] = {}
        self.ledgers: Sequence[Ledger] = []
        self._awaited, self._is_placed = set(hosts.wanted), False

    @property
    def is_fixed(self) -> bool:
        return self._hosts.is_fixed

    def gather(self) -> None:
        """Wait for the hosts that are there at the start, or else for the first."""
        if not self._awaited:
            warn("The Dask scheduler has no workers yet. The run starts when one joins.")
        while self._awaited or not self.joined:
            self.listen()

    def listen(self) -> tuple[Host, Reply] | None:
        """Wait a moment for mail."""
        self._hosts.check()
        try:
            host, mail = self._hosts.mail.get(timeout=_TICK)
        except queue.Empty:
            return None
        self._awaited.discard(host)
        if isinstance(mail, Reply):
            for note in mail.notes:
                self._note(note)
            return (host, mail) if self.busy.pop(host, None) else None
        if isinstance(mail, Joined):
            self.joined[host], self._is_placed = mail, False
            if self.ledgers:
                self._say(f"The worker {host.name} has joined, with {mail.description}.")
        elif isinstance(mail, Lost):
            self._lose(host)
        elif self.ledgers and host not in self.joined:  # it must not end a long run
            self._note(f"A worker that joined is not used. {mail}")
        else:
            raise mail
        return None

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.add(note)
            warn(note)

    def _lose(self, host: Host) -> None:
        self._hosts.retry(host)
        if self.joined.pop(host, None) is None:
            return
        self._say(f"The worker {host.name} is lost. Its islands go on from their checkpoints.")
        self._is_placed, errand = False, self.busy.pop(host, None)
        for ledger in self.ledgers:
            if ledger.host is host:
                ledger.move(None)
        for ledger in (self.ledgers[order.island] for order in errand.orders) if errand else ():
            ledger.losses += 1
            if ledger.losses >= _MOST_LOSSES:
                raise InputError(
                    f"{_MOST_LOSSES} workers in a row were lost while running island "
                    f"{ledger.number}. See their logs: the function may crash them, or they may "
                    "lack memory for the population."
                )

    def place(self) -> None:
        """Even out the islands. With too few for all hosts, GPUs come first."""
        if self._is_placed or not self.joined:
            return
        self._is_placed, wanted = True, self._hosts.wanted
        loads = Counter[Host | None](
            each.host for each in self.ledgers if each.host and not each.is_leaving
        )
        hosts = sorted(self.joined, key=lambda host: (not self.joined[host].is_gpu, host.name))
        for ledger in self.ledgers:
            if ledger.host is None:
                emptiest = min(hosts, key=loads.__getitem__)
                ledger.move(wanted[ledger.number % len(wanted)] if self.is_fixed else emptiest)
                loads[ledger.host] += 1
        for ledger in () if self.is_fixed else self.ledgers:
            emptiest = min(hosts, key=loads.__getitem__)
            if loads[ledger.host] > loads[emptiest] + 1 and not ledger.is_leaving:
                loads.update({ledger.host: -1, emptiest: 1})
                ledger.is_leaving = True

    def release(self, ledger: Ledger) -> None:
        """Its state has come, so it can go to another host."""
        ledger.move(None)
        self._is_placed = False

    def send(self, host: Host, errand: Errand) -> None:
        self.busy[host] = errand
        host.send(errand)
