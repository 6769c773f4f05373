"""Independent runs of a compact algorithm, a step or many steps to a launch."""

import math
from typing import Any

import numpy as np

from warpbreed.algorithms.base import (
    AlgorithmContext,
    FusableAlgorithm,
    FusedStepper,
    FusedSteps,
    Members,
    Scores,
)
from warpbreed.algorithms.compact.competition import (
    LAST_UNDECIDED,
    CompactArrays,
    CompactTournament,
    FusedLog,
)
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.fused_kernel import fused_launcher, inline_entry
from warpbreed.compiler.ir_builder import CompileTarget
from warpbreed.compiler.kernel import EntryPoint
from warpbreed.devices.base import Array
from warpbreed.storage.state import State

_MAX_FUSED_STEPS, _LOSS_BUFFER_CELLS = 1024, 1 << 21
_MAX_CPU_WORK, _MAX_GPU_WORK = 2e8, 1e11  # of one fused step, which cannot be time-sliced


class CompactRuns(FusableAlgorithm):
    """A compact algorithm during a search: independent runs, each with its own vector."""

    def __init__(self, context: AlgorithmContext, tournament: CompactTournament, runs: int) -> None:
        device, domain, self._tournament = context.device, context.domain, tournament
        vector, samples = tournament.vector, tournament.samples
        self._context, self._items, self.generation = context, range(runs), 0
        self.population, self.next_evaluations = vector.population, runs * samples
        state_bytes = vector.initial.nbytes + 2 * vector.columns * vector.code_type.itemsize
        context.require_memory(runs, 2 * state_bytes + 3 * context.row_bytes)
        self.runs = CompactArrays(
            device.upload(np.tile(vector.initial, (runs, 1, 1))),
            device.zeros((runs, 2, vector.columns), vector.code_type),
            device.upload(np.tile([math.inf, 0, -1], (runs, 1))),
            device.zeros((runs * samples, domain.genes), domain.dtype),
            device.zeros(runs * samples, np.float64),
        )
        self._statuses = device.zeros(runs, np.int32)

        def sample(run: int, lane: int, *given: Any) -> None:
            tournament.sample(run, lane, CompactArrays(*given[:-2]), *given[-2:])

        def learn(run: int, lane: int, *given: Any) -> None:
            tournament.learn(run, lane, CompactArrays(*given[:-1]), given[-1])

        self._sample, self._learn = self._launcher(sample, 2), self._launcher(learn, 1)

    def _launcher(self, steps: Any, integers: int, *more: Array) -> Any:
        device, lanes = self._context.device, self._tournament.lanes
        return fused_launcher(device, lanes, steps, self._statuses, (*self.runs, *more), integers)

    def ask(self) -> Array:
        context, samples = self._context, self._tournament.samples
        self._sample(self._items, context.seed, self.generation)
        if len(given := context.inject(self.runs.rows, self.generation)):
            pairs, rows = context.device.download(self.runs.pairs), np.arange(len(given))
            codes = self._tournament.vector.codes(given)
            pairs[rows // samples, 2 - samples + rows % samples, : context.domain.genes] = codes
            context.device.write(self.runs.pairs, pairs)
        return self.runs.rows

    def tell(self, scores: Scores) -> None:
        self.runs.losses[:] = scores.losses
        self._learn(self._items, self.generation)
        self.generation += 1

    def members(self) -> None:
        return None

    def _converged_after(self) -> int:
        """The generation by which all runs converged, or one past the current if some have not."""
        return int(self._context.device.download(self.runs.status)[:, LAST_UNDECIDED].max()) + 2

    @property
    def has_converged(self) -> bool:
        return self._converged_after() <= self.generation

    def fused_stepper(self, fitness: EntryPoint, work: float, sign: float) -> FusedStepper | None:
        context, runs, tournament = self._context, self.runs, self._tournament
        device, is_gpu = context.device, context.device.name != "cpu"
        if work * len(runs.rows) > (_MAX_GPU_WORK if is_gpu else _MAX_CPU_WORK):
            return None
        target = CompileTarget(context.domain.precision, is_gpu, tournament.lanes)
        score, count = inline_entry(fitness, target), len(self._items)
        max_steps = max(1, min(_MAX_FUSED_STEPS, _LOSS_BUFFER_CELLS // count))
        log = FusedLog(
            device.zeros((len(runs.rows), 2), np.float64),
            device.zeros((max_steps, count), np.float64),
            device.zeros((count, context.domain.genes), context.domain.dtype),
            device.zeros((count, 4), np.float64),
        )

        def steps(run: int, lane: int, *given: Any) -> None:
            arrays = CompactArrays(*given[:5]), FusedLog(*given[5:9])
            tournament.fused_steps(run, lane, *arrays, score, sign, *given[9:])

        try:
            launch = self._launcher(steps, 3, *log)
        except CannotCompile:  # the function compiles alone, but is too long with the steps
            return None
        copies = [(array, device.empty(array.shape, array.dtype)) for array in runs[:3]]
        best_genome, outputs = device.xp.empty_like(runs.rows[:1]), device.empty((1, 2), np.float64)

        def undo() -> None:
            for array, copy in copies:
                array[...] = copy

        def fused_steps(length: int, stop_at: float) -> FusedSteps | None:
            length = min(length, max_steps)
            for array, copy in copies:
                copy[...] = array
            launch(self._items, context.seed, self.generation, length)
            if device.download(self._statuses).any():
                undo()
                return fused_steps(length // 2, stop_at) if length > 1 else None
            losses = device.download(log.loss_buffer[:length].min(axis=1))
            reached = 1 + np.flatnonzero(losses <= stop_at)
            # Where a run stops must not depend on how many steps were fused.
            ends = self._converged_after() - self.generation, *reached[:1]
            if (needed := min((end for end in ends if end > 0), default=length)) < length:
                undo()
                return fused_steps(int(needed), stop_at)
            self.generation += length
            best = int(device.download(log.loss_buffer[losses.argmin()]).argmin())
            best_genome[0], outputs[0] = log.best_genomes[best], log.counters[best, :2]
            nonfinite, failed = map(int, device.download(log.counters)[:, 2:].sum(axis=0))
            last = Members(runs.rows, runs.losses)
            return FusedSteps(losses.tolist(), nonfinite, failed, best_genome, outputs, last)

        return fused_steps

    def serialize(self, state: State) -> None:
        def are_past(status: Any) -> bool:
            return bool(np.all(np.abs(status[:, LAST_UNDECIDED]) <= self.generation))

        device, runs = self._context.device, self.runs
        self.generation = state.count("generation", self.generation, 1)
        state.array("vectors", device, runs.vectors, lambda each: np.isfinite(each).all())
        state.array("pairs", device, runs.pairs, lambda each: np.isfinite(each).all())
        state.array("standings", device, runs.status, are_past)
