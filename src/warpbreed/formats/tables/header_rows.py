"""Makes column names from a header of several rows: titles, groups, names and units."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from warpbreed.formats.tables.notation import DATE, NUMBER, TEXT, cell_kind
from warpbreed.formats.tables.rows import HORIZONTAL_RULE, BodyShape, filled_width

_SAMPLE_CELLS = 1000
_SYMBOL = (
    r"(?:[kMGmcdnµμuhp]?(?:m|g|s|A|K|N|J|W|V|Hz|Pa|[lL]|mol|bar|eV|Wh|Ω|M|S)|[%‰$€£h]|[°º] ?[CFK]?"
    r"|TS|RN"  # loggers' units for a timestamp and a record's number
    r"|(?i:units?|unitless|arb\.?|deg(?:rees?)?[ _]?[CFK]?|rad|sec(?:ond)?s?|min(?:utes?)?|hr"
    r"|hours?|days?|years?|yr|pp[mbt]|usd|eur|rpm|psi|atm|ft|in|lbs?|mph|db|ohms?|au|a\.u\."
    r"|counts?|volts?|amps?|watts?|percent|angstroms?|ntu|psu|celsius|kelvin"
    r"|(?:kilo|milli)?(?:meter|metre|gram)s?|none))"
    r"(?:\^?-?\d|⁻?[¹²³])?"
)
_UNIT = re.compile(
    rf"[(\[].*[)\]]|-+|(?:1/)?{_SYMBOL}(?:[/·* ]{_SYMBOL}){{0,4}}|\w{{1,4}}(?:/{_SYMBOL})+"
)
_UNIT_OR_NAME = re.compile(r"[^\W\d]|(?i:(?:year|day|hour|count|unit)s?|min|in)")
_CAPTION = re.compile(
    r".*[:=].*|(?:\S+\s+){4}.*"
    r"|(?i:operator|user|author|analyst|instrument|device|project|title|file ?name)"
)
_NUMBERED = re.compile(r"\s\d+(?!\S)")


def score(cells: list[str], shape: BodyShape) -> tuple[float, ...]:
    """Score how much a row looks like column names. Compare the tuples; the larger is better."""
    filled = _filled(cells)
    # Only what stands over the data counts.
    columns = [*shape.used, *range(shape.sampled_width, min(shape.width, _SAMPLE_CELLS))]
    distinct = len({cells[i].strip() for i in columns if i < len(cells)} - {""})
    named = len(columns) - (0 in columns and not cells[0].strip())  # an index has no name
    sure_units = sum(not _UNIT_OR_NAME.fullmatch(cell) for cell in filter(_UNIT.fullmatch, filled))
    has_units = is_units(cells)
    # Titles and a logger's own details have values, such as "Run 12" or a serial number.
    is_caption = 0 < sum(bool(_NUMBERED.search(cell)) for cell in filled) < len(filled) or any(
        cell_kind(cell) in (NUMBER, DATE) or _CAPTION.fullmatch(cell) for cell in filled
    )
    return (
        3 * distinct > 2 * named,
        distinct - (has_units and sure_units > 0),
        not (has_units and sure_units),
        -sure_units * (len(filled) > 2),
        filled_width(cells) <= shape.width,
        not is_caption,
        not has_units,
        not all(cell[0].isdigit() for cell in filled),  # as formats such as 10n are
    )


def is_units(cells: list[str]) -> bool:
    filled = _filled(cells)
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in filled) > len(filled)


def _filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells[:_SAMPLE_CELLS] if cell.strip()]


def _padded(cells: list[str], width: int) -> list[str]:
    return [cell.strip() for cell in cells[:width]] + [""] * (width - len(cells))


def join_names(
    rows: Sequence[list[str]], best: int, lowest: int, shape: BodyShape
) -> tuple[list[str], list[int]]:
    """Complete blank or repeated names from other rows. Return the names and the rows used.

    `best` is the row that is most like names, and `lowest` the last that could be names.
    """
    width = max(shape.width, filled_width(rows[best]))
    cells = [_padded(row, width) for row in rows]
    ambiguous = _ambiguous_columns(cells[best], shape)
    if len(rows) == 1 or not ambiguous:
        return rows[best], [best]
    if ambiguous != [0]:  # `best` may name groups of columns
        below = range(lowest, best, -1)
        best = next((i for i in below if _is_names(cells[i], cells[best], shape)), best)
    names, used = cells[best], [best]
    for i in [*range(best - 1, -1, -1), *range(best + 1, len(rows))]:
        if len(rows[i]) < shape.width - 1 or filled_width(rows[i]) > width:
            continue
        upper, lower = (cells[i], names) if i < best else (names, cells[i])
        longer, unnamed = names.copy(), set(_ambiguous_columns(names, shape))
        for group in _groups(upper, lower, unnamed):
            for column in group if unnamed.intersection(group) else ():
                parts = upper[group[0]], lower[column]
                longer[column] = " ".join(dict.fromkeys(filter(_is_word, parts)))
        is_short = len(rows[i]) < shape.width or filled_width(rows[i]) == 1
        is_title = ambiguous == [0] and (is_short or _has_row_numbers(shape))
        if len({*longer, ""}) > len({*names, ""}) and not (is_title and i < best):
            names, used = longer, [*used, i]
    return names, sorted(used)


def numbered_names(upper: list[str], lower: list[str], shape: BodyShape) -> list[str] | None:
    """The names if groups have numbers below them, such as those of replicates or doses."""
    if len(shape.used) < 3 or min(len(upper), len(lower)) <= shape.used[-1]:
        return None
    width, (first, *others) = filled_width(lower), shape.used
    upper, lower = _padded(upper, width), _padded(lower, width)
    if (
        width <= shape.used[-1]
        or lower[first] not in ("", upper[first])
        or {cell_kind(upper[i]) for i in shape.used[:2]} != {TEXT}
        or {cell_kind(lower[i]) for i in others} != {NUMBER}
        or not _ambiguous_columns(upper, shape)
        or any(not cells[first].strip() for cells in shape.typical[1:])
    ):
        return None
    return [
        " ".join(dict.fromkeys(filter(None, (upper[group[0]], lower[i]))))
        for group in _groups(upper, lower, set(range(width)))
        for i in group
    ]


def _groups(upper: list[str], lower: list[str], unnamed: set[int]) -> list[range]:
    """Return the ranges of columns under each group name, which heads the first or each of them.

    Nothing shows where the last group ends. Past the others' width, it takes only `unnamed`
    columns.
    """
    starts = [
        i
        for i, name in enumerate(upper)
        if i == 0 or (name and name != upper[i - 1]) or not lower[i] or not lower[i - 1]
    ]
    groups = [range(*ends) for ends in pairwise([*starts, len(upper)])]
    end = max(starts[-1] + max(map(len, groups[:-1]), default=1), max(unnamed, default=0) + 1)
    return [*groups[:-1], groups[-1][: end - starts[-1]]]


def _is_word(part: str) -> bool:
    return part not in ("", "-") and not HORIZONTAL_RULE.fullmatch(part)


def _ambiguous_columns(names: list[str], shape: BodyShape) -> list[int]:
    """Return the columns whose names are repeated, or blank above data."""
    counts = Counter(names)
    return [
        i
        for i, name in enumerate(names)
        if (counts[name] > 1 if name else i in shape.used or i >= shape.sampled_width)
    ]


def _is_names(cells: list[str], above: list[str], shape: BodyShape) -> bool:
    """Whether a row has a name, and not a unit, for each column of a group."""
    filled = _filled(cells)
    units = sum(bool(_UNIT.fullmatch(cell)) and len(cell) > 1 for cell in filled)
    unnamed = [i for i in _ambiguous_columns(above, shape) if i]
    return 2 * units < len(filled) and len(set(filled)) > 1 and all(cells[i] for i in unnamed)


def _has_row_numbers(shape: BodyShape) -> bool:
    return all(cells[0].strip() == str(i) for i, cells in enumerate(shape.typical[:3]))
