"""What `minimize` gives an algorithm, and what it needs from it."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.common.elites import Elites
from warpbreed.compiler.kernel import Entry
from warpbreed.devices.base import Array, Device
from warpbreed.devices.memory import require_room
from warpbreed.devices.time_slicing import Clock
from warpbreed.errors import InputError, whole_number
from warpbreed.spaces.box import Box
from warpbreed.spaces.domain import Domain
from warpbreed.storage.state import State

MOST_CANDIDATES = 2**31 - 1

_SCORING_BYTES = 64  # for each candidate's outputs, status and loss
_FEWEST_GENERATIONS = 15  # that a default population leaves within max_evaluations
_GENERATIONS_PER_VARIABLE = 100  # that it leaves before it grows to suit the device


def require_a_generation(max_evaluations: int | None, population: int) -> None:
    if max_evaluations is not None and max_evaluations < population:
        raise InputError(
            f"max_evaluations is {max_evaluations:,}, less than one generation of {population:,}. "
            "Raise it, or lower the population."
        )


class Scores(NamedTuple):
    """Device arrays with a row for each candidate, turned so that lower is better."""

    losses: Array  # from the first objective; infinite if a score is not finite; never NaN
    outputs: Array  # the objectives, then the violation; meaningless where the loss is infinite


class Members(NamedTuple):
    """A population, as callbacks and the front see it."""

    genomes: Array
    losses: Array
    objectives: Array | None = None  # only if there are several


@dataclasses.dataclass(frozen=True)
class Task:
    device: Device
    domain: Domain
    box: Box
    seed: int
    starts: NDArray[Any]  # the user's starting points, as genomes
    best: Elites  # one run and one niche; up to date in `tell`
    max_evaluations: int | None
    crowd: int  # a population that keeps the device busy; 0 if each evaluation is dear
    args: tuple[Any, ...]
    note: Callable[[str], None]  # tells the user of a slower path
    first_population: int | None = None  # of the run that this one resumes
    clock: Clock = dataclasses.field(default_factory=Clock)
    guests: list[NDArray[Any]] = dataclasses.field(default_factory=list)  # genomes of migrants

    def with_crowd(self, most: int) -> "Task":
        """For an algorithm that gains nothing from a larger default population."""
        return dataclasses.replace(self, crowd=min(self.crowd, most))

    def population(self, given: object, usual: int, least: int, bytes_each: int) -> int:
        """Check the user's population, or choose one. Neither the clock nor free memory counts.

        `usual` is what the literature would take for this many variables.
        """
        budget = self.max_evaluations
        if given is not None:
            size = whole_number("population", given, least, MOST_CANDIDATES)
        elif self.first_population is not None:
            size = max(least, self.first_population)
        elif budget is None:
            size = max(least, usual, self.crowd, len(self.starts))
        else:
            crowd = min(self.crowd, budget // (_GENERATIONS_PER_VARIABLE * (self.box.size + 2)))
            size = max(least, min(usual, budget // _FEWEST_GENERATIONS), crowd, len(self.starts))
        require_a_generation(budget, size)
        if len(self.starts) > size:
            raise InputError(
                f"x0 has {len(self.starts):,} starting points, more than the population of "
                f"{size:,}. Give fewer, or raise the population."
            )
        self.require_room(size, bytes_each)
        return size

    def require_room(self, candidates: int, bytes_each: int, fixed_bytes: int = 0) -> None:
        """What scoring needs is added to the algorithm's own bytes."""
        decoded = self.domain.genes * self.domain.dtype.itemsize * bool(self.domain.kinds.any())
        require_room(self.device, candidates, bytes_each + decoded + _SCORING_BYTES, fixed_bytes)

    def place_starts(self, genomes: Array, generation: int = 0) -> NDArray[Any]:
        """Put the starting points first in generation 0, and any guests in a later one.

        Return those genomes.
        """
        given = self.starts
        if generation:
            given = np.array(self.guests[: len(genomes)], given.dtype)
            self.guests.clear()
        if len(given):
            self.device.write(genomes[: len(given)], given)
        return given


class Strategy(Protocol):
    """An algorithm at work. `ask` and `tell` alternate, though a run may end after either."""

    population: int

    @property
    def next_evaluations(self) -> int:
        """The rows that `ask` will return."""

    def ask(self) -> Array:
        """New genomes within the bounds, in C order. They are left alone until `tell`."""

    def tell(self, scores: Scores) -> None: ...

    def members(self) -> Members | None:
        """The population after `tell`, or None if that is just the genomes last asked for."""

    def keep(self, state: State) -> None:
        """Save or restore all that later generations depend on, after a `tell`."""


class Resident(ABC):
    """A strategy whose members can give way to migrants. Others try them as `Task.guests`."""

    @abstractmethod
    def residents(self) -> Members: ...

    def replace(self, places: Array, migrants: Members) -> None:
        """`places` are rows of the residents."""
        for own, theirs in zip(self.residents(), migrants, strict=True):
            if own is not None:
                own[places] = theirs


class Leap(NamedTuple):
    """Generations that ran in one launch."""

    losses: list[float]  # the lowest of each
    nonfinite: int
    failed: int  # with an arithmetic error
    champion: Array  # one row: the first candidate with the lowest loss
    outputs: Array  # one row: its objective as returned, and its violation
    last: Members


# (generations, loss) goes on until either is reached. If the function fails, it changes nothing.
Leaper = Callable[[int, float], Leap | None]


class Converging(ABC):
    """A strategy that comes to an end, and whose generations are too small for a launch each."""

    @property
    @abstractmethod
    def has_converged(self) -> bool: ...

    @abstractmethod
    def leaper(self, fitness: Entry, work: float, sign: float) -> Leaper | None:
        """After a first `tell`, it does what `ask`, this compiled function and `tell` would."""


class Method(ABC):
    """The user's choice of an algorithm and its settings."""

    _in_box: ClassVar[bool] = True  # genomes are points of the box, or else rows of the domain
    _breeds: ClassVar[bool] = False  # with the space's own crossover and mutation
    _takes_any_guest: ClassVar[bool] = True  # or only one that beats its best so far
    _one_objective: ClassVar[bool] = True
    _many_objectives: ClassVar[bool] = False

    @abstractmethod
    def _start(self, task: Task) -> Strategy: ...

    def _signature_parts(self, value_of: Callable[[Any], Any]) -> object:
        return [type(self).__name__, *map(value_of, vars(self).values())]

    def __repr__(self) -> str:
        """Only the settings that differ from their defaults."""
        fields: Any = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        settings = ((field, getattr(self, field.name)) for field in fields)
        shown = (
            f"{field.name}={_shown(value)}"
            for field, value in settings
            if _shown(value) != _shown(field.default)
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def _shown(value: Any) -> str:
    is_table = isinstance(value, list) or getattr(value, "ndim", 0) > 0
    return "[...]" if is_table else getattr(value, "__name__", None) or repr(value)


def with_population(method: Any, population: int) -> Any:
    if "population" not in getattr(method, "__dataclass_fields__", ()):
        raise InputError(f"{method!r} takes no population. Leave that out.")
    return dataclasses.replace(method, population=population)
