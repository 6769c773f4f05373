"""Writes files atomically, and checks beforehand that they can be written."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from warpbreed.errors import InputError
from warpbreed.file_kinds import FileKind

FilePath = str | os.PathLike[str]


def check_path(name: str, value: object) -> Path:
    """Return the argument `name` as a path, with `~` expanded."""
    if (
        isinstance(value, str | os.PathLike)
        and "\0" not in (text := str(os.fspath(value)))
        and text
    ):
        return Path(os.path.expanduser(text))
    raise InputError.about(name, f"must be a path to a file, but it is {value!r:.60}.")


@contextlib.contextmanager
def atomic_write(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """Write to a temporary file and rename it, so a crash or a full disk leaves the old file."""
    if path.exists() and not path.is_file():  # such as /dev/null, which must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    temp = _temp_path(path, uuid.uuid4().hex[:8])
    try:
        with temp.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(path, temp)
        temp.replace(path)
    finally:
        temp.unlink(missing_ok=True)


def write_text(path: Path, text: str, kind: FileKind) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"), kind)


def write_bytes(path: Path, content: bytes, kind: FileKind) -> None:
    """Write a file atomically. An existing file is replaced only if it is of this `kind`."""
    try:
        kind.require_replaceable(path)
        with atomic_write(path) as file:
            file.write(content)
    except OSError as error:
        raise write_error(path, error.strerror) from None


def require_writable(path: Path, kind: FileKind | None) -> None:
    """Raise if a file cannot be written, and remove the temporary files of a killed writer.

    `kind` is None for a file that is read first, and so has been checked already.
    """
    try:
        if path.is_dir():
            raise write_error(path, "it is a folder")
        if path.exists() and not os.access(path, os.W_OK):
            raise write_error(path, "it is read-only")
        if kind is not None:
            kind.require_replaceable(path)
        if path.is_file() or not path.exists():
            target = path.resolve()
            probe = _temp_path(target, "0" * 8)
            probe.write_bytes(b"\0")
            for temp in target.parent.glob(_temp_path(Path("*"), "?" * 8).name):
                if temp == _temp_path(target, temp.name.split(".")[-2]):
                    temp.unlink(missing_ok=True)
    except OSError as error:
        raise write_error(path, error.strerror) from None


def _temp_path(path: Path, tag: str) -> Path:
    return path.with_name(f".{path.name}.{tag}.part")


def write_error(path: Path, cause: str | None) -> InputError:
    return InputError(
        f"Cannot write {path} ({cause}). Name a file in a folder that exists, has room, and may be "
        "written to."
    )
