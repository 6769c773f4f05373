"""Text files of numbers that are separated by blanks, as TSPLIB and QAPLIB have them."""

import re
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.decoding import decoded
from warpbreed.formats.source import chunks, opened, source_name
from warpbreed.text import shown

_WORD = re.compile(r"\S+")
_PIECE = 1 << 22  # characters that are split at a time


class Passage(NamedTuple):
    """A part of a file."""

    source: str
    text: str
    first_line: int

    def numbers(self) -> NDArray[np.float64]:
        parts, start = [np.empty(0)], 0
        while start < len(self.text):
            end = self.text.find("\n", start + _PIECE) + 1 or len(self.text)
            words, start = self.text[start:end].split(), end
            try:
                parts.append(np.array(words, np.float64))
            except ValueError:
                parts.append(np.array([_number_or_nan(word) for word in words]))
        numbers = np.concatenate(parts)
        if not (is_finite := np.isfinite(numbers)).all():
            line, word = self.word(int(is_finite.argmin()))
            raise InputError(
                f"{self.source} has {shown(word)} in line {line}, where a number must be."
            )
        return numbers

    def word(self, number: int) -> tuple[int, str]:
        """Its line and text; past the end, those of the last."""
        at, word = 0, ""
        for _, match in zip(range(number + 1), _WORD.finditer(self.text), strict=False):
            at, word = match.start(), match[0]
        return self.first_line + self.text.count("\n", 0, at), word


def _number_or_nan(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan


def passage_in(source: str, file: IO[bytes], encoding: str | None = None) -> Passage:
    """The whole file, which may be compressed."""
    content = b"".join(decoded(source, chunks(source, file), encoding, []))
    return Passage(source, content.decode().rstrip("\x1a"), 1)


def read_passage(path: Path) -> Passage:
    with opened(path) as file:
        return passage_in(source_name(path), file)
