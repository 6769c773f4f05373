"""What must be the same for a checkpoint to belong to an optimization."""

import dataclasses
from typing import Any

from numpy.typing import NDArray

from warpbreed.algorithms.base import Method
from warpbreed.algorithms.local.base import LocalSearch
from warpbreed.engine.checkpoint import Identity, mark, setting
from warpbreed.problems.distances import RULE_NAMES, Distances
from warpbreed.spaces.description import described
from warpbreed.spaces.domain import Domain

_LONGEST_SPACE = 200


def identity_of(
    domain: Domain, method: Method | None, sign: float, starts: NDArray[Any]
) -> Identity:
    space = described(domain)
    identity = {
        "the kind of run": "minimize" if sign > 0 else "maximize",
        "the space": space if len(repr(space)) <= _LONGEST_SPACE else mark(space),
        "x0": mark(starts) if len(starts) else None,
        "the algorithm": method and type(method).__name__,
    }
    fields: Any = dataclasses.fields(method) if dataclasses.is_dataclass(method) else ()
    defaults = {field.name: setting(field.default) for field in fields}
    for name, value in vars(method).items() if method else ():
        if not name.startswith("_") and (kept := held(value)) != defaults.get(name):
            identity[f"the algorithm's {name}"] = kept
    return identity


def held(value: Any) -> Any:
    if isinstance(value, Distances):
        return mark((RULE_NAMES[value.rule], value.table))
    if isinstance(value, list | tuple):
        return list(map(held, value))
    if isinstance(value, LocalSearch | Method):
        return mark([type(value).__name__, *map(held, vars(value).values())])
    return setting(value)
