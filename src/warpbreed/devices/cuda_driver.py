"""Asks NVIDIA's driver which GPUs there are. Works without the CUDA extras installed."""

import ctypes
import sys
from typing import Any, NamedTuple

# Numbers from the driver's CUdevice_attribute.
_MULTIPROCESSORS, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 16, 75, 76


class Card(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    memory: int
    multiprocessors: int
    capability: tuple[int, int]
    driver: int  # the newest major version of CUDA that the driver runs


def cards() -> list[Card]:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    if driver.cuInit(0):
        return []
    return [_describe(driver, index) for index in range(_ask(driver.cuDeviceGetCount))]


def _describe(driver: ctypes.CDLL, index: int) -> Card:
    handle = _ask(driver.cuDeviceGet, index)
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    driver.cuDeviceGetName(name, len(name), handle)
    driver.cuDeviceTotalMem_v2(ctypes.byref(memory), handle)
    multiprocessors, major, minor = (
        _ask(driver.cuDeviceGetAttribute, attribute, handle)
        for attribute in (_MULTIPROCESSORS, _CAPABILITY_MAJOR, _CAPABILITY_MINOR)
    )
    version = _ask(driver.cuDriverGetVersion) // 1000
    return Card(index, name.value.decode(), memory.value, multiprocessors, (major, minor), version)


def _ask(query: Any, *arguments: int) -> int:
    answer = ctypes.c_int()
    query(ctypes.byref(answer), *arguments)
    return answer.value
