"""Any program as the list of operations that it really does."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from warpbreed.machine.operators import Operator

T = TypeVar("T")
RESULT = 4  # a row of a listing is an operator, three arguments and this, all places of values


class Column(NamedTuple):
    number: int


Argument = Column | float | int  # an int is the number of an earlier step


class Step(NamedTuple):
    operator: Operator
    arguments: tuple[Argument, ...]


class Steps(NamedTuple):
    steps: tuple[Step, ...]
    outputs: tuple[Argument, ...]

    def fold(self, leaf: Callable[[Any], T], apply: Callable[[Operator, list[T]], T]) -> list[T]:
        """Combine values from the leaves up, each step once. Return those of the outputs."""
        values: dict[int, T] = {}
        last_uses = {a: n for n, step in enumerate(self.steps) for a in _links(step.arguments)}
        last_uses |= dict.fromkeys(_links(self.outputs), len(self.steps))

        def value(argument: Argument) -> T:
            return values[argument] if isinstance(argument, int) else leaf(argument)

        for number, (operator, arguments) in enumerate(self.steps):
            values[number] = apply(operator, list(map(value, arguments)))
            for spent in {each for each in _links(arguments) if last_uses[each] == number}:
                del values[spent]
        return list(map(value, self.outputs))

    def arguments(self) -> list[Argument]:
        """Those of every step, and the outputs."""
        return [*(each for step in self.steps for each in step.arguments), *self.outputs]

    def uses(self) -> list[int]:
        every = _links(self.arguments())
        return np.bincount(np.array(every, int), minlength=len(self.steps)).tolist()

    def without_dead(self) -> "Steps":
        live = set(_links(self.outputs))
        for number in reversed(range(len(self.steps))):
            live.update(_links(self.steps[number].arguments) if number in live else ())
        places = {old: new for new, old in enumerate(sorted(live))}

        def moved(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
            return tuple(places[a] if isinstance(a, int) else a for a in arguments)

        kept = (self.steps[old] for old in places)
        return Steps(tuple(Step(s.operator, moved(s.arguments)) for s in kept), moved(self.outputs))


def _links(arguments: Sequence[Argument]) -> list[int]:
    return [argument for argument in arguments if isinstance(argument, int)]


class Builder:
    """Collects steps. One that it has already is not added again."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._known: dict[str, int] = {}

    def apply(self, operator: Operator, arguments: Sequence[Argument]) -> int:
        key = f"{operator.name}{list(arguments)}"  # as text, since 1 == 1.0
        if key not in self._known:
            self._known[key] = len(self._steps)
            self._steps.append(Step(operator, tuple(arguments)))
        return self._known[key]

    def finish(self, outputs: Sequence[Argument]) -> Steps:
        return Steps(tuple(self._steps), tuple(outputs)).without_dead()


class Listing(NamedTuple):
    """Steps as arrays, which compiled code can hold too. The first values are the inputs."""

    rows: Any
    values: Any  # the constants are in place
    outputs: Any  # places of values
    notes: Any  # scratch memory


def steps_of(listing: Listing, count: int, operators: Sequence[Operator], inputs: int) -> Steps:
    rows: NDArray[Any] = listing.rows[:count]
    results = {place: number for number, place in enumerate(rows[:, RESULT].tolist())}

    def argument(place: int) -> Argument:
        if place < inputs:
            return Column(place)
        return results[place] if place in results else float(listing.values[place])

    steps = (
        Step(operators[number], tuple(map(argument, places[: operators[number].arity])))
        for number, *places in rows.tolist()
    )
    return Steps(tuple(steps), tuple(map(argument, listing.outputs.tolist())))
