"""A program, built for a device. It starts populations, each in a process of its own."""

import contextlib
import subprocess
from collections.abc import Callable

from warpbreed.devices.base import Device
from warpbreed.devices.selection import choose_device
from warpbreed.easea.codegen.build import build
from warpbreed.easea.codegen.gpu_source import NotForGpu
from warpbreed.easea.process import Process
from warpbreed.easea.scoring import GpuScoring, HostScoring, Scoring
from warpbreed.easea.search import Plan, ProgramSearch

UNSEEN = subprocess.DEVNULL


class Workshop:
    def __init__(
        self, plan: Plan, device: Device, n_jobs: int | None, note: Callable[[str], None]
    ) -> None:
        self._plan, self._stack, is_gpu = plan, contextlib.ExitStack(), device.name != "cpu"
        self.cpu = self._stack.enter_context(choose_device("cpu", n_jobs)) if is_gpu else device
        self.device, self._build = self.cpu, build(plan.program, self.cpu.target)
        self._scoring: Scoring = HostScoring(self._build, note)
        if is_gpu:
            try:
                self.device, self._scoring = device, GpuScoring(device, plan.program, self._build)
            except NotForGpu as refusal:
                if not plan.may_use_cpu:
                    raise
                note(f"Using the CPU, as the evaluator {refusal.reason}.")

    def population(self, seed: int, output: int, is_echo: bool = False) -> ProgramSearch:
        """With `is_echo`, another process has already shown what the Before section prints."""
        plan = self._plan
        process = Process(plan.program, self._build.executable, plan.words, output, plan.folder)
        self._stack.callback(process.close)
        return ProgramSearch(
            self._plan, self._build, process, self.cpu, self._scoring, seed, is_echo
        )

    def close(self) -> None:
        self._stack.close()
