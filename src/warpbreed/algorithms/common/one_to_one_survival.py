"""A population in which each member meets one challenger, and gives way unless it is better."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from warpbreed.algorithms.base import Members, Task
from warpbreed.devices.base import Array, Kernel, for_arrays
from warpbreed.devices.lanes import Fours, fours_for, split, stride
from warpbreed.devices.random import CREATION, Stream, draw, fine_uniform
from warpbreed.spaces.box import Bounds
from warpbreed.storage.state import State


class Seats(NamedTuple):
    """`rows` and `losses` come in two turns, so that a kernel never writes what it reads."""

    genomes: Array
    rows: Array  # (turn, member): where its genome is
    losses: Array  # (turn, member)
    spacing: int  # with an archive, each member's last loser is this many rows from it


class Incumbents:
    def __init__(self, task: Task, size: int, archived: bool) -> None:
        device, genes = task.device, task.box.size
        self._device = device
        self.size, self.turn, self.lanes = size, 0, device.lanes(genes)
        self.fours = fours_for(self.lanes, genes)
        self.seats = Seats(
            device.empty((size * (1 + archived), genes), task.box.dtype),
            device.upload(np.tile(np.arange(size, dtype=np.int64), (2, 1))),
            device.upload(np.full((2, size), math.inf)),
            size * archived,
        )
        self._contest = for_arrays(
            lambda genomes, losses: device.bind(
                _contester(self.fours), self.seats, genomes, losses, self.lanes, work=3 + genes // 4
            )
        )

    @property
    def items(self) -> range:
        return range(self.size * self.lanes)

    def meet(self, genomes: Array, losses: Array) -> None:
        self._contest(genomes, losses)(self.items, self.turn)
        self.turn = 1 - self.turn

    def shrink(self, size: int) -> None:
        """Drop the worst. No genome has to move."""
        _, rows, losses, _ = self.seats
        best = self._device.xp.argsort(losses[self.turn, : self.size], kind="stable")[:size]
        rows[self.turn, :size], losses[self.turn, :size] = (
            rows[self.turn, best],
            losses[self.turn, best],
        )
        self.size = size

    def members(self) -> Members:
        genomes, rows, losses, _ = self.seats
        return Members(genomes[rows[self.turn, : self.size]], losses[self.turn, : self.size])

    def replace(self, places: Array, migrants: Members) -> None:
        genomes, rows, losses, _ = self.seats
        genomes[rows[self.turn][places]], losses[self.turn][places] = migrants[:2]

    def keep(self, state: State, least: int) -> None:
        (genomes, rows, losses, _), device = self.seats, self._device
        self.size = state.count("size", self.size, least, rows.shape[1])
        self.turn = state.count("turn", self.turn, most=1)
        state.array("genomes", device, genomes)
        state.array(
            "rows", device, rows, lambda rows: rows.min() >= 0 and rows.max() < len(genomes)
        )
        state.array("losses", device, losses)


def loser_row(seats: Seats, row: int) -> int:
    return row + seats.spacing if row < seats.spacing else row - seats.spacing


@functools.cache
def _contester(fours: Fours) -> Kernel:
    spread, get, put = fours

    def contest(item: int, seats: Seats, genomes: Any, losses: Any, lanes: int, turn: int) -> None:
        member, lane = split(item, lanes)
        row, loss = seats.rows[turn, member], seats.losses[turn, member]
        if losses[member] <= loss:
            row, loss = loser_row(seats, row), losses[member]
            for first in range(lane * spread, genomes.shape[1], stride(4 * lanes)):
                put(seats.genomes[row], first, lanes, get(genomes[member], first, lanes))
        if lane == 0:
            seats.rows[1 - turn, member], seats.losses[1 - turn, member] = row, loss

    return contest


def scatter(task: Task, genomes: Array, bounds: Bounds) -> None:
    """Fill a first generation evenly at random, after the starting points."""
    task.device.launch(_scatter, range(genomes.size), genomes, bounds, task.seed)
    task.place_starts(genomes)


def _scatter(item: int, genomes: Any, bounds: Bounds, seed: int) -> None:
    row, gene = divmod(item, genomes.shape[1])
    words, low = draw(Stream(seed, 0, 0, row), CREATION, gene), np.float64(bounds.low[gene])
    value = low + fine_uniform(words[0], words[1]) * (bounds.high[gene] - low)
    genomes[row, gene] = min(value, bounds.high[gene])
