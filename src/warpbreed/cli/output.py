"""Prints a model, for people or as JSON.

What the commands' outputs share: checks on paths, notes, and how a search ended.
"""

import contextlib
import json
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from warpbreed.cli.interruption import signal_handler
from warpbreed.cli.options import FLAGS
from warpbreed.errors import InputError
from warpbreed.expressions.printing import name_text
from warpbreed.file_kinds import FileKind
from warpbreed.files import check_path, require_writable
from warpbreed.report.front_table import front_rows, front_table, metrics, pick_notes
from warpbreed.storage.locks import locked
from warpbreed.symbolic.model import FitResult, TargetModel
from warpbreed.text import counted, printable

if TYPE_CHECKING:
    from warpbreed.optimize.result import Result


_UNWRAPPED = 1_000_000


def print_front(fitted: FitResult) -> None:
    # In a file, each formula stays on one line.
    console, models = Console(width=None if sys.stdout.isatty() else _UNWRAPPED), fitted.models
    for model in models:
        chosen = model.front[model.pick]
        with console.capture() as table:
            console.print(front_table(model))
        if len(models) > 1:
            print(f"\n{name_text(model.target)}:", end="")
        print("", *map(str.rstrip, table.get().splitlines()), "", *pick_notes(model), sep="\n")
        name, score = list(metrics(model, chosen).items())[1]
        where = f"on the {counted(model.rows, 'row')} that it was fitted to"
        print(f"Picked (>): size {chosen.size}, {name} {score} {where}.")
    if fitted.classes:
        first, second = map(repr, fitted.classes.labels[:2])
        rule = f"is {second} where this log-odds is above 0, and else {first}"
        rule = rule if len(models) == 1 else "is the class with the highest log-odds"
        print("\n" * (len(models) > 1) + f"{name_text(fitted.classes.name)} {rule}.")
    elif len(models) > 1:
        print()
    for model in models:
        print(f"{name_text(model.target)} = {model.text()}")


def as_object(fitted: FitResult) -> dict[str, Any]:
    """With several formulas, each key that describes one holds a list."""
    outputs, first = list(map(_output, fitted.models)), fitted.models[0]
    status, result = first.run.status, outputs[0]
    if len(outputs) > 1:
        result = {key: [output[key] for output in outputs] for key in result}
    if fitted.classes:
        result |= {"r2": None, "target": fitted.classes.name, "classes": fitted.classes.labels}
    return result | {
        "rows": first.rows,
        "features": first.names,
        "usage": fitted.usage().to_dict(),
        "device": first.device,
        "seed": first.seed,
        "population": first.population,
        "generations": status.generation,
        "evaluations": status.evaluations,
        "seconds": status.seconds,
        "stopped_by": first.run.stopped_by,
    }


def _output(model: TargetModel) -> dict[str, Any]:
    # JSON has no infinity.
    front = json.loads(json.dumps(front_rows(model)), parse_constant=lambda _: None)
    return front[model.pick] | {"loss_name": model.loss, "target": model.target, "front": front}


def check_outputs(
    inputs: Iterable[Path], checkpoint: Path | None, **outputs: tuple[Path | None, FileKind]
) -> None:
    """Before the search, which may take hours. Each keyword is a flag."""
    taken = {given.resolve(): "the input" for given in inputs}
    paths = {flag: path for flag, (path, _) in outputs.items()} | {"checkpoint": checkpoint}
    for flag, path in paths.items():
        if path and (owner := taken.setdefault(path.resolve(), f"--{flag}")) != f"--{flag}":
            raise InputError(f"--{flag} would overwrite {owner}, {path}. Name another file.")
    for path, kind in outputs.values():
        if path:
            require_writable(path, kind)
    if checkpoint:
        with locked(checkpoint := check_path("--checkpoint", checkpoint), "checkpoint"):
            require_writable(checkpoint, None)


def run_figures(result: "Result") -> dict[str, Any]:
    """For --json."""
    used = {name: getattr(result, name) for name in ("algorithm", "population", "device", "seed")}
    used |= {"generations": result.nit, "evaluations": result.nfev}
    return used | {"seconds": result.seconds, "stopped_by": result.stopped_by}


def say_ending(reason: str, seconds: float, generation: int, tried: str) -> None:
    from warpbreed.engine.loop import INTERRUPTED

    cause = (FLAGS | {INTERRUPTED: signal_handler.name}).get(reason, reason)
    print(
        f"Stopped by {cause} after {seconds:.1f} s, at generation {generation:,}: {tried} tried.",
        file=sys.stderr,
    )


@contextlib.contextmanager
def delivering(result: "Result", candidates: str, quiet: bool) -> Iterator[None]:
    """Say how the search ended. If Ctrl-C ended it, so does the command, after its output."""
    from warpbreed.engine.loop import INTERRUPTED

    if not quiet:
        say_ending(result.stopped_by, result.seconds, result.nit, f"{result.nfev:,} {candidates}")
    yield
    if result.stopped_by == INTERRUPTED:
        raise KeyboardInterrupt


def print_notes(notes: Iterable[str], quiet: bool) -> None:
    for note in () if quiet else notes:
        print(printable(note), file=sys.stderr)


@contextlib.contextmanager
def plain_warnings(quiet: bool) -> Iterator[None]:
    """The library warns where a command gives a note."""

    def show(message: object, *_: object) -> None:
        if not quiet and not str(message).startswith("Interrupted"):
            print(printable(str(message)), file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield
