"""The child process that holds a program's individuals. cpp/runtime.cpp is its other side."""

import contextlib
import ctypes
import enum
import mmap
import os
import selectors
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.easea.parsing.ez_file import EzFile
from warpbreed.easea.parsing.sections import section_title
from warpbreed.errors import InputError, warn

SECTIONS = (
    *("", "initialiser", "crossover", "mutator", "bound checking", "optimiser", "evaluator"),
    *("display", "before", "cuda", "beginning", "before reduce", "end", "after"),
    "instead evaluation",
)
Command = enum.IntEnum(
    "Command",
    "QUIT FLAGS HOOK BREED OPTIMISE ADOPT SURVIVE FITNESS EVALUATE PACK UNPACK TABLES SAVE LOAD "
    "DIGESTS GLOBAL SHOW ROWS",
    start=0,
)
PARENTS, CHILDREN, COPIES = range(3)

_REQUEST, _REPLY, _BUFFER_OFFSET = struct.Struct("4q"), struct.Struct("2q"), 1 << 16
_SHORT_WAIT, _LONG_WAIT = 0.5, 60.0  # seconds for the program's code to return, after Ctrl-C
_CRASH_ADVICE = {
    "SIGSEGV": "Look for an index out of range, a null pointer or an endless recursion.",
    "SIGFPE": "Look for a whole number divided by 0.",
    "SIGABRT": "Look for an exception, or memory that is freed twice or written past its end.",
    "SIGKILL": "It may have run out of memory: use a smaller population.",
}


class Control(ctypes.Structure):
    """The block of memory that both processes share. cpp/common.hpp has the same layout."""

    _fields_ = (
        ("seed", ctypes.c_uint64),
        ("generation", ctypes.c_int),
        ("generations", ctypes.c_int),
        ("mutation", ctypes.c_float),
        ("crossover", ctypes.c_float),
        ("section", ctypes.c_int),
        ("is_stopped", ctypes.c_int),
        ("threads", ctypes.c_int),
        ("forces_threads", ctypes.c_int),
        ("obstacle", ctypes.c_int),
        ("written", ctypes.c_int),
        ("failure", ctypes.c_char * 256),
    )


class ProgramExited(Exception):
    """The program called exit(0), or was killed because it did not return after Ctrl-C."""


class Reply(NamedTuple):
    """The child process's answer to a command: a number, and data in the shared memory."""

    value: int
    data: NDArray[np.uint8]  # valid until the next command


class ProgramProcess:
    """A running `.ez` program. Commands go through a socket, and data through shared memory."""

    def __init__(
        self, program: EzFile, executable: bytes, argv: list[str], output: int, folder: str
    ) -> None:
        """Start the program in `folder`, if that exists here, printing to descriptor `output`."""
        self._program, self._stack = program, contextlib.ExitStack()
        self._sections = set(filter(program.has, SECTIONS))
        self._file = self._stack.enter_context(_memory_file())
        self._file.truncate(2 * _BUFFER_OFFSET)
        self.control = Control.from_buffer(mmap.mmap(self._file.fileno(), _BUFFER_OFFSET))
        self._mapped = np.empty(0, np.uint8)
        self._socket, child_end = socket.socketpair()
        self._stack.enter_context(self._socket)
        path = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "program")
        with child_end:
            channels = child_end.fileno(), self._file.fileno()
            try:
                path.write_bytes(executable)
                path.chmod(0o700)
                self._child = subprocess.Popen(
                    [Path(program.file).stem, *argv], executable=path, stdout=output,
                    pass_fds=channels, cwd=folder if os.path.isdir(folder) else None,
                    env=_environment(*channels),
                )  # fmt: skip
            except OSError as error:
                self._stack.close()
                raise InputError(
                    f"Cannot start the program in {path.parent.parent} ({error.strerror}). Set "
                    "TMPDIR to a folder that has room and may hold programs."
                ) from None

    def close(self) -> None:
        with self._stack:
            try:
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    self.control.is_stopped = True
                    self._socket.sendall(_REQUEST.pack(Command.QUIT, 0, 0, 0))
                    self._child.wait(4 * _SHORT_WAIT)  # for it to close its own files
            finally:
                self._child.kill()
                self._child.wait()

    def shared_buffer(self, size: int) -> NDArray[np.uint8]:
        """The first `size` bytes of the shared memory, which grows as needed."""
        if size > len(self._mapped):
            capacity = os.fstat(self._file.fileno()).st_size - _BUFFER_OFFSET
            if capacity < size:
                self._file.truncate(_BUFFER_OFFSET + (capacity := size + size // 4))
            mapped = mmap.mmap(self._file.fileno(), capacity, offset=_BUFFER_OFFSET)
            self._mapped = np.frombuffer(mapped, np.uint8)
        return self._mapped[:size]

    def call(self, command: Command, first: int = 0, second: int = 0, *data: NDArray[Any]) -> Reply:
        buffer, pos = self.shared_buffer(sum(each.nbytes for each in data)), 0
        for each in data:
            raw = np.ascontiguousarray(each).reshape(-1).view(np.uint8)
            buffer[pos : (pos := pos + len(raw))] = raw
        sys.stdout.flush()  # both write there
        try:
            self._socket.sendall(_REQUEST.pack(command, first, second, pos))
            reply = self._socket.recv(_REPLY.size, socket.MSG_WAITALL)
        except OSError:
            reply = b""
        except KeyboardInterrupt:
            self._cancel()
            raise
        if not reply:
            raise self._exit_error()
        value, size = _REPLY.unpack(reply)
        return Reply(value, self.shared_buffer(size))

    def hook(self, section: str, is_silent: bool = False) -> None:
        if section in self._sections:
            self.call(Command.HOOK, SECTIONS.index(section), is_silent)

    def fitness(self, group: int) -> NDArray[np.float64]:
        return self.call(Command.FITNESS, group).data.view(np.float32).astype(np.float64)

    def _cancel(self) -> None:
        """Cancel the running command. The parents stay intact."""
        self.control.is_stopped = True
        has_returned = self._answers_within(_SHORT_WAIT)
        with contextlib.suppress(KeyboardInterrupt):
            if not has_returned:
                warn("Waiting for the program's code to return. Ctrl-C again ends it at once.")
                has_returned = self._answers_within(_LONG_WAIT)
        if has_returned:
            with contextlib.suppress(OSError):
                self._socket.recv(_REPLY.size, socket.MSG_WAITALL)
            self.control.is_stopped = False
        else:
            self._child.kill()

    def _answers_within(self, seconds: float) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            return bool(selector.select(seconds))

    def _exit_error(self) -> Exception:
        code, control, program = self._child.wait(), self.control, self._program
        if code == 0 or control.is_stopped:
            return ProgramExited()
        name = SECTIONS[control.section]
        name = program.evaluator if name == "evaluator" else name
        where = f"{program.file}: the program"
        if name in program.sections:
            where = f"{program.section(name).location()}: the section {section_title(name)}"
        if control.failure:
            return InputError(f"{where} failed. {control.failure.decode()}")
        if code > 0:
            return InputError(f"{where} called exit({code}). See what it printed.")
        advice = _CRASH_ADVICE.get(signal.Signals(-code).name, _CRASH_ADVICE["SIGSEGV"])
        return InputError(
            f"{where} crashed in generation {control.generation:,} ({signal.strsignal(-code)}). "
            f"{advice} CXXFLAGS='-g -fsanitize=address' finds the line."
        )


def _environment(channel: int, file: int) -> dict[str, str]:
    """Lazy binding and restartable sequences would write to memory that cpp/guard.hpp protects."""
    tunables = filter(None, [os.environ.get("GLIBC_TUNABLES"), "glibc.pthread.rseq=0"])
    guard = {"LD_BIND_NOW": "1", "GLIBC_TUNABLES": ":".join(tunables)}
    return os.environ | guard | {"WARPBREED_CHANNELS": f"{channel} {file}"}


def _memory_file() -> Any:
    if hasattr(os, "memfd_create"):  # macOS and conda's Python lack it
        return open(os.memfd_create("warpbreed"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)
