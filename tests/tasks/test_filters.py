import json
import pickle

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import warpbreed as wb
from tests.helpers.paths import SAMPLES
from warpbreed.errors import InputError
from warpbreed.formats.images import read_image, write_image
from warpbreed.storage.json_document import with_checksum
from warpbreed.tasks.filters import filter as filters

SAMPLE = SAMPLES / "filter-v1.json"
QUICK = {"seed": 0, "device": "cpu", "max_generations": 2}


def picture(seed, shape=(40, 52), dtype=np.uint8):
    noise = np.random.default_rng(seed).random(shape)
    return (ndimage.uniform_filter(noise, 2, axes=(0, 1)) * np.iinfo(dtype).max).astype(dtype)


def dilated(image):
    return ndimage.maximum_filter(image, 3, mode="nearest", axes=(0, 1))


def convolved(image, kernel):
    found = ndimage.correlate(image.astype(float), np.array(kernel), mode="nearest", axes=(0, 1))
    return np.rint(found).clip(0, np.iinfo(image.dtype).max).astype(image.dtype)


def embossed(image):
    return convolved(image, [[-2, -1, 0], [-1, 1, 1], [0, 1, 2]])


def edges(image):
    across, down = (ndimage.sobel(image / 1, axis, mode="nearest") for axis in (0, 1))
    return np.rint(np.hypot(across, down)).clip(0, 255).astype(np.uint8)


def test_evolution_finds_dilation_exactly(device_name):
    images = [picture(0), picture(1, (30, 21))]
    options = {"pixels": 500, "stop_at": 0, "seed": 0, "max_generations": 3000}
    found = wb.learn_filter(images, list(map(dilated, images)), device=device_name, **options)
    assert (found.neighbourhood, found.error, found.validation_error) == (3, 0, None)
    assert (found.result.success, found.result.stopped_by) == (True, "stop_at")
    np.testing.assert_array_equal(found(picture(2)), dilated(picture(2)))


@pytest.mark.parametrize(
    ("truth", "side"), [(embossed, 3), (edges, 3), (lambda p: convolved(p, np.eye(5) / 5), 5)]
)
def test_kernels_and_their_size_are_found_whatever_the_edges_hold(device_name, truth, side):
    images = [picture(seed) for seed in range(4)]
    targets = [
        np.pad(truth(image)[side // 2 : -(side // 2), side // 2 : -(side // 2)], side // 2)
        for image in images
    ]
    found = wb.learn_filter(images, targets, **QUICK | {"device": device_name})
    assert found.neighbourhood == side
    assert max(found.error, found.validation_error) < 0.1
    assert np.abs(found(picture(9)) - truth(picture(9)).astype(int)).max() <= 1


def test_stop_at_is_about_the_error_alone():
    image = picture(0)
    exact = wb.learn_filter(image, target := embossed(image), stop_at=0, **QUICK)
    assert (exact.result.success, exact.result.nit) == (True, 1)
    assert exact.result.message.startswith("Reached stop_at: 1 generation,")
    assert "not reach" not in exact.result.message
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(exact))(image), target)
    target[9, 9] ^= 2
    nearly = wb.learn_filter(image, target, stop_at=0, x0=exact.program, **QUICK).result
    assert (nearly.success, nearly.stopped_by) == (False, "max_generations")


def test_the_errors_are_those_of_the_images_that_it_gives():
    images, targets = ([picture(k + first) for k in range(4)] for first in (0, 4))
    found = wb.learn_filter(images, targets, neighbourhood=5, validation=0.5, **QUICK)
    gaps = np.abs(np.array(list(map(found, images)), float) - targets)[:, 2:-2, 2:-2]
    assert [found.error, found.validation_error] == pytest.approx(
        [gaps[:2].mean(), gaps[2:].mean()]
    )
    assert found.result.fun == pytest.approx(found.error, abs=0.5)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(40, 52), (1, 1), (70, 3, 3), (2, 60, 4), (33, 9, 2)])
def test_version_1_filters_any_image(shape, dtype, monkeypatch):
    monkeypatch.setattr(filters, "_STRIP_PIXELS", 100)
    image = picture(0, shape, dtype)
    wanted = embossed(image)
    if shape[2:] in [(2,), (4,)]:
        wanted[..., -1] = image[..., -1]
    np.testing.assert_array_equal(wb.load(SAMPLE)(image), wanted, strict=True)


def test_colour_and_depth_may_differ_among_the_pairs():
    deep, colour, grey = picture(0, dtype=np.uint16), picture(1, (20, 30, 3)), picture(2)
    targets = [embossed(deep), embossed(colour) / 255, np.dstack([embossed(grey)] * 3)]
    assert wb.learn_filter([deep, colour, grey], targets, **QUICK).error < 0.01


@pytest.fixture
def folders(tmp_path):
    for seed in range(4):
        for folder, name, image in (
            ("in", f"Shot {seed}.PNG", picture(seed)),
            ("out", f"shot {seed}.tif", embossed(picture(seed))),
        ):
            (tmp_path / folder).mkdir(exist_ok=True)
            write_image(tmp_path / folder / name, image)
    for name in "._Shot 0.PNG", "Thumbs.db":
        (tmp_path / "in" / name).write_text("what file managers leave")
    return tmp_path / "in", tmp_path / "out"


def test_the_command_learns_saves_draws_and_applies(command, folders, tmp_path):
    saved, sheet, image, result = (
        tmp_path / name for name in ("f.json", "s.png", "a.png", "b.png")
    )
    flags = "--generations", 2, "--device", "cpu", "--save", saved, "--plot", sheet, "--json"
    status, output, _ = command("filter", "learn", *folders, *flags)
    assert (status, json.loads(output)["validation_error"]) == (0, 0)
    assert str(wb.load(saved).program) == json.loads(output)["program"]
    assert Image.open(sheet).height > 4 * 40
    write_image(image, unseen := picture(7, (30, 20, 3), np.uint16))
    assert command("filter", "apply", saved, image, "--output", result)[0] == 0
    assert np.abs(read_image(result) - embossed(unseen).astype(int)).max() < 50


def test_ctrl_c_while_measuring_keeps_the_filter(command, folders, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(filters.Filter, "_mean_error", interrupt)
    flags = "--generations", 2, "--device", "cpu", "--save", tmp_path / "f.json"
    status, output, notes = command("filter", "learn", *folders, *flags)
    found = wb.load(tmp_path / "f.json")
    assert (status, output) == (130, f"{found}\n")
    assert "Measuring on all 7,600 pixels" in notes
    assert "on a sample of the pixels" in output
    assert (found.error, found.validation_error) == (pytest.approx(0, abs=1e-3), None)
    np.testing.assert_array_equal(found(picture(9)), embossed(picture(9)))


def test_applying_keeps_the_profile_and_the_resolution(command, tmp_path):
    profile = bytes(16) + b"GRAY" + bytes(108)
    Image.fromarray(picture(0)).save(tmp_path / "a.jpg", icc_profile=profile, dpi=(300, 300))
    assert command("filter", "apply", SAMPLE, tmp_path / "a.jpg", "-o", tmp_path / "b.tif")[0] == 0
    with Image.open(tmp_path / "b.tif") as result:
        assert (result.info["icc_profile"], result.info["dpi"]) == (profile, (300, 300))


def test_the_order_of_an_array_s_bytes_makes_no_difference():
    image = picture(0, dtype=np.uint16)
    np.testing.assert_array_equal(wb.load(SAMPLE)(image.astype(">u2")), embossed(image))


def test_the_command_refuses_by_name_and_overwrites_no_input(command, folders):
    def error_of(*arguments):
        status, output, notes = command("filter", *arguments)
        assert (status, output) == (2, "")
        return notes

    first, last = folders[0] / "Shot 0.PNG", folders[1] / "shot 3.tif"
    assert "overwrite" in error_of("learn", *folders, "--plot", first)
    assert "overwrite" in error_of("apply", SAMPLE, first, "--output", first)
    assert "not a warpbreed filter" in error_of("apply", first, last, "-o", last.parent / "a.png")
    assert ".json" in error_of("learn", *folders, "--save", first.parent.parent / "x.png")
    assert "two folders" in error_of("learn", folders[0], last)
    write_image(last, picture(0, (9, 9)))
    assert "shot 3.tif has 9 by 9" in error_of("learn", *folders)
    last.unlink()
    assert "Shot 3.PNG" in error_of("learn", *folders)


@pytest.mark.parametrize(
    "change",
    [
        {"neighbourhood": 4},
        {"steps": ["+ c $0"]},
        {"steps": ["+ c"]},
        {"steps": ["system c c"]},
        {"steps": [3]},
        {"steps": "+ c c"},
        {"output": "nan"},
        {"output": "$99"},
        {"operators": ["f(a) = __import__('os')"]},
        {"operators": [None]},
        {"error": None},
    ],
    ids=str,
)
def test_a_wrong_file_with_a_right_checksum_is_refused(change, tmp_path):
    document, path = json.loads(SAMPLE.read_text()) | change, tmp_path / "filter.json"
    del document["checksum"]
    path.write_text(json.dumps(with_checksum("filter", 1, document)))
    with pytest.raises(InputError, match="damaged"):
        wb.load(path)


@pytest.mark.parametrize(
    ("inputs", "targets", "options", "message"),
    [
        (picture(0), picture(0, (40, 52, 3)), {}, "targets is in colour, but inputs is all grey"),
        (picture(0, (40, 52, 3)), picture(0), {}, "neither mix colours"),
        (picture(0, (40, 52, 3)), np.dstack([picture(0)] * 3), {}, "neither mix colours"),
        ([picture(0)], [], {}, "same length"),
        (picture(0) / 1, picture(0), {}, "floats from 0 to 1"),
        (picture(0, (2, 9)), picture(0, (2, 9)), {}, "too small"),
        (picture(0), picture(0), {"validation": 0.5}, "every pair"),
        (picture(0), picture(0), {"neighbourhood": 7}, "3 or 5"),
    ],
)
def test_a_mistake_is_explained(inputs, targets, options, message):
    with pytest.raises(InputError, match=message):
        wb.learn_filter(inputs, targets, **options)
