"""What the cells of a column mean: thousands, percentages, missing values, limits and indexes."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from warpbreed.errors import InputError
from warpbreed.formats import decoding, source
from warpbreed.formats.columns.selection import select_columns
from warpbreed.formats.tables.read import read_table
from warpbreed.formats.tables.table import ReadingOptions


@pytest.fixture
def chosen(table):
    def read(content, classify=False, **options):
        return select_columns(
            read_table(table(content), ReadingOptions(**options)), classify=classify
        )

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 1 << 12)
    monkeypatch.setattr(decoding, "_FIRST_BYTES", 1 << 10)
    monkeypatch.setattr(decoding, "_LAST_BYTES", 1 << 9)


def as_input(cells, delimiter=","):
    return pd.DataFrame({"x": cells, "y": np.arange(len(cells)) ** 2}).to_csv(
        index=False, sep=delimiter
    )


def as_target(cells):
    return pd.DataFrame({"n": np.arange(len(cells)) ** 2, "x": cells}).to_csv(index=False)


@pytest.mark.parametrize("delimiter", ";\t| ")
@pytest.mark.parametrize("small", ["850", "85", "-850", "€850"])
def test_a_point_that_may_mark_thousands_is_refused(chosen, delimiter, small):
    content = as_input([small, "1.050", "1.234", "12.000"], delimiter)
    with pytest.raises(InputError, match=r"'1\.050' in line 3.*--decimal comma"):
        chosen(content)
    assert chosen(content, decimal=",").values[1] == 1050
    assert chosen(content, decimal=".").values[1] == 1.05


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [
        (["850", "1.050", "0.125"], "\t"),
        (["850", "1.050", "2.5"], "\t"),
        (["850.000", "1.050", "12.000"], "\t"),
        (["0", "1.050", "2"], "\t"),
        (["850", "1.050", "12.000"], ","),
    ],
)
def test_a_point_that_is_clearly_decimal_passes(chosen, cells, delimiter):
    selection = chosen(as_input(cells, delimiter))
    assert (selection.values[:, 0].tolist(), selection.notes) == (list(map(float, cells)), [])


def test_thousands_far_down_a_file_are_seen(chosen, small_blocks):
    cells = [f"{n:,}".replace(",", ".") for n in range(100, 3000)]
    with pytest.raises(InputError, match=r"'1\.000' in line 902"):
        chosen(as_input(cells, "\t"))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0.12", "0.24", "36%", "0.48", "60%"], [0.12, 0.24, 0.36, 0.48, 0.6]),
        (["12%", "24 %", "0.36", "48%", "0"], [0.12, 0.24, 0.36, 0.48, 0]),
        (["-0.05", "0.9", "2%", "0.01", "120%"], [-0.05, 0.9, 0.02, 0.01, 1.2]),
        (["12", "24", "36%", "0.5", "90"], [12, 24, 36, 0.5, 90]),
        (["0.2", "0.5%", "0.8", "0.3%", "0.4"], [0.2, 0.5, 0.8, 0.3, 0.4]),
        (["0", "5%", "15%", "0", "40%"], [0, 5, 15, 0, 40]),
    ],
)
def test_percentages_join_the_scale_of_their_column(chosen, cells, numbers):
    np.testing.assert_allclose(chosen(as_target(cells)).target_values[:, 0], numbers)


def test_percentages_that_fit_both_scales_are_refused(chosen):
    with pytest.raises(InputError, match=r"'0\.5%' in line 3.*every cell"):
        chosen(as_target(["0.002", "0.5%", "0.9", "0.04"]))


def test_percentages_and_categories_far_down_a_file(chosen, small_blocks):
    percents = np.arange(3000) % 89 + 10
    cells = [f"{n}%" if i < 900 else n / 100 for i, n in enumerate(percents)]
    frame = pd.DataFrame({"region": np.repeat(["NA", "EU", "APAC"], 1000), "y": cells})
    selection = chosen(frame.to_csv(index=False))
    np.testing.assert_allclose(selection.target_values[:, 0], percents / 100)
    assert selection.values.sum(axis=0).tolist() == [1000] * 3


@pytest.mark.parametrize(
    "cells",
    [
        ["EU", "APAC", "NA"] * 4,
        ["DE", "FR", "US"] * 4 + ["NA"],
        ["wild", "het", "null"] * 4,
        ["pass", "fail", "N/A"] * 4,
        ["mild", "severe"] * 6 + ["None"],
        ["+", "+", "-"] * 4,
        ["K", "Li", "Na"] * 4,
    ],
    ids=lambda cells: cells[-1],
)
def test_a_marker_can_be_a_category_or_a_class(chosen, cells):
    selection = chosen(as_input(cells))
    assert [feature.level for feature in selection.features] == sorted(set(cells))
    assert len(selection.values) == len(cells)
    assert chosen(as_target(cells)).labels == sorted(set(cells))
    marked = chosen(as_input([*cells, *["other"] * 3]), missing=[cells[-1]])
    assert np.isnan(marked.values[:, 0]).sum() == cells.count(cells[-1])


def test_a_category_beside_missing_values_with_the_same_marker(chosen):
    frame = pd.DataFrame({"region": ["EU", "APAC", "NA"] * 4, "y": [None, *np.arange(11) ** 2]})
    selection = chosen(frame.to_csv(index=False, na_rep="NA"))
    assert len(selection.values) == 11
    assert re.search(r"'NA' in line 4, .* category.*--missing=NA", " ".join(selection.notes))


@pytest.mark.parametrize("mark", ["NA", "N/A", "null", "?", "NaN", ""])
@pytest.mark.parametrize("levels", [["iron", "lead"], ["M", "F"], ["YES", "NO"]])
def test_a_rare_marker_among_categories_is_missing(chosen, mark, levels):
    cells = [*levels * 5, mark, *levels]
    selection = chosen(as_input(cells))
    assert [feature.level for feature in selection.features] == sorted(levels)
    assert "(line 12)" in selection.notes[0]
    assert chosen(as_target(cells)).labels == sorted(levels)


def test_a_common_marker_is_missing_if_numbers_have_it_too(chosen):
    frame = pd.DataFrame({"metal": ["iron", "lead", None] * 4, "y": [None, *np.arange(11) ** 2]})
    values = chosen(frame.to_csv(index=False, na_rep="NA")).values
    assert np.isnan(values).all(axis=1).sum() == 4


WORDS = ["<0.01", "< 1", "≤2", ">100", "<LOD", "BDL", "trace", "5*", "~3", "ca. 4"]


@pytest.mark.parametrize("word", WORDS)
@pytest.mark.parametrize("numbers", [[0.01, 0.02, 0.03, 0.05], [2, 3, 4], [7]], ids=str)
@pytest.mark.parametrize("write", [as_input, as_target])
def test_numbers_with_limits_do_not_become_categories(chosen, word, numbers, write):
    content = write(numbers * 3 + [word] * 20)
    line = 3 * len(numbers) + 2
    with pytest.raises(InputError, match=f"'{re.escape(word)}' in line {line},.*--missing"):
        chosen(content)


@pytest.mark.parametrize(
    "cells",
    [
        [0.01, 0.02, 0.03, 0.05] * 3 + ["Spuren"] * 20,
        [2, 3] * 3 + ["n.d.", "neg", "<1"] * 6,
        [*np.arange(60) / 7, *(f"<0.0{n}" for n in range(10, 90))],
        [*np.arange(90) / 7, *(f"{n}..5" for n in range(30))],
    ],
)
@pytest.mark.parametrize("write", [as_input, as_target])
def test_other_text_among_fractions_is_refused_too(chosen, cells, write):
    with pytest.raises(InputError, match="which is not a number"):
        chosen(write(cells))


@pytest.mark.parametrize("delimiter", ", ")
@pytest.mark.parametrize("line", [2, 14])
def test_a_row_of_limits_is_no_header_or_footer(chosen, delimiter, line):
    lines = ["zinc,lead", *(f"{n * n / 8},{n / 4}" for n in range(12))]
    lines.insert(line - 1, "< 0.5,<LOD")
    with pytest.raises(InputError, match=f"'<LOD' in line {line},"):
        chosen("\n".join(lines).replace(",", delimiter))


def test_the_remedies_for_a_limit_work(chosen):
    content = as_target([0.01, 0.02, 0.03] * 3 + ["<0.01"] * 20)
    dropped = chosen(content, missing=["<0.01"])
    assert (dropped.labels, len(dropped.values)) == (None, 9)
    assert chosen(content, classify=True).labels == ["0.01", "0.02", "0.03", "<0.01"]
    with pytest.raises(InputError, match="'oops' in line 12"):
        chosen(as_target([0, 1] * 5 + ["oops", 1]), classify=True)


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "2", "3", "4", "5 or more"],
        ["0", "1", "2", "3+"],
        ["1", "2", "3", ">3"],
        ["1", "2", "3", "more than 3"],
        ["1 (low)", "2", "3", "4 (high)"],
        ["1", "2", "X"],
        ["5-10", "<5", ">10"],
        ["<=50K", ">50K"],
    ],
    ids=" ".join,
)
def test_a_scale_stays_categories(chosen, levels):
    assert [feature.level for feature in chosen(as_input(levels * 4)).features] == levels
    assert chosen(as_target(levels * 4)).labels == levels


FRAME = pd.DataFrame({"a": np.arange(12) % 5 * 1.5, "y": np.arange(12) ** 2 / 8})
TIMES, RUNS = np.arange(12) ** 1.5, np.arange(12) % 3
INDEXES = {
    "range": (pd.RangeIndex(12), []),
    "unnamed": (pd.Index(np.arange(12) ** 2), []),
    "named": (pd.Index(TIMES, name="t"), ["t"]),
    "named range": (pd.RangeIndex(5, 29, 2, name="t"), ["t"]),
    "dates": (pd.date_range("2024-01-30", periods=12, name="day"), ["day"]),
    "multi": (pd.MultiIndex.from_arrays([RUNS, TIMES], names=["run", "t"]), ["run", "t"]),
    "unnamed multi": (pd.MultiIndex.from_arrays([RUNS, np.arange(12)]), []),
    "half named": (pd.MultiIndex.from_arrays([RUNS, TIMES], names=[None, "t"]), ["t"]),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("form", ["parquet", "feather", "csv"])
def test_an_index_is_never_the_target(chosen, index, form):
    labels, inputs = INDEXES[index]
    frame = FRAME.set_axis(labels)
    getattr(frame, f"to_{form}")(file := io.BytesIO())
    selection = chosen(file.getvalue())
    assert (selection.columns, selection.targets) == ([*inputs, "a"], ["y"])
    expected = frame.reset_index().assign(day=np.arange(12))  # since the first row
    np.testing.assert_allclose(selection.values, expected[selection.columns])


def test_an_index_that_kept_its_name_from_arrow_is_left_out(chosen):
    selection = chosen(FRAME.assign(__index_level_0__=np.arange(12) * 3).to_csv(index=False))
    assert (selection.columns, selection.targets) == (["a"], ["y"])


def test_a_damaged_feather_file_is_refused(chosen):
    FRAME.to_feather(file := io.BytesIO())
    with pytest.raises(InputError, match="as Feather"):
        chosen(file.getvalue()[:-20])


@pytest.mark.parametrize("cells", [{0: 9.81}, {2: "redo", 6: "redo", 8: "odd"}])
def test_a_column_of_remarks_is_not_the_target(chosen, cells):
    selection = chosen("x,y,g\n" + "".join(f"{x},{x * x},{cells.get(x, '')}\n" for x in range(12)))
    assert (selection.targets, selection.values.shape) == (["y"], (12, 1))
