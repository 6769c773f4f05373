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
from warpbreed.algorithms.compact.probability_vectors import ProbabilityVector
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.fused_kernel import fused_launcher, inline_entry
from warpbreed.compiler.ir_builder import CompileTarget
from warpbreed.compiler.kernel import EntryPoint
from warpbreed.devices.base import Array
from warpbreed.storage.state import State

_MAX_FUSED_STEPS, _LOSS_BUFFER_CELLS = 1024, 1 << 21
_MAX_CPU_WORK, _MAX_GPU_WORK = 2e8, 1e11  # of a step in a leap, which cannot be sliced


class CompactRuns(FusableAlgorithm):
    def __init__(
        self,
        context: AlgorithmContext,
        vector: ProbabilityVector,
        count: int,
        samples: int,
        inheritance: float,
    ) -> None:
        device, domain = context.device, context.domain
        self._context, self._items, self.generation = context, range(count), 0
        self.population, self.next_evaluations = vector.population, count * samples
        row_bytes = domain.genes * domain.dtype.itemsize
        state_bytes = vector.initial.nbytes + 2 * vector.columns * vector.code_type.itemsize
        context.require_memory(count, 2 * state_bytes + 3 * row_bytes)
        self._tournament = tournament = CompactTournament(
            vector, device.lanes(domain.genes), samples, inheritance
        )
        self.runs = CompactArrays(
            device.upload(np.tile(vector.initial, (count, 1, 1))),
            device.zeros((count, 2, vector.columns), vector.code_type),
            device.upload(np.tile([math.inf, 0, -1], (count, 1))),
            device.zeros((count * samples, domain.genes), domain.dtype),
            device.zeros(count * samples, np.float64),
        )
        self._statuses = device.zeros(count, np.int32)

        def sample(run: int, lane: int, *given: Any) -> None:
            tournament.sample(run, lane, CompactArrays(*given[:-2]), *given[-2:])

        def learn(run: int, lane: int, *given: Any) -> None:
            tournament.learn(run, lane, CompactArrays(*given[:-1]), given[-1])

        self._sample, self._learn = self._launcher(sample, 2), self._launcher(learn, 1)

    def _launcher(self, steps: Any, integers: int, *more: Array) -> Any:
        device, arrays = self._context.device, (*self.runs, *more)
        return fused_launcher(
            device, self._tournament.lanes, steps, self._statuses, arrays, integers
        )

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
        """The number of generations, if that is not more than have run."""
        return int(self._context.device.download(self.runs.status)[:, LAST_UNDECIDED].max()) + 2

    @property
    def has_converged(self) -> bool:
        return self._converged_after() <= self.generation

    def fused_stepper(self, fitness: EntryPoint, work: float, sign: float) -> FusedStepper | None:
        context, runs, tournament, count = (
            self._context,
            self.runs,
            self._tournament,
            len(self._items),
        )
        device, is_gpu = context.device, context.device.name != "cpu"
        if work * len(runs.rows) > (_MAX_GPU_WORK if is_gpu else _MAX_CPU_WORK):
            return None
        score = inline_entry(
            fitness, CompileTarget(context.domain.precision, is_gpu, tournament.lanes)
        )
        log = FusedLog(
            device.zeros((len(runs.rows), 2), np.float64),
            device.zeros(
                (max(1, min(_MAX_FUSED_STEPS, _LOSS_BUFFER_CELLS // count)), count), np.float64
            ),
            device.zeros((count, context.domain.genes), context.domain.dtype),
            device.zeros((count, 4), np.float64),
        )

        def steps(run: int, lane: int, *given: Any) -> None:
            tournament.fused_steps(
                run, lane, CompactArrays(*given[:5]), FusedLog(*given[5:9]), score, sign, *given[9:]
            )

        try:
            launch = self._launcher(steps, 3, *log)
        except CannotCompile:  # the function alone was just short enough
            return None
        copies = [(array, device.empty(array.shape, array.dtype)) for array in runs[:3]]
        best_genome, outputs = device.xp.empty_like(runs.rows[:1]), device.empty((1, 2), np.float64)

        def undo() -> None:
            for array, copy in copies:
                array[...] = copy

        def fused_steps(length: int, stop_at: float) -> FusedSteps | None:
            length = min(length, len(log.loss_buffer))
            for array, copy in copies:
                copy[...] = array
            launch(self._items, context.seed, self.generation, length)
            if device.download(self._statuses).any():
                undo()
                return fused_steps(length // 2, stop_at) if length > 1 else None
            losses = device.download(log.loss_buffer[:length].min(axis=1))
            reached = 1 + np.flatnonzero(losses <= stop_at)
            # Where a run stops must not depend on the length of its leaps.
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
