"""Makes column names from a header of several rows: titles, groups, names and units."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from warpbreed.formats.body_shape import BodyShape
from warpbreed.formats.rows import DATE, NUMBER, RULE, filled_width, kind

_JUDGED_CELLS = 1000
_SYMBOL = (
    r"(?:[kMGmcdnµμuhp]?(?:m|g|s|A|K|N|J|W|V|Hz|Pa|[lL]|mol|bar|eV|Wh|Ω|M|S)|[%‰$€£h]|[°º] ?[CFK]?"
    r"|TS|RN"  # loggers' units for a timestamp and a record's number
    r"|(?i:units?|unitless|arb\.?|deg(?:rees?)?[ _]?[CFK]?|rad|sec(?:ond)?s?|min(?:utes?)?|hr"
    r"|hours?|days?|years?|yr|pp[mbt]|usd|eur|rpm|psi|atm|ft|in|lbs?|mph|db|ohms?|au|a\.u\."
    r"|counts?|volts?|amps?|watts?|percent|celsius|kelvin"
    r"|(?:kilo|milli)?(?:meter|metre|gram)s?|none))"
    r"(?:\^?-?\d|⁻?[¹²³])?"
)
_UNIT = re.compile(
    rf"[(\[].*[)\]]|-+|(?:1/)?{_SYMBOL}(?:[/·* ]{_SYMBOL}){{0,4}}|\w{{1,4}}/{_SYMBOL}"
)
_CAPTION = re.compile(r".*[:=].*|.*\s\d+(?:\s.*)?|(?:\S+\s+){4}.*")


def merit(cells: list[str], shape: BodyShape) -> tuple[float, ...]:
    """The larger, the more a row is like names. Of two that are alike, the lower is the header."""
    filled = _filled(cells)
    # Only what stands over the data counts.
    columns = [*shape.used, *range(shape.judged_width, min(shape.width, _JUDGED_CELLS))]
    distinct = len({cells[at].strip() for at in columns if at < len(cells)} - {""})
    named = len(columns) - (0 in columns and not cells[0].strip())  # an index has no name
    units = [cell for cell in filled if _UNIT.fullmatch(cell)]
    # Single letters are as often names.
    sure_units = sum(len(cell) > 1 or not cell.isalpha() for cell in units)
    is_units = 2 * len(units) > len(filled)
    # Titles and a logger's own details have values, such as "Run 12" or a serial number.
    is_caption = any(kind(cell) in (NUMBER, DATE) or _CAPTION.fullmatch(cell) for cell in filled)
    return (
        3 * distinct > 2 * named,
        distinct - (is_units and sure_units > 0),
        not (is_units and sure_units),
        -(len(filled) > 2 and sure_units > 1),
        filled_width(cells) <= shape.width,
        not is_caption,
        not is_units,
    )


def _filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells[:_JUDGED_CELLS] if cell.strip()]


def joined_names(
    rows: Sequence[list[str]], best: int, lowest: int, shape: BodyShape
) -> tuple[list[str], list[int]]:
    """Names that are blank or alike are completed from other rows. It also gives the rows used.

    `best` is the row that is most like names, and `lowest` the last that could be names.
    """
    width = max(shape.width, filled_width(rows[best]))
    cells = [[cell.strip() for cell in (row + [""] * width)[:width]] for row in rows]
    unclear = _unclear(cells[best], shape)
    if len(rows) == 1 or not unclear:
        return rows[best], [best]
    if unclear != [0]:  # `best` may name groups of columns
        below = range(lowest, best, -1)
        best = next((at for at in below if _is_names(cells[at], cells[best], shape)), best)
    names, used = cells[best], [best]
    for at in [*range(best - 1, -1, -1), *range(best + 1, len(rows))]:
        if len(rows[at]) < shape.width - 1 or filled_width(rows[at]) > width:
            continue
        other, longer = cells[at], names.copy()
        # A group's name stands over its first column alone.
        upper = list(accumulate(other if at < best else names, lambda left, own: own or left))
        for column in _unclear(names, shape):
            parts = [upper[column], names[column]] if at < best else [upper[column], other[column]]
            if names[column] or other[column]:
                longer[column] = " ".join(dict.fromkeys(filter(_is_word, parts)))
        is_title = unclear == [0] and (len(rows[at]) < shape.width or _counts_rows(shape))
        if len({*longer, ""}) > len({*names, ""}) and not (is_title and at < best):
            names, used = longer, [*used, at]
    return names, sorted(used)


def _is_word(part: str) -> bool:
    return bool(part) and not RULE.fullmatch(part)


def _unclear(names: list[str], shape: BodyShape) -> list[int]:
    """The columns with data whose names are blank, or those of others too."""
    counts = Counter(names)
    return [
        at
        for at, name in enumerate(names)
        if (counts[name] > 1 if name else at in shape.used or at >= shape.judged_width)
    ]


def _is_names(cells: list[str], above: list[str], shape: BodyShape) -> bool:
    """Whether it has a name, and not a unit, for each column of a group."""
    filled = _filled(cells)
    units = sum(bool(_UNIT.fullmatch(cell)) and len(cell) > 1 for cell in filled)
    gaps = [at for at in _unclear(above, shape) if at]
    return 2 * units < len(filled) and len(set(filled)) > 1 and all(cells[at] for at in gaps)


def _counts_rows(shape: BodyShape) -> bool:
    return all(cells[0].strip() == str(at) for at, cells in enumerate(shape.typical[:3]))
