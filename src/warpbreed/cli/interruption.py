"""SIGTERM ends a command as Ctrl-C does, so that the best so far is printed and saved."""

import math
import signal
import sys
import time
from typing import Self

_DUPLICATE_SECONDS = 0.1  # `timeout` sends its signal twice, to the process and then to its group


class SignalHandler:
    """Turns SIGTERM into KeyboardInterrupt, and ignores a signal that comes twice at once.

    `name` is the signal that came, for messages.
    """

    name = "Ctrl-C"

    def __enter__(self) -> Self:
        self._previous, self.name = signal.signal(signal.SIGTERM, self._catch), "Ctrl-C"
        self._on_ctrl_c, self._pressed = signal.getsignal(signal.SIGINT), -math.inf
        if self._on_ctrl_c is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._catch_ctrl_c)
        return self

    def __exit__(self, *error: object) -> None:
        signal.signal(signal.SIGTERM, self._previous)
        if self._on_ctrl_c is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._on_ctrl_c)
        if self.name == "SIGTERM":
            sys.exit(128 + signal.SIGTERM)

    def _catch_ctrl_c(self, number: int, frame: object) -> None:
        before, self._pressed = self._pressed, time.monotonic()
        if self._pressed - before > _DUPLICATE_SECONDS:
            raise KeyboardInterrupt

    def _catch(self, number: int, frame: object) -> None:
        if self.name != "SIGTERM":  # schedulers send it again, which must not cost the result
            self.name = "SIGTERM"
            raise KeyboardInterrupt


signal_handler = SignalHandler()
