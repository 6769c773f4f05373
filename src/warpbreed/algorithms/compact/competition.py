"""The step of every compact algorithm: sample, compete, and move the vector towards the winner.

It follows figures 2 and 3 of Sumati's paper on CUDA. These methods are compiled. Each lane takes
every so-manyth group of genes, and all lanes of a run work out the same scalars.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from warpbreed.algorithms.compact.probability_vectors import GROUP, Vector
from warpbreed.compiler.fused_kernel import meet
from warpbreed.devices.base import Array
from warpbreed.devices.random import Stream
from warpbreed.fitness.score import loss_of

LOSS, AGE, LAST_OPEN = range(3)


class Runs(NamedTuple):
    vectors: Array
    pairs: Array
    standings: Array  # the elite's loss and age, and the last generation with an undecided gene
    rows: Array  # the candidates of each run in turn: two, or one against the elite
    losses: Array


class Log(NamedTuple):
    """Of a leap."""

    outputs: Array  # for each row
    diary: Array  # (generation, run): the lowest loss
    champions: Array  # each run's first row with its lowest loss
    tallies: Array  # for each run: that row's objective and violation; scores not finite; errors


@dataclass(frozen=True)
class Contest:
    vector: Vector
    lanes: int
    asked: int
    inheritance: float  # η

    def sample(self, run: int, lane: int, runs: Runs, seed: int, generation: int) -> None:
        vector, pair, stream = self.vector, runs.pairs[run], Stream(seed, run, generation, 0)
        for group in range(lane, vector.columns // GROUP, self.lanes):
            for side in range(2 - self.asked, 2):
                vector.sample(runs.vectors[run], pair, side, group, stream)
                row = runs.rows[self.asked * (run + 1) - 2 + side]
                for gene in range(GROUP * group, min(GROUP * group + GROUP, len(row))):
                    row[gene] = vector.value(pair[side, gene], gene)

    def learn(self, run: int, lane: int, runs: Runs, generation: int) -> None:
        standing, pair, is_elitist = runs.standings[run], runs.pairs[run], self.asked == 1
        first = standing[LOSS] if is_elitist else runs.losses[2 * run]
        second, age = runs.losses[self.asked * (run + 1) - 1], standing[AGE] + 1
        winner, is_running = int(second <= first), standing[LAST_OPEN] >= generation - 1
        is_replaced = is_elitist and (winner == 1 or age >= self.inheritance)
        meet()
        is_open = False
        for group in range(lane, self.vector.columns // GROUP * is_running, self.lanes):
            for gene in range(GROUP * group, GROUP * group + GROUP):
                if is_elitist and generation == 0:  # there is no elite yet
                    pair[0, gene] = pair[1, gene]
                codes = pair[winner, gene], pair[1 - winner, gene]
                is_open |= self.vector.learn(runs.vectors[run], gene, *codes)
                if is_replaced:
                    pair[0, gene] = pair[1, gene]
        if is_open:
            standing[LAST_OPEN] = generation
        if is_elitist and is_running and lane == 0:
            standing[LOSS], standing[AGE] = (second, 0.0) if is_replaced else (first, age)

    def leap(
        self, run: int, lane: int, runs: Runs, log: Log, score: Callable[..., None], sign: float,
        seed: int, first: int, count: int,
    ) -> None:  # fmt: skip
        record, nonfinite, failed = math.inf, 0, 0
        for generation in range(first, first + count):
            self.sample(run, lane, runs, seed, generation)
            meet()
            least = math.inf
            for row in range(self.asked * run, self.asked * (run + 1)):
                score(row, runs.rows, log.outputs)
                objective, violation = log.outputs[row, 0], log.outputs[row, 1]
                runs.losses[row] = loss = loss_of(sign * objective, violation)
                least, failed = min(least, loss), failed + int(violation < 0)
                nonfinite += int(loss == math.inf)
                if loss < record:
                    record, log.tallies[run, 0], log.tallies[run, 1] = loss, objective, violation
                    for gene in range(lane, runs.rows.shape[1], self.lanes):
                        log.champions[run, gene] = runs.rows[row, gene]
                meet()
            log.diary[generation - first, run] = least
            self.learn(run, lane, runs, generation)
        log.tallies[run, 2], log.tallies[run, 3] = nonfinite - failed, failed
