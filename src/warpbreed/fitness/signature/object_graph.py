"""The graph of all code and data that a user's function can reach."""

import contextlib
import functools
import gc
import inspect
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from warpbreed.fitness.base import BuiltinFitness
from warpbreed.fitness.signature import library_objects, lookup
from warpbreed.fitness.signature.accesses import ANY_KEY, Access, accesses_of, imports_of
from warpbreed.fitness.signature.lookup import ABSENT, DICTS, MUTATED, SCALAR_TYPES, BoundMethod
from warpbreed.fitness.signature.mutable_state import CONTAINERS, MutableState, only_adds
from warpbreed.fitness.signature.user_code import UserCode
from warpbreed.storage.digest import all_code

_LONG_LIST = _MAX_SETTINGS = 1000
_BULK_DEPTH = 6
_MEMBER = object()  # the owner of a function that comes with its class or module, called or not


class NamedValue(NamedTuple):
    """A value, and how the user's code spells it. An optional one may come and go."""

    name: str
    value: Any
    is_optional: bool = False


class BulkData(NamedTuple):
    """An array of numbers, or a long list of plain values or of records of them."""

    values: Any
    is_ordered: bool = True


class Unordered(NamedTuple):
    """The members of a set, or the entries of a dict that is only looked up in."""

    members: Sequence[Any]


class ObjectGraph:
    """The code and data that a function can reach, with edges to what each object holds or reads.

    Of an object that a function only takes attributes or items from, just those are reached.
    """

    def __init__(self, function: Any, is_for_generators: bool = False) -> None:
        self._user_code, self._for_generators = UserCode(function), is_for_generators
        self._lookup = lookup.Lookup(self._user_code)
        self._found, self._hidden = MutableState(), MutableState()
        self._names: dict[int, str] = {}  # of the dicts that the function fills
        self._is_plain_class = functools.cache(
            lambda kind: kind is not object and all(b in self._user_code for b in kind.__mro__[:-1])
        )
        self.root = self._lookup.called(function)

    def walk(self, *roots: Any) -> Iterator[Any]:
        """Yield each node once."""
        seen: dict[int, Any] = {}  # with the objects, so that their ids are not reused
        waiting = list(roots)
        while waiting:
            if type(value := waiting.pop()) not in SCALAR_TYPES and id(value) not in seen:
                seen[id(value)] = value
                yield value
                waiting += self.parts(value)

    def hide_mutable_state(self, roots: Sequence[Any]) -> None:
        """Leave out of later walks whatever the called functions write."""
        names, members = set[str](), []
        for node in self.walk(*roots):
            if type(node) is BoundMethod and node.owner is _MEMBER:
                members.append(node.function)
            elif type(node) is BoundMethod and node.function in self._user_code:
                names.update(*(code.co_names for code in all_code(node.function.__code__)))
                self._found.record(node.function, _persistent_arguments(node), self._lookup)
            elif isinstance(node, functools.partial):
                self.record_arguments(node.func, *node.args, **node.keywords)
        for function in members:
            if function.__name__ in names:
                self._found.record(function, {}, self._lookup)
        self._hidden = self._found

    def record_arguments(self, function: Any, /, *args: Any, **keywords: Any) -> None:
        """Record what a function writes in the arguments that it gets at each call."""
        with contextlib.suppress(TypeError, ValueError):  # some functions have no signature
            given = inspect.signature(function).bind_partial(*args, **keywords).arguments
            inner = self._lookup.called(inspect.unwrap(function))
            inner = inner.function if type(inner) is BoundMethod else inner
            inner = getattr(inner, "__func__", inner)
            if isinstance(inner, FunctionType) and inner in self._user_code:
                self._found.record(inner, given, self._lookup)

    def parts(self, value: Any) -> Sequence[Any]:
        """Return a node's children."""
        try:
            return self._parts(value)
        except Exception:  # a proxy or a foreign object, which raises when it is looked at
            return ()

    def _parts(self, value: Any) -> Sequence[Any]:
        kind: Any = type(value)
        if kind in (tuple, list, deque, set, frozenset, *DICTS):
            return self._items(value)
        if kind is NamedValue:
            return [value.value]
        if kind is Unordered:
            members = value.members
            return [BulkData(members, False)] if self._is_bulk(members) else members
        if kind is BoundMethod:
            return self._function(value)
        if self._is_plain_class(kind):  # first, since there may be millions
            return self._object(value)
        if kind is FunctionType:
            return [self._lookup.bind(value)]
        if kind is MethodType:
            if isinstance(value.__func__, FunctionType) and value.__func__ in self._user_code:
                return [self._lookup.bind(value.__func__, value.__self__)]
            return [value.__func__, value.__self__]
        if kind is CodeType:
            names = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
            return value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, names
        if kind is BulkData or library_objects.is_generator(value):
            return ()
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value)
        if isinstance(value, ModuleType | type):
            return self._members(value) if value in self._user_code else [value.__name__]
        if isinstance(value, PurePath):
            return [str(value)]
        if isinstance(value, BuiltinFitness):
            return value._signature_data()
        if isinstance(value, functools.partial):
            return [self._lookup.called(value.func), value.args, value.keywords]
        if library_objects.is_table(value):
            left_out = [key for key in self._hidden.keys(value) if isinstance(key, str)]
            return () if self._for_generators else library_objects.table_contents(value, left_out)
        return self._object(value)

    def _items(self, value: Any) -> Sequence[Any]:
        if self._hidden.has(value, ANY_KEY):
            return self._settings_in(value) if isinstance(value, dict) else ()
        if isinstance(value, dict):
            kept = self._hidden.without(value, value)
            return [list(kept), list(kept.values()), getattr(value, "default_factory", None)]
        items = list(value)
        if isinstance(value, set | frozenset):
            return [Unordered(items)]
        for key in self._hidden.keys(value):
            with contextlib.suppress(IndexError, TypeError, ValueError):
                items[key] = [MUTATED] * len(items[key]) if type(key) is slice else MUTATED
        return [BulkData(items)] if self._is_bulk(items) else items

    def _is_bulk(self, items: Sequence[Any]) -> bool:
        """Whether items are many, and scalars or a tree of lists, tuples and dicts of them."""
        for _ in range(_BULK_DEPTH if len(items) > _LONG_LIST else 0):
            kinds = set(map(type, items)) - SCALAR_TYPES
            if not kinds or not kinds <= {list, tuple, dict}:
                return not kinds
            inner = [item for item in items if type(item) in kinds]
            if len(set(map(id, inner))) < len(inner) or self._hidden.has_any_of(inner):
                return False
            items = gc.get_referents(*inner)
        return False

    def _settings_in(self, value: dict[Any, Any]) -> list[NamedValue]:
        """Return the entries that the function leaves alone, in a dict that it also fills."""
        name = self._names.setdefault(id(value), f"(dict {len(self._names) + 1})")
        return [
            NamedValue(f"{name}[{key!r}]", held, is_optional=True)
            for key, held in islice(self._hidden.without(value, value).items(), _MAX_SETTINGS)
            if isinstance(key, str)
        ]

    def _array(self, value: Any) -> Sequence[Any]:
        written = self._hidden.keys(value)
        array = np.array(value) if written else np.asarray(value)
        for key in written:
            with contextlib.suppress(IndexError, TypeError, ValueError):
                array[key] = 0
        held = array.tolist() if array.dtype.hasobject else BulkData(array)
        mask = np.ma.getmaskarray(value) if isinstance(value, np.ma.MaskedArray) else None
        return [str(array.dtype), array.shape, held, mask, str(getattr(value, "unit", ""))]

    def _members(self, value: ModuleType | type) -> Sequence[Any]:
        parts: list[Any] = list(value.__bases__) if isinstance(value, type) else []
        for name, member in sorted(self._hidden.without(value, vars(value)).items()):
            if isinstance(member := lookup.function_in(member), FunctionType):
                parts += [name, self._lookup.bind(member, _MEMBER)]
            elif not name.startswith(("__", "_abc_")):
                parts += [name, member]
        return parts

    def _object(self, value: Any) -> Sequence[Any]:
        kind: Any = type(value)
        attributes = library_objects.attributes_of(value)
        if self._is_plain_class(kind) and not (callable(value) or self._hidden.keys(value)):
            names = sorted(attributes.keys() - library_objects.cached_properties(kind))
            return [kind, " ".join(names), *map(attributes.get, names)]
        if kind not in self._user_code:
            if "__wrapped__" in attributes:  # a cache, or one of Numba's dispatchers
                return [attributes["__wrapped__"]]
            if library_objects.is_service(value):
                return ()
        made_of, state = library_objects.pickled_contents(value)
        state = attributes if kind in self._user_code else state
        if type(state) is dict:
            state = {
                name: state[name]
                for name in sorted(self._hidden.without(value, state), key=str)
                if name not in library_objects.cached_properties(kind)
            }
        called = self._lookup.called(value)
        return [kind, made_of, state, None if called is value else called]

    def _function(self, bound: BoundMethod) -> Sequence[Any]:
        function, code = bound.function, bound.function.__code__
        if function not in self._user_code:
            if "__wrapped__" in vars(function):
                return [vars(function)["__wrapped__"]]
            return [function.__name__, *map(lookup.cell_value, function.__closure__ or ())]
        parts: list[Any] = [code, function.__defaults__, function.__kwdefaults__]
        parts.append(self._hidden.without(function, vars(function)))
        known = _self_argument(bound)
        is_passed_on = not known or not {"super", "locals", "vars"}.isdisjoint(code.co_names)
        if is_passed_on and bound.owner is not _MEMBER:
            parts.append(bound.owner)
        for access in accesses_of(code):
            if not (access.is_write or (access.is_copied and self._for_generators)):
                parts += self._read(function, known, access)
        return [*parts, *self._imported(function), *self._named_in_text(function, parts)]

    def _read(
        self, function: FunctionType, known: dict[str, Any], access: Access
    ) -> list[NamedValue]:
        holder, value = lookup.variable_of(function, known, access.variable)
        if value is ABSENT or self._hidden.has(holder, access.variable.name):
            return []
        value, left = self._lookup.follow(value, access.steps, self._hidden.has)
        if only_adds(access) and (value is ABSENT or type(value) in CONTAINERS) and len(left) == 1:
            return []
        name = access.variable.name + "".join(
            f"[{key!r}]" if is_item else f".{key}"
            for is_item, key in access.steps[: len(access.steps) - len(left)]
        )
        if self._hidden.has(value, ANY_KEY):
            self._names.setdefault(id(value), name)
        elif type(value) is dict and left and (left[0].is_item or left[0].key == "get"):
            value = Unordered(list(self._hidden.without(value, value).items()))
        return [NamedValue(name, value)]

    def _imported(self, function: FunctionType) -> Iterator[NamedValue]:
        """Yield what a function takes from the user's modules that it imports itself."""
        names = {name for code in all_code(function.__code__) for name in code.co_names}
        for statement in imports_of(function.__code__):
            package = function.__globals__.get("__package__")
            if module := self._user_code.imported(statement, package):
                held = self._hidden.without(module, vars(module))
                for name in sorted(names & held.keys()):
                    yield NamedValue(f"{module.__name__}.{name}", held[name], is_optional=True)

    def _named_in_text(self, function: FunctionType, parts: list[Any]) -> Iterator[NamedValue]:
        """Yield the globals that a function may reach through `eval`, `globals` or `query`."""
        codes, scope = list(all_code(function.__code__)), function.__globals__
        if any({"eval", "exec", "globals", "query"}.intersection(c.co_names) for c in codes):
            values = [constant for code in codes for constant in code.co_consts]
            values += [part.value for part in parts if type(part) is NamedValue]
            words = re.findall(r"\w+", " ".join(value for value in values if type(value) is str))
            held = self._hidden.without(scope, scope)
            for name in sorted(held.keys() & words):
                yield NamedValue(name, held[name], is_optional=True)


def _self_argument(bound: BoundMethod) -> dict[str, Any]:
    code = bound.function.__code__
    has_owner = bound.owner is not None and bound.owner is not _MEMBER
    return {code.co_varnames[0]: bound.owner} if has_owner and code.co_argcount else {}


def _persistent_arguments(bound: BoundMethod) -> dict[str, Any]:
    """The parameters whose values outlast a call: `self`, and those with defaults."""
    function, code = bound.function, bound.function.__code__
    names, defaults = code.co_varnames[: code.co_argcount], function.__defaults__ or ()
    given = dict(zip(reversed(names), reversed(defaults), strict=False))
    return given | (function.__kwdefaults__ or {}) | _self_argument(bound)
