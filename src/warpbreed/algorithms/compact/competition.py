"""The step of every compact algorithm: sample, compete, and move the vector towards the winner.

The step follows figures 2 and 3 of Sumati's paper on CUDA. These methods are compiled. The lanes of
a run take the groups of genes in turn, and all compute the same scalars.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from warpbreed.algorithms.compact.probability_vectors import GROUP, ProbabilityVector
from warpbreed.compiler.fused_kernel import team_sync
from warpbreed.devices.base import Array
from warpbreed.devices.random import Stream
from warpbreed.fitness.score import loss_of

LOSS, AGE, LAST_UNDECIDED = range(3)


class CompactArrays(NamedTuple):
    """The device arrays of a compact algorithm's independent runs."""

    vectors: Array
    pairs: Array
    status: Array  # the elite's loss and age, and the last generation with an undecided gene
    rows: Array  # the candidates of each run in turn: two, or one against the elite
    losses: Array


class FusedLog(NamedTuple):
    """What fused steps record on the device, for the host to read afterwards."""

    outputs: Array  # for each row
    loss_buffer: Array  # (generation, run): the lowest loss
    best_genomes: Array  # each run's first row with its lowest loss
    counters: Array  # for each run: that row's objective and violation; scores not finite; errors


@dataclass(frozen=True)
class CompactTournament:
    """The competition of two candidates in each run: two samples, or a sample and the elite."""

    vector: ProbabilityVector
    lanes: int
    samples: int
    inheritance: float  # η

    def sample(self, run: int, lane: int, runs: CompactArrays, seed: int, generation: int) -> None:
        vector, pair, stream = self.vector, runs.pairs[run], Stream(seed, run, generation, 0)
        for group in range(lane, vector.columns // GROUP, self.lanes):
            for side in range(2 - self.samples, 2):
                vector.sample(runs.vectors[run], pair, side, group, stream)
                row = runs.rows[self.samples * (run + 1) - 2 + side]
                for gene in range(GROUP * group, min(GROUP * group + GROUP, len(row))):
                    row[gene] = vector.value(pair[side, gene], gene)

    def learn(self, run: int, lane: int, runs: CompactArrays, generation: int) -> None:
        status, pair, is_elitist = runs.status[run], runs.pairs[run], self.samples == 1
        first = status[LOSS] if is_elitist else runs.losses[2 * run]
        second, age = runs.losses[self.samples * (run + 1) - 1], status[AGE] + 1
        winner, is_running = int(second <= first), status[LAST_UNDECIDED] >= generation - 1
        is_replaced = is_elitist and (winner == 1 or age >= self.inheritance)
        team_sync()
        is_undecided = False
        for group in range(lane, self.vector.columns // GROUP * is_running, self.lanes):
            for gene in range(GROUP * group, GROUP * group + GROUP):
                if is_elitist and generation == 0:  # there is no elite yet
                    pair[0, gene] = pair[1, gene]
                codes = pair[winner, gene], pair[1 - winner, gene]
                is_undecided |= self.vector.learn(runs.vectors[run], gene, *codes)
                if is_replaced:
                    pair[0, gene] = pair[1, gene]
        if is_undecided:
            status[LAST_UNDECIDED] = generation
        if is_elitist and is_running and lane == 0:
            status[LOSS], status[AGE] = (second, 0.0) if is_replaced else (first, age)

    def fused_steps(
        self, run: int, lane: int, runs: CompactArrays, log: FusedLog, score: Callable[..., None],
        sign: float, seed: int, first: int, count: int,
    ) -> None:  # fmt: skip
        best, nonfinite, failed = math.inf, 0, 0
        for generation in range(first, first + count):
            self.sample(run, lane, runs, seed, generation)
            team_sync()
            lowest = math.inf
            for row in range(self.samples * run, self.samples * (run + 1)):
                score(row, runs.rows, log.outputs)
                objective, violation = log.outputs[row, 0], log.outputs[row, 1]
                runs.losses[row] = loss = loss_of(sign * objective, violation)
                lowest, failed = min(lowest, loss), failed + int(violation < 0)
                nonfinite += int(loss == math.inf)
                if loss < best:
                    best, log.counters[run, 0], log.counters[run, 1] = loss, objective, violation
                    for gene in range(lane, runs.rows.shape[1], self.lanes):
                        log.best_genomes[run, gene] = runs.rows[row, gene]
                team_sync()
            log.loss_buffer[generation - first, run] = lowest
            self.learn(run, lane, runs, generation)
        log.counters[run, 2], log.counters[run, 3] = nonfinite - failed, failed
