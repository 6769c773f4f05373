"""Differential evolution (Storn and Price, 1997), and L-SHADE (Tanabe and Fukunaga, 2014).

To need no sort, the adaptive form departs from L-SHADE in three ways. The "p-best" guide is the
winner of a tournament, each member archives its own last loser, and the settings are learnt from
the first 4,096 members.

A large population is put in a new order for each generation, and a member's donors are among the
256 that follow it. Any member can be a donor, yet their rows are still in the cache.
"""

import functools
import hashlib
import math
import struct
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.base import Members, Method, Resident, Scores, Task
from warpbreed.algorithms.common.one_to_one_survival import Incumbents, Seats, loser_row, scatter
from warpbreed.algorithms.common.selection import tournament
from warpbreed.devices.base import Array, Kernel, for_arrays
from warpbreed.devices.lanes import Fours, split, stride
from warpbreed.devices.random import (
    BREEDING,
    CROSSOVER,
    MUTATION,
    Stream,
    below,
    draw,
    normal,
    uniform,
)
from warpbreed.errors import InputError, one_of, share, whole_number
from warpbreed.fitness.score import INFEASIBLE
from warpbreed.spaces.box import Bounds
from warpbreed.storage.state import State

_DEFAULTS = {"adaptive": (0.5, 0.5), "rand/1": (0.5, 0.9), "best/1": ((0.5, 1.0), 0.7)}
_FEWEST, _MEMORIES, _GUIDE_TOURNAMENT = 4, 6, 16  # the winner of 16 is like one of the best 11%
_TEACHERS, _GROUPS, _REACH = 4096, 128, 256


@dataclass(frozen=True, repr=False)
class DE(Method):
    """Differential evolution.

    Parameters
    ----------
    population : int, optional
        By default it suits the device, the function and the budget.
    strategy : "adaptive", "rand/1" or "best/1"
        "adaptive" is L-SHADE, which learns the next two settings as it goes.
    mutation : float or (low, high), optional
        The weight F of a difference, or a range to draw it from for each trial.
    recombination : float, optional
        The chance CR that a trial takes a variable from the mutant.
    final_population : int, optional
        Shrink evenly to this size by `max_evaluations`. The adaptive form with a default population
        shrinks to 4.
    """

    population: int | None = None
    _: KW_ONLY
    strategy: str = "adaptive"
    mutation: float | tuple[float, float] | None = None
    recombination: float | None = None
    final_population: int | None = None

    def _start(self, task: Task) -> "_Evolving":
        return _Evolving(self, task)


class _Settings(NamedTuple):
    seed: int
    lanes: int
    lowest_weight: float
    highest_weight: float
    memory: Array  # (memories, 2): F and CR to draw around
    tried: Array  # (teachers, 2): what each drew


class _Evolving(Resident):
    def __init__(self, de: DE, task: Task) -> None:
        device, genes, self._task = task.device, task.box.size, task
        strategy = one_of("strategy", de.strategy, _DEFAULTS)
        self._is_adaptive = strategy == "adaptive"
        usual = min(18 * genes, 1000) if task.crowd else min(8 + 2 * genes, 50)
        row_bytes = genes * task.box.dtype.itemsize
        size = task.population(de.population, usual, _FEWEST, (2 + self._is_adaptive) * row_bytes)
        self.population, self._final = size, self._final_size(de, size)
        self._generation = self._evaluations = 0

        weights, crossing = _DEFAULTS[strategy]
        weights = weights if de.mutation is None else de.mutation
        pair = weights if isinstance(weights, tuple | list) and len(weights) == 2 else [weights] * 2
        low, high = (share("mutation", weight, 2) for weight in pair)
        crossing = (
            crossing if de.recombination is None else share("recombination", de.recombination)
        )
        self._memory = memory = device.upload(np.tile([(low + high) / 2, crossing], (_MEMORIES, 1)))
        self._incumbents = members = Incumbents(task, size, self._is_adaptive)
        tried = device.empty((min(size, _TEACHERS), 2), np.float64)
        settings = _Settings(task.seed, members.lanes, low, high, memory, tried)

        self._trials = device.empty((size, genes), task.box.dtype)
        self._bounds = task.box.bounds(device)
        arguments = members.seats, task.best.genomes[0], self._trials, self._bounds, settings
        self._vary = device.bind(_varier(strategy, members.fours), *arguments, work=150 + 5 * genes)
        sums = device.empty((_GROUPS, 4), np.float64)
        self._learner = for_arrays(
            lambda losses: device.bind(_learn, members.seats.losses, losses, settings, sums, work=1)
        )

    def _final_size(self, de: DE, size: int) -> int:
        has_budget = self._task.max_evaluations is not None
        if de.final_population is None:
            return _FEWEST if has_budget and self._is_adaptive and de.population is None else size
        if not has_budget:
            raise InputError("final_population needs max_evaluations, by when it is reached.")
        return whole_number("final_population", de.final_population, _FEWEST, size)

    @property
    def next_evaluations(self) -> int:
        return self._incumbents.size

    def ask(self) -> Array:
        members = self._incumbents
        if self._generation:
            self._vary(members.items, members.size, self._leap(), members.turn, self._generation)
        else:
            scatter(self._task, self._trials, self._bounds)
        return self._trials

    def _leap(self) -> int:
        """The distance between neighbours in this generation's order, which visits every member."""
        size, key = self._incumbents.size, struct.pack("<2q", self._task.seed, self._generation)
        # Philox would take a tenth of a short generation here, on the host.
        leap = int.from_bytes(hashlib.blake2s(key).digest()) % size
        while math.gcd(leap, size) != 1:
            leap = (leap + 1) % size
        return leap

    def tell(self, scores: Scores) -> None:
        members = self._incumbents
        if self._is_adaptive and self._generation:
            learn = self._learner(scores.losses)
            learn(range(_GROUPS), members.turn, self._generation, False)
            learn(range(1), members.turn, self._generation, True)
        elif self._is_adaptive:
            members.meet(self._trials, scores.losses)  # once more, to fill the archive
        members.meet(self._trials, scores.losses)
        self._generation += 1
        self._evaluations += members.size
        spent = self._evaluations / (self._task.max_evaluations or math.inf)
        size = round(self.population + (self._final - self.population) * spent)
        if self._final <= size < members.size:
            members.shrink(size)
            self._trials = self._trials[:size]

    def members(self) -> Members:
        return self._incumbents.members()

    residents = members

    def replace(self, places: Array, migrants: Members) -> None:
        self._incumbents.replace(places, migrants)

    def keep(self, state: State) -> None:
        self._generation = state.count("generation", self._generation)
        self._evaluations = state.count("evaluations", self._evaluations)
        state.array("memory", self._task.device, self._memory)
        self._incumbents.keep(state / "members", _FEWEST)
        if state.is_restoring:
            self._trials = self._trials[: self._incumbents.size]


@functools.cache
def _varier(strategy: str, fours: Fours) -> Kernel:
    """Every mutant is base + F*(guide - base) + F*(plus - minus). Classic forms have no guide."""
    choose = {"adaptive": _adaptive, "rand/1": _classic, "best/1": _classic}[strategy]
    has_guide, from_best = strategy == "adaptive", strategy == "best/1"
    spread, get, put = fours

    def value(read: Any, k: int, weight: Any, is_crossed: bool) -> Any:
        own, other, plus, minus = read[0][k], read[1][k], read[2][k], read[3][k]
        mutant = (own + weight * (other - own) if has_guide else other) + weight * (plus - minus)
        # Past a bound, go halfway to it.
        low, high, half = read[4][k], read[5][k], np.float32(0.5)
        mutant = (low + own) * half if mutant < low else mutant
        mutant = (high + own) * half if mutant > high else mutant
        return mutant if is_crossed else own

    def vary(
        item: int,
        seats: Seats,
        best: Any,
        trials: Any,
        bounds: Bounds,
        settings: _Settings,
        size: int,
        leap: int,
        turn: int,
        generation: int,
    ) -> None:
        lanes, genes, genomes = settings.lanes, trials.shape[1], seats.genomes
        place, lane = split(item, lanes)
        member = split(place * leap, size)[1]
        stream = Stream(settings.seed, 0, generation, member)
        words = draw(stream, BREEDING, 0)
        third, plus, minus = _three_others(place, size, leap, words)
        other, minus, weight, crossing = choose(seats, settings, stream, size, turn, third, minus)
        if lane == 0 and member < len(settings.tried):
            settings.tried[member, 0], settings.tried[member, 1] = weight, crossing
        is_best = from_best and seats.losses[turn, member] < math.inf  # so there is a best
        own, plus, minus = (
            genomes[seats.rows[turn, member]],
            genomes[seats.rows[turn, plus]],
            genomes[minus],
        )
        other = best[0] if is_best else genomes[seats.rows[turn, other]]
        scale, threshold = np.float32(weight), int(crossing * 2.0**32)
        forced, gap = below(words[3], genes), lanes if spread == 1 else 1
        for first in range(lane * spread, genes, stride(4 * lanes)):
            read = (
                get(own, first, lanes),
                get(other, first, lanes),
                get(plus, first, lanes),
                get(minus, first, lanes),
                get(bounds.low, first, lanes),
                get(bounds.high, first, lanes),
            )
            words, ahead = draw(stream, CROSSOVER, first), forced - first
            values = (
                value(read, 0, scale, (words[0] < threshold) | (ahead == 0)),
                value(read, 1, scale, (words[1] < threshold) | (ahead == gap)),
                value(read, 2, scale, (words[2] < threshold) | (ahead == 2 * gap)),
                value(read, 3, scale, (words[3] < threshold) | (ahead == 3 * gap)),
            )
            put(trials[member], first, lanes, values)

    return vary


def _three_others(place: int, size: int, leap: int, words: Any) -> tuple[Any, Any, Any]:
    """All different, drawn as distances from the member."""
    reach = min(size - 1, _REACH)
    a, b, c = below(words[0], reach), below(words[1], reach - 1), below(words[2], reach - 2)
    b += b >= a
    c += c >= min(a, b)
    c += c >= max(a, b)
    return (
        split((place + 1 + a) * leap, size)[1],
        split((place + 1 + b) * leap, size)[1],
        split((place + 1 + c) * leap, size)[1],
    )


def _classic(
    seats: Seats, settings: _Settings, stream: Stream, size: int, turn: int, base: int, minus: int
) -> tuple[int, int, float, float]:
    """Return the base or guide, the row to subtract, F and CR."""
    low, high = settings.lowest_weight, settings.highest_weight
    weight: Any = low + uniform(draw(stream, MUTATION, 0)[0]) * (high - low)
    return base, seats.rows[turn, minus], weight, settings.memory[0, 1]


def _adaptive(
    seats: Seats, settings: _Settings, stream: Stream, size: int, turn: int, base: int, minus: int
) -> tuple[int, int, float, float]:
    words = draw(stream, MUTATION, 0)
    memory = settings.memory[below(words[0], len(settings.memory))]
    # F is Cauchy around its memory, given that it is above 0.
    lowest = math.atan(np.float32(-10.0 * memory[0]))
    angle = lowest + uniform(words[1]) * (np.float32(1.5707) - lowest)
    weight = min(memory[0] + 0.1 * math.tan(angle), 1.0)
    crossing = min(max(memory[1] + 0.1 * normal(words[2], words[3]), 0.0), 1.0)
    guide = tournament(seats.losses[turn, :size], min(_GUIDE_TOURNAMENT, size), stream, 0)
    row = seats.rows[turn, minus]
    return guide, loser_row(seats, row) if words[0] & 1 else row, weight, crossing


def _learn(
    item: int,
    old: Any,
    new: Any,
    settings: _Settings,
    sums: Any,
    turn: int,
    generation: int,
    finishing: int,
) -> None:
    """Lehmer means of the F and CR that made gains, weighted by those. Two passes fix the order."""
    weights = weight_squares = crossings = crossing_squares = 0.0
    if finishing:
        for group in range(len(sums)):
            weights, weight_squares = weights + sums[group, 0], weight_squares + sums[group, 1]
            crossings, crossing_squares = (
                crossings + sums[group, 2],
                crossing_squares + sums[group, 3],
            )
        if weights > 0:
            memory = settings.memory[generation % len(settings.memory)]
            memory[0] = weight_squares / weights
            memory[1] = crossing_squares / crossings if crossings > 0 else 0.0
        return
    for member in range(item, min(len(new), len(settings.tried)), _GROUPS):
        before, after = old[turn, member], new[member]
        # A gain between different kinds of loss has no size.
        is_gain = after < before < math.inf and (before < INFEASIBLE) == (after < INFEASIBLE)
        gain = (before - after) * (1.0 if before < INFEASIBLE else 1 / INFEASIBLE)
        gain = min(gain, 1e300) if is_gain else 0.0
        weight, crossing = settings.tried[member, 0], settings.tried[member, 1]
        weights, weight_squares = weights + gain * weight, weight_squares + gain * weight**2
        crossings, crossing_squares = (
            crossings + gain * crossing,
            crossing_squares + gain * crossing**2,
        )
    sums[item, 0], sums[item, 1] = weights, weight_squares
    sums[item, 2], sums[item, 3] = crossings, crossing_squares
