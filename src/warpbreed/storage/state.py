"""What a search must remember to go on later, on any device.

Each part of a search lists its state once, in a method `serialize(state)` that both saves and
restores. The names given there are part of the checkpoint format.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Array, Device

T = TypeVar("T")
Check = Callable[[Any], Any]


class CorruptCheckpoint(Exception):
    """A saved part is absent, or does not fit."""


@dataclass(frozen=True)
class State:
    """The named parts of a search's state. `state / "name"` is a view with that prefix.

    While saving, each method stores the value that it is given and returns it. While restoring, it
    checks the stored value and returns that instead.
    """

    parts: dict[str, Any] = field(default_factory=dict)  # NumPy arrays, and values for JSON
    is_restoring: bool = False
    prefix: str = ""

    def __truediv__(self, name: str) -> "State":
        return replace(self, prefix=f"{self.prefix}{name}/")

    def has(self, name: str) -> bool:
        """Whether a part was saved, for one that not every search has."""
        return self.prefix + name in self.parts

    def value(self, name: str, value: T, check: Check | None = None) -> T:
        """A number, a text, None, or lists and dicts of them. Unless checked, it keeps its type."""
        if not self.is_restoring:
            self.parts[self.prefix + name] = value
            return value
        return self._saved(name, check or (lambda saved: type(saved) is type(value)))

    def count(self, name: str, value: int, low: int = 0, high: int = 2**63 - 1) -> int:
        return self.value(name, int(value), lambda n: type(n) is int and low <= n <= high)

    def number(self, name: str, value: float) -> float:
        """A float, which may be infinite."""
        return float(self.host_array(name, np.array(value, np.float64)))

    def host_array(
        self, name: str, values: NDArray[Any], any_length: bool = False, check: Check | None = None
    ) -> NDArray[Any]:
        if not self.is_restoring:
            self.parts[self.prefix + name] = values.copy()
            return values
        return self._like(name, values, any_length, check).copy()

    def array(self, name: str, device: Device, array: Array, check: Check | None = None) -> None:
        """A device array, which is restored in place, since kernels are bound to it.

        Kernels do not check their indexes, so `check` must refuse any that is out of range.
        """
        if not self.is_restoring:
            self.parts[self.prefix + name] = device.download(array)
        elif array.size:
            device.write(array, self._like(name, array, False, check))

    def _like(self, name: str, other: Array, any_length: bool, check: Check | None) -> NDArray[Any]:
        def layout(array: Array) -> tuple[Any, ...]:
            return array.dtype, array.ndim, array.shape[any_length:]

        def fits(saved: object) -> bool:
            is_alike = isinstance(saved, np.ndarray) and layout(saved) == layout(other)
            return is_alike and (check is None or check(saved))

        return self._saved(name, fits)

    def _saved(self, name: str, check: Check) -> Any:
        key = self.prefix + name
        if key not in self.parts or not check(self.parts[key]):
            raise CorruptCheckpoint(f"its part {key!r} is absent or does not fit")
        return self.parts[key]
