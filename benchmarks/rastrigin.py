"""Milliseconds for a whole generation of DE and PSO on float32 Rastrigin, with 1,000 variables.

    python benchmarks/rastrigin.py --device cuda --also batched EvoX evosax

DE is rand/1/bin for all. EvoX 1.4.1 needs PyTorch, and evosax 0.3.2 JAX. Our batched function is
the peers' tensor code, under `torch.compile` as in EvoX.
"""

import argparse
import functools

import warpbreed as wb
from common import generation_seconds, heading, row
from functions import rastrigin_arrays, rastrigin_loop, rastrigin_tensors
from rastrigin_peers import BOUND, CROSSOVER, WEIGHT, evosax_seconds, evox_seconds
from warpbreed.devices.selection import choose_device

VARIABLES = 1000
ALGORITHMS = {
    "PSO": wb.PSO,
    "DE": functools.partial(wb.DE, strategy="rand/1", mutation=WEIGHT, recombination=CROSSOVER),
}


def ours(function, evaluation, algorithm, population, variables, device):
    result = wb.minimize(
        function,
        wb.Reals(-BOUND, BOUND, size=variables, dtype="float32"),
        algorithm=ALGORITHMS[algorithm](population),
        evaluation=evaluation,
        max_generations=400,
        seed=0,
        device=device,
    )
    return generation_seconds(result)


def ours_batched(*job):
    import torch

    function = torch.compile(lambda x: rastrigin_tensors(torch, x), dynamic=False)
    return ours(function, "torch", *job)


OURS = {
    "plain loop": functools.partial(ours, rastrigin_loop, "compiled"),
    "np.sum": functools.partial(ours, rastrigin_arrays, "compiled"),
}
# JAX keeps its memory, so it goes last.
OPTIONAL = {"batched": ours_batched, "EvoX": evox_seconds, "evosax": evosax_seconds}


def cell(seconds, *job):
    try:
        return f"{seconds(*job) * 1e3:.3f}"
    except Exception as error:  # such as running out of memory; the rest still count
        return f"{error!r:.200}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--populations", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--also", nargs="*", choices=OPTIONAL, default=[])
    options = parser.parse_args()
    heading(choose_device(options.device))
    cases = [(name, size) for name in ALGORITHMS for size in options.populations]
    row("", *(f"{name}, {size:,}" for name, size in cases))
    runners = OURS | {name: OPTIONAL[name] for name in OPTIONAL if name in options.also}
    for name, seconds in runners.items():
        row(name, *(cell(seconds, *case, VARIABLES, options.device) for case in cases))
