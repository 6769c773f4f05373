"""Reads the operators of a GP file."""

import re
from typing import NamedTuple

from warpbreed.easea.parsing.sections import NAME, SourceText

CONSTANT = "OP_ERC"
_MOST_BRANCHES, _MOST_OPCODES = 128, 4096  # a node has 7 bits for its operator
_START = re.compile(
    rf'\s*+(?P<name>{NAME})\s*+,\s*+(?P<label>"(?:[^"\\\n]|\\.)*+")\s*+,\s*+(?P<arity>\d{{1,9}})'
    r"\s*+,\s*+(?=\{)"
)
_BRACE, _BETWEEN = re.compile("[{}]"), re.compile(r"[\s;]*")


class Opcode(NamedTuple):
    name: str
    label: str  # in its quotes
    arity: int
    body: SourceText


def read_opcodes(section: SourceText) -> list[Opcode]:
    """Operators come first, then the leaves, and the constant last."""
    code, bare, opcodes, at = section.blanked(True), section.blanked(), dict[str, Opcode](), 0
    while (between := _BETWEEN.match(code, at)) and (at := between.end()) < len(code):
        if not (found := _START.match(code, at)):
            raise section.error('expected such as `OP_ADD, "+", 2, {RESULT=OP1+OP2;};`.', at)
        name, arity = found["name"], int(found["arity"])
        if arity > (most := 0 if name == CONSTANT else 2):
            raise section.error(f"{name} has {arity} arguments. Give it at most {most}.", at)
        if name in opcodes:
            raise section.error(f"{name} is here twice. Rename one.", at)
        if len(opcodes) == _MOST_OPCODES:
            raise section.error(f"there are over {_MOST_OPCODES:,} opcodes. Use fewer.", at)
        if (end := _closing(bare, found.end())) is None:
            raise section.error(f"the code of {name} lacks a `}}`. Add it.", at)
        opcodes[name], at = (
            Opcode(name, found["label"], arity, section.slice(found.end(), end)),
            end,
        )
    branches = sum(opcode.arity > 0 for opcode in opcodes.values())
    if not 0 < branches <= _MOST_BRANCHES or branches == len(opcodes):
        raise section.error(
            f"trees need a leaf, and 1 to {_MOST_BRANCHES} operators with arguments. List them."
        )
    return sorted(opcodes.values(), key=lambda each: (not each.arity, each.name == CONSTANT))


def _closing(code: str, start: int) -> int | None:
    depth = 0
    for brace in _BRACE.finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return None
