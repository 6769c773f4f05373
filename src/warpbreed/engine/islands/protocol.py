"""What passes between the islands and the process that runs them, and what a search must offer."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.engine.islands.settings import Customs
from warpbreed.engine.loop import Search, Step
from warpbreed.storage.state import State

Migrants = dict[str, NDArray[Any]]  # each array has a row for each, or for each of one target
Parts = dict[str, Any]  # of a State


class Island(Protocol):
    @property
    def search(self) -> Search: ...

    @property
    def state_bytes(self) -> int:
        """Roughly."""

    def advance(
        self, generations: int, evaluations: float, in_time: Callable[[], bool]
    ) -> Sequence[Step]:
        """As the search does, up to these totals."""

    def emigrants(self, generation: int) -> Migrants | None: ...

    def welcome(self, migrants: Sequence[Migrants], generation: int) -> None:
        """A generation follows at once. They may come from a file, so they must be checked."""

    def summary(self) -> Any:
        """Its best so far, for the progress and the result."""


class Founder(Protocol):
    """Starts islands on one device."""

    is_quick: bool  # so that migrations are further apart

    def island(self, number: int, count: int, earlier: State | None) -> Island: ...

    def close(self) -> None: ...


class Charter(Protocol):
    """All that a worker needs. It is sent to each once."""

    @property
    def customs(self) -> Customs: ...

    @property
    def device(self) -> Any: ...

    @property
    def n_jobs(self) -> int | None: ...

    @property
    def stop_at(self) -> float | None: ...

    @property
    def evaluations(self) -> int | None:
        """The budget of all islands together."""

    def keep(self, state: State) -> None:
        """Whatever was worked out for it before the search."""

    def founder(
        self, device: Device, n_jobs: int | None, note: Callable[[str], None]
    ) -> Founder: ...


class Order(NamedTuple):
    island: int
    is_new: bool  # on this worker, so it starts from `saved` or from nothing
    saved: Parts | None
    deliveries: list[tuple[int, Migrants]]  # each with the generation that they follow
    known: int  # the generation that it has reached before; nothing else stops it short of that
    generations: int  # the total at which it stops
    evaluations: float
    interval: int  # it picks emigrants if it ends at a multiple of this, or past one if free
    wants_state: bool


class Errand(NamedTuple):
    """Orders for one worker. Those that it has no time for are given again."""

    orders: list[Order]
    count: int  # type: ignore[assignment]  # of all islands
    seconds: float  # after which no generation is begun
    deadline: float  # after which one is cut short


class Report(NamedTuple):
    island: int
    generation: int
    evaluations: int
    steps: list[Step]  # the last generations; one more if it was cut short
    next_evaluations: int
    ending: str | None
    summary: Any
    emigrants: Migrants | None
    saved: Parts | None
    state_bytes: int


class Reply(NamedTuple):
    reports: list[Report]
    seconds: float  # of searching
    compile_seconds: float
    notes: list[str]
    is_quick: bool
    failure: Any = None  # an exception, which ends the run
