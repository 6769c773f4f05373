"""Scores motifs by the correlation of their matches with the sequences' scores."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Array, Device
from warpbreed.devices.warps import atomic_add, team_and_lane, team_size, team_sum
from warpbreed.fitness.base import BuiltinFitness, Fitness
from warpbreed.fitness.tapes import ProgramSizes, TapeFitness
from warpbreed.machine.cases import Cases
from warpbreed.machine.emitter import InterpreterSpec
from warpbreed.machine.epilogues import PREDICTIONS
from warpbreed.machine.evaluator import Evaluator
from warpbreed.machine.tapes import empty_tapes
from warpbreed.spaces.domain import Domain
from warpbreed.tasks.motifs import lowering
from warpbreed.tasks.motifs.bit_packing import pack_windows
from warpbreed.tasks.motifs.grammar import token_table

# A character must gain this much correlation, times the number of sequences. Less would let
# branches survive that only fit wrong labels.
_PENALTY, _MIN_PENALTY, _MAX_PENALTY = 2.0, 5e-5, 5e-3
_FIXED_POINT = 1 << 20  # scores become integers up to this, so that sums are exact in any order
_BATCH_BYTES = {"cpu": 32 << 20, "cuda": 512 << 20}
_WINDOW_WORK = {"cpu": 1.0, "cuda": 50.0}


def matches(motif: str, sequences: Sequence[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(bool, map(re.compile(motif).search, sequences)), bool, len(sequences))


def correlation(matched: NDArray[np.bool_], scores: NDArray[Any]) -> float:
    """Pearson's correlation, which for two classes is Matthews's. 0 if either is constant."""
    is_flat = not len(scores) or matched.all() or not matched.any() or np.ptp(scores) == 0
    return 0.0 if is_flat else float(np.corrcoef(matched, _unit_range(scores))[0, 1])


def _unit_range(scores: NDArray[Any]) -> NDArray[np.float64]:
    """Scale to the range from 0 to 1, without overflow."""
    shifted = scores / 2 - scores.min() / 2
    return shifted / shifted.max()


class MotifScorer(BuiltinFitness):
    """The fitness function of `motif`: one minus the correlation, plus a penalty per character."""

    def __init__(self, sequences: list[str], scores: NDArray[Any], is_signed: bool) -> None:
        self.sequences, self.is_signed = sequences, is_signed
        self.scores = np.rint(_FIXED_POINT * _unit_range(scores)).astype(np.int32)
        self.size_penalty = min(max(_PENALTY / len(sequences), _MIN_PENALTY), _MAX_PENALTY)

    def __call__(self, candidate: Any) -> float:
        corr = correlation(matches(candidate, self.sequences), self.scores)
        return 1 - (corr if self.is_signed else abs(corr)) + self.size_penalty * len(candidate)

    def _check_domain(self, domain: Domain) -> None:
        """Nothing to check: only `motif` makes this scorer, with its own grammar."""

    def _signature_data(self) -> tuple[Any, ...]:
        return "\n".join(self.sequences), self.scores, self.is_signed

    def _make_fitness(self, device: Device, domain: Domain) -> Fitness:
        return MotifFitness(device, domain, self)


class _ScoreStatistics(NamedTuple):
    sequences: int
    mean: float
    deviation: float
    is_signed: int


class MotifFitness(TapeFitness):
    """Computes a `MotifScorer`'s scores for a whole population, on the device."""

    description = "matched on all positions at once"

    def __init__(self, device: Device, domain: Domain, scorer: MotifScorer) -> None:
        assert domain.grammar is not None
        columns, blocks, order = pack_windows(scorer.sequences)
        kind, scores = device.name.partition(":")[0], scorer.scores
        max_batch = _BATCH_BYTES[kind] // columns[:, 0].nbytes
        batch = int(np.clip(max_batch, 2 * device.threads, 1 << 14))
        super().__init__(device, batch, ProgramSizes(scorer.size_penalty))
        spec = InterpreterSpec(lowering.INSTRUCTIONS, PREDICTIONS, columns.dtype)
        self._evaluator = Evaluator(device, spec, Cases(columns, columns[:, 0]), batch)
        self._tapes = empty_tapes(device, batch, lowering.MAX_INSTRUCTIONS)
        self._tokens, self._blocks = device.upload(token_table(domain.grammar)), len(blocks)
        self._sizes, self._errors = device.zeros(batch, np.int32), device.zeros(batch, np.float64)
        self._counters = device.zeros(2 * batch, np.int64)
        given = self._evaluator.results, device.upload(blocks), device.upload(scores[order])
        work = len(columns) // len(blocks)
        self._count_matches = device.bind(_count_matches, *given, self._counters, work=work)
        mean, deviation = float(scores.mean()), float(scores.std())
        stats = _ScoreStatistics(len(scores), mean, deviation, scorer.is_signed)
        self._correlate = device.bind(_correlate, self._counters, stats, self._errors, work=5)
        self.work = len(columns) * _WINDOW_WORK[kind]

    def _bind(self, genomes: Array) -> tuple[Callable[[], None], Array, Array]:
        device, count = self._device, len(genomes)
        arguments = genomes, self._tokens, lowering.ENCODED, self._tapes, self._sizes
        lower = device.bind(lowering.lower, *arguments, work=500)

        def run() -> None:
            lower(range(count))
            self._evaluator.run(self._tapes, count)
            device.clear(self._counters)
            self._count_matches(range(count * self._blocks * device.team))
            self._correlate(range(count))

        return run, self._errors, self._sizes


def _count_matches(item: int, marks: Any, blocks: Any, scores: Any, counters: Any) -> None:
    """Count the sequences of a block that a motif matches, and add up their scores."""
    team, lane = team_and_lane(item)
    motif, block = team // len(blocks), blocks[team % len(blocks)]
    firsts, block_scores, size = marks[motif, block[0] :], scores[block[1] :], block[2]
    rounds = (size - lane + team_size() - 1) // team_size()
    for window in range(1, block[3]):
        later = firsts[window * size :]
        for i in range(rounds):
            k = np.uint64(lane + i * team_size())  # unsigned, or a CPU would not vectorise it
            firsts[k] |= later[k]
    count = total = 0
    for i in range(rounds):
        k = np.uint64(lane + i * team_size())
        is_match = int(firsts[k] != 0)
        count, total = count + is_match, total + (block_scores[k] & -is_match)
    count, total = team_sum(count, lane), team_sum(total, lane)
    if lane == 0:
        atomic_add(counters, 2 * motif, count)
        atomic_add(counters, 2 * motif + 1, total)


def _correlate(item: int, counters: Any, stats: _ScoreStatistics, errors: Any) -> None:
    count, total, corr = counters[2 * item], counters[2 * item + 1], 0.0
    if 0 < count < stats.sequences:
        scale = stats.deviation * math.sqrt(float(count) * (stats.sequences - count))
        corr = (total - count * stats.mean) / scale
    errors[item] = 1 - (corr if stats.is_signed else abs(corr))
