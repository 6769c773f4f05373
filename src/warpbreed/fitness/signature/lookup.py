"""Finds the object that a path such as `config.limits["low"]` leads to, without running code."""

import dataclasses
import functools
import inspect
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from warpbreed.fitness.signature.accesses import ANY_KEY, CodeVariable, PathStep
from warpbreed.fitness.signature.user_code import UserCode

SCALAR_TYPES = frozenset((type(None), bool, int, float, complex, str, bytes))
DICTS = dict, defaultdict, OrderedDict, Counter
ABSENT, MUTATED = "(absent)", "(own state)"  # placeholders; their text is file format


@dataclasses.dataclass(eq=False)
class BoundMethod:
    """A function, and the object that is its `self`, if it has one."""

    function: FunctionType
    owner: Any


class Lookup:
    """Follows paths through the user's modules, classes, objects, dicts and lists."""

    def __init__(self, user_code: UserCode) -> None:
        self._user_code = user_code
        self._bound: dict[tuple[int, int], BoundMethod] = {}

    def bind(self, function: FunctionType, owner: Any = None) -> BoundMethod:
        """Return the same object for the same pair, so that a walk notices recursion."""
        return self._bound.setdefault((id(function), id(owner)), BoundMethod(function, owner))

    def called(self, value: Any) -> Any:
        """Return what a call of this value runs: for the user's own object, its `__call__`."""
        method: Any = callable(value) and inspect.getattr_static(type(value), "__call__", None)
        return self.bind(method, value) if method in self._user_code else value

    def follow(
        self, value: Any, steps: Sequence[PathStep], is_written: Callable[[Any, Any], bool]
    ) -> tuple[Any, Sequence[PathStep]]:
        """Return the last value that can be found, and the steps that are left."""
        for i, (is_item, key) in enumerate(steps):
            if is_written(value, key):
                return MUTATED, ()
            if type(value) in DICTS and key == "get" and not is_item and steps[i + 1 :]:
                continue
            if is_item and is_written(value, ANY_KEY):
                return value, steps[i:]
            if is_item and type(value) in DICTS and type(key) in SCALAR_TYPES:
                value = value.get(key, ABSENT)
                continue
            found = _item(value, key) if is_item else self._attribute(value, key)
            if found is ABSENT:
                return value, steps[i:]
            if type(value := found) is BoundMethod:
                return value, steps[i + 1 :]
        return value, ()

    def _attribute(self, value: Any, name: str) -> Any:
        if isinstance(value, ModuleType | type) and value not in self._user_code:
            return ABSENT
        kind = value if isinstance(value, type) else type(value)
        if isinstance(inspect.getattr_static(kind, "__getattribute__"), FunctionType):
            return ABSENT
        member = inspect.getattr_static(kind, name, ABSENT)
        is_cached = isinstance(member, functools.cached_property)
        found = member if is_cached else inspect.getattr_static(value, name, ABSENT)
        if found is not member or not hasattr(type(found), "__get__"):
            return found
        if isinstance(found, MemberDescriptorType) or name in getattr(kind, "_fields", ()):
            return getattr(value, name, ABSENT)
        if (function := function_in(found)) not in self._user_code:
            return ABSENT
        if isinstance(found, classmethod):
            return self.bind(function, kind)
        has_self = kind is not value and not isinstance(found, staticmethod)
        return self.bind(function, value) if has_self else function


def _item(value: Any, key: Any) -> Any:
    if type(value) in (list, tuple) and type(key) is int and 0 <= key < len(value):
        return value[key]
    is_column = type(key) is str and type(value).__name__ == "DataFrame" and key in value.columns
    return value[key] if is_column else ABSENT


def variable_of(
    function: FunctionType, known: dict[str, Any], variable: CodeVariable
) -> tuple[Any, Any]:
    """Return what holds a variable between calls, and its value. `known` has some parameters'."""
    name, free = variable.name, function.__code__.co_freevars
    if variable.is_global:
        return function.__globals__, function.__globals__.get(name, ABSENT)
    if name in free and function.__closure__:
        return (cell := function.__closure__[free.index(name)]), cell_value(cell)
    return None, known.get(name, ABSENT)


def function_in(member: Any) -> Any:
    """The function behind a member of a class, or else the member."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, functools.cached_property):
        return member.func
    return member.__func__ if isinstance(member, staticmethod | classmethod) else member


def cell_value(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # it is not assigned yet
        return ABSENT
