"""Dask's workers as hosts. Dask does the transport; this module tracks which workers are alive."""

import contextlib
import pickle
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from warpbreed.devices.selection import device_names
from warpbreed.engine.islands import hosts
from warpbreed.engine.islands.hosts import EventQueue, Host, HostInfo, HostLost
from warpbreed.engine.islands.protocol import IslandConfig, WorkRequest
from warpbreed.errors import InputError
from warpbreed.fitness.workers.failures import error_headline, error_summary, unpack_error
from warpbreed.fitness.workers.pickling import pickle_function

_CONNECTING_SECONDS, _REFRESH_SECONDS = 4, 0.25
_HEARTBEAT_TIMEOUT = 15.0  # seconds until a worker counts as lost; doubled each time it returns
_VERSION_HINT = "Install the same version of warpbreed and of Python on every worker."


def _tasks() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Closures are pickled by value, so unpickling them needs no installed warpbreed."""

    def version() -> str:
        import importlib
        import platform

        try:
            warpbreed = importlib.import_module("warpbreed")
        except ImportError as error:
            return f"no warpbreed ({error})"
        python = platform.python_version().rpartition(".")[0]
        return f"warpbreed {getattr(warpbreed, '__version__', '?')} on Python {python}"

    def call(name: str, *arguments: Any) -> Any:
        from warpbreed.engine.islands import dask_tasks

        return getattr(dask_tasks, name)(*arguments)

    return version, call


@contextlib.contextmanager
def _lost_on_failure() -> Iterator[None]:
    """Our own exceptions come back as values, so any here is the cluster's."""
    try:
        yield
    except BaseException as error:
        raise HostLost(error_summary(error)) from error


class _DaskHost(Host):
    def __init__(
        self, address: str, threads: int, client: Any, payload: bytes, events: EventQueue
    ) -> None:
        self._threads, self._client, self._payload = threads, client, payload
        self._futures: list[Any] = []  # the IslandWorker and the task under way
        self._is_stopped = False
        super().__init__(address, events)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._is_stopped:
            raise HostLost
        key = f"warpbreed-{uuid.uuid4().hex}"
        self._futures.append(
            self._client.submit(function, *arguments, key=key, workers=[self.name])
        )
        return self._futures[-1]

    def _result(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with _lost_on_failure():
            result = self._submit(function, *arguments).result()
        self._futures.pop()
        return result

    def _scattered(self, data: bytes) -> Any:
        return self._client.scatter([data], [self.name], hash=False, direct=False)[0]

    def _join(self) -> HostInfo:
        version, self._call = _tasks()
        if (theirs := self._result(version)) != (ours := version()):
            raise InputError(
                f"The worker {self.name} has {theirs}, but this is {ours}. {_VERSION_HINT}"
            )
        with _lost_on_failure():
            payload = self._scattered(self._payload)
            self._worker = self._submit(self._call, "start_worker", payload, self._threads)
        info = pickle.loads(self._result(self._call, "worker_info", self._worker))
        if isinstance(info, HostInfo):
            return info
        error = unpack_error(*info)
        if isinstance(error, InputError):
            raise InputError(f"On the worker {self.name}: {error}") from error.__cause__
        raise error

    def _work(self, request: WorkRequest) -> Any:
        data: Any = pickle.dumps(request)
        if any(task.saved for task in request.tasks):  # too large for a task's own argument
            with _lost_on_failure():
                data = self._scattered(data)
        response = pickle.loads(self._result(self._call, "work", self._worker, data))
        return response._replace(failure=response.failure and unpack_error(*response.failure))

    def stop(self) -> None:
        """Releasing the futures makes Dask drop the IslandWorker, and ends the thread's wait."""
        self._is_stopped = True
        for future in self._futures[::-1]:
            future.release()
        super().stop()

    def _leave(self) -> None:
        self._futures, self._worker = [], None


class DaskHostPool(hosts.HostPool):
    """A host for each worker of a Dask cluster. A thread notices those that join and leave."""

    is_fixed = False

    def __init__(self, client: Any, config: IslandConfig) -> None:
        if len(device_names(config.device)) > 1:
            raise InputError("With Dask each worker uses its own device. Name only one, or none.")
        try:
            self._payload = pickle_function(config, with_sources=True)
        except Exception as error:
            raise InputError(
                f"The function cannot be sent to a worker ({error_headline(error)}). Open files, "
                "locks and connections inside the function, not in its globals or args."
            ) from error
        self._owns_client = isinstance(client, str)
        self._client = _connected(client) if self._owns_client else client
        self.events, self._is_closed = EventQueue(), threading.Event()
        self._workers: dict[str, _DaskHost] = {}
        self._heartbeats: dict[str, tuple[float, float]] = {}  # the last one, and when we saw it
        self._timeouts = Counter[str]()
        self._lock = threading.Lock()
        self.check()
        try:
            self._refresh()
        except OSError as error:
            raise _unreachable(self._client.scheduler.address, error) from None
        self.initial = list(self._workers.values())
        threading.Thread(target=self._watch, daemon=True, name="warpbreed cluster").start()

    def _watch(self) -> None:
        while not self._is_closed.wait(_REFRESH_SECONDS * (1 + len(self._workers) / 50)):
            with contextlib.suppress(Exception):  # `check` sees a scheduler that stays away
                self._refresh()

    def _refresh(self) -> None:
        identity = self._client.scheduler.identity
        cluster = self._client.sync(identity, n_workers=-1, callback_timeout=_CONNECTING_SECONDS)
        present = cluster["workers"]
        with self._lock:
            for address in self._workers.keys() - present.keys():
                self._lose(address)
            for address, facts in present.items() if not self._is_closed.is_set() else ():
                if self._heartbeats.get(address, (None,))[0] != facts["last_seen"]:
                    self._heartbeats[address] = facts["last_seen"], time.monotonic()
                    if address not in self._workers:
                        given = facts["nthreads"], self._client, self._payload, self.events
                        self._workers[address] = _DaskHost(address, *given)

    def _lose(self, address: str) -> None:
        (worker := self._workers.pop(address)).stop()
        self.events.put((worker, HostLost()))

    def retry(self, host: Host) -> None:
        with self._lock:
            if self._workers.get(host.name) is host:
                self._workers.pop(host.name).stop()

    def check(self) -> None:
        if self._client.status in ("closing", "closed"):
            raise hosts.Disconnected(
                "The connection to the Dask scheduler is closed. Check that the scheduler runs, "
                "and connect again. A run with a checkpoint then resumes."
            )
        with self._lock:
            for address in list(self._workers):
                silence = time.monotonic() - self._heartbeats[address][1]
                if silence > _HEARTBEAT_TIMEOUT * 2 ** self._timeouts[address]:
                    self._timeouts[address] += 1
                    self._lose(address)

    def close(self) -> None:
        with self._lock:
            self._is_closed.set()
            for worker in self._workers.values():
                worker.stop()
        if self._owns_client:
            with contextlib.suppress(OSError):
                self._client.close(timeout=2)


def _connected(address: str) -> Any:
    try:
        from distributed import Client, Security
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise InputError(
            'A scheduler needs Dask: run pip install ".[cluster]" in warpbreed\'s source folder.'
        ) from None
    try:
        # A client that fails on these takes many seconds to close.
        get_address_host_port(address)
        is_secure = address.startswith(("tls:", "wss:"))
        if is_secure and not Security().get_tls_config_for_role("client")["ca_file"]:
            raise ValueError("Dask's configuration names no certificates")
        # A first try is short. Later, the client should outlast a gap in the network.
        Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False).close()
        return Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise _unreachable(address, error) from None


def _unreachable(address: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot reach a Dask scheduler at {address} ({error_summary(error):.200}). Check the "
        "address, such as tcp://host:8786, and that `dask scheduler` runs there."
    )
