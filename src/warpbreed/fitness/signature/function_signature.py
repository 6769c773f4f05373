"""Whether the scores in a checkpoint or a log are those of this function and its data."""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from warpbreed.fitness.base import BuiltinFitness
from warpbreed.fitness.signature.data_files import DataFiles
from warpbreed.fitness.signature.fingerprint import Fingerprinter
from warpbreed.fitness.signature.object_graph import ObjectGraph
from warpbreed.spaces.domain import Domain
from warpbreed.storage.digest import hash_bytes

FUNCTION, ARGS, CONSTRAINTS = "the function", "args", "the constraints"
REUSE_ADVICE = 'If its scores still hold, pass on_change="reuse".'
_OPTIONS, _PYTHON = "an option of a wb.Choice", "the version of Python"
_ROOTS = FUNCTION, ARGS, CONSTRAINTS, _OPTIONS

Digests = dict[str, str]  # by a name that completes "... changed"

# For each file that this process has used: its digests, and the function's when the run ended.
_finished_runs: dict[Path, tuple[Digests, Digests]] = {}


class BuiltinSignature(NamedTuple):
    """Stands for a function of this library in a signature, so that its code and name may change.

    `name` is file format. The `alternatives` take the same args, but give other scores.
    """

    name: str
    alternatives: Sequence[Callable[..., Any]] = ()

    def attach(self, function: Callable[..., Any]) -> Callable[..., Any]:
        vars(function)["_built_in"] = self
        return function


class FunctionSignature:
    """Digests of a fitness function, its args and constraints, and all that they can reach.

    Each variable and file also has a digest of its own. Those are compared only if both sides
    have them.
    """

    def __init__(
        self,
        function: Any,
        args: tuple[Any, ...],
        constraints: Any,
        domain: Domain,
        paths: Sequence[Path],
        allow_changes: bool,
    ) -> None:
        """`paths` are the run's checkpoint and log. With `allow_changes`, no file is refused."""
        self.function, self.args, self.constraints = function, args, constraints
        self._domain, self.allow_changes = domain, allow_changes
        builtin = getattr(function, "_built_in", None)
        self.builtin = builtin if isinstance(builtin, BuiltinSignature) else None
        self.is_builtin = self.builtin is not None or isinstance(function, BuiltinFitness)
        self._start, texts = self._digests()
        self._files = DataFiles(texts, [os.path.realpath(path) for path in paths])
        self._start |= self._files.digests
        self._saved = dict.fromkeys(paths, self._start)

    def _digests(self) -> tuple[Digests, set[str]]:
        graph = ObjectGraph(self.function)
        options = [field.variables.options for field in self._domain.fields]
        function = self.builtin.name if self.builtin else graph.root
        roots = function, self.args, self.constraints, [each for each in options if each]
        graph.record_arguments(self.function, **self._args_by_name())
        graph.hide_mutable_state(roots)
        fingerprinter = Fingerprinter(graph)
        digests = dict(zip(_ROOTS, map(fingerprinter.digest, roots), strict=True))
        for name, each in fingerprinter.named.items():
            digests[f"`{name}`"] = hash_bytes(str(sorted(each)).encode())
        if not self.is_builtin:
            digests[_PYTHON] = str(sys.implementation.cache_tag)
            digests |= _environment(fingerprinter.texts)
        return digests, set() if self.is_builtin else fingerprinter.texts

    def _args_by_name(self) -> dict[str, Any]:
        with contextlib.suppress(TypeError, ValueError):  # some functions have no signature
            parameters = list(inspect.signature(self.function).parameters)
            variables = [field.name for field in self._domain.fields]
            others = [name for name in parameters if name not in variables]
            others = others[1:] if others == parameters else others  # the first is the candidate
            return dict(zip(others, self.args, strict=False))
        return {}

    def changes(self, path: Path, saved: Digests) -> list[str]:
        """Return the names of what has changed since a file saved its digests."""
        then, at_end = _finished_runs.get(path.resolve(), ({}, {}))
        names = [
            name
            for name, now in self._start.items()
            if saved.get(name, now) != now
            and (then.get(name), at_end.get(name)) != (saved[name], now)
        ]
        if not names:
            self._saved[path] = saved  # a new process will start from that state again
        if _PYTHON in names:  # bytecode differs, and with it all that holds a function
            return [_PYTHON]
        return sorted(names, key=lambda name: name not in _ROOTS)

    def to_save(self, path: Path) -> Digests:
        """Return the digests for a file, without those of files written during the run."""
        if outputs := self._files.pop_written():
            for each, saved in self._saved.items():
                self._saved[each] = {name: saved[name] for name in saved if name not in outputs}
        return self._saved[path]

    def remember(self) -> None:
        """Record the digests as a run ends, so that its own changes do not refuse the next run."""
        if not self.is_builtin:
            at_end = self._digests()[0]
            for path, saved in self._saved.items():
                _finished_runs[path.resolve()] = saved, at_end


def _environment(texts: set[str]) -> Digests:
    """Digests of the environment variables that a function names, if it reads any."""
    if texts.isdisjoint({"environ", "getenv"}):
        return {}
    names = sorted(texts & os.environ.keys())
    found = {f"the environment variable {n}": hash_bytes(os.fsencode(os.environ[n])) for n in names}
    return found | {"the set of environment variables that it names": " ".join(names)}


def is_digests(value: object) -> TypeGuard[Digests]:
    return isinstance(value, dict) and value.keys() >= {FUNCTION, ARGS, CONSTRAINTS}


def describe_changes(names: Sequence[str]) -> str:
    """Return a phrase such as "the function changed (`TARGET`)"."""
    roots = [name for name in names if name in _ROOTS]
    details = ", ".join([name for name in names if name not in _ROOTS][:4])
    if not roots:
        return f"{details} changed"
    return f"{' and '.join(roots)} changed" + f" ({details})" * bool(details)
