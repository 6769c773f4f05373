"""The flags that several subcommands take."""

from typing import Annotated, Any

from typer import Option

from warpbreed.cli.flag_groups import declared_flag, declared_flags, function_flags
from warpbreed.options import RunOptions
from warpbreed.symbolic.options import FitOptions


def _islands(
    islands: Annotated[
        int | None, Option(metavar="N", help="Evolve this many populations apart.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run islands on this Dask scheduler's workers.")
    ] = None,
    free_running: Annotated[
        bool,
        Option("--free-running", help="Let no island wait for another. Runs then do not repeat."),
    ] = False,
) -> Any:
    if islands is None and scheduler is None and not free_running:
        return None
    from warpbreed.engine.islands.settings import Islands

    return Islands(islands, scheduler, in_step=not free_running)


ISLAND_FLAGS = function_flags(_islands)
# Keyword arguments for `minimize`.
Run = Annotated[dict[str, Any], declared_flags(RunOptions, islands=ISLAND_FLAGS)]
Population = Annotated[int | None, declared_flag(FitOptions, "population")]
AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress or notes.")]
