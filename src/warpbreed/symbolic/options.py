"""The user's choices for a formula search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpbreed.engine.islands.settings import Islands
from warpbreed.engine.stopping import Limits
from warpbreed.errors import InputError
from warpbreed.files import FilePath
from warpbreed.symbolic.public_options import (
    DEFAULT_MAX_SIZE,
    DEFAULT_OPERATORS,
    TREES,
    Shape,
    Units,
)

_OF_THE_MACHINE = ("device", "n_jobs", "checkpoint", "warm_start", "verbose")
_GROUPS: dict[str, type] = {"shape": Shape, "units": Units, "islands": Islands}
_ENDLESS = (math.inf, -math.inf)


@dataclass(frozen=True)
class FitOptions:
    """The user's choices, not yet checked. SymbolicRegressor describes them."""

    operators: Sequence[Any] = DEFAULT_OPERATORS
    max_size: int = DEFAULT_MAX_SIZE
    loss: Any = "auto"
    shape: Shape | None = None
    units: Units | None = None
    lags: Any = None
    validation: float | None = None
    class_weight: Any = None  # "balanced", or pairs. The problem's weights include it already
    representation: str = TREES
    population: int | None = None
    max_time: float | None = None
    max_generations: int | None = None
    max_evaluations: int | None = None
    stop_at: float | None = None
    random_state: int | None = None
    device: str | Sequence[str] = "auto"
    n_jobs: int | None = None
    islands: Islands | None = None
    checkpoint: FilePath | None = None
    warm_start: bool = False
    verbose: bool = False

    def limits(self) -> Limits:
        return Limits(self.max_time, self.max_generations, self.max_evaluations, self.stop_at)

    def __post_init__(self) -> None:
        for name, kind in _GROUPS.items():
            if not isinstance(value := getattr(self, name), kind | None):
                raise InputError(f"{name} must be a wb.{kind.__name__}, not {value!r:.60}.")

    def as_json(self, operators: Sequence[str], loss: str) -> dict[str, Any]:
        """Those that shape the result, as JSON can hold them. Functions are given as text."""
        given = vars(self) | {"operators": operators, "loss": loss}
        plain = {name: _plain(given[name]) for name in given if name not in _OF_THE_MACHINE}
        return {name: value for name, value in plain.items() if value not in _ENDLESS}


def options_from_json(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `as_json`. Raise TypeError if it is not that."""
    settings = dict(saved)
    for name, kind in _GROUPS.items():
        if saved.get(name) is not None:
            settings[name] = kind(**saved[name])
    if isinstance(saved.get("class_weight"), list):
        settings["class_weight"] = dict(saved["class_weight"])
    return settings


def _plain(value: Any) -> Any:
    if isinstance(value, Shape | Units):
        value = value._given()
    if isinstance(value, Islands):
        value = {name: each for name, each in value._given().items() if not callable(each)}
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float | None) else str(value)
