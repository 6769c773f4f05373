"""What an object of a library holds, apart from how it is laid out and what it has cached."""

import contextlib
import ctypes
import functools
import io
import os
import random
import threading
from collections.abc import Iterator, Mapping, MappingView, Sequence
from contextvars import ContextVar
from types import MappingProxyType, MemberDescriptorType
from typing import Any

import numpy as np

_CLASS_CACHE_SIZE = 1024
# Objects of these packages differ in every process without changing a score.
_SERVICES = (
    *("asyncio", "concurrent", "ctypes", "logging", "multiprocessing", "queue", "socket"),
    *("subprocess", "tempfile", "threading", "weakref"),
    *("distributed", "loguru", "matplotlib.artist", "rich", "tqdm"),
)
_RUN_RECORDS = "history_", "result"  # attributes of our own objects that hold a search's timings


def is_generator(value: Any) -> bool:
    """Whether a value is a generator of random numbers."""
    kinds = np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random
    kind = type(value)
    return issubclass(kind, kinds) or (_is_from(value, "torch") and hasattr(kind, "manual_seed"))


def is_service(value: Any) -> bool:
    """Whether a value is a logger, a lock, an open file, an iterator or the like."""
    if isinstance(value, ctypes.Array | io.StringIO | io.BytesIO | threading.local):
        return False
    is_stream = isinstance(value, io.IOBase | Iterator | np.random.SeedSequence)
    return is_stream or value is os.environ or _is_from(value, *_SERVICES)


def is_table(value: Any) -> bool:
    """Whether a value is a data frame, a column, a sparse matrix or a tensor."""
    libraries = "pandas", "polars", "pyarrow", "scipy.sparse", "torch"
    methods = "__array__", "tocoo"
    return _is_from(value, *libraries) and any(hasattr(type(value), name) for name in methods)


def table_contents(table: Any, left_out: Sequence[str]) -> list[Any]:
    """Return a table's data, without the columns of a pandas frame that are `left_out`."""
    if hasattr(table, "tocoo"):
        matrix = table.tocoo(copy=True)
        matrix.sum_duplicates()
        return [matrix.shape, matrix.row, matrix.col, matrix.data]
    if _is_from(table, "torch"):
        tensor = table.detach().cpu().to_dense()
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy lacks some
        return [(tensor.float() if is_narrow else tensor).numpy()]
    if hasattr(table, "iloc"):
        columns = table.items() if table.ndim == 2 else [(table.name, table)]
        kept = ((name, column.array) for name, column in columns if name not in left_out)
        return [table.index, *kept]
    if names := getattr(table, "column_names", None) or getattr(table, "columns", None):
        return [(name, table[name]) for name in names]
    categories = getattr(table, "categories", None)
    return [np.asarray(table), categories]


def attributes_of(value: Any) -> dict[str, Any]:
    """Return an object's attributes, from its `__dict__` and its slots."""
    found = dict(getattr(value, "__dict__", ()))
    kind: Any = type(value)
    for name, slot in _slots(kind):
        with contextlib.suppress(AttributeError):
            found[name] = slot.__get__(value)
    return found


@functools.lru_cache(_CLASS_CACHE_SIZE)
def _slots(kind: Any) -> list[tuple[str, Any]]:
    members = (vars(base).items() for base in kind.__mro__ if "__slots__" in vars(base))
    return [(name, m) for each in members for name, m in each if type(m) is MemberDescriptorType]


@functools.lru_cache(_CLASS_CACHE_SIZE)
def cached_properties(kind: Any) -> set[str]:
    members = (member for base in kind.__mro__ for member in vars(base).items())
    return {name for name, member in members if isinstance(member, functools.cached_property)}


def pickled_contents(value: Any) -> tuple[Any, Any]:
    """Return what a pickle would build an object from, and the state that it would then set.

    Our own objects give their `_signature_data` and public attributes, which outlast a release.
    """
    if hasattr(type(value), "_signature_data"):
        return value._signature_data(), dict(_public_attributes(value))
    is_view = isinstance(value, MappingProxyType | MappingView | np.lib.npyio.NpzFile)
    if is_view or (_is_from(value, "numba") and isinstance(value, Mapping | Sequence)):
        return dict(value) if isinstance(value, Mapping) else list(value), None
    if isinstance(value, io.StringIO | io.BytesIO):  # not its position, which reading moves
        return value.getvalue(), None
    if isinstance(value, ContextVar):
        return [value.get(None)], None
    if isinstance(value, threading.local):
        return None, dict(vars(value))
    if isinstance(value, memoryview | ctypes.Array):
        return np.asarray(value), None
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:  # a connection, or another handle of the system
        return None, None
    if isinstance(recipe, str):
        return recipe, None
    _, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    return (arguments, list(items or ()), list(pairs or ())), state


def _public_attributes(value: Any) -> Iterator[tuple[str, Any]]:
    """Those at the class's default are left out, so that a later release may add parameters."""
    for name, held in vars(value).items():
        default = getattr(type(value), name, ...)
        is_default = isinstance(held, str | int | float | None) and repr(held) == repr(default)
        if not (name.startswith("_") or name in _RUN_RECORDS or is_default):
            yield name, held


def _is_from(value: Any, *packages: str) -> bool:
    kind: Any = type(value)
    return _has_base_from(kind, packages)


@functools.lru_cache(_CLASS_CACHE_SIZE)
def _has_base_from(kind: Any, packages: tuple[str, ...]) -> bool:
    prefixes = tuple(f"{package}." for package in packages)
    return any(f"{base.__module__}.".startswith(prefixes) for base in kind.__mro__)
