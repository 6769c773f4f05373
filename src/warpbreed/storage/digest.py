"""A digest of data and settings that is the same in every process.

A pickle would not do: it holds file names, line numbers, and sets in the order of their hashes.
Saved files hold these digests, so they must never change. Of a function they cover only its code
and constants. Files with no `signature` know their fitness function by no more than that.
"""

import dis
import hashlib
import os
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_CHUNK_BYTES = 1 << 22
_PLAIN = (type(None), int, float, complex, str, bytes)
# Other things that a function captures, such as lists, are too often counters and caches.
_CONSTANT = (*_PLAIN, tuple, frozenset, np.ndarray, np.generic, FunctionType, type)


def digest(value: Any, as_installed: bool | None = None) -> str:
    """Our own functions count by name in an installed warpbreed, and by code in a checkout.

    `as_installed` asks for one of the two, however this copy was installed.
    """
    seen: dict[int, tuple[str, Any]] = {}  # with the values, so that their ids are not reused

    def visit(item: Any) -> str:
        if isinstance(item, _PLAIN):
            return repr(item)
        if id(item) not in seen:
            seen[id(item)] = "cycle", item
            try:
                parts = [visit(part) for part in _parts(item, as_installed)]
            except Exception:  # it cannot be pickled: a file, a lock, a foreign object
                parts = []
            parts = sorted(parts) if isinstance(item, set | frozenset) else parts
            seen[id(item)] = hash_bytes(f"{type(item).__name__}{parts}".encode()), item
        return seen[id(item)][0]

    return visit([value])


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _parts(value: Any, as_installed: bool | None) -> Any:
    if isinstance(value, tuple | list | set | frozenset):
        return value
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, array_digest(value)
    if _is_table(value):  # how pandas lays it out depends on its version and its past
        columns = value.items() if value.ndim == 2 else [(value.name, value)]
        return [np.asarray(value.index), *((name, np.asarray(column)) for name, column in columns)]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, type):
        members = [member for base in value.__mro__ for member in vars(base).values()]
        return value.__name__, [
            member for member in members if _is_user_function(member, as_installed)
        ]
    if isinstance(value, FunctionType):
        if not _is_user_function(value, as_installed):
            return value.__qualname__, getattr(value, "__wrapped__", None)
        return value.__code__, value.__defaults__, value.__kwdefaults__, _referenced_values(value)
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if inner := _wrapped(value):
        return [inner]
    recipe = value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return [recipe]
    return *recipe[:3], *(list(items or ()) for items in recipe[3:5])


def array_digest(array: NDArray[Any]) -> Any:
    if array.dtype.hasobject:
        return array.tolist()
    rows, total = np.atleast_1d(array), hashlib.sha256()
    step = max(1, _CHUNK_BYTES // max(1, rows[:1].nbytes))
    for first in range(0, len(rows), step):
        total.update(rows[first : first + step].tobytes())
    return total.hexdigest()[:32]


def _is_table(value: Any) -> bool:
    return type(value).__name__ in ("DataFrame", "Series") and hasattr(value, "iloc")


def _is_user_function(value: Any, as_installed: bool | None) -> bool:
    if not isinstance(value, FunctionType):
        return False
    if as_installed is not None and value.__code__.co_filename.startswith(_PACKAGE_FOLDER):
        return not as_installed
    return not value.__code__.co_filename.startswith(_LIBRARIES)


def _wrapped(value: Any) -> Any:
    """The function inside one of Numba's dispatchers, or inside a cache."""
    return (
        vars(value).get("__wrapped__") if callable(value) and hasattr(value, "__dict__") else None
    )


def _referenced_values(function: FunctionType) -> dict[str, Any]:
    """The constants and helpers that a function names and does not assign to."""
    steps = [step for code in all_code(function.__code__) for step in dis.get_instructions(code)]
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    scope = {name: function.__globals__.get(name) for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        scope[name] = cell.cell_contents
    stored = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    return {
        name: value
        for name, value in scope.items()
        if name not in stored
        and (isinstance(value, _CONSTANT) or _is_table(value) or _wrapped(value))
    }


def all_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from all_code(constant)
