"""Turns the user's `device` and `n_jobs` into a device."""

import re
from typing import Any

import joblib

from warpbreed.devices import cuda_driver
from warpbreed.devices.base import Device
from warpbreed.devices.gpu_check import obstacle
from warpbreed.errors import InputError, whole_number


def device_names(given: object) -> list[Any]:
    """One name, a list, or names separated by commas."""
    if isinstance(given, str):
        return [name.strip() for name in given.split(",")]
    return list(given) if isinstance(given, list | tuple) and given else [given]


def usable_gpus() -> list[str]:
    return [f"cuda:{card.index}" for card in cuda_driver.cards() if obstacle(card) is None]


def choose_device(name: object = "auto", n_jobs: object = None) -> Device:
    """Return a device to use in a `with` statement. Of several, the others become its helpers."""
    first, *helpers = (_one_device(each, n_jobs) for each in device_names(name))
    first.helpers = helpers
    first.description = " and ".join(each.description for each in (first, *helpers))
    return first


def _one_device(name: Any, n_jobs: object) -> Device:
    """Only "auto" ever settles for the CPU."""
    parsed = re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,6}))?", name) if type(name) is str else None
    if parsed is None:
        raise InputError(f"Unknown device {name!r}. Use auto, cpu, cuda, or cuda:1 for GPU 1.")
    threads = thread_count(n_jobs)
    if name == "cpu":
        return _cpu(threads)
    cards = cuda_driver.cards()
    if name == "auto":
        if not cards:
            return _cpu(threads)
        if usable := next((card for card in cards if obstacle(card) is None), None):
            return _cuda(usable)
        device = _cpu(threads)
        # The newest GPU's obstacle is the likeliest to have a cure.
        device.note = f"{obstacle(max(cards, key=lambda card: card.capability))}"
        return device
    if not cards:
        raise InputError(
            f"Device {name} needs an NVIDIA GPU, but none was found. Check that nvidia-smi lists "
            "one and that CUDA_VISIBLE_DEVICES does not hide it, or use device cpu."
        )
    index = int(parsed[1] or 0)
    if index >= len(cards):
        present = ", ".join(f"cuda:{card.index} ({card.name})" for card in cards)
        raise InputError(f"There is no device {name}. Use one of: {present}, cpu.")
    if problem := obstacle(cards[index]):
        raise InputError(f"{problem} Or use device cpu.")
    return _cuda(cards[index])


def thread_count(n_jobs: object = None) -> int:
    """Count as scikit-learn does (-1 is all, -2 all but one), except that None is all too."""
    available = joblib.cpu_count()  # heeds CPU affinity and containers' quotas
    if n_jobs is None:
        return available
    wanted = whole_number("n_jobs", n_jobs, -4096, 4096)
    if wanted == 0:
        raise InputError("n_jobs cannot be 0. Give a number of threads, or -1 for all cores.")
    return wanted if wanted > 0 else max(1, available + 1 + wanted)


def _cpu(threads: int) -> Device:
    from warpbreed.devices.cpu import CpuDevice

    return CpuDevice(threads)


def _cuda(card: cuda_driver.Card) -> Device:
    from warpbreed.devices.cuda import CudaDevice

    return CudaDevice(card)
