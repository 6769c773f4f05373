"""Lowers motifs to tapes, on the device.

The accumulator marks every position that a match has reached so far, and a letter moves all marks
on at once, as in Cameron et al.'s bitwise matching (2014). Repeats are written out.
"""

from typing import Any, NamedTuple

from warpbreed.machine.gates import GATES
from warpbreed.machine.instructions import (
    ACCUMULATOR,
    COLUMN,
    END,
    FIRST_NAMED_SLOT,
    INDEXED_SLOT,
    NAMED_SLOTS,
    OPERAND_SLOT,
    RegisterInstructions,
    encode,
)
from warpbreed.machine.operators import Operator
from warpbreed.machine.tapes import TRAILER, Tapes
from warpbreed.spaces.grammars.derivations import number_of
from warpbreed.tasks.motifs.bit_packing import AT_END, AT_START, EVERYWHERE
from warpbreed.tasks.motifs.grammar import BRANCH, CLOSE, COUNT, LETTER, MAX_SPAN, OPEN, OR

MAX_INSTRUCTIONS = 254
_ADVANCE = Operator("advance", lambda m, marks, bases: m.shift("shl", marks & bases, 1), "{}{}")
INSTRUCTIONS = RegisterInstructions([_ADVANCE, GATES["and"], GATES["or"]], 1, 1)
# The marks of the earlier branches; before a piece; and of a group's earlier words.
_FOUND, _BEFORE, _EITHER = FIRST_NAMED_SLOT, FIRST_NAMED_SLOT + 1, NAMED_SLOTS


class MotifInstructions(NamedTuple):
    """Instructions. The first three are to be given a column."""

    load: int
    advance: int
    serialize: int
    save_found: int
    or_found: int
    save_before: int
    or_before: int
    next_word: int
    or_either: int


def _word(
    operator: int, *sources: int, save: int = ACCUMULATOR, index: int = 0, operand: int = 0
) -> int:
    unused = [ACCUMULATOR] * (3 - len(sources))
    return encode(int(INSTRUCTIONS.opcodes[operator, save, *sources, *unused]), index, operand)


_STEP, _AND, _OR, _LOAD = range(4)
ENCODED = MotifInstructions(
    _word(_LOAD, COLUMN),
    _word(_STEP, ACCUMULATOR, COLUMN),
    _word(_AND, ACCUMULATOR, COLUMN),
    _word(_LOAD, ACCUMULATOR, save=_FOUND),
    _word(_OR, ACCUMULATOR, _FOUND),
    _word(_LOAD, ACCUMULATOR, save=_BEFORE),
    _word(_OR, ACCUMULATOR, _BEFORE),
    _word(_LOAD, _BEFORE, save=INDEXED_SLOT, index=_EITHER),
    _word(_OR, ACCUMULATOR, OPERAND_SLOT, operand=_EITHER),
)


def lower(
    item: int, genomes: Any, meanings: Any, words: MotifInstructions, tapes: Tapes, sizes: Any
) -> None:
    """A motif's size is its characters, or -1 if it is too long to run."""
    genome, tape = genomes[item], tapes.words[item]
    at = size = branches = must_end = 0
    piece = piece_span = word_span = span = longest = 0
    in_group = has_words = False
    for node in range(len(genome)):
        if genome[node] == 0:
            break
        meaning = meanings[number_of(genome[node])]
        kind, first, second, size = meaning[0], meaning[1], meaning[2], size + meaning[3]
        if kind == BRANCH:
            at = _put(
                tape, _finish(tape, at, must_end, branches, words), words.save_found, branches
            )
            at = _put(tape, at, words.load | encode(0, 0, AT_START if first else EVERYWHERE), 1)
            branches, must_end, longest, span = branches + 1, second, max(longest, span), 0
        elif kind == LETTER:
            if in_group:
                word_span += 1
            else:
                piece, piece_span, span = at, 1, span + 1
            at = _put(tape, at, words.advance | encode(0, 0, first), 1)
        elif kind == OPEN:
            piece, piece_span, word_span, in_group, has_words = at, 0, 0, True, False
            at = _put(tape, at, words.save_before, 1)
        elif kind in (OR, CLOSE):
            at = _put(tape, _put(tape, at, words.or_either, has_words), words.next_word, kind == OR)
            piece_span, word_span, has_words = max(piece_span, word_span), 0, True
            in_group, span = kind == OR, span + piece_span * (kind == CLOSE)
        elif kind == COUNT:
            at, span = (
                _repeat(tape, piece, at, first, second, words),
                span + piece_span * (second - 1),
            )
    at = _finish(tape, at, must_end, branches, words)
    if at > len(tape) - TRAILER or max(longest, span) > MAX_SPAN:
        at, size = _put(tape, 0, words.load, 1), -1
    start = len(tape) - TRAILER - at
    for word in range(at - 1, -1, -1):
        tape[start + word] = tape[word]
    tape[start + at] = tape[start + at + 1] = END
    tapes.starts[item], sizes[item] = start, size


def _put(tape: Any, at: int, word: int, is_wanted: int) -> int:
    """Past the end of the tape, it only counts."""
    if is_wanted and at < len(tape):
        tape[at] = word
    return at + 1 if is_wanted else at


def _finish(tape: Any, at: int, must_end: int, branches: int, words: MotifInstructions) -> int:
    at = _put(tape, at, words.serialize | encode(0, 0, AT_END), must_end)
    return _put(tape, at, words.or_found, branches > 1)


def _repeat(
    tape: Any, piece: int, end: int, least: int, most: int, words: MotifInstructions
) -> int:
    """The tape has the piece once already. A copy that may be left out keeps the old marks too."""
    if end + 2 > len(tape):
        return end
    is_letter, length = end - piece == 1, end - piece
    letter, at = tape[piece], piece
    for copy in range(most):
        at = _put(tape, at, words.save_before, is_letter and copy >= least)
        for word in range(length):
            at = _put(tape, at, letter if is_letter else tape[piece + word], 1)
        at = _put(tape, at, words.or_before, copy >= least)
    return at
