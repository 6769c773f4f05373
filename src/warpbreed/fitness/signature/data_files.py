"""Digests the files whose names a function holds. Those written during a run are outputs."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Collection
from itertools import islice, product

from warpbreed.fitness.signature.fingerprint import mask_temp_folder

_MAX_NAMES, _MAX_NAME_LENGTH = 10_000, 1000
_SOURCES = (".py", ".ipynb")  # not data: they also hold the run's limits


class DataFiles:
    """Digests of the files that some strings name, alone or as a folder and a name in it."""

    def __init__(self, texts: Collection[str], excluded: Collection[str]) -> None:
        names = [t for t in texts if len(t) < _MAX_NAME_LENGTH and ("." in t or os.sep in t)]
        names = sorted(names)[:_MAX_NAMES]
        shortest = sorted(texts, key=lambda text: (len(text), text))[:_MAX_NAMES]
        endings = [name for name in names if name[0] in "._-"]  # as in f"{sample}.csv"
        names += [stem + end for end, stem in islice(product(endings, shortest), _MAX_NAMES)]
        folders = filter(os.path.isdir, shortest)
        inside = product(sorted(folders), names)
        names += [os.path.join(*pair) for pair in islice(inside, _MAX_NAMES)]
        self.digests: dict[str, str] = {}
        self._stamps: dict[str, tuple[str, object]] = {}
        for name in dict.fromkeys(names):
            path, label = os.path.expanduser(name), f"the file {mask_temp_folder(name)}"
            stamp = None if name.endswith(_SOURCES) else _stamp(path)
            if stamp and os.path.realpath(path) not in excluded:
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    self.digests[label] = hashlib.file_digest(file, "sha256").hexdigest()[:32]
                    self._stamps[label] = os.path.abspath(path), stamp

    def pop_written(self) -> list[str]:
        """Return the labels of the files that have been written since the last call."""
        found = [label for label, (path, stamp) in self._stamps.items() if _stamp(path) != stamp]
        for label in found:
            del self._stamps[label]
        return found


def _stamp(path: str) -> object:
    """Return a value that changes when a file is written. None for an empty or special file."""
    with contextlib.suppress(OSError, ValueError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size:
            return status.st_size, status.st_mtime_ns, status.st_ino
    return None
