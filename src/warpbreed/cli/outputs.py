"""What the commands' outputs share: checks on paths, notes, and how a search ended."""

import contextlib
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpbreed.cli.interruption import interruption
from warpbreed.cli.options import FLAGS
from warpbreed.errors import InputError
from warpbreed.file_kinds import FileKind
from warpbreed.files import checked_path, require_writable
from warpbreed.formats.terminal import printable
from warpbreed.locks import locked

if TYPE_CHECKING:
    from warpbreed.engine.result import Result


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
        with locked(checkpoint := checked_path("--checkpoint", checkpoint), "checkpoint"):
            require_writable(checkpoint, None)


def run_figures(result: "Result") -> dict[str, Any]:
    """For --json."""
    used = {name: getattr(result, name) for name in ("algorithm", "population", "device", "seed")}
    used |= {"generations": result.nit, "evaluations": result.nfev}
    return used | {"seconds": result.seconds, "stopped_by": result.stopped_by}


def say_ending(reason: str, seconds: float, generation: int, tried: str) -> None:
    from warpbreed.engine.loop import INTERRUPTED

    cause = (FLAGS | {INTERRUPTED: interruption.name}).get(reason, reason)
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
