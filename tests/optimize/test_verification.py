"""A result's score is that of its program, though a search only estimates scores."""

import functools
import operator

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import warpbreed as wb
from warpbreed.programs import truth_tables

X = np.linspace(1, 2, 30)
TIMES = 1.7e9 + np.arange(30.0)
# In float32 the sum loses x, so this is 0. In float64 it is x.
LOSES_X = "(x + 1e9) - 1e9"
INPUTS = [f"b{k}" for k in range(24)]


def only(program, function, space, **options):
    """The result of a search that scores nothing but this program."""
    return wb.minimize(
        function, space, x0=[program] * 4, algorithm=wb.GA(4), max_generations=1, **options
    )


@pytest.mark.parametrize("kind", [wb.Trees, wb.Linear, wb.Cartesian])
@pytest.mark.parametrize(
    ("x", "y"),
    [(1e-25 * X, 3e-25 * X), (1e25 * X, 3e25 * X), (TIMES, TIMES + 7)],
    ids=["tiny", "huge", "timestamps"],
)
def test_cases_that_float32_cannot_hold_are_scored_rightly(device_name, kind, x, y):
    cases = wb.FitnessCases(x, y)
    result = only("x", cases, kind(["x"]), stop_at=0, device=device_name)
    expected = np.mean((x - y) ** 2)
    assert not result.success
    np.testing.assert_allclose([result.fun, *cases.score([result.x], device_name)], expected, 1e-9)


def test_a_law_of_tiny_numbers_is_found(device_name):
    cases = wb.FitnessCases(1e-25 * X, 2e-25 * X)
    result = wb.minimize(
        cases, wb.Trees(["x"]), stop_at=0, max_generations=20, seed=0, device=device_name
    )
    np.testing.assert_allclose(result.x(1e-25 * X), 2e-25 * X, 1e-12)


def test_a_program_that_lives_on_rounding_errors_is_no_success(device_name):
    cases = wb.FitnessCases(X, 0 * X)
    with pytest.warns(UserWarning, match="quicker arithmetic gave 0. So it did not reach stop_at"):
        result = only(LOSES_X, cases, wb.Trees(["x"]), stop_at=0, device=device_name)
    assert not result.success
    assert result.fun == result.front.f0[0] == pytest.approx(np.mean(X**2))


def test_a_program_that_is_defined_only_in_float32_is_no_success():
    space = wb.Trees(["x"], ["+", "-", "sqrt"])
    with pytest.warns(UserWarning, match="Its score is inf"):
        result = only("sqrt(1e9 - (x + 1e9))", wb.FitnessCases(X, X), space)
    assert (result.fun, result.success) == (np.inf, False)


def test_a_front_keeps_only_what_belongs_there_in_float64():
    cases = wb.FitnessCases(X, 0 * X, size_objective=True)
    starts = [LOSES_X, "0.5"] * 2
    with pytest.warns(UserWarning, match="quicker arithmetic"):
        result = wb.minimize(
            cases, wb.Trees(["x"]), x0=starts, algorithm=wb.NSGA2(4), max_generations=1
        )
    assert result.fun.tolist() == [[0.25, 0]]
    assert list(map(str, result.x)) == ["0.5"]


def test_rounding_alone_does_not_spoil_a_success():
    result = only("x*x + x", wb.FitnessCases(X, X * (X + 1)), wb.Trees(["x"]), stop_at=1e-12)
    assert result.success


def test_columns_match_in_any_letter_case():
    inputs = pd.DataFrame({"Speed": X, "Start Time": X**2})
    space = wb.Trees(["start_time", "speed"])
    assert only("speed", wb.FitnessCases(inputs, X), space).fun < 1e-12


def rarely_more_than_b0(bits):
    return bits[0] | functools.reduce(operator.and_, bits[2:], ~bits[1] & ~bits[0])


@functools.cache
def first_input():
    return wb.minimize(
        wb.TruthTable(["b0"], lambda bits: bits[0]),
        wb.Trees(["b0"], ["and", "or"]),
        stop_at=0,
        seed=0,
    ).x


@pytest.mark.parametrize("names", [INPUTS, INPUTS[::-1]], ids=["same order", "reversed"])
def test_minimize_checks_a_large_truth_table_on_every_case(device_name, names):
    space, options = wb.Trees(names, ["and", "or"]), {"stop_at": 0, "device": device_name}
    with pytest.warns(UserWarning, match="gets 1 bit wrong"):
        result = only(first_input(), wb.TruthTable(INPUTS, rarely_more_than_b0), space, **options)
    assert (result.fun, result.success) == (1, False)
    result = only(first_input(), wb.TruthTable(INPUTS, lambda bits: bits[0]), space, **options)
    assert (result.fun, result.success) == (0, True)


def test_a_circuit_that_was_not_checked_is_no_success(monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(truth_tables, "count_wrong_bits", interrupted)
    table = wb.TruthTable(INPUTS, rarely_more_than_b0)
    with pytest.warns(UserWarning, match="not checked further"):
        found = wb.circuit(table, x0=first_input(), max_time=0.01)
    assert (found.wrong, found.result.success) == (None, False)
    with pytest.warns(UserWarning, match="Ctrl-C cut the check"):
        assert not only(first_input(), table, wb.Trees(INPUTS, ["and", "or"])).success


def test_a_filter_reaches_stop_at_only_if_it_does_on_all_pixels():
    source = np.random.default_rng(0).integers(100, size=(40, 40), dtype=np.uint8)
    target = source + np.uint8(1)
    target[20, 20] = 255  # not among the 4 pixels that are drawn
    options = {"pixels": 4, "neighbourhood": 3, "x0": "c", "max_generations": 1, "seed": 0}
    found = wb.learn_filter(Image.fromarray(source), target, stop_at=1.01, **options)
    assert found.result.stopped_by == "stop_at"
    assert found.error > 1.01
    assert not found.result.success
