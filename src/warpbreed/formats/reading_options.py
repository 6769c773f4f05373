"""What a user may say about a file, where it cannot be told from the file itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from warpbreed.errors import InputError


@dataclass(frozen=True)
class ReadingOptions:
    missing: Sequence[str] = ()
    decimal: str | None = None  # "." or ","
    delimiter: str | None = None  # " " is any run of spaces and tabs
    header: int | None = None  # the line of the column names, or 0 if there is none
    encoding: str | None = None
    sheet: str | None = None
    keeps_text: bool = False  # to write the cells out again
    may_be_one_column: bool = False  # the job needs no more
    is_series: bool = False  # rows must stay in step, so an empty line in a lone column is a gap

    def require_none_for_tables(self, files: str, **others: object) -> None:
        """`files` are not tables, so these flags and the command's `others` would do nothing."""
        given = others | {"missing": self.missing or None}
        given |= {name: getattr(self, name) for name in ("decimal", "delimiter", "header", "sheet")}
        for name, value in given.items():
            if value is not None:
                raise InputError(f"--{name} is for a table. With {files}, leave it out.")
