"""Checkpoints: when a run's state is saved, and whether a saved state belongs to this run."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from warpbreed.devices.random import choose_seed
from warpbreed.errors import InputError, warn
from warpbreed.files import FilePath, check_path, require_writable
from warpbreed.fitness.signature import function_signature as functions
from warpbreed.fitness.signature.function_signature import FunctionSignature
from warpbreed.fitness.signature.unsigned_files import checkpoint_changes
from warpbreed.storage.checkpoint_file import KIND, read_state, write_state
from warpbreed.storage.digest import digest
from warpbreed.storage.json_document import corrupt_file_error
from warpbreed.storage.locks import locked
from warpbreed.storage.state import CorruptCheckpoint, State

# What makes a run the one it is. Each key completes "... differs"; defaults are left out, so that
# a later release may add settings.
RunSignature = dict[str, Any]

_INTERVALS = 1.0, 60.0  # seconds: the shortest and the longest
_MAX_UNSAVED_FRACTION, _MAX_WRITING_FRACTION = 0.1, 0.05  # of the time
_DIGEST, _CODE = "digest ", f"code for {sys.implementation.cache_tag} "
_MAX_SHOWN_CHARACTERS = 200
_SIGNATURE = "signature"  # the key of the function's digests in a saved run signature
_FUNCTION_KEYS = _SIGNATURE, functions.FUNCTION, functions.ARGS, functions.CONSTRAINTS


def data_digest(value: object) -> str:
    """What stands for data in a signature."""
    return _DIGEST + digest(value)


def save_is_due(unsaved: float, running: float, cost: float, is_at_risk: bool = False) -> bool:
    """Whether to save, given the seconds since the last save, since the start, and of a save."""
    shortest, longest = _INTERVALS
    interval = 0 if is_at_risk else min(max(shortest, _MAX_UNSAVED_FRACTION * running), longest)
    return unsaved >= max(interval, cost / _MAX_WRITING_FRACTION)


class CheckpointMismatch(InputError):
    """A checkpoint of another run. `differences` has a phrase for each key that differs."""

    def __init__(self, path: FilePath | None, differences: dict[str, str], hint: str = "") -> None:
        super().__init__(path, differences, hint)
        self.path, self.differences, self._hint = path, differences, hint

    def __str__(self) -> str:
        phrases = "; ".join(list(self.differences.values())[:4])
        return (
            f"The checkpoint {self.path} is of another run: {phrases}. To resume, go back to what "
            "it had. To start again, delete it or name another file."
        ) + f" {self._hint}".rstrip()


class Checkpoint:
    """A run's saved state, with the signature that ties it to the run.

    Without a path, it is only kept in `parts`, when the run ends. A run with a fitness function
    also has a `function_signature`.
    """

    def __init__(
        self,
        path: FilePath | None,
        signature: RunSignature,
        parts: dict[str, Any] | None = None,
        function_signature: FunctionSignature | None = None,
    ) -> None:
        self.path = None if path is None else check_path("checkpoint", path)
        self.signature, self.parts, self._function_signature = signature, parts, function_signature
        self._write_seconds, self._has_failed = 0.0, False

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Read the file, and keep other runs from it meanwhile."""
        with locked(self.path, KIND) if self.path else contextlib.nullcontext():
            self.read()
            with self.reporting_corruption():
                yield

    def read(self) -> None:
        """Read and check the file, if there is one. The caller must hold its lock."""
        self._opened_at = self._saved_at = time.perf_counter()
        if self.path is not None:
            require_writable(self.path, None)
            if self.path.exists() and self.path.stat().st_size:
                stored, self.parts = read_state(self.path)
                self._require_same(stored)
        self._is_new = self.parts is None

    @property
    def saved_state(self) -> State | None:
        return None if self.parts is None else State(self.parts, is_restoring=True)

    @contextlib.contextmanager
    def reporting_corruption(self) -> Iterator[None]:
        try:
            yield
        except CorruptCheckpoint as error:
            assert self.path is not None
            raise corrupt_file_error(self.path, KIND, str(error)) from None

    def resolve_seed(self, given: object) -> int:
        """Return the saved seed, or else the given or a random one. It is saved from now on."""
        seed = choose_seed(given)
        if self.saved_state is not None:
            with self.reporting_corruption():
                first = self.saved_state.count("seed", 0)
            if given is not None and seed != first:
                raise CheckpointMismatch(self.path, {"seed": _difference("the seed", first, seed)})
            seed = first
        self._seed = seed
        return seed

    def _require_same(self, stored: RunSignature) -> None:
        ours, kind = self.signature, "the kind of run"
        is_same_kind = stored.get(kind) == ours[kind]
        names = [name for name in ours | stored if name not in _FUNCTION_KEYS]
        names = names if is_same_kind else [kind]
        phrases = {name: _difference(name, stored.get(name), ours.get(name)) for name in names}
        differences, hint = {name: phrase for name, phrase in phrases.items() if phrase}, ""
        if is_same_kind and (changes := self._function_changes(stored)):
            hint = "" if differences else functions.REUSE_ADVICE
            differences[changes[0]] = functions.describe_changes(changes)
        if differences:
            raise CheckpointMismatch(self.path, differences, hint)

    def _function_changes(self, stored: RunSignature) -> list[str]:
        """The changes to the function and its data for which the checkpoint is refused."""
        function_signature, saved = self._function_signature, stored.get(_SIGNATURE)
        if function_signature is None or self.path is None:
            return []
        if functions.is_digests(saved):
            changes = function_signature.changes(self.path, saved)
        else:
            changes = checkpoint_changes(function_signature, stored)
        return [] if function_signature.allow_changes else changes

    def is_due(self, is_at_risk: bool) -> bool:
        """Whether to save now. `is_at_risk` if a stop may leave no time to end a generation."""
        now = time.perf_counter()
        timing = now - self._saved_at, now - self._opened_at, self._write_seconds, is_at_risk
        return self.path is not None and (self._is_new or save_is_due(*timing))

    def save(self, serialize: Callable[[State], None]) -> None:
        started, state = time.perf_counter(), State()
        state.count("seed", self._seed)
        serialize(state)
        if self.path is None:
            self.parts = state.parts
            return
        function = self._function_signature
        digests = {_SIGNATURE: function.to_save(self.path)} if function else {}
        try:
            write_state(self.path, self.signature | digests, state.parts)
        except OSError as error:
            if not self._has_failed:
                warn(
                    f"Cannot write the checkpoint {self.path} ({error.strerror}). The run goes on, "
                    "and will try again. The file is as it was."
                )
            self._has_failed = True
        else:
            self._has_failed = False
        self._is_new, self._saved_at = False, time.perf_counter()
        self._write_seconds = self._saved_at - started


def _difference(name: str, then: Any, now: Any) -> str:
    texts = ["the default" if value is None else repr(value) for value in (then, now)]
    is_code = all(text.startswith("'code for ") for text in texts)
    if then == now or (is_code and not then.startswith(_CODE)):
        return ""
    if is_code or any(_DIGEST in text[:8] or len(text) > _MAX_SHOWN_CHARACTERS for text in texts):
        return f"{name} changed"
    return f"{name} was {texts[0]}, and is now {texts[1]}"


def signature_value(value: Any) -> Any:
    """A setting as JSON for a signature. An object with `_signature_parts` gives their digest."""
    if hasattr(value, "_signature_parts"):
        return data_digest(value._signature_parts(signature_value))
    value = value.item() if hasattr(value, "item") and getattr(value, "ndim", 1) == 0 else value
    if isinstance(value, list | tuple):
        return list(map(signature_value, value))
    if isinstance(value, int | str | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if type(value).__module__.startswith("warpbreed."):
        return repr(value)
    # The prefix of code names the version of Python, since only equal bytecode can be compared.
    return _CODE + digest(value) if callable(value) else data_digest(value)
