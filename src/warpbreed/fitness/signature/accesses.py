"""Which variables a function's bytecode reads and writes, down to their attributes and items.

A path is followed only while the very next instructions go on with it. So any form that is not
known here counts as a read of the whole value.
"""

import dis
import functools
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from warpbreed.storage.digest import all_code

ANY_KEY = object()  # a key that is computed when the function runs

_SKIPPED = ("EXTENDED_ARG", "NOP", "NOT_TAKEN")
_SYNONYMS = {"LOAD_METHOD": "LOAD_ATTR", "LOAD_SMALL_INT": "LOAD_CONST", "PRECALL": "CALL"}
_SYNONYMS |= {"DELETE_ATTR": "STORE_ATTR", "DELETE_SUBSCR": "STORE_SUBSCR"}
_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_MAX_KEY_INSTRUCTIONS = 100


class CodeVariable(NamedTuple):
    """A name in a function's code. One that is not global is a local or a closure's cell."""

    name: str
    is_global: bool


class PathStep(NamedTuple):
    """`.key` or `[key]`. An item's key is a constant, a `CodeVariable` or `ANY_KEY`."""

    is_item: bool
    key: Any


class Access(NamedTuple):
    """A variable and a path from it, as in `config.limits["low"]`, that is read or assigned."""

    variable: CodeVariable
    steps: tuple[PathStep, ...]
    is_write: bool
    is_copied: bool = False  # whether it is only passed to `deepcopy`


class Import(NamedTuple):
    """An import statement inside a function."""

    module: str
    level: int
    is_certain: bool  # whether every call runs it


class _Instruction(NamedTuple):
    """An instruction, under the same name in every version of Python."""

    name: str
    argument: Any
    stack_effect: int


@functools.lru_cache(1024)
def accesses_of(code: CodeType) -> list[Access]:
    return list(_accesses(code))


def _accesses(code: CodeType) -> Iterator[Access]:
    steps = list(_instructions(code))
    for i, (name, argument, _) in enumerate(steps):
        if name == "STORE":
            yield Access(argument, (), True)
        elif name == "LOAD":
            callee = [getattr(s.argument, "name", s.argument) for s in steps[max(0, i - 2) : i]]
            yield Access(argument, *_path(steps, i + 1), "deepcopy" in callee)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            for access in accesses_of(inner):
                if access.variable.is_global or access.variable.name in inner.co_freevars:
                    yield access


@functools.lru_cache(1024)
def imports_of(code: CodeType) -> list[Import]:
    found = []
    for each in all_code(code):
        steps, is_certain = list(_instructions(each)), each is code
        for i, (name, argument, _) in enumerate(steps):
            is_certain &= name != "JUMP"
            if name == "IMPORT_NAME":
                found.append(Import(argument, steps[i - 2].argument, is_certain))
    return found


def _instructions(code: CodeType) -> Iterator[_Instruction]:
    cells = code.co_cellvars + code.co_freevars
    for each in dis.get_instructions(code):
        name, argument = _SYNONYMS.get(each.opname, each.opname), each.argval
        if name in _SKIPPED:
            continue
        effect = dis.stack_effect(each.opcode, each.arg)
        if name in _GLOBAL_LOADS or name == "STORE_GLOBAL":
            yield _Instruction(name.partition("_")[0], CodeVariable(argument, True), effect)
        elif name == "STORE_DEREF" or (name.startswith("LOAD") and name.endswith("DEREF")):
            yield _Instruction(name.partition("_")[0], CodeVariable(argument, False), effect)
        elif name.startswith(("LOAD_FAST", "STORE_FAST")):
            # From Python 3.13 on, one instruction may name two locals.
            for position, local in enumerate([argument] if isinstance(argument, str) else argument):
                if name.startswith("STORE") and not (position and "LOAD" in name):
                    yield _Instruction("STORE", CodeVariable(local, False), -1)
                else:
                    kind = "LOAD_CLOSURE" if local in cells else "LOAD"
                    yield _Instruction(kind, CodeVariable(local, False), 1)
        elif each.opcode in dis.hasjrel:
            yield _Instruction("JUMP", None, 0)
        else:
            is_item = name == "BINARY_OP" and each.argrepr == "[]"
            yield _Instruction("BINARY_SUBSCR" if is_item else name, argument, effect)


def _path(steps: list[_Instruction], i: int) -> tuple[tuple[PathStep, ...], bool]:
    """What is taken from the value on top of the stack, and whether the last step is assigned."""
    path: list[PathStep] = []
    while True:
        names = [step.name for step in steps[i : i + 4]]
        if names[0] == "STORE_ATTR":
            return (*path, PathStep(False, steps[i].argument)), True
        if names[:2] == ["COPY", "LOAD_ATTR"] and steps[i].argument == 1:  # as in a.b += 1
            return (*path, PathStep(False, steps[i + 1].argument)), True
        if names[0] == "LOAD_ATTR":
            path.append(PathStep(False, steps[i].argument))
            is_constant = names[1:3] == ["LOAD_CONST", "CALL"]
            is_constant |= names[1:] == ["LOAD_CONST", "LOAD_CONST", "CALL"]
            if steps[i].argument == "get" and is_constant:
                return (*path, PathStep(True, steps[i + 1].argument)), False
            i += 1
        elif subscript := _subscript(steps, i):
            key, i, is_write = subscript
            path.append(PathStep(True, key))
            if is_write:
                return tuple(path), True
        else:
            return tuple(path), False


def _subscript(steps: list[_Instruction], start: int) -> tuple[Any, int, bool] | None:
    """If the value on top of the stack is indexed: the key, what follows, and if it is assigned."""
    depth = 0
    for i in range(start, min(start + _MAX_KEY_INSTRUCTIONS, len(steps) - 1)):
        name, argument, effect = steps[i]
        is_augmented = name == steps[i + 1].name == "COPY" and argument == depth + 1
        is_write = is_augmented or (name, depth) in (("STORE_SUBSCR", 1), ("STORE_SLICE", 2))
        if is_write or (name, depth) == ("BINARY_SUBSCR", 1):
            return _key(steps[start:i]), i + 1, is_write
        depth += effect
        if depth < 1 or name == "JUMP" or not steps[start].name.startswith(("LOAD", "PUSH")):
            break
    return None


def _key(steps: list[_Instruction]) -> Any:
    names = [step.name for step in steps]
    if names in (["LOAD_CONST"], ["LOAD"]):
        return steps[0].argument
    if names in (["LOAD_CONST"] * 2, ["LOAD_CONST", "LOAD_CONST", "BUILD_SLICE"]):
        return slice(steps[0].argument, steps[1].argument)
    return ANY_KEY
