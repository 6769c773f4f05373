"""A function that is being inlined."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from inspect import Signature
from typing import Any, NamedTuple

from warpbreed.compiler.control_flow import Path, Variables
from warpbreed.compiler.errors import CannotCompile, Place
from warpbreed.compiler.ir_builder import current
from warpbreed.compiler.liveness import Flow, Names
from warpbreed.compiler.scalars import Runtime
from warpbreed.compiler.values import UNBOUND, Maybe


class Home(NamedTuple):
    """Where a function was defined."""

    file: str
    lines: list[str]
    is_ours: bool  # so a fault is put down to the user's line that called it
    names: Mapping[str, Any]  # its closure, its globals and the built-ins


@dataclass
class Frame:
    name: str
    home: Home
    parent: "Frame | None"  # the function that it is nested in
    variables: Variables
    own_names: Names = frozenset()
    flow: Flow = field(default_factory=lambda: Flow([]))
    outer: tuple[Any, ...] = ()  # what the calling functions hold
    is_reduction: bool = False  # such as `sum(...)` of a comprehension, in which order is no matter
    returns: list[Path] = field(default_factory=list)
    breaks: list[Path] = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)

    def look_up(self, name: str) -> Any:
        value = self.variables.get(name, UNBOUND)
        if isinstance(value, Maybe) and value.otherwise is UNBOUND:
            return value.demand()
        if value is not UNBOUND:
            return value
        if name in self.own_names:
            raise CannotCompile(f"`{name}` is read before it has a value")
        if self.parent is not None:
            return self.parent.look_up(name)
        if name not in self.home.names:
            raise CannotCompile(f"`{name}` is not defined")
        return self.home.names[name]

    def arrive_at(self, node: Any) -> None:
        if not self.home.is_ours:
            text = self.home.lines[node.lineno - 1].strip()
            current().place = Place(self.home.file, node.lineno, self.name, text)

    def leave(self, paths: list[Path], variables: Variables | None = None) -> None:
        """End the current block, for a join to go on from."""
        code = current()
        if code.block is not None:
            paths.append(Path(code.block, dict(self.variables) if variables is None else variables))
        code.block = None


@dataclass(frozen=True, eq=False)
class Nested(Runtime):
    """A function or a lambda that is defined inside another."""

    what = "a function"

    name: str
    body: list[Any]
    signature: Signature
    parent: Any  # a Frame, or None at the top level
    is_comprehension: bool = False
    is_reduction: bool = False
