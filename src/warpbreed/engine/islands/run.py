"""A run on islands, from finding the hosts to the last checkpoint."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.history import History
from warpbreed.engine.islands.archipelago import Archipelago
from warpbreed.engine.islands.dask_hosts import Cluster
from warpbreed.engine.islands.hosts import Disconnected, LocalHosts
from warpbreed.engine.islands.protocol import Charter
from warpbreed.engine.islands.scheduler import Fleet
from warpbreed.engine.islands.settings import MOST_ISLANDS
from warpbreed.engine.loop import INTERRUPTED, Run, run
from warpbreed.engine.stopping import Limits, Status
from warpbreed.errors import InputError, warn
from warpbreed.storage.state import State
from warpbreed.text import counted

DISCONNECTED = "a lost connection"


class Voyage:
    def __init__(
        self, fleet: Fleet, charter: Charter, limits: Limits, history: History,
        checkpoint: Checkpoint | None, say: Callable[[str], None],
    ) -> None:  # fmt: skip
        fleet.gather()
        count = charter.customs.islands.count or max(2, len(fleet.joined))
        if checkpoint and checkpoint.earlier:
            count = checkpoint.earlier.count("islands", count, 1, MOST_ISLANDS)
        if charter.evaluations is not None and charter.evaluations < 2 * count:
            raise InputError(
                f"max_evaluations leaves too few for each of {count} islands. Raise it."
            )
        self._limits, self._history, self._checkpoint, self._say = limits, history, checkpoint, say
        self._islands = Archipelago(fleet, charter, count, limits, history, bool(checkpoint))
        kinds = Counter(joined.description for joined in fleet.joined.values())
        places = " and ".join(kind + f", {many} times" * (many > 1) for kind, many in kinds.items())
        self.description = f"{counted(count, 'island')} on {places}"

    @property
    def summaries(self) -> list[Any]:
        """Of the islands that have reported, in their order."""
        return self._islands.summaries

    def run(self, watch: Callable[[Status], object]) -> Run:
        islands, history, checkpoint = self._islands, self._history, self._checkpoint

        def watching(status: Status) -> object:
            return bool(islands.summaries) and watch(status)

        def keep(state: State) -> None:
            history.keep(state)
            islands.keep(state)

        def may_save() -> bool:
            return checkpoint is not None and islands.can_resume(False)

        first, reason = history.status, None
        try:
            outcome = run(islands, islands, self._limits, watching, history, checkpoint, self._say)
            reason = outcome.stopped_by
            if reason != INTERRUPTED or not islands.summaries:
                islands.settle_up(may_save())
        except (KeyboardInterrupt, Disconnected) as error:
            if not islands.summaries:
                raise
            if isinstance(error, Disconnected):
                warn(f"{error} This is the best so far.")
            reason = reason or DISCONNECTED if isinstance(error, Disconnected) else INTERRUPTED
        if checkpoint and may_save() and reason != INTERRUPTED:
            checkpoint.save(keep)
        counted = (history.rows[-1] if history.rows else first).evaluations
        status = history.status._replace(evaluations=counted + islands.uncounted, loss=islands.loss)
        return Run(status, history.rows, reason)


@contextlib.contextmanager
def voyage(
    charter: Charter, limits: Limits, history: History, checkpoint: Checkpoint | None,
    say: Callable[[str], None],
) -> Iterator[Voyage]:  # fmt: skip
    client = charter.customs.islands.client
    hosts = LocalHosts(charter) if client is None else Cluster(client, charter)
    with contextlib.closing(hosts):
        yield Voyage(Fleet(hosts, say), charter, limits, history, checkpoint, say)
