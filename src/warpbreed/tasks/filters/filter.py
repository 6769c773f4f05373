"""A filter, and what it does to an image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.files import FilePath, check_path
from warpbreed.formats.images import colour_planes
from warpbreed.optimize.result import Result
from warpbreed.programs.program import Program, evaluate_dag
from warpbreed.tasks.filters.pairs import ImagePair, as_image, white_level
from warpbreed.tasks.filters.pixels import normalize
from warpbreed.text import counted

GREY_LEVELS = 255
_STRIP_PIXELS = 1 << 16  # keeps a program's values in the cache


class Filter:
    """Call it with an image or its path, to get an array of the same shape and type.

    Attributes
    ----------
    program
        It gives a pixel from its neighbourhood, with 0 for black and 1 for white.
    neighbourhood : int
        3 or 5 pixels each way.
    error, validation_error : float
        The mean absolute error in levels of 255, on the pairs that it was learnt from and on those
        that were held back. The second may be None. After Ctrl-C, the first may be that of the
        search's sample, and printing the filter then says so.
    result : wb.Result
        The run's history, seed, device and so on. None once it is saved and loaded.
    """

    def __init__(self, program: Program, neighbourhood: int) -> None:
        self.program, self.neighbourhood, self.error = program, neighbourhood, 0.0
        self.validation_error: float | None = None
        self.result: Result | None = None
        self._is_sampled = False  # whether the error is only the search's
        self._shown: list[tuple[ImagePair, bool]] = []  # and whether each was held back

    def __call__(self, image: Any) -> NDArray[Any]:
        source = as_image("The image", image)
        result = source.copy()
        for plane, into in zip(colour_planes(source), colour_planes(result), strict=True):
            self._filter(plane, into)
        return result

    def _filter(self, plane: NDArray[Any], into: NDArray[Any]) -> None:
        """The edge pixels are repeated outwards. Where the program is undefined, a pixel stays."""
        side, (height, width) = self.neighbourhood, plane.shape
        padded, step = np.pad(plane, side // 2, "edge"), max(side, _STRIP_PIXELS // width)
        for top in range(0, height, step):
            strip = normalize(padded[top : top + step + side - 1])
            rows = len(strip) - side + 1
            places = [strip[y : y + rows, x : x + width] for y in range(side) for x in range(side)]
            (found,) = evaluate_dag(self.program._dag, places)
            found = np.where(np.isnan(found), places[len(places) // 2], found).clip(0, 1)
            into[top : top + rows] = (
                found if white_level(into) == 1 else np.rint(found * white_level(into))
            )

    def _applied(self, pair: ImagePair) -> NDArray[Any]:
        result = np.empty_like(pair.target)
        for plane, into in zip(pair.source, result, strict=True):
            self._filter(plane, into)
        return result

    def _error_on(self, pairs: Sequence[ImagePair]) -> float:
        margin, total, count = self.neighbourhood // 2, 0.0, 0
        for pair in pairs:
            gaps = np.abs(normalize(self._applied(pair)) - normalize(pair.target))
            inner = gaps[:, margin:-margin, margin:-margin]
            total, count = total + inner.sum(dtype=np.float64), count + inner.size
        return GREY_LEVELS * float(total) / count

    def save(self, path: FilePath) -> None:
        """Write it to a JSON file, for `wb.load` and `warpbreed filter apply`."""
        from warpbreed.tasks.filters.file import save_filter

        save_filter(self, check_path("path", path))

    def save_plot(self, path: FilePath) -> None:
        """Draw the input, the result and the target of some pairs, side by side."""
        from warpbreed.tasks.filters.contact_sheet import save_contact_sheet

        save_contact_sheet(self, check_path("path", path))

    def __repr__(self) -> str:
        side, count = self.neighbourhood, self.program.operations
        text = f"{side}x{side} filter of {counted(count, 'operation')}. Mean error "
        text += f"{self.error:.3g} of {GREY_LEVELS} levels"
        text += " on a sample of the pixels" * self._is_sampled
        if self.validation_error is not None:
            text += f", and {self.validation_error:.3g} on the images held back"
        return f"{text}.\n{self.program}"
