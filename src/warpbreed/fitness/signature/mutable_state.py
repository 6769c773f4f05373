"""What a function assigns or appends to, such as a count of calls, a history or a cache."""

from collections import deque
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from warpbreed.fitness.signature.accesses import ANY_KEY, Access, CodeVariable, accesses_of
from warpbreed.fitness.signature.lookup import DICTS, SCALAR_TYPES, Lookup, variable_of

CONTAINERS = *DICTS, list, set, deque
_ADDERS = "append", "appendleft", "extend", "insert", "add", "update"  # they return nothing
_MUTATORS = *_ADDERS, "setdefault", "pop", "popleft", "popitem", "remove", "discard", "clear"


class MutableState:
    """The variables, attributes and items that a function writes. `ANY_KEY` stands for any item."""

    def __init__(self) -> None:
        # By id, and with the object, so that its id is not reused.
        self._keys: dict[int, tuple[Any, list[Any]]] = {}

    def keys(self, holder: Any) -> list[Any]:
        return self._keys.get(id(_namespace(holder)), (None, []))[1]

    def has(self, holder: Any, key: Any) -> bool:
        return any(  # not `in`, which would compare arrays
            each is key or (type(each) in SCALAR_TYPES and type(each) is type(key) and each == key)
            for each in self.keys(holder)
        )

    def has_any_of(self, holders: list[Any]) -> bool:
        return not self._keys.keys().isdisjoint(map(id, holders))

    def without(self, holder: Any, entries: Any) -> dict[Any, Any]:
        """The holder's entries or attributes that are not written."""
        if not self.keys(holder):
            return entries
        return {key: value for key, value in entries.items() if not self.has(holder, key)}

    def record(self, function: FunctionType, known: dict[str, Any], lookup: Lookup) -> None:
        """Add what a function writes. `known` has the values of some of its parameters."""
        accesses = accesses_of(function.__code__)
        # After `data = data.copy()`, a write no longer reaches the argument.
        rebound = {each.variable.name for each in accesses if each.is_write and not each.steps}
        known = {name: value for name, value in known.items() if name not in rebound}
        for access in accesses:
            variable, steps, is_write, _ = access
            if not (is_write or _calls(access, _MUTATORS)):
                continue
            holder, value = variable_of(function, known, variable)
            key: Any = variable.name
            if steps:
                holder, left = lookup.follow(value, steps[:-1], lambda holder, key: False)
                key = steps[-1].key if is_write else ANY_KEY
                if isinstance(key, CodeVariable):
                    key = _fixed_indices(variable_of(function, {}, key)[1], holder)
                # Items of a list or an array that are not assigned may be data.
                growing = DICTS if is_write else CONTAINERS
                if left or (key is ANY_KEY and type(holder) not in growing):
                    continue
            if type(holder) not in SCALAR_TYPES and not self.has(holder, key):
                self._keys.setdefault(id(_namespace(holder)), (holder, []))[1].append(key)


def only_adds(access: Access) -> bool:
    """Whether an access ends in a method such as `append`, which reads nothing from a container."""
    return _calls(access, _ADDERS)


def _calls(access: Access, methods: tuple[str, ...]) -> bool:
    return any(not is_item and key in methods for is_item, key in access.steps[-1:])


def _fixed_indices(key: Any, container: Any) -> Any:
    """Return a variable's value as a key if it is a fixed index into an array, or else ANY_KEY."""
    is_fixed = isinstance(container, np.ndarray) and isinstance(key, np.ndarray | list | slice)
    return key if is_fixed else ANY_KEY


def _namespace(holder: Any) -> Any:
    return vars(holder) if type(holder) is ModuleType else holder
