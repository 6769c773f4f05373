"""Builds a program for a device, and launches its populations."""

import contextlib
import subprocess

from warpbreed.devices.base import Device
from warpbreed.devices.selection import choose_device
from warpbreed.easea.codegen.build import build_program
from warpbreed.easea.codegen.gpu_source import GpuUnsupported
from warpbreed.easea.parsing.sections import Warn
from warpbreed.easea.process import ProgramProcess
from warpbreed.easea.scoring import EaseaScorer, GpuScorer, HostScorer
from warpbreed.easea.search import EaseaRunSpec, EaseaSearch

DISCARD_OUTPUT = subprocess.DEVNULL


class ProgramLauncher:
    """A program built for one device. Starts each population in a process of its own."""

    def __init__(self, spec: EaseaRunSpec, device: Device, n_jobs: int | None, warn: Warn) -> None:
        self._spec, self._stack, is_gpu = spec, contextlib.ExitStack(), device.name != "cpu"
        self.cpu = self._stack.enter_context(choose_device("cpu", n_jobs)) if is_gpu else device
        self.device, self._build = self.cpu, build_program(spec.program, self.cpu.target)
        self._scorer: EaseaScorer = HostScorer(self._build, warn)
        if is_gpu:
            try:
                self.device, self._scorer = device, GpuScorer(device, spec.program, self._build)
            except GpuUnsupported as error:
                if not spec.may_use_cpu:
                    raise
                warn(f"Using the CPU, as the evaluator {error.reason}.")

    def launch(self, seed: int, output: int, mutes_setup: bool = False) -> EaseaSearch:
        """Start a population. `mutes_setup` hides what the Before and CUDA sections print."""
        spec, build = self._spec, self._build
        process = ProgramProcess(spec.program, build.executable, spec.argv, output, spec.folder)
        self._stack.callback(process.close)
        parts = spec, build, process, self.cpu, self._scorer
        return EaseaSearch(*parts, seed, mutes_setup, self.device.names)

    def close(self) -> None:
        self._stack.close()
