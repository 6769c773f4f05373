"""The run loop. It owns the clock, stopping, history and checkpoints, and never sees a genome."""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.history import History
from warpbreed.engine.signals import HeldSignals
from warpbreed.engine.stopping import Limits, Status
from warpbreed.storage.state import State

INTERRUPTED, CALLBACK, CONVERGED = "interrupt", "callback", "convergence"
OVERTIME = 0.5  # seconds past the time limit in which a generation may end, to be saved
_AT_RISK = 0.2  # seconds; a longer generation may be cut short, and then cannot be saved


class Step(NamedTuple):
    """A generation, or the part of one that was done before something cut it short."""

    evaluations: int
    loss: float  # the best so far
    cut_short_by: str | None = None


class Search(Protocol):
    @property
    def next_evaluations(self) -> int: ...

    @property
    def ending(self) -> str | None:
        """Why it need not go on."""

    def advance(self, in_time: Callable[[], bool]) -> Sequence[Step]:
        """Do a generation, or several short ones within the limits.

        One that takes long must ask `in_time` about five times a second. A search that
        runs elsewhere may return none.
        """

    def can_resume(self, after_signal: bool) -> bool:
        """Whether the state after the last whole generation is worth saving."""

    def keep(self, state: State) -> None: ...


class Timer(Protocol):
    @property
    def compile_seconds(self) -> float:
        """So far. They do not count."""


class Run(NamedTuple):
    status: Status
    history: list[Status]  # of finished generations
    stopped_by: str  # the name of a limit, INTERRUPTED, CALLBACK, or what cut a step short


def run(
    search: Search,
    timer: Timer,
    limits: Limits,
    watch: Callable[[Status], object] | None = None,
    history: History | None = None,
    checkpoint: Checkpoint | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> Run:
    """Advance the search until a limit, Ctrl-C, or a true answer from `watch`.

    The clock decides only where it stops. A `history` that is passed in outlasts an exception.
    Limits count from the first start, also when a checkpoint is resumed.
    """
    history, signals = history or History(), HeldSignals()

    def keep(state: State) -> None:
        history.keep(state)
        search.keep(state)

    def ending() -> str | None:
        return search.ending or limits.reason(history.status, search.next_evaluations)

    def seconds() -> float:
        return time.perf_counter() - timer.compile_seconds - origin

    def in_time() -> bool:
        return limits.in_time(seconds() - (OVERTIME if checkpoint else 0.0))

    reason = None
    if checkpoint is not None and checkpoint.earlier is not None:
        keep(checkpoint.earlier)
        checkpoint.parts, reason = None, ending()
        say(
            f"Resuming after generation {history.status.generation:,}."
            + (
                " It has reached its limit: raise that to go on."
                if reason and not search.ending
                else ""
            )
        )
    origin = time.perf_counter() - timer.compile_seconds - history.status.seconds
    try:
        with signals if checkpoint and checkpoint.path else contextlib.nullcontext():
            while reason is None:
                before, steps = history.status.seconds, search.advance(in_time)
                if reason := _note(history, steps, seconds()):
                    break
                is_wanted = watch is not None and watch(history.status)
                reason = INTERRUPTED if signals.pending else CALLBACK if is_wanted else ending()
                is_at_risk = history.status.seconds - before > _AT_RISK
                if checkpoint and (reason or checkpoint.is_due(is_at_risk)):
                    signals.wait_no_more()
                    if search.can_resume(signals.pending is not None):
                        checkpoint.save(keep)
    except KeyboardInterrupt:
        if not history.rows:
            raise
        reason = INTERRUPTED
    return Run(history.status, history.rows, reason)


def _note(history: History, steps: Sequence[Step], seconds: float) -> str | None:
    """Return what cut the last step short."""
    if not steps:
        history.status = history.status._replace(seconds=seconds)
        return None
    if history.rows:
        history.status = history.rows[-1]
    each = max(0.0, seconds - history.status.seconds) / len(steps)
    for evaluations, loss, cut_short_by in steps:
        generation, spent, elapsed, _ = history.status
        status = Status(generation, spent + evaluations, elapsed + each, loss)
        if cut_short_by is None:
            history.add(status._replace(generation=generation + 1))
        else:
            history.status = status
    return steps[-1].cut_short_by
