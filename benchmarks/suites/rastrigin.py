"""Milliseconds for a whole generation of DE and PSO on float32 Rastrigin, with 1,000 variables.

DE is rand/1/bin for all. EvoX 1.4.1 needs PyTorch, and evosax 0.3.2 JAX. The peer `torch` is
warpbreed with the peers' tensor code as a batched function, under `torch.compile` as in EvoX.
"""

import functools

import warpbreed as wb
from benchmarks.peers.gpu_optimizers import BOUND, CROSSOVER, WEIGHT, evosax_seconds, evox_seconds
from benchmarks.problems.functions import rastrigin_arrays, rastrigin_loop, rastrigin_tensors
from benchmarks.suite import benchmark
from benchmarks.timing import generation_seconds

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
    "loop": functools.partial(ours, rastrigin_loop, "compiled"),
    "arrays": functools.partial(ours, rastrigin_arrays, "compiled"),
}
# JAX keeps its memory, so it goes last.
PEERS = {"torch": ours_batched, "evox": evox_seconds, "evosax": evosax_seconds}


@benchmark(ms=".3f")
def rastrigin(device, peers=tuple(PEERS), populations=(10_000, 100_000), variables=1000):
    """The median generation. A peer that fails has its error in place of a time."""
    for name, seconds in (OURS | {name: PEERS[name] for name in PEERS if name in peers}).items():
        for algorithm in ALGORITHMS:
            for population in populations:
                try:
                    ms = seconds(algorithm, population, variables, device) * 1e3
                except Exception as error:  # such as running out of memory; the rest still count
                    if name in OURS and not isinstance(error, MemoryError):
                        raise
                    ms = f"{error!r:.200}"
                yield {"code": name, "algorithm": algorithm, "population": population, "ms": ms}
