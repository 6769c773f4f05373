"""What a search must offer to the driver, and the messages between islands and their client."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.engine.islands.settings import MigrationPolicy
from warpbreed.engine.loop import GenerationOutcome, Search
from warpbreed.storage.state import State

Log = Callable[[str], None]  # takes a line of progress, or a warning
Migrants = dict[str, NDArray[Any]]  # arrays with a row for each migrant
StateParts = dict[str, Any]  # `State.parts`
SelectEmigrants = Callable[[NDArray[Any]], list[int]]  # (losses): the members that are copied
SelectReplaced = Callable[[NDArray[Any], int], list[int]]  # (losses, count): those that give way


class IslandSlot(NamedTuple):
    """Which island a search is, and what sets it apart from the others."""

    island: int
    island_count: int
    policy: MigrationPolicy

    @property
    def seed(self) -> int:
        return self.policy.seed_of(self.island)

    def setting(self, name: str, default: Any) -> Any:
        """The island's item of `Islands.algorithms` or `Islands.populations`."""
        values = getattr(self.policy.islands, name)
        return values[self.island % len(values)] if values else default

    def budget(self, max_evaluations: int | None) -> int | None:
        """The island's equal part of the run's evaluations."""
        return max_evaluations and max_evaluations // self.island_count


class IslandSearch(Search, ABC):
    """A search that can also run as an island, exchanging migrants with others of its kind."""

    state_bytes: int  # a rough size, from which the cost of saving is estimated
    is_fast = False  # whether generations are so short that migrations should be further apart

    def advance_until(
        self, generations: int, evaluations: float, in_time: Callable[[], bool]
    ) -> Sequence[GenerationOutcome]:
        """As `advance`. A search that does several generations at once stops at these totals."""
        return self.advance(in_time)

    @abstractmethod
    def emigrants(self, select: SelectEmigrants) -> Migrants | None:
        """Copies of the selected members, or None if there are none to send."""

    @abstractmethod
    def immigrate(self, batches: Sequence[Migrants], select: SelectReplaced) -> None:
        """Take in migrants before the next generation. They may come from a file: check them."""

    @abstractmethod
    def summary(self) -> Any:
        """The best so far, for the progress and the result. It must be picklable."""


# Makes an island, or with None the run's only population, ready to restore any saved state.
SearchFactory = Callable[[IslandSlot | None, State | None], IslandSearch]


class SearchSpec(Protocol):
    """A description from which a search can be started on any device. A worker gets a pickle."""

    def open(
        self, device: Device, n_jobs: int | None, warn: Log
    ) -> AbstractContextManager[SearchFactory]:
        """Set up what the searches on one device share, such as a pool of processes."""

    def announcement(self, where: str, search: Any) -> str:
        """The first line of progress. `search` is the only population, or None on islands."""

    def serialize(self, state: State) -> None:
        """On islands, save or restore the state that belongs to the run and to no island."""


class IslandConfig(NamedTuple):
    """All that a worker needs to run islands. It is sent to each worker once."""

    spec: SearchSpec
    policy: MigrationPolicy
    device: Any
    n_jobs: int | None
    stop_at: float | None
    max_evaluations: int | None  # of all islands together


class IslandTask(NamedTuple):
    """An order to advance one island."""

    island: int
    is_new: bool  # on this worker, so it starts from `saved` or from nothing
    saved: StateParts | None
    migration_log: list[tuple[int, Migrants]]  # each batch with the generation that it follows
    catch_up_to: int  # a generation that it has reached before; no limit stops it short of that
    generations: int  # the total at which it stops
    evaluations: float
    interval: int  # it selects emigrants at a multiple of this, or past one if running free
    wants_state: bool


class WorkRequest(NamedTuple):
    """The tasks for one worker. Those that it has no time for are sent again."""

    tasks: list[IslandTask]
    island_count: int
    seconds: float  # after which no generation is begun
    deadline: float  # after which one is cut short


class IslandStatus(NamedTuple):
    """Where an island stands after a task."""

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
    """A worker's answer to a `WorkRequest`."""

    statuses: list[IslandStatus]
    seconds: float  # of searching
    compile_seconds: float
    warnings: list[str]
    is_fast: bool
    failure: Any = None  # an exception, which ends the run
