"""Reads which symbols an object file needs. LLVM's bindings list only its sections."""

import struct
from collections.abc import Iterator

_ELF_SYMBOL_TABLE, _MACH_O_SYMBOL_TABLE = 2, 2  # SHT_SYMTAB and LC_SYMTAB
_MACH_O_UNDEFINED = 1  # N_UNDF | N_EXT


def undefined_symbols(code: bytes) -> set[str]:
    """The C names that the code needs. It is 64-bit Mach-O on macOS, and ELF everywhere else."""
    positions = _in_elf(code) if code.startswith(b"\x7fELF") else _in_mach_o(code)
    return {code[position : code.index(0, position)].decode() for position in positions}


def _in_elf(code: bytes) -> Iterator[int]:
    start, count = struct.unpack_from("<40xQ12xH", code)
    sections = list(struct.iter_unpack("<4xI16xQQI20x", code[start : start + 64 * count]))
    for kind, offset, size, link in sections:
        if kind == _ELF_SYMBOL_TABLE:
            for name, section in struct.iter_unpack("<I2xH16x", code[offset : offset + size]):
                if name and not section:
                    yield sections[link][1] + name


def _in_mach_o(code: bytes) -> Iterator[int]:
    (commands,), position = struct.unpack_from("<16xI", code), 32
    for _ in range(commands):
        kind, size = struct.unpack_from("<II", code, position)
        if kind == _MACH_O_SYMBOL_TABLE:
            offset, count, names = struct.unpack_from("<8xIII", code, position)
            symbols = struct.iter_unpack("<IB3xQ", code[offset : offset + 16 * count])
            for name, flags, value in symbols:
                if flags == _MACH_O_UNDEFINED and not value:  # with one, the loader allocates it
                    yield names + name + 1  # after the underscore that macOS puts first
        position += size
