"""An image is read as a viewer shows it, and written without a loss that nobody asked for."""

import itertools
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from warpbreed.errors import InputError
from warpbreed.formats.images import read_image, write_image

LEVELS = np.array([[0, 1365], [2730, 4095]], np.uint16)


def test_white_may_be_stored_as_0(tmp_path):
    (tmp_path / "a.tif").write_bytes(imagecodecs.tiff_encode(LEVELS, photometric="miniswhite"))
    assert read_image(tmp_path / "a.tif").tolist() == (65535 - LEVELS).tolist()


def test_12_bits_span_black_to_white(tmp_path):
    tags = {256: 2, 257: 1, 258: 12, 259: 1, 262: 1, 273: 8, 277: 1, 278: 1, 279: 3}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    pixels = bytes.fromhex("555fff00")
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    (tmp_path / "a.tif").write_bytes(b"II*\0" + struct.pack("<I", 12) + pixels + directory)
    assert read_image(tmp_path / "a.tif").tolist() == [[65535 // 3, 65535]]


def test_a_transparent_level_of_16_bits_is_kept(tmp_path):
    Image.fromarray(LEVELS).save(tmp_path / "a.png", transparency=1365)
    grey, alpha = np.moveaxis(read_image(tmp_path / "a.png"), 2, 0)
    assert (grey.tolist(), alpha.tolist()) == (LEVELS.tolist(), [[65535, 0], [65535, 65535]])


def profile_of_grey_inks():
    """An ICC profile by which the inks C, M and Y print a grey of lightness 50."""
    ramp, inks = bytes(range(256)), itertools.product((0, 1), repeat=4)
    corners = [(0 if black else 128 if any(cmy) else 255, 128, 128) for *cmy, black in inks]
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0])
    table += struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    table += 4 * ramp + bytes(itertools.chain(*corners)) + 3 * ramp
    header = struct.pack(">I4xI", 144 + len(table), 0x02100000) + b"prtrCMYKLab " + bytes(12)
    header += b"acsp" + bytes(28) + struct.pack(">3i", 63190, 65536, 54061) + bytes(48)
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def test_cmyk_is_read_through_its_profile(tmp_path):
    inks = Image.frombytes("CMYK", (2, 1), bytes([255, 0, 0, 0, 0, 0, 0, 0]))
    inks.save(tmp_path / "a.tif", icc_profile=profile_of_grey_inks())
    np.testing.assert_allclose(read_image(tmp_path / "a.tif"), [[[119] * 3, [255] * 3]], atol=2)


def test_a_gif_is_exact_or_refused(tmp_path):
    colours = np.random.default_rng(0).integers(256, size=(17, 16, 3), dtype=np.uint8)
    write_image(tmp_path / "a.gif", colours[:16])
    with pytest.raises(InputError, match="cannot hold over 256 colours"):
        write_image(tmp_path / "a.gif", colours)
    np.testing.assert_array_equal(read_image(tmp_path / "a.gif"), colours[:16])
