"""A program's populations as islands."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpbreed.devices.base import Device
from warpbreed.easea.launcher import UNSEEN, Workshop
from warpbreed.easea.search import Bytes, Plan, ProgramSearch
from warpbreed.easea.statistics import Census, Statistics
from warpbreed.engine.islands.protocol import Migrants
from warpbreed.engine.islands.settings import Customs
from warpbreed.engine.loop import Step
from warpbreed.storage.state import DamagedState, State


class Summary(NamedTuple):
    census: Census
    best: Bytes
    device: str


@dataclasses.dataclass(frozen=True)
class ProgramCharter:
    customs: Customs
    plan: Plan
    device: Any
    n_jobs: int | None
    statistics: Statistics
    stop_at = evaluations = None

    def keep(self, state: State) -> None:
        self.statistics.keep(state)

    def founder(
        self, device: Device, n_jobs: int | None, note: Callable[[str], None]
    ) -> "_Founder":
        return _Founder(self, Workshop(self.plan, device, n_jobs, note))


class _Founder:
    is_quick = False

    def __init__(self, charter: ProgramCharter, workshop: Workshop) -> None:
        self._charter, self._workshop = charter, workshop

    def island(self, number: int, count: int, earlier: State | None) -> "_Island":
        customs, output = self._charter.customs, UNSEEN if number else self._charter.plan.output
        search = self._workshop.population(customs.seed_of(number), output, is_echo=True)
        return _Island(number, customs, search, self._workshop.device.names)

    def close(self) -> None:
        self._workshop.close()


@dataclasses.dataclass
class _Island:
    number: int
    customs: Customs
    search: ProgramSearch
    device: str

    @property
    def state_bytes(self) -> int:
        return self.search.state_bytes

    def advance(
        self, generations: int, evaluations: float, in_time: Callable[[], bool]
    ) -> list[Step]:
        return self.search.advance(in_time)

    def emigrants(self, generation: int) -> Migrants | None:
        if not self.search.can_resume(False):
            return None
        [leaving] = self.customs.leaving(self.search.losses, self.number, generation)
        return {"individual": self.search.saved(leaving, 1)[None]}

    def welcome(self, parties: Sequence[Migrants], generation: int) -> None:
        saved = [party.get("individual", np.empty(0)) for party in parties]
        if any(each.dtype != np.uint8 for each in saved):
            raise DamagedState("its migrants do not fit the genome")
        self.search.welcome(
            [each.ravel() for each in saved],
            lambda count: self.customs.replaced(self.search.losses, count, self.number, generation),
        )

    def summary(self) -> Summary:
        return Summary(self.search.census, self.search.best, self.device)
