"""Loads pairs of an input image and its target, from arrays, files or folders."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.files import check_path
from warpbreed.formats.images import colour_planes, format_of, is_image_source, load_image
from warpbreed.text import abridged

_FLOAT = np.dtype(np.float32)


class ImagePair(NamedTuple):
    """An input image and the target that a filter should turn it into."""

    name: str
    source: NDArray[Any]  # planes, rows and columns
    target: NDArray[Any]


def as_image(name: str, given: Any) -> NDArray[Any]:
    if is_image_source(given):
        return load_image(name, given)
    image = np.asarray(given)
    image = image.astype(image.dtype.newbyteorder("="), copy=False)
    if not (image.size and (image.ndim == 2 or (image.ndim == 3 and image.shape[2] <= 4))):
        raise InputError(
            f"{name} must be a path, or an array of rows, columns and up to 4 channels, but its "
            f"shape is {image.shape}. Give several images as a list."
        )
    is_fraction = image.dtype.kind in "fb" and image.min() >= 0 and image.max() <= 1
    if not (is_fraction or image.dtype in (np.uint8, np.uint16)):
        raise InputError(
            f"{name} must hold uint8, uint16, or floats from 0 to 1, but it holds {image.dtype}. "
            "Convert it, as with .astype('uint8')."
        )
    return image.astype(_FLOAT) if image.dtype.kind == "b" else image


def white_level(image: NDArray[Any]) -> int:
    """The value of white in the image's type."""
    return 1 if image.dtype.kind == "f" else int(np.iinfo(image.dtype).max)


def load_pairs(inputs: Any, targets: Any) -> list[ImagePair]:
    sources, outputs = _list_images("inputs", inputs), _list_images("targets", targets)
    are_folders = [_is_folder(inputs), _is_folder(targets)]
    if all(are_folders):
        sources, outputs = _match_by_name(sources, outputs)
    elif any(are_folders) or len(sources) != len(outputs) or not sources:
        raise InputError(
            "inputs and targets must be two images, two folders, or two lists of the same length."
        )
    return [_load_pair(*source, *target) for source, target in zip(sources, outputs, strict=True)]


def _is_folder(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and check_path("An image", given).is_dir()


def _list_images(what: str, given: Any) -> list[tuple[str, Any]]:
    if _is_folder(given):
        folder = check_path(what, given)
        given = sorted(p for p in folder.iterdir() if format_of(p) and not p.name.startswith("."))
        if not given:
            raise InputError(f"The folder {folder} has no images. Name one that does.")
    elif isinstance(given, str | os.PathLike):
        read = check_path(what, given)
        if not read.exists():
            raise InputError(f"There is no file or folder {read}. Check its name.")
    many = isinstance(given, list | tuple)
    return [
        (str(each) if isinstance(each, str | os.PathLike) else what + f"[{k}]" * many, each)
        for k, each in enumerate(given if many else [given])
    ]


def _match_by_name(*folders: list[tuple[str, Any]]) -> list[list[tuple[str, Any]]]:
    """Pair two folders' files by name, ignoring extension and letter case."""
    keyed: list[dict[str, tuple[str, Any]]] = [{}, {}]
    for files, known in zip(folders, keyed, strict=True):
        for file in files:
            if (other := known.setdefault(Path(file[0]).stem.casefold(), file)) is not file:
                raise InputError(f"{other[0]} and {file[0]} have one name. Remove or rename one.")
    unpaired = [a[key][0] for a, b in (keyed, keyed[::-1]) for key in a if key not in b]
    if unpaired:
        raise InputError(
            f"The other folder has no image of the same name as {abridged(unpaired)}. Add its "
            "partner, or remove it."
        )
    return [[known[key] for key in keyed[0]] for known in keyed]


def _load_pair(source_name: str, source: Any, target_name: str, target: Any) -> ImagePair:
    images = (source_name, source), (target_name, target)
    planes = [colour_planes(as_image(*each)) for each in images]
    # Editors often save a grey image with three equal channels.
    source, target = (each[:1] if (each == each[:1]).all() else each for each in planes)
    if source.shape[1:] != target.shape[1:]:
        sizes = [f"{each.shape[2]} by {each.shape[1]}" for each in planes]
        raise InputError(
            f"{source_name} has {sizes[0]} pixels, but {target_name} has {sizes[1]}. Give both the "
            "same size."
        )
    if len(source) != len(target):
        colour, grey = (source_name, target_name)[:: 1 if len(source) > 1 else -1]
        raise InputError(
            f"{colour} is in colour, but {grey} is all grey. A filter treats each colour alone, so "
            f"it can neither mix colours nor make them. Convert {colour} to grey."
        )
    return ImagePair(source_name, source, target)
