"""A scheduler and two workers in network namespaces of their own, with links cut and restored.

The suite needs root, Linux and iproute2. The namespaces are joined only to each other, and are then
removed.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import threading
import time

import warpbreed as wb
from benchmarks import ROOT
from benchmarks.clusters import dask
from benchmarks.problems.functions import rastrigin_loop as rastrigin
from benchmarks.suite import Skipped, benchmark

# The hub holds only a bridge. The others are numbered from 1, as are their addresses.
HUB, *NAMES = (f"warpbreed-{name}" for name in ("hub", "scheduler", "client", "one", "two"))
ADDRESS = "tcp://10.77.0.1:8786"
CUTS = {
    "A worker cut off for 5 s": (3, 5),
    "A worker, for 25 s": (3, 25),
    "The client, for 5 s": (2, 5),
    "The scheduler, for 25 s": (1, 25),
}


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


def inside(name):
    return "ip", "netns", "exec", name


def search(client):
    islands, space = wb.Islands(4, client), wb.Reals(-5, 5, size=200)
    settings = {"algorithm": wb.GA(500), "seed": 0, "device": "cpu", "max_generations": 4000}
    result = wb.minimize(rastrigin, space, islands=islands, **settings)
    return result.stopped_by, result.fun, result.nfev


def cut(number, seconds):
    time.sleep(4)
    ip(f"-n {HUB} link set port{number} down")
    time.sleep(seconds)
    ip(f"-n {HUB} link set port{number} up")


def as_client():
    """Print a record for each cut, as a line of JSON."""
    from distributed import Client

    with Client(ADDRESS, timeout=60) as client:
        client.wait_for_workers(2, timeout=60)
    started, expected = time.perf_counter(), search(ADDRESS)
    undisturbed = time.perf_counter() - started
    for name, (number, seconds) in CUTS.items():
        (cutter := threading.Thread(target=cut, args=(number, seconds))).start()
        started, found = time.perf_counter(), search(ADDRESS)
        record = {
            "disturbance": name,
            "seconds": time.perf_counter() - started,
            "undisturbed_seconds": undisturbed,
            "stopped_by": found[0],
            "is_identical": found == expected,
        }
        print(json.dumps(record))
        cutter.join()
        time.sleep(5)


@benchmark(needs=["distributed"], seconds=".0f", undisturbed_seconds=".0f")
def partition():
    """Whether a run gives the same result while a link is down."""
    if sys.platform != "linux" or os.geteuid() or not shutil.which("ip"):
        raise Skipped("it needs root, Linux and iproute2")
    with contextlib.ExitStack() as stack:
        for name in (HUB, *NAMES):
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"-n {HUB} link add name hub up type bridge")
        for number, name in enumerate(NAMES, 1):
            ip(f"-n {HUB} link add port{number} type veth peer name wire netns {name}")
            ip(f"-n {HUB} link set port{number} master hub up")
            ip(f"-n {name} address add 10.77.0.{number}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        stack.enter_context(
            dask("scheduler", "--port=8786", host="10.77.0.1", prefix=inside(NAMES[0]))
        )
        for number in (3, 4):
            location = {"host": f"10.77.0.{number}", "prefix": inside(NAMES[number - 1])}
            stack.enter_context(dask("worker", ADDRESS, **location))
        script = f"import {__name__} as suite; suite.as_client()"
        command = [*inside(NAMES[1]), sys.executable, "-c", script]
        lines = subprocess.check_output(command, cwd=ROOT, timeout=500).splitlines()
    yield from map(json.loads, lines)
