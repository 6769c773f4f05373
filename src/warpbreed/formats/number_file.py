"""Text files of numbers that are separated by blanks, as TSPLIB and QAPLIB have them."""

import re
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.decoding import decode_chunks
from warpbreed.formats.source import open_source, read_chunks, source_name
from warpbreed.text import quoted

_TOKEN = re.compile(r"\S+")
_SPLIT_CHARACTERS = 1 << 22  # at a time, to bound memory


class NumberText(NamedTuple):
    """Text that holds blank-separated numbers, with its file and first line for error messages."""

    source: str
    text: str
    first_line: int

    def numbers(self) -> NDArray[np.float64]:
        parts, start = [np.empty(0)], 0
        while start < len(self.text):
            end = self.text.find("\n", start + _SPLIT_CHARACTERS) + 1 or len(self.text)
            tokens, start = self.text[start:end].split(), end
            try:
                parts.append(np.array(tokens, np.float64))
            except ValueError:
                parts.append(np.array([_number_or_nan(token) for token in tokens]))
        numbers = np.concatenate(parts)
        if not (is_finite := np.isfinite(numbers)).all():
            line, token = self.token(int(is_finite.argmin()))
            raise InputError(
                f"{self.source} has {quoted(token)} in line {line}, where a number must be."
            )
        return numbers

    def token(self, number: int) -> tuple[int, str]:
        """Return the line and text of a token, or of the last if there are fewer."""
        i, token = 0, ""
        for _, match in zip(range(number + 1), _TOKEN.finditer(self.text), strict=False):
            i, token = match.start(), match[0]
        return self.first_line + self.text.count("\n", 0, i), token


def _number_or_nan(token: str) -> float:
    try:
        return float(token)
    except ValueError:
        return np.nan


def decode_number_text(source: str, file: IO[bytes], encoding: str | None = None) -> NumberText:
    """Read a whole file, which may be compressed."""
    content = b"".join(decode_chunks(source, read_chunks(source, file), encoding, []))
    return NumberText(source, content.decode().rstrip("\x1a"), 1)


def read_number_text(path: Path) -> NumberText:
    with open_source(path) as file:
        return decode_number_text(source_name(path), file)
