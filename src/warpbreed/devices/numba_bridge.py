"""The part of compiling a plain-Python kernel that is the same for every Numba target."""

from collections.abc import Callable, Hashable
from types import CellType, FunctionType
from typing import Any

import numpy as np

from warpbreed.devices.arguments import Layout, TupleArgument
from warpbreed.devices.cache import captured


class JitBinder:
    """Applies `jit` to a kernel and its helpers, once for all the kernels that share them.

    `replaced` maps plain functions to the target's own versions of them.
    """

    def __init__(self, jit: Callable[[FunctionType], Any], replaced: dict[Any, Any]) -> None:
        self._jit, self._replaced = jit, replaced
        self._bound: dict[Hashable, Any] = {}

    def __call__(self, function: Any) -> Any:
        """Bind a function and all plain functions that it calls, unless the target has its own."""
        if function in self._replaced:
            return self._replaced[function]
        reads = {
            name: self(value) if isinstance(value, FunctionType) else value
            for name, value in captured(function).items()
        }
        code, defaults = function.__code__, function.__defaults__
        # Not the function itself: closures are made anew, and globals can change.
        key = code, repr(defaults), *((name, _typed_key(value)) for name, value in reads.items())
        if key not in self._bound:
            cells = tuple(CellType(reads.pop(name)) for name in code.co_freevars)
            scope = function.__globals__ | reads
            self._bound[key] = self._jit(FunctionType(code, scope, None, defaults, cells))
            _ignore_literals(self._bound[key])
        return self._bound[key]


def _typed_key(value: Any) -> Any:
    """A cache key that tells 1, 1.0 and True apart, since they compile differently."""
    return (type(value), repr(value)) if isinstance(value, int | float | tuple) else value


def _ignore_literals(dispatcher: Any) -> None:
    """Keep Numba from compiling the function again for each constant that it is called with."""
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template_for(
        tuple(getattr(kind, "literal_type", kind) for kind in kinds), named
    )


def entry_point(
    layout: Layout, body: str, types: Any, **scope: Any
) -> tuple[FunctionType, tuple[Any, ...]]:
    """Return `entry(first, last, *flat values)` and its Numba signature.

    `body` is its source, with a `{call}` wherever the kernel is to run on `item`. `scope` holds
    `kernel`, `carray` and whatever else the body names.
    """
    parameters = {"first": types.int64, "last": types.int64}

    def parameter(numba_type: Any) -> str:
        name = f"value{len(parameters)}"
        parameters[name] = numba_type
        return name

    def rebuild(members: Layout) -> str:
        parts = []
        for member in members:
            if isinstance(member, TupleArgument):
                name = f"group{len(scope)}"
                scope[name] = member.kind
                parts.append(f"{name}({rebuild(member.members)})")
                continue
            element = getattr(types, np.dtype(member.dtype).name)
            if member.dimensions:
                pointer = parameter(types.CPointer(element))
                shape = "".join(f"{parameter(types.int64)}, " for _ in range(member.dimensions))
                parts.append(f"carray({pointer}, ({shape}))")
            else:
                parts.append(parameter(element))
        return "".join(f"{part}, " for part in parts)

    call = f"kernel(item, {rebuild(layout)})"
    source = f"def entry({', '.join(parameters)}):{body.format(call=call)}"
    scope["__name__"] = __name__
    exec(source, scope)
    return scope["entry"], tuple(parameters.values())
