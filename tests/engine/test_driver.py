"""The driver, on a search that only counts down from its seed."""

import contextlib
import threading

import numpy as np
import pytest

import warpbreed as wb
from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.driver import drive, open_run
from warpbreed.engine.islands.protocol import IslandSearch
from warpbreed.engine.loop import FAILED, GenerationOutcome
from warpbreed.engine.stopping import Limits
from warpbreed.options import RunOptions


class Countdown(IslandSearch):
    next_evaluations, stop_reason, state_bytes = 10, None, 8

    def __init__(self, loss):
        self.loss = loss

    def advance(self, in_time):
        self.loss -= 1
        return [GenerationOutcome(10, self.loss)]

    def can_resume(self, after_signal):
        return True

    def serialize(self, state):
        self.loss = state.number("loss", self.loss)

    def emigrants(self, select):
        return {"losses": np.array([self.loss])}

    def immigrate(self, batches, select):
        self.loss = min(self.loss, *(batch["losses"].item() for batch in batches))

    def summary(self):
        return self.loss


class CountdownSpec:
    """A single population starts from the seed, and island i from 100 * (i + 1)."""

    def __init__(self, seed):
        self.seed, self.threads, self.is_open = seed, set(), False

    @contextlib.contextmanager
    def open(self, device, n_jobs, warn):
        self.threads.add(threading.current_thread())
        self.is_open = True
        try:
            yield lambda slot, _: Countdown(100 * (slot.island + 1) if slot else self.seed)
        finally:
            self.is_open = False

    def announcement(self, where, search):
        return where

    def serialize(self, state):
        pass


def driven(on_generation=lambda runner, status: None, on_error=None, **given):
    options = RunOptions(device="cpu", **given)
    signature = {"the kind of run": "a countdown"}
    checkpoint = options.checkpoint and Checkpoint(options.checkpoint, signature)
    with open_run(options, Limits.from_options(options), checkpoint) as run:
        spec = CountdownSpec(run.seed)
        return spec, *drive(spec, run, lambda line: None, on_generation, on_error)


def test_a_single_population_runs_in_the_calling_thread_with_the_seed_of_the_run():
    spec, outcome, summaries = driven(seed=50, max_generations=4)
    assert (spec.threads, spec.is_open) == ({threading.current_thread()}, False)
    assert (outcome.stopped_by, summaries) == ("max_generations", [46])


def test_islands_exchange_migrants_through_the_methods_of_the_search():
    _, outcome, summaries = driven(islands=wb.Islands(3, interval=2), max_generations=3)
    assert (outcome.status.evaluations, summaries) == (90, [97, 97, 197])


@pytest.mark.parametrize("islands", [None, wb.Islands(2, interval=2)], ids=repr)
def test_a_run_resumes_with_the_seed_that_it_drew(islands, tmp_path):
    first, *_ = driven(islands=islands, checkpoint=tmp_path / "run", max_generations=2)
    second, _, resumed = driven(islands=islands, checkpoint=tmp_path / "run", max_generations=5)
    assert second.seed == first.seed
    assert resumed == driven(islands=islands, seed=first.seed, max_generations=5)[2]


@pytest.mark.parametrize(("islands", "losses"), [(None, [49]), (wb.Islands(2), [99, 199])])
def test_an_error_is_reported_with_the_best_so_far_and_raised(islands, losses):
    def report(error, outcome, summaries):
        reports.append((type(error), outcome.stopped_by, summaries))

    reports = []
    with pytest.raises(ZeroDivisionError):
        driven(lambda runner, status: 1 / 0, report, seed=50, islands=islands)
    assert reports == [(ZeroDivisionError, FAILED, losses)]
