"""Image files, as arrays of 8 or 16 bits: rows, columns, and channels unless it is plain grey."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from warpbreed.errors import InputError
from warpbreed.file_kinds import IMAGE
from warpbreed.files import check_path, write_bytes

# Pillow's other formats are not raster images, or start another program.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
_FORMATS_16_BIT = ("PNG", "TIFF")
_ANIMATED = ("GIF", "PNG", "WEBP")
_SETTINGS: dict[str, dict[str, Any]] = {"JPEG": {"quality": 95}, "WEBP": {"lossless": True}}
_FRAME_MILLISECONDS, _LAST_FRAME_MILLISECONDS = 80, 2000
_MAX_SIDES = {"WEBP": 16_383, "JPEG": 65_500, "GIF": 65_535}
_PLANAR, _PER_INCH, _WHITE_IS_ZERO = 2, 2, 0  # in a TIFF
_PNG_HEADER_BYTES, _GIF_COLOURS, _WHITE_16_BIT = 33, 256, 65_535
# For each of EXIF's orientations: whether to mirror, and then the quarter turns to the left.
_ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


class Rendering(NamedTuple):
    """An image file's colour profile and resolution. The field names are Pillow's."""

    icc_profile: bytes | None = None
    dpi: tuple[float, float] | None = None


def format_of(path: Path) -> str | None:
    """Return the supported format that a file's extension names, if any."""
    kind = Image.registered_extensions().get(path.suffix.lower())
    return kind if kind in _FORMATS else None


def is_image_source(given: object) -> bool:
    return isinstance(given, str | os.PathLike | Image.Image)


def load_image(name: str, given: Any) -> NDArray[Any]:
    """Read a path or a Pillow image, of which an animation gives its current frame."""
    if not isinstance(given, Image.Image):
        return read_image(check_path(name, given))
    with _translate_errors(name):
        return _pixels(name, given)


def read_image(path: Path) -> NDArray[Any]:
    """Read an image file, turned upright as a viewer shows it."""
    with _translate_errors(path), Image.open(path, formats=_FORMATS) as image:
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
            raise InputError(f"{path} holds several images. Save each as a file of its own.")
        return _pixels(path, image)


def read_rendering(path: Path) -> Rendering:
    with _translate_errors(path), Image.open(path, formats=_FORMATS) as image:
        profile, (across, down) = image.info.get("icc_profile"), image.info.get("dpi", (0, 0))
        if across != down and _orientation(image)[1] % 2:
            across, down = down, across
    is_given = 1 < across < 1 << 16 and 1 < down < 1 << 16  # Pillow says 1 for a TIFF with none
    return Rendering(profile, (float(across), float(down)) if is_given else None)


@contextlib.contextmanager
def _translate_errors(path: Path | str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check its name and folder.") from None
    except Image.DecompressionBombError:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(f"{path} has over {limit:,} pixels. Cut it into parts.") from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        RuntimeError,
        EOFError,
        TypeError,
        LookupError,
    ) as error:
        cause = "it is not an image" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(
            f"{path} cannot be read ({getattr(error, 'strerror', None) or cause}). Give a whole "
            "PNG, JPEG, TIFF, BMP, GIF, WebP or PNM file."
        ) from None


def _pixels(name: Path | str, image: Any) -> NDArray[Any]:
    is_unread = bool(getattr(image, "tile", None))  # once loaded, only 8 bits are left
    if is_unread and image.fp is None:
        raise InputError(f"{name} cannot be read, since its file was closed. Give its path.")
    is_16_bit = is_unread and not image.tell() and _is_16_bit_colour(image)
    return _read_16_bit_colour(name, image) if is_16_bit else _read_with_pillow(name, image)


def _orientation(image: Any) -> tuple[int, int]:
    return _ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation), (0, 0))


def _is_16_bit_colour(image: Any) -> bool:
    """Whether an image has several channels of 16 bits, of which Pillow would drop the low 8."""
    if len(image.getbands()) == 1 or image.format not in (*_FORMATS_16_BIT, "PPM"):
        return False
    if image.format == "TIFF":
        return 16 in image.tag_v2[ExifTags.Base.BitsPerSample]
    layout = image.tile[0][3]  # a PPM's holds its highest level, unless that is 255
    return ";16" in layout if isinstance(layout, str) else layout[-1] > 255


def _read_16_bit_colour(path: Path | str, image: Any) -> NDArray[Any]:
    import imagecodecs

    if image.format == "PPM" or image.mode == "CMYK":
        raise InputError(f"{path} has 16-bit colours. Save those as RGB, in a PNG or TIFF file.")
    image.fp.seek(0)
    data = image.fp.read()
    with Image.open(io.BytesIO(data), formats=_FORMATS) as copy:  # reading tags may load an image
        layout = copy.getexif().get(ExifTags.Base.PlanarConfiguration)
        mirrored, turns = _orientation(copy)
    pixels = (imagecodecs.png_decode if image.format == "PNG" else imagecodecs.tiff_decode)(data)
    if image.format == "TIFF" and layout == _PLANAR:
        pixels = np.moveaxis(pixels, 0, 2)
    return np.rot90(pixels[:, :: -1 if mirrored else 1], turns)


def _read_with_pillow(path: Path | str, image: Any) -> NDArray[Any]:
    tags, image = getattr(image, "tag_v2", {}), ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":
        return _read_16_bit_grey(path, image, tags)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with contextlib.suppress(ImageCms.PyCMSError):  # a viewer ignores a damaged profile too
            screen = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
    base = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image.convert(base + "A" * image.has_transparency_data))


def _read_16_bit_grey(path: Path | str, image: Any, tags: Mapping[int, Any]) -> NDArray[np.uint16]:
    """Scale grey levels, which Pillow leaves as stored, to 16 bits. `tags` are a TIFF's."""
    stored = np.asarray(image)
    if image.mode == "F" or stored.min() < 0 or stored.max() > _WHITE_16_BIT:
        raise InputError(f"{path} has signed or 32-bit pixels. Save it with 8 or 16 bits.")
    pixels = stored.astype(np.uint16)
    if (bits := tags.get(ExifTags.Base.BitsPerSample, [16])[0]) < 16:
        pixels = np.rint(pixels * (_WHITE_16_BIT / (2**bits - 1))).astype(np.uint16)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        pixels = _WHITE_16_BIT - pixels
    if (clear := image.info.get("transparency")) is not None:
        pixels = np.dstack([pixels, np.where(stored == clear, 0, _WHITE_16_BIT).astype(np.uint16)])
    return pixels


def colour_planes(image: NDArray[Any]) -> NDArray[Any]:
    """A view with one or three planes first. Transparency is left out."""
    planes = np.moveaxis(np.atleast_3d(image), 2, 0)
    return planes[: 3 if len(planes) > 2 else 1]


def as_rgba(image: NDArray[Any]) -> NDArray[np.uint8]:
    pixels = (np.atleast_3d(image) >> 8 * (image.itemsize - 1)).astype(np.uint8)
    rgba = np.full((*pixels.shape[:2], 4), 255, np.uint8)
    rgba[..., :3] = np.moveaxis(colour_planes(pixels), 0, 2)
    if pixels.shape[2] % 2 == 0:
        rgba[..., 3] = pixels[..., -1]
    return rgba


def require_format(path: Path, image: NDArray[Any] | None = None) -> str:
    """Return the format that a path names. Raise if it is unknown, or cannot hold `image`."""
    kind = format_of(path)
    if kind is None:
        raise InputError(f"{path} is not the name of an image. End it in .png, .tif or .jpg.")
    if image is not None and kind not in _FORMATS_16_BIT and image.itemsize > 1:
        raise InputError(f"{path} cannot hold 16 bits. End the name in .png or .tif.")
    has_alpha = image is not None and np.atleast_3d(image).shape[2] % 2 == 0
    if has_alpha and kind not in (*_FORMATS_16_BIT, "WEBP"):
        raise InputError(f"{path} cannot hold transparency. End the name in .png or .tif.")
    if image is not None and max(image.shape[:2]) > (limit := _MAX_SIDES.get(kind, np.inf)):
        raise InputError(
            f"{path} cannot hold {image.shape[1]:,} by {image.shape[0]:,} pixels, but only "
            f"{limit:,} each way. End the name in .png or .tif."
        )
    return kind


def write_image(path: Path, image: NDArray[Any], rendering: Rendering = Rendering()) -> None:  # noqa: B008
    """Write an image, with as much of `rendering` as the format can hold."""
    kind, is_16_bit = require_format(path, image), image.itemsize > 1 and image.ndim > 2
    if kind == "GIF" and Image.fromarray(image).getcolors(_GIF_COLOURS) is None:
        raise InputError(
            f"{path} cannot hold over {_GIF_COLOURS} colours. End the name in .png or .tif."
        )
    if is_16_bit and kind == "TIFF" and image.shape[2] == 2:
        image = image[..., [0, 0, 0, 1]]  # few programs open grey with transparency
    # Bytes 16 to 19 of a profile name its colours, which may not be those that are written.
    colours = b"GRAY" if len(colour_planes(image)) == 1 and kind != "WEBP" else b"RGB "
    if (rendering.icc_profile or b"")[16:20] != colours:
        rendering = rendering._replace(icc_profile=None)
    write_bytes(path, (_encode_16_bit if is_16_bit else _encode)(kind, image, rendering), IMAGE)


def _encode(kind: str, image: NDArray[Any], rendering: Rendering) -> bytes:
    given = {name: value for name, value in rendering._asdict().items() if value}
    Image.fromarray(image).save(file := io.BytesIO(), kind, **given, **_SETTINGS.get(kind, {}))
    return file.getvalue()


def _encode_16_bit(kind: str, image: NDArray[Any], rendering: Rendering) -> bytes:
    import imagecodecs

    image, (profile, dpi) = np.ascontiguousarray(image), rendering
    if kind == "TIFF":
        scale: dict[str, Any] = {"resolution": dpi, "resolutionunit": _PER_INCH} if dpi else {}
        return bytes(imagecodecs.tiff_encode(image, photometric="rgb", iccprofile=profile, **scale))
    # This encoder writes no profile or resolution, so copy those chunks from a Pillow PNG.
    whole = bytes(imagecodecs.png_encode(image))
    dot = _encode(kind, np.zeros((1, 1), np.uint8), rendering)
    chunks = dot[_PNG_HEADER_BYTES : dot.rindex(b"IDAT") - 4]
    return whole[:_PNG_HEADER_BYTES] + chunks + whole[_PNG_HEADER_BYTES:]


def write_animation(path: Path, frames: Iterable[NDArray[np.uint8]], palette: NDArray[Any]) -> None:
    """Write frames whose pixels are indices into `palette`."""
    if (kind := format_of(path)) not in _ANIMATED:
        raise InputError(f"{path} cannot hold an animation. End the name in .gif, .png or .webp.")
    images, file = list(map(Image.fromarray, frames)), io.BytesIO()
    for image in images:
        image.putpalette(palette.tobytes())
    times = [*[_FRAME_MILLISECONDS] * (len(images) - 1), _LAST_FRAME_MILLISECONDS]
    settings = {"append_images": images[1:], "duration": times, "loop": 0}
    images[0].save(file, kind, save_all=True, **settings, **_SETTINGS.get(kind, {}))
    write_bytes(path, file.getvalue(), IMAGE)
