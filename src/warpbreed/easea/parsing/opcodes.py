"""Parses the `operator description` section of a GP file."""

import re
from typing import NamedTuple

from warpbreed.easea.parsing.sections import NAME, SourceText

CONSTANT = "OP_ERC"
_MAX_FUNCTIONS, _MAX_OPCODES = 128, 4096  # a node has 7 bits for its operator
_START = re.compile(
    rf'\s*+(?P<name>{NAME})\s*+,\s*+(?P<label>"(?:[^"\\\n]|\\.)*+")\s*+,\s*+(?P<arity>\d{{1,9}})'
    r"\s*+,\s*+(?=\{)"
)
_BRACE, _BETWEEN = re.compile("[{}]"), re.compile(r"[\s;]*")


class Opcode(NamedTuple):
    """A function or terminal of a GP file, with the C++ that computes it."""

    name: str
    label: str  # in its quotes
    arity: int
    body: SourceText


def read_opcodes(section: SourceText) -> list[Opcode]:
    """Return the functions, then the terminals, with the random constant last."""
    code, blanked, opcodes, pos = section.blanked(True), section.blanked(), dict[str, Opcode](), 0
    while (between := _BETWEEN.match(code, pos)) and (pos := between.end()) < len(code):
        if not (found := _START.match(code, pos)):
            raise section.error('expected such as `OP_ADD, "+", 2, {RESULT=OP1+OP2;};`.', pos)
        name, arity = found["name"], int(found["arity"])
        if arity > (max_arity := 0 if name == CONSTANT else 2):
            raise section.error(f"{name} has {arity} arguments. Give it at most {max_arity}.", pos)
        if name in opcodes:
            raise section.error(f"{name} is here twice. Rename one.", pos)
        if len(opcodes) == _MAX_OPCODES:
            raise section.error(f"there are over {_MAX_OPCODES:,} opcodes. Use fewer.", pos)
        if (end := _closing_brace(blanked, found.end())) is None:
            raise section.error(f"the code of {name} lacks a `}}`. Add it.", pos)
        opcodes[name] = Opcode(name, found["label"], arity, section.slice(found.end(), end))
        pos = end
    functions = sum(opcode.arity > 0 for opcode in opcodes.values())
    if not 0 < functions <= _MAX_FUNCTIONS or functions == len(opcodes):
        raise section.error(
            f"trees need a leaf, and 1 to {_MAX_FUNCTIONS} operators with arguments. List them."
        )
    return sorted(opcodes.values(), key=lambda each: (not each.arity, each.name == CONSTANT))


def _closing_brace(code: str, start: int) -> int | None:
    depth = 0
    for brace in _BRACE.finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return None
