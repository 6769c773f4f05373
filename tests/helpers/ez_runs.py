"""Fixtures and helpers for running the programs in easea/."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.paths import EZ_PROGRAMS
from warpbreed.cli.main import main
from warpbreed.devices import nvrtc
from warpbreed.easea.codegen.build import CppCompiler, build_program
from warpbreed.easea.codegen.gpu_source import gpu_source
from warpbreed.easea.parsing.ez_file import read_ez_file
from warpbreed.easea.parsing.sections import SourceText

_preprocessed = {}


@pytest.fixture(name="run")
def run_fixture(monkeypatch, capfd, tmp_path):
    preprocess = CppCompiler.preprocess

    def once(compiler, source):
        if source not in _preprocessed:
            _preprocessed[source] = preprocess(compiler, source)
        return _preprocessed[source]

    monkeypatch.setattr(CppCompiler, "preprocess", once)
    monkeypatch.chdir(tmp_path)

    def call(name, *flags, device="cpu", code=0):
        path = name if name.endswith(".ez") else EZ_PROGRAMS / f"{name}.ez"
        words = ["run", path, "--device", device, "-s", 1, *flags]
        monkeypatch.setattr(sys, "argv", ["warpbreed", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        assert ended.value.code == code, err
        return (json.loads(out) if "--json" in flags else out), err

    return call


def changed(name, old, new, to="changed.ez"):
    text = (EZ_PROGRAMS / f"{name}.ez").read_text()
    assert old in text
    Path(to).write_text(text.replace(old, new))
    return to


def line_of(name, words):
    return (EZ_PROGRAMS / f"{name}.ez").read_text().partition(words)[0].count("\n") + 1


def rows(out):
    """The statistics, without their seconds."""
    lines = [line.split() for line in out.splitlines() if re.match(r" +\d+ +\d+\.\d{3} ", line)]
    return np.delete(np.array(lines, float), 1, axis=1)


def compile_for_gpu(path, monkeypatch):
    pytest.importorskip("cuda.bindings", reason="needs the CUDA extra")
    monkeypatch.setattr(CppCompiler, "executable", lambda *given: b"")
    program = read_ez_file(SourceText.read(path), lambda note: None)
    return nvrtc.cubin_of_cpp(gpu_source(program, build_program(program, "")), (7, 5))
