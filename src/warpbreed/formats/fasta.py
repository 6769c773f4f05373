"""DNA and RNA sequences, from FASTA files and from tables."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError, warn
from warpbreed.formats.columns.column_types import Role, column_roles
from warpbreed.formats.columns.targets import require_numbers
from warpbreed.formats.number_file import passage_in
from warpbreed.formats.source import chunks, opened, source_name
from warpbreed.formats.tables.read import table_in
from warpbreed.formats.tables.table import ReadingOptions, Table
from warpbreed.text import Finder, counted, listed, shown

MOST_BASES = 100_000  # in a sequence
_NO_BASE = re.compile("[^ACGTUNRYSWKMBDHVX]")  # after the five come IUPAC's codes for doubt
_FILLING = re.compile(r"[\s.-]+")  # blanks, and the gaps of an alignment
_PLAIN = re.compile("[ACGTUN]")
_ENDS = re.compile(r"^\s*5['\u2019\u2032]|3['\u2019\u2032]\s*$")  # as in 5'-ACGT-3'
_POSITION = re.compile(r"(?m)^[ \t]*\d+[ \t]|[ \t]\d+[ \t]*$")  # as GenBank and EMBL number lines
_TITLE = re.compile(r"(?i)\s*[a-z]{0,3}[DR]NAS?\s*")  # all of its letters may be IUPAC's codes
_FASTA_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|[;#][^\r\n]*+)*+>")
_HEADER = re.compile(r"(?m)^[ \t]*>.*")
_REMARK = re.compile(r"(?m)^[ \t]*[;#].*")
_JUDGED = 100  # cells of a column
_LONGEST_NAME = 7  # that a column may have of bases alone, such as "tag"


def checked_sequences(texts: Sequence[Any], place: Callable[[int], str]) -> list[str]:
    """Return them in capitals, without blanks and gaps."""
    sequences = []
    for at, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"{place(at)} is {text!r:.60}, but a sequence must be text.")
        if _NO_BASE.search(sequence := text.upper()):
            sequence = _bare(sequence)
            if stray := _NO_BASE.search(sequence):
                raise InputError(
                    f"{place(at)} has {stray[0]!r}, which is not a base. Give DNA or RNA, with N "
                    "for a base that is not known."
                )
        if len(sequence) > MOST_BASES:
            raise InputError(
                f"{place(at)} has {len(sequence):,} bases, and the limit is {MOST_BASES:,}. Give "
                "just the regions that may hold the motif."
            )
        sequences.append(sequence)
    return sequences


def _bare(text: str) -> str:
    return _FILLING.sub("", _ENDS.sub("", text))


def read_fasta(path: Path, encoding: str | None = None, keeps_empty: bool = False) -> list[str]:
    """A file without any `>` has a sequence on each line."""
    with opened(path) as file:
        source, text, _ = passage_in(source_name(path), file, encoding)
    text = _REMARK.sub("", text)
    if text.lstrip().startswith("@"):
        raise InputError(f"{source} looks like FASTQ. Convert it to FASTA.")
    heads = list(_HEADER.finditer(text))
    if heads and text[: heads[0].start()].strip():
        raise InputError(f"{source} has text before its first `>` line. Remove that.")
    starts = [found.start() for found in heads or re.finditer(r"(?m)^.*\S", text)]
    firsts = [head.end() for head in heads] or starts
    ends = [*starts[1:], len(text)]

    def place(at: int) -> str:
        line = 1 + text.count("\n", 0, starts[at])
        return f"The sequence at line {line:,} of {source}"

    bodies = [text[first:end] for first, end in zip(firsts, ends, strict=False)]
    if heads:
        bodies = [
            _POSITION.sub("", body) if " " in body or "\t" in body else body for body in bodies
        ]
    elif bodies and (_TITLE.fullmatch(bodies[0]) or _NO_BASE.search(_bare(bodies[0].upper()))):
        raise InputError(
            f"{source} has no `>` line, so each line must be just a sequence, but it starts with "
            f"{shown(bodies[0].strip())}. Remove any titles, quotes and numbers. A table of "
            "sequences and scores is given on its own."
        )
    sequences = checked_sequences([body.replace("\n", "") for body in bodies], place)
    if not any(sequences):
        raise InputError(f"{source} has no sequences. It needs a `>name` line before each.")
    if keeps_empty:
        return sequences
    if empty := sequences.count(""):
        warn(f"Left out {counted(empty, 'name')} without a sequence in {source}.")
    return list(filter(None, sequences))


class Scored(NamedTuple):
    sequences: list[str]
    scores: NDArray[np.float64]
    notes: list[str]


def read_scored(
    path: Path, options: ReadingOptions, sequence: str | None, score: str | None
) -> Scored:
    """By default the columns are the one that holds bases, and the last that holds numbers."""
    source = source_name(path)
    with opened(path) as file:
        if _FASTA_START.match(next(chunks(source, file), b"")):
            raise InputError(
                f"{source} is FASTA. Name a second file, of sequences to tell it from."
            )
        file.seek(0)
        table = table_in(source, file, options)
    bases = _sequence_column(table) if sequence is None else _named(table, sequence)
    if bases not in table.words:
        raise InputError(
            f"Column {shown(table.names[bases])} of {source} has no sequences. Name another with "
            "--sequence."
        )
    lost = [cell for cell in table.preamble if len(cell) > _LONGEST_NAME and _is_dna(cell)]
    if options.header is None and lost:
        raise InputError(
            f"In {source}, the row of {shown(lost[0])} reads as column names, since it has no "
            "number. Correct its score, or give the line of the names with --header."
        )
    goal = _score_column(table, bases) if score is None else _named(table, score)
    if goal == bases:
        raise InputError(f"--target names the sequences of {source}. Name its column of scores.")
    require_numbers(table, goal)
    texts, scores, notes = table.labels(bases), table.numbers[:, goal], list(table.notes)
    rows = np.flatnonzero(np.isfinite(scores) & texts.astype(bool))
    if not len(rows):
        raise InputError(f"No row of {source} has both a sequence and a score.")
    if len(table.names) > 2 and None in (sequence, score):
        names = (shown(table.names[at]) for at in (bases, goal))
        notes.append("Using {} and {}. --sequence and --target name others.".format(*names))
    if dropped := len(scores) - len(rows):
        notes.append(f"Dropped {counted(dropped, 'row')} without a sequence or a score.")
    found = checked_sequences(list(texts[rows]), lambda at: f"{source}, {table.place(rows[at])},")
    return Scored(found, scores[rows], notes)


def _named(table: Table, name: str) -> int:
    if (at := (finder := Finder(table.names)).find(name)) is None:
        raise finder.absence(table.source, [name])
    return at


def _is_dna(text: str) -> bool:
    """Words such as "bad" are all IUPAC's codes too, so most letters must be plain bases."""
    bare = _bare(text.upper())
    return not _NO_BASE.search(bare) and 4 * len(_PLAIN.findall(bare)) > 3 * len(bare) > 3


def _sequence_column(table: Table) -> int:
    def holds_bases(at: int) -> bool:
        texts = table.words[at].texts[:_JUDGED].to_pylist()
        return 2 * sum(map(_is_dna, texts)) > len(texts)

    found = list(filter(holds_bases, table.words))
    if len(found) != 1:
        names = [table.names[at] for at in found] or table.names
        problem = "several columns" if found else "no column"
        raise InputError(
            f"{table.source} has {problem} of DNA or RNA: {listed(names)}. Name the right one "
            "with --sequence."
        )
    return found[0]


def _score_column(table: Table, bases: int) -> int:
    roles, is_filled = column_roles(table), np.count_nonzero(~np.isnan(table.numbers), axis=0)
    for at in reversed(range(len(table.names))):
        if at != bases and is_filled[at] and roles.get(at) in (None, Role.STRAY_WORDS):
            return at
    raise InputError(
        f"{table.source} has no column of scores. Add one of numbers, such as 1 and 0 for two "
        "classes, or name it with --target."
    )
