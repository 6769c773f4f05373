"""TSPLIB's problems and tours (Reinelt, 1995), and `read_cities`, which also takes a table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.local_search import distances
from warpbreed.algorithms.local_search.distances import MAX_CITIES, from_matrix, from_points
from warpbreed.errors import InputError
from warpbreed.formats.cities import Cities, cities_from_table
from warpbreed.formats.number_file import NumberText, decode_number_text
from warpbreed.formats.source import open_source, read_chunks, source_name
from warpbreed.formats.tables.read import parse_table
from warpbreed.formats.tables.table import ReadingOptions
from warpbreed.text import counted, quoted

_METRICS = {
    "EUC_2D": distances.rounded,
    "EUC_3D": distances.rounded,
    "CEIL_2D": distances.rounded_up,
    "ATT": distances.pseudo_euclidean,
    "GEO": distances.geographical,
}
# Whether the rows are those of the upper triangle, and whether they hold the diagonal.
_TRIANGLES = {
    f"{half}{diagonal}_{by}": ((half == "UPPER") == (by == "ROW"), bool(diagonal))
    for half in ("UPPER", "LOWER")
    for diagonal in ("", "_DIAG")
    for by in ("ROW", "COL")
}
_HARMLESS_SECTIONS = {"NODE_COORD", "EDGE_WEIGHT", "DISPLAY_DATA", "TOUR"}
_TSPLIB_PI = 3.141592
_KEYWORD = re.compile(
    r"^[^\S\n]*(?:(\w+_SECTION|EOF)\b[^\S\n]*:?"
    r"|([A-Z_]+(?=[^\S\n]*:)|NAME\b|TYPE\b|COMMENT\b|DIMENSION\b|[A-Z_]+_(?:TYPE|FORMAT)\b)"
    r"[^\S\n]*:?(.*))",
    re.MULTILINE | re.IGNORECASE,
)
_MAGIC = re.compile(
    rb"(?:^|[\r\n])[ \t]*(?:DIMENSION[ \t]*[:\d]|(?:NODE_COORD|EDGE_WEIGHT|TOUR)_SECTION)",
    re.IGNORECASE,
)
_START_BYTES = 1 << 16


def is_tsplib(content: bytes) -> bool:
    """Whether a file starts as TSPLIB, in any encoding: UTF-16 only adds zeros between letters."""
    return bool(_MAGIC.search(content[:_START_BYTES].replace(b"\0", b"")))


class _TsplibFile:
    """A TSPLIB file, split at its keywords."""

    def __init__(self, content: NumberText) -> None:
        self.source, text, _ = content
        self.parts: dict[str, NumberText] = {}
        matches, line, seen = list(_KEYWORD.finditer(text)), 1, 0
        for match, following in zip(matches, [*matches[1:], None], strict=False):
            line, seen = line + text.count("\n", seen, match.start()), match.start()
            keyword = (match[1] or match[2]).upper()
            if keyword == "EOF":
                break
            if keyword in self.parts and keyword != "COMMENT":
                raise InputError(f"{self.source} has a second {keyword} in line {line}. Keep one.")
            body = text[match.end() : following and following.start()] if match[1] else match[3]
            self.parts[keyword] = NumberText(self.source, body, line)

    def part(self, keyword: str) -> NumberText:
        if keyword not in self.parts:
            raise InputError(f"{self.source} has no {keyword}. Add it, or copy the file again.")
        return self.parts[keyword]

    def choice(self, keyword: str, options: Sequence[str], default: str | None = None) -> str:
        if default and keyword not in self.parts:
            return default
        line, token = self.part(keyword).token(0)
        if token.upper() not in options:
            raise InputError(
                f"{self.source} has the {keyword} {quoted(token)} in line {line}, which is not "
                f"supported. It must be one of {', '.join(options)}."
            )
        return token.upper()

    @property
    def size(self) -> int:
        line, token = self.part("DIMENSION").token(0)
        if not (token.isdecimal() and len(token) < 10 and 1 <= int(token) <= MAX_CITIES):
            raise InputError(
                f"{self.source} has the DIMENSION {quoted(token)} in line {line}. It must be from "
                f"1 to {MAX_CITIES:,}."
            )
        return int(token)

    def _count_error(self, section: str, found: int, needed: int, fact: str) -> InputError:
        how, (line, _) = "ends" if found < needed else "goes on", self.part(section).token(needed)
        return InputError(
            f"The {section} of {self.source} {how} in line {line}: it has {fact}. Check the "
            "DIMENSION, and that the file is whole."
        )

    def weights(self, needed: int, layout: str) -> NDArray[np.float64]:
        if len(numbers := self.part("EDGE_WEIGHT_SECTION").numbers()) != needed:
            kind = f"{layout} of DIMENSION {self.size}"
            fact = f"{len(numbers):,} numbers, but the {kind} has {needed:,}"
            raise self._count_error("EDGE_WEIGHT_SECTION", len(numbers), needed, fact)
        return numbers

    def coordinates(self, section: str, axes: int) -> NDArray[np.float64]:
        content, size = self.part(section), self.size
        for line, text in enumerate(content.text.split("\n"), content.first_line):
            if len(text.split()) not in (0, 1 + axes):
                raise InputError(
                    f"Line {line} of {self.source} must have a city's number and {axes} "
                    f"coordinates, but it is {quoted(text.strip())}."
                )
        if len(rows := content.numbers().reshape(-1, 1 + axes)) != size:
            fact = f"{counted(len(rows), 'line')} of coordinates, but the DIMENSION is {size}"
            raise self._count_error(section, rows.size, size * (1 + axes), fact)
        return rows[np.argsort(self.permutation(section, rows[:, 0], 1 + axes)), 1:]

    def permutation(
        self, section: str, numbers: NDArray[np.float64], spacing: int
    ) -> NDArray[np.int64]:
        """Check that city numbers are a permutation, from 1 or from 0, and return them from 0."""
        cities, size = numbers - (0 not in numbers), len(numbers)
        is_right = np.zeros(size, bool)
        is_right[np.unique(cities, return_index=True)[1]] = True
        if not (is_right := is_right & np.isin(cities, np.arange(size))).all():
            line, token = self.part(section).token(spacing * int(is_right.argmin()))
            raise InputError(
                f"{self.source} has the city {token} in line {line}. Each number from 1 to {size} "
                "must appear once."
            )
        return cities.astype(np.int64)

    def matrix(self) -> NDArray[np.float64]:
        size, layout = self.size, self.choice("EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES])
        if layout == "FULL_MATRIX":
            return self.weights(size * size, layout).reshape(size, size)
        is_upper, has_diagonal = _TRIANGLES[layout]
        needed = size * (size - 1) // 2 + size * has_diagonal
        numbers = self.weights(needed, layout)
        lower, matrix = np.tri(size, k=has_diagonal - 1, dtype=bool), np.zeros((size, size))
        matrix[lower.T if is_upper else lower] = numbers
        return matrix + matrix.T


def read_problem(content: NumberText, name: str) -> Cities:
    file = _TsplibFile(content)
    file.choice("TYPE", ["TSP", "ATSP"], "TSP")
    for keyword, part in file.parts.items():
        if keyword.endswith("_SECTION") and keyword[:-8] not in _HARMLESS_SECTIONS:
            raise InputError(
                f"{file.source} has a {keyword} in line {part.first_line}, which is not supported. "
                "Remove it to solve the plain problem."
            )
    name = file.parts["NAME"].text.strip() or name if "NAME" in file.parts else name
    kind = file.choice("EDGE_WEIGHT_TYPE", [*_METRICS, "EXPLICIT"])
    if kind == "EXPLICIT":
        drawn = [key for key in ("DISPLAY_DATA_SECTION", "NODE_COORD_SECTION") if key in file.parts]
        matrix = from_matrix(file.matrix())
        return Cities(name, matrix, file.coordinates(drawn[0], 2) if drawn else None)
    coordinates = file.coordinates("NODE_COORD_SECTION", 3 if kind == "EUC_3D" else 2)
    if kind != "GEO":
        return Cities(name, from_points(coordinates, _METRICS[kind]), coordinates[:, :2])
    whole = np.trunc(coordinates)
    degrees = whole + 5 * (coordinates - whole) / 3  # the decimals are minutes
    points = distances.sphere_points(*(_TSPLIB_PI * degrees / 180).T)
    return Cities(name, from_points(points, _METRICS[kind]), degrees[:, ::-1], is_map=True)


def read_tour(content: NumberText) -> NDArray[np.int64]:
    """Return the first tour of a file, counting from 0."""
    file = _TsplibFile(content)
    numbers = file.part("TOUR_SECTION").numbers()
    return file.permutation("TOUR_SECTION", numbers[: np.append(numbers, -1).tolist().index(-1)], 1)


def tour_text(name: str, tour: NDArray[np.int64], length: float) -> str:
    head = f"NAME : {' '.join(name.split())}.tour", f"COMMENT : Length {length}", "TYPE : TOUR"
    lines = *head, f"DIMENSION : {len(tour)}", "TOUR_SECTION", *(tour + 1).tolist(), -1, "EOF"
    return "".join(f"{line}\n" for line in lines)


def read_cities(
    path: Path, options: ReadingOptions | None = None, columns: list[str] | None = None
) -> Cities:
    """Read cities from a TSPLIB file or a table. The content says which, not the name."""
    source, options = source_name(path), options or ReadingOptions()
    name = "cities" if str(path) == "-" else path.name.partition(".")[0]
    with open_source(path) as file:
        if is_tsplib(next(read_chunks(source, file), b"")):
            options.require_none_for_tables("a TSPLIB file", columns=columns)
            file.seek(0)
            return read_problem(decode_number_text(source, file, options.encoding), name)
        file.seek(0)
        return cities_from_table(parse_table(source, file, options), name, columns)
