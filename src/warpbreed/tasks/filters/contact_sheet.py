"""A sheet with a row for each pair: the input, the filter's result, and the target."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from warpbreed.errors import InputError
from warpbreed.formats.images import write_image
from warpbreed.tasks.filters.filter import GREY_LEVELS, Filter
from warpbreed.tasks.filters.pixels import normalize

_SIDE, _GAP, _CAPTION, _LONGEST_NAME = 384, 8, 22, 24  # pixels, and characters


def save_contact_sheet(found: Filter, path: Path) -> None:
    """A large image shows its middle, since scaling it would hide what a filter does."""
    if not found._shown:
        raise InputError("A loaded filter has no images. Call save_plot after learn_filter.")
    rows = []
    for pair, is_held_back in found._shown:
        top, left = (max(0, length - _SIDE) // 2 for length in pair.source.shape[1:])
        crop = np.s_[:, top : top + _SIDE, left : left + _SIDE]
        part = pair._replace(source=pair.source[crop], target=pair.target[crop])
        captions = (
            f"Input: {Path(pair.name).name:.{_LONGEST_NAME}}",
            f"Result: error {found._error_on([part]):.3g}" + ", held back" * is_held_back,
            "Target",
        )
        pictures = map(_picture, (part.source, found._applied(part), part.target))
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


def _picture(planes: NDArray[Any]) -> Image.Image:
    """A small one is enlarged."""
    zoom = max(1, _SIDE // max(planes.shape[1:]))
    pixels = (
        np.rint(GREY_LEVELS * normalize(planes)).astype(np.uint8).repeat(zoom, 1).repeat(zoom, 2)
    )
    return Image.fromarray(pixels[0] if len(pixels) == 1 else np.dstack(list(pixels)))
