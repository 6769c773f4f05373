"""The archipelago, which presents all islands to the run loop as one search."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from warpbreed.engine.checkpoint import save_is_due
from warpbreed.engine.history import History
from warpbreed.engine.islands.hosts import Host
from warpbreed.engine.islands.protocol import IslandConfig, IslandTask, WorkRequest, WorkResponse
from warpbreed.engine.islands.scheduler import IslandRecord, IslandScheduler
from warpbreed.engine.loop import CONVERGED, GRACE_SECONDS, GenerationOutcome
from warpbreed.engine.stopping import Limits
from warpbreed.storage.state import State

_REQUEST_SECONDS = 0.5  # a worker's round trip takes about a fiftieth of this
_SECONDS_PER_HOST = 0.02  # requests in a large cluster are longer, to spare the scheduler
_FAST_INTERVAL, _SLOW_INTERVAL = 50, 10
_BYTES_PER_SECOND = 2e8  # the assumed speed of copying a state
_MAX_INBOX = 8  # batches of migrants, for a slow island
_DRAIN_SECONDS = 20.0


class Archipelago:
    """All islands as one search: it hands out work and routes the migrants.

    In step, generations enter the history when all islands have done them, a round at a time.
    Running free, the history follows the island that is furthest.
    """

    next_evaluations = 0  # the islands keep to the budget themselves

    def __init__(
        self, scheduler: IslandScheduler, config: IslandConfig, count: int, limits: Limits,
        history: History, is_saved: bool,
    ) -> None:  # fmt: skip
        self._scheduler, self._limits, self._history = scheduler, limits, history
        self._config, self._policy = config, config.policy
        self.records = scheduler.records = [IslandRecord(index) for index in range(count)]
        islands, self._opened_at = config.policy.islands, time.perf_counter()
        self._in_step, self._may_replay = islands.in_step, is_saved or not scheduler.is_fixed
        self._interval = islands.interval or int(islands.probability < 1)  # 0 until it is known
        self._generation = self._counted = 0  # as in the history
        self._loss, self._is_cut_short, self._has_warmed_up = math.inf, False, False
        self.stop_reason: str | None = None
        self._quotas: dict[int, float] = {}  # evaluations granted to islands that are running free
        self._reserved = 0.0  # those, and all that are spent
        self._compiling, self._waited = defaultdict[Host, float](float), 0.0

    @property
    def compile_seconds(self) -> float:
        return self._waited + max(self._compiling.values(), default=0)

    @property
    def evaluations(self) -> int:
        return sum(record.evaluations for record in self.records)

    @property
    def loss(self) -> float:
        """The lowest loss, also of generations that are not in the history."""
        return min([self._loss, *(each.steps[-1].loss for each in self.records if each.steps)])

    @property
    def uncounted(self) -> int:
        """Evaluations that are in no generation of the history."""
        return self.evaluations - self._counted

    @property
    def summaries(self) -> list[Any]:
        return [record.summary for record in self.records if record.summary is not None]

    def can_resume(self, after_signal: bool) -> bool:
        return bool(self._history.rows) and not self._is_cut_short

    def serialize(self, state: State) -> None:
        self._config.spec.serialize(state)
        state.count("islands", len(self.records))
        self._interval = state.count("interval", self._interval)
        self._generation = state.count("generation", self._generation)
        self._counted = state.count("evaluations", self._counted)
        self._loss = state.number("loss", self._loss)
        # A limit is no lasting reason to stop, since the next run may raise it.
        lasting = None if self.stop_reason in vars(self._limits) else self.stop_reason
        lasting = state.value("ending", lasting, lambda saved: isinstance(saved, str | None))
        self.stop_reason = self.stop_reason or lasting
        for record in self.records:
            record.serialize(state / f"island {record.index}")

    def advance(self, in_time: Callable[[], bool]) -> list[GenerationOutcome]:
        """Return at the end of a round, or after a moment with what has come."""
        started, credit, limit = time.perf_counter(), self.compile_seconds, self._limits.max_time
        while True:
            spent = time.perf_counter() - started - (self.compile_seconds - credit)
            left = (limit or math.inf) - self._history.status.seconds - spent * self._has_warmed_up
            if left > 0 and not self._is_cut_short:
                self._dispatch(left)
            if received := self._scheduler.poll():
                self._receive(*received)
                if not self._has_warmed_up and (not self._in_step or not self._scheduler.busy):
                    # The first requests are mostly loading and compiling.
                    self._waited = time.perf_counter() - started - received[1].seconds
                    self._has_warmed_up = True
                    self._compiling.clear()
            steps = self._synchronous_steps() if self._in_step else self._asynchronous_steps()
            if steps or self.stop_reason:
                return steps
            if not self._scheduler.busy and self._is_cut_short:
                return [GenerationOutcome(self.uncounted, self._loss, "max_time")]
            is_over = left <= 0 and not self._scheduler.busy  # or else a worker may be compiling
            if self._has_warmed_up and (is_over or (left > 0 and spent > _REQUEST_SECONDS)):
                return []

    def drain(self, wants_states: bool) -> None:
        """At the end, collect the responses under way, and each missing summary or state."""

        def is_outstanding(record: IslandRecord) -> bool:
            is_unsaved = record.is_current and record.saved_generation < record.generation
            lacks_summary = record.summary is None and record.generation > 0
            return (wants_states and is_unsaved) or lacks_summary

        is_needed, asked = wants_states or any(map(is_outstanding, self.records)), set[int]()
        deadline = time.perf_counter() + (_DRAIN_SECONDS if is_needed else 2 * _REQUEST_SECONDS)
        while time.perf_counter() < deadline or not self.summaries:
            self._scheduler.balance()
            outstanding = [r for r in self.records if is_outstanding(r) and r.index not in asked]
            for host, records in self._idle(outstanding).items():
                tasks = [self._task(r, r.generation, math.inf, wants_states) for r in records]
                self._send(host, tasks, math.inf, math.inf)
            if not (outstanding or self._scheduler.busy):
                return
            if received := self._scheduler.poll():
                statuses = received[1].statuses
                if not any(status.steps for status in statuses):  # an answer to the above
                    asked.update(status.island for status in statuses)
                self._receive(*received)

    @property
    def _target(self) -> int:
        """The generation at which the round ends. The first shows that all islands work."""
        last, interval = self._limits.max_generations or 2**62, self._interval
        if not self._in_step:
            return last if interval else 1
        return min(last, (self._generation // interval + 1) * interval if self._generation else 1)

    def _quota(self, record: IslandRecord) -> float:
        budget, count = self._config.max_evaluations, len(self.records)
        if budget is None or self._in_step:
            return budget // count if budget else math.inf
        left, needed = budget - self._reserved, record.next_evaluations or budget // count
        return record.evaluations + (max(needed, left // (2 * count)) if left >= needed else 0)

    def _update_reserved(self) -> None:
        """An island that is not at work has no claim on the budget."""
        if self._config.max_evaluations is not None and not self._in_step:
            requests = self._scheduler.busy.values()
            busy = {task.island for request in requests for task in request.tasks}
            self._quotas = {n: granted for n, granted in self._quotas.items() if n in busy}
            claims = (self._quotas.get(each.index, each.evaluations) for each in self.records)
            self._reserved = sum(claims)

    def _has_stopped(self, record: IslandRecord) -> bool:
        wanted = record.evaluations + record.next_evaluations
        return record.is_current and bool(record.stop_reason or wanted > self._quota(record))

    def _has_finished_round(self, record: IslandRecord, target: int) -> bool:
        return self._has_stopped(record) or (record.is_current and record.generation >= target)

    def _idle(self, records: list[IslandRecord]) -> dict[Host, list[IslandRecord]]:
        """The islands on idle hosts, by host, from the one that has waited longest."""
        found = defaultdict(list)
        for record in sorted(records, key=lambda each: each.reported_at):
            if record.host is not None and record.host not in self._scheduler.busy:
                found[record.host].append(record)
        return found

    def _dispatch(self, left: float) -> None:
        self._scheduler.balance()
        if len(self._scheduler.busy) == len(self._scheduler.joined):
            return
        self._update_reserved()
        target, now = self._target, time.perf_counter()
        unfinished = [each for each in self.records if not self._has_finished_round(each, target)]
        for host, records in self._idle(unfinished).items():
            tasks = []
            for record in records:
                record.migration_log += [(record.generation, each) for each in record.inbox]
                record.inbox, quota = [], self._quota(record)
                if quota < math.inf:
                    self._quotas[record.index] = quota
                    self._reserved += quota - record.evaluations
                cost = record.state_bytes / _BYTES_PER_SECOND
                is_due = save_is_due(now - record.saved_at, now - self._opened_at, cost)
                wants_state = record.is_moving or (self._may_replay and is_due)
                tasks.append(self._task(record, max(target, record.generation), quota, wants_state))
            seconds = max(_REQUEST_SECONDS, _SECONDS_PER_HOST * len(self._scheduler.joined))
            seconds = min(left, seconds) if self._has_warmed_up else math.inf
            self._send(host, tasks, seconds, left + GRACE_SECONDS)

    def _send(self, host: Host, tasks: list[IslandTask], seconds: float, deadline: float) -> None:
        self._scheduler.send(host, WorkRequest(tasks, len(self.records), seconds, deadline))

    def _task(self, record: IslandRecord, last: int, quota: float, wants_state: bool) -> IslandTask:
        current, known = record.host_generation, record.generation
        first = record.saved_generation if current is None else current
        log = [each for each in record.migration_log if each[0] >= first]
        last = last if self._has_warmed_up or self._in_step else max(1, known)
        is_new, interval = current is None, self._interval or 2**62
        start = record.index, is_new, record.saved if is_new else None, log
        return IslandTask(*start, known, last, quota, interval, wants_state)

    def _receive(self, host: Host, response: WorkResponse) -> None:
        self._interval = self._interval or (_FAST_INTERVAL if response.is_fast else _SLOW_INTERVAL)
        for status in response.statuses:
            (record := self.records[status.island]).update(status, self._may_replay)
            self._is_cut_short |= any(step.cut_short_by for step in status.steps[-1:])
            if not self._in_step:
                self._route(record)
            if record.is_moving and status.saved is not None:
                self._scheduler.release(record)
        # Running free, the others have gone on meanwhile, so only the furthest stops the clock.
        if self._in_step:
            self._compiling[host] += response.compile_seconds
        elif max(self.records, key=lambda record: record.generation).host is host:
            self._waited += response.compile_seconds
        if response.failure is not None:
            raise response.failure

    def _route(self, sender: IslandRecord) -> None:
        migrants, sender.emigrants = sender.emigrants, None
        if migrants is not None:
            count = len(self.records)
            for index in self._policy.destinations(sender.index, count, sender.generation):
                receiver = self.records[index]
                if self._in_step and receiver.stop_reason != CONVERGED:  # a limit may be raised
                    receiver.migration_log.append((sender.generation, migrants))
                elif not self._in_step:
                    receiver.inbox = [*receiver.inbox[1 - _MAX_INBOX :], migrants]

    def _synchronous_steps(self) -> list[GenerationOutcome]:
        if self._scheduler.busy or self._is_cut_short:
            return []
        target = self._target
        if not all(self._has_finished_round(record, target) for record in self.records):
            return []
        steps, length = [], max(0, target - self._generation)
        for row in zip_longest(*(record.steps[:length] for record in self.records)):
            self._loss = min(self._loss, *(step.loss for step in row if step))
            evaluations = sum(step.evaluations for step in row if step)
            steps.append(GenerationOutcome(evaluations, self._loss))
        for record in self.records:
            del record.steps[:length]
            self._route(record)
        self._generation += len(steps)
        self._counted += sum(step.evaluations for step in steps)
        self._update_stop_reason()
        return steps

    def _asynchronous_steps(self) -> list[GenerationOutcome]:
        leader = max(self.records, key=lambda record: record.generation)
        own = leader.steps[len(leader.steps) - (leader.generation - self._generation) :]
        steps = [step._replace(loss=min(self._loss, step.loss)) for step in own]
        self._loss = self.loss
        if steps:  # the others' work is counted with its last generation
            others = self.uncounted - sum(step.evaluations for step in own)
            steps[-1] = GenerationOutcome(own[-1].evaluations + others, self._loss)
            self._generation, self._counted = leader.generation, self.evaluations
        for record in self.records:
            record.steps.clear()
        self._update_stop_reason()
        return steps

    def _update_stop_reason(self) -> None:
        self._update_reserved()
        stop_reasons = {record.stop_reason for record in self.records}
        if finished := sorted(filter(None, stop_reasons - {CONVERGED})):
            self.stop_reason = finished[0]
        elif not self._scheduler.busy and all(map(self._has_stopped, self.records)):
            self.stop_reason = CONVERGED if stop_reasons == {CONVERGED} else "max_evaluations"
