"""Dask's workers as hosts. Dask does all the transport; this only watches who is there."""

import contextlib
import pickle
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from warpbreed.devices.selection import device_names
from warpbreed.engine.islands.hosts import Disconnected, Host, Hosts, Joined, Lost, Mail
from warpbreed.engine.islands.protocol import Charter, Errand
from warpbreed.errors import InputError
from warpbreed.fitness.workers.failures import headline, summary, unpack
from warpbreed.fitness.workers.pickling import pickled

_CONNECTING_SECONDS, _LOOKING_SECONDS = 4, 0.25
_SILENCE = 15.0  # seconds without a heartbeat, after which a worker counts as lost; then twice that
_CURE = "Install the same version of warpbreed and of Python on every worker."


def _tasks() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """These are pickled whole, so neither the scheduler nor a wrong worker needs to import us."""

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
        raise Lost(summary(error)) from error


class _Worker(Host):
    def __init__(self, address: str, threads: int, client: Any, parcel: bytes, mail: Mail) -> None:
        self._threads, self._client, self._parcel = threads, client, parcel
        self._futures: list[Any] = []  # the settlement and the task under way
        self._is_dismissed = False
        super().__init__(address, mail)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._is_dismissed:
            raise Lost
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

    def _join(self) -> Joined:
        version, self._call = _tasks()
        if (theirs := self._result(version)) != (ours := version()):
            raise InputError(f"The worker {self.name} has {theirs}, but this is {ours}. {_CURE}")
        with _lost_on_failure():
            parcel = self._scattered(self._parcel)
            self._settled = self._submit(self._call, "settle", parcel, self._threads)
        if isinstance(
            joined := pickle.loads(self._result(self._call, "greet", self._settled)), Joined
        ):
            return joined
        refusal = unpack(*joined)
        if isinstance(refusal, InputError):
            refusal.args = (f"On the worker {self.name}: {refusal}",)
        raise refusal

    def _work(self, errand: Errand) -> Any:
        data: Any = pickle.dumps(errand)
        if any(order.saved for order in errand.orders):  # too large for a task's own argument
            with _lost_on_failure():
                data = self._scattered(data)
        reply = pickle.loads(self._result(self._call, "work", self._settled, data))
        return reply._replace(failure=reply.failure and unpack(*reply.failure))

    def dismiss(self) -> None:
        """Dask forgets the settlement, and the thread's wait ends."""
        self._is_dismissed = True
        for future in self._futures[::-1]:
            future.release()
        super().dismiss()

    def _leave(self) -> None:
        self._futures, self._settled = [], None


class Cluster(Hosts):
    is_fixed = False

    def __init__(self, client: Any, charter: Charter) -> None:
        if len(device_names(charter.device)) > 1:
            raise InputError("With Dask each worker uses its own device. Name only one, or none.")
        try:
            self._parcel = pickled(charter, with_sources=True)
        except Exception as error:
            raise InputError(
                f"The function cannot be sent to a worker ({headline(error)}). Open files, locks "
                "and connections inside the function, not in its globals or args."
            ) from error
        self._is_ours = isinstance(client, str)
        self._client = _connected(client) if self._is_ours else client
        self.mail, self._is_closed = Mail(), threading.Event()
        self._workers: dict[str, _Worker] = {}
        self._heard: dict[str, tuple[float, float]] = {}  # its last heartbeat, and when we saw that
        self._silences = Counter[str]()
        self._lock = threading.Lock()
        self.check()
        try:
            self._look()
        except OSError as error:
            raise _unreachable(self._client.scheduler.address, error) from None
        self.wanted = list(self._workers.values())
        threading.Thread(target=self._watch, daemon=True, name="warpbreed cluster").start()

    def _watch(self) -> None:
        while not self._is_closed.wait(_LOOKING_SECONDS * (1 + len(self._workers) / 50)):
            with contextlib.suppress(Exception):  # `check` sees a scheduler that stays away
                self._look()

    def _look(self) -> None:
        asking = self._client.scheduler.identity
        present = self._client.sync(asking, n_workers=-1, callback_timeout=_CONNECTING_SECONDS)[
            "workers"
        ]
        with self._lock:
            for address in self._workers.keys() - present.keys():
                self._lose(address)
            for address, facts in present.items() if not self._is_closed.is_set() else ():
                if self._heard.get(address, (None,))[0] != facts["last_seen"]:
                    self._heard[address] = facts["last_seen"], time.monotonic()
                    if address not in self._workers:
                        given = facts["nthreads"], self._client, self._parcel, self.mail
                        self._workers[address] = _Worker(address, *given)

    def _lose(self, address: str) -> None:
        (worker := self._workers.pop(address)).dismiss()
        self.mail.put((worker, Lost()))

    def retry(self, host: Host) -> None:
        with self._lock:
            if self._workers.get(host.name) is host:
                self._workers.pop(host.name).dismiss()

    def check(self) -> None:
        if self._client.status in ("closing", "closed"):
            raise Disconnected(
                "The connection to the Dask scheduler is closed. Check that the scheduler runs, "
                "and connect again. A run with a checkpoint then resumes."
            )
        with self._lock:
            for address in list(self._workers):
                if (
                    time.monotonic() - self._heard[address][1]
                    > _SILENCE * 2 ** self._silences[address]
                ):
                    self._silences[address] += 1
                    self._lose(address)

    def close(self) -> None:
        with self._lock:
            self._is_closed.set()
            for worker in self._workers.values():
                worker.dismiss()
        if self._is_ours:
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
        if (
            address.startswith(("tls:", "wss:"))
            and not Security().get_tls_config_for_role("client")["ca_file"]
        ):
            raise ValueError("Dask's configuration names no certificates")
        # A first try is short. Later, the client should outlast a gap in the network.
        Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False).close()
        return Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise _unreachable(address, error) from None


def _unreachable(address: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot reach a Dask scheduler at {address} ({summary(error):.200}). Check the address, "
        "such as tcp://host:8786, and that `dask scheduler` runs there."
    )
