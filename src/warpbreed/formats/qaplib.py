"""QAPLIB's problems (Burkard, Karisch and Rendl, 1997): a size, and two matrices."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.formats.number_file import read_number_text


def read_qaplib(path: Path, max_size: int) -> NDArray[np.float64]:
    """Return the flows and the distances."""
    content = read_number_text(path)
    source, (line, token) = content.source, content.token(0)
    if not (token.isdecimal() and len(token) < 10 and 1 <= int(token) <= max_size):
        raise InputError(
            f"{source} must start with its size, from 1 to {max_size}, but line {line} has "
            f"{token!r:.40}."
        )
    size, numbers = int(token), content.numbers()
    needed = 2 * size * size
    # Some collections put the best known cost beside the size.
    has_cost = len(numbers) == needed + 2 and content.token(1)[0] == line < content.token(2)[0]
    if len(numbers) != needed + 1 and not has_cost:
        how = "ends in" if len(numbers) <= needed else "goes on in"
        raise InputError(
            f"{source} {how} line {content.token(needed + 1)[0]}: it has {len(numbers) - 1:,} "
            f"numbers after its size, but two matrices of {size} rows have {needed:,}. Check the "
            f"size in line {line}, and that the file is whole."
        )
    return numbers[-needed:].reshape(2, size, size)
