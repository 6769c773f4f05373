"""An output replaces only a file of its own kind, and a failed write is reported."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import warpbreed as wb
from tests.helpers.paths import EZ_PROGRAMS, SAMPLES
from warpbreed import file_kinds
from warpbreed.errors import InputError

PROGRAM = EZ_PROGRAMS / "ellipsoid.ez"
TABLE = "BMI,y\n" + "".join(f"{x},{x * x}\n" for x in range(9))
QUICK = "--generations", 1, "--population", 16, "--device", "cpu", "--quiet"
full_disk = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(TABLE)
    Image.new("L", (8, 8)).save("in.png")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "other_file"),
    [
        (["fit", "a.csv", "--save"], "b.csv"),
        (["fit", "a.csv", "--report"], "b.html"),
        (["fit", "a.csv", "--checkpoint"], "b.csv"),
        (["tsp", "a.csv", "--save"], "b.tour"),
        (["tsp", "a.csv", "--plot"], "b.pdf"),
        (["filter", "learn", "in.png", "in.png", "--save"], "b.json"),
        (["filter", "learn", "in.png", "in.png", "--plot"], "b.png"),
        (["filter", "apply", SAMPLES / "filter-v1.json", "in.png", "--output"], "b.png"),
        (["run", PROGRAM, "--savePopulation", "--outputFile"], "b.csv"),
        (["run", PROGRAM, "--plotStats", "--u1"], "ellipsoid.png"),
        (["run", PROGRAM, "--generateRScript", "--u1"], "ellipsoid.r"),
    ],
)
def test_a_command_refuses_before_it_searches(command, arguments, other_file, monkeypatch):
    monkeypatch.setattr("warpbreed.engine.history.History.add", lambda *_: pytest.fail("it ran"))
    Path(other_file).write_text(TABLE)
    code, output, errors = command(*arguments, other_file)
    assert (code, output, Path(other_file).read_text()) == (2, "", TABLE)
    assert f"{other_file}, which is not" in errors or f"{other_file} is not" in errors


@pytest.mark.parametrize(
    "arguments",
    [["fit", "--save", "m.json", "--report", "r.html"], ["tsp", "--save", "t", "--plot", "p.svg"]],
)
def test_a_command_replaces_its_own_output_but_not_the_other_one(command, arguments):
    name, first_flag, first, second_flag, second = arguments
    Path(first).touch()
    for _ in range(2):
        assert command(name, "a.csv", *arguments[1:], *QUICK)[0] == 0
    assert command(name, "a.csv", first_flag, second, *QUICK)[0] == 2
    assert command(name, "a.csv", second_flag, shutil.copy(first, "copy.svg"), *QUICK)[0] == 2


def test_each_saved_object_replaces_only_its_own_kind():
    names = "model-v1.json", "program-v1.json", "filter-v1.json"
    others = *names, "evaluations-v1.jsonl", "population-v1.pop", "easea-v1.ckpt"
    for name in names:
        saved = wb.load(SAMPLES / name)
        for other in others:
            shutil.copy(SAMPLES / other, "out")
            if other == name:
                saved.save("out")
                continue
            with pytest.raises(InputError, match="would overwrite out"):
                saved.save("out")
            assert Path("out").read_bytes() == (SAMPLES / other).read_bytes()
    with pytest.raises(InputError, match="not a warpbreed report"):
        wb.load(SAMPLES / names[0]).report("a.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_reformatted_model_is_still_a_model(encoding):
    document = json.loads((SAMPLES / "model-v1.json").read_text("utf-8"))
    Path("m.json").write_text(json.dumps(document, sort_keys=True, indent=4), encoding)
    wb.load("m.json").save("m.json")
    assert Path("m.json").read_bytes().startswith(b'{\n  "format"')


@pytest.mark.parametrize("form", ['{"notes": "mine", "models": [%s]}', '{"run": 1}\n%s'])
def test_a_file_that_only_contains_a_model_is_not_replaced(form):
    Path("m.json").write_text(form % (SAMPLES / "model-v1.json").read_text("utf-8"), "utf-8")
    with pytest.raises(InputError, match="not a warpbreed model"):
        wb.load(SAMPLES / "model-v1.json").save("m.json")


def test_pictures_are_known_by_their_content(folder):
    for suffix in ("png", "jpg", "tif", "bmp", "gif", "webp", "pgm"):
        Image.fromarray(np.eye(4, dtype=np.uint8)).save(path := folder / f"image.{suffix}")
        file_kinds.IMAGE.require_replaceable(path)
        with pytest.raises(InputError):
            file_kinds.TOUR.require_replaceable(path)
    Figure().savefig(path := folder / "plot.pdf")
    file_kinds.PLOT.require_replaceable(path)
    Image.new("L", (4, 4)).save(path)  # a document of someone else's
    with pytest.raises(InputError, match="not a plot"):
        file_kinds.PLOT.require_replaceable(path)


@full_disk
@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["--version"],
        ["fit", "--help"],
        ["show", SAMPLES / "model-v1.json"],
        ["show", SAMPLES / "model-v1.json", "--json"],
        ["export", SAMPLES / "model-v1.json", "--format", "c"],
        ["fit", "a.csv", "--report", "r.html", *QUICK],
    ],
)
@pytest.mark.parametrize("buffering", [0, -1])
def test_a_full_disk_gives_one_message(command, arguments, buffering, monkeypatch):
    with open("/dev/full", "wb", buffering) as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(full, write_through=True))
        code, _, errors = command(*arguments)
    assert (code, errors.count("\n")) == (2, 1)
    assert errors.startswith("Error: Cannot write to standard output (No space left on device)")
    assert Path("r.html").exists() == ("--report" in arguments)


@full_disk
def test_nothing_more_is_said_as_python_exits():
    with open("/dev/full", "wb") as full:
        arguments = [sys.executable, "-m", "warpbreed", "--version"]
        ended = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1)
