"""A contact sheet with a row for each pair: the input, the filter's result, and the target."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from warpbreed.formats.images import write_image
from warpbreed.tasks.filters.pairs import ImagePair
from warpbreed.tasks.filters.pixels import GREY_LEVELS, normalize

_SIDE, _GAP, _CAPTION, _MAX_NAME = 384, 8, 22, 24  # pixels, and characters


def save_contact_sheet(
    pairs: Sequence[tuple[ImagePair, bool]],
    apply: Callable[[ImagePair], NDArray[Any]],
    mean_error: Callable[[Sequence[ImagePair]], float],
    path: Path,
) -> None:
    """Draw the pairs, each with whether it is for validation.

    Large images are cropped to their centre, since scaling would hide what a filter does.
    """
    rows = []
    for pair, is_validation in pairs:
        top, left = (max(0, length - _SIDE) // 2 for length in pair.source.shape[1:])
        crop = np.s_[:, top : top + _SIDE, left : left + _SIDE]
        part = pair._replace(source=pair.source[crop], target=pair.target[crop])
        captions = (
            f"Input: {Path(pair.name).name:.{_MAX_NAME}}",
            f"Result: error {mean_error([part]):.3g}" + ", held back" * is_validation,
            "Target",
        )
        pictures = map(_thumbnail, (part.source, apply(part), part.target))
        rows.append(list(zip(captions, pictures, strict=True)))
    width = max(row[0][1].width for row in rows) + _GAP
    tops = np.cumsum([0, *(row[0][1].height + _CAPTION + _GAP for row in rows)]).tolist()
    sheet = Image.new("RGB", (3 * width + _GAP, tops[-1]), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for top, row in zip(tops, rows, strict=False):
        for column, (caption, picture) in enumerate(row):
            pen.text((_GAP + column * width, top + 5), " ".join(caption.split()), "black", font)
            sheet.paste(picture, (_GAP + column * width, top + _CAPTION))
    write_image(path, np.asarray(sheet))


def _thumbnail(planes: NDArray[Any]) -> Image.Image:
    """An 8-bit picture of the planes, enlarged if small."""
    zoom = max(1, _SIDE // max(planes.shape[1:]))
    levels = np.rint(GREY_LEVELS * normalize(planes)).astype(np.uint8)
    pixels = levels.repeat(zoom, 1).repeat(zoom, 2)
    return Image.fromarray(pixels[0] if len(pixels) == 1 else np.dstack(list(pixels)))
