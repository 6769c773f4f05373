"""Two live runs cannot write one checkpoint or log."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import warpbreed as wb
from tests.helpers.paths import EZ_PROGRAMS
from warpbreed.errors import InputError
from warpbreed.storage.locks import locked

SPACE = wb.Reals(-1, 1, size=2)
posix = pytest.mark.skipif(os.name == "nt", reason="it needs fork and symbolic links")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def search(**options):
    options = {"algorithm": wb.GA(6), "evaluation": "python", "n_jobs": 1, "seed": 1} | options
    return wb.minimize(sum, SPACE, max_generations=3, **options)


def tell(optimizer):
    optimizer.tell(map(sum, optimizer.ask()))


@posix
@pytest.mark.parametrize("how", ["checkpoint", "log"])
def test_a_second_run_is_refused_under_any_name_of_the_file(how, folder):
    def intrude(now):
        for name in ("saved", folder / "saved", "link", "here/saved"):
            with ThreadPoolExecutor() as pool, pytest.raises(InputError, match="Another run"):
                pool.submit(search, **{how: name}).result()
        with pytest.raises(InputError, match=f"Another run is still using the {how} saved"):
            search(**{how: "saved"})

    (folder / "link").symlink_to("saved")
    (folder / "here").symlink_to(".")
    assert search(callback=intrude, **{how: "saved"}).fun == search(**{how: "link"}).fun
    assert sorted(os.listdir()) == ["here", "link", "saved"]


def test_a_run_that_fails_or_is_refused_leaves_no_lock():
    saved = {"checkpoint": "checkpoint", "log": "log"}
    search(**saved)
    with pytest.raises(InputError, match="seed") as _kept:
        search(seed=2, **saved)
    assert search(**saved).nit == 3


def test_a_checkpoint_cannot_be_the_log(folder):
    with pytest.raises(InputError, match="both name"):
        search(checkpoint="saved", log=folder / "saved")


def test_estimators_and_commands_are_refused(command, table, folder):
    data = table("x,y\n" + "".join(f"{x},{x * x}\n" for x in range(9)))
    draft = folder / ".saved.12345678.part"
    with locked(folder / "saved", "checkpoint"):
        draft.touch()
        with pytest.raises(InputError, match="Another run"):
            wb.SymbolicRegressor(checkpoint="saved").fit([[x] for x in range(9)], range(9))
        with pytest.raises(InputError, match="Another run"):
            wb.Optimizer(SPACE, checkpoint="saved")
        program = str(EZ_PROGRAMS / "ellipsoid.ez")
        for words in (["fit", data], ["tsp", data], ["qap", data], ["run", program]):
            code, _, errors = command(*words, "--checkpoint", "saved")
            assert (code, "Another run" in errors) == (2, True)
    assert draft.exists()  # the first run may be writing it


def test_of_two_optimizers_in_one_process_the_first_to_tell_goes_on():
    tell(first := wb.Optimizer(SPACE, checkpoint="saved"))
    tell(second := wb.Optimizer(SPACE, checkpoint="saved"))
    with pytest.raises(InputError, match=r"Another wb\.Optimizer has written"):
        tell(first)
    assert wb.Optimizer(SPACE, checkpoint="saved").result.nit == 2
    tell(second)
    del first, second
    assert os.listdir() == ["saved"]


@posix
def test_a_killed_run_leaves_no_lock_although_its_children_live():
    code = """
import os, sys, time, warpbreed as wb

def wait(now):
    if not (child := os.fork()):
        time.sleep(600)
    print(child, flush=True)
    time.sleep(600)

options = dict(algorithm=wb.GA(6), n_jobs=1, seed=1, checkpoint="checkpoint", log="log")
wb.minimize(sum, wb.Reals(-1, 1, size=2), callback=wait, **options)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        child = psutil.Process(int(process.stdout.readline()))
        try:
            for how in ("checkpoint", "log"):
                with pytest.raises(InputError, match="Another run"):
                    search(**{how: how})
            process.kill()
            process.wait()
            assert search(checkpoint="checkpoint", log="log").reused == 6
        finally:
            process.kill()
            child.kill()
