"""Runs kernels as a GPU's teams would, with a thread of plain Python for each lane."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from warpbreed.devices import warps
from warpbreed.devices.cpu import CpuDevice
from warpbreed.devices.numba_bridge import JitBinder

LANES = 4


class Plain:
    """Stands in for one of Numba's dispatchers."""

    get_call_template = None

    def __init__(self, function):
        self.function = function

    def __call__(self, *arguments):
        return self.function(*arguments)


def emulate_teams(monkeypatch):
    """Return a set that gains the name of each kernel that runs this way."""
    barrier, values, local = threading.Barrier(LANES, timeout=20), {}, threading.local()
    compiled, names = CpuDevice.bind, set()

    def team_sync():
        barrier.wait()
        time.sleep(random.choice([0, 0, 1e-5]))  # so that any lane may be ahead

    def read_lane(value, lane):
        values[local.lane] = value
        barrier.wait()
        value = values[lane]
        barrier.wait()
        return value

    def emulated(device, kernel, *arguments, work=40):
        if not {"team_and_lane", "team_size"} & set(kernel.__code__.co_names):
            return compiled(device, kernel, *arguments, work=work)
        names.add(kernel.__name__)
        replaced = {
            warps.team_size: lambda: LANES,
            warps.team_sync: team_sync,
            warps.read_lane: read_lane,
        }
        plain = JitBinder(Plain, replaced)(kernel)

        def launch(items, *integers):
            def run(lane):
                local.lane = lane
                with np.errstate(over="ignore"):
                    for item in items[lane::LANES]:
                        plain(item, *arguments, *integers)

            with ThreadPoolExecutor(LANES) as pool:
                list(pool.map(run, range(LANES)))

        return launch

    monkeypatch.setattr(CpuDevice, "team", LANES)
    monkeypatch.setattr(CpuDevice, "bind", emulated)
    return names
