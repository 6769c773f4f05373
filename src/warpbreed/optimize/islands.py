"""`minimize` on islands.

Migrants of an optimization: rows of the domain with their scores, whatever the algorithm.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.base import Members, Resident, with_population
from warpbreed.algorithms.common.nondominated_sort import first_front
from warpbreed.devices.base import Device
from warpbreed.devices.selection import choose_device
from warpbreed.engine.islands.protocol import Migrants
from warpbreed.engine.islands.run import Voyage
from warpbreed.engine.islands.settings import Customs
from warpbreed.engine.loop import Step
from warpbreed.engine.stopping import Limits
from warpbreed.errors import whole_number
from warpbreed.fitness.base import OK, Fitness
from warpbreed.fitness.binding import Call
from warpbreed.fitness.cross_check import Scored
from warpbreed.fitness.dispatch import Evaluation, Scoring
from warpbreed.optimize import islands
from warpbreed.optimize.defaults import crowd_for
from warpbreed.optimize.search import FunctionSearch
from warpbreed.optimize.state import Best, Findings, Goal, Optimization, checked_method, front_of
from warpbreed.storage.state import DamagedState, State


class Summary(NamedTuple):
    findings: Findings
    kind: str  # of the fitness
    description: str
    sample: Scored | None  # of the first island


@dataclasses.dataclass(frozen=True)
class FunctionCharter:
    customs: Customs
    goal: Goal
    call: Call
    choices: Evaluation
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
        self, device: Device, n_jobs: int | None, note: Callable[[str], None]
    ) -> "_Founder":
        scoring = Scoring(self.call, self.goal.domain, self.choices, note)
        return _Founder(self, device, scoring.start(device, n_jobs), note)

    def keep(self, state: State) -> None:
        self.choices.keep(state)

    def goal_of(self, number: int, count: int) -> Goal:
        goal, customs = self.goal, self.customs
        method: Any = checked_method(customs.own("algorithms", number, goal.method))
        population = customs.own("populations", number, None)
        if population is not None:
            population = whole_number("Each of populations", population, 2)
            method = method and with_population(method, population)
        budget = goal.limits.max_evaluations
        limits = Limits(None, None, budget and budget // count, goal.limits.stop_at)
        seed = customs.seed_of(number)
        return goal._replace(method=method, seed=seed, limits=limits, population=population)


class _Founder:
    """Its islands share one fitness function, with any worker processes."""

    def __init__(
        self,
        charter: FunctionCharter,
        device: Device,
        fitness: Fitness,
        note: Callable[[str], None],
    ) -> None:
        self._charter, self._device, self._fitness, self._note = charter, device, fitness, note
        self._crowd = crowd_for(device, charter.goal.domain.genes, fitness.work)
        self.is_quick = fitness.work is not None

    def island(self, number: int, count: int, earlier: State | None) -> "_Island":
        charter, fitness = self._charter, self._fitness
        known = fitness.objectives if fitness.kind == "compiled" else None  # whatever others found
        goal = charter.goal_of(number, count)
        optimization = Optimization(self._device, goal, known, self._crowd, self._note, earlier)
        return _Island(number, charter, optimization, fitness)

    def close(self) -> None:
        self._fitness.close()


class _Island:
    def __init__(
        self, number: int, charter: FunctionCharter, optimization: Optimization, fitness: Fitness
    ) -> None:
        self._number, self._customs, self._fitness = number, charter.customs, fitness
        self._optimization = optimization
        self.search = FunctionSearch(optimization, fitness, charter.choices.tolerant, False)
        self.state_bytes = 2 * optimization.next_evaluations * optimization.task.box.low.nbytes

    def advance(
        self, generations: int, evaluations: float, in_time: Callable[[], bool]
    ) -> list[Step]:
        self.search.aim(generations, evaluations)
        steps = self.search.advance(in_time)
        if self.search.failure != OK:
            raise self.search.failure_error()
        return steps

    def emigrants(self, generation: int) -> Migrants | None:
        def choose(losses: NDArray[Any]) -> list[int]:
            return self._customs.leaving(losses, self._number, generation)

        return (
            islands.emigrants(self._optimization, choose) if self._optimization.can_resume else None
        )

    def welcome(self, parties: Sequence[Migrants], generation: int) -> None:
        def choose(losses: NDArray[Any], count: int) -> list[int]:
            return self._customs.replaced(losses, count, self._number, generation)

        if self._optimization.can_resume:
            islands.welcome(self._optimization, parties, choose)

    def summary(self) -> Summary:
        fitness, sample = self._fitness, None if self._number else self.search.sample
        return Summary(self._optimization.findings(), fitness.kind, fitness.description, sample)


class Merged:
    """What all islands have found. To a callback, the population is the best of each."""

    def __init__(self, goal: Goal, voyage: Voyage) -> None:
        self.goal, self._voyage = goal, voyage

    @property
    def _all(self) -> list[Findings]:
        return [summary.findings for summary in self._voyage.summaries]

    def _leaders(self) -> list[Best]:
        """Those that are feasible, or else the least infeasible one."""
        bests = [each.best for each in self._all]
        feasible = [best for best in bests if best.violation == 0]
        return feasible or [
            min(bests, key=lambda best: np.nan_to_num(best.violation, nan=math.inf))
        ]

    def member_rows(self) -> NDArray[Any]:
        return np.concatenate([best.rows for best in self._leaders()])

    def member_scores(self) -> NDArray[np.float64]:
        leaders = self._leaders()
        scores = np.concatenate([best.objectives for best in leaders])
        scores = scores if leaders[0].violation == 0 else np.full(scores.shape, np.nan)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def best(self) -> Best:
        leaders, sign = self._leaders(), self.goal.sign
        if len(leaders) == 1 or leaders[0].objectives.shape[1] == 1:
            return min(leaders, key=lambda best: sign * best.objectives[0, 0])
        values = sign * self.member_scores()
        with choose_device("cpu") as device:
            front = first_front(device, np.zeros(len(values)), values)
        return front_of(self.member_rows()[front], values[front], sign)

    def findings(self) -> Findings:
        _, nonfinite, failed, algorithms, populations, devices = zip(*self._all, strict=True)
        algorithm = f"{len(algorithms):,} islands of {' and '.join(dict.fromkeys(algorithms))}"
        device = ",".join(dict.fromkeys(devices))
        return Findings(
            self.best(), sum(nonfinite), sum(failed), algorithm, sum(populations), device
        )


def emigrants(
    optimization: Optimization, choose: Callable[[NDArray[Any]], list[int]]
) -> Migrants | None:
    device, strategy, best = optimization.device, optimization.strategy, optimization.record.best
    members = strategy.residents() if isinstance(strategy, Resident) else strategy.members()
    if members is None:  # a model's last samples are no part of its saved state
        if (optimization.objectives or 1) > 1:
            return None
        members = Members(best.genomes[0], best.losses[0])
    standings = _standings(optimization, members)
    if not (chosen := [each for each in choose(standings) if standings[each] < math.inf]):
        return None
    places = device.xp.asarray(chosen)
    losses = device.download(members.losses[places])
    values = (
        losses[:, None]
        if members.objectives is None
        else device.download(members.objectives[places])
    )
    return {"rows": optimization.rows(members.genomes[places]), "losses": losses, "values": values}


def welcome(
    optimization: Optimization,
    parties: Sequence[Migrants],
    choose: Callable[[NDArray[Any], int], list[int]],
) -> None:
    """They take at most half of the places, the best of them first."""
    device, strategy, task = optimization.device, optimization.strategy, optimization.task
    rows, losses, values = _checked(optimization, parties)
    if values.shape[1] != optimization.objectives:  # none of its own has had a score yet
        return
    order = np.argsort(losses, kind="stable") if values.shape[1] == 1 else np.arange(len(rows))
    if optimization.method._in_box:
        rows = task.box.encode(rows).clip(task.box.low, task.box.high)
    if isinstance(strategy, Resident):
        standings = _standings(optimization, strategy.residents())
        places = choose(standings, min(len(order), max(1, len(standings) // 2)))
        if not len(order := order[: len(places)]):
            return
    elif optimization.method._takes_any_guest:
        task.guests[:] = rows[order[: max(1, strategy.next_evaluations // 2)]]
    elif losses.min() < device.download(optimization.record.best.losses).item():
        task.guests[:] = rows[order[:1]]
    arrays = rows, losses, values if values.shape[1] > 1 else None
    migrants = Members(
        *(None if each is None else device.xp.asarray(each[order]) for each in arrays)
    )
    if isinstance(strategy, Resident):
        strategy.replace(device.xp.asarray(places), migrants)
    optimization.record.admit(migrants)


def _standings(optimization: Optimization, members: Members) -> NDArray[np.float64]:
    """Lower is better. With several objectives, members are in order, and the front is level."""
    device, losses = optimization.device, optimization.device.download(members.losses)
    if members.objectives is None:
        return losses
    standings = np.where(losses < math.inf, np.arange(1.0, len(losses) + 1), math.inf)
    standings[device.download(first_front(device, members.losses, members.objectives))] = 0
    return standings


def _checked(optimization: Optimization, parties: Sequence[Migrants]) -> list[NDArray[Any]]:
    domain = optimization.goal.domain
    try:
        rows, losses, values = (
            np.concatenate([party[name] for party in parties])
            for name in ("rows", "losses", "values")
        )
    except (KeyError, ValueError, TypeError):
        raise DamagedState("its migrants are incomplete") from None
    kinds = [(each.dtype, each.ndim, len(each)) for each in (rows, losses, values)]
    wanted = [(domain.dtype, 2, len(rows)), (np.float64, 1, len(rows)), (np.float64, 2, len(rows))]
    is_right = kinds == wanted and rows.size and rows.shape[1] == domain.genes
    if not (is_right and domain.holds(rows) and np.isfinite(losses).all()):
        raise DamagedState("its migrants do not fit the space")
    return [rows, losses, values]
