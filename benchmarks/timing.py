"""Timers that several suites and peers share."""

import math
import statistics
import time

WARM_UP_STEPS, BATCH_SECONDS, BATCHES = 3, 0.2, 3


def median_seconds(device, work, repeats=7):
    """The median time of `work()` on a device. The first call compiles, and is left out."""
    times = []
    for _ in range(1 + repeats):
        device.synchronize()
        started = time.perf_counter()
        work()
        device.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def generation_seconds(result):
    """The median time of a generation, over the later three quarters of a run of `minimize`."""
    return result.history.seconds[result.nit // 4 :].diff().median()


def async_step_seconds(step, wait):
    """The median time of a step over several batches, with one wait at the end of each."""

    def batch(steps):
        started = time.perf_counter()
        for _ in range(steps):
            step()
        wait()
        return (time.perf_counter() - started) / steps

    batch(WARM_UP_STEPS)
    steps = min(math.ceil(BATCH_SECONDS / batch(2)), 500)
    return statistics.median(batch(steps) for _ in range(BATCHES))
