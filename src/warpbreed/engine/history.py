"""The history of a run."""

import math

import numpy as np

from warpbreed.engine.stopping import Status
from warpbreed.storage.state import CorruptCheckpoint, State

_MAX_UNTHINNED = 10_000  # generations
_THINNING_BITS = 11  # after those, 1,024 rows are kept each time the generations double


class History:
    """A run's current status, and its status after each generation, thinned in long runs."""

    def __init__(self) -> None:
        self.status = Status(0, 0, 0.0, math.inf)
        self.rows: list[Status] = []  # of finished generations, always with the latest

    def add(self, status: Status) -> None:
        last = self.rows[-1].generation if self.rows else 0
        if last > _MAX_UNTHINNED and last % (1 << last.bit_length() - _THINNING_BITS):
            self.rows.pop()
        self.rows.append(status)
        self.status = status

    def serialize(self, state: State) -> None:
        table = np.array(self.rows, np.float64).reshape(-1, len(Status._fields))
        table = state.host_array("history", table, any_length=True)
        if state.is_restoring:
            if not (len(table) and np.all(np.isfinite(table[:, :3]) & (table[:, :3] >= 0))):
                raise CorruptCheckpoint("its history is impossible")
            self.rows = [Status(int(a), int(b), c, d) for a, b, c, d in table.tolist()]
            self.status = self.rows[-1]
