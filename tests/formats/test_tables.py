"""Files as people save them, and what is chosen from them."""

import bz2
import gzip
import io
import json
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from warpbreed.errors import InputError
from warpbreed.formats import decoding, source
from warpbreed.formats import source as limits
from warpbreed.formats.columns.selection import select_columns
from warpbreed.formats.tables.read import read_table
from warpbreed.formats.tables.table import ReadingOptions

FRAME = pd.DataFrame(
    {
        "Größe": np.arange(12) * 1.25 - 3,
        "n": np.arange(12) * 1111 + 950,
        "y": np.arange(12) ** 2 / 8,
    }
)
CLEAN = FRAME.to_csv(index=False)
GROUPED = FRAME.assign(n=FRAME.n.map("{:,}".format))
QUICK = ["--generations=3", "--population=1000", "--seed=1", "--device=cpu"]


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(file, names=("table.csv",)):
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)


def workbook(file):
    with pd.ExcelWriter(file) as book:
        pd.DataFrame(["About this study"]).to_excel(book, sheet_name="Cover", header=False)
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        (2 * FRAME).to_excel(book, sheet_name="Doubled", index=False)


def with_cell(line, column, cell):
    rows = [row.split(",") for row in CLEAN.splitlines()]
    rows[line - 1][column] = cell
    return "\n".join(map(",".join, rows))


@pytest.fixture
def chosen(table):
    def read(content, target=None, features=(), ignore=(), **options):
        return select_columns(
            read_table(table(content), ReadingOptions(**options)),
            [target] if target else [],
            features,
            ignore,
        )

    return read


FORMS = {
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "aligned": FRAME.to_string(index=False),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "thousands": GROUPED.to_csv(index=False),
    "German": GROUPED.to_csv(index=False, sep=";").translate({44: ".", 46: ","}),
    "declared": "sep=;\n" + CLEAN.replace(",", ";"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Latin-1": CLEAN.encode("latin-1"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "titles": "Run 12, second try\n# logger 2.1\n\n" + CLEAN,
    "commented names": "# " + FRAME.to_csv(index=False, sep=" "),
    "units": CLEAN.replace("y\n", "y\nm,-,kg\n"),
    "footer": CLEAN + "Total,84726,63.25\n\nSource: our lab\n",
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,\n"),
    "padding": CLEAN.replace(",", "  , "),
    "index": FRAME.to_csv(),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zip": written(zipped),
    "Parquet": written(FRAME.to_parquet),
    "Excel": written(workbook),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(chosen, form):
    choice = chosen(FORMS[form], "Y")
    assert [*choice.columns, *choice.targets] == list(FRAME)
    np.testing.assert_array_equal(np.column_stack([choice.values, choice.target_values]), FRAME)


def test_a_table_with_no_header_keeps_its_first_row(chosen):
    choice = chosen(FRAME.to_csv(index=False, header=False))
    assert (choice.columns, choice.targets) == (["x0", "x1"], ["x2"])
    np.testing.assert_array_equal(choice.target_values[:, 0], FRAME.y)
    assert "--header" in choice.notes[0]


@pytest.mark.parametrize("title", ["", "# coding: windows-1252\n"])
def test_valid_utf_8_is_never_read_as_a_code_page(chosen, title):
    rows = "probe,sequence,score\n0,TTCCGCTCCGTG,0.04\n1,ACGTTCTCTGAG,\N{MINUS SIGN}1.5\n"
    choice = chosen(title + rows + "2,TCACGTAGGGTG,\N{MINUS SIGN}0.25\n", features=["probe"])
    assert choice.target_values[:, 0].tolist() == [0.04, -1.5, -0.25]
    assert "Western" not in " ".join(choice.notes)


def test_flags_settle_what_a_file_cannot(chosen):
    unclear = "a\tb\n1,234\t1\n2,500\t2\n"
    with pytest.raises(InputError, match=r"'1,234' in line 2.*--decimal"):
        chosen(unclear)
    assert chosen(unclear, decimal=",").values[0] == 1.234
    assert chosen(unclear, decimal=".").values[0] == 1234
    for spaced in ("8,506 3\n6,369 0\n5,111 0\n", "8 300,782\n6 400,097\n5 700,524\n"):
        with pytest.raises(InputError, match=r"cells or thousands.*--delimiter space"):
            chosen(spaced)
    assert chosen("8,506 3\n6,369 0\n", delimiter=" ", decimal=".").values[0] == 8506
    assert chosen("10,20\n1,2\n3,4\n", header=1).targets == ["20"]
    assert chosen("вес,y\n1,2\n".encode("cp1251"), encoding="cp1251").columns == ["вес"]
    assert chosen("a:b\n1:2\n3:4\n", delimiter=":").targets == ["b"]
    np.testing.assert_array_equal(
        chosen(FORMS["Excel"], sheet="doubled").target_values[:, 0], 2 * FRAME.y
    )


@pytest.mark.parametrize("mark", ["", "NA", "?", "n/a", "#N/A", "-", "inf", "-200.0"])
def test_a_gap_is_reported_and_costs_its_row_only_in_the_target(chosen, mark):
    choice = chosen(with_cell(4, 1, mark), missing=["-200"])
    np.testing.assert_array_equal(choice.target_values[:, 0], FRAME.y)
    assert np.argwhere(~np.isfinite(choice.values)).tolist() == [[2, 1]]
    assert "Kept 1 row with" in choice.notes[0]
    assert "1 in 'n' (line 4)" in choice.notes[0]
    choice = chosen(with_cell(4, 2, mark), missing=["-200"])
    np.testing.assert_array_equal(choice.target_values[:, 0], FRAME.y.drop(2))
    assert "Dropped 1 of 12 rows" in choice.notes[0]
    assert "1 in 'y' (line 4)" in choice.notes[0]


def test_a_likely_sentinel_is_pointed_out(chosen):
    assert "--missing=-999" in chosen(with_cell(4, 0, "-999")).notes[0]


@pytest.mark.parametrize("line", [2, 7, 13])
@pytest.mark.parametrize("column", range(3))
def test_text_among_numbers_is_reported_with_its_line(chosen, line, column):
    with pytest.raises(InputError, match=f"'{FRAME.columns[column]}' has 'oops' in line {line},"):
        chosen(with_cell(line, column, "oops"))


@pytest.mark.parametrize("cells", [FRAME.y.map("{} kg".format), ["2.5+", "2.5+", 0] * 4])
def test_numbers_with_a_suffix_do_not_become_text(chosen, cells):
    with pytest.raises(InputError, match=r"'n' has .* in line 2"):
        chosen(FRAME.assign(n=cells).to_csv(index=False))


def test_columns_that_are_not_numbers(chosen):
    content = FRAME.assign(
        metal=["iron", "lead", "tin"] * 4,
        day=pd.date_range("2024-01-30", periods=12),
        date=45_000 + np.arange(12),
        sample_id=np.arange(12) + 7,
        spare=[1.5] + [None] * 11,
        remark=[f"looks {word}" for word in "abcdefghijkl"],
    ).to_csv(index=False)
    choice = chosen(content, "y")
    names = ["Größe", "n", "metal_iron", "metal_lead", "metal_tin"]
    assert [feature.name for feature in choice.features] == names
    np.testing.assert_array_equal(choice.values[:, 2:], np.tile(np.eye(3), (4, 1)))
    for name in ("day", "date", "sample_id", "spare", "remark"):
        assert f"'{name}' (" in choice.notes[0]
    assert chosen(content, "y", features=["SAMPLE_ID,2"]).columns == ["n", "sample_id"]
    assert chosen(content, "y", ignore=["n", "metal"]).columns == ["Größe"]


def test_a_long_file_is_read_in_blocks_with_the_right_lines(chosen, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 1 << 12)
    monkeypatch.setattr(decoding, "_FIRST_BYTES", 1 << 10)
    monkeypatch.setattr(decoding, "_LAST_BYTES", 1 << 9)
    values = np.random.default_rng(0).normal(size=(3000, 3))
    lines = pd.DataFrame(values, columns=list("aby")).to_csv(index=False, sep=";", decimal=",")
    lines = lines.splitlines()
    lines.insert(1000, "")
    np.testing.assert_array_equal(chosen("\r\n".join(lines)).values, values[:, :2])
    lines[2000] = "1;oops;3"
    with pytest.raises(InputError, match="'oops' in line 2001"):
        chosen("\r\n".join(lines))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FORMS["gzip"][:-20], "cannot be read"),
        (FORMS["Parquet"][:-20], "as Parquet"),
        (FORMS["Excel"][:-200], "cannot be read"),
        (written(lambda file: zipped(file, "ab")), "holds 2 files"),
        (bytes(range(256)) * 9, "is not text"),
        (gzip.compress(b"1,2\n" * (20 << 20)), "unpacks to over"),
        (b"1," * limits.MAX_COLUMNS + b"1\n", "Keep at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_huge_file_is_refused(chosen, content, message):
    with pytest.raises(InputError, match=message):
        chosen(content)


def test_standard_input(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    assert json.loads(command("fit", "-", *QUICK, "--json")[1])["rows"] == 12


@pytest.fixture
def predict(command, table, tmp_path):
    """With the model y = a/b."""
    rows = "".join(f"{a},{b},{a * b % 7},{a / b}\n" for a in (1, 2, 7, 9) for b in (1, 2, 4, 5))
    command("fit", table("a,b,c,y\n" + rows), *QUICK, "--save", tmp_path / "model.json")
    return lambda content, *flags: command(
        "predict", tmp_path / "model.json", table(content), *flags
    )


def test_predict_matches_names_and_keeps_every_row(predict):
    code, output, errors = predict("note;B;a\n=1+1;2;1,5\nx;0;1\ny;;1\nz;4;2\n")
    assert code == 0
    assert output.splitlines() == [
        "note,B,a,predicted_y",
        '"\'=1+1",2,1.5,0.75',
        "x,0,1,NaN",
        "y,,1,NaN",
        "z,4,2,0.5",
    ]
    assert errors.count("Warning") == 1
    assert "undefined on 1 of 4 rows" in errors


def test_predict_names_missing_columns(predict):
    code, output, errors = predict("c,d\n1,2\n")
    assert (code, output) == (2, "")
    assert "no columns 'a', 'b'" in errors


def test_predict_with_another_formula(predict):
    assert predict("a,b\n6,3\n")[1].endswith(",2.0\n")
    assert not predict("a,b\n6,3\n", "--index=0")[1].endswith(",2.0\n")
    assert "--index must be" in predict("a,b\n6,3\n", "--index=99")[2]
