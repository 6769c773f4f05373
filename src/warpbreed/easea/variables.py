"""Saves and restores a running program's global variables, as a part of its checkpoints."""

import numpy as np
from numpy.typing import NDArray

from warpbreed.easea.codegen.build import BuiltProgram
from warpbreed.easea.process import Command, ProgramProcess
from warpbreed.easea.unnamed_globals import unnamed_globals
from warpbreed.storage.state import CorruptCheckpoint, State


class GlobalVariables:
    """The program's global numbers and arrays. Only those changed since its setup are saved."""

    def __init__(self, process: ProgramProcess, build: BuiltProgram) -> None:
        self._process, self._build = process, build
        self._initial = self._digests()

    def serialize(self, state: State) -> None:
        if state.is_restoring and f"{state.prefix}globals" in state.parts:
            return self._restore_unnamed(state)
        known = self._build.globals
        changed = [known[k] for k in np.flatnonzero(self._digests() != self._initial)]

        def are_known(names: object) -> bool:
            return isinstance(names, list) and all(name in known for name in names)

        for name in state.value("changed globals", changed, are_known):
            value = state.host_array(f"globals/{name}", self._read(name))
            if state.is_restoring:
                self._write(name, value)

    def _restore_unnamed(self, state: State) -> None:
        names = unnamed_globals(self._build.dependencies)
        if not set(names) <= set(self._build.globals):
            raise CorruptCheckpoint("its globals do not fit the program")
        ends = np.cumsum([0, *(len(self._read(name)) for name in names)])
        joined = state.host_array("globals", np.empty(ends[-1], np.uint8))
        for name, start, end in zip(names, ends, ends[1:], strict=False):
            self._write(name, joined[start:end])

    def _digests(self) -> NDArray[np.uint64]:
        return self._process.call(Command.DIGESTS).data.view(np.uint64).copy()

    def _read(self, name: str) -> NDArray[np.uint8]:
        return self._process.call(Command.GLOBAL, self._build.globals.index(name)).data

    def _write(self, name: str, value: NDArray[np.uint8]) -> None:
        self._process.call(Command.GLOBAL, self._build.globals.index(name), True, value)
