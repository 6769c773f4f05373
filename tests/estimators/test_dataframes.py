"""The data frames of other libraries give what those of pandas give."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import warpbreed as wb
from warpbreed.errors import InputError

QUICK = {"max_generations": 2, "population": 500, "random_state": 1, "device": "cpu"}
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.uniform(1, 3, (40, 3)), columns=["a", "b", "w"])
DATA = DATA.assign(y=DATA.a / DATA.b, z=DATA.a + DATA.b, metal=["iron", "NA"] * 20)
DATA = DATA.assign(kind=np.where(DATA.a > DATA.b, "high", "low"))


def as_polars(frame):
    return pytest.importorskip("polars").from_pandas(frame)


class Stream:
    """A data frame that only has Arrow's stream interface."""

    def __init__(self, frame):
        self._table = pa.table(frame)

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__(requested_schema)


class Interchange:
    """A data frame that only has the interchange protocol."""

    def __init__(self, frame):
        self._table = pa.table(frame)

    def __dataframe__(self, nan_as_null=False, allow_copy=True):
        return self._table.__dataframe__(nan_as_null, allow_copy)


MAKERS = {
    "Polars": as_polars,
    "Table": pa.table,
    "RecordBatch": pa.RecordBatch.from_pandas,
    "stream": Stream,
    "interchange": Interchange,
    "pandas on Arrow": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def test_a_regressor_matches_columns_by_name(make):
    model = wb.SymbolicRegressor(**QUICK)
    model.fit(make(DATA[["a", "b"]]), make(DATA[["y", "z"]]), make(DATA[["w"]]))
    assert model.feature_names_in_.tolist() == ["a", "b"]
    swapped = make(DATA[["metal", "b", "a"]])
    np.testing.assert_allclose(model.predict(swapped), DATA[["y", "z"]])
    assert model.score(swapped, make(DATA[["z", "y"]])) == pytest.approx(1)
    with pytest.raises(InputError, match="no column 'b'"):
        model.predict(make(DATA[["a", "w"]]))


@pytest.mark.parametrize("kind", [object, "category"])
def test_a_classifier_with_text_equals_that_of_pandas(make, kind):
    frame = DATA[["a", "metal", "b"]].astype({"metal": kind})
    expected = wb.SymbolicClassifier(max_size=7, **QUICK).fit(frame, DATA.kind)
    model = wb.SymbolicClassifier(max_size=7, **QUICK).fit(make(frame), DATA.kind)
    swapped = make(frame.iloc[:, ::-1])
    np.testing.assert_array_equal(model.predict_proba(swapped), expected.predict_proba(frame))
    assert model.score(swapped, make(DATA[["kind"]])) == expected.score(frame, DATA.kind) > 0.9


@pytest.mark.parametrize("make", [as_polars, pa.table])
def test_columns_serve_as_targets_and_weights(make, tmp_path):
    data = make(DATA)
    model = wb.SymbolicRegressor(**QUICK).fit(data.select(["a", "b"]), data["y"], sigma=data["w"])
    assert model.score(data, data["y"], data["w"]) == pytest.approx(1)
    model.save(tmp_path / "model.json")
    assert '"target": "y"' in (tmp_path / "model.json").read_text("utf-8")
    classifier = wb.SymbolicClassifier(**QUICK).fit(
        data.select(["a", "b"]), data["kind"], data["w"]
    )
    assert classifier.score(data, data["kind"]) > 0.9


def test_nulls_are_gaps(make):
    frame = DATA[["a", "metal"]]
    target = DATA.a + 10 * (DATA.metal == "NA")
    model = wb.SymbolicRegressor(**QUICK).fit(make(frame), target)
    metals = [None if row == 2 else metal for row, metal in enumerate(DATA.metal)]
    gaps = frame.assign(a=DATA.a.where(DATA.index != 1), metal=metals)
    with pytest.warns(UserWarning, match="missing or unknown on 2 of 40"):
        np.testing.assert_allclose(
            model.predict(make(gaps)), target.drop([1, 2]).reindex(DATA.index)
        )
    with pytest.warns(UserWarning, match=r"1 in 'a', 1 in 'metal' \(rows 1, 2\)"):
        model.fit(make(gaps), target)


def test_decimals_are_numbers_and_an_unnamed_index_is_no_column():
    amounts = [Decimal(text) for text in ("850", "1.050", "12.000", "2.750", "920")]
    frame = pd.DataFrame({"a": amounts}, [4, 9, 1, 7, 0])
    for given in (frame, pa.table(frame)):
        model = wb.SymbolicRegressor(**QUICK).fit(given, [1700, 2.1, 24, 5.5, 1840])
        assert (model.formula_, model.n_features_in_) == ("2*a", 1)


def test_a_lazy_frame_is_refused():
    with pytest.raises(InputError, match=r"collect\(\)"):
        wb.SymbolicRegressor(**QUICK).fit(as_polars(DATA[["a"]]).lazy(), DATA.y)


def test_a_limit_among_numbers_is_refused(make):
    limited = pd.DataFrame({"lead": ["0.01", "0.02", "0.03", "0.05"] * 5 + ["<0.01"] * 20})
    for features, target in (limited, DATA.y), (DATA[["a"]], make(limited)):
        with pytest.raises(InputError, match=r"'lead' has '<0\.01' in row 20"):
            wb.SymbolicRegressor(**QUICK).fit(make(features), target)


def test_fitness_cases_and_x0_match_columns_by_name(make):
    space = wb.Trees(["a", "b"], ["+", "/"], max_size=3)
    cases = wb.FitnessCases(make(DATA[["b", "a"]]), make(DATA[["y"]]))
    best = wb.minimize(cases, space, max_generations=2, seed=0, device="cpu").x
    assert best(6.0, 3.0) == 2
    start = make(pd.DataFrame({"x1": [0.25], "x0": [0.5]}))
    options = {"x0": start, "max_generations": 1, "seed": 0, "device": "cpu"}
    found = wb.minimize(lambda x: abs(x[0] - 0.5) + abs(x[1] - 0.25), [(0, 1)] * 2, **options)
    assert found.fun == 0


def test_a_truth_table_keeps_its_names(make):
    bits = pd.DataFrame({"p": [0, 0, 1, 1], "q": [0, 1, 0, 1], "r": [0, 1, 1, 0]})
    truths = wb.TruthTable(make(bits[["p", "q"]]), make(bits[["r"]]))
    assert (truths.inputs, truths.outputs) == (["p", "q"], ["r"])


def test_cities_are_found_by_name(make):
    corners = pd.DataFrame({"name": list("abcd"), "x": [0, 3, 0, 3], "y": [0, 4, 4, 0]})
    assert wb.tsp(make(corners), max_generations=2, seed=0, device="cpu").cost == 14


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("kind", "target"), [(wb.SymbolicRegressor, "y"), (wb.SymbolicClassifier, "kind")]
)
def test_a_target_that_is_left_in_x_gets_a_warning(make, kind, target):
    with pytest.warns(UserWarning, match=f"X has the target '{target}' among its columns"):
        kind(**QUICK).fit(make(DATA[["a", target]]), DATA[target])


@pytest.mark.filterwarnings("error:X has the target")
def test_a_target_may_be_in_x_by_name_alone_or_as_a_series_or_unused():
    assert wb.SymbolicRegressor(**QUICK).fit(DATA[["a"]], 2 * DATA.a).formula_ == "2*a"
    assert "y" in wb.SymbolicRegressor(lags=1, **QUICK).fit(DATA[["y"]], DATA.y).feature_names_in_
    assert wb.FormulaRegressor("k*a/b").fit(DATA, DATA.y).score(DATA, DATA.y) == pytest.approx(1)
