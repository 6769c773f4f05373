"""Generated DNA probes, labelled by Langdon and Harrison's motif."""

import re

import numpy as np

PLANTED = "GGGG|CGCC|G(G|C){4}|CCC"


def random_sequences(rng, count, length, letters="ACGT"):
    cells = np.frombuffer(letters.encode(), np.uint8)[
        rng.integers(len(letters), size=(count, length))
    ]
    return cells.view(f"S{length}")[:, 0].astype(str).tolist()


def contains_motif(motif, sequences):
    return np.array([re.search(motif, each) is not None for each in sequences])


def planted_probes(rng, count, motif=PLANTED, length=25, flipped=0.05):
    """Return the positive and the negative probes."""
    probes = np.array(random_sequences(rng, count, length))
    labels = contains_motif(motif, probes) ^ (rng.random(count) < flipped)
    return probes[labels].tolist(), probes[~labels].tolist()
