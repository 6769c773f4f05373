"""A run on islands, from finding the hosts to the last checkpoint."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.history import History
from warpbreed.engine.islands.archipelago import Archipelago
from warpbreed.engine.islands.dask_hosts import DaskHostPool
from warpbreed.engine.islands.hosts import Disconnected, LocalHostPool
from warpbreed.engine.islands.protocol import SearchSpec
from warpbreed.engine.islands.scheduler import IslandScheduler
from warpbreed.engine.islands.settings import MAX_ISLANDS
from warpbreed.engine.loop import INTERRUPTED, RunOutcome, run_loop
from warpbreed.engine.stopping import Limits, Status
from warpbreed.errors import InputError, warn
from warpbreed.storage.state import State
from warpbreed.text import counted

DISCONNECTED = "a lost connection"


class IslandRun:
    def __init__(
        self, scheduler: IslandScheduler, charter: SearchSpec, limits: Limits, history: History,
        checkpoint: Checkpoint | None, log: Callable[[str], None],
    ) -> None:  # fmt: skip
        scheduler.wait_for_hosts()
        count = charter.policy.islands.count or max(2, len(scheduler.joined))
        if checkpoint and checkpoint.saved_state:
            count = checkpoint.saved_state.count("islands", count, 1, MAX_ISLANDS)
        if charter.evaluations is not None and charter.evaluations < 2 * count:
            raise InputError(
                f"max_evaluations leaves too few for each of {count} islands. Raise it."
            )
        self._limits, self._history, self._checkpoint, self._log = limits, history, checkpoint, log
        self._archipelago = Archipelago(
            scheduler, charter, count, limits, history, bool(checkpoint)
        )
        kinds = Counter(joined.description for joined in scheduler.joined.values())
        places = " and ".join(kind + f", {many} times" * (many > 1) for kind, many in kinds.items())
        self.description = f"{counted(count, 'island')} on {places}"

    @property
    def summaries(self) -> list[Any]:
        """Of the islands that have reported, in their order."""
        return self._archipelago.summaries

    def run(self, on_generation: Callable[[Status], object]) -> RunOutcome:
        islands, history, checkpoint = self._archipelago, self._history, self._checkpoint

        def watching(status: Status) -> object:
            return bool(islands.summaries) and on_generation(status)

        def serialize(state: State) -> None:
            history.serialize(state)
            islands.serialize(state)

        def may_save() -> bool:
            return checkpoint is not None and islands.can_resume(False)

        first, reason = history.status, None
        try:
            outcome = run_loop(
                islands, islands, self._limits, watching, history, checkpoint, self._log
            )
            reason = outcome.stopped_by
            if reason != INTERRUPTED or not islands.summaries:
                islands.drain(may_save())
        except (KeyboardInterrupt, Disconnected) as error:
            if not islands.summaries:
                raise
            if isinstance(error, Disconnected):
                warn(f"{error} This is the best so far.")
            reason = reason or DISCONNECTED if isinstance(error, Disconnected) else INTERRUPTED
        if checkpoint and may_save() and reason != INTERRUPTED:
            checkpoint.save(serialize)
        counted = (history.rows[-1] if history.rows else first).evaluations
        status = history.status._replace(evaluations=counted + islands.uncounted, loss=islands.loss)
        return RunOutcome(status, history.rows, reason)


@contextlib.contextmanager
def open_islands(
    charter: SearchSpec, limits: Limits, history: History, checkpoint: Checkpoint | None,
    log: Callable[[str], None],
) -> Iterator[IslandRun]:  # fmt: skip
    client = charter.policy.islands.client
    hosts = LocalHostPool(charter) if client is None else DaskHostPool(client, charter)
    with contextlib.closing(hosts):
        yield IslandRun(IslandScheduler(hosts, log), charter, limits, history, checkpoint, log)
