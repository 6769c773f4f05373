"""Evaluates the individuals that lack a fitness, in the program's process or on GPUs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Array, Device
from warpbreed.devices.nvrtc import CudaCompileError
from warpbreed.easea.codegen.build import BuiltProgram
from warpbreed.easea.codegen.gpu_source import BLOCK, choose_team_size, gpu_source, nvrtc_error
from warpbreed.easea.parsing.ez_file import EzFile
from warpbreed.easea.parsing.sections import Warn, section_title
from warpbreed.easea.process import SECTIONS, Command, ProgramProcess
from warpbreed.errors import InputError

_LOADING_BLOCKS = 256
# In the order of cpp/guard.hpp's Obstacle, from 1. Each completes "The evaluator ...".
_OBSTACLES = (
    "changes memory that outlasts a call, or reads other individuals",
    "calls on the system, as printing does",
    "cannot be guarded: that needs Linux, and no thread, thread_local or operator new of the "
    "program's own",
    "allocates too much memory",
    "changes a genome that cannot be copied whole",
)


class HostScorer:
    """Evaluates in the program's process, and warns once if threads are unsafe for that."""

    def __init__(self, build: BuiltProgram, warn: Warn) -> None:
        self._globals, self._warn, self._has_warned = build.globals, warn, False

    def score(self, process: ProgramProcess, group: int, reevaluate: bool = False) -> int:
        """Return how many were evaluated."""
        count, control = process.call(Command.EVALUATE, group, reevaluate).value, process.control
        if control.obstacle and control.threads > 1 and not self._has_warned:
            reason, self._has_warned = _OBSTACLES[control.obstacle - 1], True
            if control.written < len(self._globals):
                reason = f"changes the global `{self._globals[control.written]}`"
            how = "may be unsafe on threads" if control.forces_threads else "runs on one thread"
            self._warn(f"{section_title('evaluator')} {how}, as it {reason}.")
        return count


class _GpuWorker:
    """The evaluator's kernel and tables on one GPU."""

    def __init__(self, device: Any, source: str) -> None:
        self.device, self.tables = device, None
        with device.active():
            try:
                self._routine = device.assemble_cpp(source)
            except CudaCompileError as error:
                raise nvrtc_error(str(error)) from None

    def launch(self, blocks: int, *values: Any) -> None:
        self.device.run(self._routine, (blocks,), BLOCK, values)

    def upload(self, data: NDArray[Any]) -> Array:
        return self.device.xp.asarray(data)


class GpuScorer:
    """Evaluates on one or more GPUs. Islands on the same device share one scorer."""

    def __init__(self, device: Device, program: EzFile, build: BuiltProgram) -> None:
        source, self._program = gpu_source(program, build), program
        self._team = choose_team_size(program, build)
        self._workers = [_GpuWorker(each, source) for each in (device, *device.secondaries)]
        self._loaded: ProgramProcess | None = None

    def score(self, process: ProgramProcess, group: int, reevaluate: bool = False) -> int:
        try:
            self._load(process)
            count, data = process.call(Command.PACK, group, reevaluate)
            if len(data):
                process.call(Command.UNPACK, 0, 0, *self._evaluate(data, count, group))
        except RuntimeError as error:
            section = self._program.section(self._program.evaluator)
            raise InputError(
                f"{section.location()}: the evaluator crashed on the GPU "
                f"({error}). Look for an index out of range, or arrays too large for a GPU's "
                "thread, or use --device cpu."
            ) from None
        return count

    def _load(self, process: ProgramProcess) -> None:
        is_new, self._loaded = process is not self._loaded, process
        case_bytes, tables = process.call(Command.TABLES, is_new)
        control = np.frombuffer(bytes(process.control), np.uint8)
        for worker in self._workers:
            with worker.device.active():
                if len(tables):
                    worker.tables = worker.upload(tables)
                tables_arg = worker.tables if len(tables) else 0
                worker.launch(_LOADING_BLOCKS, tables_arg, worker.upload(control), case_bytes, 0, 0)

    def _evaluate(self, data: NDArray[np.uint8], count: int, group: int) -> list[NDArray[Any]]:
        """Return the fitnesses, and the individuals too if the evaluator has changed any."""
        is_gp, purpose = bool(self._program.opcodes), group << 4 | SECTIONS.index("evaluator")
        ends = np.linspace(0, count, len(self._workers) + 1).astype(int).tolist()
        row, jobs = 0 if is_gp else len(data) // count, []
        for worker, first, last in zip(self._workers, ends, ends[1:], strict=False):
            if first < last:
                with worker.device.active():
                    part = slice(first * row, last * row) if row else slice(None)
                    rows = worker.upload(data[part])
                    fitness = worker.device.xp.empty(count, np.float32)
                    before = None if is_gp else rows.copy()
                    blocks = -(-(last - first) * self._team // BLOCK)
                    start = rows.data.ptr - first * row
                    worker.launch(blocks, start, fitness, first, last - first, purpose)
                    jobs.append((worker.device, part, rows, before, fitness[first:last]))
        fitnesses, has_changed = [], False
        for device, part, rows, before, fitness in jobs:
            with device.active():
                fitnesses.append(device.download(fitness))
                if before is not None and (rows.view(np.uint32) != before.view(np.uint32)).any():
                    data[part], has_changed = device.download(rows), True
        return [np.concatenate(fitnesses), *([data.copy()] if has_changed else [])]


EaseaScorer = HostScorer | GpuScorer
