"""How soon a planted motif is found, and how fast motifs are matched."""

import numpy as np

import warpbreed as wb
from benchmarks.problems.probes import PLANTED, contains_motif, planted_probes, random_sequences
from benchmarks.suite import benchmark
from benchmarks.timing import median_seconds
from warpbreed.devices.selection import choose_device
from warpbreed.spaces.domain import Domain
from warpbreed.tasks.motifs.grammar import BASES, motif_grammar
from warpbreed.tasks.motifs.scoring import MotifScorer

PROBES = 100_000


@benchmark(agreement=".2%", seconds_to_last_gain=".2f")
def search(device, seeds=range(5), time=20, motif=PLANTED, probes=PROBES, length=25, seeded=True):
    """Python's `re` tests each motif on unseen probes. `seeded=false` starts from random motifs."""
    for seed in seeds:
        rng = np.random.default_rng(seed)
        options = {"max_time": time, "seed": seed, "device": device}
        options |= {} if seeded else {"x0": None}
        found = wb.motif(*planted_probes(rng, probes, motif, length), **options)
        unseen, result = random_sequences(rng, PROBES, length), found.result
        is_same = contains_motif(found.pattern, unseen) == contains_motif(motif, unseen)
        yield {
            "seed": seed,
            "seeded": seeded,
            "time": time,
            "motif": found.pattern,
            "agreement": np.mean(is_same),
            "seconds_to_last_gain": result.history.seconds[result.history.fun.idxmin()],
            "evaluations": result.nfev,
        }


@benchmark()
def speed(device, shrink=1):
    """Lowering, matching and scoring, for random motifs as long as the paper's or longer.

    `shrink` divides the numbers of sequences.
    """
    grammar, rng = motif_grammar(BASES), np.random.default_rng(0)
    with choose_device(device) as opened:
        drawn = wb.Optimizer(grammar, algorithm=wb.GA(1 << 16), seed=0)
        lengths, rows = np.array(list(map(len, drawn.ask()))), drawn._rows
        for count, bases in (PROBES // shrink, 25), (10_000 // shrink, 300):
            scorer = MotifScorer(random_sequences(rng, count, bases), rng.random(count), True)
            fitness = scorer._make_fitness(opened, Domain(grammar))
            chosen = np.flatnonzero(lengths >= len(PLANTED))
            chosen = chosen[:4096] if opened.name == "cpu" else chosen
            outputs = fitness.evaluate(opened.upload(rows[chosen]), lambda: True).outputs
            chosen = chosen[np.isfinite(opened.download(outputs)[:, 0])]  # the rest are not run
            motifs = opened.upload(rows[chosen])
            seconds = median_seconds(
                opened, lambda f=fitness, m=motifs: f.evaluate(m, lambda: True), 3
            )
            yield {
                "sequences": count,
                "bases": bases,
                "mean_characters": lengths[chosen].mean(),
                "g_pairs_per_second": len(chosen) * count / seconds / 1e9,
            }
