"""Boolean problems, and the scoring of given programs, for the suites that time and evolve them."""

import numpy as np

import warpbreed as wb
from warpbreed.fitness.tapes import CaseFitness
from warpbreed.programs.bit_packing import xor_loss

KOZAS_GATES, LANGDONS_GATES = ("and", "or", "not", "if"), ("and", "or", "nand", "nor")
MAX_CHECKED_INPUTS = 22


def scoring(device, space, genomes, subset, is_straight=False):
    """Return the fitness of these cases, and a function that scores the genomes with it."""
    loss = xor_loss if space._is_boolean else lambda m, a, b: (a - b) * (a - b)
    fitness = CaseFitness(device, space._genomes, [subset], loss, is_straight=is_straight)
    rows = device.upload(genomes)
    return fitness, lambda: fitness.evaluate(rows, lambda: True)


def evolve_multiplexer(inputs, gates, **options):
    """Return the result, the program, whether it is right, and the errors in words."""
    found = wb.circuit(wb.TruthTable.multiplexer(inputs), gates, **options)
    lines, cases = inputs.bit_length() - 1, np.arange(1 << min(inputs, MAX_CHECKED_INPUTS))
    if inputs > MAX_CHECKED_INPUTS:
        cases = np.random.default_rng(1).integers(1 << inputs, size=len(cases))
    output = found.program(*((cases >> bit & 1).astype(bool) for bit in range(inputs)))
    wrong = np.sum(output != cases >> lines + cases % (1 << lines) & 1)
    verdict = f"{found.wrong} wrong; by NumPy {wrong:,} of {len(cases):,}"
    return found.result, found.program, not (found.wrong or wrong), verdict
