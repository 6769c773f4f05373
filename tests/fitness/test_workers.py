"""Functions that run as plain Python. Those here are local, so that no worker imports pytest."""

import math
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import traceback
from random import random

import numpy as np
import psutil
import pytest
from numpy.random import rand

import warpbreed as wb
from warpbreed.errors import InputError

SPACE = wb.Reals(-1, 1, size=2)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def search(function, space=SPACE, population=8, **options):
    defaults = {"max_generations": 3, "seed": 1, "n_jobs": 2, "device": "cpu"}
    algorithm = wb.DE(population=population)
    return wb.minimize(
        function, space, algorithm=algorithm, evaluation="python", **defaults | options
    )


def candidates(**options):
    """Those of a run with a constant score, in order."""
    seen = []
    search(lambda x: seen.append(x) or 1.0, n_jobs=1, **options)
    return seen


def wait_until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(autouse=True)
def _no_process_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


def test_the_result_does_not_depend_on_n_jobs(device_name):
    def cost(a, kind, shift):
        return wb.Score((a - shift) ** 2 + len(kind), -a)

    space = {"a": (-1, 1), "kind": wb.Choice(["oak", "steel"])}
    options = {"args": (0.3,), "max_generations": 20, "device": device_name}
    one, three = (search(cost, space, 30, n_jobs=n_jobs, **options) for n_jobs in (1, 3))
    assert (one.x, one.fun, one.nfev) == (three.x, three.fun, three.nfev)
    assert one.x == {"a": pytest.approx(0.3, abs=0.05), "kind": "oak"}
    assert "plain Python, in this process" in repr(one)
    assert "plain Python, in 3 worker processes" in repr(three)


def test_workers_print_draw_their_own_numbers_and_share_the_cores(capfd, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def noisy(x):
        assert not sys.stdin.read()
        assert os.environ["OMP_NUM_THREADS"]
        print(os.getpid(), random(), rand(), np.random.rand())  # noqa: NPY002
        return 0.0

    result = search(noisy)
    pids, *draws = zip(*map(str.split, capfd.readouterr().out.splitlines()), strict=True)
    assert len(set(pids) - {str(os.getpid())}) == 2
    assert [len(set(column)) for column in draws] == [result.nfev] * 3


def test_a_slow_candidate_does_not_hold_up_the_others(tmp_path):
    first = candidates()[0]

    def cost(x):
        while (x == first).all() and len(list(tmp_path.iterdir())) < 7:
            time.sleep(0.01)
        (tmp_path / str(x[0])).touch()
        return 0.0

    assert search(cost, max_generations=1, timeout=30).nfev == 8


@pytest.mark.parametrize(
    ("mishap", "kind", "message"),
    [
        (lambda: os._exit(3), ChildProcessError, "exit code 3"),
        (lambda: sys.exit("bye"), ChildProcessError, "sys.exit.'bye'"),
        (lambda: time.sleep(600), TimeoutError, "timeout=1 s"),
        pytest.param(
            lambda: signal.raise_signal(signal.SIGKILL),
            ChildProcessError,
            "SIGKILL",
            marks=posix_only,
        ),
    ],
)
def test_a_crash_or_hang_within_a_chunk_is_attributed_to_its_candidate(mishap, kind, message):
    options = {"population": 400, "max_generations": 1}
    failing = candidates(**options)[333]
    with pytest.raises(kind, match=f'{message}.*on_error="worst"') as caught:
        search(lambda x: mishap() if (x == failing).all() else 1.0, timeout=1, **options)
    assert caught.value.candidate.tolist() == failing.tolist()
    assert caught.value.result.failed == 1
    assert caught.value.result.fun == 1


def test_a_tolerant_run_equals_one_that_returns_nan():
    seen = candidates(population=200, max_generations=1)
    mishaps = {
        seen[90][0]: lambda: os._exit(1),
        seen[120][0]: lambda: time.sleep(600),
        seen[121][0]: lambda: 1 / 0,
    }
    options = {"population": 200, "max_generations": 4}
    plain = search(lambda x: math.nan if x[0] in mishaps else x @ x, n_jobs=1, **options)
    result = search(
        lambda x: mishaps.get(x[0], lambda: x @ x)(), timeout=1, on_error="worst", **options
    )
    assert (result.fun, result.nfev, result.failed) == (plain.fun, plain.nfev, plain.nonfinite)
    assert result.failed >= 3


@pytest.mark.parametrize("ending", ["hang", "crash"])
def test_a_simulator_ends_with_its_worker(ending, tmp_path):
    def cost(x):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        (tmp_path / str(child.pid)).touch()
        return child.wait() if ending == "hang" else os._exit(1)

    if ending == "crash" and os.name != "posix":
        pytest.skip("needs process groups")
    with pytest.raises((TimeoutError, ChildProcessError)):
        search(cost, n_jobs=1, timeout=1)
    (pid,) = tmp_path.iterdir()
    wait_until(lambda: is_gone(int(pid.name)))


@posix_only
def test_a_crash_is_noticed_although_a_fork_lives_on():
    with pytest.raises(ChildProcessError, match="exit code 4"):
        search(lambda x: os._exit(4) if os.fork() else time.sleep(600))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_exception_keeps_its_type_and_traceback(n_jobs):
    class Diverged(Exception):
        def __init__(self, step, size):
            super().__init__(f"step {step} of {size}")
            self.step, self.lock = step, threading.Lock()

    def solver(x):
        if x[0] > 0.5:
            raise Diverged(7, 9)
        return 1.0

    with pytest.raises(Diverged) as caught:
        search(solver, n_jobs=n_jobs, population=40)
    assert (str(caught.value), caught.value.step) == ("step 7 of 9", 7)
    assert caught.value.candidate[0] > 0.5
    assert "in solver" in "".join(traceback.format_exception(caught.value))


def test_a_first_generation_of_failures_is_reported():
    with pytest.warns(UserWarning, match="first generation failed|No candidate") as notes:
        result = search(lambda x: {}["speed"], on_error="worst")
    assert "KeyError: 'speed'" in str(notes[0].message)
    assert result.failed == result.nfev == 24


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: None, "returned None"), (lambda x: (1.0,) * (1 + int(x[0] > 0)), "same number")],
)
def test_a_bad_return_value_is_an_error_even_when_tolerant(function, message):
    with pytest.raises(InputError, match=message):
        search(function, on_error="worst")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_from_the_function_keeps_what_is_finished(n_jobs):
    last = candidates()[6]

    def cost(x):
        if (x == last).all():
            raise KeyboardInterrupt
        return 1.0

    with pytest.warns(UserWarning, match="Interrupted"):
        result = search(cost, n_jobs=n_jobs)
    assert (result.stopped_by, result.fun, result.failed) == ("interrupt", 1, 0)
    assert 0 < result.nfev < 8


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_running_out_of_time_waits_for_one_result_only(n_jobs):
    first = candidates()[0]
    result = search(
        lambda x: time.sleep(0.1 if (x == first).all() else 600) or 1.0,
        n_jobs=n_jobs,
        max_time=0.01,
    )
    assert (result.stopped_by, result.nfev, result.fun) == ("max_time", 1, 1)


class Unloadable:
    def __reduce__(self):
        return int, ("only here",)


@pytest.mark.parametrize("extra", [threading.Lock(), Unloadable()], ids=["dump", "load"])
def test_a_function_that_cannot_be_sent_runs_here_unless_it_needs_isolation(extra):
    with pytest.warns(UserWarning, match="cannot be sent to a worker"):
        result = search(lambda x, extra: os.getpid(), args=(extra,))
    assert result.fun == os.getpid()
    assert "in this process" in repr(result)
    with pytest.raises(InputError, match=r"cannot be sent to a worker.*timeout"):
        search(lambda x, extra: 0.0, args=(extra,), timeout=5)


def test_numba_compiles_outside_the_time_limit():
    import numba

    cost = numba.njit(lambda x: np.sort(x * x).sum())
    result = search(cost, n_jobs=1, timeout=0.5)
    assert result.fun == search(cost.py_func, n_jobs=1).fun


def test_the_description_names_the_line_that_did_not_compile():
    with pytest.warns(UserWarning, match="cannot be compiled"):
        result = wb.minimize(
            lambda x: len(os.listdir()), SPACE, algorithm=wb.DE(), max_generations=1, n_jobs=1
        )
    assert "(not compiled: " in repr(result)


def script(folder, code):
    (folder / "study.py").write_text(textwrap.dedent(code), "utf-8")
    return {"cwd": folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@posix_only
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_a_script_needs_no_guard_and_leaves_no_process(ending, tmp_path):
    code = """
        import ctypes, os, signal, subprocess
        import warpbreed as wb

        signal.signal(signal.SIGINT, signal.default_int_handler)
        calls = []

        def cost(x):
            calls.append(x)
            if len(calls) > 1:
                subprocess.Popen(["sleep", "600"])
                print("busy")
                ctypes.PyDLL(None).sleep(600)  # holds the interpreter's lock
            return 1.0

        result = wb.minimize(cost, [(0, 1)], algorithm=wb.DE(population=8), n_jobs=2,
                             evaluation="python", max_time=600)
        print(result.stopped_by, result.nfev)
    """
    command, options = [sys.executable, "study.py"], script(tmp_path, code)
    with subprocess.Popen(command, start_new_session=True, **options) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == ["busy\n"] * 2
        family = psutil.Process(parent.pid).children(recursive=True)
        os.killpg(parent.pid, getattr(signal, ending))  # as a terminal does
        out, err = parent.communicate(timeout=60)
    wait_until(lambda: all(is_gone(member.pid) for member in family))
    assert "Traceback" not in err
    assert out == ("interrupt 2\n" if ending == "SIGINT" else "")


def test_a_script_that_runs_under_spawn_can_send_its_functions(tmp_path):
    code = """
        import multiprocessing
        import warpbreed as wb

        class Rig:
            floor = 7.0

        def cost(x, rig):
            return rig.floor

        def job():
            print(wb.minimize(cost, [(0, 1)], args=(Rig(),), algorithm=wb.DE(population=8),
                              n_jobs=1, on_error="worst", evaluation="python",
                              max_generations=1).fun)

        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=job).start()
    """
    done = subprocess.run([sys.executable, "study.py"], **script(tmp_path, code))
    assert (done.stdout, done.stderr) == ("7.0\n", "")


def test_a_module_that_searches_on_import_does_not_start_workers_recursively(tmp_path):
    code = """
        import warpbreed as wb

        def cost(x):
            return 1.0

        print(wb.minimize(cost, [(0, 1)], algorithm=wb.DE(population=8), n_jobs=2,
                          evaluation="python", max_generations=1).nfev)
    """
    done = subprocess.run([sys.executable, "-c", "import study"], **script(tmp_path, code))
    assert done.stdout == "8\n"
    assert "starts a search when it is imported" in done.stderr
