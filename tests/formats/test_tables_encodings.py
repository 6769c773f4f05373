"""Text in the encodings that people save it in."""

import pytest

from warpbreed.errors import InputError
from warpbreed.formats.tables.read import read_table
from warpbreed.formats.tables.table import ReadingOptions

ROWS = "\n1,2.5\n2,4.5\n3,7.5\n"
WESTERN = ["Größe,y", "T °C,durée", "año,coût €", "d (Å),µ", "BMI,vægt", "Maß²,“q”"]
OTHERS = {
    "cp1250": "délka,šířka",
    "cp1251": "вес,время",
    "gbk": "温度,压力",
    "mac_roman": "Größe,y",
}
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_names_come_out_as_they_were_written(table, encoding):
    is_western = encoding == "cp1252"
    for header in WESTERN if is_western else [*WESTERN, *OTHERS.values(), "x,y"]:
        read = read_table(table((header + ROWS).encode(encoding)))
        assert read.names == header.split(",")
        assert read.numbers[:, 1].tolist() == [2.5, 4.5, 7.5]
        assert any("--encoding" in note for note in read.notes) == is_western


@pytest.mark.parametrize("encoding", OTHERS)
def test_another_code_page_keeps_its_numbers_and_names_the_remedy(table, encoding):
    path = table((OTHERS[encoding] + ROWS).encode(encoding))
    read = read_table(path)
    assert read.numbers[:, 1].tolist() == [2.5, 4.5, 7.5]
    assert "--encoding" in read.notes[0]
    assert read_table(path, ReadingOptions(encoding=encoding)).names == OTHERS[encoding].split(",")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("ending", [b"\x1a", b"\0" * 200])
@pytest.mark.parametrize("name", ["x", "Größe"])
def test_padding_at_the_end_is_not_taken_for_binary_data(table, encoding, ending, name):
    assert read_table(table(f"{name},y{ROWS}".encode(encoding) + ending)).names == [name, "y"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(table, encoding):
    content = "site,y\n" + "North,1.25\n" * 30_000 + "Süd,2\n"
    assert read_table(table(content.encode(encoding))).labels(0)[-1] == "Süd"


def test_bytes_that_no_detected_encoding_has_are_refused(table):
    with pytest.raises(InputError, match="--encoding"):
        read_table(table(("温度、圧力,y" + ROWS).encode("shift_jis")))
