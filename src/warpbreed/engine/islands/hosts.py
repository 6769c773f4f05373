"""Hosts, on which islands run: what all have in common, and the devices of this process."""

import queue
import threading
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from warpbreed.devices.selection import device_names, usable_gpus
from warpbreed.engine.islands.protocol import IslandConfig, WorkRequest
from warpbreed.engine.islands.worker import IslandWorker
from warpbreed.errors import InputError

_SHUTDOWN_SECONDS = 0.5  # after Ctrl-C, a slow function may still be running


class HostLost(Exception):
    """The host is gone, and its islands with it."""


class Disconnected(InputError):
    """No host can be reached any more."""


class HostInfo(NamedTuple):
    """What a host reports of its device when it joins."""

    description: str
    is_gpu: bool

    @classmethod
    def of(cls, worker: IslandWorker) -> "HostInfo":
        return cls(worker.device.description, worker.device.name != "cpu")


# An event is a HostInfo, a WorkResponse, HostLost, or an exception that kept the host from joining.
EventQueue = queue.SimpleQueue[tuple["Host", Any]]


class Host(ABC):
    """A device or a Dask worker, served by a thread that turns requests into events."""

    def __init__(self, name: str, events: EventQueue) -> None:
        self.name, self._events = name, events
        self._requests = queue.SimpleQueue[WorkRequest | None]()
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
    """The hosts of one run, and the queue on which all their events arrive."""

    is_fixed: bool  # no host comes or goes, and island i lives on the i-th of `initial`, in turn
    initial: list[Host]  # for each device, or for each worker at the start
    events: EventQueue

    def retry(self, host: Host) -> None:  # noqa: B027
        """Let a lost host join again, if it is still there."""

    @abstractmethod
    def check(self) -> None:
        """Raise if no more events will ever come."""

    @abstractmethod
    def close(self) -> None: ...


class _LocalHost(Host):
    def __init__(self, name: str, events: EventQueue, config: IslandConfig) -> None:
        self._config = config
        self._worker: IslandWorker | None = None
        super().__init__(name, events)

    def _join(self) -> HostInfo:
        self._worker = IslandWorker(self._config, self.name, self._config.n_jobs)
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
    """A host for each device of this process."""

    is_fixed = True

    def __init__(self, config: IslandConfig) -> None:
        names = device_names(config.device)
        if names in (["auto"], ["cuda"]):
            names = usable_gpus() or names
        self.events = EventQueue()
        self.initial = [_LocalHost(name, self.events, config) for name in names]

    def check(self) -> None:
        """Local hosts cannot be lost."""

    def close(self) -> None:
        for host in self.initial:
            host.stop()
        for host in self.initial:
            host.thread.join(_SHUTDOWN_SECONDS)
