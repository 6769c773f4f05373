"""All islands as one search, for the run loop."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from warpbreed.engine.checkpoint import save_is_due
from warpbreed.engine.history import History
from warpbreed.engine.islands.hosts import Host
from warpbreed.engine.islands.protocol import Charter, Errand, Order, Reply
from warpbreed.engine.islands.scheduler import Fleet, Ledger
from warpbreed.engine.loop import CONVERGED, OVERTIME, Step
from warpbreed.engine.stopping import Limits
from warpbreed.storage.state import State

_ERRAND_SECONDS = 0.5  # a worker's round trip takes about a fiftieth of this
_SECONDS_PER_HOST = 0.02  # errands in a large cluster are longer, to spare the scheduler
_QUICK_INTERVAL, _SLOW_INTERVAL = 50, 10
_BYTES_A_SECOND = 2e8  # at which a state is taken to be copied
_MOST_WAITING = 8  # parties of migrants, for a slow island
_FAREWELL_SECONDS = 20.0


class Archipelago:
    """In step, generations enter the history when all islands have done them, a round at a time.

    Running free, the history follows the island that is furthest.
    """

    next_evaluations = 0  # the islands keep to the budget themselves

    def __init__(
        self, fleet: Fleet, charter: Charter, count: int, limits: Limits, history: History,
        is_saved: bool,
    ) -> None:  # fmt: skip
        self._fleet, self._charter, self._limits, self._history = fleet, charter, limits, history
        self._customs = customs = charter.customs
        self.ledgers = fleet.ledgers = [Ledger(number) for number in range(count)]
        islands, self._opened = customs.islands, time.perf_counter()
        self._in_step, self._may_replay = islands.in_step, is_saved or not fleet.is_fixed
        self._interval = islands.interval or int(islands.probability < 1)  # 0 until it is known
        self._generation = self._counted = 0  # as in the history
        self._loss, self._is_cut, self._is_warm = math.inf, False, False
        self._ending: str | None = None
        self._granted: dict[int, float] = {}  # evaluations, to the islands that are running free
        self._promised = 0.0  # those, and all that are spent
        self._compiling, self._waited = defaultdict[Host, float](float), 0.0

    @property
    def compile_seconds(self) -> float:
        return self._waited + max(self._compiling.values(), default=0)

    @property
    def ending(self) -> str | None:
        return self._ending

    @property
    def evaluations(self) -> int:
        return sum(ledger.evaluations for ledger in self.ledgers)

    @property
    def loss(self) -> float:
        """The lowest, also of generations that are not in the history."""
        return min([self._loss, *(each.steps[-1].loss for each in self.ledgers if each.steps)])

    @property
    def uncounted(self) -> int:
        """Evaluations that are in no generation of the history."""
        return self.evaluations - self._counted

    @property
    def summaries(self) -> list[Any]:
        return [ledger.summary for ledger in self.ledgers if ledger.summary is not None]

    def can_resume(self, after_signal: bool) -> bool:
        return bool(self._history.rows) and not self._is_cut

    def keep(self, state: State) -> None:
        self._charter.keep(state)
        state.count("islands", len(self.ledgers))
        self._interval = state.count("interval", self._interval)
        self._generation = state.count("generation", self._generation)
        self._counted = state.count("evaluations", self._counted)
        self._loss = state.number("loss", self._loss)
        lasting = None if self._ending in vars(self._limits) else self._ending  # a limit may change
        lasting = state.value("ending", lasting, lambda saved: isinstance(saved, str | None))
        self._ending = self._ending or lasting
        for ledger in self.ledgers:
            ledger.keep(state / f"island {ledger.number}")

    def advance(self, in_time: Callable[[], bool]) -> list[Step]:
        """Return at the end of a round, or after a moment with what has come."""
        started, credit, limit = time.perf_counter(), self.compile_seconds, self._limits.max_time
        while True:
            spent = time.perf_counter() - started - (self.compile_seconds - credit)
            left = (limit or math.inf) - self._history.status.seconds - spent * self._is_warm
            if left > 0 and not self._is_cut:
                self._dispatch(left)
            if news := self._fleet.listen():
                self._receive(*news)
                if not self._is_warm and (not self._in_step or not self._fleet.busy):
                    # The first errands are mostly loading and compiling.
                    self._waited = time.perf_counter() - started - news[1].seconds
                    self._is_warm = True
                    self._compiling.clear()
            steps = self._round() if self._in_step else self._lead()
            if steps or self._ending:
                return steps
            if not self._fleet.busy and self._is_cut:
                return [Step(self.uncounted, self._loss, "max_time")]
            is_over = left <= 0 and not self._fleet.busy  # or else a worker may be compiling
            if self._is_warm and (is_over or (left > 0 and spent > _ERRAND_SECONDS)):
                return []

    def settle_up(self, wants_states: bool) -> None:
        """At the end: hear the errands under way, and from each island that has not yet spoken."""

        def is_owing(ledger: Ledger) -> bool:
            is_unsaved = ledger.is_current and ledger.saved_generation < ledger.generation
            return (wants_states and is_unsaved) or (
                ledger.summary is None and ledger.generation > 0
            )

        is_needed, asked = wants_states or any(map(is_owing, self.ledgers)), set[int]()
        deadline = time.perf_counter() + (_FAREWELL_SECONDS if is_needed else 2 * _ERRAND_SECONDS)
        while time.perf_counter() < deadline or not self.summaries:
            self._fleet.place()
            owing = [each for each in self.ledgers if is_owing(each) and each.number not in asked]
            for host, ledgers in self._idle(owing).items():
                orders = [
                    self._order(each, each.generation, math.inf, wants_states) for each in ledgers
                ]
                self._fleet.send(host, Errand(orders, len(self.ledgers), math.inf, math.inf))
            if not (owing or self._fleet.busy):
                return
            if news := self._fleet.listen():
                is_asked = news[1].reports and not any(each.steps for each in news[1].reports)
                asked.update(each.island for each in news[1].reports if is_asked)
                self._receive(*news)

    @property
    def _target(self) -> int:
        """The generation at which the round ends. The first shows that all islands work."""
        most, interval = self._limits.max_generations or 2**62, self._interval
        if not self._in_step:
            return most if interval else 1
        return min(most, (self._generation // interval + 1) * interval if self._generation else 1)

    def _allowance(self, ledger: Ledger) -> float:
        budget, count = self._charter.evaluations, len(self.ledgers)
        if budget is None or self._in_step:
            return budget // count if budget else math.inf
        left, needed = budget - self._promised, ledger.next_evaluations or budget // count
        return ledger.evaluations + (max(needed, left // (2 * count)) if left >= needed else 0)

    def _reckon(self) -> None:
        """An island that is not at work has no claim on the budget."""
        if self._charter.evaluations is not None and not self._in_step:
            busy = {order.island for errand in self._fleet.busy.values() for order in errand.orders}
            self._granted = {n: granted for n, granted in self._granted.items() if n in busy}
            claims = (self._granted.get(each.number, each.evaluations) for each in self.ledgers)
            self._promised = sum(claims)

    def _has_stopped(self, ledger: Ledger) -> bool:
        wanted = ledger.evaluations + ledger.next_evaluations
        return ledger.is_current and bool(ledger.ending or wanted > self._allowance(ledger))

    def _is_through(self, ledger: Ledger, target: int) -> bool:
        return self._has_stopped(ledger) or (ledger.is_current and ledger.generation >= target)

    def _idle(self, ledgers: list[Ledger]) -> dict[Host, list[Ledger]]:
        """By host, from the one that has waited longest."""
        found = defaultdict(list)
        for ledger in sorted(ledgers, key=lambda each: each.reported_at):
            if ledger.host is not None and ledger.host not in self._fleet.busy:
                found[ledger.host].append(ledger)
        return found

    def _dispatch(self, left: float) -> None:
        self._fleet.place()
        if len(self._fleet.busy) == len(self._fleet.joined):
            return
        self._reckon()
        target, now = self._target, time.perf_counter()
        idle = self._idle([each for each in self.ledgers if not self._is_through(each, target)])
        for host, ledgers in idle.items():
            orders = []
            for ledger in ledgers:
                ledger.deliveries += [(ledger.generation, each) for each in ledger.inbox]
                ledger.inbox, allowance = [], self._allowance(ledger)
                if allowance < math.inf:
                    self._granted[ledger.number] = allowance
                    self._promised += allowance - ledger.evaluations
                cost = ledger.state_bytes / _BYTES_A_SECOND
                is_due = save_is_due(now - ledger.saved_at, now - self._opened, cost)
                wants_state = ledger.is_leaving or (self._may_replay and is_due)
                orders.append(
                    self._order(ledger, max(target, ledger.generation), allowance, wants_state)
                )
            seconds = max(_ERRAND_SECONDS, _SECONDS_PER_HOST * len(self._fleet.joined))
            seconds = min(left, seconds) if self._is_warm else math.inf
            self._fleet.send(host, Errand(orders, len(self.ledgers), seconds, left + OVERTIME))

    def _order(self, ledger: Ledger, target: int, allowance: float, wants_state: bool) -> Order:
        is_new = ledger.at is None
        first = ledger.saved_generation if ledger.at is None else ledger.at
        deliveries = [each for each in ledger.deliveries if each[0] >= first]
        target = target if self._is_warm or self._in_step else max(1, ledger.generation)
        return Order(
            ledger.number, is_new, ledger.saved if is_new else None, deliveries, ledger.generation,
            target, allowance, self._interval or 2**62, wants_state,
        )  # fmt: skip

    def _receive(self, host: Host, reply: Reply) -> None:
        self._interval = self._interval or (_QUICK_INTERVAL if reply.is_quick else _SLOW_INTERVAL)
        for report in reply.reports:
            (ledger := self.ledgers[report.island]).note(report, self._may_replay)
            self._is_cut |= any(step.cut_short_by for step in report.steps[-1:])
            if not self._in_step:
                self._route(ledger)
            if ledger.is_leaving and report.saved is not None:
                self._fleet.release(ledger)
        # Running free, the others have gone on meanwhile, so only the furthest stops the clock.
        if self._in_step:
            self._compiling[host] += reply.compile_seconds
        elif max(self.ledgers, key=lambda ledger: ledger.generation).host is host:
            self._waited += reply.compile_seconds
        if reply.failure is not None:
            raise reply.failure

    def _route(self, sender: Ledger) -> None:
        migrants, sender.emigrants = sender.emigrants, None
        if migrants is not None:
            for number in self._customs.destinations(
                sender.number, len(self.ledgers), sender.generation
            ):
                receiver = self.ledgers[number]
                if self._in_step and not receiver.ending:
                    receiver.deliveries.append((sender.generation, migrants))
                elif not self._in_step:
                    receiver.inbox = [*receiver.inbox[1 - _MOST_WAITING :], migrants]

    def _round(self) -> list[Step]:
        if self._fleet.busy or self._is_cut:
            return []
        target = self._target
        if not all(self._is_through(ledger, target) for ledger in self.ledgers):
            return []
        steps, length = [], max(0, target - self._generation)
        for row in zip_longest(*(ledger.steps[:length] for ledger in self.ledgers)):
            self._loss = min(self._loss, *(step.loss for step in row if step))
            steps.append(Step(sum(step.evaluations for step in row if step), self._loss))
        for ledger in self.ledgers:
            del ledger.steps[:length]
            self._route(ledger)
        self._generation += len(steps)
        self._counted += sum(step.evaluations for step in steps)
        self._look_for_ending()
        return steps

    def _lead(self) -> list[Step]:
        leader = max(self.ledgers, key=lambda ledger: ledger.generation)
        own = leader.steps[len(leader.steps) - (leader.generation - self._generation) :]
        steps = [step._replace(loss=min(self._loss, step.loss)) for step in own]
        self._loss = self.loss
        if steps:  # the others' work is counted with its last generation
            others = self.uncounted - sum(step.evaluations for step in own)
            steps[-1] = Step(own[-1].evaluations + others, self._loss)
            self._generation, self._counted = leader.generation, self.evaluations
        for ledger in self.ledgers:
            ledger.steps.clear()
        self._look_for_ending()
        return steps

    def _look_for_ending(self) -> None:
        self._reckon()
        endings = {ledger.ending for ledger in self.ledgers}
        if finished := sorted(filter(None, endings - {CONVERGED})):
            self._ending = finished[0]
        elif not self._fleet.busy and all(map(self._has_stopped, self.ledgers)):
            self._ending = CONVERGED if endings == {CONVERGED} else "max_evaluations"
