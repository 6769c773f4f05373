"""A compiled function means what it means in Python, or else a run does without the compiler."""

import math
import warnings

import numba
import numpy as np
import pandas as pd
import pytest

import warpbreed as wb
from tests.helpers.compiling import assert_same_as_python, compiled_outputs, define
from warpbreed.compiler import intrinsics
from warpbreed.compiler.errors import CannotCompile
from warpbreed.devices.selection import choose_device
from warpbreed.fitness import cross_check
from warpbreed.fitness.base import RAISED_VIOLATION

THREE = wb.Reals(-2, 2, size=3)
SHORT = {"algorithm": wb.DE(20), "max_generations": 60, "seed": 0, "n_jobs": 1}


def falling_back(reason):
    return pytest.warns(UserWarning, match=f"(?s)runs as plain Python.*{reason}")


def tube(x):
    outer, wall = x
    return outer + 1 / wall + (1000 if math.sqrt(outer**2 - 4 * wall) < 1 else 0)


@pytest.mark.parametrize("more", [{}, {"islands": wb.Islands(2)}, {"on_error": "worst"}])
def test_a_candidate_on_which_python_raises_cannot_win(device_name, more):
    options = SHORT | {"max_generations": 200, "device": device_name} | more
    result = wb.minimize(tube, [(0.5, 5), (0.1, 3)], **options)
    walls = np.linspace(0.1, 3, 100_000)
    assert result.fun == pytest.approx(np.min(np.sqrt(1 + 4 * walls) + 1 / walls), 1e-4)
    assert result.fun == pytest.approx(tube(result.x))
    assert (result.evaluation, result.nonfinite) == ("compiled", 0)
    assert result.failed > 0


@pytest.mark.parametrize(
    "text",
    [
        "100 * math.ceil(1000 / size) + 0.5 * size**2",
        "100.0 * (1000 // size) + 0.5 * size**2",
        "1000 % size + abs(size - 40)",
        "round(np.sqrt(size - 10)) + size",
        "min(int(np.log(size)), 9) + size",
    ],
)
def test_integer_errors_rank_worst(device_name, text, tmp_path):
    function, scores = define(tmp_path, f"def f(size):\n    return {text}"), []
    for size in range(101):
        with np.errstate(all="ignore"):
            try:
                scores.append(function(size))
            except (ArithmeticError, ValueError):
                continue
    starts = [{"size": size} for size in range(101)]
    options = {"algorithm": wb.DE(101), "max_generations": 1, "x0": starts, "device": device_name}
    result = wb.minimize(function, {"size": wb.Integers(0, 100)}, **options)
    assert (result.fun, result.failed) == (min(scores), 101 - len(scores))
    assert result.failed > 0


def test_errors_are_counted_alike_when_many_steps_share_a_launch(device_name):
    def share(x):
        return -int(np.sum(x)) + min(1 / int(x[0]), 0)

    options = {"algorithm": wb.CompactGA(), "max_generations": 50, "seed": 0, "device": device_name}
    fused = wb.minimize(share, wb.Bits(30), **options)
    assert (fused.x[0], fused.nonfinite) == (1, 0)
    assert fused.failed > 0
    unfused = wb.minimize(share, wb.Bits(30), on_error="worst", **options)
    assert (fused.failed, fused.fun) == (unfused.failed, unfused.fun)


@pytest.mark.parametrize(
    "body",
    [
        "return sum(min(math.sqrt(v + 1.995), 1) for v in x)",
        "t = 0.0\n    for v in x:\n        if v > 1.99: t += v * 0\n    return np.isnan(1 / t) + 1",
        "e = math.log(x[0])\n    while not e < -5: e -= 1\n    return 0",
        "return x[int(math.sqrt(x[0]))]",
        "return min(1 / [0.0, 1.0][int(x[0] > 0)], 5)",
        "return np.isnan(np.average(x[:2], weights=[1, -(x[0] > 0).item()]))",
        "return np.uint8(3) + int(x[0] * 100)",
    ],
)
def test_it_raises_just_where_python_does(device, body, tmp_path):
    """Also where lanes share a loop, and where garbage would go on to an index or a loop."""
    function = define(tmp_path, f"def f(x):\n    {body}")
    _, rows, outputs, statuses = compiled_outputs(device, function, wb.Reals(-2, 2, size=400))
    assert not statuses.any()
    assert 0 < np.sum(outputs[:, 1] == RAISED_VIOLATION) < len(rows)
    for row, (value, violation) in zip(rows, outputs, strict=True):
        with np.errstate(all="ignore"):
            if violation == RAISED_VIOLATION:
                with pytest.raises((ArithmeticError, ValueError)):
                    function(row)
            else:
                assert value == pytest.approx(float(function(row)))


def test_numbas_functions_raise_where_numba_does(device):
    @numba.njit
    def guarded(x):
        root = math.sqrt(x[0])
        return (0.0 if math.isnan(root) else root) + min(1 / np.floor(x[1]), 9)

    _, rows, outputs, _ = compiled_outputs(device, guarded, THREE)
    np.testing.assert_array_equal(outputs[:, 1] == RAISED_VIOLATION, np.floor(rows[:, 1]) == 0)


def test_a_run_in_which_all_raise_says_why():
    with pytest.warns(UserWarning, match="No candidate.*the function raises ZeroDivisionError"):
        assert not wb.minimize(lambda size: 1 / (size - size), {"size": (0, 1)}, **SHORT).success


def test_an_arithmetic_error_in_an_operator_is_raised(device_name):
    def mutate(x, rng):
        x[0] = max(0, math.log(-1 - x[0] ** 2))

    with pytest.raises(ValueError, match=r"domain|positive"):
        wb.minimize(
            np.sum, THREE, algorithm=wb.GA(20, mutate=mutate), max_generations=5, device=device_name
        )


@pytest.mark.parametrize(
    "body",
    [
        "fs = [lambda v: v * i for i in range(3)]; return [g(x[0]) for g in fs]",
        "fs = [lambda v, i=i: v * i for i in range(3)]; return [g(x[0]) for g in fs]",
        "fs = {i: lambda: x[i] for i in range(3)}; return fs[0]()",
        "fs = (lambda: x[i] for i in range(3)); return [g() for g in fs]",
        "k = 1; g = (v * k for v in x); k = 5; return sum(g)",
        "k = 1; g = (v * k for v in x if v > 0)\n    if x[0] > 0: k = 5\n    return sum(g)",
        "g = (x[i] for i in range(3)); x[1] = 7; return sum(g)",
        "t = 1.0\n    for v in (t * w for w in x): t += v\n    return t",
        "g = zip(x, x[1:])\n    if x[0] > 0: return max(a for a, b in g)\n    return list(g)[0][1]",
        "t = 0\n    for i in range(40): g = map(abs, x); t += max(g)\n    return t",
        "return [a * b for a, b in zip((v + 1 for v in x), reversed(x))]",
        "rows = [x, x * 2]; return rows[int(x[0] > 0)] + rows[int(x[1] > 0)]",
        "on = [True] * 20; return on[int(x[0])] + on[int(x[1])]",
        "return np.array([200, 7], np.uint8) < int(x[0] * 900)",
        "return [round(int(v * 500) / 1000, 2) for v in x], round(float(int(x[0] * 99) * 5), -1)",
        "return [v for v in {8, 1, 40}], x[0] in {1, 2}",
        "s = set(int(v * 50) for v in x); return len(s), max(s), sorted(s)[0], sum(s), 3 in s",
        "return list({int(v + 2) for v in x})[0]",
    ],
)
def test_iterators_closures_and_lists(device, body, tmp_path):
    assert_same_as_python(device, define(tmp_path, f"def f(x):\n    {body}"), THREE)


@pytest.mark.parametrize(
    "body",
    [
        "g = zip(x, x); return sum(a for a, b in g) + sum(b for a, b in g)",
        "g = (abs(v) for v in x); return max(g) + sum(g)",
        "g = (v for v in x if v > 0); return len(list(g)) + sum(g)",
        "g = map(abs, x); return sum(max(g, default=0) for _ in range(30))",
        "g = enumerate(x)\n    if x[0] > 0: list(g)\n    return sum(v for i, v in g)",
        "g = reversed(x); return sum(a * b for a, b in zip(g, g))",
        "g = itertools.combinations(range(3), 2); return len(list(g)) + len(list(g))",
        "g = map(abs, x); return (1 in g) + sum(g)",
    ],
)
def test_an_iterator_that_is_used_twice_is_not_compiled(body, tmp_path):
    function = define(tmp_path, f"import itertools\ndef f(x):\n    {body}")
    with pytest.raises(CannotCompile, match="iterator is used twice"):
        compiled_outputs(choose_device("cpu"), function, THREE)


HOURS, WEIGHTS = np.random.default_rng(0).integers(1, 20, (2, 20))


def waiting(priority, kind=None):
    order = np.argsort(priority, kind=kind)
    return np.sum(WEIGHTS[order] * np.cumsum(HOURS[order]))


@pytest.mark.parametrize("more", [{}, {"on_error": "worst"}, {"islands": wb.Islands(2)}])
def test_ties_in_argsort_are_left_to_numpy(device_name, more):
    space, options = wb.Integers(0, 9, size=20), SHORT | {"device": device_name} | more
    with falling_back("kind='stable'"):
        result = wb.minimize(waiting, space, **options)
    assert (result.fun, result.evaluation) == (waiting(result.x), "python")
    stable = wb.minimize(waiting, space, args=("stable",), **options)
    assert (stable.fun, stable.evaluation) == (waiting(stable.x, "stable"), "compiled")


@pytest.mark.parametrize("more", [{}, {"islands": wb.Islands(2)}])
def test_if_compiling_is_required_ties_are_an_error_only_where_they_matter(device_name, more):
    def smallest(x):
        return np.sum(x[np.argsort(x)[:5]])

    space = wb.Integers(0, 9, size=20)
    options = SHORT | {"device": device_name, "evaluation": "compiled"} | more
    result = wb.minimize(smallest, space, **options)
    assert (result.fun, result.evaluation) == (smallest(result.x), "compiled")
    if np.array_equal(np.argsort(HOURS), np.argsort(HOURS, kind="stable")):
        pytest.skip("NumPy's default order is stable on this processor")
    with pytest.raises(wb.InputError, match="kind='stable'"):
        wb.minimize(waiting, space, **options)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("int(x[0] * 1e30) % 7", "64 bits"),
        ("(2**62 + int(abs(x[0]) * 2**61) + 2**61) / 2**63", "64 bits"),
        ("abs(2 ** int(x[0] * 2))", "negative power"),
        ("list({int(v * 50) for v in x})[0]", "order of a set"),
        ("np.sum(x[x > 1][:1] + x) if x.max() > 1 else 0", "fails where Python does not"),
    ],
)
def test_what_only_python_can_do_runs_in_python(device_name, text, reason, tmp_path):
    function = define(tmp_path, f"def f(x):\n    return {text}")
    with falling_back(reason):
        result = wb.minimize(function, THREE, device=device_name, **SHORT)
    assert result.fun == function(result.x)


def test_after_falling_back_to_python_arithmetic_errors_still_rank_worst():
    def function(x):
        return np.argsort(np.round(x))[0] + math.sqrt(x[0])

    with falling_back("argsort"):
        result = wb.minimize(function, THREE, **SHORT)
    assert result.fun == function(result.x) < 0.1
    assert result.failed > 0


def test_a_checkpoint_remembers_that_its_run_fell_back_to_python(tmp_path):
    space, options = wb.Integers(0, 9, size=20), SHORT | {"checkpoint": tmp_path / "run.ckpt"}
    with falling_back("argsort"):
        wb.minimize(waiting, space, **options | {"max_generations": 30})
    seen = []
    resumed = wb.minimize(waiting, space, callback=lambda s: seen.append(s.generation), **options)
    whole = wb.minimize(waiting, space, evaluation="python", **SHORT)
    assert (seen[0], resumed.x.tolist()) == (31, whole.x.tolist())


TIMES = np.linspace(1, 5, 30)
EXACT = pd.DataFrame({"t": TIMES, "y": 2 * np.sqrt(TIMES - 0.5)})
GAPS = EXACT.assign(t=EXACT.t.where(EXACT.index != 4), y=EXACT.y.where(EXACT.index % 7 > 0))


@pytest.mark.parametrize("table", [EXACT, GAPS], ids=["whole", "with gaps"])
@pytest.mark.parametrize(
    "body",
    [
        "return np.sum((p[0] * np.sqrt(d.t - p[1]) - d.y) ** 2)",
        "return (p[0] * (d['t'] - p[1]) ** 0.5 - d['y']).abs().mean()",
        "return np.sqrt(d.t.sub(p[1])).mul(p[0]).sub(d.y).abs().median(skipna=True)",
        "return (d.y - p[0] * np.sqrt(d.t.to_numpy() - p[1])).pow(2)[2:].max()",
        "r = -d.y\n    for _ in range(2): r = r + p[0] / 2 * np.sqrt(d.t - p[1])\n    r **= 2\n"
        "    return min(1e9, r[d.t > p[0] - 9].sum())",
    ],
)
def test_nan_that_a_candidate_causes_in_a_column_is_not_skipped(device_name, body, table, tmp_path):
    function = define(tmp_path, f"def f(p):\n    {body}", d=table)
    options = SHORT | {"max_generations": 300, "device": device_name}
    result = wb.minimize(function, [(0, 10), (0, 10)], **options)
    np.testing.assert_allclose(result.x, [2, 0.5], 1e-4)
    assert result.failed > 0


@pytest.mark.parametrize("islands", [None, wb.Islands(2)])
@pytest.mark.parametrize(
    "body",
    [
        "return (d.index.values * (fit - d.y) / d.index.values).abs().mean()",
        "return ((np.where(d.t.values > 2, fit, np.nan) - d.y) ** 2).sum()",
        "return (d.y - fit + 0 * np.roll(p[0] * GAPS.y.values, 1)).abs().sum()",
    ],
)
def test_rows_that_are_nan_for_every_candidate_are_gaps(device_name, body, islands, tmp_path):
    text = f"def f(p):\n    fit = p[0] * np.sqrt(d.t.values - p[1])\n    {body}"
    function = define(tmp_path, text, d=EXACT, GAPS=GAPS)
    options = SHORT | {"max_generations": 300, "device": device_name, "islands": islands}
    result = wb.minimize(function, [(0, 10), (0, 10)], **options)
    np.testing.assert_allclose(result.x, [2, 0.5], 1e-4)
    assert (result.evaluation, result.success) == ("compiled", True)
    assert result.failed > 0


def test_rows_that_are_nan_for_only_most_candidates_are_not_gaps(device_name):
    def error(p):
        return ((2 * np.sqrt(EXACT.t - (p[0] - 0.3) ** 2 * 1e5) - EXACT.y) ** 2).sum()

    options = {"algorithm": wb.DE(500), "max_generations": 200, "device": device_name}
    result = wb.minimize(error, [(-1, 1)], **SHORT | options)
    assert (result.x[0] - 0.3) ** 2 * 1e5 == pytest.approx(0.5, 1e-3)


def test_a_gap_in_one_column_allows_no_nan_in_another(device):
    early = pd.Series(np.where(TIMES < 2, 1.0, np.nan))

    def both(p):
        return (early - p[0]).sum() + np.sqrt(p[0] + 5 - EXACT.t).sum()

    _, rows, outputs, _ = compiled_outputs(device, both, THREE)
    np.testing.assert_array_equal(outputs[:, 1] == RAISED_VIOLATION, rows[:, 0] < 0)


def test_if_every_candidate_causes_nan_the_error_says_what_to_do():
    with pytest.warns(UserWarning, match="use np.nansum"):
        assert not wb.minimize(lambda p: np.log(p[0] - 9 * EXACT.t).sum(), THREE, **SHORT).success


@pytest.mark.parametrize("islands", [None, wb.Islands(2)])
@pytest.mark.parametrize("reach", [99, 0.01], ids=["at the start", "in the result"])
def test_a_fault_of_the_compiler_is_caught(device_name, islands, reach, monkeypatch):
    def wrong(value):
        return abs(value) - 1e-4 * (abs(value) < reach)

    def function(x):
        return math.fabs(np.sum((x - 1) ** 2))

    monkeypatch.setitem(
        intrinsics.INTRINSICS, math.fabs, lambda a: intrinsics.current().inline(wrong, a)
    )
    with falling_back("Compiled code gives .* where Python gives"):
        result = wb.minimize(function, THREE, device=device_name, islands=islands, **SHORT)
    assert (result.fun, result.evaluation) == (function(result.x), "python")


def test_a_change_during_the_run_is_caught():
    goal = [0.0]

    def move(state):
        goal[0] = 1.0

    with falling_back("Compiled code gives"):
        result = wb.minimize(lambda x: np.sum((x - goal[0]) ** 2), THREE, callback=move, **SHORT)
    np.testing.assert_allclose(result.x, 1, atol=1e-3)


def chaos(x):
    value = 0.1 + np.sum(np.sin(x) ** 2) / 50
    for _ in range(200):
        value = 3.99 * value * (1 - value)
    return np.sum(x**2) + 1e-4 * value


def rastrigin(x):
    return sum(v * v - 10 * math.cos(2 * math.pi * v) + 10 for v in x)


@pytest.mark.parametrize("function", [chaos, rastrigin])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rounding_causes_no_fallback_to_python(device_name, function, dtype):
    space = wb.Reals(-0.4, 0.4, size=30, dtype=dtype)
    result = wb.minimize(function, space, device=device_name, **SHORT | {"max_generations": 600})
    assert result.evaluation == "compiled"
    assert result.fun == pytest.approx(
        function(result.x), 1e-4 if dtype == "float32" else 1e-9, 1e-6
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_result_on_the_edge_of_a_penalty_is_on_its_good_side_in_python(device_name, seed):
    shares = np.random.default_rng(1).random(40)

    def load(x):
        return -x[0] + (1000 if np.sum(shares * x[0]) > 7.3 else 0)

    options = SHORT | {"max_generations": 400, "seed": seed, "device": device_name}
    result = wb.minimize(load, [(0, 1)], **options)
    assert result.fun == load(result.x) == pytest.approx(-7.3 / shares.sum())
    assert result.evaluation == "compiled"


def test_a_slow_check_in_python_is_abandoned(monkeypatch):
    def slow(x):
        total, turns = 0.0, 0
        while turns < 20_000_000:
            total, turns = total + x[0], turns + 1
        return total

    traced, until = [], cross_check._abort_at
    monkeypatch.setattr(cross_check, "_abort_at", lambda *given: traced.append(1) or until(*given))
    monkeypatch.setattr(cross_check, "output_row", lambda _: pytest.fail("Python was waited for"))
    with warnings.catch_warnings(action="error"):
        result = wb.minimize(slow, THREE, algorithm=wb.DE(4), max_generations=1, device="cpu")
    assert (len(traced), result.evaluation) == (2, "compiled")


def test_a_batch_of_bits_does_not_overflow(device_name):
    options = SHORT | {"algorithm": wb.GA(20), "device": device_name, "evaluation": "batched"}
    assert wb.maximize(lambda x: (x * 100 + x * 100).sum(1), wb.Bits(5), **options).fun == 1000
