"""Whole generations of the GA on the Weierstrass function, on a GPU and on one CPU core.

    python benchmarks/weierstrass.py

One core would take minutes for a GPU's generation, so it gets a smaller one. The two are compared
by candidates a second.
"""

import warpbreed as wb
from common import generation_seconds, heading, row
from functions import weierstrass
from warpbreed.devices.selection import choose_device

POPULATIONS = {"cuda": 65_536, "cpu": 64}


def candidates_a_second(device, dtype):
    result = wb.minimize(
        weierstrass,
        wb.Reals(-1, 1, size=1000, dtype=dtype),
        algorithm=wb.GA(POPULATIONS[device]),
        evaluation="compiled",
        max_generations=6,
        seed=0,
        device=device,
        n_jobs=1,
    )
    return result.population / generation_seconds(result)


if __name__ == "__main__":
    for device in POPULATIONS:
        heading(choose_device(device, 1))
    row("type", "GPU, candidates a second", "one core", "ratio")
    for dtype in ("float32", "float64"):
        gpu, cpu = (candidates_a_second(device, dtype) for device in POPULATIONS)
        row(dtype, f"{gpu:,.0f}", f"{cpu:,.0f}", f"{gpu / cpu:,.0f}")
