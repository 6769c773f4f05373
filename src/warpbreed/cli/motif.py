"""`warpbreed motif`"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from warpbreed.cli import options, table_options
from warpbreed.cli.options import flattened
from warpbreed.cli.output import check_outputs, delivering, plain_warnings, print_notes, run_figures

if TYPE_CHECKING:
    from warpbreed.tasks.motifs.search import MotifStatistics


@flattened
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
    population: options.Population = None,
    search: options.Search,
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
    check_outputs(filter(None, (positives, negatives)), search["checkpoint"])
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
        algorithm = (
            None if population is None else with_population(motifs.DEFAULT_ALGORITHM, population)
        )
        found = motifs.motif(
            sequences, **data, validation=validation, algorithm=algorithm, verbose=not quiet,
            **search,
        )  # fmt: skip
    with delivering(found.result, "motifs", quiet):
        shown: dict[str, Any] = {"motif": found.pattern}
        shown |= {"seen": _as_object(found.seen), "held_back": _as_object(found.held_back)}
        print(json.dumps(shown | run_figures(found.result)) if as_json else found)


def _as_object(figures: "MotifStatistics | None") -> dict[str, Any] | None:
    if figures is None:
        return None
    return {name: n if math.isfinite(n) else None for name, n in figures._asdict().items()}
