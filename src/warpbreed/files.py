"""Writes files whole or not at all, and finds out beforehand whether that will work."""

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


def checked_path(name: str, value: object) -> Path:
    if (
        isinstance(value, str | os.PathLike)
        and "\0" not in (text := str(os.fspath(value)))
        and text
    ):
        return Path(os.path.expanduser(text))
    raise InputError(f"{name} must be a path to a file, but it is {value!r:.60}.")


@contextlib.contextmanager
def replacing(path: Path, durably: bool = True) -> Iterator[IO[bytes]]:
    """A crash or a full disk leaves the old file as it was."""
    if path.exists() and not path.is_file():  # such as /dev/null, which must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = _draft(path, uuid.uuid4().hex[:8])
    try:
        with draft.open("xb") as file:
            yield file
            if durably:
                file.flush()
                os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str, kind: FileKind) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"), kind)


def write_bytes(path: Path, content: bytes, kind: FileKind) -> None:
    try:
        kind.require_replaceable(path)
        with replacing(path) as file:
            file.write(content)
    except OSError as error:
        raise unwritable(path, error.strerror) from None


def require_writable(path: Path, kind: FileKind | None) -> None:
    """A file that is read first needs no `kind`. This removes the drafts of a killed writer."""
    try:
        if path.is_dir():
            raise unwritable(path, "it is a folder")
        if path.exists() and not os.access(path, os.W_OK):
            raise unwritable(path, "it is read-only")
        if kind is not None:
            kind.require_replaceable(path)
        if path.is_file() or not path.exists():
            target = path.resolve()
            trial = _draft(target, "0" * 8)
            trial.write_bytes(b"\0")
            for draft in target.parent.glob(_draft(Path("*"), "?" * 8).name):
                if draft == _draft(target, draft.name.split(".")[-2]):
                    draft.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error.strerror) from None


def _draft(path: Path, mark: str) -> Path:
    return path.with_name(f".{path.name}.{mark}.part")


def unwritable(path: Path, cause: str | None) -> InputError:
    return InputError(
        f"Cannot write {path} ({cause}). Name a file in a folder that exists, has room, and may be "
        "written to."
    )
