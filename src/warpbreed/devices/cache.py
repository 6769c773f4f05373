"""Compiled code on disk. A cache that is missing, damaged or read-only costs only time."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from warpbreed.files import replacing

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    chosen = os.environ.get("WARPBREED_CACHE_DIR")
    return Path(chosen) if chosen else platformdirs.user_cache_path("warpbreed", appauthor=False)


def cached(identity: str, build: Callable[[], bytes]) -> bytes:
    """Return the code stored for `identity`, or build and store it."""
    path = _path(identity)
    name = path.stem
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        code = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] == _checksum(name, code):
            return code
    code = build()
    _store(path, _checksum(name, code) + code)
    return code


def forget(identity: str) -> None:
    with contextlib.suppress(OSError):
        _path(identity).unlink()


def _path(identity: str) -> Path:
    return cache_folder() / f"{hashlib.sha256(identity.encode()).hexdigest()}.bin"


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _store(path: Path, content: bytes) -> None:
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path, durably=False) as file:
            file.write(content)
