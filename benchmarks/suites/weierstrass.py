"""Whole generations of the GA on the Weierstrass function, on a GPU and on one CPU core."""

import warpbreed as wb
from benchmarks.problems import functions
from benchmarks.suite import Skipped, benchmark
from benchmarks.timing import generation_seconds


def candidates_per_second(device, population, dtype, seed):
    result = wb.minimize(
        functions.weierstrass,
        wb.Reals(-1, 1, size=1000, dtype=dtype),
        algorithm=wb.GA(population),
        evaluation="compiled",
        max_generations=6,
        seed=seed,
        device=device,
        n_jobs=1,
    )
    return result.population / generation_seconds(result)


@benchmark()
def weierstrass(device, seed=0, population=65_536, core_population=64):
    """Candidates a second. One core would take minutes for a GPU's population, so it gets fewer."""
    if device == "cpu":
        raise Skipped("it needs --device cuda")
    for dtype in ("float32", "float64"):
        gpu = candidates_per_second(device, population, dtype, seed)
        core = candidates_per_second("cpu", core_population, dtype, seed)
        yield {"dtype": dtype, "gpu_per_second": gpu, "core_per_second": core, "ratio": gpu / core}
