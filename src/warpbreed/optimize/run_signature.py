"""What must be the same for a checkpoint to belong to an optimization."""

import dataclasses
from typing import Any

from numpy.typing import NDArray

from warpbreed.algorithms.base import AlgorithmSpec
from warpbreed.engine.checkpoint import (
    RunSignature,
    data_digest,
    signature_value,
)
from warpbreed.options import RunOptions, signature_entries
from warpbreed.spaces.description import describe_domain
from warpbreed.spaces.domain import Domain

_MAX_SPACE_CHARACTERS = 200


def run_signature(
    domain: Domain,
    algorithm: AlgorithmSpec | None,
    sign: float,
    x0: NDArray[Any],
    options: RunOptions,
) -> RunSignature:
    space = describe_domain(domain)
    signature = {
        "the kind of run": "minimize" if sign > 0 else "maximize",
        "the space": space if len(repr(space)) <= _MAX_SPACE_CHARACTERS else data_digest(space),
        "x0": data_digest(x0) if len(x0) else None,
        "the algorithm": algorithm and type(algorithm).__name__,
    }
    fields: Any = dataclasses.fields(algorithm) if dataclasses.is_dataclass(algorithm) else ()
    defaults = {field.name: signature_value(field.default) for field in fields}
    for name, value in vars(algorithm).items() if algorithm else ():
        if not name.startswith("_") and (entry := signature_value(value)) != defaults.get(name):
            signature[f"the algorithm's {name}"] = entry
    return signature | signature_entries(options, signature_value)
