"""The places where islands can live. Each has a thread here, which waits for its errands."""

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from warpbreed.devices.selection import device_names, usable_gpus
from warpbreed.engine.islands.protocol import SearchSpec, WorkRequest
from warpbreed.engine.islands.worker import IslandWorker
from warpbreed.errors import InputError

_SHUTDOWN_SECONDS = 0.5  # seconds; after Ctrl-C, a slow function may still be running


class HostLost(Exception):
    """The host is gone, and its islands with it."""


class Disconnected(InputError):
    """No host can be reached any more."""


class HostInfo(NamedTuple):
    description: str
    is_gpu: bool

    @classmethod
    def of(cls, worker: IslandWorker) -> "HostInfo":
        return cls(worker.device.description, worker.device.name != "cpu")


# From a host: Joined, a Reply, Lost, or another exception, which keeps it from joining.
EventQueue = queue.SimpleQueue[tuple["Host", Any]]


class Host(ABC):
    def __init__(self, name: str, events: EventQueue) -> None:
        self.name, self._events, self._requests = (
            name,
            events,
            queue.SimpleQueue[WorkRequest | None](),
        )
        self.thread = threading.Thread(target=self._serve, daemon=True, name="warpbreed host")
        self.thread.start()

    def send(self, request: WorkRequest) -> None:
        self._requests.put(request)

    def stop(self) -> None:
        self._requests.put(None)

    def _serve(self) -> None:
        try:
            self._events.put((self, self._join()))
            while (request := self._requests.get()) is not None:
                self._events.put((self, self._work(request)))
        except BaseException as error:
            self._events.put((self, error))
        finally:
            self._leave()

    @abstractmethod
    def _join(self) -> HostInfo: ...

    @abstractmethod
    def _work(self, request: WorkRequest) -> Any: ...

    @abstractmethod
    def _leave(self) -> None: ...


class HostPool(ABC):
    """It is opened for one run."""

    is_fixed: bool  # no host comes or goes, and island i lives on the i-th of `initial`, in turn
    initial: list[Host]  # for each device, or for each worker at the start
    events: EventQueue

    def retry(self, host: Host) -> None:  # noqa: B027
        """It was lost, but it joins afresh if it is still there."""

    @abstractmethod
    def check(self) -> None:
        """Raise if no more mail will ever come."""

    @abstractmethod
    def close(self) -> None: ...


class _LocalHost(Host):
    def __init__(
        self, name: str, events: EventQueue, start_worker: Callable[[], IslandWorker]
    ) -> None:
        self._start_worker = start_worker
        self._worker: IslandWorker | None = None
        super().__init__(name, events)

    def _join(self) -> HostInfo:
        self._worker = self._start_worker()
        return HostInfo.of(self._worker)

    def _work(self, request: WorkRequest) -> Any:
        return self._worker and self._worker.work(request)

    def stop(self) -> None:
        if self._worker is not None:
            self._worker.is_stopped.set()
        super().stop()

    def _leave(self) -> None:
        if self._worker is not None:
            self._worker.close()


class LocalHostPool(HostPool):
    """One for each device. The islands on it take turns."""

    is_fixed = True

    def __init__(self, charter: SearchSpec) -> None:
        def host(name: Any) -> Host:
            return _LocalHost(
                name, self.events, lambda: IslandWorker(charter, name, charter.n_jobs)
            )

        names = device_names(charter.device)
        if names in (["auto"], ["cuda"]):
            names = usable_gpus() or names
        self.events = EventQueue()
        self.initial = list(map(host, names))

    def check(self) -> None:
        """They cannot be lost."""

    def close(self) -> None:
        for host in self.initial:
            host.stop()
        for host in self.initial:
            host.thread.join(_SHUTDOWN_SECONDS)
