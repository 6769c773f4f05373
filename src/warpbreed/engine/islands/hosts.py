"""The places where islands can live. Each has a thread here, which waits for its errands."""

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from warpbreed.devices.selection import device_names, usable_gpus
from warpbreed.engine.islands.protocol import Charter, Errand
from warpbreed.engine.islands.worker import Settlement
from warpbreed.errors import InputError

_LONGEST_GOODBYE = 0.5  # seconds; after Ctrl-C, a slow function may still be running


class Lost(Exception):
    """The host is gone, and its islands with it."""


class Disconnected(InputError):
    """No host can be reached any more."""


class Joined(NamedTuple):
    description: str
    is_gpu: bool

    @classmethod
    def of(cls, settlement: Settlement) -> "Joined":
        return cls(settlement.device.description, settlement.device.name != "cpu")


# From a host: Joined, a Reply, Lost, or another exception, which keeps it from joining.
Mail = queue.SimpleQueue[tuple["Host", Any]]


class Host(ABC):
    def __init__(self, name: str, mail: Mail) -> None:
        self.name, self._mail, self._errands = name, mail, queue.SimpleQueue[Errand | None]()
        self.thread = threading.Thread(target=self._serve, daemon=True, name="warpbreed host")
        self.thread.start()

    def send(self, errand: Errand) -> None:
        self._errands.put(errand)

    def dismiss(self) -> None:
        self._errands.put(None)

    def _serve(self) -> None:
        try:
            self._mail.put((self, self._join()))
            while (errand := self._errands.get()) is not None:
                self._mail.put((self, self._work(errand)))
        except BaseException as error:
            self._mail.put((self, error))
        finally:
            self._leave()

    @abstractmethod
    def _join(self) -> Joined: ...

    @abstractmethod
    def _work(self, errand: Errand) -> Any: ...

    @abstractmethod
    def _leave(self) -> None: ...


class Hosts(ABC):
    """It is opened for one run."""

    is_fixed: bool  # no host comes or goes, and island i lives on the i-th of `wanted`, in turn
    wanted: list[Host]  # for each device, or for each worker at the start
    mail: Mail

    def retry(self, host: Host) -> None:  # noqa: B027
        """It was lost, but it joins afresh if it is still there."""

    @abstractmethod
    def check(self) -> None:
        """Raise if no more mail will ever come."""

    @abstractmethod
    def close(self) -> None: ...


class _LocalHost(Host):
    def __init__(self, name: str, mail: Mail, settle: Callable[[], Settlement]) -> None:
        self._settle = settle
        self._settlement: Settlement | None = None
        super().__init__(name, mail)

    def _join(self) -> Joined:
        self._settlement = self._settle()
        return Joined.of(self._settlement)

    def _work(self, errand: Errand) -> Any:
        return self._settlement and self._settlement.work(errand)

    def dismiss(self) -> None:
        if self._settlement is not None:
            self._settlement.is_stopped.set()
        super().dismiss()

    def _leave(self) -> None:
        if self._settlement is not None:
            self._settlement.close()


class LocalHosts(Hosts):
    """One for each device. The islands on it take turns."""

    is_fixed = True

    def __init__(self, charter: Charter) -> None:
        def host(name: Any) -> Host:
            return _LocalHost(name, self.mail, lambda: Settlement(charter, name, charter.n_jobs))

        names = device_names(charter.device)
        if names in (["auto"], ["cuda"]):
            names = usable_gpus() or names
        self.mail = Mail()
        self.wanted = list(map(host, names))

    def check(self) -> None:
        """They cannot be lost."""

    def close(self) -> None:
        for host in self.wanted:
            host.dismiss()
        for host in self.wanted:
            host.thread.join(_LONGEST_GOODBYE)
