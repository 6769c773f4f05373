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
from warpbreed.fitness.binding import BoundFunction
from warpbreed.fitness.random_streams import GENERATION
from warpbreed.fitness.workers import failures
from warpbreed.fitness.workers import worker as protocol
from warpbreed.fitness.workers.failures import Failure, Outcome
from warpbreed.fitness.workers.pickling import pickle_function
from warpbreed.fitness.workers.processes import Watchdog, kill, process_tree, spawn
from warpbreed.spaces.domain import Domain

_POLL_SECONDS = 0.02
_CHUNK_SECONDS = 0.005
_GRACE_SECONDS = 1.0  # for an idle worker to run its exit handlers
_THREAD_LIMITS = [
    *(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
]


class CannotSend(Exception):
    """The function cannot be pickled, or a worker cannot load it."""


class _WorkerProcess:
    """A process, and a thread that queues its replies, because Windows cannot select on pipes."""

    def __init__(self, job: bytes, env: dict[str, str], inbox: "_ReplyQueue") -> None:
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
        self.sent_at, self.answered = 0.0, 0
        self.started_at = 0.0  # of the current evaluation, moved on by any time spent compiling
        self.paused_at = math.inf  # when the compiling started, while it lasts
        threading.Thread(target=self._listen, args=(job, replies, inbox), daemon=True).start()

    def _listen(self, job: bytes, replies: int, inbox: "_ReplyQueue") -> None:
        self.send((sys.argv, job))  # here, so that workers load side by side
        with open(replies, "rb", buffering=0) as pipe:
            while data := pipe.read(1 << 16):
                inbox.put((self, data))
        inbox.put((self, b""))

    def send(self, request: Any) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError, ValueError):  # its pipe will report a death
            pickle.dump(request, self.process.stdin, pickle.HIGHEST_PROTOCOL)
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

    def close_input(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.close()


_ReplyQueue = queue.SimpleQueue[tuple[_WorkerProcess, bytes]]


class WorkerPool:
    """Worker processes that evaluate one function, each taking a chunk of rows when it is free."""

    def __init__(self, call: BoundFunction, domain: Domain, timeout: float | None) -> None:
        if protocol.is_loading:  # or workers would start workers without end
            raise RuntimeError("its module starts a search when it is imported")
        try:
            job = pickle_function((call, domain))
        except Exception as error:
            raise CannotSend(failures.error_headline(error)) from error
        self._job, self._timeout = job, timeout or math.inf
        self._workers: list[_WorkerProcess] = []
        self._watchdog: Watchdog | None = None
        self._replies, self._waiting = _ReplyQueue(), deque[int]()
        self.size, self._chunk_size = 0, 1

    def grow(self, size: int) -> None:
        """Wait until this many workers have loaded the function."""
        self.size = size
        self._spawn_missing()
        while not all(worker.is_ready for worker in self._workers):
            list(self._collect())

    def run(
        self, rows: NDArray[Any], indices: Sequence[int], should_continue: Callable[[], bool]
    ) -> Iterator[tuple[int, Outcome]]:
        """Yield outcomes as they come. After a run that is cut short, close the pool."""
        self._waiting = waiting = deque(indices)
        even_split = -(-len(indices) // self.size)
        while (waiting or any(worker.chunk for worker in self._workers)) and should_continue():
            if waiting:
                self._spawn_missing()
            for worker in self._workers:
                if waiting and worker.is_ready and not worker.chunk:
                    count = min(self._chunk_size, even_split, len(waiting))
                    chunk = [waiting.popleft() for _ in range(count)]
                    worker.chunk, worker.answered = deque(chunk), 0
                    worker.send((GENERATION.get(), chunk, rows[chunk]))
                    worker.sent_at = worker.started_at = perf_counter()
            yield from self._collect()

    def close(self) -> None:
        try:
            self._stop([worker for worker in self._workers if worker.chunk or not worker.is_ready])
            self._stop(list(self._workers), _GRACE_SECONDS)
        finally:
            if self._watchdog:
                self._watchdog.close()
            self._watchdog = None

    def _spawn_missing(self) -> None:
        while len(self._workers) < self.size:
            threads = dict.fromkeys(_THREAD_LIMITS, str(max(1, thread_count() // self.size)))
            try:
                self._watchdog = self._watchdog or Watchdog()
                env = threads | dict(os.environ)
                self._workers.append(_WorkerProcess(self._job, env, self._replies))
            except OSError as error:
                raise CannotSend(f"a worker could not be started: {error}") from error
            self._watchdog.watch([worker.process.pid for worker in self._workers])

    def _stop(self, workers: list[_WorkerProcess], grace: float = 0.0) -> None:
        trees = [process_tree(w.process.pid) if w.process.poll() is None else [] for w in workers]
        end = perf_counter() + grace
        try:
            for worker in workers if grace else ():
                worker.close_input()
            for worker in workers:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    worker.process.wait(max(0.0, end - perf_counter()))
        finally:
            for worker, members in zip(workers, trees, strict=True):
                kill(worker.process.pid, members)
                worker.process.wait()
                worker.close_input()
                self._workers.remove(worker)
        if self._watchdog:
            self._watchdog.watch([worker.process.pid for worker in self._workers])

    def _collect(self) -> Iterator[tuple[int, Outcome]]:
        # Take the time before reading replies, so that a pause in this process times out no worker.
        now, messages = perf_counter(), []
        with contextlib.suppress(queue.Empty):
            messages.append(self._replies.get(timeout=_POLL_SECONDS))
            messages += [self._replies.get() for _ in range(self._replies.qsize())]
        for worker, data in messages:
            if worker in self._workers:
                yield from self._read(worker, data) if data else self._handle_exit(worker)
        for worker in list(self._workers):
            if worker.chunk and min(now, worker.paused_at) - worker.started_at > self._timeout:
                self._stop([worker])
                yield self._fail_current(worker, failures.timed_out(self._timeout))
            elif not messages and worker.process.poll() is not None:
                kill(worker.process.pid, [])  # its forks would keep the pipe open

    def _read(self, worker: _WorkerProcess, data: bytes) -> Iterator[tuple[int, Outcome]]:
        now, was_busy = perf_counter(), bool(worker.chunk)
        for kind, content in worker.replies(data):
            if kind in (protocol.SCORED, protocol.FAILED):
                worker.started_at, worker.answered = now, worker.answered + 1
                if kind == protocol.FAILED:
                    status, packed, cause = content
                    content = Failure(status, failures.unpack_error(*packed), cause)
                yield worker.chunk.popleft(), content
            elif kind == protocol.CHUNK_CUT_SHORT:
                self._requeue(worker)
            elif kind == protocol.COMPILING:
                worker.paused_at = now
            elif kind == protocol.COMPILED:
                worker.started_at += max(0, now - worker.paused_at)
                worker.paused_at = math.inf
            elif kind == protocol.READY:
                worker.is_ready = True
            else:
                raise CannotSend(content)
        if was_busy and not worker.chunk:
            # Grow by steps: a few quick candidates do not prove that the others are.
            fitting = int(worker.answered * _CHUNK_SECONDS / max(now - worker.sent_at, 1e-6))
            self._chunk_size = max(1, min(fitting, max(self._chunk_size, 2 * worker.answered)))

    def _handle_exit(self, worker: _WorkerProcess) -> Iterator[tuple[int, Outcome]]:
        self._stop([worker], _GRACE_SECONDS)
        code = worker.process.returncode
        name = {-number: number.name for number in signal.Signals}.get(code)
        cause = f"was killed by {name}" if name else f"ended with exit code {code}"
        if not worker.is_ready:
            raise CannotSend(f"the worker {cause} as it started")
        if worker.chunk:
            failure = failures.crashed(f"The function crashed: its process {cause}.")
            yield self._fail_current(worker, failure)

    def _fail_current(self, worker: _WorkerProcess, failure: Failure) -> tuple[int, Outcome]:
        failed_index = worker.chunk.popleft()
        self._requeue(worker)
        self._chunk_size = 1
        return failed_index, failure

    def _requeue(self, worker: _WorkerProcess) -> None:
        self._waiting.extendleft(reversed(worker.chunk))
        worker.chunk.clear()
