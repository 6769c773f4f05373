"""A space as JSON values, by which a checkpoint or a log recognises its own."""

import math
import re
from typing import Any

import numpy as np

from warpbreed.spaces.domain import Domain
from warpbreed.spaces.grammars.grammar import Grammar
from warpbreed.spaces.programs import ProgramVariables
from warpbreed.spaces.variables import LOG, Variables


def describe_domain(domain: Domain) -> Any:
    return domain.assemble([_describe(field.variables) for field in domain.fields])


def option_labels(variables: Variables) -> list[Any]:
    """A choice's options as JSON values. Memory addresses vary, so they are removed."""

    def label(option: Any) -> Any:
        option = option.item() if isinstance(option, np.generic) else option
        is_number = isinstance(option, float) and math.isfinite(option)
        if is_number or isinstance(option, str | int | None):
            return option
        return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(option))

    return [label(option) for option in variables.options]


def _describe(variables: Variables) -> dict[str, Any]:
    if isinstance(variables, Grammar):
        return variables._description()
    if isinstance(variables, ProgramVariables):
        return {"type": repr(variables)}
    description: dict[str, Any] = {"type": type(variables).__name__, "size": variables.size}
    if variables.options:
        return description | {"options": option_labels(variables)}
    for name, bound in (("low", variables.low), ("high", variables.high)):
        description[name] = (bound[0] if np.all(bound == bound[0]) else bound).tolist()
    if variables._kind <= LOG:
        description |= {"log": variables._kind == LOG, "dtype": variables.dtype.name}
    return description
