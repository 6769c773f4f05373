"""Keeps every island on a host while hosts come and go, and a record from which to restart it."""

import queue
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from warpbreed.engine.islands import protocol
from warpbreed.engine.islands.hosts import Host, HostInfo, HostLost, HostPool
from warpbreed.engine.islands.protocol import Migrants, StateParts, WorkRequest, WorkResponse
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.errors import InputError, warn
from warpbreed.storage.state import CorruptCheckpoint, State

_POLL_SECONDS = 0.05
_MAX_LOST_HOSTS = 8  # in a row, under one island


@dataclass
class IslandRecord:
    """What the client knows of an island: enough to start it again on any host.

    That is its last saved state and the migrants since. A generation depends on nothing else, so an
    island that is started again catches up along the same path.
    """

    index: int
    generation: int = 0  # the furthest that it has come
    evaluations: int = 0
    steps: list[GenerationOutcome] = field(default_factory=list)  # not yet in the run's history
    saved: StateParts | None = None
    saved_generation: int = 0
    migration_log: list[tuple[int, Migrants]] = field(default_factory=list)
    # The rest is not saved: it is learned again after resuming.
    host: Host | None = None
    host_generation: int | None = None  # behind `generation` while it catches up
    is_moving: bool = False  # to a host with less to do
    lost_hosts: int = 0  # since it last reported
    next_evaluations: int = 0
    stop_reason: str | None = None
    summary: Any = None
    emigrants: Migrants | None = None
    inbox: list[Migrants] = field(default_factory=list)
    saved_at: float = field(default_factory=time.perf_counter)
    reported_at: float = 0.0
    state_bytes: int = 0

    @property
    def is_current(self) -> bool:
        """Whether the island's host has caught up, so that its last status holds."""
        return self.host_generation == self.generation

    def update(self, status: protocol.IslandStatus, may_replay: bool) -> None:
        whole = [step for step in status.steps if step.cut_short_by is None]
        self.steps += whole[len(whole) - max(0, status.generation - self.generation) :]
        self.host_generation, self.lost_hosts = status.generation, 0
        self.reported_at = time.perf_counter()
        if status.generation >= self.generation:
            self.generation, self.evaluations = status.generation, status.evaluations
            self.next_evaluations, self.stop_reason = status.next_evaluations, status.stop_reason
            self.summary, self.emigrants = status.summary, status.emigrants
            self.state_bytes = status.state_bytes
        if status.saved is not None:
            self.saved, self.saved_generation = status.saved, status.generation
            self.saved_at = self.reported_at
        needed = self.saved_generation if may_replay else status.generation
        self.migration_log = [each for each in self.migration_log if each[0] >= needed]

    def move(self, host: Host | None) -> None:
        self.host, self.host_generation, self.is_moving = host, None, False

    def serialize(self, state: State) -> None:
        self.generation = state.count("generation", self.generation)
        self.evaluations = state.count("evaluations", self.evaluations)
        self.saved_generation = state.count("saved", self.saved_generation, high=self.generation)
        steps = np.array([step[:2] for step in self.steps], np.float64).reshape(-1, 2)
        steps = state.host_array("steps", steps, True, lambda s: np.isfinite(s[:, 0]).all())
        self.steps = [GenerationOutcome(int(count), loss) for count, loss in steps.tolist()]
        self.saved = _serialize_parts(state / "state", self.saved or {}) or None
        generations = np.array([after for after, _ in self.migration_log], np.int64)
        generations = state.host_array("deliveries", generations, any_length=True)
        given = [migrants for _, migrants in self.migration_log] or [{}] * len(generations)
        self.migration_log = [
            (after, _serialize_parts(state / f"delivery {k}", given[k]))
            for k, after in enumerate(generations.tolist())
        ]


def _serialize_parts(state: State, parts: StateParts) -> StateParts:
    """Save or restore the parts unchecked: the island checks them."""
    names = state.value("names", list(parts))
    if not state.is_restoring:
        state.parts.update({f"{state.prefix}{name}": part for name, part in parts.items()})
        return parts
    if not all(f"{state.prefix}{name}" in state.parts for name in names):
        raise CorruptCheckpoint("a part of an island is absent")
    return {name: state.parts[f"{state.prefix}{name}"] for name in names}


class IslandScheduler:
    """Assigns islands to hosts, sends requests to the hosts, and handles their events."""

    def __init__(self, hosts: HostPool, log: protocol.Log) -> None:
        self._hosts, self._log, self._warnings = hosts, log, set[str]()
        self.joined: dict[Host, HostInfo] = {}
        self.busy: dict[Host, WorkRequest] = {}
        self.records: Sequence[IslandRecord] = []
        self.is_fixed = hosts.is_fixed
        self._awaited, self._is_balanced = set(hosts.initial), False

    def wait_for_hosts(self) -> None:
        """Wait for the hosts that are there at the start, or else for the first."""
        if not self._awaited:
            warn("The Dask scheduler has no workers yet. The run starts when one joins.")
        while self._awaited or not self.joined:
            self.poll()

    def poll(self) -> tuple[Host, WorkResponse] | None:
        """Wait a moment for an event. Return it if it is a response."""
        self._hosts.check()
        try:
            host, event = self._hosts.events.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            return None
        self._awaited.discard(host)
        if isinstance(event, WorkResponse):
            for warning in event.warnings:
                self._warn_once(warning)
            return (host, event) if self.busy.pop(host, None) else None
        if isinstance(event, HostInfo):
            self.joined[host], self._is_balanced = event, False
            if self.records:
                self._log(f"The worker {host.name} has joined, with {event.description}.")
        elif isinstance(event, HostLost):
            self._lose(host)
        elif self.records and host not in self.joined:  # it must not end a long run
            self._warn_once(f"A worker that joined is not used. {event}")
        else:
            raise event
        return None

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            warn(warning)

    def _lose(self, host: Host) -> None:
        self._hosts.retry(host)
        if self.joined.pop(host, None) is None:
            return
        self._log(f"The worker {host.name} is lost. Its islands go on from their checkpoints.")
        self._is_balanced, request = False, self.busy.pop(host, None)
        for record in self.records:
            if record.host is host:
                record.move(None)
        for record in (self.records[task.island] for task in request.tasks) if request else ():
            record.lost_hosts += 1
            if record.lost_hosts >= _MAX_LOST_HOSTS:
                raise InputError(
                    f"{_MAX_LOST_HOSTS} workers in a row were lost while running island "
                    f"{record.index}. See their logs: the function may crash them, or they may "
                    "lack memory for the population."
                )

    def balance(self) -> None:
        """Even out the islands. With too few for all hosts, GPUs come first."""
        if self._is_balanced or not self.joined:
            return
        self._is_balanced, initial = True, self._hosts.initial
        loads = Counter[Host | None](
            each.host for each in self.records if each.host and not each.is_moving
        )
        hosts = sorted(self.joined, key=lambda host: (not self.joined[host].is_gpu, host.name))
        for record in self.records:
            if record.host is None:
                emptiest = min(hosts, key=loads.__getitem__)
                record.move(initial[record.index % len(initial)] if self.is_fixed else emptiest)
                loads[record.host] += 1
        for record in () if self.is_fixed else self.records:
            emptiest = min(hosts, key=loads.__getitem__)
            if loads[record.host] > loads[emptiest] + 1 and not record.is_moving:
                loads.update({record.host: -1, emptiest: 1})
                record.is_moving = True

    def release(self, record: IslandRecord) -> None:
        """Take an island off its host, once its state has come, so that it can go to another."""
        record.move(None)
        self._is_balanced = False

    def send(self, host: Host, request: WorkRequest) -> None:
        self.busy[host] = request
        host.send(request)
