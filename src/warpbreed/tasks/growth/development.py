"""A developmental system (Miller, 2004; Harding and Banzhaf, 2007): one rule in every cell.

The cells are the rows of each program's own table. A step fills in what they sense, runs the
rules, and settles the outputs. docs/growth.md gives the model.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Array, Device
from warpbreed.devices.warps import team_and_lane, team_size, team_sum
from warpbreed.fitness.tapes import ProgramSizes, TapeFitness
from warpbreed.machine.cases import FIRST_FEATURE, TARGET, Cases
from warpbreed.machine.emitter import InterpreterSpec
from warpbreed.machine.epilogues import PREDICTIONS
from warpbreed.machine.evaluator import Evaluator
from warpbreed.spaces.programs import TreeOrGraphSpace

INPUT_SUFFIXES = ("", "_north", "_south", "_west", "_east")  # each sense has five inputs
_DIVIDING, _COLOUR, _FIRST_CHEMICAL = range(3)  # the outputs, and the planes of the state
_INVITED = TARGET  # a column that rules cannot read
_INSIDE, _HAS_WEST, _HAS_EAST, _WALLS, _WANTED = range(5)
_TRACE = 1e-15  # less counts as none: a CPU is slow on denormal numbers
_SENSED = len(INPUT_SUFFIXES)
_BATCH_CELLS = {"cpu": 1 << 15, "cuda": 1 << 21}
_CELL_WORK = {"cpu": 4.0, "cuda": 600.0}  # of a step. A GPU spends it on memory, not on arithmetic
_WORK_PER_TIME_CHECK = {
    "cpu": 1 << 24,
    "cuda": 1 << 31,
}  # cells, senses and steps between looks at the clock


class GrowthModel(NamedTuple):
    pattern: NDArray[np.int64]  # 0 for a cell that must stay empty, or a colour from 1
    chemicals: int
    diffusion: float
    steps: int


class _Dish(NamedTuple):
    """Planes are flat. Those of the state have an empty row before and after."""

    table: Array
    outputs: Array
    state: Array
    cells: Array  # what is the same for every program
    width: int
    colours: int
    diffusion: float


class GrowthFitness(TapeFitness):
    """A rule's error is the share of the cells that end wrong."""

    description = "interpreted in every cell"

    def __init__(
        self,
        device: Device,
        space: TreeOrGraphSpace,
        world: GrowthModel,
        batch: int | None = None,
        owes_a_score: bool = False,
    ) -> None:
        """If it `owes_a_score`, its first batch is never cut short."""
        pattern, inputs = world.pattern, _SENSED * (1 + world.chemicals)
        kind = device.name.partition(":")[0]
        batch = batch or max(_BATCH_CELLS[kind] // pattern.size, device.threads)
        super().__init__(device, batch, ProgramSizes())
        design = InterpreterSpec(
            space.instructions, PREDICTIONS, np.dtype(np.float32), per_program_table=True
        )
        empty = Cases(np.zeros((pattern.size, inputs), np.float32), np.zeros(pattern.size))
        self._world, self._lowerer = world, space.lowerer(device, batch, False)
        self._evaluator = evaluator = Evaluator(device, design, empty, batch)
        _, self._tiles, _, tile_rows = evaluator.table.shape
        planes, length = _FIRST_CHEMICAL + world.chemicals, self._tiles * tile_rows
        height, width = pattern.shape
        down, across = np.indices(pattern.shape).reshape(2, -1)
        walls = np.sum([down == 0, down == height - 1, across == 0, across == width - 1], axis=0)
        cells = np.zeros((1 + _WANTED, length), np.float32)
        cells[:, : pattern.size] = (
            across >= 0,
            across > 0,
            across < width - 1,
            walls,
            pattern.ravel(),
        )
        self._dish = _Dish(
            evaluator.table,
            evaluator.results.reshape(batch, planes, length),
            device.zeros((batch, planes, length + 2 * width), np.float32),
            device.upload(cells),
            width,
            int(pattern.max()),
            world.diffusion,
        )
        self._errors, work = device.zeros(batch, np.float64), 2 * inputs * tile_rows // 8
        self._sense, self._settle = (
            device.bind(k, self._dish, work=work) for k in (_sense, _settle)
        )
        self._sow = device.bind(_sow, self._dish.state, width + height // 2 * width + width // 2)
        self._judge = device.bind(_judge, self._dish, self._errors, pattern.size, work=length)
        self.work = pattern.size * world.steps * _CELL_WORK[kind]
        self._owes_a_score = owes_a_score
        self._unwatched = _WORK_PER_TIME_CHECK[kind] // (pattern.size * (1 + world.chemicals))

    def _bind(self, genomes: Array) -> tuple[Callable[[], None], Array, Array]:
        lower, count = self._lowerer.bind(genomes), len(genomes)
        stretch = max(1, self._unwatched // count)

        def run() -> None:
            lower()
            for step in self._grow(count):
                if step % stretch == 0 and 0 < step < self._world.steps and not self._owes_a_score:
                    self._check_time()
            self._judge(range(count * self._device.team))
            self._owes_a_score = False

        return run, self._errors, self._lowerer.counts

    def frames(self, genome: NDArray[Any]) -> NDArray[np.uint8]:
        """The colours of one rule's cells, at the start and after each step."""
        device, pattern = self._device, self._world.pattern
        frames = np.empty((1 + self._world.steps, *pattern.shape), np.uint8)
        self._lowerer.bind(device.upload(genome[None]))()
        for step in self._grow(1):
            plane = device.download(self._dish.state[0, _COLOUR])
            frames[step] = plane[pattern.shape[1] :][: pattern.size].reshape(pattern.shape)
        return frames

    def _grow(self, count: int) -> Iterator[int]:
        """Yield how many steps are done, from 0 on."""
        items = range(count * self._tiles * self._device.team)
        self._device.clear(self._dish.state)
        self._sow(range(count))
        yield 0
        for step in range(1, 1 + self._world.steps):
            self._sense(items)
            self._evaluator.run(self._lowerer.tapes, count)
            self._settle(items)
            yield step


def _sow(item: int, state: Any, centre: int) -> None:
    state[item, _COLOUR, centre] = 1


def _tile(item: int, dish: _Dish) -> tuple[int, Any, int, int]:
    """The program, its tile of the table, the tile's first cell, and the lane."""
    team, lane = team_and_lane(item)
    program, tile = divmod(team, dish.table.shape[1])
    return program, dish.table[program, tile], tile * dish.table.shape[3], lane


def _row(turn: int, lane: int) -> Any:
    """It is unsigned, since the test for a sign would keep a CPU's loop from being vectorised."""
    return np.uint64(lane + turn * team_size())


def _sense(item: int, dish: _Dish) -> None:
    program, table, first, lane = _tile(item, dish)
    has_west, has_east = dish.cells[_HAS_WEST, first:], dish.cells[_HAS_EAST, first:]
    for plane in range(dish.state.shape[1]):
        north, width = dish.state[program, plane, first:], dish.width
        own, south, west, east = (
            north[width:],
            north[2 * width :],
            north[width - 1 :],
            north[width + 1 :],
        )
        if plane == _DIVIDING:
            invited = table[_INVITED]
            for turn in range(len(invited) // team_size()):
                k = _row(turn, lane)
                invited[k] = north[k] + south[k] + west[k] * has_west[k] + east[k] * has_east[k]
            continue
        column = FIRST_FEATURE + _SENSED * (plane - _COLOUR)
        _copy(own, table[column], lane)
        _copy(north, table[column + 1], lane)
        _copy(south, table[column + 2], lane)
        _copy_masked(west, has_west, table[column + 3], lane)
        _copy_masked(east, has_east, table[column + 4], lane)


def _copy(values: Any, into: Any, lane: int) -> None:
    for turn in range(len(into) // team_size()):
        k = _row(turn, lane)
        into[k] = values[k]


def _copy_masked(values: Any, mask: Any, into: Any, lane: int) -> None:
    for turn in range(len(into) // team_size()):
        k = _row(turn, lane)
        into[k] = values[k] * mask[k]


def _limited(value: Any) -> Any:
    """From -1 to 1. NaN counts as -1."""
    value = value if value > np.float32(-1) else np.float32(-1)
    return value if value < np.float32(1) else np.float32(1)


def _settle(item: int, dish: _Dish) -> None:
    program, table, first, lane = _tile(item, dish)
    zero, one, rows = np.float32(0), np.float32(1), table.shape[1]
    inside, invited, old = dish.cells[_INSIDE, first:], table[_INVITED], table[FIRST_FEATURE]
    colours, half = dish.state[program, _COLOUR, dish.width + first :], np.float32(dish.colours / 2)
    found = dish.outputs[program, _COLOUR, first:]
    for turn in range(rows // team_size()):
        k = _row(turn, lane)
        band = min(np.float32(np.int32((_limited(found[k]) + one) * half)) + one, half + half)
        colours[k] = band * (inside[k] if old[k] + invited[k] > zero else zero)
    dividing = dish.state[program, _DIVIDING, dish.width + first :]
    found = dish.outputs[program, _DIVIDING, first:]
    for turn in range(rows // team_size()):
        k = _row(turn, lane)
        dividing[k] = colours[k] * (one if found[k] > zero else zero)
    kept, passed = np.float32(1 - dish.diffusion), np.float32(dish.diffusion / 4)
    walls = dish.cells[_WALLS, first:]  # nothing leaks out through them
    for plane in range(_FIRST_CHEMICAL, dish.state.shape[1]):
        levels, found = (
            dish.state[program, plane, dish.width + first :],
            dish.outputs[program, plane, first:],
        )
        column = FIRST_FEATURE + _SENSED * (plane - _COLOUR)
        own, north, south = table[column], table[column + 1], table[column + 2]
        west, east = table[column + 3], table[column + 4]
        for turn in range(rows // team_size()):
            k = _row(turn, lane)
            wanted, level = _limited(found[k]), own[k]
            around = north[k] + south[k] + west[k] + east[k] + walls[k] * level
            level = kept * (wanted if colours[k] > zero else level) + passed * around
            levels[k] = inside[k] * (level if abs(level) > np.float32(_TRACE) else zero)


def _judge(item: int, dish: _Dish, errors: Any, count: int) -> None:
    program, lane = team_and_lane(item)
    colours, wanted, wrong = dish.state[program, _COLOUR, dish.width :], dish.cells[_WANTED], 0
    for cell in range(lane, count, team_size()):
        wrong += colours[cell] != wanted[cell]
    wrong = team_sum(wrong, lane)
    if lane == 0:
        errors[program] = wrong / count
