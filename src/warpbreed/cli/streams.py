"""Standard output and error for a command, which a full disk does not interrupt."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any

from warpbreed.errors import InputError


class _GuardedStream(io.TextIOWrapper):
    """Keeps the first error, so that the command still writes the files that it was asked for."""

    error: OSError | None = None

    def write(self, text: str) -> int:
        try:
            return super().write(text)
        except OSError as error:
            self._fail(error)
        return len(text)

    def flush(self) -> None:
        try:
            super().flush()
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        self.error = self.error or error
        # What is still in the buffer would fail again as Python exits.
        with contextlib.suppress(OSError), open(os.devnull, "wb") as devnull:
            os.dup2(devnull.fileno(), self.fileno())
        if isinstance(error, BrokenPipeError):  # the reader closed the pipe, as `head` does
            sys.exit(1)


@contextlib.contextmanager
def guarded_stream(name: str) -> Iterator[_GuardedStream | None]:
    """Replace `sys.stdout` or `sys.stderr` by a stream whose write errors do not raise."""
    stream: Any = getattr(sys, name)
    if not isinstance(stream, io.TextIOWrapper):
        yield None
        return
    buffering = stream.line_buffering, stream.write_through
    # A result must not be lost to a column name that the output's encoding lacks.
    guarded = _GuardedStream(stream.buffer, stream.encoding, "backslashreplace", None, *buffering)
    setattr(sys, name, guarded)
    try:
        yield guarded
    finally:
        setattr(sys, name, stream)
        try:
            guarded.flush()
        finally:
            guarded.detach()


@contextlib.contextmanager
def checked_output() -> Iterator[None]:
    """End a command with an error if its standard output could not be written."""
    if sys.stdout is None:
        raise _unwritable("it is closed")
    output = None
    try:
        with guarded_stream("stdout") as output:
            yield
    except SystemExit:
        if output and output.error and not isinstance(output.error, BrokenPipeError):
            raise _unwritable(output.error.strerror) from None
        raise


def _unwritable(cause: str | None) -> InputError:
    return InputError(
        f"Cannot write to standard output ({cause}). Send it to a file on a disk that has room."
    )
