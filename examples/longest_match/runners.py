"""Compile many bodies into the template with one call of a compiler, and run them."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np

TEMPLATE = Path(__file__).with_name("template.cu").read_text()


class DoesNotCompile(Exception):
    pass


def source_of(bodies):
    return TEMPLATE + "".join(f"MATCHER(match{k},\n{body}\n)\n" for k, body in enumerate(bodies))


def compiled(runner, bodies, quick=False):
    """Return a kernel for each body, or None. After an error, each half is tried on its own.

    Compiling takes most of a search's time, so `quick` leaves the code unoptimised.
    """
    try:
        find = runner.compile(source_of(bodies), quick)
        return [find(f"match{k}") for k in range(len(bodies))]
    except DoesNotCompile:
        if len(bodies) == 1:
            return [None]
        halves = bodies[: len(bodies) // 2], bodies[len(bodies) // 2 :]
        return [kernel for half in halves for kernel in compiled(runner, half, quick)]


def nvrtc_cubin(source, capability, quick):
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"matchers.cu", 0, [], [])
    options = [f"-arch=sm_{capability}".encode(), b"-w"]
    options += [b"-Ofc=max"] * (quick and nvrtc.nvrtcVersion()[1:] >= (12, 9))
    try:
        (error,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if error == nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION:
            raise DoesNotCompile
        if error:
            raise RuntimeError(f"NVRTC failed: {error!r}")
        code = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, code)
        return bytes(code)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


class Gpu:
    def __init__(self):
        import cupy

        self.xp, self.upload, self.download = cupy, cupy.asarray, cupy.asnumpy
        self.wait = cupy.cuda.Device().synchronize

    def compile(self, source, quick):
        module = self.xp.cuda.Module()
        module.load(nvrtc_cubin(source, self.xp.cuda.Device().compute_capability, quick))
        return module.get_function

    def launch(self, kernel, text, chain, places, results):
        arguments = text, chain, np.int32(len(text)), places, np.int32(len(places)), results
        kernel((-(-len(places) // 128),), (128,), arguments)


class Cpu:
    """The same source as C++, for a machine with no GPU."""

    xp, upload, download = np, staticmethod(np.ascontiguousarray), staticmethod(np.asarray)

    def wait(self):
        pass

    def compile(self, source, quick):
        with tempfile.TemporaryDirectory() as folder:
            library = f"{folder}/matchers.so"
            level = "-Og" if quick else "-O2"
            command = ["c++", "-x", "c++", level, "-w", "-shared", "-fPIC", "-o", library, "-"]
            if subprocess.run(command, input=source.encode(), capture_output=True).returncode:
                raise DoesNotCompile
            return functools.partial(getattr, ctypes.CDLL(library))

    def launch(self, kernel, text, chain, places, results):
        kernel(text.ctypes, chain.ctypes, len(text), places.ctypes, len(places), results.ctypes)
