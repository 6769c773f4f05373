"""`warpbreed motif`, which searches for a pattern in DNA or RNA."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from warpbreed.cli import options, table_options
from warpbreed.cli.flag_groups import subcommand
from warpbreed.cli.output import (
    check_outputs,
    plain_warnings,
    print_notes,
    reporting_stop,
    run_json,
)

if TYPE_CHECKING:
    from warpbreed.tasks.motifs.search import MotifStatistics


@subcommand
def motif(
    positives: Annotated[
        Path, Argument(help="A FASTA file. Or on its own, a table of sequences and scores.")
    ],
    negatives: Annotated[
        Path | None, Argument(help="A FASTA file of sequences that the motif should not match.")
    ] = None,
    *,
    validation: Annotated[
        float, Option(metavar="SHARE", help="Sequences to hold back from the search.")
    ] = 0.2,
    population: options.Population,
    run: options.Run,
    sequence: Annotated[
        str | None, Option(metavar="NAME", help="A table's column of sequences.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="NAME", help="Its column of scores. By default the last.")
    ] = None,
    reading: table_options.Reading,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Find a regular expression that tells DNA or RNA sets apart."""
    check_outputs(filter(None, (positives, negatives)), run["checkpoint"])
    if negatives is not None:
        reading.require_none_for_tables("two FASTA files", sequence=sequence, target=target)
    from warpbreed.algorithms.base import with_population
    from warpbreed.formats.fasta import read_fasta, read_scored_sequences
    from warpbreed.tasks.motifs import search as motifs

    with plain_warnings(quiet):
        data: dict[str, Any]
        if negatives is None:
            sequences, scores, notes = read_scored_sequences(positives, reading, sequence, target)
            print_notes(notes, quiet)
            data = {"scores": scores}
        else:
            sequences = read_fasta(positives, reading.encoding)
            data = {"negatives": read_fasta(negatives, reading.encoding)}
        default = motifs.DEFAULT_ALGORITHM
        algorithm = None if population is None else with_population(default, population)
        found = motifs.motif(
            sequences, **data, validation=validation, algorithm=algorithm, verbose=not quiet,
            **run,
        )  # fmt: skip
    with reporting_stop(found.result, "motifs", quiet):
        summary: dict[str, Any] = {"motif": found.pattern}
        summary |= {"seen": _as_json(found.seen), "held_back": _as_json(found.held_back)}
        print(json.dumps(summary | run_json(found.result)) if as_json else found)


def _as_json(statistics: "MotifStatistics | None") -> dict[str, Any] | None:
    if statistics is None:
        return None
    return {name: n if math.isfinite(n) else None for name, n in statistics._asdict().items()}
