"""Scores populations of programs on the tape machine."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from warpbreed.devices.base import Array, Device, cache_by_arrays
from warpbreed.fitness.base import OK, SKIPPED, EvaluatedBatch
from warpbreed.machine.cases import Cases
from warpbreed.machine.emitter import InterpreterSpec
from warpbreed.machine.epilogues import total_loss
from warpbreed.machine.evaluator import Evaluator
from warpbreed.machine.tapes import tape_bytes
from warpbreed.spaces.programs import TreeOrGraphSpace

_TYPICAL_OPERATIONS = 30
_SIMD_WIDTH = 20  # roughly: the rows that one addition covers


class _BatchLimits(NamedTuple):
    """The largest batch that a kind of device takes."""

    programs: int
    tape_bytes: int
    rows: float  # of all its programs together
    min_straight_line_rows: float  # from here on, compiling a program beats interpreting it


# On a CPU, compiling gains little on long programs and loses on short ones.
_CPU, _GPU = _BatchLimits(2048, 8 << 20, 5e8, math.inf), _BatchLimits(1 << 16, 512 << 20, 5e10, 4e9)
_STRAIGHT_LINE_BATCH = 32


class ProgramSizes(NamedTuple):
    """How a program's number of operations counts: as a penalty, or as a second objective."""

    penalty: float = 0.0
    is_objective: int = False


class CaseSubset(NamedTuple):
    """Fitness cases that programs are scored on. Further targets are the features' last columns."""

    cases: Cases
    scale: float  # from the sum of the losses to the score


def batch_size_for(device: Device, space: TreeOrGraphSpace, rows: int) -> int:
    """Return a batch size that is independent of the population, so sums are added in one order."""
    limits = _CPU if device.name == "cpu" else _GPU
    limit = min(limits.tape_bytes // tape_bytes(space.max_instructions), limits.rows // rows)
    return int(min(max(limit, 2 * device.threads), limits.programs))


class _OutOfTime(Exception):
    pass


class TapeFitness(ABC):
    """The base of fitness functions that lower programs to tapes, and score them in batches."""

    kind = "compiled"
    description: str
    work: float | None

    def __init__(self, device: Device, batch: int, program_sizes: ProgramSizes) -> None:
        self._device, self._batch, self._program_sizes = device, batch, program_sizes
        self.objectives: int | None = 1 + program_sizes.is_objective
        self._outputs, self._statuses = device.empty(0, np.float64), device.empty(0, np.int32)
        self._prepared = cache_by_arrays(self._prepare)

    @abstractmethod
    def _bind(self, genomes: Array) -> tuple[Callable[[], None], Array, Array]:
        """Return a function that scores a batch, and its arrays of errors and operation counts."""

    def _prepare(self, rows: Array) -> tuple[list[tuple[Any, ...]], EvaluatedBatch]:
        device, count = self._device, len(rows)
        if len(self._statuses) < count:
            self._outputs = device.zeros((count, 2 + self._program_sizes.is_objective), np.float64)
            self._statuses = device.zeros(count, np.int32)
        batches, whole = [], EvaluatedBatch(self._outputs[:count], self._statuses[:count], count)
        for first in range(0, count, self._batch):
            genomes, *into = (each[first : first + self._batch] for each in (rows, *whole[:2]))
            run, *found = self._bind(genomes)
            score = device.bind(_score, *found, *into, self._program_sizes, work=2)
            batches.append((run, score, len(genomes)))
        return batches, whole

    def evaluate(self, rows: Array, in_time: Callable[[], bool]) -> EvaluatedBatch:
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
    item: int,
    errors: Any,
    operations: Any,
    outputs: Any,
    statuses: Any,
    program_sizes: ProgramSizes,
) -> None:
    count, statuses[item] = operations[item], OK
    outputs[item, 0] = errors[item] + program_sizes.penalty * count if count >= 0 else math.inf
    if program_sizes.is_objective:
        outputs[item, 1] = count


class CaseFitness(TapeFitness):
    """Scores programs on subsets of cases. Only one with no error on a subset runs on the next."""

    def __init__(
        self,
        device: Device,
        space: TreeOrGraphSpace,
        subsets: Sequence[CaseSubset],
        output_loss: Callable[..., Any],
        program_sizes: ProgramSizes = ProgramSizes(),  # noqa: B008
        is_straight: bool | None = None,
        precision: DTypeLike = np.float32,
    ) -> None:
        first, outputs = subsets[0].cases, space.instructions.outputs
        rows, has_words = len(first.target), first.target.dtype == np.uint32
        if is_straight is None:
            is_straight = rows >= (_CPU if device.name == "cpu" else _GPU).min_straight_line_rows
            is_straight &= all(operator.cheap for operator in space.operators)
        batches = [batch_size_for(device, space, len(subset.cases.target)) for subset in subsets]
        batches = [_STRAIGHT_LINE_BATCH] * len(subsets) if is_straight else batches
        super().__init__(device, batches[0], program_sizes)
        target_column = first.features.shape[1] - outputs + 1
        epilogue = total_loss(output_loss, target_column, outputs, has_words)
        dtype = np.dtype(np.uint32 if has_words else precision)
        spec = InterpreterSpec(space.instructions, epilogue, dtype, straight_line=is_straight)
        self._subsets = [
            (space.lowerer(device, batch, has_words), Evaluator(device, spec, cases, batch), scale)
            for (cases, scale), batch in zip(subsets, batches, strict=True)
        ]
        self._totals = device.zeros(self._batch, np.float64)
        self._indices = device.upload(np.arange(self._batch))
        self.description = f"{'compiled' if is_straight else 'interpreted'} on its cases"
        self.work = rows * _TYPICAL_OPERATIONS / _SIMD_WIDTH

    def _bind(self, genomes: Array) -> tuple[Callable[[], None], Array, Array]:
        totals = self._totals[: len(genomes)]
        run_first = self._bind_subset(0, genomes, self._indices)

        def run() -> None:
            run_first()
            for subset in range(1, len(self._subsets)):
                perfect = self._device.xp.flatnonzero(totals == 0)
                batch = len(self._subsets[subset][1].results)
                for first in range(0, len(perfect), batch):
                    indices = perfect[first : first + batch]
                    self._bind_subset(subset, genomes[indices], indices)()
                if not len(perfect):
                    break

        return run, totals, self._subsets[0][0].counts

    def _bind_subset(self, number: int, genomes: Array, indices: Array) -> Callable[[], None]:
        lowerer, evaluator, scale = self._subsets[number]
        lower = lowerer.bind(genomes)
        arguments = evaluator.results, scale, indices, self._totals
        store = self._device.bind(_store_total, *arguments, work=2)

        def run() -> None:
            lower()
            evaluator.run(lowerer.tapes, len(genomes))
            store(range(len(genomes)))

        return run


def _store_total(item: int, sums: Any, scale: float, indices: Any, totals: Any) -> None:
    totals[indices[item]] = sums[item, 0] * scale
