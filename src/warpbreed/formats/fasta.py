"""DNA and RNA sequences, from FASTA files and from tables."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError, warn
from warpbreed.formats.columns.column_types import ColumnType, column_types
from warpbreed.formats.columns.targets import require_numbers
from warpbreed.formats.number_file import decode_number_text
from warpbreed.formats.source import open_source, read_chunks, source_name
from warpbreed.formats.tables.read import parse_table
from warpbreed.formats.tables.table import ReadingOptions, Table
from warpbreed.text import NameMatcher, counted, quoted, quoted_list

MAX_BASES = 100_000  # in a sequence
_NO_BASE = re.compile("[^ACGTUNRYSWKMBDHVX]")  # those after ACGTU are IUPAC's ambiguity codes
_GAPS = re.compile(r"[\s.-]+")  # blanks, and the gaps of an alignment
_PLAIN_BASE = re.compile("[ACGTUN]")
_ENDS = re.compile(r"^\s*5['\u2019\u2032]|3['\u2019\u2032]\s*$")  # as in 5'-ACGT-3'
_POSITION = re.compile(r"(?m)^[ \t]*\d+[ \t]|[ \t]\d+[ \t]*$")  # as GenBank and EMBL number lines
_TITLE = re.compile(r"(?i)\s*[a-z]{0,3}[DR]NAS?\s*")  # all of its letters may be IUPAC's codes
_FASTA_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|[;#][^\r\n]*+)*+>")
_HEADER = re.compile(r"(?m)^[ \t]*>.*")
_COMMENT = re.compile(r"(?m)^[ \t]*[;#].*")
_SAMPLE_CELLS = 100
_MAX_NAME_LENGTH = 7  # a column's name may look like DNA up to this length, as "tag" does


def check_sequences(texts: Sequence[Any], location: Callable[[int], str]) -> list[str]:
    """Return the sequences in capitals, without blanks and gaps. `location` names one in errors."""
    sequences = []
    for i, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"{location(i)} is {text!r:.60}, but a sequence must be text.")
        if _NO_BASE.search(sequence := text.upper()):
            sequence = _strip_gaps(sequence)
            if invalid := _NO_BASE.search(sequence):
                raise InputError(
                    f"{location(i)} has {invalid[0]!r}, which is not a base. Give DNA or RNA, with "
                    "N for a base that is not known."
                )
        if len(sequence) > MAX_BASES:
            raise InputError(
                f"{location(i)} has {len(sequence):,} bases, and the limit is {MAX_BASES:,}. Give "
                "just the regions that may hold the motif."
            )
        sequences.append(sequence)
    return sequences


def _strip_gaps(text: str) -> str:
    return _GAPS.sub("", _ENDS.sub("", text))


def read_fasta(path: Path, encoding: str | None = None, keeps_empty: bool = False) -> list[str]:
    """Read a FASTA file. A file without any `>` has a sequence on each line."""
    with open_source(path) as file:
        source, text, _ = decode_number_text(source_name(path), file, encoding)
    text = _COMMENT.sub("", text)
    if text.lstrip().startswith("@"):
        raise InputError(f"{source} looks like FASTQ. Convert it to FASTA.")
    heads = list(_HEADER.finditer(text))
    if heads and text[: heads[0].start()].strip():
        raise InputError(f"{source} has text before its first `>` line. Remove that.")
    starts = [found.start() for found in heads or re.finditer(r"(?m)^.*\S", text)]
    firsts = [head.end() for head in heads] or starts
    ends = [*starts[1:], len(text)]

    def location(i: int) -> str:
        line = 1 + text.count("\n", 0, starts[i])
        return f"The sequence at line {line:,} of {source}"

    bodies = [text[first:end] for first, end in zip(firsts, ends, strict=False)]
    if heads:
        bodies = [_POSITION.sub("", b) if " " in b or "\t" in b else b for b in bodies]
    elif bodies and (
        _TITLE.fullmatch(bodies[0]) or _NO_BASE.search(_strip_gaps(bodies[0].upper()))
    ):
        raise InputError(
            f"{source} has no `>` line, so each line must be just a sequence, but it starts with "
            f"{quoted(bodies[0].strip())}. Remove any titles, quotes and numbers. A table of "
            "sequences and scores is given on its own."
        )
    sequences = check_sequences([body.replace("\n", "") for body in bodies], location)
    if not any(sequences):
        raise InputError(f"{source} has no sequences. It needs a `>name` line before each.")
    if keeps_empty:
        return sequences
    if empty := sequences.count(""):
        warn(f"Left out {counted(empty, 'name')} without a sequence in {source}.")
    return list(filter(None, sequences))


class ScoredSequences(NamedTuple):
    """Sequences with a score for each, and notes on how their table was read."""

    sequences: list[str]
    scores: NDArray[np.float64]
    notes: list[str]


def read_scored_sequences(
    path: Path, options: ReadingOptions, sequence: str | None, score: str | None
) -> ScoredSequences:
    """Read sequences and scores from a table.

    By default their columns are the one that holds bases, and the last that holds numbers.
    """
    source = source_name(path)
    with open_source(path) as file:
        if _FASTA_START.match(next(read_chunks(source, file), b"")):
            raise InputError(
                f"{source} is FASTA. Name a second file, of sequences to tell it from."
            )
        file.seek(0)
        table = parse_table(source, file, options)
    bases = _sequence_column(table) if sequence is None else _find_column(table, sequence)
    if bases not in table.text_cells:
        raise InputError(
            f"Column {quoted(table.names[bases])} of {source} has no sequences. Name another with "
            "--sequence."
        )
    lost = [cell for cell in table.preamble if len(cell) > _MAX_NAME_LENGTH and _is_dna(cell)]
    if options.header is None and lost:
        raise InputError(
            f"In {source}, the row of {quoted(lost[0])} reads as column names, since it has no "
            "number. Correct its score, or give the line of the names with --header."
        )
    target = _score_column(table, bases) if score is None else _find_column(table, score)
    if target == bases:
        raise InputError(f"--target names the sequences of {source}. Name its column of scores.")
    require_numbers(table, target)
    texts, scores, notes = table.labels(bases), table.numbers[:, target], list(table.notes)
    rows = np.flatnonzero(np.isfinite(scores) & texts.astype(bool))
    if not len(rows):
        raise InputError(f"No row of {source} has both a sequence and a score.")
    if len(table.names) > 2 and None in (sequence, score):
        names = (quoted(table.names[i]) for i in (bases, target))
        notes.append("Using {} and {}. --sequence and --target name others.".format(*names))
    if dropped := len(scores) - len(rows):
        notes.append(f"Dropped {counted(dropped, 'row')} without a sequence or a score.")
    found = check_sequences(list(texts[rows]), lambda i: f"{source}, {table.location(rows[i])},")
    return ScoredSequences(found, scores[rows], notes)


def _find_column(table: Table, name: str) -> int:
    if (i := (matcher := NameMatcher(table.names)).find(name)) is None:
        raise matcher.missing_error(table.source, [name])
    return i


def _is_dna(text: str) -> bool:
    """Whether text is mostly plain bases. Words such as "bad" are valid IUPAC codes too."""
    bare = _strip_gaps(text.upper())
    return not _NO_BASE.search(bare) and 4 * len(_PLAIN_BASE.findall(bare)) > 3 * len(bare) > 3


def _sequence_column(table: Table) -> int:
    def holds_bases(i: int) -> bool:
        texts = table.text_cells[i].texts[:_SAMPLE_CELLS].to_pylist()
        return 2 * sum(map(_is_dna, texts)) > len(texts)

    found = list(filter(holds_bases, table.text_cells))
    if len(found) != 1:
        names = [table.names[i] for i in found] or table.names
        problem = "several columns" if found else "no column"
        raise InputError(
            f"{table.source} has {problem} of DNA or RNA: {quoted_list(names)}. Name the right one "
            "with --sequence."
        )
    return found[0]


def _score_column(table: Table, bases: int) -> int:
    types, is_filled = column_types(table), np.count_nonzero(~np.isnan(table.numbers), axis=0)
    for i in reversed(range(len(table.names))):
        if i != bases and is_filled[i] and types.get(i) in (None, ColumnType.MIXED):
            return i
    raise InputError(
        f"{table.source} has no column of scores. Add one of numbers, such as 1 and 0 for two "
        "classes, or name it with --target."
    )
