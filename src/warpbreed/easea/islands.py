"""A program's populations as islands."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpbreed.devices.base import Device
from warpbreed.easea.launcher import DISCARD_OUTPUT, ProgramLauncher
from warpbreed.easea.search import Bytes, EaseaRunSpec, EaseaSearch
from warpbreed.easea.statistics import PopulationStatistics, StatisticsTable
from warpbreed.engine.islands.protocol import Migrants
from warpbreed.engine.islands.settings import MigrationPolicy
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.storage.state import CorruptCheckpoint, State


class EaseaSummary(NamedTuple):
    census: PopulationStatistics
    best: Bytes
    device: str


@dataclasses.dataclass(frozen=True)
class EaseaSearchSpec:
    policy: MigrationPolicy
    plan: EaseaRunSpec
    device: Any
    n_jobs: int | None
    statistics: StatisticsTable
    stop_at = evaluations = None

    def serialize(self, state: State) -> None:
        self.statistics.serialize(state)

    def founder(
        self, device: Device, n_jobs: int | None, warn: Callable[[str], None]
    ) -> "_Founder":
        return _Founder(self, ProgramLauncher(self.plan, device, n_jobs, warn))


class _Founder:
    is_fast = False

    def __init__(self, charter: EaseaSearchSpec, workshop: ProgramLauncher) -> None:
        self._charter, self._workshop = charter, workshop

    def island(self, number: int, count: int, earlier: State | None) -> "_Island":
        policy, output = (
            self._charter.policy,
            DISCARD_OUTPUT if number else self._charter.plan.output,
        )
        search = self._workshop.launch(policy.seed_of(number), output, mutes_setup=True)
        return _Island(number, policy, search, self._workshop.device.names)

    def close(self) -> None:
        self._workshop.close()


@dataclasses.dataclass
class _Island:
    number: int
    policy: MigrationPolicy
    search: EaseaSearch
    device: str

    @property
    def state_bytes(self) -> int:
        return self.search.state_bytes

    def advance(
        self, generations: int, evaluations: float, in_time: Callable[[], bool]
    ) -> list[GenerationOutcome]:
        return self.search.advance(in_time)

    def emigrants(self, generation: int) -> Migrants | None:
        if not self.search.can_resume(False):
            return None
        [leaving] = self.policy.select_emigrants(self.search.losses, self.number, generation)
        return {"individual": self.search.dump(leaving, 1)[None]}

    def immigrate(self, batches: Sequence[Migrants], generation: int) -> None:
        saved = [batch.get("individual", np.empty(0)) for batch in batches]
        if any(each.dtype != np.uint8 for each in saved):
            raise CorruptCheckpoint("its migrants do not fit the genome")
        self.search.immigrate(
            [each.ravel() for each in saved],
            lambda count: self.policy.select_replaced(
                self.search.losses, count, self.number, generation
            ),
        )

    def summary(self) -> EaseaSummary:
        return EaseaSummary(self.search.statistics, self.search.best, self.device)
