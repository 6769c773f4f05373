"""Turns a function's outputs into losses, and keeps the best, the first failure and the counts.

All of it happens on the device, so that many generations can go by without waiting for it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from warpbreed.algorithms.base import Leap, Members, Scores
from warpbreed.algorithms.common.elites import (
    NOBODY,
    Elites,
    Population,
    admission,
    empty_elites,
    keep_elites,
)
from warpbreed.devices.base import Array, Device, for_arrays
from warpbreed.devices.warps import atomic_add, atomic_min
from warpbreed.fitness.base import OK, RAISED_VIOLATION, Evaluated
from warpbreed.fitness.score import INFEASIBLE, loss_of
from warpbreed.storage.state import State

MOST_UNREAD = 256
_NONFINITE, _FAILED, _FIRST_FAILED = range(3)


class Books(NamedTuple):
    tallies: Array
    diary: Array  # the status of the first failure, then the best loss of each unread generation
    culprit: Array  # the genome that failed first


class Record:
    def __init__(self, device: Device, genes: int, dtype: DTypeLike, sign: float) -> None:
        self._device, self._sign, self.unread = device, sign, 0
        self.best = empty_elites(device, genes, dtype, 1, 1)
        self.best_outputs: Array = device.empty(0, np.float64)
        self.books = Books(
            device.upload(np.array([0, 0, NOBODY], np.int64)),
            device.zeros(1 + MOST_UNREAD, np.float64),
            device.zeros((1, genes), dtype),
        )
        self._room = self._losses = device.empty(0, np.float64)
        self._no_failure = device.zeros(1, np.int32)
        self._judge = for_arrays(self._prepare)

    def judge(self, genomes: Array, evaluated: Evaluated) -> Scores:
        assert self.unread < MOST_UNREAD, "the kernel would write past the diary"
        if len(self._room) < len(genomes):
            self._room = self._device.empty(len(genomes), np.float64)
        if len(self._losses) != len(genomes):
            self._losses = self._room[: len(genomes)]
        if len(self.best_outputs) != evaluated.outputs.shape[1]:
            self.best_outputs = self._device.zeros(evaluated.outputs.shape[1], np.float64)
        self._judge(genomes, evaluated.outputs, evaluated.statuses, self._losses)(self.unread)
        self.unread += 1
        return Scores(self._losses, evaluated.outputs)

    def _prepare(
        self, genomes: Array, outputs: Array, statuses: Array, losses: Array
    ) -> Callable[[int], None]:
        device, books = self._device, self.books
        rank = device.bind(_rank, outputs, statuses, losses, books.tallies, self._sign, work=3)
        admit = admission(device, self.best, Population(genomes, losses, statuses))
        note = device.bind(_note, genomes, outputs, statuses, self.best, self.best_outputs, books)

        def judge(line: int) -> None:
            rank(range(len(genomes)))
            admit(len(genomes))
            note(range(1), line)

        return judge

    def absorb(self, leap: Leap) -> None:
        if leap.nonfinite:
            self.books.tallies[_NONFINITE] += leap.nonfinite
        if leap.failed:
            self.books.tallies[_FAILED] += leap.failed
        if min(leap.losses) < math.inf:
            self.judge(leap.champion, Evaluated(leap.outputs, self._no_failure, 1))
            self.unread = 0

    def admit(self, migrants: Members) -> None:
        """Let feasible ones challenge the best so far."""
        (genomes, losses, objectives), xp = migrants, self._device.xp
        lowest = self._device.download(losses)
        if (least := lowest.min()) < min(
            INFEASIBLE, self._device.download(self.best.losses).item()
        ):
            best = slice(first := int(lowest.argmin()), first + 1)
            challenger = Population(genomes[best], losses[best], self._no_failure)
            admission(self._device, self.best, challenger)(1)
            self.best_outputs[:-1] = (
                xp.asarray([least]) if objectives is None else objectives[first]
            )
            self.best_outputs[-1] = 0

    def read(self) -> tuple[int, list[float]]:
        """Wait for the device. Return the first failure's status, and the new best losses."""
        diary, count, self.unread = self._device.download(self.books.diary), self.unread, 0
        return int(diary[0]), diary[1 : 1 + count].tolist()

    def keep(self, state: State) -> None:
        device = self._device
        keep_elites(state / "best", device, self.best, None)
        outputs = state.host_array("outputs", device.download(self.best_outputs), any_length=True)
        state.array("counts", device, self.books.tallies[:_FIRST_FAILED])
        if state.is_restoring:
            self.best_outputs = device.upload(outputs)

    def counts(self) -> tuple[int, int]:
        """How many scores were not finite, and how many evaluations failed."""
        tallies = self._device.download(self.books.tallies).tolist()
        return tallies[_NONFINITE], tallies[_FAILED]


def _rank(item: int, outputs: Any, statuses: Any, losses: Any, tallies: Any, sign: float) -> None:
    losses[item] = math.inf
    if statuses[item] > OK:
        atomic_add(tallies, _FAILED, 1)
        atomic_min(tallies, _FIRST_FAILED, item)
    if statuses[item] != OK:
        return
    last = outputs.shape[1] - 1
    if outputs[item, last] == RAISED_VIOLATION:
        atomic_add(tallies, _FAILED, 1)
        return
    is_finite = True
    for objective in range(last):
        outputs[item, objective] *= sign
        is_finite &= abs(outputs[item, objective]) < math.inf
    if is_finite:
        losses[item] = loss_of(outputs[item, 0], outputs[item, last])
    if losses[item] == math.inf:
        atomic_add(tallies, _NONFINITE, 1)


def _note(
    item: int,
    genomes: Any,
    outputs: Any,
    statuses: Any,
    best: Elites,
    best_outputs: Any,
    books: Books,
    line: int,
) -> None:
    winner, failed = best.winners[0, 0], books.tallies[_FIRST_FAILED]
    books.diary[1 + line] = best.losses[0, 0]
    if winner != NOBODY:
        for column in range(len(best_outputs)):
            best_outputs[column] = outputs[winner, column]
    if failed != NOBODY and books.diary[0] == OK:
        books.diary[0] = statuses[failed]
        for gene in range(genomes.shape[1]):
            books.culprit[0, gene] = genomes[failed, gene]
