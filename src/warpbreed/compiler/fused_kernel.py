"""Fuses an algorithm's steps and a user's function into one kernel. Lanes share an item's work."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from warpbreed.compiler.arrays import Array as StandIn
from warpbreed.compiler.arrays import in_memory
from warpbreed.compiler.ir_builder import CompileTarget, current
from warpbreed.compiler.kernel import CompiledKernel, EntryPoint, translate
from warpbreed.compiler.scalars import INT, Scalar
from warpbreed.compiler.values import intrinsic
from warpbreed.devices.base import Array, Device


@intrinsic
def team_sync() -> None:
    """Wait for the item's other lanes, after which each sees what they have written."""
    ir = current()
    if ir.target.is_gpu:
        ir.declarations.add("declare void @llvm.nvvm.bar.warp.sync(i32)")
        ir.line("call void @llvm.nvvm.bar.warp.sync(i32 %team)")


@contextlib.contextmanager
def _with_target(target: CompileTarget) -> Iterator[None]:
    ir = current()
    outer, ir.target = ir.target, target
    try:
        yield
    finally:
        ir.target = outer


def inline_entry(entry: EntryPoint, target: CompileTarget) -> Callable[..., None]:
    """Let fused steps call the entry. It keeps its precision, and the lanes split its sums."""

    @intrinsic
    def run(item: Any, *arrays: StandIn) -> None:
        with _with_target(target):
            entry.function(item, *(array.memory for array in arrays))

    return run


def fused_launcher(
    device: Device,
    lanes: int,
    steps: Callable[..., None],
    statuses: Array,
    arrays: Sequence[Array],
    integers: int,
) -> Callable[..., None]:
    """Return `run(items, *integers)`, which calls `steps(item, lane, *arrays, *integers)`."""
    target = CompileTarget(np.dtype(np.float64), device.name != "cpu")

    @intrinsic
    def write(item: Any, *given: Any) -> None:
        views = [in_memory(m, a.shape, True) for m, a in zip(given, arrays, strict=False)]
        lane = Scalar(INT, "%lane", True) if lanes > 1 else 0
        with _with_target(target):  # so that none of our loops is split again
            current().inline(steps, item, lane, *views, *given[len(arrays) :])

    entry = EntryPoint(write, [array.dtype for array in arrays], integers)
    module = translate(entry, target._replace(lanes=lanes))
    return CompiledKernel(device, module).bind(statuses, *arrays)
