"""What must be the same for a checkpoint to belong to an optimization."""

import dataclasses
from typing import Any

from numpy.typing import NDArray

from warpbreed.algorithms.base import AlgorithmSpec
from warpbreed.engine.checkpoint import (
    RunSignature,
    data_digest,
    nested_signature_value,
    signature_value,
)
from warpbreed.spaces.description import describe_domain
from warpbreed.spaces.domain import Domain

_MAX_SPACE_CHARACTERS = 200


def run_signature(
    domain: Domain, method: AlgorithmSpec | None, sign: float, starts: NDArray[Any]
) -> RunSignature:
    space = describe_domain(domain)
    signature = {
        "the kind of run": "minimize" if sign > 0 else "maximize",
        "the space": space if len(repr(space)) <= _MAX_SPACE_CHARACTERS else data_digest(space),
        "x0": data_digest(starts) if len(starts) else None,
        "the algorithm": method and type(method).__name__,
    }
    fields: Any = dataclasses.fields(method) if dataclasses.is_dataclass(method) else ()
    defaults = {field.name: signature_value(field.default) for field in fields}
    for name, value in vars(method).items() if method else ():
        if not name.startswith("_") and (kept := nested_signature_value(value)) != defaults.get(
            name
        ):
            signature[f"the algorithm's {name}"] = kept
    return signature
