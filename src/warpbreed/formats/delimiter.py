"""Asks CleverCSV for the delimiter."""

import re

import clevercsv

from warpbreed.formats.notation import is_number

_JUDGED_LINES = 100
_JUDGED_CHARACTERS = 1 << 14
_PADDING = re.compile(r"^ +| +$| *([,;|\t]) *|( ) +")
_SWISS_THOUSANDS = re.compile(r"(?<=\d)'(?=\d)")  # they would pass for quotes


def find_delimiter(text: str) -> str:
    """It sees the last lines, since the first may be titles, and none of the padding."""
    lines = [line for line in text.rsplit("\n", 2 * _JUDGED_LINES) if line and line[0] != "#"]
    lines = lines[-_JUDGED_LINES:]
    length = _JUDGED_CHARACTERS // max(1, len(lines))
    sample = "".join(_PADDING.sub(r"\1\2", line[:length]) + "\n" for line in lines)
    sample = _SWISS_THOUSANDS.sub("", sample)
    # Commas and spaces also occur in numbers, so a mark that most lines have goes before them.
    marks = [mark for mark in "\t;|" if 2 * sum(mark in line for line in lines) > len(lines)]
    dialect = clevercsv.Detector().detect(sample, delimiters=marks or [",", " "])
    return (dialect and dialect.delimiter) or ","


def splits_numbers(text: str, delimiter: str) -> bool:
    """Whether the lines are single numbers, such as 2,5 or 25 %, below a single name."""
    lines = [line.strip() for line in text.split("\n", _JUDGED_LINES)[:_JUDGED_LINES]]
    lines = [line for line in lines if line]
    numbers = [line for line in lines if is_number(line)]
    if not numbers or not (top := lines.index(numbers[0])) or 2 * len(numbers) <= len(lines) - top:
        return False
    in_name, in_numbers = lines[top - 1].count(delimiter), max(n.count(delimiter) for n in numbers)
    return in_numbers > 0 and (in_name != in_numbers if delimiter == " " else not in_name)
