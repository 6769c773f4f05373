"""Pixels as fitness cases, with a column for each position in the neighbourhood."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.machine.cases import Cases
from warpbreed.tasks.filters.pairs import ImagePair, white_level

NEIGHBOURHOODS = 3, 5
GREY_LEVELS = 255


def neighbour_names(side: int) -> list[str]:
    """Row by row. `c` is the pixel itself, `ne` is one up and one right, and `nne` two and one."""
    steps = range(-(side // 2), side // 2 + 1)
    return ["n" * -y + "s" * y + "w" * -x + "e" * x or "c" for y in steps for x in steps]


def interior_counts(pairs: Sequence[ImagePair], side: int) -> list[int]:
    """For each pair, the number of pixels whose whole neighbourhood lies inside the image."""
    for name, source, _ in pairs:
        if min(source.shape[1:]) < side:
            raise InputError(f"{name} is too small to learn from. It needs {side} pixels each way.")
    return [len(s) * (s.shape[1] - side + 1) * (s.shape[2] - side + 1) for _, s, _ in pairs]


def sample_pixels(pairs: Sequence[ImagePair], side: int, max_pixels: int) -> Cases:
    """Draw a fixed sample of interior pixels, with values from 0 to 1."""
    ends, margin = np.cumsum(interior_counts(pairs, side)), side // 2
    chosen = np.arange(min(max_pixels, ends[-1]))
    if ends[-1] > max_pixels:  # stratified: one pixel from each of equal intervals
        jitter = np.random.default_rng(0).random(max_pixels)
        chosen = ((chosen + jitter) * (ends[-1] / max_pixels)).astype(int)
    features = np.empty((len(chosen), side * side), np.float32)
    target = np.empty(len(chosen), np.float32)
    stops = np.searchsorted(chosen, ends)
    for pair, first, start, stop in zip(pairs, [0, *ends], [0, *stops], stops, strict=False):
        windows = sliding_window_view(pair.source, (side, side), (1, 2))
        plane, y, x = np.unravel_index(chosen[start:stop] - first, windows.shape[:3])
        features[start:stop] = normalize(windows[plane, y, x].reshape(-1, side * side))
        target[start:stop] = normalize(pair.target[plane, y + margin, x + margin])
    return Cases(features, target)


def normalize(pixels: NDArray[Any]) -> NDArray[np.float32]:
    """Scale pixels to the range from 0 to 1."""
    return pixels.astype(np.float32) / np.float32(white_level(pixels))
