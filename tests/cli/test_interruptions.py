"""The command, when it is stopped from outside or cannot write."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import warpbreed as wb
from warpbreed.cli.main import main


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("noise.csv", np.random.default_rng(0).random((60, 3)), "%.4f", ",")
    return ["fit", "noise.csv", "--device", "cpu", "--population", "256", "--seed", "1", "--json"]


def run(arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["warpbreed", *map(str, arguments)])
    with pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code, *capsys.readouterr()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot signal one process")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_signal_leaves_the_result_and_a_checkpoint(number, fit, monkeypatch, capsys):
    process = subprocess.Popen(
        [sys.executable, "-m", "warpbreed", *fit, "--time=99", "--save=m.json", "--checkpoint=c"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not os.path.exists("c"):
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.05)
    process.send_signal(number)
    stopped = json.loads(process.communicate()[0])
    assert (process.returncode, stopped["stopped_by"]) == (128 + number, "interrupt")
    assert wb.load("m.json").formula_ == stopped["formula"]

    limit = ["--generations", stopped["generations"] + 3]
    _, resumed, notes = run([*fit, *limit, "--checkpoint=c"], monkeypatch, capsys)
    _, whole, _ = run([*fit, *limit], monkeypatch, capsys)
    assert "Resuming after generation" in notes
    assert json.loads(resumed)["front"] == json.loads(whole)["front"]


@pytest.mark.parametrize("flag", ["--save", "--report", "--checkpoint"])
@pytest.mark.parametrize(
    ("path", "cause"),
    [("absent/file", "No such file"), (".", "it is a folder"), ("noise.csv", "would overwrite")],
)
def test_a_bad_output_path_fails_before_the_search(flag, path, cause, fit, monkeypatch, capsys):
    status, printed, error = run([*fit, flag, path], monkeypatch, capsys)
    assert (status, printed, len(error.splitlines())) == (2, "", 1)
    assert cause in error
