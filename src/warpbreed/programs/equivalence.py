"""Compares two circuits on every case, even if the cases would not fit in memory.

A table holds all cases of the first inputs. The other inputs become constants, and each assignment
of them is one program of a batch, whose output is the bits on which the circuits differ.
"""

import time
from collections.abc import Callable, Iterator

import numpy as np

from warpbreed.devices.base import Device
from warpbreed.fitness.tapes import CaseFitness, CaseSubset, batch_size_for
from warpbreed.machine.cases import Cases
from warpbreed.machine.gates import GATES
from warpbreed.programs.bit_packing import all_cases, xor_loss
from warpbreed.spaces.constants import Constants
from warpbreed.spaces.dag import Argument, Column, Dag, DagBuilder
from warpbreed.spaces.graphs.space import GraphSpace

_TABLE_INPUTS = 22
_TIMED_SECONDS, _LONG_SECONDS = 0.5, 2.0


def count_wrong_bits(
    device: Device,
    one: Dag,
    other: Dag,
    inputs: int,
    announce: Callable[[float], None] = lambda seconds: None,
) -> int | None:
    """Count the output bits that differ. None if the two circuits need too many registers.

    If the check will take long, `announce` is called once with the seconds that remain.
    """
    start, total, is_announced = time.perf_counter() - device.compile_seconds, 0.0, False
    for wrong, progress in _batches(device, one, other, inputs):
        if not (total := total + wrong) < np.inf:
            return None
        seconds = time.perf_counter() - device.compile_seconds - start
        remaining = seconds / progress - seconds
        if not is_announced and seconds > _TIMED_SECONDS and remaining > _LONG_SECONDS:
            announce(remaining)
            is_announced = True
    return int(total)


def _batches(device: Device, one: Dag, other: Dag, inputs: int) -> Iterator[tuple[float, float]]:
    """Yield each batch's differing bits, and the fraction of the check that is then done."""
    varied = min(inputs, _TABLE_INPUTS)
    words, count = all_cases(varied), 1 << inputs - varied
    masks = np.array([(1 << (1 << varied)) - 1], np.uint32) if varied < 5 else None
    subset = CaseSubset(Cases(words, np.zeros(len(words), np.uint32), masks), 1.0)
    for output in range(len(one.outputs)):
        miter = _miter(one, other, output, varied)
        space = GraphSpace([*GATES.values()], varied, 1, len(miter.nodes), Constants())
        genome = space.genome_of(miter)
        assert genome is not None
        # Until now, the constant for input `varied + k` is the number k.
        indices = np.flatnonzero(space.is_real & (np.roll(genome, 1) == varied))
        shifts = genome[indices].clip(0, inputs).astype(np.int64)
        fitness = CaseFitness(device, space, [subset], xor_loss)
        batch = batch_size_for(device, space, len(words))
        rows = device.empty((batch, space.genes), space.dtype)
        for first in range(0, count, batch):
            choices = np.arange(first, min(first + batch, count))
            genomes = np.tile(genome, (len(choices), 1))
            genomes[:, indices] = choices[:, None] >> shifts & 1
            device.write(rows[: len(choices)], genomes)
            batch_scores = fitness.evaluate(rows[: len(choices)], lambda: True)
            progress = (output + (first + len(choices)) / count) / len(one.outputs)
            yield float(device.download(batch_scores.outputs)[:, 0].sum()), progress


def _miter(one: Dag, other: Dag, output: int, varied: int) -> Dag:
    """The XOR of one output of both circuits, as in equivalence checking."""
    builder = DagBuilder()

    def leaf(column: Column) -> Argument:
        return column if column.number < varied else float(column.number - varied)

    both = [circuit.fold(leaf, builder.apply)[output] for circuit in (one, other)]
    return builder.finish([builder.apply(GATES["xor"], both)])
