"""Dask clusters of real worker processes on this machine, which listen on loopback only."""

import contextlib
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path


@contextlib.contextmanager
def local_cluster(workers):
    """Yield a client. Each worker has one thread, and is started again if it dies."""
    from dask import config
    from distributed import Client, LocalCluster

    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        # Or it would give up on a worker that is killed again while it restarts.
        config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(
            n_workers=workers, threads_per_worker=1, processes=True, host="127.0.0.1",
            protocol="tcp://", dashboard_address=None, scheduler_kwargs=no_dashboard,
            memory_limit=0, silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):  # fmt: skip
        yield client


@contextlib.contextmanager
def dask(role, *arguments, host="127.0.0.1", prefix=(), **environment):
    """Run `dask scheduler`, or `dask worker` with one thread."""
    command = [*prefix, sys.executable, "-m", "dask", role, *map(str, arguments), "--host", host]
    command += ["--no-dashboard", "--dashboard-address", f"{host}:0"]
    command += ["--nthreads=1", "--no-nanny", "--memory-limit=0"] * (role == "worker")
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        command, env=os.environ | environment, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def separate_cluster(workers):
    """Yield a client, and the scheduler's process ID."""
    from distributed import Client

    with contextlib.ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "scheduler.json"
        scheduler = stack.enter_context(dask("scheduler", "--port=0", "--scheduler-file", file))
        for _ in range(workers):
            stack.enter_context(dask("worker", "--scheduler-file", file))
        client = stack.enter_context(Client(scheduler_file=str(file), set_as_default=False))
        client.wait_for_workers(workers, timeout=120)
        yield client, scheduler.pid
