"""Splits long work into launches of a fraction of a second, for time limits and Ctrl-C."""

import time
from collections.abc import Callable

from warpbreed.devices.base import Device

_QUICK, _SLOW = 0.05, 0.3  # the seconds between which a launch is kept
_FIRST_GPU_THREADS = 1 << 15  # fewer take just as long


class Slices:
    """Goes in slices until it is known that the whole is quick. A row has `lanes` GPU threads."""

    def __init__(self, device: Device, lanes: int) -> None:
        self._least = device.threads if device.name == "cpu" else _FIRST_GPU_THREADS // lanes
        self._device, self._size, self._is_quick, self.done = device, self._least, False, 0

    def run(self, launch: Callable[[range], None], rows: int, in_time: Callable[[], bool]) -> None:
        """`done` counts the rows that were launched, also after an exception."""
        self.done = 0
        if self._is_quick and self._size >= rows:
            launch(range(rows))
            self.done = rows
        while self.done < rows and (not self.done or in_time()):
            batch, started = (
                range(self.done, min(self.done + self._size, rows)),
                time.perf_counter(),
            )
            launch(batch)
            self._device.synchronize()
            seconds = (time.perf_counter() - started) * self._size / len(batch)
            self.done = batch.stop
            if seconds < _QUICK:
                self._size, self._is_quick = 4 * self._size, True
            elif seconds > _SLOW:
                self._size = max(self._least, self._size // 2)


class Clock:
    """Lets an algorithm cut its own long work short. The run then ends with that generation."""

    def __init__(self) -> None:
        self.source: Callable[[], bool] = lambda: True
        self.has_run_out = False

    def in_time(self) -> bool:
        self.has_run_out = self.has_run_out or not self.source()
        return not self.has_run_out


def sliced(device: Device, clock: Clock, lanes: int) -> Callable[..., None]:
    """Return `run(launch, rows, *integers)`, for a kernel with `lanes` items to a row."""
    slices = Slices(device, lanes)

    def run(launch: Callable[..., None], rows: int, *integers: int) -> None:
        def launch_rows(batch: range) -> None:
            launch(range(batch.start * lanes, batch.stop * lanes), *integers)

        slices.run(launch_rows, rows, clock.in_time)

    return run
