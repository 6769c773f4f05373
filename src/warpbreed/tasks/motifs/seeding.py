"""Seeds the search with frequent short words, as DREME finds them (Bailey, 2011).

A new branch helps only if it is nearly right at once. Counting finds such words far sooner than
mutation does, and leaves classes, repeats and anchors to evolution.
"""

import numpy as np
from numpy.typing import NDArray

from warpbreed.tasks.motifs.bit_packing import base_bits
from warpbreed.tasks.motifs.scoring import MotifScorer

_LENGTHS, _MAX_WORDS, _MAX_BASES = range(3, 9), 6, 1 << 20
_DIGITS = np.array([-1, 0, 1, -1, 2, -1, -1, -1, 3, *[-1] * 8])


def seed_motifs(scorer: MotifScorer, bases: str) -> list[str]:
    """Return greedy alternations of words. Each adds the word that gains the most correlation."""
    step = 1 + sum(map(len, scorer.sequences)) // _MAX_BASES
    scores, (owners, words) = scorer.scores[::step], _words_in(scorer.sequences[::step])
    deviations, count = (scores - scores.mean()) / (scores.std() or 1), len(scores)
    characters = 1 + np.log2(np.arange(1, 2 << 2 * _LENGTHS[-1])) // 2  # of each word, with a |
    penalties = step * scorer.size_penalty * characters
    is_matched, best = np.zeros(count, bool), 0.0
    chosen: list[str] = []
    while len(chosen) < _MAX_WORDS:
        matched, total = (
            weights[is_matched].sum() + np.bincount(words, weights[owners], 1 + len(penalties))[1:]
            for weights in (np.ones(count), deviations)
        )
        corr = total / np.sqrt((matched * (count - matched)).clip(1))
        corr = corr if scorer.is_signed else abs(corr)
        word = 1 + int((corr - penalties).argmax())
        if corr[word - 1] - penalties[word - 1] <= best:
            break
        best, is_matched[owners[words == word]] = corr[word - 1], True
        owners, words = (each[~is_matched[owners]] for each in (owners, words))
        chosen.append("".join(bases[int(digit)] for digit in np.base_repr(word, 4)[1:]))
    return ["|".join(chosen[: 1 + last]) for last in range(len(chosen))]


def _words_in(sequences: list[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The distinct pairs of a sequence's index and a word. In base 4, a word has a leading 1."""
    digits = _DIGITS[base_bits("N".join(sequences))]
    owners = np.repeat(np.arange(len(sequences)), [len(each) + 1 for each in sequences])
    words, shift, pairs = np.ones(len(digits), np.int64), 2 * _LENGTHS[-1] + 1, []
    for length in range(1, _LENGTHS[-1] + 1):
        last = digits[length - 1 :]
        words = np.where(last >= 0, 4 * words[: len(last)] + last, -1)  # and then it stays below 0
        if length in _LENGTHS:
            pairs.append((owners[: len(words)] << shift | words)[words > 0])
    ordered = np.sort(np.concatenate(pairs))
    distinct = ordered[np.diff(ordered, prepend=-1) > 0]
    return distinct >> shift, distinct & (1 << shift) - 1
