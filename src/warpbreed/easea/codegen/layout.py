"""Scans a program's global code for what it defines, and for where the classes can go."""

import bisect
import os
import re
from collections.abc import Iterator
from pathlib import Path

from warpbreed.easea.parsing.ez_file import GLOBAL_CODE, EzFile
from warpbreed.easea.parsing.sections import MAX_BYTES, NAME, SourceText

_DIRECTIVE = r"^[ \t]*+#(?:[^\n\\]|\\[\s\S])*+"
_PIECE = re.compile(rf"(?P<directive>{_DIRECTIVE})|\w++|\S", re.M)
_DEFINITION = re.compile(rf"^[ \t]*+#[ \t]*+define[ \t]++({NAME})((?:[^\n\\]|\\[\s\S])*+)", re.M)
_INCLUDE = re.compile(r'^[ \t]*+#[ \t]*+include[ \t]*+"([^"\n]+)"', re.M)
_NOT_DECLARED = {
    *("bool", "char", "short", "int", "long", "unsigned", "float", "double", "size_t"),
    *("std", "string", "vector"),
}
_DEPTHS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class GlobalScope:
    """The names and macros that a program's global sections define, before preprocessing."""

    def __init__(self, program: EzFile) -> None:
        self._program = program
        code = "\n".join(program.section(name).blanked() for name in GLOBAL_CODE)
        self.macros = dict(_DEFINITION.findall(code))
        self.names = {piece[0] for piece, depth in _pieces(code) if not depth} | set(self.macros)

    def names_used(self, code: str) -> set[str]:
        """The names in the code, and in the macros that it uses."""
        names = set(pending := re.findall(NAME, code))
        while pending:
            new = set(re.findall(NAME, self.macros.get(pending.pop(), ""))) - names
            names |= new
            pending += new
        return names

    def class_offset(self, *other_names: str) -> int:
        """Where the classes go: after what they use, and before code that needs them defined."""
        code, classes = self._program.section("declarations").blanked(), self._program.classes
        plain = re.sub(_DIRECTIVE, lambda found: " " * len(found[0]), code, flags=re.M)
        class_names = {*other_names, *(each.name for each in classes)}
        fields = [field for each in classes for field in each.fields]
        members = "|".join([*(field.name for field in fields), "fitness|getFitness|evaluate|clone"])
        any_class = rf"\b(?:{'|'.join(class_names)})\b"
        needs_definition = re.compile(
            rf"{any_class}(?!\s*[*&])|(?:->|\.)\s*(?:{members})\b|\bdelete\b"
        )

        def first_need(text: str) -> int | None:
            first = re.search(any_class, text)
            found = first and needs_definition.search(text, first.start())
            return found.start() if found else None

        needs = [pos for pos, header in self._local_headers() if first_need(header) is not None]
        if (own_need := first_need(plain)) is not None:
            needs.append(own_need)
        if not needs:
            return len(code)
        used = self.names_used(" ".join(f"{field.type} {field.sizes}" for field in fields))
        used &= self.names - class_names - self.macros.keys() - _NOT_DECLARED
        ready = 0
        for name in re.finditer(NAME, plain):
            if name[0] in used:
                used.remove(name[0])
                ready = name.end()
        ends = [0, *_statement_ends(code), len(code)]
        before_need = ends[bisect.bisect_right(ends, min(needs)) - 1]
        return max(before_need, ends[bisect.bisect_left(ends, ready)])

    def _local_headers(self) -> Iterator[tuple[int, str]]:
        """Yield the offset and the code of each local header that the declarations include."""
        for found in _INCLUDE.finditer(self._program.section("declarations").blanked(True)):
            path = os.path.join(self._program.folder, os.fsdecode(found[1].encode("latin-1")))
            if os.path.isfile(path) and os.path.getsize(path) <= MAX_BYTES:
                yield found.start(), SourceText.read(Path(path)).blanked()

    def late_macros(self, offset: int) -> dict[str, str]:
        """The macros without arguments that are not yet defined at `offset`."""
        header, declarations = (self._program.section(name).blanked() for name in GLOBAL_CODE[:2])
        early = dict(_DEFINITION.findall(f"{header}\n{declarations[:offset]}"))
        return {
            name: " ".join(value.replace("\\\n", " ").split())
            for name, value in self.macros.items()
            if name not in early and value[:1].isspace()
        }


def _pieces(code: str) -> Iterator[tuple[re.Match[str], int]]:
    """Yield each token or directive, with the number of brackets that are open after it."""
    depth = 0
    for piece in _PIECE.finditer(code):
        depth += _DEPTHS.get(piece[0], 0)
        yield piece, depth


def _statement_ends(code: str) -> Iterator[int]:
    """Yield the ends of the statements outside all brackets and `#if` blocks."""
    conditions, last = 0, ";"
    for piece, depth in _pieces(code):
        if piece["directive"]:
            word = piece[0].lstrip(" \t#")
            conditions += word.startswith("if") - word.startswith("endif")
        else:
            last = piece[0]
        if not (depth or conditions) and (last == ";" or (last == "}" and piece["directive"])):
            yield piece.end()
