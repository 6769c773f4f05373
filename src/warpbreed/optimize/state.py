"""An algorithm at work on a user's space: the part that `minimize` and ask/tell share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.base import Leap, Members, Method, Task
from warpbreed.algorithms.common.nondominated_sort import first_front
from warpbreed.devices.base import Array, Device
from warpbreed.devices.time_slicing import Clock
from warpbreed.engine.stopping import Limits
from warpbreed.errors import InputError
from warpbreed.fitness.base import Evaluated
from warpbreed.fitness.score import INFEASIBLE
from warpbreed.optimize.best_tracker import Record
from warpbreed.optimize.defaults import DEFAULT_METHODS, default_method
from warpbreed.spaces.box import Box, Decoder
from warpbreed.spaces.domain import Domain
from warpbreed.storage.state import State

_MOST_USUAL_OBJECTIVES = 5


class Goal(NamedTuple):
    domain: Domain
    method: Method | None
    sign: float  # -1 to maximize
    starts: NDArray[Any]  # rows of the domain
    seed: int
    limits: Limits
    args: tuple[Any, ...] = ()
    population: int | None = None  # in place of the algorithm's default


class Best(NamedTuple):
    """On the host, with a row for the best candidate, or for each one of the front."""

    rows: NDArray[Any]
    objectives: NDArray[np.float64]  # as the function returned them
    violation: float  # NaN if no score was finite


class Findings(NamedTuple):
    """What a result needs from a search."""

    best: Best
    nonfinite: int
    failed: int
    algorithm: str
    population: int
    device: str


def checked_method(algorithm: Any) -> Method | None:
    if algorithm is None or isinstance(algorithm, Method):
        return algorithm
    is_class = isinstance(algorithm, type) and issubclass(algorithm, Method)
    example = f"{algorithm.__name__}(), with brackets" if is_class else "wb.DE() or wb.GA()"
    raise InputError(f"algorithm must be an object such as {example}, but it is {algorithm!r}.")


class _Resolved(NamedTuple):
    """What the first start settled. It holds on resuming, whatever the limits or the device."""

    crowd: int
    objectives: int | None
    budget: int | None  # the length of schedules
    default_method: str | None = None
    population: int | None = None

    def kept(self, state: State) -> "_Resolved":
        def is_count(value: object) -> bool:
            return value is None or (type(value) is int and value > 0)

        return _Resolved(
            state.count("crowd", self.crowd),
            state.value("objectives", self.objectives, is_count),
            state.value("budget", self.budget, is_count),
            state.value("default", self.default_method, [None, *DEFAULT_METHODS].__contains__),
            state.value("population", self.population, is_count),
        )


class Optimization:
    def __init__(
        self,
        device: Device,
        goal: Goal,
        objectives: int | None,
        crowd: int,
        note: Callable[[str], None],
        earlier: State | None = None,
    ) -> None:
        """With an `earlier` state, it is made ready for `keep` to restore that."""
        self.device, self.goal, self._note, self._spent = device, goal, note, 0
        self._decoder, self._earlier_counts = Decoder(device, goal.domain), (0, 0)
        self.clock = Clock()
        resolved = _Resolved(crowd, objectives, goal.limits.max_evaluations, None, goal.population)
        self._start(resolved if earlier is None else resolved.kept(earlier / "resolved"))

    def _start(self, resolved: _Resolved) -> None:
        device, goal = self.device, self.goal
        crowd, self.objectives, budget, default, population = resolved
        default = default or default_method(goal.domain, self.objectives or 1, crowd, budget)
        self.method = method = goal.method or DEFAULT_METHODS[default]()
        self._check_objectives()
        if not (goal.domain.is_vector or method._breeds):
            raise InputError(
                f"{type(method).__name__} cannot search wb.{type(goal.domain.structure).__name__}. "
                "Use wb.GA(), wb.NSGA2() or wb.Lineages()"
                f"{', or else wb.Cartesian or wb.Linear' * bool(goal.domain.programs)}."
            )
        box = Box(goal.domain)
        starts = box.encode(goal.starts).clip(box.low, box.high) if method._in_box else goal.starts
        self.record = Record(device, box.size, starts.dtype, goal.sign)
        self.task = task = Task(
            device, goal.domain, box, goal.seed, starts, self.record.best, budget, crowd,
            goal.args, self._note, population, self.clock,
        )  # fmt: skip
        self.strategy = method._start(task)
        self._resolved = resolved._replace(
            default_method=default, population=self.strategy.population
        )
        self._has_told = self._is_trial = False
        self._genomes = self.record.best.genomes[0]

    def _check_objectives(self) -> None:
        count, name = self.objectives, type(self.method).__name__
        if count is not None and count > 1 and self.goal.limits.stop_at is not None:
            raise InputError(f"stop_at needs one objective, but there are {count}. Leave it out.")
        if count is not None and count > 1 and not self.method._many_objectives:
            raise InputError(
                f"The function returned {count} values for one candidate, but {name} needs a "
                "single number. Combine them into one, or use algorithm=wb.NSGA2() to optimize all."
            )
        if count is not None and count > _MOST_USUAL_OBJECTIVES and self.goal.method is None:
            self._note(
                f"The function returns {count:,} values, and each is taken as an objective. If "
                "they are residuals, return np.sum(residuals**2). Or pass algorithm=wb.NSGA2()."
            )
        if count == 1 and not self.method._one_objective:
            raise InputError(
                f"{name} needs a tuple of objectives, but the function returned one number. "
                "Return a tuple, or leave the algorithm out."
            )

    @property
    def next_evaluations(self) -> int:
        return self.strategy.next_evaluations

    def ask(self) -> Array:
        """Return rows of the domain."""
        if self._is_trial:
            self._earlier_counts = self.counts()
            crowd, _, budget, *_ = self._resolved
            self._start(
                _Resolved(
                    crowd,
                    self.objectives,
                    budget and budget - self._spent,
                    None,
                    self.goal.population,
                )
            )
        self._genomes = self.strategy.ask()
        return self.decoded(self._genomes)

    def tell(self, evaluated: Evaluated) -> None:
        """Only a whole generation reaches the algorithm, but any part can hold the best."""
        scores = self.record.judge(self._genomes, evaluated)
        self._spent += evaluated.count
        many = scores.outputs.shape[1] > 2
        self._last = Members(self._genomes, scores.losses, scores.outputs[:, :-1] if many else None)
        if self.objectives is None and (scores.losses < math.inf).any():
            # Only now is it known how many objectives plain Python returns.
            self.objectives = scores.outputs.shape[1] - 1
            self._is_trial = many and self.goal.method is None
            if not self._is_trial:
                self._check_objectives()
        if evaluated.count == len(self._genomes) and not self._is_trial:
            self.strategy.tell(scores)
            self._has_told = True

    def absorb(self, leap: Leap) -> None:
        self.record.absorb(leap)
        self._spent += len(leap.losses) * len(leap.last.losses)
        self._last = leap.last

    @property
    def can_resume(self) -> bool:
        return self._has_told and not self._is_trial

    def keep(self, state: State) -> None:
        self._resolved._replace(objectives=self.objectives).kept(state / "resolved")
        self._spent = state.count("evaluations", self._spent)
        counts = state.host_array("trial's counts", np.array(self._earlier_counts, np.int64))
        self._earlier_counts, self._has_told = tuple(counts.tolist()), True
        if state.is_restoring:
            self._genomes = self.device.xp.empty_like(self._genomes)
        state.array("any genome", self.device, self._genomes[:1])  # in case none has a score
        self.record.keep(state / "record")
        self.strategy.keep(state / "algorithm")

    def decoded(self, genomes: Array) -> Array:
        return self._decoder(genomes) if self.method._in_box else genomes

    def rows(self, genomes: Array) -> NDArray[Any]:
        return self.device.download(self.decoded(self.device.xp.ascontiguousarray(genomes)))

    def members(self) -> Members:
        return (self._has_told and self.strategy.members()) or self._last

    def member_rows(self) -> NDArray[Any]:
        return self.rows(self.members().genomes)

    def member_scores(self) -> NDArray[np.float64]:
        """NaN for a member that is infeasible or has no finite score."""
        download, (_, losses, objectives) = self.device.download, self.members()
        scores = self.goal.sign * download(losses if objectives is None else objectives)
        scores[download(losses) >= INFEASIBLE] = np.nan
        return scores

    def findings(self) -> Findings:
        used = repr(self.method), self.strategy.population, self.device.names
        nonfinite, failed = self.counts()
        return Findings(self.best(), nonfinite, failed, *used)

    def counts(self) -> tuple[int, int]:
        (nonfinite, failed), earlier = self.record.counts(), self._earlier_counts
        return nonfinite + earlier[0], failed + earlier[1]

    def best(self) -> Best:
        device, record, sign = self.device, self.record, self.goal.sign
        loss = device.download(record.best.losses).item()
        if loss == math.inf:
            worst = np.full((1, self.objectives or 1), sign * math.inf)
            return Best(self.rows(self._genomes[:1]), worst, math.nan)
        if (self.objectives or 1) > 1 and loss < INFEASIBLE:
            genomes, losses, objectives = self.members()
            front = first_front(device, losses, objectives)
            if objectives is not None and len(front):
                return front_of(self.rows(genomes[front]), device.download(objectives[front]), sign)
        outputs = device.download(record.best_outputs)
        return Best(
            self.rows(record.best.genomes[0]), sign * outputs[None, :-1], float(outputs[-1])
        )


def front_of(rows: NDArray[Any], values: NDArray[np.float64], sign: float) -> Best:
    """Without copies, and in the order of the values, for which lower is better."""
    distinct = np.unique(rows, axis=0, return_index=True)[1]
    order = distinct[np.lexsort(values[distinct].T[::-1])]
    return Best(rows[order], sign * values[order], 0.0)
