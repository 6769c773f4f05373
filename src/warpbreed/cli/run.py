"""`warpbreed run`"""

import json
import math
import sys
from typing import Annotated

from typer import Argument, Option

from warpbreed.cli import options
from warpbreed.cli.output import plain_warnings, say_ending
from warpbreed.errors import warn

SETTINGS = {"ignore_unknown_options": True}  # EASEA's flags, which a .prm file has too
EPILOG = """\b
EASEA's flags override FILE.prm, which overrides FILE.ez. Among them:
  --seed N, --popSize N, --nbGen N, --timeLimit SECONDS, --nbCPUThreads N,
  --nbOffspring N, --elite N, --printStats 0, --plotStats, --generateCSVFile,
  --savePopulation, --startFromFile, --u1 VALUE, -cuda, -cmaes
docs/easea.md lists all."""


def run(
    words: Annotated[
        list[str],
        Argument(metavar="FILE.ez [FILE.prm] [FLAGS]", help="The program, and EASEA's flags."),
    ],
    device: Annotated[
        str | None, Option(metavar="NAME", help="For the evaluator: auto, cpu, cuda or a list.")
    ] = None,
    islands: options.IslandCount = None,
    scheduler: options.Scheduler = None,
    free_running: options.FreeRunning = False,
    checkpoint: options.Checkpoint = None,
    as_json: options.AsJson = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no statistics or notes.")] = False,
) -> None:
    """Run an EASEA program. It is C++ that runs with your rights, so run only what you trust."""
    from warpbreed.easea.command_line import read_command_line
    from warpbreed.easea.process import ProgramExited
    from warpbreed.easea.run import EaseaRun, EaseaRunOptions
    from warpbreed.engine.loop import INTERRUPTED

    def say(line: str) -> None:
        if not quiet:
            print(line, file=sys.stderr)

    def show(line: str) -> None:
        print(line, file=sys.stderr if as_json else sys.stdout)

    with plain_warnings(quiet):
        request = read_command_line(["--printStats=0"] * quiet + words, warn)
        places = options.islands_of(islands, scheduler, free_running)
        session = EaseaRun(request, EaseaRunOptions(device, places, checkpoint, as_json), say, show)
        try:
            with session.outcome() as (best, individual, seed, used, (status, _, reason)):
                if not quiet:
                    cause = {"max_generations": "--nbGen", "max_time": "--timeLimit"}.get(reason)
                    tried = f"{status.evaluations:,} individuals"
                    say_ending(cause or reason, status.seconds, status.generation - 1, tried)
                if as_json:
                    result = {"best": best if math.isfinite(best) else None}
                    figures = {"individual": individual, "population": request.settings.population}
                    figures |= {"device": used, "seed": seed, "generations": status.generation}
                    figures |= {"evaluations": status.evaluations, "seconds": status.seconds}
                    print(json.dumps(result | figures | {"stopped_by": reason}))
                else:
                    print(f"Seed: {seed}\nBest fitness: {best:.8g}\nTime: {status.seconds:.3f} s")
                    print(f"Best individual: {individual.rstrip()}")
        except ProgramExited:
            return say("The program called exit(0) before its first generation ended.")
    if reason == INTERRUPTED:
        raise KeyboardInterrupt
