"""Keeps two live runs from writing one checkpoint or log."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from warpbreed.errors import InputError
from warpbreed.files import write_error


@contextlib.contextmanager
def locked(path: Path, kind: str) -> Iterator[None]:
    """Hold the file's lock. The system releases it with the process, so a kill leaves none."""
    from filelock import FileLock, Timeout  # here, since most runs need none

    target = path.resolve()
    if not target.parent.is_dir() or (path.exists() and not path.is_file()):
        yield  # a device needs no lock, and writing to the others fails with a better message
        return
    # A file of its own, because a checkpoint is replaced at each save.
    lock = FileLock(target.with_name(f".{target.name}.lock"), blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is still using the {kind} {path}. Let that run end, or name another file."
        ) from None
    except OSError as error:
        raise write_error(path, error.strerror) from None
    try:
        yield
    finally:
        if lock.is_locked:  # not in a fork
            with contextlib.suppress(OSError):  # on Windows, releasing removes it
                Path(lock.lock_file).unlink()
            lock.release()


class SharedLock:
    """A lock that several objects of one process hold. `writes` shows who is out of date."""

    def __init__(self) -> None:
        self.holders = self.writes = 0
        self.closing = contextlib.ExitStack()


_shared: dict[tuple[int, Path], SharedLock] = {}
# Reentrant, since the garbage collector may release one lock while another is being taken.
_shared_mutex = threading.RLock()


@contextlib.contextmanager
def shared_lock(path: Path, kind: str) -> Iterator[SharedLock]:
    """Hold a lock along with others in this process: a notebook makes a new holder first."""
    with _shared_mutex:
        lock = _shared.setdefault((os.getpid(), path.resolve()), SharedLock())
        if not lock.holders:
            lock.closing.enter_context(locked(path, kind))
        lock.holders += 1
    try:
        yield lock
    finally:
        with _shared_mutex:
            lock.holders -= 1
            if not lock.holders:
                lock.closing.close()
