"""Any program as a directed acyclic graph (DAG) of the operations that reach its outputs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from warpbreed.machine.operators import Operator

T = TypeVar("T")
RESULT = 4  # a row of DagArrays is an operator, the slots of three arguments, and its result's


class Column(NamedTuple):
    """A leaf that reads one input of a program, or one column of a table."""

    number: int


Argument = Column | float | int  # an int is the index of an earlier node


class DagNode(NamedTuple):
    """One operation of a `Dag`."""

    operator: Operator
    arguments: tuple[Argument, ...]


class Dag(NamedTuple):
    """A program as operations in topological order, and the arguments that are its outputs."""

    nodes: tuple[DagNode, ...]
    outputs: tuple[Argument, ...]

    def fold(self, leaf: Callable[[Any], T], apply: Callable[[Operator, list[T]], T]) -> list[T]:
        """Combine values from the leaves up, each node once. Return those of the outputs."""
        values: dict[int, T] = {}
        last_uses = {a: n for n, node in enumerate(self.nodes) for a in _links(node.arguments)}
        last_uses |= dict.fromkeys(_links(self.outputs), len(self.nodes))

        def value(argument: Argument) -> T:
            return values[argument] if isinstance(argument, int) else leaf(argument)

        for number, (operator, arguments) in enumerate(self.nodes):
            values[number] = apply(operator, list(map(value, arguments)))
            for unused in {each for each in _links(arguments) if last_uses[each] == number}:
                del values[unused]
        return list(map(value, self.outputs))

    def arguments(self) -> list[Argument]:
        """Return the arguments of every node, and then the outputs."""
        return [*(each for node in self.nodes for each in node.arguments), *self.outputs]

    def use_counts(self) -> list[int]:
        every = _links(self.arguments())
        return np.bincount(np.array(every, int), minlength=len(self.nodes)).tolist()

    def without_dead(self) -> "Dag":
        live = set(_links(self.outputs))
        for number in reversed(range(len(self.nodes))):
            live.update(_links(self.nodes[number].arguments) if number in live else ())
        slots = {old: new for new, old in enumerate(sorted(live))}

        def moved(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
            return tuple(slots[a] if isinstance(a, int) else a for a in arguments)

        kept = (self.nodes[old] for old in slots)
        nodes = tuple(DagNode(node.operator, moved(node.arguments)) for node in kept)
        return Dag(nodes, moved(self.outputs))


def _links(arguments: Sequence[Argument]) -> list[int]:
    return [argument for argument in arguments if isinstance(argument, int)]


class DagBuilder:
    """Builds a `Dag` node by node. Equal nodes are shared."""

    def __init__(self) -> None:
        self._nodes: list[DagNode] = []
        self._known: dict[str, int] = {}

    def apply(self, operator: Operator, arguments: Sequence[Argument]) -> int:
        key = f"{operator.name}{list(arguments)}"  # as text, since 1 == 1.0
        if key not in self._known:
            self._known[key] = len(self._nodes)
            self._nodes.append(DagNode(operator, tuple(arguments)))
        return self._known[key]

    def finish(self, outputs: Sequence[Argument]) -> Dag:
        return Dag(tuple(self._nodes), tuple(outputs)).without_dead()


class DagArrays(NamedTuple):
    """A `Dag` as arrays, which compiled code can hold too. The first values are the inputs."""

    rows: Any
    values: Any  # the constants are in place
    outputs: Any  # slots in `values`
    scratch: Any


def dag_from_arrays(
    arrays: DagArrays, count: int, operators: Sequence[Operator], inputs: int
) -> Dag:
    rows: NDArray[Any] = arrays.rows[:count]
    results = {slot: number for number, slot in enumerate(rows[:, RESULT].tolist())}

    def argument(slot: int) -> Argument:
        if slot < inputs:
            return Column(slot)
        return results[slot] if slot in results else float(arrays.values[slot])

    nodes = (
        DagNode(operators[number], tuple(map(argument, slots[: operators[number].arity])))
        for number, *slots in rows.tolist()
    )
    return Dag(tuple(nodes), tuple(map(argument, arrays.outputs.tolist())))
