"""Counted loops. On a GPU, the lanes of a candidate split one that only adds things up.

Outside such a loop all lanes do the same work on the same values, so they never part ways.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpbreed.compiler.ir_builder import UNKNOWN_TURNS, Code, OpenLoop, current
from warpbreed.compiler.scalars import BOOL, INT, Number, Scalar, Slot, cast, emit, offset, select
from warpbreed.compiler.ufuncs import apply
from warpbreed.devices.warps import WARP

_FEWEST_TURNS_PER_LANE = 3
_SHUFFLE = "{i32, i1} @llvm.nvvm.shfl.sync.i32"
_BUTTERFLY = 3
_WORD, _STATUS = np.dtype(np.uint32), np.dtype(np.int32)


class Extent(NamedTuple):
    """A length that varies."""

    length: Scalar
    most: Any  # None if there is no telling


Length = int | Extent


def length_of(extent: Length) -> Number:
    if not isinstance(extent, Extent):
        return extent
    length = cast(extent.length, INT, True)
    length.span = None if extent.most is None else (0, extent.most)
    return length


def extent_of(length: Number) -> Length:
    """The length must not be below 0."""
    return Extent(length, length.span and length.span[1]) if isinstance(length, Scalar) else length


def most_of(extent: Length) -> Any:
    return extent.most if isinstance(extent, Extent) else extent


class Accumulator(NamedTuple):
    slot: Slot
    combine: np.ufunc
    neutral: Any


@contextlib.contextmanager
def counting(
    count: Length, accumulators: Sequence[Accumulator] = (), node: Any = None
) -> Iterator[Scalar]:
    """The `with` block writes the loop's body. Give accumulators if they are all it changes."""
    code, most = current(), most_of(count)
    lanes = code.target.lanes if accumulators and code.split is None else 1
    if (most or 0) < _FEWEST_TURNS_PER_LANE * lanes or node in code.lessons.serial:
        lanes = 1
    with _splitting(code, accumulators, node) if lanes > 1 else contextlib.nullcontext():
        counter, head = (
            Slot(INT, Scalar(INT, "%lane", True) if lanes > 1 else 0, True),
            code.new_block(),
        )
        code.jump(head.label)
        code.block = head
        index = counter.load()
        index.span = None if most is None else (0, max(0, most - 1))
        code.block, end = code.branch(cast(apply(np.less, index, length_of(count)), BOOL).name)
        turns = UNKNOWN_TURNS if most is None else -(-most // lanes)
        with code.within(OpenLoop(code.tick(), most, turns)):
            yield index
            counter.store(offset(lanes, index))
        code.jump(head.label)
        code.block = end


@contextlib.contextmanager
def _splitting(code: Code, accumulators: Sequence[Accumulator], node: Any) -> Iterator[None]:
    is_first = emit(BOOL, "icmp eq i64 %lane, 0")
    for slot, _, neutral in accumulators:
        slot.store(select(is_first, slot.load(), neutral))
    # A lane that fails must still meet the others.
    meeting, outer, faults = code.new_block(), code.failure_label, len(code.faults)
    code.split, code.failure_label = (node, code.tick()), meeting.label
    raise_sites = code.raise_sites
    yield
    code.split, code.failure_label = None, outer
    code.jump(meeting.label)
    code.block = meeting
    for slot, combine, _ in accumulators:
        slot.store(_across_lanes(slot.load(), combine))
    if code.raise_sites > raise_sites:
        with code.free_of_charge():
            code.raised.store(_across_lanes(code.raised.load(), np.logical_or))
    if len(code.faults) > faults:
        status = _across_lanes(emit(_STATUS, "load i32, i32* %status"), np.maximum)
        code.line(f"store {status}, i32* %status")
        code.block, rest = code.branch(cast(status, BOOL).name)
        code.jump(outer)
        code.block = rest


def _across_lanes(value: Scalar, combine: np.ufunc) -> Scalar:
    """Every lane ends with the same result, from a fixed order."""
    value = cast(value, value.dtype)
    for step in range(current().target.lanes.bit_length() - 1):
        value = cast(apply(combine, value, _from_lane(value, 1 << step)), value.dtype)
    return value


def _from_lane(value: Scalar, distance: int) -> Scalar:
    code, dtype = current(), value.dtype
    code.declarations.add(f"declare {_SHUFFLE}(i32, i32, i32, i32, i32)")

    def swapped(word: Scalar) -> Scalar:
        arguments = f"i32 %team, i32 {_BUTTERFLY}, {word}, i32 {distance}, i32 {WARP - 1}"
        pair = code.value(f"call {_SHUFFLE}({arguments})")
        return emit(_WORD, f"extractvalue {{i32, i1}} {pair}, 0", work=0)

    whole = np.dtype(f"u{dtype.itemsize}")
    bits = value if dtype.kind != "f" else emit(whole, f"bitcast {value} to i{8 * whole.itemsize}")
    result = swapped(cast(bits, _WORD))
    if dtype.itemsize == 8:
        high = swapped(cast(emit(whole, f"lshr {bits}, 32"), _WORD))
        result = emit(
            whole, f"or {cast(result, whole)}, {code.value(f'shl {cast(high, whole)}, 32')}"
        )
    if dtype.kind != "f":
        return cast(result, dtype)
    return emit(dtype, f"bitcast {result} to {str(value).split()[0]}")
