"""A time that the user gives covers the set-up and the pick."""

import time
from unittest.mock import Mock

import numpy as np
import pytest

import warpbreed as wb
from warpbreed.engine import stopping
from warpbreed.engine.stopping import UNLIMITED, Limits, Status, TimeBudget
from warpbreed.symbolic.parametric import profiles
from warpbreed.symbolic.refine.refiner import Refiner
from warpbreed.symbolic.search.target_search import TargetSearch


def noisy_law():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (150, 3))
    return X, 2.5 * X[:, 0] / X[:, 1] + rng.normal(0, 0.05, len(X))


def fitted(kind, X, y, **limits):
    return kind(max_generations=12, population=512, random_state=0, device="cpu", **limits).fit(
        X, y
    )


@pytest.mark.parametrize(
    ("max_time", "usual", "searching"), [(10, 2, 8), (10, 20, 3.5), (100, 2, 85), (3600, 2, 3570)]
)
def test_a_search_leaves_time_for_the_pick(max_time, usual, searching):
    limits = Limits(max_time).checked().before_pick(usual)
    assert (limits.max_time, limits.max_time + limits.pick_seconds) == (searching, max_time)


def test_the_pick_gets_what_the_search_left(monkeypatch):
    monkeypatch.setattr(stopping, "time", Mock(perf_counter=lambda: 100.0))
    limits = Limits(10).checked().before_pick(2)
    ends = [limits.pick_budget(Status(1, 1, seconds, 0)).end for seconds in (3, 8.5, 50)]
    assert ends == [107, 101.5, 101]


def test_without_a_limit_only_searching_counts_and_the_pick_takes_its_time():
    limits = Limits().checked().before_pick(2)
    assert (limits.max_time, limits.setup_seconds(3)) == (10, 0)
    assert limits.pick_budget(Status(1, 1, 10, 0)) == UNLIMITED


def test_the_set_up_counts_but_leaves_time_to_search():
    limits = Limits(10).checked()
    assert [limits.setup_seconds(each) for each in (1, 60)] == [1, 5]


def test_the_history_begins_with_the_set_up(monkeypatch):
    prepare = TargetSearch.prepare
    monkeypatch.setattr(TargetSearch, "prepare", lambda *given: time.sleep(0.3) or prepare(*given))
    assert fitted(wb.SymbolicRegressor, *noisy_law(), max_time=1000).history_.seconds[0] >= 0.3


def test_a_time_that_suffices_changes_nothing():
    plain, timed = (fitted(wb.SymbolicRegressor, *noisy_law(), max_time=t) for t in (None, 1000))
    assert timed.front_.equals(plain.front_)


def test_with_no_time_left_a_few_formulas_are_refined_and_the_law_is_among_them(monkeypatch):
    fits, fit, (X, y) = [], Refiner.fit, noisy_law()
    monkeypatch.setattr(Refiner, "fit", lambda *given: fits.append(given) or fit(*given))
    plain, count = fitted(wb.SymbolicRegressor, X, y), len(fits)
    monkeypatch.setattr(Limits, "pick_budget", lambda *given: TimeBudget(0.0))
    late = fitted(wb.SymbolicRegressor, X, y)
    assert len(fits) - count < count / 3
    np.testing.assert_allclose(late.predict(X), 2.5 * X[:, 0] / X[:, 1], rtol=0.01)
    assert (late.size_, late.front_["size"][0]) == (plain.size_, 1)


def test_with_no_time_left_for_profiles_the_intervals_are_walds(monkeypatch):
    def lopsidedness(model):
        table = model.constants_
        return ((table.high - table.value) / (table.value - table.low)).to_numpy()

    x = np.linspace(0.5, 8, 12)
    y = 12.3 * x / (3.7 + x) + np.random.default_rng(0).normal(0, 0.2, 12)
    assert lopsidedness(fitted(wb.SymbolicRegressor, x[:, None], y)).max() > 1.05
    monkeypatch.setattr(Limits, "pick_budget", lambda *given: TimeBudget(0.0))
    monkeypatch.setattr(profiles, "_MIN_SECONDS", -1)
    assert lopsidedness(fitted(wb.SymbolicRegressor, x[:, None], y)) == pytest.approx([1, 1])


def test_with_no_time_left_classes_still_compete(monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 3))
    monkeypatch.setattr(Limits, "pick_budget", lambda *given: TimeBudget(0.0))
    model = fitted(wb.SymbolicClassifier, X, X.argmax(axis=1))
    assert (model.link_, model.score(X, X.argmax(axis=1)) > 0.95) == ("softmax", True)
