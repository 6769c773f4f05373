"""Forward selection: the columns that, one after another, add most to a least-squares fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def most_telling(
    columns: NDArray[Any], first: NDArray[Any], target: NDArray[Any], most: int
) -> list[int]:
    """The fit starts with `first`. A column that earlier ones explain is left out."""
    chosen: list[int] = []
    basis = (first / np.linalg.norm(first))[None]
    left = np.einsum("ij,ij->j", columns, columns)
    negligible = 1e-10 * (left + 1e-10)
    while len(chosen) < most:
        left = left - np.square(basis[-1] @ columns)
        if not np.any(left > negligible):
            break
        pulls = (target - basis @ target @ basis) @ columns
        gains = np.square(pulls) / np.maximum(left, negligible)
        chosen.append(int(np.where(left > negligible, gains, -1).argmax()))
        newest = columns[:, chosen[-1]] - basis @ columns[:, chosen[-1]] @ basis
        basis = np.vstack([basis, newest / np.linalg.norm(newest)])
    return chosen
