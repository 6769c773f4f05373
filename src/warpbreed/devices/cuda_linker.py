"""Turns PTX into a GPU's machine code. Needs no GPU.

The driver could do this too, but it refuses PTX from a compiler newer than itself.
"""


def linker_major() -> int:
    """The major version of CUDA that the machine code is for."""
    from cuda.bindings import nvjitlink

    return nvjitlink.version()[0]


def cubin(ptx: str, capability: tuple[int, int]) -> bytes:
    from cuda.bindings import nvjitlink

    text = ptx.encode()
    handle = nvjitlink.create(1, ["-arch=sm_{}{}".format(*capability)])
    try:
        nvjitlink.add_data(handle, nvjitlink.InputType.PTX, text, len(text), "warpbreed")
        nvjitlink.complete(handle)
        code = bytearray(nvjitlink.get_linked_cubin_size(handle))
        nvjitlink.get_linked_cubin(handle, code)
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(handle))
        nvjitlink.get_error_log(handle, log)
        error.add_note(log.decode())
        raise
    finally:
        nvjitlink.destroy(handle)
    return bytes(code)
