"""Scores populations of programs on the tape machine."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from warpbreed.devices.base import Array, Device, for_arrays
from warpbreed.fitness.base import OK, SKIPPED, Evaluated
from warpbreed.machine.cases import Cases
from warpbreed.machine.emitter import Design
from warpbreed.machine.epilogues import total_loss
from warpbreed.machine.evaluator import Evaluator
from warpbreed.machine.tapes import tape_bytes
from warpbreed.spaces.programs import Genomes

_USUAL_OPERATIONS = 30
_ROWS_IN_AN_ADDITION = 20  # roughly, on the vector path


class _Budget(NamedTuple):
    """Of a batch."""

    programs: int
    tape_bytes: int
    rows: float  # of all its programs together
    straight_from: float  # the rows from which compiling a program is quicker than interpreting it


# On a CPU, compiling gains little on long programs and loses on short ones.
_CPU, _GPU = _Budget(2048, 8 << 20, 5e8, math.inf), _Budget(1 << 16, 512 << 20, 5e10, 4e9)
_STRAIGHT_BATCH = 32


class Sizing(NamedTuple):
    """How the number of operations counts."""

    penalty: float = 0.0
    is_objective: int = False


class Tier(NamedTuple):
    """Further targets are the last columns of the features."""

    cases: Cases
    scale: float  # from the sum of the losses to the score


def batch_for(device: Device, space: Genomes, rows: int) -> int:
    """It is the same for every population, so that sums are added in one order."""
    budget = _CPU if device.name == "cpu" else _GPU
    most = min(budget.tape_bytes // tape_bytes(space.most_instructions), budget.rows // rows)
    return int(min(max(most, 2 * device.threads), budget.programs))


class _OutOfTime(Exception):
    pass


class TapeFitness(ABC):
    """Goes through a population in batches."""

    kind = "compiled"
    description: str
    work: float | None

    def __init__(self, device: Device, batch: int, sizing: Sizing) -> None:
        self._device, self._batch, self._sizing = device, batch, sizing
        self.objectives: int | None = 1 + sizing.is_objective
        self._outputs, self._statuses = device.empty(0, np.float64), device.empty(0, np.int32)
        self._prepared = for_arrays(self._prepare)

    @abstractmethod
    def _bind(self, genomes: Array) -> tuple[Callable[[], None], Array, Array]:
        """Return what scores this batch, and where that puts errors and counts of operations."""

    def _prepare(self, rows: Array) -> tuple[list[tuple[Any, ...]], Evaluated]:
        device, count = self._device, len(rows)
        if len(self._statuses) < count:
            self._outputs = device.zeros((count, 2 + self._sizing.is_objective), np.float64)
            self._statuses = device.zeros(count, np.int32)
        batches, whole = [], Evaluated(self._outputs[:count], self._statuses[:count], count)
        for first in range(0, count, self._batch):
            genomes, *into = (each[first : first + self._batch] for each in (rows, *whole[:2]))
            run, *found = self._bind(genomes)
            batches.append(
                (run, device.bind(_score, *found, *into, self._sizing, work=2), len(genomes))
            )
        return batches, whole

    def evaluate(self, rows: Array, in_time: Callable[[], bool]) -> Evaluated:
        (batches, whole), done, self._in_time = self._prepared(rows), 0, in_time
        try:
            for run, score, count in batches:
                if done:
                    self._check_time()
                run()
                score(range(count))
                done += count
        except _OutOfTime:
            skipped = np.full(whole.count - done, SKIPPED, np.int32)
            self._device.write(whole.statuses[done:], skipped)
        return whole._replace(count=done)

    def _check_time(self) -> None:
        """Wait for the device, and skip the rest if time is up. A long batch calls it too."""
        self._device.synchronize()
        if not self._in_time():
            raise _OutOfTime

    def explain(self, status: int, candidate: Any) -> tuple[BaseException, Any]:
        raise AssertionError("A program cannot fail.")

    def close(self) -> None:  # noqa: B027
        """There is nothing to stop."""


def _score(
    item: int, errors: Any, operations: Any, outputs: Any, statuses: Any, sizing: Sizing
) -> None:
    count, statuses[item] = operations[item], OK
    outputs[item, 0] = errors[item] + sizing.penalty * count if count >= 0 else math.inf
    if sizing.is_objective:
        outputs[item, 1] = count


class CaseFitness(TapeFitness):
    """A program that makes no error on one tier of cases goes on to the next."""

    def __init__(
        self,
        device: Device,
        space: Genomes,
        tiers: Sequence[Tier],
        of_output: Callable[..., Any],
        sizing: Sizing = Sizing(),  # noqa: B008
        is_straight: bool | None = None,
        precision: DTypeLike = np.float32,
    ) -> None:
        first, outputs = tiers[0].cases, space.instructions.outputs
        rows, has_words = len(first.target), first.target.dtype == np.uint32
        if is_straight is None:
            is_straight = rows >= (_CPU if device.name == "cpu" else _GPU).straight_from
            is_straight &= all(operator.cheap for operator in space.operators)
        batches = [batch_for(device, space, len(tier.cases.target)) for tier in tiers]
        batches = [_STRAIGHT_BATCH] * len(tiers) if is_straight else batches
        super().__init__(device, batches[0], sizing)
        ending = total_loss(of_output, first.features.shape[1] - outputs + 1, outputs, has_words)
        dtype = np.dtype(np.uint32 if has_words else precision)
        design = Design(space.instructions, ending, dtype, is_straight=is_straight)
        self._tiers = [
            (
                space.lowerer(device, batch, has_words),
                Evaluator(device, design, cases, batch),
                scale,
            )
            for (cases, scale), batch in zip(tiers, batches, strict=True)
        ]
        self._totals = device.zeros(self._batch, np.float64)
        self._places = device.upload(np.arange(self._batch))
        self.description = f"{'compiled' if is_straight else 'interpreted'} on its cases"
        self.work = rows * _USUAL_OPERATIONS / _ROWS_IN_AN_ADDITION

    def _bind(self, genomes: Array) -> tuple[Callable[[], None], Array, Array]:
        totals, run_first = self._totals[: len(genomes)], self._tier(0, genomes, self._places)

        def run() -> None:
            run_first()
            for tier in range(1, len(self._tiers)):
                flawless = self._device.xp.flatnonzero(totals == 0)
                batch = len(self._tiers[tier][1].results)
                for first in range(0, len(flawless), batch):
                    places = flawless[first : first + batch]
                    self._tier(tier, genomes[places], places)()
                if not len(flawless):
                    break

        return run, totals, self._tiers[0][0].counts

    def _tier(self, number: int, genomes: Array, places: Array) -> Callable[[], None]:
        lowerer, evaluator, scale = self._tiers[number]
        lower = lowerer.bind(genomes)
        note = self._device.bind(
            _note_total, evaluator.results, scale, places, self._totals, work=2
        )

        def run() -> None:
            lower()
            evaluator.run(lowerer.tapes, len(genomes))
            note(range(len(genomes)))

        return run


def _note_total(item: int, sums: Any, scale: float, places: Any, totals: Any) -> None:
    totals[places[item]] = sums[item, 0] * scale
