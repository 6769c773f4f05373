"""A fitness function that is compiled for the device."""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from warpbreed.compiler import kernel
from warpbreed.compiler.arrays import every_index
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.indexing import reshaped
from warpbreed.compiler.ir_builder import CompileTarget, current
from warpbreed.compiler.kernel import EntryPoint, IrModule, run_once, translate
from warpbreed.compiler.python_errors import raise_if
from warpbreed.compiler.runtime_errors import catch_errors, exception_for
from warpbreed.compiler.scalars import INT, Slot, describe, offset, select
from warpbreed.compiler.ufuncs import apply
from warpbreed.compiler.values import Maybe, as_array, intrinsic
from warpbreed.devices.base import Array, Device, cache_by_arrays
from warpbreed.devices.time_slicing import TimeSlicer
from warpbreed.fitness.base import RAISED_VIOLATION, SKIPPED, EvaluatedBatch
from warpbreed.fitness.binding import BoundFunction
from warpbreed.fitness.score import Score
from warpbreed.spaces.box import random_rows
from warpbreed.spaces.compiled_views import candidate_at
from warpbreed.spaces.domain import Domain
from warpbreed.spaces.variables import PERMUTATION

_FIRST_PROBES, _PROBES = 8, 256
# If fewer probes than this reach the lowest count of NaN, a search may well get below it.
_MIN_PROBE_FRACTION = 0.05


class Translation(NamedTuple):
    """A fitness function in the compiler's form: its entry point, and its IR for the CPU."""

    entry: EntryPoint
    for_cpu: IrModule
    objectives: int


def translate_fitness(
    call: BoundFunction, domain: Domain, tolerant: bool = False, allows_ties: bool = False
) -> Translation:
    """Translate a function, or raise CannotCompile. What compiles for the CPU does for a GPU too.

    With `tolerant`, every error of the function ranks worst, and not only arithmetic ones. With
    `allows_ties`, ties in `np.argsort` keep their order, and are no reason to leave it to Python.
    """
    translated = functools.partial(_translate, call, domain, tolerant, allows_ties)
    strict = translated(0)
    if not strict.for_cpu.skips_gaps or domain.has_structures:
        return strict
    # A row of a pandas column that is NaN for every candidate, such as 0 / 0, counts as a gap too.
    rows, width = _probe_rows(domain), strict.objectives + 1
    for tried in rows[:_FIRST_PROBES], rows:
        if np.any(run_once(strict.for_cpu, tried, width)[:, -1] >= 0):
            return strict
    try:
        counts = run_once(translated(None).for_cpu, rows, width)[:, -1]
        min_count = counts[counts >= 0].min(initial=np.inf)
        is_usual = np.mean(counts == min_count) >= _MIN_PROBE_FRACTION
        return translated(int(min_count)) if is_usual else strict
    except CannotCompile:  # it has become too long
        return strict


def _probe_rows(domain: Domain) -> Array:
    """Return random candidates. Every third is a corner, where the fewest rows tend to be NaN."""
    rows = random_rows(domain, _PROBES)
    is_high = np.random.default_rng(0).random(rows[::3].shape) < 0.5
    is_high[:2] = [[False], [True]]
    corners = np.where(is_high, domain.high, domain.low)
    rows[::3] = np.where(domain.kinds == PERMUTATION, rows[::3], corners)
    return rows


def _translate(
    call: BoundFunction, domain: Domain, tolerant: bool, allows_ties: bool, max_nans: int | None
) -> Translation:
    """Translate so that pandas reductions may skip `max_nans` NaNs in all, besides missing data.

    With None they skip any number, and that number takes the place of the violation.
    """
    objectives = 1  # stays so if the function always raises

    @intrinsic
    def score(item: Any, rows: Any, outputs: Any) -> None:
        rows.prefetch(offset(0, item, domain.genes), domain.genes)
        has_raised = catch_errors(lambda: write(item, rows, outputs), tolerant)
        with current().uncounted():
            at = offset(objectives, item, objectives + 1)
            outputs.store(at, select(has_raised, RAISED_VIOLATION, outputs.load(at)))

    def write(item: Any, rows: Any, outputs: Any) -> None:
        nonlocal objectives
        ir = current()
        ir.allows_ties = allows_ties
        ir.skipped_nans = nans = None if max_nans == 0 else Slot(INT)
        returned = ir.inline(call, candidate_at(domain, rows, item))
        returned = returned.unwrap() if isinstance(returned, Maybe) else returned
        values, limits = returned if isinstance(returned, Score) else (returned, ())
        columns = _flatten(values)
        if not columns or not all(isinstance(column.shape[0], int) for column in columns):
            raise CannotCompile("It must return a fixed number of objectives")
        objectives = sum(column.max_size for column in columns)
        at = offset(0, item, objectives + 1)
        for column in columns:
            with every_index(column.shape) as index:
                outputs.store(offset(at, index[0]), column.get(index))
            at = offset(at, column.max_size)
        outputs.store(at, ir.inline(_violation, tuple(_flatten(limits))))
        if nans is not None and max_nans is None:
            outputs.store(at, nans.load())
        elif nans is not None:
            raise_if(lambda: apply(np.greater, nans.load(), max_nans))

    entry = EntryPoint(score, (domain.dtype, np.dtype(np.float64)), is_pure=True)
    return Translation(entry, translate(entry, CompileTarget(domain.precision)), objectives)


def _flatten(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [column for part in value for column in _flatten(part)]
    if value is None or isinstance(value, str | dict):
        raise CannotCompile(f"It returns {describe(value)}, not a number")
    return [reshaped(as_array(value), (-1,))]


def _violation(limits: Any) -> Any:
    return sum(np.sum(np.maximum(limit, 0.0)) for limit in limits)


class CompiledFitness:
    """Runs a translated function as a kernel, in slices so that it can stop on time."""

    kind, description = "compiled", "compiled"

    def __init__(
        self, device: Device, domain: Domain, call: BoundFunction, translation: Translation
    ) -> None:
        self._device, self._call = device, call
        self.objectives: int | None = translation.objectives
        self.work: float | None = translation.for_cpu.work
        self.entry, module = translation.entry, translation.for_cpu
        if device.name != "cpu":
            module = kernel.translate_for_teams(translation.entry, domain.precision)
        self._kernel = kernel.CompiledKernel(device, module)
        self._slicer = TimeSlicer(device, module.lanes)
        self._outputs = device.empty((0, translation.objectives + 1), np.float64)
        self._statuses = device.empty(0, np.int32)
        self._prepared = cache_by_arrays(self._prepare)

    def _prepare(self, rows: Array) -> tuple[Callable[[range], None], EvaluatedBatch]:
        count = len(rows)
        if len(self._statuses) < count:
            self._outputs = self._device.zeros((count, self._outputs.shape[1]), np.float64)
            self._statuses = self._device.empty(count, np.int32)
        whole = EvaluatedBatch(self._outputs[:count], self._statuses[:count], count)
        return self._kernel.bind(whole.statuses, rows, whole.outputs), whole

    def evaluate(self, rows: Array, in_time: Callable[[], bool]) -> EvaluatedBatch:
        (run, whole), interrupted = self._prepared(rows), False
        try:
            self._slicer.run(run, whole.count, in_time)
        except KeyboardInterrupt:
            interrupted = True
        if (done := self._slicer.done) < whole.count:
            skipped = np.full(whole.count - done, SKIPPED, np.int32)
            self._device.write(whole.statuses[done:], skipped)
        return whole._replace(count=done, interrupted=interrupted)

    def explain(self, status: int, candidate: Any) -> tuple[BaseException, Any]:
        fault = self._kernel.module.fault(status)
        return exception_for(fault, lambda: self._call(copy.deepcopy(candidate))), candidate

    def close(self) -> None:
        """There is nothing to stop."""
