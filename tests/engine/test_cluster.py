"""Islands on real Dask workers, all on loopback."""

import contextlib
import linecache
import os
import socket
import sys
import time
import types

import numpy as np
import pandas as pd
import psutil
import pytest

import warpbreed as wb
from benchmarks.clusters import local_cluster
from tests.helpers.checkpoints import assert_same, sphere
from tests.helpers.islands import ROUGH, SPACE, X, regressor
from warpbreed.engine import checkpoint
from warpbreed.engine.islands import dask_hosts
from warpbreed.engine.islands.archipelago import Archipelago
from warpbreed.engine.islands.protocol import WorkResponse
from warpbreed.engine.islands.settings import MigrationPolicy
from warpbreed.errors import InputError


@pytest.fixture(scope="module")
def running():
    with local_cluster(2) as client:
        yield client


@pytest.fixture
def client(running):
    running.cluster.scale(2)
    running.wait_for_workers(2, timeout=60)
    return running


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def run(client, device="cpu", generations=60, **options):
    def bumpy(x):  # sent whole, with its source
        return np.sum(x**2 - np.cos(9 * x))

    islands = wb.Islands(
        4, client, interval=5, topology="random", algorithms=[wb.GA(30), wb.DE(30)]
    )
    options |= {"islands": islands, "seed": 1, "device": device, "evaluation": "compiled"}
    return wb.minimize(bumpy, wb.Reals(-5, 5, size=20), max_generations=generations, **options)


def test_workers_give_the_result_of_one_process_and_keep_nothing(client, device_name):
    assert_same(run(client, device_name), run(None, device_name))
    wait_until(lambda: not client.who_has())


def test_a_function_from_a_notebook_is_compiled_on_workers(client, monkeypatch):
    text, cell = "def cost(x):\n    return x[0] ** 2\n", {"__name__": "__main__"}
    monkeypatch.setitem(
        linecache.cache, "<cell>", (len(text), None, text.splitlines(True), "<cell>")
    )
    exec(compile(text, "<cell>", "exec"), cell)
    islands = wb.Islands(client=client.scheduler.address)
    result = wb.minimize(cell["cost"], SPACE, islands=islands, max_generations=3, device="cpu")
    assert (result.evaluation, result.algorithm[:9]) == ("compiled", "2 islands")


def test_formulas_on_workers_equal_those_of_one_process(client, device_name):
    def front(client):
        settings = {"operators": ["+", "*", {"wave": lambda a: np.sin(a)}], "max_generations": 7}
        islands = wb.Islands(3, client, interval=2)
        return regressor(device_name, islands=islands, **settings).fit(X, ROUGH).front_

    pd.testing.assert_frame_equal(front(client), front(None), check_exact=True)


def test_the_table_is_sent_to_each_worker_once(client, monkeypatch):
    def counted(data, *rest, **options):
        sizes.append(len(data[0]))
        return scatter(data, *rest, **options)

    sizes, scatter, table = [], client.scatter, np.zeros(500_000)
    monkeypatch.setattr(client, "scatter", counted)
    options = {"islands": wb.Islands(6, client, interval=2), "max_generations": 9, "device": "cpu"}
    wb.minimize(lambda x, table: x[0] + table[0], SPACE, args=(table,), **options)
    assert [size // table.nbytes for size in sizes] == [1, 1]


@pytest.mark.parametrize("shortest", [0, 1e9], ids=["from a checkpoint", "from the start"])
def test_a_killed_worker_changes_nothing(client, shortest, monkeypatch):
    def kill(now):
        if now.generation in (15, 40):
            client.wait_for_workers(2, timeout=60)
            psutil.Process(max(client.run(os.getpid).values())).kill()

    monkeypatch.setattr(checkpoint, "_INTERVALS", (shortest, shortest))
    assert_same(run(client, callback=kill), run(None))


def test_a_worker_that_joins_takes_islands(client, tmp_path):
    def noted(losses, count, rng):
        (tmp_path / str(os.getpid())).touch()
        return np.arange(count)

    def on_generation(now):
        client.cluster.scale(2)
        return len(list(tmp_path.iterdir())) == 2

    client.cluster.scale(1)
    wait_until(lambda: len(client.nthreads()) == 1)
    options = {"algorithm": wb.GA(30), "seed": 0, "device": "cpu"}
    islands = wb.Islands(4, client, replace=noted)
    joined = wb.minimize(
        lambda x: x @ x, SPACE, islands=islands, callback=on_generation, max_time=60, **options
    )
    assert joined.stopped_by == "callback"
    islands = wb.Islands(4, replace=noted)
    alone = wb.minimize(sphere, SPACE, islands=islands, max_generations=joined.nit, **options)
    assert joined.history.fun.equals(alone.history.fun)


def test_a_lost_client_resumes_from_its_checkpoint(client, tmp_path):
    def leave(now):
        if now.generation == 25:
            other.close()

    other = type(client)(client.scheduler.address, set_as_default=False)
    with pytest.warns(UserWarning, match="connection to the Dask scheduler is closed"):
        cut = run(other, callback=leave, checkpoint=tmp_path / "run")
    assert (cut.nit, cut.stopped_by) == (25, "a lost connection")
    assert_same(run(client, checkpoint=tmp_path / "run"), run(None))
    wait_until(lambda: not client.who_has())


def test_nobody_waits_for_a_slow_island(client):
    def slow_for_some(x):
        time.sleep(0.01 * (len(x) == 5))
        return (x**2).sum(axis=1)

    islands = wb.Islands(2, client, in_step=False, interval=1, populations=[5, 1000])
    options = {"evaluation": "numpy", "algorithm": wb.GA(), "max_generations": 1000}
    result = wb.minimize(slow_for_some, SPACE, islands=islands, **options)
    assert 1_000_000 < result.nfev < 1_005_000


def test_the_clock_runs_while_only_a_slow_island_compiles():
    scheduler = types.SimpleNamespace(is_fixed=True, busy={})
    policy = MigrationPolicy(wb.Islands(in_step=False), 0)
    islands = Archipelago(scheduler, types.SimpleNamespace(policy=policy), 2, None, None, False)
    for record, host, generation in zip(islands.records, ("quick", "slow"), (900, 3), strict=True):
        record.host, record.generation = host, generation
    islands._receive("slow", WorkResponse([], 0.5, 7.0, [], True))
    islands._receive("quick", WorkResponse([], 0.5, 2.0, [], True))
    assert islands.compile_seconds == 2


def test_the_functions_exception_comes_back(client):
    def fragile(x):
        if x[0] > 4:
            raise OverflowError("too far")
        return x[0]

    with pytest.raises(OverflowError, match="too far") as caught:
        wb.minimize(fragile, SPACE, islands=wb.Islands(2, client), device="cpu")
    assert caught.value.candidate[0] > 4


def test_a_module_that_workers_lack_is_named(client, monkeypatch):
    module = types.ModuleType("only_here")
    exec("def cost(x): return x[0]", vars(module))
    monkeypatch.setitem(sys.modules, "only_here", module)
    with pytest.raises(InputError, match=r"On the worker tcp:.*No module named 'only_here'"):
        wb.minimize(module.cost, SPACE, islands=wb.Islands(2, client), evaluation="python")


@pytest.mark.parametrize(
    ("stand_in", "message"),
    [
        (None, "has no warpbreed"),
        (types.SimpleNamespace(__version__="0.0.1"), r"has warpbreed 0\.0\.1"),
    ],
)
def test_a_worker_with_another_version_or_none_is_refused(client, stand_in, message):
    def swap(stand_in):
        import warpbreed

        sys.modules.update(real_warpbreed=warpbreed, warpbreed=stand_in)

    worker = [min(client.nthreads())]
    client.run(swap, stand_in, workers=worker)
    try:
        with pytest.raises(InputError, match=f"{worker[0]} {message}"):
            run(client)
    finally:
        client.run(
            lambda: sys.modules.update(warpbreed=sys.modules["real_warpbreed"]), workers=worker
        )


def test_an_unreachable_scheduler_is_refused(command, table, monkeypatch):
    monkeypatch.setattr(dask_hosts, "_CONNECTING_SECONDS", 0.3)
    with contextlib.closing(socket.socket()) as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        code, _, error = command("fit", table(X.to_csv(index=False)), "--scheduler", address)
    assert code == 2
    assert f"Cannot reach a Dask scheduler at {address}" in error


@pytest.mark.parametrize("address", ["bad://127.0.0.1:1", "127.0.0.1", "tls://127.0.0.1:1"])
def test_an_address_that_cannot_work_is_refused_before_connecting(address, monkeypatch):
    monkeypatch.setattr("distributed.Client", None)
    with pytest.raises(InputError, match=r"Cannot reach a Dask scheduler .*ValueError"):
        run(address)


def test_islands_listen_on_no_port():
    def listening():
        return {
            each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"
        }

    before, seen = listening(), []
    run(None, generations=2, callback=lambda now: seen.append(listening()))
    assert seen == [before] * 2
