"""Forward selection: the columns that, one after another, add most to a least-squares fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def forward_select(
    columns: NDArray[Any], first: NDArray[Any], target: NDArray[Any], max_columns: int
) -> list[int]:
    """Choose columns greedily, after the vector `first`. Skip those that earlier ones explain."""
    chosen: list[int] = []
    basis = (first / np.linalg.norm(first))[None]
    residual_norms = np.einsum("ij,ij->j", columns, columns)
    negligible = 1e-10 * (residual_norms + 1e-10)
    while len(chosen) < max_columns:
        residual_norms = residual_norms - np.square(basis[-1] @ columns)
        if not np.any(residual_norms > negligible):
            break
        correlations = (target - basis @ target @ basis) @ columns
        gains = np.square(correlations) / np.maximum(residual_norms, negligible)
        chosen.append(int(np.where(residual_norms > negligible, gains, -1).argmax()))
        newest = columns[:, chosen[-1]] - basis @ columns[:, chosen[-1]] @ basis
        basis = np.vstack([basis, newest / np.linalg.norm(newest)])
    return chosen
