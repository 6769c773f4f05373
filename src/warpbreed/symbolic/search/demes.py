"""A formula search that breeds linear or Cartesian programs.

Size, constants, units and limits all belong to the formula as printed. So each program is written
out as a tree to be scored, and inherits that tree's fitted constants.

Runs of GP side by side on one problem. A run that stalls starts again.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.base import Scores
from warpbreed.algorithms.common.elites import (
    NOBODY,
    Population,
    admission,
    empty_elites,
    keep_elites,
)
from warpbreed.algorithms.genetic.generation import FRESH, Evolution, Rates
from warpbreed.algorithms.genetic.generational import Generational
from warpbreed.devices.base import Array, Device
from warpbreed.devices.memory import require_room
from warpbreed.expressions.formula import as_steps, decode
from warpbreed.spaces.base import Space
from warpbreed.spaces.constants import Constants
from warpbreed.spaces.graphs.space import GraphSpace
from warpbreed.spaces.graphs.to_tree import expand, inherit
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.storage.state import State
from warpbreed.symbolic.public_options import LINEAR, TREES
from warpbreed.symbolic.scoring.base import TreeProblem
from warpbreed.symbolic.search.sizing import Plan

_REGISTERS = 5


class Encoding:
    def __init__(self, device: Device, trees: TreeSpace, plan: Plan, is_linear: bool) -> None:
        self._device, self._operators = device, trees.operators
        shape = trees.columns, 1, trees.genes, Constants(), _REGISTERS * is_linear
        self.space = GraphSpace(trees.operators, *shape)
        require_room(device, plan.total, 8 * self.space.genes + 4 * trees.genes)
        self._layout = self.space.layout_on(device)
        self.trees = device.zeros((plan.total, trees.genes), trees.dtype)
        self._origins = device.zeros((plan.batch, trees.genes), np.int32)

    def express(self, genomes: Array, batch: slice) -> None:
        arrays = genomes[batch], self._layout, self.trees[batch], self._origins
        self._device.bind(expand, *arrays, work=300)(range(len(arrays[0])))

    def inherit(self, genomes: Array, batch: slice) -> None:
        """From the batch that was expressed last."""
        arrays = genomes[batch], self.trees[batch], self._origins
        self._device.launch(inherit, range(len(arrays[0])), *arrays)

    def genomes_of(self, trees: Sequence[NDArray[np.int32]]) -> list[NDArray[np.float32]]:
        """Those that fit."""
        genomes = (self.space.genome_of(as_steps(decode(tree, self._operators))) for tree in trees)
        return [genome for genome in genomes if genome is not None]


_TOURNAMENT, _CROSSOVER_SHARE, _ELITE_PARENT_SHARE = 7, 0.4, 0.2
_PROGRESS = 0.02  # the share of its loss that a run must shed within its patience


class Record(NamedTuple):
    """A tree that beats all earlier ones of its niche, and those of lower niches."""

    niche: int
    loss: float
    tree: NDArray[np.int32]


class Temper(NamedTuple):
    parsimony: tuple[float, float]  # what a node costs, as a share of the loss: least and most
    patience: int  # generations


class Tribe:
    def __init__(
        self,
        device: Device,
        space: TreeSpace,
        problem: TreeProblem,
        plan: Plan,
        temper: Temper,
        seed: int,
        representation: str = TREES,
    ) -> None:
        self._device, self._problem, self._plan, self._temper = device, problem, plan, temper
        self._space = space
        self.count = count = plan.total
        self._encoding, niches = None, (plan.runs, problem.niches)
        self._elites = self._bred_elites = empty_elites(device, space.genes, space.dtype, *niches)
        self._bred: Space = space
        if representation != TREES:
            self._encoding = Encoding(device, space, plan, representation == LINEAR)
            self._bred = bred = self._encoding.space
            self._bred_elites = empty_elites(device, bred.genes, bred.dtype, *niches)
        model = Generational(device, seed, self._bred_elites, _TOURNAMENT, _ELITE_PARENT_SHARE)
        rates = Rates(seed, plan.population, _CROSSOVER_SHARE, 1.0)
        self.evolution = Evolution(device, self._bred, model, rates, count, count)
        self._losses, self._niches = device.empty(count, np.float64), device.empty(count, np.int32)
        parsimony = np.geomspace(*temper.parsimony, plan.runs)
        self._penalties = np.exp(np.minimum(parsimony[:, None] * np.arange(problem.niches), 50))
        self._penalize = device.bind(
            _penalize, self._losses, self._niches, device.upload(self._penalties), work=3
        )
        self._records = np.full(problem.niches, math.inf)
        self._marks, self._stalled = np.full(plan.runs, math.inf), np.zeros(plan.runs, np.int64)
        self.restarting: list[int] = []
        self._guests: dict[int, list[NDArray[np.int32]]] = {}

    def welcome(self, run: int, trees: Sequence[NDArray[np.int32]]) -> None:
        """They join the next generation of this run."""
        self._guests.setdefault(run, []).extend(trees)

    def advance(self, in_time: Callable[[], bool]) -> int:
        """Return how many trees were scored. Those of a generation cut short join the elites."""
        children = Population(self.evolution.mate(), self._losses, self._niches)
        self._restart()
        done = self._breed_and_score(children, in_time)
        admission(self._device, self._bred_elites, children)(done)
        if self._encoding:
            trees = children._replace(genomes=self._encoding.trees)
            admission(self._device, self._elites, trees)(done)
        if done == self.count:
            self._penalize(range(done))
            self.evolution.tell(Scores(self._losses, self._losses[:, None]))
        return done

    def keep(self, state: State) -> None:
        self.evolution.keep(state)
        self._problem.keep(state)
        keep_elites(state / "elites", self._device, self._elites, self._space.holds)
        if self._encoding:
            keep_elites(state / "bred elites", self._device, self._bred_elites, self._bred.holds)
        self._records = state.host_array("records", self._records)
        self._marks = state.host_array("marks", self._marks)
        self._stalled = state.host_array("stalled", self._stalled)
        self.restarting = np.flatnonzero(self._stalled > self._temper.patience).tolist()
        for run in range(self._plan.runs):
            if guests := kept_trees(state, f"guests {run}", self._space, self._guests.pop(run, [])):
                self._guests[run] = guests

    def _restart(self) -> None:
        size = self._plan.population
        for run in self.restarting:
            fills: list[tuple[Any, float]] = [
                (self.evolution.pairs[run * size : (run + 1) * size], FRESH)
            ]
            for elites in (self._elites, self._bred_elites)[: 1 + bool(self._encoding)]:
                fills += [(elites.losses[run], math.inf), (elites.records[run], NOBODY)]
            for array, value in fills:
                self._device.write(array, np.full(array.shape, value, array.dtype))

    def _breed_and_score(self, children: Population, in_time: Callable[[], bool]) -> int:
        for first in range(0, self.count, self._plan.batch):
            if first:
                self._device.synchronize()
                if not in_time():
                    return first
            last = min(first + self._plan.batch, self.count)
            self.evolution.breed(range(first, last))
            self._seat_guests(children, range(first, last))
            if not self._score(children, slice(first, last), in_time):
                return first
        return self.count

    def _score(self, children: Population, part: slice, in_time: Callable[[], bool]) -> bool:
        batch = Population(*(array[part] for array in children))
        if self._encoding is None:
            return self._problem.score(batch, in_time)
        self._encoding.express(children.genomes, part)
        if is_done := self._problem.score(
            batch._replace(genomes=self._encoding.trees[part]), in_time
        ):
            self._encoding.inherit(children.genomes, part)
        return is_done

    def _seat_guests(self, children: Population, batch: range) -> None:
        for run in list(self._guests):
            first = run * self._plan.population + 1  # after the clone of the best
            guests: list[Any] = self._guests.pop(run) if first in batch else []
            if guests := self._encoding.genomes_of(guests) if self._encoding else guests:
                seated = np.array(guests[: min(batch.stop - first, self._plan.population - 1)])
                self._device.write(children.genomes[first : first + len(seated)], seated)

    def start_again(self) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """All runs do. Return the losses and trees of their elites."""
        self.restarting = list(range(self._plan.runs))
        losses, trees = (
            self._device.download(a) for a in (self._elites.losses, self._elites.genomes)
        )
        return losses.copy(), trees.copy()

    def review(self) -> list[Record]:
        """Wait for the generation, decide which runs start again, and return the new records."""
        losses = self._device.download(self._elites.losses)
        standing = (losses * self._penalties).min(axis=1)
        self._marks[self.restarting] = math.inf
        is_moving = standing < self._marks * (1 - _PROGRESS)
        self._marks = np.where(is_moving, standing, self._marks)
        self._stalled = np.where(is_moving, 0, self._stalled + 1)
        self.restarting = np.flatnonzero(self._stalled > self._temper.patience).tolist()

        best = losses.min(axis=0)
        is_new = best < self._records * (1 - 1e-4)
        self._records = np.where(is_new, best, self._records)
        niches = np.flatnonzero(is_new & (best <= np.minimum.accumulate(self._records)))
        if not niches.size:
            return []
        trees = self._device.download(self._elites.genomes)
        return [Record(n, best[n], trees[losses[:, n].argmin(), n].copy()) for n in niches.tolist()]


def kept_trees(
    state: State, name: str, space: TreeSpace, trees: list[NDArray[np.int32]]
) -> list[NDArray[np.int32]]:
    rows = np.array(trees, np.int32).reshape(-1, space.genes)
    return list(state.host_array(name, rows, any_length=True, check=space.holds))


def _penalize(item: int, losses: Any, niches: Any, penalties: Any) -> None:
    losses[item] *= penalties[item // (len(losses) // len(penalties)), niches[item]]
