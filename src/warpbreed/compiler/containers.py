"""Items, lengths and iteration, for every kind of value."""

import functools
import operator
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from warpbreed.compiler.arrays import Array, assign, copied
from warpbreed.compiler.control_flow import Path, join
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.indexing import checked_index, subscript, whole
from warpbreed.compiler.ir_builder import Unreachable, current
from warpbreed.compiler.iterators import NumberSet, OneShot, Steps
from warpbreed.compiler.loops import Length, counting, extent_of, length_of, most_of
from warpbreed.compiler.pandas_series import (
    common_labels,
    gaps_of,
    labels_after,
    labels_of,
    unlabelled,
)
from warpbreed.compiler.python_errors import check_conversion, needs_python_unless
from warpbreed.compiler.scalars import (
    BOOL,
    Number,
    Runtime,
    Scalar,
    cast,
    check,
    describe,
    is_number,
    is_weak,
    offset,
)
from warpbreed.compiler.ufuncs import apply
from warpbreed.compiler.values import (
    Listed,
    Maybe,
    NewList,
    Picked,
    as_array,
    demand_list_memory,
    fresh,
    is_array,
    is_known,
    item_kinds,
    kept,
    leaves,
    unwrapped,
)

FEW = 16  # items that are written out one by one
_LARGEST_TABLE = 1 << 22
_UNEQUAL = "The arguments of zip() differ in length"


def computed(function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """Let Python do it now."""
    try:
        with np.errstate(all="ignore"):
            result = function(*arguments, **named)
    except CannotCompile:
        raise
    except Exception as error:
        raise CannotCompile(f"It raises {type(error).__name__}: {error}".rstrip(".")) from None
    return fresh(result, [*leaves(arguments), getattr(function, "__self__", None)])


def either(condition: Number, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if condition else otherwise()`"""
    if not isinstance(condition, Scalar):
        return then() if condition else otherwise()
    code, paths = current(), []
    for code.block, compute in zip(code.branch(condition.name), (then, otherwise), strict=True):  # noqa: B020
        try:
            value = compute()
        except Unreachable:
            continue
        paths.append(Path(code.block, {"": value}))
    joined = join(paths, [""], code.held())
    if not paths:
        raise Unreachable
    return joined[""]


def truth(value: Any) -> Number:
    if isinstance(value, Scalar):
        return cast(value, BOOL, True)
    if isinstance(value, Maybe):
        return either(value.is_there, lambda: truth(value.value), lambda: False)
    if isinstance(value, Picked):
        return truth(mapped(value, bool))
    if isinstance(value, Listed | NumberSet | Steps):
        return truth(length(value))
    if isinstance(value, Array):
        raise CannotCompile("An array is neither true nor false. Use .any() or .all()")
    return computed(bool, value)


def mapped(picked: Picked, compute: Callable[[Any], Any]) -> Any:
    """Compute something from each option now, and look it up at run time."""
    results = [computed(compute, option) for option in picked.options]
    if not all(map(is_number, results)):
        return Picked(picked.number, results)
    number = as_array(results).get((picked.number,))
    return cast(number, number.dtype, all(map(is_weak, results)))


def for_each_option(picked: Picked, compute: Callable[[Any], Any], first: int = 0) -> Any:
    if first == len(picked.options) - 1:
        return compute(picked.options[first])
    return either(
        apply(np.equal, picked.number, first),
        lambda: compute(picked.options[first]),
        lambda: for_each_option(picked, compute, first + 1),
    )


def length(value: Any) -> Number:
    if isinstance(value, Array | Listed):
        return length_of(as_array(value).shape[0])
    if isinstance(value, Steps):
        return length_of(value.count)
    if isinstance(value, NumberSet):
        return length(value.members)
    if isinstance(value, OneShot):
        raise CannotCompile("An iterator has no length. Make it a list")
    return mapped(value, len) if isinstance(value, Picked) else computed(len, value)


def get_item(container: Any, key: Any) -> Any:
    if isinstance(container, Picked) and is_known(key):
        return mapped(container, lambda option: option[key])
    if isinstance(key, Picked):
        look_up = mapped if is_known(container) else for_each_option
        return look_up(key, functools.partial(get_item, container))
    if isinstance(container, Picked):
        return for_each_option(container, lambda option: get_item(option, key))
    if is_known(key) and not isinstance(container, Runtime):
        item = computed(operator.getitem, container, key)
        is_new = isinstance(key, slice) or not isinstance(item, list)
        return item if is_new else container[key]
    if isinstance(container, Steps) and is_number(key):
        return container.item(checked_index(key, container.count))
    if isinstance(container, dict):
        return _looked_up(container, key)
    if container is np.r_ and isinstance(key, tuple):
        return current().inline(np.hstack, key)
    if type(container).__name__ == "_iLocIndexer" and is_number(key) and container.obj.ndim == 1:
        container = container.obj.to_numpy()
    if isinstance(container, tuple | list) and isinstance(key, Scalar) and is_known(container):
        is_plain = all(
            is_number(item) or isinstance(item, list) or is_array(item) for item in container
        )
        if not is_plain:
            return Picked(checked_index(key, len(container)), container)
    if labels_of(container) is not None:
        return _from_column(container, key)
    view, is_copy = subscript(as_array(container), key)
    is_list = isinstance(container, Listed | list | tuple)
    if is_copy or (is_list and isinstance(key, slice)):
        view = copied(view)
    if is_list and isinstance(key, slice):
        return Listed.around(kept(view), item_kinds(container))
    return _item_of(container, view) if is_list else unwrapped(view)


def _item_of(items: Any, view: Array) -> Any:
    """A list is held as an array, but its items are what was put in: lists, arrays or numbers."""
    kinds = item_kinds(items)
    if not view.shape:
        return cast(view.get(()), view.dtype, kinds.are_python())
    return view if kinds.has_arrays else Listed.around(kept(view), kinds)


def _from_column(column: Any, key: Any) -> Any:
    if hasattr(column, "columns"):
        raise CannotCompile("A pandas object is indexed by its labels. Use .to_numpy() first")
    is_mask = is_array(key) and as_array(key).dtype == BOOL
    if is_mask:
        common_labels(column, key)  # which must agree
    labels = labels_after(labels_of(column), unlabelled(key), is_known(key), is_mask)
    item = get_item(unlabelled(column), key)
    if isinstance(item, Array):
        gaps = gaps_of(column)
        has_gaps = is_array(gaps)
        item.row_labels, item.gaps = labels, has_gaps and kept(get_item(gaps, unlabelled(key)))
    return item


def _looked_up(table: dict[Any, Any], key: Any) -> Any:
    """A dict whose keys are whole numbers, or tuples of them, becomes an array of positions."""
    wanted = key if isinstance(key, tuple) else (key,)
    keys = [each if isinstance(each, tuple) else (each,) for each in table]
    is_plain = type(table) is dict and all(
        isinstance(each, tuple) == isinstance(key, tuple) for each in table
    )
    is_whole = all(isinstance(part, int | np.integer) for each in keys for part in each)
    if not (is_plain and is_whole and {*map(len, keys)} == {len(wanted)}):
        raise CannotCompile("A dict's key must be a constant, a whole number or a Choice's option")
    lowest, shape = np.min(keys, axis=0), np.ptp(keys, axis=0) + 1
    if shape.prod(dtype=float) > _LARGEST_TABLE:
        raise CannotCompile("This dict's keys are too far apart to look up. Use an array")
    positions, message = np.full(shape, -1), "A key is not in the dict"
    positions[tuple((keys - lowest).T)] = range(len(keys))
    index = [offset(-low, whole(part)) for low, part in zip(lowest.tolist(), wanted, strict=True)]
    for part, size in zip(index, shape.tolist(), strict=True):
        check(apply(np.less_equal, 0, part), KeyError, message)
        check(apply(np.less, part, size), KeyError, message)
    position = as_array(positions).get(tuple(index))
    check(apply(np.less_equal, 0, position), KeyError, message)
    return get_item(tuple(table.values()), position)


def set_item(container: Any, key: Any, value: Any) -> None:
    if isinstance(container, Listed):
        if not is_number(key):
            raise CannotCompile("A list can be changed only one item at a time")
        container.widen_for(value)
    elif not is_array(container) or hasattr(container, "iloc"):
        demand_list_memory(container)
    elif labels_of(container) is not None:
        _from_column(container, key)  # refuses a key that is a label
    if is_number(value) and not isinstance(container, Listed):
        check_conversion(value, as_array(container).dtype)
    assign(subscript(as_array(container), key)[0], as_array(value))


def steps_of(value: Any, in_any_order: bool = False) -> Steps:
    if isinstance(value, Steps):
        return value
    if isinstance(value, OneShot):
        return value.consume()
    if isinstance(value, NumberSet):
        if not in_any_order:
            reason = "The order of a set's members is Python's own. Loop over sorted() of it"
            needs_python_unless(lambda: current().inline(_is_in_order, value.members), reason)
        return steps_of(value.members)
    if isinstance(value, range):
        return Steps(len(value), lambda at: offset(value.start, at, value.step))
    if hasattr(value, "columns"):
        value = list(value)
    if isinstance(value, Listed) or is_array(value):
        array = kept(as_array(value))

        def row(at: Number) -> Any:
            if isinstance(value, np.ndarray) and not isinstance(at, Scalar):
                return value[at]
            view = array.view(array.shape[1:], lambda index: (at, *index))
            if labels_of(value) is not None:  # a column gives Python's numbers
                return cast(view.get(()), view.dtype, True)
            return _item_of(value, view) if isinstance(value, Listed) else unwrapped(view)

        return Steps(array.shape[0], row)
    if not isinstance(value, Collection) or isinstance(value, Runtime):
        raise CannotCompile(f"It loops over {describe(value)}")
    items = value if isinstance(value, list | tuple) else list(value)
    if len(items) > FEW and all(type(item) is tuple for item in items):
        # Column by column, so that each keeps its type.
        return zipped(*(NewList(column) for column in computed(list, zip(*items, strict=True))))
    is_table = len(items) > FEW and all(is_number(item) or type(item) is list for item in items)
    return Steps(len(items), functools.partial(get_item, items), not is_table)


def _is_in_order(members: Any) -> Any:
    """Whole numbers below the size of Python's hash table each lie at their own place in it."""
    places = max(8, len(members) * 5 // 3)
    return len(members) < 2 or all(0 <= each < places and each % 1 == 0 for each in members)


def zipped(*values: Any, strict: bool = False) -> Steps:
    every = [steps_of(value) for value in values]
    counts = [steps.count for steps in every]
    if all(isinstance(count, int) for count in counts):
        if strict and len(set(counts)) > 1:
            raise CannotCompile(_UNEQUAL)
        count: Length = min(counts, default=0)
    else:
        shortest = functools.reduce(functools.partial(apply, np.minimum), map(length_of, counts))
        count = extent_of(shortest)
        for each in counts if strict else ():
            check(apply(np.equal, length_of(each), shortest), ValueError, _UNEQUAL)
    unroll = isinstance(count, int) and any(steps.unroll for steps in every)
    return Steps(count, lambda at: tuple(steps.item(at) for steps in every), unroll)


def as_list(value: Any = (), origin: Any = None) -> Any:
    steps = steps_of(value)
    if isinstance(steps.count, int) and (steps.unroll or steps.count <= FEW):
        return NewList(steps.items())
    code, most = current(), most_of(steps.count)
    if most is None:
        raise CannotCompile("A list can grow only in loops whose length is known")
    with counting(steps.count) as at:
        item = steps.item(at)
        # Its memory is set aside once, however deep in loops this is.
        loops, code.loops = code.loops, code.loops[:-1]
        block, code.block = code.block, None
        listed = Listed(origin or object(), most, as_array(item))
        code.loops, code.block = loops, block
        listed.set(at, item)
    return listed.cut_to(steps.count)
