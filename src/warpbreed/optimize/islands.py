"""`minimize` on islands.

Migrants of an optimization: rows of the domain with their scores, whatever the algorithm.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.base import AcceptsMigrants, Members, with_population
from warpbreed.algorithms.common.nondominated_sort import first_front
from warpbreed.devices.base import Device
from warpbreed.devices.selection import choose_device
from warpbreed.engine.islands.protocol import Migrants
from warpbreed.engine.islands.run import IslandRun
from warpbreed.engine.islands.settings import MigrationPolicy
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.engine.stopping import Limits
from warpbreed.errors import check_int
from warpbreed.fitness.base import OK, Fitness
from warpbreed.fitness.binding import BoundFunction
from warpbreed.fitness.cross_check import ScoredRows
from warpbreed.fitness.dispatch import EvaluationOptions, FitnessFactory
from warpbreed.optimize import islands
from warpbreed.optimize.defaults import saturating_population
from warpbreed.optimize.search import FunctionSearch
from warpbreed.optimize.state import (
    Best,
    OptimizationSpec,
    OptimizationState,
    SearchSummary,
    check_algorithm,
    front_of,
)
from warpbreed.storage.state import CorruptCheckpoint, State


class FunctionSummary(NamedTuple):
    summary: SearchSummary
    kind: str  # of the fitness
    description: str
    sample: ScoredRows | None  # of the first island


@dataclasses.dataclass(frozen=True)
class FunctionSearchSpec:
    policy: MigrationPolicy
    goal: OptimizationSpec
    call: BoundFunction
    choices: EvaluationOptions
    device: Any

    @property
    def n_jobs(self) -> int | None:
        return self.choices.n_jobs

    @property
    def stop_at(self) -> float | None:
        return self.goal.limits.stop_at

    @property
    def evaluations(self) -> int | None:
        return self.goal.limits.max_evaluations

    def founder(
        self, device: Device, n_jobs: int | None, warn: Callable[[str], None]
    ) -> "_Founder":
        scoring = FitnessFactory(self.call, self.goal.domain, self.choices, warn)
        return _Founder(self, device, scoring.start(device, n_jobs), warn)

    def serialize(self, state: State) -> None:
        self.choices.serialize(state)

    def goal_of(self, number: int, count: int) -> OptimizationSpec:
        spec, policy = self.goal, self.policy
        method: Any = check_algorithm(policy.own("algorithms", number, spec.algorithm))
        population = policy.own("populations", number, None)
        if population is not None:
            population = check_int("Each of populations", population, 2)
            method = method and with_population(method, population)
        budget = spec.limits.max_evaluations
        limits = Limits(None, None, budget and budget // count, spec.limits.stop_at)
        seed = policy.seed_of(number)
        return spec._replace(algorithm=method, seed=seed, limits=limits, population=population)


class _Founder:
    """Its islands share one fitness function, with any worker processes."""

    def __init__(
        self,
        charter: FunctionSearchSpec,
        device: Device,
        fitness: Fitness,
        warn: Callable[[str], None],
    ) -> None:
        self._charter, self._device, self._fitness, self._warn = charter, device, fitness, warn
        self._crowd = saturating_population(device, charter.goal.domain.genes, fitness.work)
        self.is_fast = fitness.work is not None

    def island(self, number: int, count: int, saved_state: State | None) -> "_Island":
        charter, fitness = self._charter, self._fitness
        known = fitness.objectives if fitness.kind == "compiled" else None  # whatever others found
        spec = charter.goal_of(number, count)
        optimization = OptimizationState(
            self._device, spec, known, self._crowd, self._warn, saved_state
        )
        return _Island(number, charter, optimization, fitness)

    def close(self) -> None:
        self._fitness.close()


class _Island:
    def __init__(
        self,
        number: int,
        charter: FunctionSearchSpec,
        optimization: OptimizationState,
        fitness: Fitness,
    ) -> None:
        self._number, self._policy, self._fitness = number, charter.policy, fitness
        self._optimization = optimization
        self.search = FunctionSearch(optimization, fitness, charter.choices.tolerant, False)
        self.state_bytes = 2 * optimization.next_evaluations * optimization.context.box.low.nbytes

    def advance(
        self, generations: int, evaluations: float, in_time: Callable[[], bool]
    ) -> list[GenerationOutcome]:
        self.search.aim(generations, evaluations)
        steps = self.search.advance(in_time)
        if self.search.failure != OK:
            raise self.search.failure_error()
        return steps

    def emigrants(self, generation: int) -> Migrants | None:
        def select(losses: NDArray[Any]) -> list[int]:
            return self._policy.select_emigrants(losses, self._number, generation)

        return (
            islands.emigrants(self._optimization, select) if self._optimization.can_resume else None
        )

    def immigrate(self, batches: Sequence[Migrants], generation: int) -> None:
        def select(losses: NDArray[Any], count: int) -> list[int]:
            return self._policy.select_replaced(losses, count, self._number, generation)

        if self._optimization.can_resume:
            islands.immigrate(self._optimization, batches, select)

    def summary(self) -> FunctionSummary:
        fitness, sample = self._fitness, None if self._number else self.search.sample
        return FunctionSummary(
            self._optimization.summary(), fitness.kind, fitness.description, sample
        )


class MergedIslands:
    """What all islands have found. To a callback, the population is the best of each."""

    def __init__(self, spec: OptimizationSpec, voyage: IslandRun) -> None:
        self.spec, self._voyage = spec, voyage

    @property
    def _all(self) -> list[SearchSummary]:
        return [summary.summary for summary in self._voyage.summaries]

    def _island_bests(self) -> list[Best]:
        """Those that are feasible, or else the least infeasible one."""
        bests = [each.best for each in self._all]
        feasible = [best for best in bests if best.violation == 0]
        return feasible or [
            min(bests, key=lambda best: np.nan_to_num(best.violation, nan=math.inf))
        ]

    def member_rows(self) -> NDArray[Any]:
        return np.concatenate([best.rows for best in self._island_bests()])

    def member_scores(self) -> NDArray[np.float64]:
        leaders = self._island_bests()
        scores = np.concatenate([best.objectives for best in leaders])
        scores = scores if leaders[0].violation == 0 else np.full(scores.shape, np.nan)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def best(self) -> Best:
        leaders, sign = self._island_bests(), self.spec.sign
        if len(leaders) == 1 or leaders[0].objectives.shape[1] == 1:
            return min(leaders, key=lambda best: sign * best.objectives[0, 0])
        values = sign * self.member_scores()
        with choose_device("cpu") as device:
            front = first_front(device, np.zeros(len(values)), values)
        return front_of(self.member_rows()[front], values[front], sign)

    def summary(self) -> SearchSummary:
        _, nonfinite, failed, algorithms, populations, devices = zip(*self._all, strict=True)
        algorithm = f"{len(algorithms):,} islands of {' and '.join(dict.fromkeys(algorithms))}"
        device = ",".join(dict.fromkeys(devices))
        return SearchSummary(
            self.best(), sum(nonfinite), sum(failed), algorithm, sum(populations), device
        )


def emigrants(
    optimization: OptimizationState, select: Callable[[NDArray[Any]], list[int]]
) -> Migrants | None:
    device, algorithm, best = optimization.device, optimization.algorithm, optimization.tracker.best
    members = (
        algorithm.replaceable_members()
        if isinstance(algorithm, AcceptsMigrants)
        else algorithm.members()
    )
    if members is None:  # a model's last samples are no part of its saved state
        if (optimization.objectives or 1) > 1:
            return None
        members = Members(best.genomes[0], best.losses[0])
    keys = _rank_keys(optimization, members)
    if not (chosen := [each for each in select(keys) if keys[each] < math.inf]):
        return None
    indexes = device.xp.asarray(chosen)
    losses = device.download(members.losses[indexes])
    values = (
        losses[:, None]
        if members.objectives is None
        else device.download(members.objectives[indexes])
    )
    return {"rows": optimization.rows(members.genomes[indexes]), "losses": losses, "values": values}


def immigrate(
    optimization: OptimizationState,
    batches: Sequence[Migrants],
    select: Callable[[NDArray[Any], int], list[int]],
) -> None:
    """They take at most half of the places, the best of them first."""
    device, algorithm, context = optimization.device, optimization.algorithm, optimization.context
    rows, losses, values = _checked(optimization, batches)
    if values.shape[1] != optimization.objectives:  # none of its own has had a score yet
        return
    order = np.argsort(losses, kind="stable") if values.shape[1] == 1 else np.arange(len(rows))
    if optimization.algorithm_spec._searches_box:
        rows = context.box.encode(rows).clip(context.box.low, context.box.high)
    if isinstance(algorithm, AcceptsMigrants):
        keys = _rank_keys(optimization, algorithm.replaceable_members())
        indexes = select(keys, min(len(order), max(1, len(keys) // 2)))
        if not len(order := order[: len(indexes)]):
            return
    elif optimization.algorithm_spec._accepts_any_immigrant:
        context.immigrants[:] = rows[order[: max(1, algorithm.next_evaluations // 2)]]
    elif losses.min() < device.download(optimization.tracker.best.losses).item():
        context.immigrants[:] = rows[order[:1]]
    arrays = rows, losses, values if values.shape[1] > 1 else None
    migrants = Members(
        *(None if each is None else device.xp.asarray(each[order]) for each in arrays)
    )
    if isinstance(algorithm, AcceptsMigrants):
        algorithm.replace(device.xp.asarray(indexes), migrants)
    optimization.tracker.admit(migrants)


def _rank_keys(optimization: OptimizationState, members: Members) -> NDArray[np.float64]:
    """Lower is better. With several objectives, members are in order, and the front is level."""
    device, losses = optimization.device, optimization.device.download(members.losses)
    if members.objectives is None:
        return losses
    keys = np.where(losses < math.inf, np.arange(1.0, len(losses) + 1), math.inf)
    keys[device.download(first_front(device, members.losses, members.objectives))] = 0
    return keys


def _checked(optimization: OptimizationState, batches: Sequence[Migrants]) -> list[NDArray[Any]]:
    domain = optimization.spec.domain
    try:
        rows, losses, values = (
            np.concatenate([batch[name] for batch in batches])
            for name in ("rows", "losses", "values")
        )
    except (KeyError, ValueError, TypeError):
        raise CorruptCheckpoint("its migrants are incomplete") from None
    kinds = [(each.dtype, each.ndim, len(each)) for each in (rows, losses, values)]
    wanted = [(domain.dtype, 2, len(rows)), (np.float64, 1, len(rows)), (np.float64, 2, len(rows))]
    is_right = kinds == wanted and rows.size and rows.shape[1] == domain.genes
    if not (is_right and domain.contains(rows) and np.isfinite(losses).all()):
        raise CorruptCheckpoint("its migrants do not fit the space")
    return [rows, losses, values]
