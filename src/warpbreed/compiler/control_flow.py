"""Merges variables where paths meet: after a branch, at a loop's head, and at a function's end.

A variable that differs between the paths gets a cell, which plays the part of a phi node. Each path
stores into the cell before it jumps.
"""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpbreed.compiler.arrays import Array, allocate, fill, materialize
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.ir_builder import BasicBlock, current
from warpbreed.compiler.loops import Extent, length_of, max_length
from warpbreed.compiler.pandas_series import count_gaps, labelled, labels_of
from warpbreed.compiler.scalars import (
    BOOL,
    INT,
    KNOWN_NUMBER,
    Slot,
    common_dtype,
    describe,
    is_number,
    is_python,
    is_weak,
    target_dtype,
)
from warpbreed.compiler.values import (
    UNBOUND,
    ItemKinds,
    LocalList,
    Maybe,
    RuntimeList,
    as_array,
    children,
    is_array,
    leaves,
    origin_of,
    record_alias,
    with_children,
)

Variables = dict[str, Any]
_MAX_WIDENINGS = 6


class ControlPath(NamedTuple):
    """A path into a join: its last block, and the values of the variables there."""

    block: BasicBlock
    variables: Variables


class Cell:
    """Storage that can hold any of the values that it was made for.

    Cells with an equal `kind` can hold the same values.
    """

    def __init__(self, values: Sequence[Any], may_be_fixed: bool) -> None:
        self.inner: list[Cell] = []
        self.is_python: Slot | None = None  # for a number that is Python's on only some paths
        self.first = first = values[0]
        absent = [v.otherwise if isinstance(v, Maybe) else v for v in values if _may_be_absent(v)]
        if all(_is_same(first, value) for value in values) and (may_be_fixed or _is_fixed(first)):
            self.kind: tuple[Any, ...] = ("fixed",)
        elif absent:
            present = [value for value in map(_present, values) if not _may_be_absent(value)]
            self.first = None if any(value is None for value in absent) else UNBOUND
            self.inner = [Cell(present, False)] if present else []
            self.kind = ("maybe", self.first is None) if present else ("fixed",)
        elif all(map(is_number, values)):
            are_weak = all(map(is_weak, values))
            is_mixed = not are_weak and any(is_python(value) is not False for value in values)
            needs_flag = is_mixed and bool(current().raised)
            self.kind = ("number", common_dtype(*values), are_weak, needs_flag)
        elif all(map(is_array, values)) or _are_lists(values):
            self.kind = _array_kind([as_array(value) for value in values], _are_lists(values))
            self._columns = [value for value in values if labels_of(value) is not None]
            self.kind += (bool(self._columns), count_gaps(self._columns))
            self._items = ItemKinds(*values if _are_lists(values) else ())
        elif _are_alike(values):
            columns = zip(*(children(value) or () for value in values), strict=True)
            self.inner = [Cell(column, may_be_fixed) for column in columns]
            self.kind = ("parts",)
        else:
            kinds = sorted({describe(value) for value in values})
            other = kinds[1] if kinds[1:] else "a different one"
            raise CannotCompile(f"A value is {kinds[0]} on one path, and {other} on another")
        self.kind += tuple(cell.kind for cell in self.inner)

    def reserve(self) -> None:
        """Reserve the cell's memory, without emitting instructions."""
        ir = current()
        block, ir.block = ir.block, None
        if self.kind[0] == "maybe":
            self.slot = Slot(BOOL, weak=True)
        elif self.kind[0] == "number":
            self.slot = Slot(self.kind[1], weak=self.kind[2])
            self.is_python = Slot(BOOL, weak=True) if self.kind[3] else None
        elif self.kind[0] == "array":
            self._array = allocate(tuple(limit for limit, _ in self.kind[2]), self.kind[1])
            self._array.memory.is_cell = True  # type: ignore[union-attr]
            self._lengths = [Slot(INT, weak=True) for _ in self.kind[2]]
        ir.block = block
        for cell in self.inner:
            cell.reserve()

    def stores(self, value: Any, is_shared: Callable[[Any], bool]) -> Iterator[Callable[[], None]]:
        """Yield the stores as callables. Collect all before running any, for `a, b = b, a`."""
        if self.kind[0] == "maybe":
            is_present = value.is_present if isinstance(value, Maybe) else not _may_be_absent(value)
            yield lambda: self.slot.store(is_present)
            if is_present is not False:
                yield from self.inner[0].stores(_present(value), is_shared)
        elif self.kind[0] == "number":
            yield lambda: self.slot.store(value)
            if self.is_python is not None:
                yield functools.partial(self.is_python.store, is_python(value))
        elif self.kind[0] == "array":
            array = as_array(value)
            if array.cell is self:
                return
            if is_shared(value):
                record_alias(self._array, value)
            copy = materialize(array) if any(memory.is_cell for memory in array.reads) else array
            yield lambda: self._store_array(copy)
        elif self.kind[0] == "parts":
            for cell, part in zip(self.inner, children(value) or (), strict=True):
                yield from cell.stores(part, is_shared)

    def _store_array(self, array: Array) -> None:
        fill(self._array, array)
        for slot, extent in zip(self._lengths, array.shape, strict=True):
            slot.store(length_of(extent))

    def load(self) -> Any:
        if self.kind[0] == "maybe":
            return Maybe(self.slot.load(), self.inner[0].load(), self.first)
        if self.kind[0] == "number":
            number = self.slot.load()
            if self.is_python is not None:
                number.is_python = self.is_python.load()
            return number
        if self.kind[0] == "array":
            extents = zip(self.kind[2], self._lengths, strict=True)
            shape = tuple(Extent(slot.load(), n) if varies else n for (n, varies), slot in extents)
            array = self._array.view(shape, lambda index: index)
            array.cell = self
            if self.kind[3]:
                return RuntimeList.wrap(array, self._items)
            return labelled(array, *self._columns)
        if self.kind[0] == "parts":
            return with_children(self.first, [cell.load() for cell in self.inner])
        return self.first


def _may_be_absent(value: Any) -> bool:
    return value is None or value is UNBOUND or isinstance(value, Maybe)


def _present(value: Any) -> Any:
    return value.value if isinstance(value, Maybe) else value


def _is_same(one: Any, other: Any) -> bool:
    is_plain = type(one) is type(other) and isinstance(one, (str, *KNOWN_NUMBER))
    return one is other or (is_plain and repr(one) == repr(other))


def _is_fixed(value: Any) -> bool:
    is_numeric = is_number(value) or is_array(value)
    return not (is_numeric or children(value) or isinstance(value, Maybe | RuntimeList))


def _are_lists(values: Sequence[Any]) -> bool:
    has_runtime_list = any(isinstance(value, RuntimeList) for value in values)
    return has_runtime_list and all(isinstance(value, RuntimeList | list) for value in values)


def _are_alike(values: Sequence[Any]) -> bool:
    def layout(value: Any) -> Any:
        return type(value), len(children(value) or ()), isinstance(value, dict) and list(value)

    return children(values[0]) is not None and all(layout(v) == layout(values[0]) for v in values)


def _array_kind(arrays: Sequence[Array], is_list: bool) -> tuple[Any, ...]:
    if len({len(array.shape) for array in arrays}) > 1:
        raise CannotCompile("An array has more axes on one path than on another")
    axes = tuple(
        (
            max(map(max_length, extents)),
            any(isinstance(e, Extent) or e != extents[0] for e in extents),
        )
        for extents in zip(*(array.shape for array in arrays), strict=True)
    )
    return "array", target_dtype(np.result_type(*(array.dtype for array in arrays))), axes, is_list


def _identity(value: Any) -> int:
    if isinstance(value, RuntimeList):
        return id(value.memory)
    if isinstance(value, Array):
        return id(value.memory or value.root)
    return id(value if getattr(value, "base", None) is None else value.base)


def _cells(paths: Sequence[Variables], names: Iterable[str], may_be_fixed: bool) -> dict[str, Cell]:
    with _without_emitting():
        return {
            name: Cell([path.get(name, UNBOUND) for path in paths], may_be_fixed)
            for name in sorted(names)
        }


@contextlib.contextmanager
def _without_emitting() -> Iterator[None]:
    """Drop the instructions of the enclosed code, of which only the types are wanted."""
    ir = current()
    undo, ir.block = ir.checkpoint(), None
    yield
    undo()


def _store(cells: dict[str, Cell], variables: Variables, live: Collection[str], outer: Any) -> None:
    live_values = [value for name, value in variables.items() if name in live]
    references = Counter(map(_identity, leaves((*live_values, *outer))))

    def is_shared(value: Any) -> bool:
        is_local = isinstance(value, Array | RuntimeList | LocalList)
        return (not is_local and origin_of(value) is None) or references[_identity(value)] > 1

    pending = (cell.stores(variables.get(name, UNBOUND), is_shared) for name, cell in cells.items())
    for store in [store for stores in pending for store in stores]:
        store()


def join(paths: Sequence[ControlPath], live: Collection[str], outer: Sequence[Any]) -> Variables:
    """Merge the paths, and return the variables after them. `outer` has the callers' values."""
    ir = current()
    if len(paths) < 2:
        ir.block = paths[0].block if paths else None
        return paths[0].variables if paths else {}
    names = {name for path in paths for name in path.variables if name in live}
    cells, after = _cells([path.variables for path in paths], names, True), ir.new_block()
    for cell in cells.values():
        cell.reserve()
    for ir.block, variables in paths:
        _store(cells, variables, live, outer)
        ir.jump(after.label)
    ir.block = after
    return {name: cell.load() for name, cell in cells.items()}


class LoopCarried:
    """The variables that a loop changes, and that a later iteration or the code after it reads."""

    def __init__(
        self, cells: dict[str, Cell], before: Variables, live: Collection[str], outer: Any
    ) -> None:
        self.cells, self._before, self._live, self._outer = cells, before, live, outer
        self.wider: dict[str, Cell] | None = None
        for cell in cells.values():
            cell.reserve()
        _store(cells, before, live, outer)

    def load(self) -> Variables:
        return self._before | {name: cell.load() for name, cell in self.cells.items()}

    def end_iteration(self, paths: Sequence[ControlPath], at_head: Variables) -> None:
        """End an iteration on all these paths. If the cells prove too narrow, set `wider`."""
        ir = current()
        every = [self._before, at_head, *(path.variables for path in paths)]
        needed, end = _cells(every, self.cells, False), ir.new_block()
        if any(needed[name].kind != cell.kind for name, cell in self.cells.items()):
            self.wider = needed
        for ir.block, variables in paths if self.wider is None else ():
            _store(self.cells, variables, self._live, self._outer)
            ir.jump(end.label)
        ir.block = end


def widening_attempts(
    before: Variables, changed: Collection[str], live: Collection[str], outer: Sequence[Any]
) -> Iterator[LoopCarried]:
    """Yield ever wider cells until they hold the loop's values, as `total = 0` becomes a float.

    The caller emits the loop for each. All but the last attempt are undone.
    """
    cells = _cells([before], (name for name in changed if name in live), False)
    for _ in range(_MAX_WIDENINGS):
        undo = current().checkpoint()
        carried = LoopCarried(cells, before, live, outer)
        yield carried
        if carried.wider is None:
            return
        undo()
        cells = carried.wider
    raise CannotCompile("An array grows in this loop. Make it at its full size first")
