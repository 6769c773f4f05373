"""How soon a planted motif is found, and how fast motifs are matched.

    python benchmarks/motifs.py search --device cuda --time 20
    python benchmarks/motifs.py speed --device cuda

Python's `re` judges each motif, on probes that the search has never had.
"""

import argparse

import numpy as np

import warpbreed as wb
from common import heading, median_seconds, row
from probes import PLANTED, marked, planted_probes, random_sequences
from warpbreed.devices.selection import choose_device
from warpbreed.spaces.domain import Domain
from warpbreed.tasks.motifs.grammar import BASES, motif_grammar
from warpbreed.tasks.motifs.scoring import MotifScorer

PROBES = 100_000


def search(options):
    row("seed", "motif", "agreement", "s to the last gain", "motifs tried", "on")
    for seed in options.seeds:
        rng = np.random.default_rng(seed)
        probes = planted_probes(rng, options.probes, options.motif, options.length)
        run = {"max_time": options.time, "seed": seed, "device": options.device}
        found = wb.motif(*probes, **run, **({"x0": None} if options.no_guesses else {}))
        unseen, result = random_sequences(rng, PROBES, options.length), found.result
        agreement = np.mean(marked(found.pattern, unseen) == marked(options.motif, unseen))
        settled = result.history.seconds[result.history.fun.idxmin()]
        row(
            seed,
            found.pattern,
            f"{agreement:.2%}",
            f"{settled:.2f}",
            f"{result.nfev:,}",
            result.device,
        )


def speed(options):
    """Lowering, matching and scoring, for random motifs as long as the paper's or longer."""
    grammar, rng = motif_grammar(BASES), np.random.default_rng(0)
    with choose_device(options.device) as device:
        heading(device)
        drawn = wb.Optimizer(grammar, algorithm=wb.GA(1 << 16), seed=0)
        lengths, rows = np.array(list(map(len, drawn.ask()))), drawn._rows
        row("sequences", "bases", "mean characters", "G pairs/s")
        for count, bases in (PROBES, 25), (10_000, 300):
            problem = MotifScorer(random_sequences(rng, count, bases), rng.random(count), True)
            fitness = problem._make_fitness(device, Domain(grammar))
            chosen = np.flatnonzero(lengths >= len(PLANTED))[
                : 4096 if device.name == "cpu" else None
            ]
            outputs = fitness.evaluate(device.upload(rows[chosen]), lambda: True).outputs
            chosen = chosen[np.isfinite(device.download(outputs)[:, 0])]  # the rest are not run
            motifs = device.upload(rows[chosen])
            seconds = median_seconds(
                device, lambda f=fitness, m=motifs: f.evaluate(m, lambda: True), 3
            )
            rate = len(chosen) * count / seconds / 1e9
            row(f"{count:,}", bases, f"{lengths[chosen].mean():.0f}", f"{rate:.3g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["search", "speed"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--time", type=float, default=20)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--motif", default=PLANTED)
    parser.add_argument("--probes", type=int, default=PROBES)
    parser.add_argument("--length", type=int, default=25)
    parser.add_argument("--no-guesses", action="store_true", help="Evolution alone.")
    options = parser.parse_args()
    globals()[options.part](options)
