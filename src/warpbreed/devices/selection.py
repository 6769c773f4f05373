"""Turns the user's `device` and `n_jobs` into a device."""

import re
from collections.abc import Callable
from typing import Any

import joblib

from warpbreed.devices import cuda_driver
from warpbreed.devices.base import Device
from warpbreed.devices.gpu_check import recheck_gpu, why_unusable
from warpbreed.errors import InputError, check_int


def device_names(given: object) -> list[Any]:
    """Split the user's `device`: one name, a list, or names separated by commas."""
    if isinstance(given, str):
        return [name.strip() for name in given.split(",")]
    return list(given) if isinstance(given, list | tuple) and given else [given]


def usable_gpus() -> list[str]:
    return [f"cuda:{gpu.index}" for gpu in cuda_driver.list_gpus() if why_unusable(gpu) is None]


def choose_device(
    name: object = "auto", n_jobs: object = None, warn: Callable[[str], None] | None = None
) -> Device:
    """Return a device to use in a `with` statement. Any after the first are its secondaries.

    `warn` is told if "auto" falls back to the CPU although there is a GPU.
    """
    first, *secondaries = (_one_device(each, n_jobs) for each in device_names(name))
    first.secondaries = secondaries
    first.description = " and ".join(each.description for each in (first, *secondaries))
    if warn and first.fallback_reason:
        warn(f"Using the CPU. {first.fallback_reason}")
    return first


def _one_device(name: Any, n_jobs: object) -> Device:
    """Open one device. Only "auto" ever falls back to the CPU."""
    parsed = re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,6}))?", name) if type(name) is str else None
    if parsed is None:
        raise InputError(f"Unknown device {name!r}. Use auto, cpu, cuda, or cuda:1 for GPU 1.")
    threads = thread_count(n_jobs)
    if name == "cpu":
        return _cpu(threads)
    gpus = cuda_driver.list_gpus()
    if name == "auto":
        if not gpus:
            return _cpu(threads)
        if usable := next((gpu for gpu in gpus if why_unusable(gpu) is None), None):
            return _cuda(usable)
        device = _cpu(threads)
        # The newest GPU's problem is the likeliest to be fixable.
        device.fallback_reason = f"{why_unusable(max(gpus, key=lambda gpu: gpu.capability))}"
        return device
    if not gpus:
        raise InputError(
            f"Device {name} needs an NVIDIA GPU, but none was found. Check that nvidia-smi lists "
            "one and that CUDA_VISIBLE_DEVICES does not hide it, or use device cpu."
        )
    index = int(parsed[1] or 0)
    if index >= len(gpus):
        present = ", ".join(f"cuda:{gpu.index} ({gpu.name})" for gpu in gpus)
        raise InputError(f"There is no device {name}. Use one of: {present}, cpu.")
    if reason := why_unusable(gpus[index]):
        raise InputError(f"{reason} Or use device cpu.")
    return _cuda(gpus[index])


def thread_count(n_jobs: object = None) -> int:
    """Count as scikit-learn does (-1 is all, -2 all but one), except that None is all too."""
    available = joblib.cpu_count()  # heeds CPU affinity and containers' quotas
    if n_jobs is None:
        return available
    wanted = check_int("n_jobs", n_jobs, -4096, 4096)
    if wanted == 0:
        raise InputError.about(
            "n_jobs", "cannot be 0. Give a number of threads, or -1 for all cores."
        )
    return wanted if wanted > 0 else max(1, available + 1 + wanted)


def _cpu(threads: int) -> Device:
    from warpbreed.devices.cpu import CpuDevice

    return CpuDevice(threads)


def _cuda(gpu: cuda_driver.GpuInfo) -> Device:
    from warpbreed.devices.cuda import CudaDevice

    return CudaDevice(gpu, recheck_gpu)
