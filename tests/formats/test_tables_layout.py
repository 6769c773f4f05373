"""Where a table lies in its file: headers, summaries, notes, merged cells and fixed widths."""

import csv
import io
import itertools
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from warpbreed.errors import InputError
from warpbreed.formats import decoding, source
from warpbreed.formats.tables.read import read_table
from warpbreed.formats.tables.table import ReadingOptions

NAMES = ["flow", "temp", "pressure"]
ROWS = [[i, 20 + 1.5 * i, 100 + 3.25 * i**2] for i in range(1, 13)]
FRAME = pd.DataFrame(ROWS, columns=NAMES)
MEANS = FRAME.mean().tolist()


def as_csv(rows):
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(rows)
    return file.getvalue()


def as_padded_csv(rows):
    width = max(map(len, rows))
    return as_csv([[*row, *[None] * (width - len(row))] for row in rows])


def as_workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(params=[as_csv, as_padded_csv, as_workbook])
def read(request, table):
    return lambda rows, **options: read_table(table(request.param(rows)), ReadingOptions(**options))


def assert_holds(table, names=NAMES, rows=ROWS):
    assert table.names == names
    assert not table.text_cells
    np.testing.assert_allclose(table.numbers, np.array(rows, float))


def statistics(*names, digits=2):
    return FRAME.agg(list(names)).round(digits).to_numpy().tolist()


SUMMARIES = {
    "means": [MEANS],
    "rounded": statistics("mean"),
    "more rounded": statistics("mean", digits=1),
    "sums": statistics("sum"),
    "deviations": statistics("std", digits=3),
    "medians": statistics("median", digits=3),
    "several": statistics("mean", "std", "sem"),
    "extremes first": statistics("min", "max", "mean"),
    "described": FRAME.describe(percentiles=[0.5]).to_numpy().tolist(),
    "spaced": [*statistics("mean"), [], *statistics("max")],
    "unknown below": [MEANS, [2.29, 3.44, 99.1]],
    "numbered on": [[13, *MEANS[1:]]],
    "one column": [[None, None, MEANS[2]]],
    "label on the right": [[*MEANS, "<- average"]],
    "label of other rows": [[6, 29, 250, "Mean"]],
    "unknown label": [["Gjennomsnitt", *MEANS[1:]]],
    "label between": [[MEANS[0], "avg", MEANS[2]]],
    "label above": [["Averages"], MEANS],
    "first one labelled": [["Mean", *MEANS[1:]], [None, *statistics("std")[0][1:]]],
}


@pytest.mark.parametrize("gap", [[], [[]]], ids=["touching", "apart"])
@pytest.mark.parametrize("form", SUMMARIES)
def test_summaries_are_skipped(read, form, gap):
    table = read([NAMES, *ROWS, *gap, *SUMMARIES[form]])
    assert_holds(table)
    assert "Skipped" in table.notes[-1]


def test_a_label_may_stand_left_of_the_table(read):
    assert_holds(read([*([None, *row] for row in [NAMES, *ROWS]), ["Mean", 6, 29, 250]]))


def test_extremes_alone_must_stand_apart(read):
    assert_holds(read([NAMES, *ROWS, [], *statistics("min", "max")]))


def test_a_sum_may_stand_beside_a_mean(read):
    assert_holds(read([NAMES, *ROWS, [], [78, *MEANS[1:]]]))


@pytest.mark.parametrize("statistic", ["mean", "sum"])
@pytest.mark.parametrize("is_labelled", [False, True])
def test_summaries_of_groups_are_skipped(read, statistic, is_labelled):
    rows = [["site", *NAMES]]
    for site, group in FRAME.groupby(np.repeat(["north", "south", "east"], 4), sort=False):
        rows += [[site, *row] for row in group.to_numpy().tolist()]
        summary = group.agg(statistic).tolist()
        rows += [[f"{site} {statistic}", *summary]] if is_labelled else [[None, *summary], []]
    table = read([*rows, ["All", *FRAME.agg(statistic)]], keeps_text=True)
    np.testing.assert_array_equal(table.numbers[:, 1:], ROWS)
    assert table.labels(0).tolist() == table.raw_cells.to_pylist()[::4]


def test_a_total_may_stand_above_its_rows(read):
    rows = [[f"town {i}", *row] for i, row in enumerate(ROWS)]
    table = read([["town", *NAMES], ["Total", *FRAME.sum()], *rows])
    np.testing.assert_array_equal(table.numbers[:, 1:], ROWS)
    assert_holds(read([NAMES, MEANS, [], *ROWS]))


def design(levels, response, centres=1):
    middle = [float(np.mean(each)) for each in levels]
    return [[*x, response(*x)] for x in [*itertools.product(*levels), *[middle] * centres]]


DATA = {
    "linear": design([(-1, 1)] * 3, lambda a, b, c: 10 + 2 * a + 3 * b - c),
    "real units": design([(150, 160), (1, 2)], lambda a, b: 0.37 * a + 1.1 * b),
    "interactions": design([(10, 30), (2, 6), (100, 200)], lambda a, b, c: a * b * c / 7),
    "three levels": design([(1, 2, 3), (10, 20, 30)], lambda a, b: 1.37 * a * b),
    "replicated": design([(-1, 1)] * 2, lambda a, b: 5 + a - 2 * b, centres=3),
    "noisy": [[30, 150, 39.3], [30, 160, 40.0], [40, 150, 40.9], [40, 160, 41.5], [35, 155, 40.4]],
    "repeat of the middle": [[x, 2 * x, 3 * x] for x in [*range(1, 12), 6]],
    "calibration": [[x, round(0.052 * x, 3)] for x in (5, 10, 15, 20, 50)],
    "longer calibration": [[x, 2 * x] for x in (0, 10, 20, 30, 40, 100, 200)],
    "return to the start": [*ROWS, ROWS[0]],
    "repeat of the end": [*ROWS, ROWS[-1]],
}


@pytest.mark.parametrize("form", DATA)
def test_rows_of_data_that_equal_a_statistic_stay(read, form):
    names = list("abcd")[: len(DATA[form][0])]
    assert_holds(read([names, *DATA[form]]), names, DATA[form])


def test_proportional_columns_may_have_sums(read):
    rows = [[x, 2 * x] for x in range(1, 9)]
    assert_holds(read([["x", "y"], *rows, [36, 72]]), ["x", "y"], rows)


def test_categories_may_be_named_like_statistics(read):
    rows = zip(["min", "mean", "max"] * 2, [2, 6, 5, 3, 5, 2], [8, 1, 1, 3, 6, 5], strict=True)
    assert len(read([NAMES, *rows]).lines) == 6


def test_a_centre_point_is_told_from_the_means_of_its_design(read):
    *corners, centre = DATA["noisy"]
    assert "Kept" in read([NAMES, *corners, centre]).notes[0]
    assert len(read([NAMES, *corners, [], centre]).lines) == 5
    assert len(read([NAMES, *corners, centre, [], [35, 155, 40.42]]).lines) == 5


def test_a_row_with_a_text_cell_is_no_summary(read):
    table = read([NAMES, *([1, 5, row[2]] for row in ROWS), [1, 5, "oops"]])
    assert "'oops'" in table.describe_non_numeric(2)


def test_centre_points_may_stand_apart(read):
    *corners, centre = DATA["interactions"]
    assert len(read([list("abcd"), *corners, [], centre]).lines) == 9


def test_apostrophes_in_numbers_do_not_hide_the_delimiter(table):
    rows = "8|3|1|5'036'269\n6|0|8|6'066'357\n5|0|6|9'707'428\n2|0|9|7'294'965"
    assert read_table(table('x|y|N|"say ""z"""\n' + rows)).numbers[0].tolist() == [8, 3, 1, 5036269]


def test_commas_that_may_mark_thousands_need_a_header_with_commas(table):
    rows = "9 1,136\n7 8,454\n0 5,730\n7 2,538\n7 4,665\n7 2,571\n"
    assert read_table(table("x,y\n" + rows)).numbers[0, 1] == 136
    with pytest.raises(InputError, match="--delimiter space"):
        read_table(table(f"Results\nx y\n{rows}\nSource: our own measurements"))


def test_infinite_and_huge_cells_give_no_warning(table):
    assert len(read_table(table("a,b,c\n" + "inf,1e308,1\ninf,1e308,2\n" * 4)).lines) == 8


def test_random_tables_lose_no_row(table):
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape = rng.integers(3, 30), rng.integers(2, 5)
        rows = rng.normal(0, rng.choice([0.5, 3, 50]), shape).round(rng.integers(0, 2))
        assert len(read_table(table(as_csv([list("abcd")[: shape[1]], *rows]))).lines) == len(rows)


def beside(left, right, gap=1):
    width = max(map(len, left))
    return [
        [*a, *[None] * (width - len(a) + gap), *b] if b else a
        for a, b in itertools.zip_longest(left, right, fillvalue=[])
    ]


NOTES = {
    "figures": [["slope", 3.2], ["intercept", 1.5], ["R2", 0.98]],
    "with a heading": [["Parameter", "Value"], ["slope", 3.2], [], ["R2", 0.98]],
    "lower down": [[]] * 8 + [["mean", 3.2], ["max", 7]],
    "prose": [["Notes"], [], ["Sensor 2 was replaced, see the log"], ["checked"]],
    "past the end": [[]] * 10 + [["a", 1], ["b", 2], ["c", 3], ["d", 4], ["e", 5]],
    "one number": [["slope"], [3.2]],
    "small table": [["dose", "signal"], [1, 2.5], [2, 4.5], [3, 7]],
}


@pytest.mark.parametrize("title", [[], [["Run 12"], []]], ids=["", "title"])
@pytest.mark.parametrize("form", NOTES)
def test_notes_on_either_side_are_skipped(read, form, title):
    for rows in (beside([NAMES, *ROWS], NOTES[form]), beside(NOTES[form], [NAMES, *ROWS])):
        table = read([*title, *rows])
        assert_holds(table)
        assert "beside the table" in " ".join(table.notes)


def test_a_list_of_figures_may_touch_the_table(read):
    assert_holds(read(beside([NAMES, *ROWS], NOTES["figures"], gap=0)))


def test_a_list_of_figures_may_be_as_long_as_the_table(table):
    rows = beside([NAMES, *ROWS[:3]], [[], *NOTES["figures"]])
    assert_holds(read_table(table(as_workbook(rows))), rows=ROWS[:3])


def test_notes_with_no_name_may_touch_the_table(table):
    rows = beside([NAMES, *ROWS], [[], ["slope", 3.2], ["R2", 0.98]], gap=0)
    assert_holds(read_table(table(as_workbook(rows))))
    with pytest.raises(InputError, match="5 cells in line 2"):
        read_table(table(as_csv(rows)))


@pytest.mark.parametrize("kept", [range(12), range(11), range(0, 12, 3)])
def test_an_empty_column_may_lie_within_the_table(read, kept):
    rows = [[*row[:2], row[2] if i in kept else None] for i, row in enumerate(ROWS)]
    assert_holds(read([[*row[:2], None, row[2]] for row in [NAMES, *rows]]), rows=rows)


def test_two_large_tables_are_refused(read):
    other = [["a", "b", "c"], *ROWS[:8]]
    with pytest.raises(InputError, match=r"side by side from \w+ 1, .* columns 1 and 5. Delete"):
        read(beside([NAMES, *ROWS], other))
    with pytest.raises(InputError, match=r"5 rows of numbers above .* --header 8"):
        read([*other[:6], [], NAMES, *ROWS])
    assert_holds(read([*other[:6], [], NAMES, *ROWS], header=8))
    assert_holds(read([NAMES, *ROWS[:3], [], NAMES, *ROWS[3:]]))


def test_rows_above_a_row_of_words_are_no_title(read):
    words = ["no", "sensor", "found"]
    table = read([NAMES, *ROWS[:4], words, words[::-1], *ROWS * 3])
    assert table.names == NAMES
    assert f"'no' in {table.row_noun} 6" in table.describe_non_numeric(0)
    with pytest.raises(InputError, match=r"4 rows of numbers above the words in \w+ 5"):
        read([*ROWS[:4], words, *ROWS * 3])


def test_notes_and_means_in_a_long_file(table, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 1 << 12)
    monkeypatch.setattr(decoding, "_FIRST_BYTES", 1 << 10)
    monkeypatch.setattr(decoding, "_LAST_BYTES", 1 << 9)
    values = np.random.default_rng(0).normal(5, 1, (3000, 3)).round(3)
    rows = [NAMES, *values.tolist(), values.mean(axis=0).tolist()]
    for write in (as_csv, as_padded_csv):
        assert_holds(read_table(table(write(beside(rows, NOTES["figures"])))), rows=values)


def test_merged_cells_count_for_all_their_rows(table):
    rows = [["site", *NAMES], *([None, *row] for row in ROWS)]
    rows[1][0], rows[6][0] = "north", "south"
    read = read_table(
        table(as_workbook([["Results"], *rows], ["A1:D1", "A3:A7", "A8:A14", "C4:C5"]))
    )
    assert read.names == rows[0]
    assert read.labels(0).tolist() == ["north"] * 5 + ["south"] * 7
    assert read.numbers[:4, 2].tolist() == [21.5, 23, 23, 26]


def test_merged_cells_of_an_open_document(table):
    def cell(value, more=""):
        return f'<table:table-cell office:value-type="float" office:value="{value}" {more}/>'

    merged = cell(20, 'table:number-rows-spanned="2"')
    rows = [cell(1) + merged, cell(2) + "<table:covered-table-cell/>", cell(3) + cell(40)]
    prefix = "urn:oasis:names:tc:opendocument:xmlns"
    content = (
        f'<office:document-content xmlns:office="{prefix}:office:1.0" '
        f'xmlns:table="{prefix}:table:1.0"><table:table table:name="Data">'
        '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
        + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        + "</table:table></office:document-content>"
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)
    assert read_table(table(file.getvalue())).numbers.tolist() == [[1, 20], [2, 20], [3, 40]]


def test_merged_cells_that_were_saved_as_text(read):
    full = [[s, t, x, t * x + 0.5] for s in ("a", "b") for t in (20, 40) for x in (1, 2, 3)]
    rows = [[s if (t, x) == (20, 1) else None, t if x == 1 else None, x, y] for s, t, x, y in full]
    table = read([["site", "temp", "time", "rate"], *rows], keeps_text=True)
    assert table.raw_text(1).to_pylist() == [str(row[1]) for row in full]
    assert table.labels(0).tolist() == [row[0] for row in full]
    np.testing.assert_array_equal(table.numbers[:, 1:], [row[1:] for row in full])
    assert "Filled" in table.notes[0]


def test_merged_cells_may_follow_a_full_column(read):
    full = [[run, 20 + run // 4, run % 4, run**2] for run in range(12)]
    rows = [[run, None if x else t, x, y] for run, t, x, y in full]
    assert_holds(read([["run", *NAMES], *rows]), ["run", *NAMES], full)


def test_missing_values_are_not_filled_in(read):
    rows = [[None if i % 3 else row[0], *row[1:]] for i, row in enumerate(ROWS)]
    assert_holds(read([NAMES, *rows]), rows=rows)


WIDE = [[*row, row[1] + 1, 2 * row[2]] for row in ROWS]
GROUPED = ["Time", "A temp", "A rate", "B temp", "B rate"]
GROUPS, MEMBERS = ["Time", "A", None, "B", None], [None, "temp", "rate", "temp", "rate"]
LOGGED = ["TIMESTAMP", "RECORD", "AirT", "RH", "Wind"]
HEADERS = {
    "groups": ([GROUPS, MEMBERS], GROUPED),
    "groups repeated": ([["Time", "A", "A", "B", "B"], MEMBERS], GROUPED),
    "first name below": ([[None, *GROUPS[1:]], ["Time", *MEMBERS[1:]]], GROUPED),
    "title and units": ([["Run 12"], GROUPS, MEMBERS, ["s", "°C", "1/s", "°C", "1/s"]], GROUPED),
    "numbered groups": (
        [[None, 25, None, 37, None], ["Time", *MEMBERS[1:]]],
        ["Time", "25 temp", "25 rate", "37 temp", "37 rate"],
    ),
    "groups that differ": (
        [GROUPS, [*MEMBERS[:4], "pH"]],
        [*GROUPED[:4], "B pH"],
    ),
    "replicates": ([GROUPS, [None, 1, 2, 1, 2]], ["Time", "A 1", "A 2", "B 1", "B 2"]),
    "formats": ([LOGGED, ["20d", "5s", "8n", "10n", "14n"]], LOGGED),
    "no units": ([LOGGED, ["-"] * 5], LOGGED),
    "remarks below units": ([LOGGED, ["s", "m", "K", "%", "V"], list("vwxyz")], LOGGED),
    "distinct names": ([["Inputs", None, None, "Outputs", None], list("vwxyz")], list("vwxyz")),
    "one name above": ([GROUPS, [None, *"wxyz"]], ["Time", *"wxyz"]),
    "logger": (
        [
            ["TOA5", "site", "CR1000", "1234", "CR1000.Std.32", "CPU:a.CR1", "5678", "Hourly"],
            LOGGED,
            ["TS", "RN", "Deg C", "%", "meters/second"],
            [None, None, "Avg", "Smp", "Max"],
        ],
        LOGGED,
    ),
    "logger without units": (
        [["TOA5", "site", "CR6", "1234", "OS.9"], LOGGED, ["TS", "RN"], [None, None, *["Smp"] * 3]],
        LOGGED,
    ),
}


@pytest.mark.parametrize("form", HEADERS)
def test_headers_of_several_rows(read, form):
    header, names = HEADERS[form]
    assert_holds(read([*header, *WIDE]), names, WIDE)


def test_merged_headers(table):
    content = as_workbook([GROUPS, MEMBERS, *WIDE], ["A1:A2", "B1:C1", "D1:E1"])
    assert_holds(read_table(table(content)), GROUPED, WIDE)
    content = as_workbook([GROUPS, [None, 1, 2, 1, 2], *WIDE], ["A1:A2", "B1:C1", "D1:E1"])
    assert_holds(read_table(table(content)), HEADERS["replicates"][1], WIDE)
    content = as_workbook([GROUPS, *WIDE], ["B1:C1", "D1:E1"])
    assert_holds(read_table(table(content)), ["Time", "A", "A_2", "B", "B_2"], WIDE)


@pytest.mark.parametrize(
    "title", [["Run 12", "second try"], ["Operator", "Smith"], ["Date:", "May"]]
)
@pytest.mark.parametrize("names", [["x", "y"], ["t (s)", "v (m/s)"], ["T °C", "%"], ["t", "V"]])
def test_a_title_of_two_cells_is_not_the_header(read, title, names):
    rows = [row[1:] for row in ROWS]
    assert_holds(read([title, names, *rows]), names, rows)


@pytest.mark.parametrize("units", [["s", "V"], ["ms", "mV"], ["(s)", "(V)"], ["min", "%"]])
def test_units_of_two_columns_are_not_the_header(read, units):
    rows = [row[1:] for row in ROWS]
    assert_holds(read([["Time", "Signal"], units, *rows]), ["Time", "Signal"], rows)


@pytest.mark.parametrize("cell", ["1O3.25", "103..25", "103.25x"])
def test_a_row_with_a_bad_number_is_not_the_header(read, cell):
    for first in ([f"s{i}" for i in range(12)], FRAME.temp):
        rows = [[a, b] for a, b in zip(first, [cell, *FRAME.pressure[1:]], strict=True)]
        table = read([["x", "y"], *rows])
        assert table.names == ["x", "y"]
        assert f"{cell!r} in {table.row_noun} 2" in table.describe_non_numeric(1)
        with pytest.raises(InputError, match=r"1 may hold names, or data.*--header 1"):
            read(rows)


@pytest.mark.parametrize(
    "names", [["t", "400", "410"], ["0", "1", "y"], ["1st", "25C", "400nm"], ["t", "0.1", "0.2"]]
)
def test_names_may_have_digits(read, names):
    rows = [[a, b / 7, c / 7] for a, b, c in ROWS]
    assert_holds(read([names, *rows]), names, rows)


@pytest.mark.parametrize("header", ["flow temp pressure\n", ""])
@pytest.mark.parametrize("touching", [[0], [4], [11], range(2, 12), range(12)])
@pytest.mark.parametrize("form", ["8.3f", "11.4E"])
def test_negative_numbers_may_touch(table, header, touching, form):
    rows = [[a, -100 - b if i in touching else b, c] for i, (a, b, c) in enumerate(ROWS)]
    lines = "".join("".join(f"{cell:{form}}" for cell in row) + "\n" for row in rows)
    assert_holds(read_table(table(header + lines)), header.split() or ["x0", "x1", "x2"], rows)


def test_a_title_with_a_word_for_each_column_is_not_the_header(table):
    rows = "".join(f"{b} {c}\n" for _, b, c in ROWS)
    assert read_table(table("Our results\nt (s) v (m/s)\n" + rows)).names == ["t (s)", "v (m/s)"]


def test_wide_numbers_and_labels_may_touch(table):
    rows = [[-30.0 * a, 170.0 * a, c] for a, _, c in ROWS]
    lines = "".join("  CA{:8.3f}{:8.3f}{:8.2f}\n".format(*row) for row in rows)
    read = read_table(table("atom x y z\n" + lines))
    assert read.labels(0).tolist() == ["CA"] * 12
    assert read.numbers[:, 1:].tolist() == rows


@pytest.mark.parametrize("cell", ["1.5-2.5", "10-20", "2024-01-15"])
def test_ranges_and_dates_stay_whole(table, cell):
    read = read_table(table("span x y\n" + "".join(f"{cell} {b} {c}\n" for _, b, c in ROWS)))
    assert read.labels(0).tolist() == [cell] * 12


@pytest.mark.parametrize("header", ["flow temp pressure\n", ""])
@pytest.mark.parametrize("line", ["5.0001275.000 181.25", "5 27.5 oops 181.25", "sensor reset"])
def test_rows_above_a_bad_line_are_no_title(table, header, line):
    lines = [" ".join(map(str, row)) for row in ROWS * 2]
    lines.insert(4, line)
    try:
        read = read_table(table(header + "\n".join(lines)))
        said = read.notes[-1]
        assert np.isfinite(read.numbers).all(axis=1).sum() == 24
    except InputError as error:
        said = str(error)
    assert f"line {5 + bool(header)}" in said


@pytest.mark.parametrize(
    "rows",
    [
        [[x, x * x] for x in range(1, 12)],
        [[a, b, a * a * b] for a in (1, 2, 3) for b in (3, 6, 9)],
        [[1, 3], [2, 6], [3, 10], [4, 11], [5, 16], [6, 20], [7, 21]],
        [[10, 21], [20, 39], [30, 62], [40, 78], [50, 101], [60, 119]],
    ],
    ids=["off a curve", "off a power law", "more digits", "between steps"],
)
def test_means_that_data_would_not_give_are_skipped(read, rows):
    names = NAMES[: len(rows[0])]
    assert_holds(read([names, *rows, np.mean(rows, axis=0).round(1).tolist()]), names, rows)


def test_means_that_may_be_data_off_the_trend_are_refused(read):
    levels = [71.9, 51.3, 36.9, 25.8, 19.9, 13.4, 10, 6.6, 5.1]
    rows = [[5 * i, level] for i, level in enumerate(levels, 1)]
    with pytest.raises(InputError, match=r"\w+ 11 equals the means .* move it to the top"):
        read([NAMES[:2], *rows, [25, 26.8]])
    assert len(read([NAMES[:2], [25, 26.8], *rows]).lines) == 10


def test_a_lone_sum_is_skipped(read):
    assert_holds(read([NAMES, *ROWS, [None, None, FRAME["pressure"].sum()]]))


@pytest.mark.parametrize(
    "rows",
    [
        "trace,700 300,800 800,100 700,100 500,400 800,100 100,300 400,100 900,200",
        "2,7 3,0 7,3  6,5 8,4 8,6  1,1 3,2",
        "2,0 3,1 2,3  2,1 3,3 1,3  0,1 0,1 3,3  1,0",
        "1,1 1,1 2,2 4,4 8,8 16,16 32,32",
    ],
)
def test_whole_numbers_that_match_a_statistic_by_chance_stay(table, rows):
    assert len(read_table(table("a,b\n" + rows.replace(" ", "\n"))).lines) == len(rows.split())


def test_a_title_does_not_name_an_index(read):
    assert read([["Results"], [None, *NAMES[1:]], *ROWS]).index_width == 1


def test_an_operator_is_no_header(read):
    rows = [row[1:] for row in ROWS]
    assert read([["Operator", "Smith"], ["V", "A"], *rows]).names == ["V", "A"]
    assert read([["Voltage", "Current"], ["V", "A"], *rows]).names == ["Voltage", "Current"]


def test_a_minus_may_follow_its_number(table):
    read = read_table(table("a;b\n5-;1.234,50-\n7;2,25\n12-;0,5-\n"))
    assert_holds(read, ["a", "b"], [[-5, -1234.5], [7, 2.25], [-12, -0.5]])
