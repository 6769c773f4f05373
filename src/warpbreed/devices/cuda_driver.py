"""Asks NVIDIA's driver which GPUs there are. Works without the CUDA extras installed."""

import ctypes
import sys
from typing import Any, NamedTuple

# Numbers from the driver's CUdevice_attribute.
_MULTIPROCESSORS, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 16, 75, 76


class GpuInfo(NamedTuple):
    """What the driver reports about one GPU."""

    index: int  # type: ignore[assignment]
    name: str
    memory: int
    multiprocessors: int
    capability: tuple[int, int]
    cuda_version: int  # the newest major version of CUDA that the driver runs


def list_gpus() -> list[GpuInfo]:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    if driver.cuInit(0):
        return []
    return [_describe(driver, index) for index in range(_query_int(driver.cuDeviceGetCount))]


def _describe(driver: ctypes.CDLL, index: int) -> GpuInfo:
    handle = _query_int(driver.cuDeviceGet, index)
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    driver.cuDeviceGetName(name, len(name), handle)
    driver.cuDeviceTotalMem_v2(ctypes.byref(memory), handle)
    multiprocessors, major, minor = (
        _query_int(driver.cuDeviceGetAttribute, attribute, handle)
        for attribute in (_MULTIPROCESSORS, _CAPABILITY_MAJOR, _CAPABILITY_MINOR)
    )
    cuda = _query_int(driver.cuDriverGetVersion) // 1000
    return GpuInfo(index, name.value.decode(), memory.value, multiprocessors, (major, minor), cuda)


def _query_int(query: Any, *arguments: int) -> int:
    answer = ctypes.c_int()
    query(ctypes.byref(answer), *arguments)
    return answer.value
