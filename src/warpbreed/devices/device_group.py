"""Splits rows of work equally among several devices."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from warpbreed.devices.base import Array, Device

T = TypeVar("T")


class DeviceGroup:
    """A device and its secondaries, which work at the same time. Member 0 is the device itself."""

    def __init__(self, device: Device) -> None:
        self.devices = [device, *device.secondaries]
        self._copies: dict[tuple[int, str], Array] = {}

    def create_on_each(self, make: Callable[[Device], T]) -> list[T]:
        results = []
        for device in self.devices:
            with device.active():
                results.append(make(device))
            self._sync_compile_seconds()
        return results

    def map_rows(self, work: Callable[[int, slice], T], rows: int) -> list[tuple[slice, T]]:
        """Call `work(member, its rows)` for all members at once."""
        first, count = self.devices[0], min(len(self.devices), rows)
        parts = [slice(rows * k // count, rows * (k + 1) // count) for k in range(count)]

        def run_on(member: int) -> T:
            with self.devices[member].active():
                return work(member, parts[member])

        first.synchronize()
        with ThreadPoolExecutor(max(1, count - 1)) as pool:
            futures = [pool.submit(run_on, member) for member in range(1, count)]
            results = [work(0, parts[0]), *(each.result() for each in futures)]
        self._sync_compile_seconds()
        return list(zip(parts, results, strict=True))

    def local_copy(self, member: int, name: str, values: Array) -> Array:
        """The member's copy of the first device's array, valid until the next copy of that name."""
        if not member:
            return values
        device, copy = self.devices[member], self._copies.get((member, name))
        if copy is None or len(copy) < len(values):
            copy = self._copies[member, name] = device.empty(values.shape, values.dtype)
        copy = copy if len(copy) == len(values) else copy[: len(values)]
        device.fetch(copy, self.devices[0], values)
        return copy

    def _sync_compile_seconds(self) -> None:
        """Charge every device the longest compile time, since all have waited for it."""
        longest = max(device.compile_seconds for device in self.devices)
        for device in self.devices:
            device.compile_seconds = longest
