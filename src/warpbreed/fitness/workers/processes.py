"""Starts fresh interpreters, and ends them together with all that they started."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any

import psutil


def spawn(
    main: Callable[..., None], pipe: int | None = None, env: Mapping[str, str] | None = None
) -> "subprocess.Popen[bytes]":
    """Run `main()`, or `main(pipe)`, in a new interpreter with a pipe as its standard input.

    Unlike multiprocessing, this neither forks nor runs the user's script again. The process gets
    the caller's `sys.path` and a group of its own, so Ctrl-C reaches only the caller.
    """
    options: dict[str, Any]
    argument = "" if pipe is None else str(pipe)
    if sys.platform == "win32":
        import msvcrt

        options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        if pipe is not None:
            handle = msvcrt.get_osfhandle(pipe)
            os.set_handle_inheritable(handle, True)
            options["startupinfo"] = subprocess.STARTUPINFO(
                lpAttributeList={"handle_list": [handle]}
            )
            argument = f"__import__('msvcrt').open_osfhandle({handle}, {os.O_WRONLY})"
    else:
        options = {"start_new_session": True, "pass_fds": [] if pipe is None else [pipe]}
    code = (
        "import sys; sys.path[:] = sys.argv[1:]; "
        f"from {main.__module__} import {main.__name__} as main; main({argument})"
    )
    command = [sys.executable, "-c", code, *map(str, sys.path)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=env, **options)


def process_tree(pid: int) -> list[psutil.Process]:
    """Return a process and its descendants. Once it has ended, they can no longer be found."""
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def kill(pid: int, members: list[psutil.Process]) -> None:
    """Kill a process group, which holds a crash's orphans, and any `members` that left it."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.kill()


class Watchdog:
    """A process that kills the workers if their parent is killed.

    A thread in each worker could not: compiled code that hangs never lets it run.
    """

    def __init__(self) -> None:
        self._process = spawn(run_watchdog)

    def watch(self, pids: list[int]) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            os.write(self._process.stdin.fileno(), f"{' '.join(map(str, pids))}\n".encode())

    def close(self) -> None:
        with self._process:
            kill(self._process.pid, process_tree(self._process.pid))


def run_watchdog() -> None:
    pids: list[str] = []
    for line in sys.stdin:  # it ends when the parent does
        pids = line.split()
    for pid in map(int, pids):
        kill(pid, process_tree(pid))
