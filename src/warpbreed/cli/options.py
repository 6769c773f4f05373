"""Flags that several commands share are declared once, as the parameters of a function.

Arguments that several commands take.
"""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

if TYPE_CHECKING:
    from warpbreed.engine.islands.settings import Islands


class Group(NamedTuple):
    """A parameter of type `Annotated[T, Group(make)]` has the flags of `make`, and its result."""

    make: Callable[..., Any]


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """Typer needs a parameter for each flag."""
    groups, flags = {}, []
    for name, parameter in inspect.signature(command).parameters.items():
        own = [parameter]
        if isinstance(group := getattr(parameter.annotation, "__metadata__", [None])[0], Group):
            own = list(inspect.signature(group.make).parameters.values())
            groups[name] = group.make, [flag.name for flag in own]
        flags += [flag.replace(kind=flag.KEYWORD_ONLY) for flag in own]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        for name, (make, names) in groups.items():
            given[name] = make(*map(given.pop, names))
        command(**given)

    vars(call)["__signature__"] = inspect.Signature(flags)
    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return call


Time = Annotated[
    float | None,
    Option(metavar="SECONDS", help="How long to search, compiling apart. With no limit given: 10."),
]
Generations = Annotated[int | None, Option(metavar="N", help="Stop after this many generations.")]
Evaluations = Annotated[int | None, Option(metavar="N", help="Try at most this many candidates.")]
StopAt = Annotated[
    float | None, Option(metavar="VALUE", help="Stop once the loss, cost or error is this low.")
]
Population = Annotated[
    int | None,
    Option(metavar="N", help="Candidates in a generation. By default it suits the device."),
]
Seed = Annotated[
    int | None, Option(metavar="N", help="Makes the search repeat. By default one is drawn.")
]
DeviceName = Annotated[
    str, Option("--device", metavar="NAME", help="auto, cpu, cuda, cuda:1 for GPU 1, or a list.")
]
Jobs = Annotated[int | None, Option(metavar="N", help="CPU threads. By default all.")]
Checkpoint = Annotated[
    Path | None,
    Option(metavar="FILE", help="Keep the search's state here. Run the same command to resume."),
]
IslandCount = Annotated[
    int | None, Option("--islands", metavar="N", help="Evolve this many populations apart.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run islands on this Dask scheduler's workers.")
]
FreeRunning = Annotated[
    bool, Option("--free-running", help="Let no island wait for another. Runs then do not repeat.")
]
ModelFile = Annotated[Path, Argument(help="A file from `warpbreed fit --save`.")]
Index = Annotated[
    int | None,
    Option(metavar="N", help="Another formula than the pick. `warpbreed show` lists them."),
]
Indexes = Annotated[
    list[int] | None,
    Option(metavar="N", help="Another formula than the pick. Repeat it for each target or class."),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress or notes.")]

# The library's names for these, as its messages and results use them.
FLAGS = {
    "max_time": "--time",
    "max_generations": "--generations",
    "max_evaluations": "--evaluations",
    "stop_at": "--stop-at",
    "max_size": "--max-size",
    "n_jobs": "--jobs",
    "algorithm": "--algorithm",
    "index": "--index",
    "loss": "--loss",
    "lags": "--lags",
    "validation": "--validation",
    "representation": "--representation",
    "neighbourhood": "--neighbourhood",
    "target": "--target",
    "costs": "--cost",
    "nesting": "--nesting",
    "argument_sizes": "--argument-size",
}


def with_flags(message: str) -> str:
    """Name the flag in a message that starts with the library's name for it."""
    name, space, rest = message.partition(" ")
    return FLAGS.get(name, name) + space + rest


def islands_of(count: int | None, scheduler: str | None, free_running: bool) -> "Islands | None":
    if count is None and scheduler is None and not free_running:
        return None
    from warpbreed.engine.islands.settings import Islands

    return Islands(count, scheduler, in_step=not free_running)


def _search(
    time: Time = None,
    generations: Generations = None,
    evaluations: Evaluations = None,
    stop_at: StopAt = None,
    seed: Seed = None,
    device: DeviceName = "auto",
    jobs: Jobs = None,
    islands: IslandCount = None,
    scheduler: Scheduler = None,
    free_running: FreeRunning = False,
    checkpoint: Checkpoint = None,
) -> dict[str, Any]:
    return {
        "max_time": time,
        "max_generations": generations,
        "max_evaluations": evaluations,
        "stop_at": stop_at,
        "seed": seed,
        "device": device,
        "n_jobs": jobs,
        "islands": islands_of(islands, scheduler, free_running),
        "checkpoint": checkpoint,
    }


Search = Annotated[dict[str, Any], Group(_search)]  # as `minimize` takes them
