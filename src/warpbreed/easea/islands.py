"""How the driver starts a program's populations as islands."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from warpbreed.devices.base import Device
from warpbreed.easea.launcher import DISCARD_OUTPUT, ProgramLauncher
from warpbreed.easea.search import EaseaRunSpec, EaseaSearch
from warpbreed.easea.statistics import StatisticsTable
from warpbreed.engine.islands.protocol import IslandSlot, Log, SearchFactory
from warpbreed.storage.state import State


class EaseaSearchSpec(NamedTuple):
    """The `SearchSpec` of a program on islands. Only the first island's output is shown."""

    run: EaseaRunSpec
    statistics: StatisticsTable

    @contextlib.contextmanager
    def open(self, device: Device, n_jobs: int | None, warn: Log) -> Iterator[SearchFactory]:
        def launch(slot: IslandSlot | None, saved_state: State | None) -> EaseaSearch:
            assert slot is not None, "a single population is launched by EaseaRun"
            output = DISCARD_OUTPUT if slot.island else self.run.output
            return launcher.launch(slot.seed, output, mutes_setup=True)

        with contextlib.closing(ProgramLauncher(self.run, device, n_jobs, warn)) as launcher:
            yield launch

    def announcement(self, where: str, search: None) -> str:
        return f"Running {where}, seed {self.run.seed}."

    def serialize(self, state: State) -> None:
        self.statistics.serialize(state)
