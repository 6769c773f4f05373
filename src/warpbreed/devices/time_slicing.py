"""Splits long work into launches of a fraction of a second, for time limits and Ctrl-C."""

import time
from collections.abc import Callable

from warpbreed.devices.base import Device

_MIN_SECONDS, _MAX_SECONDS = 0.05, 0.3  # the range that a launch should last
_FIRST_GPU_THREADS = 1 << 15  # fewer take just as long


class TimeSlicer:
    """Launches rows in slices, whose size it adapts to their measured time.

    Once all the rows are known to be quick, they take a single launch. A row has `lanes` GPU
    threads.
    """

    def __init__(self, device: Device, lanes: int) -> None:
        self._min_size = device.threads if device.name == "cpu" else _FIRST_GPU_THREADS // lanes
        self._device, self._size, self._is_quick, self.done = device, self._min_size, False, 0

    def run(self, launch: Callable[[range], None], rows: int, in_time: Callable[[], bool]) -> None:
        """Launch rows while `in_time`. `done` counts those launched, also after an exception."""
        self.done = 0
        if self._is_quick and self._size >= rows:
            launch(range(rows))
            self.done = rows
        while self.done < rows and (not self.done or in_time()):
            batch = range(self.done, min(self.done + self._size, rows))
            started = time.perf_counter()
            launch(batch)
            self._device.synchronize()
            seconds = (time.perf_counter() - started) * self._size / len(batch)
            self.done = batch.stop
            if seconds < _MIN_SECONDS:
                self._size, self._is_quick = 4 * self._size, True
            elif seconds > _MAX_SECONDS:
                self._size = max(self._min_size, self._size // 2)


class Deadline:
    """Tells an algorithm when to cut long work short. The run then ends with that generation."""

    def __init__(self) -> None:
        self.source: Callable[[], bool] = lambda: True
        self.expired = False

    def in_time(self) -> bool:
        self.expired = self.expired or not self.source()
        return not self.expired


def time_sliced(device: Device, deadline: Deadline, lanes: int) -> Callable[..., None]:
    """Return `run(launch, rows, *integers)`, for a kernel with `lanes` items to a row."""
    slicer = TimeSlicer(device, lanes)

    def run(launch: Callable[..., None], rows: int, *integers: int) -> None:
        def launch_rows(batch: range) -> None:
            launch(range(batch.start * lanes, batch.stop * lanes), *integers)

        slicer.run(launch_rows, rows, deadline.in_time)

    return run
