"""A missing value costs a row only if the formula uses its column."""

import json

import numpy as np
import pandas as pd
import pytest

import warpbreed as wb
from warpbreed.errors import InputError
from warpbreed.symbolic.data.gaps import TableWithGaps
from warpbreed.symbolic.data.relevance import relevant_columns
from warpbreed.symbolic.model import TrainingData, numeric_inputs

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 3, (120, 4)), columns=list("abcd"))
LAW, NOISE = (2 * X.a * X.b).rename("y"), rng.normal(0, 0.05, 120)
QUICK = {"population": 384, "max_generations": 2, "random_state": 0, "device": "cpu", "n_jobs": 1}
ROW = X.index


def with_gaps(**gaps):
    return X.assign(**{name: X[name].mask(rows) for name, rows in gaps.items()})


def regressor(**settings):
    return wb.SymbolicRegressor(**QUICK | settings)


def columns_in(model):
    return "".join(sorted(map(str, model.sympy().free_symbols)))


def subsets_of(frame, max_columns=500):
    data = TrainingData(
        numeric_inputs(list(frame)), frame.to_numpy(), ["y"], LAW.to_numpy()[:, None]
    )
    return TableWithGaps(data, None).subsets(max_columns)


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        ({}, ["120 abcd"]),
        ({"c": ROW < 3}, ["117 abcd"]),
        ({"c": ROW < 50}, ["70 abcd", "120 abd"]),
        ({"c": ROW > 4}, ["120 abd"]),
        ({"b": ROW < 40, "c": ROW >= 80}, ["40 abcd", "80 abd", "120 abcd imputed"]),
        ({"b": ROW < 60, "c": ROW >= 60}, ["60 abd", "120 abcd imputed"]),
        (dict.fromkeys("abcd", ROW < 50), ["70 abcd"]),
    ],
)
def test_the_subsets_that_are_searched(gaps, expected):
    frame, found = with_gaps(**gaps), []
    for training, _, _, is_imputed in subsets_of(frame):
        is_kept = training.features.any(axis=0)
        given, seen = frame.to_numpy()[training.numbered_rows][:, is_kept], training.features
        assert np.isfinite(seen).all()
        assert np.all((given == seen[:, is_kept]) | (np.isnan(given) & is_imputed))
        found.append(f"{len(seen)} {''.join(frame.columns[is_kept])}" + " imputed" * is_imputed)
    assert found == expected


def test_a_wide_table_is_searched_once():
    assert [each.is_imputed for each in subsets_of(with_gaps(c=ROW < 50), 3)] == [True]


def test_relevance_sees_squares_and_products_through_gaps():
    features = np.random.default_rng(1).normal(size=(400, 10))
    target = features[:, [1]] ** 2 + 2 * features[:, [4]] * features[:, [7]]
    features[np.random.default_rng(2).random(features.shape) < 0.15] = np.nan
    assert sorted(relevant_columns(features, target)) == [1, 4, 7]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("missing", [ROW < 3, ROW % 2 == 0, ROW >= 15], ids=["few", "half", "most"])
def test_an_unused_column_costs_no_rows(missing):
    frame, y = with_gaps(c=missing), LAW + NOISE
    model = regressor().fit(frame, y)
    assert columns_in(model) == "ab"
    for index, loss in enumerate(model.front_.loss):
        errors = model.predict(frame, index) - y
        assert loss == pytest.approx(np.mean(errors.to_numpy() ** 2))


@pytest.mark.parametrize("others", [ROW % 3 == 0, ROW >= 40], ids=["overlapping", "none complete"])
def test_a_used_column_costs_its_own_rows_only(others):
    frame, y = with_gaps(b=ROW < 40, c=others), LAW + NOISE
    with pytest.warns(UserWarning, match=r"40 of 120 rows.*: 40 in 'b' \(rows 0, 1, 2,"):
        model = regressor().fit(frame, y)
    assert columns_in(model) == "ab"
    errors = model.predict(frame[40:]) - y[40:]
    assert model.front_.loss[model.index_] == pytest.approx(np.mean(errors**2))
    with pytest.warns(UserWarning, match="missing or unknown on 40 of 120"):
        assert model.score(frame, y) == pytest.approx(1 - np.mean(errors**2) / np.var(y[40:]))


def test_a_few_values_of_a_proxy_do_not_displace_the_law():
    y = 1.7 * X.a / X.b + 0.8 * np.exp(X.c) + 2.4 * X.b + NOISE
    proxy = (y + 3 * NOISE[::-1]).where(ROW < 11)
    shape = wb.Shape(guesses=["1.7*a/b + 0.8*exp(c) + 2.4*b", "d"])
    assert columns_in(regressor(shape=shape).fit(X.assign(d=proxy), y)) == "abc"


def test_an_exact_fit_ends_the_search_only_if_it_holds_on_all_rows():
    frame = with_gaps(c=X.a > 2)
    settings = {"operators": ["+", "*"], "max_generations": 20, "population": 128}
    assert regressor(**settings).fit(frame, X.a).stopped_by_ == "exact fit"
    clipped = regressor(**settings).fit(frame, X.a.clip(upper=2))
    assert clipped.stopped_by_ == "max_generations"
    assert clipped.history_.loss.iloc[-1] > 1e-6


def test_a_template_needs_its_own_columns_only():
    with pytest.warns(UserWarning, match="leaves out 10 of 120 rows"):
        model = regressor(shape=wb.Shape(template="k()*a*b")).fit(
            with_gaps(b=ROW < 10, c=ROW > 50), LAW
        )
    np.testing.assert_allclose(model.predict(X), LAW)


def test_a_class_may_be_absent_from_the_complete_rows():
    frame, labels = with_gaps(c=X.a > 2), X.a > 2
    assert wb.SymbolicClassifier(**QUICK).fit(frame, labels).score(frame, labels) > 0.95


def test_columns_with_next_to_no_values():
    with pytest.warns(UserWarning, match="Left out 'c', 'd', with fewer than 10 values"):
        assert columns_in(regressor().fit(with_gaps(c=ROW >= 0, d=ROW > 3), LAW)) == "ab"
    with pytest.raises(InputError, match="No row to fit has a value in any of 'a', 'b'"):
        regressor().fit(X * np.nan, LAW)


def test_checkpoints(tmp_path):
    frame, y = with_gaps(c=ROW < 50), LAW + NOISE
    regressor(checkpoint=tmp_path / "gaps", max_generations=1).fit(frame, y)
    resumed, whole = (
        regressor(checkpoint=tmp_path / "gaps").fit(frame, y),
        regressor().fit(frame, y),
    )
    assert resumed.front_.equals(whole.front_)
    assert resumed.history_.evaluations.tolist() == [384, 768]
    with pytest.raises(InputError, match="the data in the rows with gaps changed"):
        regressor(checkpoint=tmp_path / "gaps").fit(frame, y.mask(ROW == 0, 5.0))
    # A search of the complete rows alone goes on, and its pick then gets all rows.
    regressor(checkpoint=tmp_path / "complete", max_generations=1).fit(frame[50:], y[50:])
    model = regressor(checkpoint=tmp_path / "complete").fit(frame, y)
    assert model.front_.loss[model.index_] == pytest.approx(np.mean((model.predict(X) - y) ** 2))


def test_the_command_counts_each_targets_rows(command, table):
    frame = with_gaps(b=ROW >= 40, c=ROW < 30).assign(y=LAW.mask(ROW == 0), z=X.a / X.d)
    flags = ["--generations=2", "--population=384", "--seed=0", "--device=cpu", "--json"]
    path = table(frame.to_csv(index=False))
    _, output, errors = command("fit", path, "--target=y,z", "--validation=0.25", *flags)
    result = json.loads(output)
    assert (result["formula"], result["rows"]) == (["2*a*b", "a/d"], [39, 90])
    dropped, kept, left_out = result["notes"]
    assert "1 in 'y' (line 2)" in dropped
    assert "80 in 'b', 29 in 'c'" in kept
    assert "'y' leaves out 80 of 119 rows" in left_out
    assert "80 in 'b' (lines 42, 43," in left_out
    assert errors.count(left_out) == 1
