"""The limits that end a run, and the status that they are compared with."""

from dataclasses import dataclass
from typing import NamedTuple

from warpbreed.errors import check_float, check_int
from warpbreed.options import RunOptions

DEFAULT_SECONDS = 10.0


class Status(NamedTuple):
    """Where a run stands. Its history is a list of these."""

    generation: int
    evaluations: int
    seconds: float  # compiling does not count
    loss: float


@dataclass(frozen=True)
class Limits:
    """The four limits of a run. The first that is reached ends it, and None is no limit."""

    max_time: float | None = None
    max_generations: int | None = None
    max_evaluations: int | None = None
    stop_at: float | None = None

    @classmethod
    def from_options(cls, options: RunOptions) -> "Limits":
        """The checked limits."""
        counts = options.max_generations, options.max_evaluations
        return cls(options.max_time, *counts, options.stop_at).checked()

    def checked(self) -> "Limits":
        """Refuse bad values. A loss may never be reached, so alone it gets the default time."""
        time, generations, evaluations = self.max_time, self.max_generations, self.max_evaluations
        if time is None and generations is None and evaluations is None:
            time = DEFAULT_SECONDS
        return Limits(
            None if time is None else check_float("max_time", time, above=0),
            None if generations is None else check_int("max_generations", generations, 1),
            None if evaluations is None else check_int("max_evaluations", evaluations, 1),
            None if self.stop_at is None else check_float("stop_at", self.stop_at),
        )

    def after(self, status: Status) -> "Limits":
        """The same limits counted from `status`, for a run that continues."""
        return Limits(
            self.max_time and self.max_time + status.seconds,
            self.max_generations and self.max_generations + status.generation,
            self.max_evaluations and self.max_evaluations + status.evaluations,
            self.stop_at,
        )

    def reason(self, status: Status, next_evaluations: int) -> str | None:
        """The name of a limit that is reached, or that the next generation would pass."""
        if self.stop_at is not None and status.loss <= self.stop_at:
            return "stop_at"
        if self.max_generations is not None and status.generation >= self.max_generations:
            return "max_generations"
        evaluations = status.evaluations + next_evaluations
        if self.max_evaluations is not None and evaluations > self.max_evaluations:
            return "max_evaluations"
        return None if self.in_time(status.seconds) else "max_time"

    def in_time(self, seconds: float) -> bool:
        return self.max_time is None or seconds < self.max_time

    def fraction_used(self, status: Status) -> float:
        used = (status.seconds, status.generation, status.evaluations)
        limits = (self.max_time, self.max_generations, self.max_evaluations)
        return min(1.0, max(now / limit for now, limit in zip(used, limits, strict=True) if limit))
