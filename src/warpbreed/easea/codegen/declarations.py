"""Splits a program's preprocessed C++ into its top-level declarations.

A heuristic, not a C++ parser: a variable whose type it cannot work out is marked opaque.
"""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from warpbreed.easea.codegen.host_source import INDIVIDUAL
from warpbreed.easea.parsing.sections import LITERAL, NAME, format_location

_LINE_MARKER = re.compile(r'# (\d+) "(.*)"((?: \d)*)')
_TOKEN = re.compile(
    rf"(?:u8|[uUL])?(?:{LITERAL})|{NAME}|\.?\d(?:[eEpP][-+]|[\w.']++)*+(?:(?<=[eEpP])[-+]\w++)?"
    r"|\.\.\.|->\*?|::|<<=?|>>=?|&&|\|\||\+\+|--|[-+*/%&|^<>=!]=|\S"
)
_OPENING, _CLOSING = {"(", "[", "{"}, {")", "]", "}"}
_TYPE_WORDS = {"struct", "class", "union", "enum"}
BASIC_TYPES = {
    *("bool", "char", "short", "int", "long", "unsigned", "signed", "float", "double"),
    *("auto", "void", "size_t"),
}


class Token(NamedTuple):
    """A C++ token, with the file and line that it came from."""

    text: str
    file: str
    line: int

    @property
    def location(self) -> str:
        return format_location(self.file, self.line)


class CppVariable(NamedTuple):
    """A variable, member or typedef in a program's C++."""

    name: str
    rank: int = 0  # its stars and subscripts
    is_pointer: bool = False
    is_constant: bool = False
    is_opaque: bool = False
    value: range = range(0)  # the tokens of its initialiser, unless its type or size needs them
    type: frozenset[str] = frozenset()  # the names in it


@dataclass(eq=False)
class Declaration:
    """A top-level C++ declaration: its tokens, and the names and variables that it defines."""

    tokens: list[Token]
    names: set[str] = field(default_factory=set)
    variables: list[CppVariable] = field(default_factory=list)
    members: list[CppVariable] = field(default_factory=list)
    aliases: list[CppVariable] = field(default_factory=list)  # the types that a typedef names
    inside: list["Declaration"] = field(default_factory=list)  # if it is a namespace
    parameters: list[range] | None = None  # if it is a function

    def __post_init__(self) -> None:
        self.words = [token.text for token in self.tokens]
        self.partners, self.enclosing = _brackets(self.words)

    @cached_property
    def has_streams(self) -> bool:
        return any(word.endswith("stream") for word in self.words)

    @cached_property
    def changing_methods(self) -> dict[str, bool]:
        """For each name in a class, whether it may change the object."""
        found = dict[str, bool]()
        for pos, word in enumerate(self.words):
            is_const = self.word(self.partners.get(pos + 1, pos) + 1) == "const"
            found[word] = found.get(word, False) or not is_const
        return dict.fromkeys(found, True) if "mutable" in found else found

    def word(self, pos: int) -> str:
        return self.words[pos] if 0 <= pos < len(self.words) else ""

    def outermost(self, span: range) -> Iterator[int]:
        """Yield the indices of the span's tokens outside brackets, opening brackets included."""
        pos = span.start
        while pos < span.stop:
            yield pos
            pos = max(pos, self.partners.get(pos, pos)) + 1

    def split(self, span: range, separator: str = ",") -> list[range]:
        parts, start, angles, is_value = [], span.start, 0, False
        for pos in self.outermost(span):
            word = self.words[pos]
            is_value |= word == "="
            angles += 0 if is_value else {"<": 1, ">": -1, ">>": -2}.get(word, 0)
            is_method = separator == ";" and word == "{" and self.word(pos - 1) in (")", "const")
            if is_method:
                start, angles, is_value = self.partners.get(pos, pos) + 1, 0, False
            elif word == separator and (angles <= 0 or word == ";"):
                parts.append(range(start, pos))
                start, angles, is_value = pos + 1, 0, False
        return [part for part in (*parts, range(start, span.stop)) if part]


def is_name(word: str) -> bool:
    return word.isidentifier()


def declarations(preprocessed: str) -> list[Declaration]:
    """The declarations of the program and its own headers, without those of system headers."""
    return _parse(list(_tokens(preprocessed)))


def _parse(tokens: list[Token]) -> list[Declaration]:
    found = [Declaration(statement) for statement in _statements(tokens)]
    for each in found:
        _describe(each)
    functions = {name for each in found if each.parameters is not None for name in each.names}
    for each in found:  # without a definition, `T name(...);` is taken for an object
        each.variables = [v for v in each.variables if not (v.is_opaque and v.name in functions)]
    return found


def _tokens(preprocessed: str) -> Iterator[Token]:
    system, quoted, file, line = set[str](), "", "", 0
    for text in preprocessed.split("\n"):
        if marker := _LINE_MARKER.fullmatch(text):
            line, quoted, flags = int(marker[1]), marker[2], marker[3].split()
            if "1" in flags and "3" in flags:
                system.add(quoted)
            file = ""
            continue
        if quoted not in system and text and not text.startswith("#"):
            file = file or os.fsdecode(codecs.escape_decode(quoted.encode("latin-1"))[0])
            yield from (Token(word, file, line) for word in _TOKEN.findall(text))
        line += 1


def _brackets(words: list[str]) -> tuple[dict[int, int], list[int]]:
    """Each bracket's partner, and the bracket that each token is in, or -1."""
    partners, enclosing, stack = {}, [], [-1]
    for pos, word in enumerate(words):
        if word in _CLOSING and len(stack) > 1:
            partners[pos] = stack.pop()
            partners[partners[pos]] = pos
        enclosing.append(stack[-1])
        if word in _OPENING:
            stack.append(pos)
    return partners, enclosing


def _statements(tokens: list[Token]) -> Iterator[list[Token]]:
    start, depth, outer = 0, 0, set[str]()
    for pos, (word, _, _) in enumerate(tokens):
        if not depth:
            outer.add(word)
        depth += (word in _OPENING) - (word in _CLOSING)
        is_function = "(" in outer and ("=" not in outer or bool({"operator", "template"} & outer))
        is_block = is_function or "namespace" in outer or {"extern", '"C"'} <= outer
        continues = pos + 1 < len(tokens) and tokens[pos + 1].text in (",", "{")  # A::A() : x{0} {}
        if depth <= 0 and (word == ";" or (word == "}" and is_block and not continues)):
            if pos > start:
                yield tokens[start : pos + 1]
            start, depth, outer = pos + 1, 0, set()


def _describe(decl: Declaration) -> None:
    """Fill in the declaration's names, variables, members and parameters from its tokens."""
    words, end = decl.words, len(decl.words) - 1
    outer = [pos for pos in decl.outermost(range(end + 1)) if decl.word(pos - 1) != "__attribute__"]
    brace = next((pos for pos in outer if words[pos] == "{"), None)
    parenthesis = next((pos for pos in outer if words[pos] == "("), None)
    if words[0] in ("using", "static_assert"):
        if decl.word(2) == "=":
            rank, decl.names = words.count("*") + words.count("["), {words[1]}
            decl.aliases = [CppVariable(words[1], rank, "*" in words, type=frozenset(words[3:]))]
        elif words[1] in ("namespace", "wb_"):
            decl.names = {words[-2]}
    elif words[-1] == "}" and parenthesis is None:  # a namespace
        _describe_namespace(decl, range((brace or 0) + 1, end))
    elif words[-1] == "}" and parenthesis is not None:
        _describe_function(decl, parenthesis)
    else:
        first, tag = 0, next((pos for pos in outer if words[pos] in _TYPE_WORDS), None)
        is_type = tag is not None and "=" not in words[:brace] and words[0] != "template"
        if brace is not None and (is_type or (words[0] == "template" and tag is not None)):
            first = _describe_type(decl, [pos for pos in outer if pos < brace], brace)
        elif tag is not None and end == tag + 2:
            decl.names, first = {words[end - 1]}, end
        declared = _variables(decl, range(first, end))
        variables = [v._replace(type=v.type | decl.names) for v in declared]
        decl.names |= {variable.name for variable in variables}
        if words[0] == "typedef":
            decl.aliases = variables
        else:
            is_elsewhere = words[0] in ("extern", "template", "namespace") or words[1:2] == ["["]
            decl.variables = [v._replace(is_opaque=v.is_opaque or is_elsewhere) for v in variables]


def _describe_namespace(decl: Declaration, body: range) -> None:
    """If a namespace has a mutable variable, all its names count as opaque variables."""
    decl.inside = inside = _parse(decl.tokens[body.start : body.stop])
    decl.names = {name for each in inside for name in each.names}
    if not all(variable.is_constant for each in inside for variable in each.variables):
        decl.variables = [CppVariable(name, rank=1, is_opaque=True) for name in decl.names]


def _describe_function(decl: Declaration, parenthesis: int) -> None:
    head, inside = decl.words[:parenthesis], range(parenthesis + 1, decl.partners[parenthesis])
    decl.parameters, decl.names = decl.split(inside), set(head[-1:])
    if "operator" in head:  # it may be used wherever its types are
        types = {decl.words[p.start + (decl.words[p.start] == "const")] for p in decl.parameters}
        decl.names = set() if {"ostream", "istream"} & set(decl.words) else types - BASIC_TYPES
    elif head[-2:-1] == ["::"] and head[-3:-2] != [INDIVIDUAL]:
        decl.names = set(head[-3:-2])


def _describe_type(decl: Declaration, head: list[int], brace: int) -> int:
    """Describe a class or enum, and return the index at which variables of it may follow."""
    words, body = decl.words, range(brace + 1, decl.partners.get(brace, brace))
    tags = [pos + 1 for pos in head if words[pos] in _TYPE_WORDS and is_name(words[pos + 1])]
    decl.names = {words[pos] for pos in tags[-1:]}
    if "enum" in words[:brace]:
        decl.names |= {words[part.start] for part in decl.split(body)}
    else:
        decl.members = [v for part in decl.split(body, ";") for v in _variables(decl, part)]
    return body.stop + 1


def _variables(decl: Declaration, span: range) -> list[CppVariable]:
    words, variables, kind = decl.words, [], frozenset[str]()
    is_constant = any(words[pos] in ("const", "constexpr") for pos in decl.outermost(span))
    for part in decl.split(span):
        outer = list(decl.outermost(part))
        stop = next((pos for pos in outer if words[pos] in ("=", "{", "(")), part.stop)
        head = [pos for pos in outer if pos < stop]
        names = [pos for pos in head if is_name(words[pos])]
        if decl.word(stop) == "(" and decl.word(stop + 1) in ("*", "&"):
            names = [stop + 2]
        if not names:
            continue
        symbols = [words[pos] for pos in head]
        stars = symbols.count("*") + symbols.count("&")
        kind = kind or frozenset(words[pos] for pos in names[:-1])
        may_be_function = decl.word(stop) == "(" and not decl.word(stop + 1)[:1].isdigit()
        is_opaque = may_be_function or decl.word(names[-1] - 1) == "::"
        value = range(stop, part.stop)
        if decl.word(names[-1] + 2) == "]" or "auto" in words[span.start : stop]:
            value = range(0)
        traits = stars + symbols.count("["), stars > 0, is_constant and not stars, is_opaque
        variables.append(CppVariable(decl.word(names[-1]), *traits, value, kind))
    return variables
