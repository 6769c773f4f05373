"""Our own steps around a user's function, in one launch. The lanes of an item share its work."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from warpbreed.compiler.arrays import Array as StandIn
from warpbreed.compiler.arrays import in_memory
from warpbreed.compiler.ir_builder import Target, current
from warpbreed.compiler.kernel import Entry, Program, translate
from warpbreed.compiler.scalars import INT, Scalar
from warpbreed.compiler.values import native
from warpbreed.devices.base import Array, Device


@native
def meet() -> None:
    """Wait for the item's other lanes, after which each sees what they have written."""
    code = current()
    if code.target.is_gpu:
        code.declarations.add("declare void @llvm.nvvm.bar.warp.sync(i32)")
        code.line("call void @llvm.nvvm.bar.warp.sync(i32 %team)")


@contextlib.contextmanager
def _aiming_at(target: Target) -> Iterator[None]:
    code = current()
    outer, code.target = code.target, target
    try:
        yield
    finally:
        code.target = outer


def inlined(entry: Entry, target: Target) -> Callable[..., None]:
    """For such steps to call. It keeps its own precision, and the lanes split its sums."""

    @native
    def run(item: Any, *arrays: StandIn) -> None:
        with _aiming_at(target):
            entry.function(item, *(array.memory for array in arrays))

    return run


def team_launcher(
    device: Device,
    lanes: int,
    steps: Callable[..., None],
    statuses: Array,
    arrays: Sequence[Array],
    integers: int,
) -> Callable[..., None]:
    """Return `run(items, *integers)`, which calls `steps(item, lane, *arrays, *integers)`."""
    ours = Target(np.dtype(np.float64), device.name != "cpu")

    @native
    def write(item: Any, *given: Any) -> None:
        stand_ins = [in_memory(m, a.shape, True) for m, a in zip(given, arrays, strict=False)]
        lane = Scalar(INT, "%lane", True) if lanes > 1 else 0
        with _aiming_at(ours):  # so that none of our loops is split again
            current().inline(steps, item, lane, *stand_ins, *given[len(arrays) :])

    entry = Entry(write, [array.dtype for array in arrays], integers)
    return Program(device, translate(entry, ours._replace(lanes=lanes))).bind(statuses, *arrays)
