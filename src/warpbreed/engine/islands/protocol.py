"""What passes between the islands and the process that runs them, and what a search must offer."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.engine.islands.settings import MigrationPolicy
from warpbreed.engine.loop import GenerationOutcome, Search
from warpbreed.storage.state import State

Migrants = dict[str, NDArray[Any]]  # each array has a row for each, or for each of one target
StateParts = dict[str, Any]  # of a State


class IslandSearch(Protocol):
    @property
    def search(self) -> Search: ...

    @property
    def state_bytes(self) -> int:
        """Roughly."""

    def advance(
        self, generations: int, evaluations: float, in_time: Callable[[], bool]
    ) -> Sequence[GenerationOutcome]:
        """As the search does, up to these totals."""

    def emigrants(self, generation: int) -> Migrants | None: ...

    def immigrate(self, migrants: Sequence[Migrants], generation: int) -> None:
        """A generation follows at once. They may come from a file, so they must be checked."""

    def summary(self) -> Any:
        """Its best so far, for the progress and the result."""


class SearchFactory(Protocol):
    """Starts islands on one device."""

    is_fast: bool  # so that migrations are further apart

    def island(self, number: int, count: int, saved_state: State | None) -> IslandSearch: ...

    def close(self) -> None: ...


class SearchSpec(Protocol):
    """All that a worker needs. It is sent to each once."""

    @property
    def policy(self) -> MigrationPolicy: ...

    @property
    def device(self) -> Any: ...

    @property
    def n_jobs(self) -> int | None: ...

    @property
    def stop_at(self) -> float | None: ...

    @property
    def evaluations(self) -> int | None:
        """The budget of all islands together."""

    def serialize(self, state: State) -> None:
        """Whatever was worked out for it before the search."""

    def founder(
        self, device: Device, n_jobs: int | None, warn: Callable[[str], None]
    ) -> SearchFactory: ...


class IslandTask(NamedTuple):
    island: int
    is_new: bool  # on this worker, so it starts from `saved` or from nothing
    saved: StateParts | None
    migration_log: list[tuple[int, Migrants]]  # each with the generation that they follow
    catch_up_to: (
        int  # the generation that it has reached before; nothing else stops it short of that
    )
    generations: int  # the total at which it stops
    evaluations: float
    interval: int  # it picks emigrants if it ends at a multiple of this, or past one if free
    wants_state: bool


class WorkRequest(NamedTuple):
    """Orders for one worker. Those that it has no time for are given again."""

    tasks: list[IslandTask]
    count: int  # type: ignore[assignment]  # of all islands
    seconds: float  # after which no generation is begun
    deadline: float  # after which one is cut short


class IslandStatus(NamedTuple):
    island: int
    generation: int
    evaluations: int
    steps: list[GenerationOutcome]  # the last generations; one more if it was cut short
    next_evaluations: int
    stop_reason: str | None
    summary: Any
    emigrants: Migrants | None
    saved: StateParts | None
    state_bytes: int


class WorkResponse(NamedTuple):
    statuses: list[IslandStatus]
    seconds: float  # of searching
    compile_seconds: float
    warnings: list[str]
    is_fast: bool
    failure: Any = None  # an exception, which ends the run
