"""Compiles CUDA C++ to a GPU's machine code. Needs no GPU."""

_OPTIONS = b"--std=c++17", b"--device-as-default-execution-space", b"--disable-warnings"


class CudaCompileError(Exception):
    """CUDA C++ did not compile. The message is the compiler's log."""


def version() -> str:
    from cuda.bindings import nvrtc

    return "nvrtc {1}.{2}".format(*nvrtc.nvrtcVersion())


def cubin_of_cpp(source: str, capability: tuple[int, int]) -> bytes:
    return _compiled(source, "CUBIN", b"--gpu-architecture=sm_%d%d" % capability)


def ptx_of_cpp(source: str) -> bytes:
    """Compile to PTX that carries the source's line numbers."""
    return _compiled(source, "PTX", b"--gpu-architecture=compute_75", b"--generate-line-info")


def _compiled(source: str, kind: str, *more: bytes) -> bytes:
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"warpbreed.cu", 0, [], [])
    options = [*_OPTIONS, *more]
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise CudaCompileError(log.rstrip(b"\0").decode(errors="replace"))
        code = bytearray(getattr(nvrtc, f"nvrtcGet{kind}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{kind}")(program, code)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return bytes(code)
