"""Holds Ctrl-C and SIGTERM back for a moment, so that a generation can end and be saved."""

import _thread
import signal
import threading
from typing import Any, Self

# Seconds of grace. A job scheduler waits ten or more between SIGTERM and SIGKILL.
GRACE = {signal.SIGINT: 0.25, signal.SIGTERM: 5.0}


class HeldSignals:
    """A context in which SIGINT and SIGTERM are deferred, and noted in `pending`.

    A signal takes its usual course on exit, when its grace is over, or if it comes twice.
    """

    def __init__(self) -> None:
        self.pending: signal.Signals | None = None
        self._handlers: dict[signal.Signals, Any] = {}
        self._timer: threading.Timer | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in GRACE:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._catch)
        return self

    def __exit__(self, *error: object) -> None:
        self._release()

    def cancel_timer(self) -> None:
        """Extend the grace period, since the generation has ended and is being saved."""
        if self._timer is not None:
            self._timer.cancel()
            self._timer.join()

    def _catch(self, number: int, frame: object) -> None:
        is_first, self.pending = self.pending is None, signal.Signals(number)
        if is_first:
            self._timer = threading.Timer(GRACE[self.pending], _send_again, [self.pending])
            self._timer.start()
        else:
            self._release()

    def _release(self) -> None:
        self.cancel_timer()
        handlers, self._handlers = self._handlers, {}
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if handlers and self.pending is not None:
            signal.raise_signal(self.pending)


def _send_again(number: signal.Signals) -> None:
    if hasattr(signal, "pthread_kill"):  # which also ends a wait
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        _thread.interrupt_main(number)
