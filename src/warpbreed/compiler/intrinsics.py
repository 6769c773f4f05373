"""The built-ins and the functions of `math` and NumPy that the compiler writes code for itself."""

import ast
import functools
import itertools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from warpbreed.compiler import prelude
from warpbreed.compiler.array_functions import ARRAY_FUNCTIONS, MAKERS, array
from warpbreed.compiler.arrays import Array
from warpbreed.compiler.containers import (
    as_list,
    computed,
    get_item,
    length,
    mapped,
    steps_of,
    truth,
    zipped,
)
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.indexing import turns, whole
from warpbreed.compiler.ir_builder import current
from warpbreed.compiler.iterators import NumberSet, OneShot, Steps
from warpbreed.compiler.loops import extent_of, length_of
from warpbreed.compiler.operators import negated, operate
from warpbreed.compiler.prelude import IN_PYTHON
from warpbreed.compiler.python_errors import (
    check_conversion,
    check_math,
    needs_python_unless,
    python_integer,
    raise_if,
)
from warpbreed.compiler.scalars import (
    INT,
    Scalar,
    allowed,
    cast,
    check,
    dtype_of,
    is_number,
    is_python,
    is_weak,
    offset,
)
from warpbreed.compiler.ufuncs import UFUNCS, apply, c_function
from warpbreed.compiler.values import (
    UNBOUND,
    Listed,
    NewList,
    Picked,
    apply_ufunc,
    as_array,
    is_known,
    item_kinds,
    kept,
    native,
)

_MOST_TUPLES = 1_000_000
_PYTHON_TYPES = {"b": bool, "i": int, "f": float}
_NUMPY_TYPES = [kind for kind in set(np.sctypeDict.values()) if np.dtype(kind).kind in "biuf"]
# Only for arguments that do not depend on the candidate.
_CONSTANT_ONLY = {
    *(np.eye, np.identity, np.logspace, np.geomspace, np.meshgrid, np.triu_indices),
    *(np.tril_indices, np.finfo, np.iinfo, np.dtype, np.einsum),
    *(np.linalg.inv, np.linalg.solve, np.linalg.cholesky, np.linalg.det, np.linalg.pinv, slice),
    *(value for value in vars(math).values() if callable(value)),
}


def _float(value: Any = 0.0) -> Scalar:
    return cast(value, allowed(float), True)


def _math(name: str) -> Callable[..., Scalar]:
    ufunc = getattr(np, {"pow": "power"}.get(name, re.sub("^a", "arc", name)))

    def compute(*values: Any) -> Scalar:
        return check_math(name, apply(ufunc, *values), *values)

    if ufunc.nin == 2:
        return lambda a, b: compute(_float(a), b if name == "pow" and is_known(b) else _float(b))
    return lambda a: compute(_float(a))


def _rounding(ufunc: np.ufunc) -> Callable[..., Scalar]:
    return lambda a: python_integer(apply(ufunc, a) if dtype_of(a).kind == "f" else a)


def _special(name: str) -> Callable[..., Scalar]:
    in_c = "tgamma" if name == "gamma" else name
    return lambda a: check_math(name, _float(c_function(in_c, _float(a))), _float(a))


def _log(value: Any, base: Any = None) -> Scalar:
    logarithm = _math("log")(value)
    return logarithm if base is None else operate(ast.Div, logarithm, _log(base))


def _round(value: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _rounding(np.rint)(value)
    if is_python(value) is False:
        return current().inline(np.round, value, ndigits)
    if dtype_of(value).kind != "f":
        return cast(current().inline(np.round, value, ndigits), INT, True)
    return current().inline(prelude.python_round, value, ndigits, is_python(value))


def _range(first: Any, stop: Any = None, step: Any = 1) -> Steps:
    start, stop, step = map(whole, (0, first, step) if stop is None else (first, stop, step))
    check(apply(np.not_equal, step, 0), ValueError, "The step of a range is 0")
    return Steps(extent_of(turns(start, stop, step)), lambda at: offset(start, at, step))


def _enumerate(values: Any, start: Any = 0) -> Steps:
    steps = steps_of(values)
    return Steps(steps.count, lambda at: (offset(start, at), steps.item(at)), steps.unroll)


def _reversed(values: Any) -> Steps:
    if isinstance(values, OneShot | NumberSet):
        raise CannotCompile(f"{values.what.capitalize()} cannot be reversed. Make it a list")
    steps = steps_of(values)
    last = offset(-1, length_of(steps.count))
    return Steps(steps.count, lambda at: steps.item(offset(last, at, -1)), steps.unroll)


def _map(function: Any, *values: Any) -> Steps:
    steps = zipped(*values)
    return Steps(steps.count, lambda at: current().inline(function, *steps.item(at)), steps.unroll)


def _pairwise(values: Any) -> Steps:
    steps = steps_of(values)
    count = offset(-1, length_of(steps.count))
    count = apply(np.maximum, 0, count) if isinstance(count, Scalar) else max(0, count)
    return Steps(
        extent_of(count), lambda at: (steps.item(at), steps.item(offset(1, at))), steps.unroll
    )


def _combinatoric(function: Any) -> Callable[..., Any]:
    def listed(*given: Any, **named: Any) -> Steps:
        pools = (value if is_number(value) else steps_of(value).items() for value in given)
        every = NewList(itertools.islice(computed(function, *pools, **named), _MOST_TUPLES + 1))
        if len(every) > _MOST_TUPLES:
            raise CannotCompile(f"It lists over {_MOST_TUPLES:,} tuples. Write nested loops")
        return steps_of(every)

    return listed


def _one_shot(function: Callable[..., Steps]) -> Callable[..., OneShot]:
    @functools.wraps(function)
    def make(*given: Any, **named: Any) -> OneShot:
        steps = function(*given, **named)
        return OneShot(lambda: steps)

    return make


def _set(values: Any) -> NumberSet:
    items = as_list(steps_of(values, in_any_order=True))
    numbers = as_array(items)
    if len(numbers.shape) != 1:
        raise CannotCompile("A set can hold only numbers")
    return NumberSet(Listed.around(current().inline(prelude.distinct, numbers), item_kinds(items)))


def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> NewList:
    source = as_array(ary)
    if not is_known((source.shape, indices_or_sections, axis)):
        raise CannotCompile("Where an array is split must not depend on the candidate")
    pieces = computed(np.split, np.broadcast_to(0, source.shape), indices_or_sections, axis)  # type: ignore[arg-type]
    if is_number(indices_or_sections):
        cuts = list(itertools.accumulate(piece.shape[axis] for piece in pieces[:-1]))
    else:
        cuts = list(indices_or_sections)
    before = (slice(None),) * (axis % len(source.shape))
    ends = itertools.pairwise([0, *cuts, None])
    return NewList(get_item(source, (*before, slice(a, b))) for a, b in ends)


def _isinstance(value: Any, kinds: Any) -> Any:
    if isinstance(value, Picked):
        return mapped(value, lambda option: isinstance(option, kinds))
    if isinstance(value, OneShot | NumberSet | Steps):
        raise CannotCompile(f"isinstance() is not supported for {value.what}")
    if isinstance(value, Scalar):
        value = _PYTHON_TYPES[value.dtype.kind]() if value.weak else value.dtype.type()
    example = (
        np.empty(0) if isinstance(value, Array) else [] if isinstance(value, Listed) else value
    )
    return isinstance(example, kinds)


def _extreme(lowest: bool) -> Callable[..., Any]:
    def extreme(first: Any, *others: Any, key: Any = None, default: Any = UNBOUND) -> Any:
        values = (first, *others) if others else first
        if default is not UNBOUND:
            return current().inline(prelude.best_or, values, min if lowest else max, key, default)
        if key is not None:
            beats = native(lambda a, b: operate(ast.Lt if lowest else ast.Gt, a, b))
            return current().inline(prelude.best_by, values, key, beats)
        return current().inline(prelude.lowest if lowest else prelude.highest, values)

    return extreme


def _ufunc(ufunc: np.ufunc) -> Callable[..., Any]:
    if ufunc.nin == 1:
        return lambda a: apply_ufunc(ufunc, a)
    return lambda a, b: apply_ufunc(ufunc, a, b)


def _numpy_number(kind: type, value: Any) -> Any:
    if is_weak(value):
        check_conversion(value, np.dtype(kind))
    return array(value, kind)


def _refuse(reason: str) -> None:
    raise CannotCompile(reason)


def _abs(value: Any) -> Any:
    if isinstance(value, list | tuple | Listed):
        raise CannotCompile("abs() needs a number or an array")
    result = apply_ufunc(np.absolute, value)
    if is_number(value):
        result.is_python = is_python(value)
    return result


def _strong(compute: Callable[..., Any]) -> Callable[..., Any]:
    """A NumPy function gives a NumPy number, also for Python numbers."""

    @functools.wraps(compute)
    def strong(*values: Any) -> Any:
        result = compute(*values)
        return cast(result, result.dtype) if is_number(result) else result

    return strong


_ITERATORS: dict[Any, Callable[..., Any]] = {
    zip: zipped,
    enumerate: _enumerate,
    reversed: _reversed,
    map: _map,
    itertools.pairwise: _pairwise,
    **{
        function: _combinatoric(function)
        for function in (itertools.combinations, itertools.permutations, itertools.product)
    },
}
# With these, the functions of `library` speak to the compiler.
_DIRECTIVES: dict[Any, Callable[..., Any]] = {
    prelude.unsupported: _refuse,
    prelude.raises_if: lambda condition: raise_if(lambda: truth(condition)),
    prelude.needs_python_if: lambda test, reason: needs_python_unless(
        lambda: negated(current().inline(test)), reason
    ),
    prelude.in_any_order: lambda values: steps_of(values, in_any_order=True),
    prelude.multiply_add: lambda *values: _float(c_function("fma", *map(_float, values))),
}
_SAME_AS_NUMPY = (
    "sin cos tan sinh cosh tanh exp exp2 expm1 log2 log10 log1p sqrt cbrt fabs copysign fmod isnan "
    "isinf isfinite asin acos atan asinh acosh atanh atan2 pow"
)
NATIVES: dict[Any, Callable[..., Any]] = {
    **MAKERS,
    **ARRAY_FUNCTIONS,
    **{function: _one_shot(ours) for function, ours in _ITERATORS.items()},
    **{ufunc: _strong(_ufunc(ufunc)) for ufunc in UFUNCS},
    **{kind: functools.partial(_numpy_number, kind) for kind in _NUMPY_TYPES},
    **{getattr(math, name): _math(name) for name in _SAME_AS_NUMPY.split()},
    **{getattr(math, name): _rounding(getattr(np, name)) for name in ("floor", "ceil", "trunc")},
    **{getattr(math, name): _special(name) for name in ("erf", "erfc", "gamma", "lgamma")},
    math.log: _log,
    math.hypot: lambda *sides: functools.reduce(_math("hypot"), sides[1:], _abs(_float(sides[0]))),
    **_DIRECTIVES,
    abs: _abs,
    bool: truth,
    dict: lambda given=(), /, **named: computed(dict, given, **kept(named)),
    divmod: lambda a, b: (operate(ast.FloorDiv, a, b), operate(ast.Mod, a, b)),
    float: _float,
    int: lambda value=0: python_integer(value),
    isinstance: _isinstance,
    len: length,
    list: lambda values=(): as_list(values),
    max: _extreme(False),
    min: _extreme(True),
    pow: lambda base, exponent: operate(ast.Pow, base, exponent),
    range: _range,
    set: _set,
    np.split: _split,
    round: _round,
    tuple: lambda values: tuple(steps_of(values).items()),
}


def can_compute_now(function: Any) -> bool:
    """Whether it always gives the same for the same arguments, and changes nothing."""
    is_supported = function in NATIVES or function in IN_PYTHON or function in _CONSTANT_ONLY
    return is_supported and function not in {*MAKERS, *_ITERATORS, *_DIRECTIVES}
