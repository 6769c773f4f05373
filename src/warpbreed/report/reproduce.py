"""The command and the call that repeat a run, by its generations rather than by its time."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any

from warpbreed.symbolic.model import FitResult, TargetModel
from warpbreed.symbolic.options import options_from_json
from warpbreed.symbolic.public_options import TREES
from warpbreed.text import abridged

_FLAGS = {
    "random_state": "--seed",
    "population": "--population",
    "max_generations": "--generations",
    "device": "--device",
}
_DROPPED_FLAGS = {"--time", "--evaluations", "--stop-at", "--checkpoint", *_FLAGS.values()}
_DROPPED_SETTINGS = {"max_time", "max_evaluations", "stop_at"}
_MOST_NAMED_COLUMNS = 50


def _as_used(model: TargetModel) -> dict[str, Any]:
    return {
        "random_state": model.seed,
        "population": model.population,
        "max_generations": max(model.run.status.generation, 1),
        "device": model.device,
    }


def reproduce_command(model: TargetModel, command: Sequence[str]) -> list[str]:
    """Its words, quoted for a POSIX shell."""
    end = command.index("--") if "--" in command else len(command)
    kept, words = [], iter(command[:end])
    for word in words:
        flag, has_value, _ = word.partition("=")
        if flag not in _DROPPED_FLAGS:
            kept.append(word)
        elif not has_value:
            next(words, None)
    for name, value in _as_used(model).items():
        kept += [_FLAGS[name], str(value)]
    return list(map(_quoted, [*kept, *command[end:]]))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # A control character would not survive being copied from a page.
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"


def reproduce_call(fitted: FitResult) -> str:
    model, kind = fitted.models[0], "Classifier" if fitted.classes else "Regressor"
    targets = [fitted.classes.name] if fitted.classes else [m.target for m in fitted.models]
    target, sigma = (
        ", ".join(map(repr, targets)),
        ", sigma=sigma" * bool(model.front[0].uncertainty),
    )
    settings = {
        name: value
        for name, value in options_from_json(model.settings).items()
        if name.isidentifier()
        and name not in _DROPPED_SETTINGS
        and value not in (None, "auto", TREES)
    }
    lines = [
        f"    {name}={'wb.' * is_dataclass(value)}{value!r},"
        for name, value in (settings | _as_used(model)).items()
    ]
    names = model.inputs.columns if "lags" in settings else model.names
    columns = abridged(list(map(repr, names)), limit=_MOST_NAMED_COLUMNS)
    start = ["import warpbreed as wb", "", f"# X: {columns}", f"# y: {target}"]
    if any(feature.level is not None for feature in model.inputs.features):
        start.append("# A text column stands in X as a column of 0 and 1 for each of its values.")
    return "\n".join([*start, f"model = wb.Symbolic{kind}(", *lines, f").fit(X, y{sigma})"])
