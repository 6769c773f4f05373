"""The flags that say how to read a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from warpbreed.cli.flag_groups import function_flags
from warpbreed.errors import InputError

if TYPE_CHECKING:
    from warpbreed.formats.tables.table import ReadingOptions

TableFile = Annotated[
    Path,
    Argument(
        help="CSV or other text, perhaps compressed; Excel, Parquet, Feather; - for standard input."
    ),
]
Features = Annotated[
    list[str] | None,
    Option(metavar="LIST", help="Use only these columns: names or numbers, separated by commas."),
]
Ignore = Annotated[list[str] | None, Option(metavar="LIST", help="Leave these columns out.")]
Missing = Annotated[
    list[str] | None,
    Option(metavar="MARK", help="Another mark for a missing value, such as -200. May be repeated."),
]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: point or comma.")]
Delimiter = Annotated[
    str | None, Option(metavar="MARK", help="What separates cells: a character, tab or space.")
]
Header = Annotated[
    int | None, Option(metavar="LINE", min=0, help="The line of the column names, or 0 for none.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Such as cp1251 or shift_jis.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")]
DateOrder = Annotated[
    str | None, Option(metavar="ORDER", help="How to read 01/02/03: dmy, mdy or ymd.")
]

_CHARACTERS = {"point": ".", "dot": ".", "comma": ",", "semicolon": ";", "space": " ", "tab": "\t"}
_CHARACTERS |= {"\\t": "\t", "whitespace": " "}


def _reading(
    missing: Missing = None,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    header: Header = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    date_order: DateOrder = None,
) -> "ReadingOptions":
    from warpbreed.formats.tables.notation import split_markers
    from warpbreed.formats.tables.table import ReadingOptions
    from warpbreed.formats.tables.times.dates import ORDERS

    decimal = decimal and _CHARACTERS.get(decimal.lower(), decimal)
    delimiter = delimiter and _CHARACTERS.get(delimiter.lower(), delimiter)
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be point or comma, but it is {decimal!r}.")
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(
            f"--delimiter must be one character, tab or space, but it is {delimiter!r}."
        )
    if date_order is not None and (date_order := date_order.lower()) not in ORDERS:
        raise InputError(f"--date-order must be dmy, mdy or ymd, but it is {date_order!r}.")
    markers = split_markers(missing or [])
    return ReadingOptions(markers, decimal, delimiter, header, encoding, sheet, date_order)


Reading = Annotated["ReadingOptions", function_flags(_reading)]
