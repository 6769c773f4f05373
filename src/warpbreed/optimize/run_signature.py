"""What must be the same for a checkpoint to belong to an optimization."""

import dataclasses
from typing import Any

from numpy.typing import NDArray

from warpbreed.algorithms.base import Method
from warpbreed.engine.checkpoint import Identity, held, mark, setting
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
