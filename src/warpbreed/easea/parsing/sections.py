"""Splits a `.ez` file into sections, under any of their spellings, and tracks line numbers.

The file is read as Latin-1, so that its bytes reach the compiler unchanged.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from warpbreed.errors import InputError

MAX_BYTES = 16 << 20
COMMENT = r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
LITERAL = r""""(?:[^"\\\n]|\\[\s\S])*+"|'(?:[^'\\\n]|\\.){1,10}'"""
NAME = r"[A-Za-z_]\w*+"
_COMMENT_OR_LITERAL = re.compile(f"{COMMENT}|{LITERAL}")


Warn = Callable[[str], None]


class SourceText(NamedTuple):
    """A piece of a source file that knows its position, for error messages."""

    file: str
    line: int  # of its first character
    code: str

    @classmethod
    def read(cls, path: Path) -> "SourceText":
        try:
            with path.open(encoding="latin-1") as file:
                code = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read {path} ({error.strerror}). Check its name.") from None
        if len(code) > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MB. Move data to a file apart.")
        return cls(str(path), 1, code)

    def line_at(self, offset: int) -> int:
        return self.line + self.code.count("\n", 0, offset)

    def slice(self, start: int, end: int) -> "SourceText":
        return SourceText(self.file, self.line_at(start), self.code[start:end])

    def location(self, offset: int = 0) -> str:
        return format_location(self.file, self.line_at(offset))

    def error(self, message: str, offset: int = 0) -> InputError:
        return InputError(f"{self.location(offset)}: {message}")

    def blanked(self, keep_literals: bool = False) -> str:
        """The code with comments and literals replaced by spaces, so that offsets still hold."""

        def blank(found: re.Match[str]) -> str:
            is_kept = keep_literals and found[0][0] != "/"
            return found[0] if is_kept else re.sub(r"[^\n]", " ", found[0])

        return _COMMENT_OR_LITERAL.sub(blank, self.code)

    def mentions(self, name: str) -> bool:
        return re.search(rf"\b{name}\b", self.blanked()) is not None

    @property
    def is_empty(self) -> bool:
        return not re.search(r"[^\s{};]", self.blanked(keep_literals=True))


def format_location(file: str, line: int) -> str:
    return f"{file}, line {line}"


_USER, _GENOME = r"(?:[Uu]ser )?", r"(?:GenomeClass ?:: ?)?"
_AT, _FUNCTION = r"(?:[Aa]t )?(?:the )?", r"(?: functions?)?"
_GENERATION = rf"(?: of)?(?: each)? generations?{_FUNCTION}"
_ELSE = rf"(?: everything)?(?: else)?{_FUNCTION}"
_SPELLINGS = {
    "declarations": _USER + "[Dd]eclarations?",
    "functions": _USER + "[Ff]unctions?",
    "header": _USER + "[Hh]eaders?",
    "classes": _USER + "[Cc]lass(?:es)?",
    "initialiser": _GENOME + "[Ii]nitiali[sz]er",
    "crossover": _GENOME + "(?:[Cc]ross|[Xx])over",
    "mutator": _GENOME + "[Mm]utator",
    "evaluator": _GENOME + "[Ee]valuator",
    "evaluator header": _GENOME + "[Ee]valuator header",
    "evaluator for each fc": _GENOME + "[Ee]valuator for each fc",
    "evaluator accumulator": _GENOME + "[Ee]valuator accumulator",
    "display": _GENOME + "[Dd]isplay",
    "optimiser": _GENOME + "[Oo]ptimi[sz](?:er|ation)",
    "operators": "(?:[Bb]egin )?[Oo]perators?(?: description)?",
    "before": f"[Bb]efore{_ELSE}",
    "after": f"[Aa]fter{_ELSE}|[Ff]inally|{_AT}[Ee]nd",
    "beginning": f"{_AT}[Bb]eginning{_GENERATION}",
    "end": f"{_AT}[Ee]nd{_GENERATION}",
    "before reduce": f"[Aa]t each generation before reduc(?:e|tion){_FUNCTION}",
    "bound checking": "Bound checking",
    "instead evaluation": f"Instead evaluation{_FUNCTION}",
    "cuda": "(?i:(?:user )?cuda)",
    "cmake": "(?i:(?:user )?cmake)",
    "makefile": "User Makefile options",
    "serialization": _USER + "[Ss]eriali[sz](?:ation|er)",
    "parameters": "Default run parameters|[Pp]arameters?",
}
TITLES = {
    "classes": "User classes",
    "parameters": "Default run parameters",
    "operators": "begin operator description",
    "before": "Before everything else function",
    "after": "After everything else function",
    "beginning": "At the beginning of each generation function",
    "end": "At the end of each generation function",
    "before reduce": "At each generation before reduce function",
    "bound checking": "Bound checking",
    "instead evaluation": "Instead evaluation function",
    "cuda": "User CUDA",
}
_NOT_CPP = "cmake", "makefile"

_HEADING = r"\\(?P<title>(?:GenomeClass[ \t]*::)?[A-Za-z \t]{2,80}+):"
_OUTSIDE = re.compile(rf"{_HEADING}|//[^\n]*|/\*")
_INSIDE = re.compile(rf"{COMMENT}|{LITERAL}|{_HEADING}|(?P<end>\\end\b)")
_INSIDE_PLAIN = re.compile(rf"{_HEADING}|(?P<end>\\end\b)")


def section_title(name: str) -> str:
    """A section's heading as EASEA's manual spells it, for messages."""
    return "\\" + TITLES.get(name, f"GenomeClass::{name}")


def read_sections(source: SourceText, warn: Warn) -> dict[str, SourceText]:
    sections: dict[str, SourceText] = {}
    code, pos, last_closing = source.code, 0, source.code.rfind("*/")
    heading, counted_to = source, 0  # so that lines are counted only once
    while found := _OUTSIDE.search(code, pos):
        pos = found.end()
        if found[0] == "/*" and pos <= last_closing:
            pos = code.index("*/", pos) + 2
        if found["title"] is None:
            continue
        line = heading.line + code.count("\n", counted_to, pos)
        heading, counted_to = SourceText(source.file, line, ""), pos
        if (name := _section_name(found["title"])) is None:
            if not code[code.rfind("\n", max(0, pos - 200), pos) + 1 : found.start()].strip():
                warn(f"{heading.location()}: {found[0]} is not a section, so it is ignored.")
            continue
        end = _find_end(code, pos, name not in _NOT_CPP)
        if end is None or end["end"] is None:
            where = "" if end is None else f" before line {source.line_at(end.start())}"
            advice = "Add it" if end else "Add it, or close a /* comment that hides it"
            raise heading.error(
                f"the section {found[0][:-1].strip()} has no \\end{where}. {advice}."
            )
        section, pos = SourceText(source.file, line, code[pos : end.start()]), end.end()
        if sections.setdefault(name, section) is not section and not section.is_empty:
            first = sections[name].line
            warn(f"{section.location()}: this section repeats line {first}, which wins.")
    return sections


def _section_name(title: str) -> str | None:
    words = " ".join(title.split())
    return next((name for name, forms in _SPELLINGS.items() if re.fullmatch(forms, words)), None)


def _find_end(code: str, start: int, is_cpp: bool) -> re.Match[str] | None:
    """Find the section's `\\end`, or a heading that comes before it."""
    for found in (_INSIDE if is_cpp else _INSIDE_PLAIN).finditer(code, start):
        if found["end"] or (found["title"] and _section_name(found["title"])):
            return found
    return None
