"""Compiles kernels and LLVM IR to PTX. The only module that knows numba-cuda; needs no GPU."""

import functools
import re
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
from llvmlite import ir

from warpbreed.devices.arguments import Layout
from warpbreed.devices.base import Kernel
from warpbreed.devices.lanes import get_adjacent, put_adjacent
from warpbreed.devices.numba_bridge import JitBinder, entry_point
from warpbreed.devices.warps import WARP, atomic_add, atomic_min, read_lane, team_size, team_sync

_ALL_LANES = 0xFFFFFFFF
_ENTRY = """
    item = first + cuda.grid(1)
    if item < last:
        {call}
"""


def kernel_ptx(kernel: Kernel, layout: Layout, capability: tuple[int, int]) -> str:
    """Return PTX whose kernel `entry` runs one item a thread."""
    with _old_numpy():
        from numba import cuda
        from numba.cuda.np.numpy_support import carray

        entry, parameters = entry_point(
            layout,
            _ENTRY,
            cuda.types,
            kernel=_binder(capability)(kernel),
            carray=carray,
            cuda=cuda,
        )
        # numba-cuda compiles helpers for the current GPU, which may be another one, or none.
        gpu = SimpleNamespace(compute_capability=capability)
        with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=gpu):
            ptx, _ = cuda.compile_ptx(entry, parameters, cc=capability)
    (mangled,) = re.findall(r"\.entry (\w+)", ptx)
    return ptx.replace(mangled, "entry")


@functools.cache
def _binder(capability: tuple[int, int]) -> JitBinder:
    """One binder for each capability, as Numba compiles a helper for the first that calls it."""
    from numba import cuda

    def cuda_atomic_min(array: Any, index: int, value: int) -> None:
        cuda.atomic.min(array, index, value)

    def cuda_atomic_add(array: Any, index: int, value: int) -> None:
        cuda.atomic.add(array, index, value)

    jit = cuda.jit(device=True)
    replaced: dict[Any, Any] = {
        atomic_min: jit(cuda_atomic_min),
        atomic_add: jit(cuda_atomic_add),
        team_size: jit(lambda: WARP),
        team_sync: jit(lambda: cuda.syncwarp(_ALL_LANES)),
        read_lane: jit(lambda value, lane: cuda.shfl_sync(_ALL_LANES, value, lane)),
    }
    return JitBinder(jit, replaced | _wide_accesses())


def _wide_accesses() -> dict[Any, Any]:
    from numba.cuda import types
    from numba.cuda.extending import intrinsic

    def address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), 4)
        return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())

    def get(typing_context: Any, genome: Any, first: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = builder.load(address(context, builder, signature, arguments), align=16)
            values = [builder.extract_element(vector, ir.IntType(32)(k)) for k in range(4)]
            return context.make_tuple(builder, signature.return_type, values)

        return types.UniTuple(genome.dtype, 4)(genome, types.int64, lanes), generate

    def put(typing_context: Any, genome: Any, first: Any, lanes: Any, values: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = address(context, builder, signature, arguments)
            vector = pointer.type.pointee(ir.Undefined)
            for k in range(4):
                value = builder.extract_value(arguments[3], k)
                vector = builder.insert_element(vector, value, ir.IntType(32)(k))
            builder.store(vector, pointer, align=16)
            return context.get_dummy_value()

        return types.void(genome, types.int64, lanes, types.UniTuple(genome.dtype, 4)), generate

    return {get_adjacent: intrinsic(get), put_adjacent: intrinsic(put)}


def module_ptx(source: str, capability: tuple[int, int]) -> str:
    """Compile LLVM IR whose `entry` is marked as a kernel, with CUDA's maths library."""
    with _old_numpy():
        from numba.cuda.cudadrv import nvvm

    version = ", ".join(f"i32 {number}" for number in nvvm.NVVM().get_ir_version())
    header = (
        f'target triple = "nvptx64-nvidia-cuda"\ntarget datalayout = "{nvvm.NVVM().data_layout}"'
    )
    module = f"{header}\n{source}\n!nvvmir.version = !{{!99}}\n!99 = !{{{version}}}\n"
    return nvvm.compile_ir(module, arch="compute_{}{}".format(*capability)).decode().rstrip("\0")


def _old_numpy() -> Any:
    """Supply np.row_stack, which numba-cuda 0.30 looks up and NumPy 2.5 dropped."""
    return mock.patch.object(np, "row_stack", getattr(np, "row_stack", _row_stack), create=True)


def _row_stack(arrays: Any) -> Any:
    return np.vstack(arrays)
