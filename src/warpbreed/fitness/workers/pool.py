"""Shares rows among worker processes, and replaces those that crash or hang."""

import contextlib
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any

from numpy.typing import NDArray

from warpbreed.devices.selection import thread_count
from warpbreed.fitness.binding import Call
from warpbreed.fitness.random_streams import GENERATION
from warpbreed.fitness.workers import worker as protocol
from warpbreed.fitness.workers.failures import (
    CRASHED,
    CURE,
    Failure,
    Outcome,
    headline,
    timed_out,
    unpack,
)
from warpbreed.fitness.workers.pickling import pickled
from warpbreed.fitness.workers.processes import Guard, family, kill, spawn
from warpbreed.spaces.domain import Domain

_TICK = 0.02  # seconds between looks at the clock
_CHUNK_SECONDS = 0.005
_GRACE_SECONDS = 1.0  # for an idle worker to run its exit handlers
_THREAD_LIMITS = [
    *(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
]


class CannotSend(Exception):
    """The function cannot be pickled, or a worker cannot load it."""


class _Worker:
    """A process, and a thread that passes on what it writes: Windows cannot select on pipes."""

    def __init__(self, job: bytes, env: dict[str, str], mail: "_Mail") -> None:
        replies, their_end = os.pipe()
        try:
            self.process = spawn(protocol.serve, their_end, env)
        except OSError:
            os.close(replies)
            raise
        finally:
            os.close(their_end)
        self.is_ready, self._unread = False, bytearray()
        self.chunk: deque[int] = deque()  # the first is being evaluated
        self.sent, self.answered = 0.0, 0
        self.began = 0.0  # of the current evaluation, moved on by any time spent compiling
        self.paused = math.inf  # when the compiling started, while it lasts
        threading.Thread(target=self._listen, args=(job, replies, mail), daemon=True).start()

    def _listen(self, job: bytes, replies: int, mail: "_Mail") -> None:
        self.send((sys.argv, job))  # here, so that workers load side by side
        with open(replies, "rb", buffering=0) as pipe:
            while data := pipe.read(1 << 16):
                mail.put((self, data))
        mail.put((self, b""))

    def send(self, order: Any) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError, ValueError):  # if it has died, the mail will say so
            pickle.dump(order, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()

    def replies(self, data: bytes) -> Iterator[tuple[int, Any]]:
        unread, header = self._unread, protocol.LENGTH
        unread += data
        while len(unread) >= header.size:
            end = header.size + header.unpack_from(unread)[0]
            if len(unread) < end:
                return
            yield pickle.loads(unread[header.size : end])
            del unread[:end]

    def hang_up(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.close()


_Mail = queue.SimpleQueue[tuple[_Worker, bytes]]


class Pool:
    def __init__(self, call: Call, domain: Domain, timeout: float | None) -> None:
        if protocol.is_loading:  # or workers would start workers without end
            raise RuntimeError("its module starts a search when it is imported")
        try:
            job = pickled((call, domain))
        except Exception as error:
            raise CannotSend(headline(error)) from error
        self._job, self._timeout = job, timeout or math.inf
        self._workers: list[_Worker] = []
        self._guard: Guard | None = None
        self._mail, self._waiting = _Mail(), deque[int]()
        self.size, self._chunk_size = 0, 1

    def grow(self, size: int) -> None:
        """Wait until this many workers have loaded the function."""
        self.size = size
        self._fill()
        while not all(worker.is_ready for worker in self._workers):
            list(self._collect())

    def run(
        self, rows: NDArray[Any], indices: Sequence[int], goes_on: Callable[[], bool]
    ) -> Iterator[tuple[int, Outcome]]:
        """Yield outcomes as they come. After a run that is cut short, close the pool."""
        self._waiting = waiting = deque(indices)
        share = -(-len(indices) // self.size)
        while (waiting or any(worker.chunk for worker in self._workers)) and goes_on():
            if waiting:
                self._fill()
            for worker in self._workers:
                if waiting and worker.is_ready and not worker.chunk:
                    count = min(self._chunk_size, share, len(waiting))
                    chunk = [waiting.popleft() for _ in range(count)]
                    worker.chunk, worker.answered = deque(chunk), 0
                    worker.send((GENERATION.get(), chunk, rows[chunk]))
                    worker.sent = worker.began = perf_counter()
            yield from self._collect()

    def close(self) -> None:
        try:
            self._stop([worker for worker in self._workers if worker.chunk or not worker.is_ready])
            self._stop(list(self._workers), _GRACE_SECONDS)
        finally:
            if self._guard:
                self._guard.close()
            self._guard = None

    def _fill(self) -> None:
        while len(self._workers) < self.size:
            threads = dict.fromkeys(_THREAD_LIMITS, str(max(1, thread_count() // self.size)))
            try:
                self._guard = self._guard or Guard()
                self._workers.append(_Worker(self._job, threads | dict(os.environ), self._mail))
            except OSError as error:
                raise CannotSend(f"a worker could not be started: {error}") from error
            self._guard.watch([worker.process.pid for worker in self._workers])

    def _stop(self, workers: list[_Worker], grace: float = 0.0) -> None:
        families = [family(w.process.pid) if w.process.poll() is None else [] for w in workers]
        end = perf_counter() + grace
        try:
            for worker in workers if grace else ():
                worker.hang_up()
            for worker in workers:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    worker.process.wait(max(0.0, end - perf_counter()))
        finally:
            for worker, members in zip(workers, families, strict=True):
                kill(worker.process.pid, members)
                worker.process.wait()
                worker.hang_up()
                self._workers.remove(worker)
        if self._guard:
            self._guard.watch([worker.process.pid for worker in self._workers])

    def _collect(self) -> Iterator[tuple[int, Outcome]]:
        # Read before the mail, so that no worker is blamed for a pause of ours.
        now, letters = perf_counter(), []
        with contextlib.suppress(queue.Empty):
            letters.append(self._mail.get(timeout=_TICK))
            letters += [self._mail.get() for _ in range(self._mail.qsize())]
        for worker, data in letters:
            if worker in self._workers:
                yield from self._read(worker, data) if data else self._bury(worker)
        for worker in list(self._workers):
            if worker.chunk and min(now, worker.paused) - worker.began > self._timeout:
                self._stop([worker])
                yield self._blame(worker, timed_out(self._timeout))
            elif not letters and worker.process.poll() is not None:
                kill(worker.process.pid, [])  # its forks would keep the pipe open

    def _read(self, worker: _Worker, data: bytes) -> Iterator[tuple[int, Outcome]]:
        now, was_busy = perf_counter(), bool(worker.chunk)
        for kind, content in worker.replies(data):
            if kind in (protocol.SCORED, protocol.FAILED):
                worker.began, worker.answered = now, worker.answered + 1
                if kind == protocol.FAILED:
                    content = Failure(content[0], unpack(*content[1]))
                yield worker.chunk.popleft(), content
            elif kind == protocol.RETURNED:
                self._take_back(worker)
            elif kind == protocol.COMPILING:
                worker.paused = now
            elif kind == protocol.COMPILED:
                worker.began, worker.paused = worker.began + max(0, now - worker.paused), math.inf
            elif kind == protocol.READY:
                worker.is_ready = True
            else:
                raise CannotSend(content)
        if was_busy and not worker.chunk:
            # Grow by steps: a few quick candidates do not prove that the others are.
            fitting = int(worker.answered * _CHUNK_SECONDS / max(now - worker.sent, 1e-6))
            self._chunk_size = max(1, min(fitting, max(self._chunk_size, 2 * worker.answered)))

    def _bury(self, worker: _Worker) -> Iterator[tuple[int, Outcome]]:
        self._stop([worker], _GRACE_SECONDS)
        code = worker.process.returncode
        name = {-number: number.name for number in signal.Signals}.get(code)
        ending = f"was killed by {name}" if name else f"ended with exit code {code}"
        if not worker.is_ready:
            raise CannotSend(f"the worker {ending} as it started")
        if worker.chunk:
            error = ChildProcessError(f"The function crashed: its process {ending}. {CURE}")
            yield self._blame(worker, Failure(CRASHED, error))

    def _blame(self, worker: _Worker, failure: Failure) -> tuple[int, Outcome]:
        culprit = worker.chunk.popleft()
        self._take_back(worker)
        self._chunk_size = 1
        return culprit, failure

    def _take_back(self, worker: _Worker) -> None:
        self._waiting.extendleft(reversed(worker.chunk))
        worker.chunk.clear()
