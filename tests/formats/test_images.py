"""Image files as people save them."""

import contextlib
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from warpbreed.errors import InputError
from warpbreed.formats.images import (
    Rendering,
    load_image,
    read_image,
    read_rendering,
    write_image,
)

RNG = np.random.default_rng(0)
GREY = RNG.integers(256, size=(9, 14), dtype=np.uint8)


def png_of(pixels):
    """By the PNG specification, for any depth and channels."""

    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    height, width, channels = np.atleast_3d(pixels).shape
    header = width, height, 8 * pixels.itemsize, [0, 4, 2, 6][channels - 1], 0, 0, 0
    rows = b"".join(b"\0" + row.astype(f">u{pixels.itemsize}").tobytes() for row in pixels)
    parts = b"IHDR" + struct.pack(">2I5B", *header), b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


def random_image(dtype, channels):
    return RNG.integers(np.iinfo(dtype).max, size=(9, 14, channels), dtype=dtype).squeeze()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_depth_and_kind_keeps_all_its_bits(dtype, channels, tmp_path):
    pixels = random_image(dtype, channels)
    (tmp_path / "given.png").write_bytes(png_of(pixels))
    for name in "written.png", "written.TIF":
        write_image(tmp_path / name, pixels)
    for path in tmp_path.iterdir():
        is_widened = (dtype, channels, path.suffix) == (np.uint16, 2, ".TIF")
        wanted = pixels[..., [0, 0, 0, 1]] if is_widened else pixels
        np.testing.assert_array_equal(read_image(path), wanted, strict=True)


@pytest.mark.parametrize(
    ("name", "mode", "settings"),
    [
        ("palette.png", "P", {}),
        ("image.bmp", "L", {}),
        ("image.gif", "L", {}),
        ("image.pgm", "L", {}),
        ("packed.tif", "L", {"compression": "tiff_lzw"}),
        ("image.webp", "RGB", {"lossless": True}),
        ("misnamed.jpg", "L", {"format": "PNG"}),
    ],
)
def test_other_formats_give_the_same_pixels(name, mode, settings, tmp_path):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name, **settings)
    assert (np.atleast_3d(read_image(tmp_path / name)) == GREY[..., None]).all()


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("order", "<>")
def test_16_bit_colour_tiffs_have_several_layouts(planes, order, tmp_path):
    pixels, path = random_image(np.uint16, 3), tmp_path / "scan.tif"
    stored = np.moveaxis(pixels, 2, 0) if planes == "separate" else pixels
    settings = {"photometric": "rgb", "planarconfig": planes, "byteorder": order}
    path.write_bytes(imagecodecs.tiff_encode(stored.copy(), **settings))  # it swaps in place
    np.testing.assert_array_equal(read_image(path), pixels, strict=True)


def test_a_16_bit_colour_ppm_is_not_cut_to_8_bits(tmp_path):
    pixels, path = random_image(np.uint16, 3), tmp_path / "raw.ppm"
    path.write_bytes(b"P6 14 9 65535\n" + pixels.astype(">u2").tobytes())
    with pytest.raises(InputError, match="PNG or TIFF"):
        read_image(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_camera_s_orientation_is_followed_at_either_depth(orientation, tmp_path):
    exif, pixels = Image.Exif(), random_image(np.uint8, 3)
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(tmp_path / "plain.png", exif=exif)
    data, deep = b"eXIf" + exif.tobytes()[6:], png_of(pixels * np.uint16(257))
    chunk = struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))
    (tmp_path / "deep.png").write_bytes(deep[:33] + chunk + deep[33:])
    upright = read_image(tmp_path / "plain.png")
    assert orientation != 6 or np.array_equal(upright, np.rot90(pixels, -1))
    np.testing.assert_array_equal(read_image(tmp_path / "deep.png"), upright * np.uint16(257))
    for path in tmp_path.iterdir():
        assert_read_alike(path)


def assert_read_alike(path):
    with Image.open(path) as image:
        for _ in range(2):
            np.testing.assert_array_equal(load_image("It", image), read_image(path), strict=True)


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "LA", "I;16B"])
def test_an_image_of_pillow_s_is_read_as_its_file_is(mode, tmp_path):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "image.tif")
    assert_read_alike(tmp_path / "image.tif")


def profile_of(colours):
    return bytes(16) + colours + bytes(108)


@pytest.mark.parametrize(
    ("name", "dtype", "channels", "has_profile", "has_dpi"),
    [
        *((name, "u2", count, True, True) for name in ("a.png", "a.tif") for count in (1, 3, 4)),
        ("a.tif", "u2", 2, False, True),
        ("a.png", "u1", 3, True, True),
        ("a.jpg", "u1", 3, True, True),
        ("a.webp", "u1", 3, True, False),
        ("a.webp", "u1", 1, False, False),
        ("a.bmp", "u1", 3, False, True),
        ("a.gif", "u1", 1, False, False),
    ],
)
def test_the_rendering_is_kept_where_it_fits(name, dtype, channels, has_profile, has_dpi, tmp_path):
    pixels, profile = (
        random_image(dtype, channels),
        profile_of(b"RGB " if channels > 2 else b"GRAY"),
    )
    write_image(tmp_path / name, pixels, Rendering(profile, (300, 150)))
    found = read_rendering(tmp_path / name)
    assert found.icc_profile == (profile if has_profile else None)
    assert found.dpi == (pytest.approx((300, 150), abs=0.02) if has_dpi else None)
    if dtype == "u2" and has_profile:
        np.testing.assert_array_equal(read_image(tmp_path / name), pixels)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_the_rendering_follows_turning_and_converting(name, tmp_path):
    exif, path = Image.Exif(), tmp_path / name
    exif[0x0112] = 6
    settings = {"exif": exif, "dpi": (300, 150), "icc_profile": profile_of(b"CMYK")}
    Image.fromarray(GREY).convert("CMYK").save(path, **settings)
    write_image(tmp_path / "b.tif", read_image(path), read_rendering(path))
    assert read_rendering(tmp_path / "b.tif") == (None, (150, 300))


@pytest.mark.parametrize(
    ("name", "max_side"), [("a.webp", 16383), ("a.jpg", 65500), ("a.gif", 65535)]
)
def test_an_image_too_large_for_its_format_is_refused(name, max_side, tmp_path):
    write_image(tmp_path / name, np.zeros((1, max_side), np.uint8))
    for shape in (1, max_side + 1), (max_side + 1, 1):
        with pytest.raises(InputError, match=f"only {max_side:,} each way"):
            write_image(tmp_path / name, np.zeros(shape, np.uint8))


@pytest.mark.parametrize("ending", ["png", "tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_damaged_file_is_read_or_refused(ending, dtype, tmp_path):
    rng, path = np.random.default_rng(1), tmp_path / f"image.{ending}"
    write_image(path, random_image(dtype, 3))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=path.name):
        read_image(path)
    for offset in rng.integers(len(whole), size=200):
        path.write_bytes(whole[:offset] + rng.bytes(1) + whole[offset + 1 :])
        with contextlib.suppress(InputError):
            assert read_image(path).dtype in (np.uint8, np.uint16)


def test_what_is_not_one_image_of_whole_numbers_is_refused(tmp_path):
    image = Image.fromarray(GREY)
    image.save(tmp_path / "stack.tif", save_all=True, append_images=[image])
    image.convert("F").save(tmp_path / "floats.tif")
    (tmp_path / "text.png").write_text("a,b")
    (tmp_path / "huge.pgm").write_bytes(b"P5 90000 90000 255\n")
    causes = {"stack.tif": "several images", "floats.tif": "8 or 16 bits", "lost.png": "no file"}
    for name, cause in (causes | {"text.png": "not an image", "huge.pgm": "Cut it"}).items():
        with pytest.raises(InputError, match=cause):
            read_image(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "dtype", "channels", "cause"),
    [
        ("a.jpg", np.uint16, 1, "16 bits"),
        ("a.bmp", np.uint8, 4, "transparency"),
        ("a", "u1", 1, "png"),
    ],
)
def test_nothing_is_lost_in_writing(name, dtype, channels, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        write_image(tmp_path / name, random_image(dtype, channels))
