"""A model reads a new table's columns as it read those that it was fitted to."""

import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest

import warpbreed as wb
from tests.helpers.paths import SAMPLES
from warpbreed.errors import InputError
from warpbreed.storage.json_document import with_checksum

QUICK = {"max_generations": 2, "population": 500, "random_state": 1, "device": "cpu"}
FLAGS = ["--generations=2", "--population=500", "--seed=1", "--device=cpu"]
AMOUNTS = np.array([850, 920, 990, 1050, 1234, 1500, 2750, 12000])
SMALL = np.arange(3, 19, 2) / 2
PERCENTS = np.arange(5, 55, 5)


def text(cells, targets, delimiter=","):
    rows = [("x", "y"), *zip(cells, targets, strict=True)]
    return "".join(f"{cell}{delimiter}{target}\n" for cell, target in rows)


def workbook(**columns):
    pd.DataFrame(columns).to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


def parquet(**columns):
    return pd.DataFrame(columns).to_parquet()


def german(numbers, form):
    return [format(number, form).translate({44: ".", 46: ","}) for number in numbers]


# In each, y is twice the amount, or twice the number of percent.
TRAINING = {
    "German": text(german(AMOUNTS, ","), german(2 * AMOUNTS, ",.1f"), "\t"),
    "English": text([f'"{n:,}"' for n in AMOUNTS], 2.0 * AMOUNTS),
    "whole": text(AMOUNTS, 2 * AMOUNTS),
    "Python": (AMOUNTS, 2 * AMOUNTS),
    "small German": text(german(SMALL, ""), german(2 * SMALL, ""), ";"),
    "small English": text(SMALL, 2 * SMALL),
    "small workbook": workbook(x=SMALL, y=2 * SMALL),
    "wide English": text([0.5, *AMOUNTS], [1, *2 * AMOUNTS]),
    "signs": text([f"{n}%" for n in PERCENTS], 2 * PERCENTS),
    "Python signs": ([f"{n}%" for n in PERCENTS], 2 * PERCENTS),
    "workbook": workbook(x=PERCENTS / 100, y=2 * PERCENTS),
    "fractions": text(PERCENTS / 100, 2 * PERCENTS),
    "Python fractions": (PERCENTS / 100, 2 * PERCENTS),
    "mixed": text([f"{n}%" if n % 3 else n / 100 for n in PERCENTS], 2 * PERCENTS),
    "bare percent": workbook(x=PERCENTS, y=2 * PERCENTS),
    "dollars": text([f"${n}" for n in AMOUNTS], 2 * AMOUNTS),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture
def trained(models, command, table):
    def fit(name):
        path, content = models / f"{name}.json", TRAINING[name]
        if path.exists():
            return path
        if isinstance(content, tuple):
            with warnings.catch_warnings(action="ignore"):
                model = wb.SymbolicRegressor(**QUICK).fit(
                    pd.DataFrame({"x": content[0]}), content[1]
                )
            model.save(path)
        else:
            assert command("fit", table(content), *FLAGS, "--save", path)[0] == 0
        return path

    return fit


@pytest.fixture
def predicted(command, table):
    def predict(model, content, *flags):
        code, output, errors = command("predict", model, table(content), *flags)
        assert code == 0, errors
        return pd.read_csv(io.StringIO(output), keep_default_na=False).iloc[:, -1].tolist()

    return predict


def short(value):
    return value if isinstance(value, str) else "-"


@pytest.mark.parametrize(
    ("model", "content", "seen"),
    [
        ("German", "x\tn\n900\t1\n2.500\t2\n", [900, 2500]),
        ("German", "x\n2.500\n", [2500]),
        ("German", "x;n\n2.500;1\n", [2500]),
        ("German", "x;n\n2.500,5;1\n", [2500.5]),
        ("German", "x,n\n2.500,1\n0.5,2\n", [2.5, 0.5]),
        ("German", "x\tn\n2.500\t0.25\n", [2.5]),
        ("German", 'x,n\n"2,500.0",1\n', [2500]),
        ("German", workbook(x=[900, 2.512], n=[1, 2]), [900, 2.512]),
        ("German", workbook(x=["900", "2.500"], n=[1.5, 2]), [900, 2500]),
        ("German", parquet(x=[2.512]), [2.512]),
        ("German", parquet(x=["2.512"]), [2512]),
        ("German", "x\n900\n2.500,5\n", [900, 2500.5]),
        ("German", "x\n1 200\n3 400\n", [1200, 3400]),
        ("small English", "x\n2,5\n3,5\n", [2.5, 3.5]),
        ("small English", "n,x\n2,5\n3,7\n", [5, 7]),
        ("workbook", "x\n12,5 %\n50 %\n", [12.5, 50]),
        ("workbook", "x\n25 %\n50 %\n", [25, 50]),
        ("whole", "x;n\n2.500;0.5\n1.234,5;1\n900;1\n", [2500, 1234.5, 900]),
        ("English", "x\tn\n2,500\t1\n", [2500]),
        ("English", "x;n\n2,500;1\n", [2500]),
        ("English", "x;n\n2.500;1,5\n", [2500]),
        ("whole", "x\tn\n900\t1\n2.500\t2\n", [900, 2500]),
        ("Python", "x\tn\n2,500\t1\n", [2500]),
        ("small German", "x\tn\n2,500\t1\n", [2.5]),
        ("small German", "x,n\n2.500,1\n", [2.5]),
        ("small English", "x;n\n2,500;1\n", [2.5]),
        ("small English", "x\tn\n2.500\t1\n", [2.5]),
        ("small workbook", "x\tn\n2,500\t1\n", [2.5]),
        ("wide English", "x\tn\n900\t1\n2.500\t2\n", [900, 2.5]),
        ("workbook", "x\n25%\n50%\n", [25, 50]),
        ("workbook", "x\n1%\n", [1]),
        ("workbook", "x;n\n12,5 %;1\n0,3;1\n", [12.5, 30]),
        ("workbook", "x\n0.25\n", [25]),
        ("fractions", "x\n25%\n150%\n", [25, 150]),
        ("Python fractions", "x\n25%\n", [25]),
        ("mixed", "x\n0.1%\n0.3\n", [0.1, 30]),
        ("bare percent", "x\n25%\n0.5%\n", [25, 0.5]),
        ("signs", "x\n0.25%\n", [0.25]),
        ("signs", "x\n25\n80\n", [25, 80]),
        ("signs", "x\n0.25\n36%\n", [25, 36]),
        ("signs", workbook(x=[0.25, 1.2], n=[1, 2]), [25, 120]),
        ("signs", workbook(x=[25, 40], n=[1, 2]), [25, 40]),
        ("Python signs", parquet(x=[0.25]), [25]),
        ("dollars", "x\n900\n$950\n", [900, 950]),
    ],
    ids=short,
)
def test_new_numbers_are_on_the_scale_of_training(trained, predicted, model, content, seen):
    np.testing.assert_allclose(predicted(trained(model), content), 2 * np.array(seen), rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "content", "message"),
    [
        ("small German", "x\tn\n2.500\t1\n", "'2.500' in line 2, and neither"),
        ("German", "x,n\n2.500,1\n", "--decimal comma or --decimal point"),
        ("wide English", "x;n\n2,500;1\n", "'2,500' in line 2, and neither"),
        ("workbook", "x\n0.2%\n", "'0.2%' in line 2, but the model was fitted to numbers without"),
        ("signs", "x\n1\n", "Write it with a percent sign"),
        ("small German", "2,5\n3,5\n", "separate cells or mark decimals"),
        ("dollars", "x\n€900\n", "is in €, but the model was fitted to $"),
    ],
)
def test_what_stays_unclear_is_refused(trained, command, table, model, content, message):
    code, output, errors = command("predict", trained(model), table(content))
    assert (code, output) == (2, "")
    assert message in " ".join(errors.split())


def test_a_series_with_decimal_commas_is_one_column(command, table):
    content = "level\n" + "\n".join(german(np.arange(30) * 1.25, ""))
    result = json.loads(command("fit", table(content), "--lags=1", *FLAGS, "--json")[1])
    assert (result["target"], result["formula"]) == ("level", "level_lag1 + 1.25")


def test_the_flag_wins_over_the_model(trained, predicted):
    assert predicted(trained("German"), "x\n2.500\n", "--decimal=point") == [5]


@pytest.mark.parametrize(
    ("model", "cells", "seen"),
    [
        ("German", ["900", "2.500"], [900, 2500]),
        ("German", [2.512, "900"], [2.512, 900]),
        ("workbook", ["25%", "50%"], [25, 50]),
        ("signs", [0.25, 0.5], [25, 50]),
        ("signs", [25.0, 50.0], [25, 50]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*was read as")
def test_a_data_frame_is_read_in_the_same_way(trained, model, cells, seen):
    found = wb.load(trained(model)).predict(pd.DataFrame({"x": cells}))
    np.testing.assert_allclose(found, 2 * np.array(seen), rtol=1e-9)


def test_a_change_of_scale_is_reported(trained, command, table):
    assert "read as 0.25" in command("predict", trained("workbook"), table("x\n25%\n"))[2]
    with pytest.warns(UserWarning, match="'0.25' in row 0.*read as 25"):
        wb.load(trained("signs")).predict(pd.DataFrame({"x": [0.25]}))


@pytest.mark.parametrize(
    ("levels", "content"),
    [
        (["NA", "EU", "APAC"], "x,n\nNA,1\n"),
        (["None", "low", "high"], "x,n\nNone,None\nlow,1\nlow,1\n"),
        (["01", "02", "A3"], workbook(x=[1], n=[1])),
        (["1", "2", "A3"], "x,n\n01,1\n"),
        (["TRUE", "FALSE", "maybe"], workbook(x=[True, "maybe"], n=[1, 1])),
    ],
    ids=short,
)
def test_a_level_is_known_in_a_few_rows(command, table, predicted, tmp_path, levels, content):
    training = table(text(levels * 5, [7, 2, 2] * 5))
    assert command("fit", training, *FLAGS, "--save", tmp_path / "model.json")[0] == 0
    assert float(predicted(tmp_path / "model.json", content)[0]) == pytest.approx(7)


@pytest.mark.parametrize(
    "levels", [["1.1", "1.10", "1.2"], ["850", "1.050", "900"], ["0.2", "30%", "0.4"]], ids=" ".join
)
def test_categories_that_look_like_numbers_stay_apart(levels):
    frame = pd.DataFrame({"x": pd.Categorical(levels * 5)})
    with warnings.catch_warnings(action="ignore"):
        model = wb.SymbolicRegressor(**QUICK).fit(frame, [2, 7, 2] * 5)
    np.testing.assert_allclose(model.predict(pd.DataFrame({"x": levels[1::-1]})), [7, 2])


def test_both_versions_of_the_model_file_predict(predicted):
    orbit = "orbit_size;central_mass\n9,0;4\n"
    assert predicted(SAMPLES / "model-v1.json", orbit) == [769500 * 9 * 1.5]
    new = workbook(amount=["900", "2.500"], share=[0.25, 0.5])
    assert predicted(SAMPLES / "model-v2.json", new) == [900 * 25, 2500 * 50]


@pytest.mark.parametrize(
    "change", [{"decimal": ";"}, {"span": [0, 1]}, {"span": [1]}, {"sign": 1}, {"fractions": "no"}]
)
def test_an_impossible_convention_is_refused(change, tmp_path):
    document = json.loads((SAMPLES / "model-v2.json").read_text("utf-8"))
    del document["checksum"]
    document["conventions"][0] |= change
    (tmp_path / "model.json").write_text(json.dumps(with_checksum("model", 2, document)))
    with pytest.raises(InputError, match="is damaged"):
        wb.load(tmp_path / "model.json")
