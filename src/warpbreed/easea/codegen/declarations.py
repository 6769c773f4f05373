"""Splits a program's preprocessed C++ into its top-level declarations.

This is no parser of C++. Where it cannot tell what a variable is, it calls it opaque.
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

_MARK = re.compile(r'# (\d+) "(.*)"((?: \d)*)')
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
    text: str
    file: str
    line: int

    @property
    def location(self) -> str:
        return format_location(self.file, self.line)


class CppVariable(NamedTuple):
    name: str
    rank: int  # its stars and subscripts
    is_pointer: bool
    is_constant: bool
    is_opaque: bool
    value: range  # the tokens of its initialiser, unless its type or size needs them
    type: frozenset[str] = frozenset()  # the names in it


@dataclass(eq=False)
class Declaration:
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
        for at, word in enumerate(self.words):
            is_const = self.word(self.partners.get(at + 1, at) + 1) == "const"
            found[word] = found.get(word, False) or not is_const
        return dict.fromkeys(found, True) if "mutable" in found else found

    def word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def outermost(self, span: range) -> Iterator[int]:
        """Its tokens outside brackets, and those that open them."""
        at = span.start
        while at < span.stop:
            yield at
            at = max(at, self.partners.get(at, at)) + 1

    def split(self, span: range, separator: str = ",") -> list[range]:
        parts, start, angles, is_value = [], span.start, 0, False
        for at in self.outermost(span):
            word = self.words[at]
            is_value |= word == "="
            angles += 0 if is_value else {"<": 1, ">": -1, ">>": -2}.get(word, 0)
            is_method = separator == ";" and word == "{" and self.word(at - 1) in (")", "const")
            if is_method:
                start, angles, is_value = self.partners.get(at, at) + 1, 0, False
            elif word == separator and (angles <= 0 or word == ";"):
                parts.append(range(start, at))
                start, angles, is_value = at + 1, 0, False
        return [part for part in (*parts, range(start, span.stop)) if part]


def is_name(word: str) -> bool:
    return word.isidentifier()


def declarations(preprocessed: str) -> list[Declaration]:
    """Those of the program and its own headers."""
    return _described(list(_tokens(preprocessed)))


def _described(tokens: list[Token]) -> list[Declaration]:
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
        if mark := _MARK.fullmatch(text):
            line, quoted, flags = int(mark[1]), mark[2], mark[3].split()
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
    partners, enclosing, open_ones = {}, [], [-1]
    for at, word in enumerate(words):
        if word in _CLOSING and len(open_ones) > 1:
            partners[at] = open_ones.pop()
            partners[partners[at]] = at
        enclosing.append(open_ones[-1])
        if word in _OPENING:
            open_ones.append(at)
    return partners, enclosing


def _statements(tokens: list[Token]) -> Iterator[list[Token]]:
    start, depth, outer = 0, 0, set[str]()
    for at, (word, _, _) in enumerate(tokens):
        if not depth:
            outer.add(word)
        depth += (word in _OPENING) - (word in _CLOSING)
        is_function = "(" in outer and ("=" not in outer or bool({"operator", "template"} & outer))
        is_block = is_function or "namespace" in outer or {"extern", '"C"'} <= outer
        goes_on = at + 1 < len(tokens) and tokens[at + 1].text in (",", "{")  # A::A() : x{0} {}
        if depth <= 0 and (word == ";" or (word == "}" and is_block and not goes_on)):
            if at > start:
                yield tokens[start : at + 1]
            start, depth, outer = at + 1, 0, set()


def _describe(it: Declaration) -> None:
    words, end = it.words, len(it.words) - 1
    outer = [at for at in it.outermost(range(end + 1)) if it.word(at - 1) != "__attribute__"]
    brace = next((at for at in outer if words[at] == "{"), None)
    parenthesis = next((at for at in outer if words[at] == "("), None)
    if words[0] in ("using", "static_assert"):
        if it.word(2) == "=":
            rank, it.names = words.count("*") + words.count("["), {words[1]}
            it.aliases = [
                CppVariable(
                    words[1], rank, "*" in words, False, False, range(0), frozenset(words[3:])
                )
            ]
        elif words[1] in ("namespace", "wb_"):
            it.names = {words[-2]}
    elif words[-1] == "}" and parenthesis is None:  # a namespace
        _describe_namespace(it, range((brace or 0) + 1, end))
    elif words[-1] == "}" and parenthesis is not None:
        _describe_function(it, parenthesis)
    else:
        first, tag = 0, next((at for at in outer if words[at] in _TYPE_WORDS), None)
        is_type = tag is not None and "=" not in words[:brace] and words[0] != "template"
        if brace is not None and (is_type or (words[0] == "template" and tag is not None)):
            first = _describe_type(it, [at for at in outer if at < brace], brace)
        elif tag is not None and end == tag + 2:
            it.names, first = {words[end - 1]}, end
        variables = [v._replace(type=v.type | it.names) for v in _variables(it, range(first, end))]
        it.names |= {variable.name for variable in variables}
        if words[0] == "typedef":
            it.aliases = variables
        else:
            is_elsewhere = words[0] in ("extern", "template", "namespace") or words[1:2] == ["["]
            it.variables = [v._replace(is_opaque=v.is_opaque or is_elsewhere) for v in variables]


def _describe_namespace(it: Declaration, body: range) -> None:
    """If it has a variable, all that is in it counts as one."""
    it.inside = inside = _described(it.tokens[body.start : body.stop])
    it.names = {name for each in inside for name in each.names}
    if not all(variable.is_constant for each in inside for variable in each.variables):
        it.variables = [CppVariable(name, 1, False, False, True, range(0)) for name in it.names]


def _describe_function(it: Declaration, parenthesis: int) -> None:
    head, inside = it.words[:parenthesis], range(parenthesis + 1, it.partners[parenthesis])
    it.parameters, it.names = it.split(inside), set(head[-1:])
    if "operator" in head:  # it may be used wherever its types are
        types = {it.words[part.start + (it.words[part.start] == "const")] for part in it.parameters}
        it.names = set() if {"ostream", "istream"} & set(it.words) else types - BASIC_TYPES
    elif head[-2:-1] == ["::"] and head[-3:-2] != [INDIVIDUAL]:
        it.names = set(head[-3:-2])


def _describe_type(it: Declaration, head: list[int], brace: int) -> int:
    """Return where its variables begin."""
    words, body = it.words, range(brace + 1, it.partners.get(brace, brace))
    tags = [at + 1 for at in head if words[at] in _TYPE_WORDS and is_name(words[at + 1])]
    it.names = {words[at] for at in tags[-1:]}
    if "enum" in words[:brace]:
        it.names |= {words[part.start] for part in it.split(body)}
    else:
        it.members = [member for part in it.split(body, ";") for member in _variables(it, part)]
    return body.stop + 1


def _variables(it: Declaration, span: range) -> list[CppVariable]:
    words, variables, kind = it.words, [], frozenset[str]()
    is_constant = any(words[at] in ("const", "constexpr") for at in it.outermost(span))
    for part in it.split(span):
        outer = list(it.outermost(part))
        stop = next((at for at in outer if words[at] in ("=", "{", "(")), part.stop)
        head = [at for at in outer if at < stop]
        names = [at for at in head if is_name(words[at])]
        if it.word(stop) == "(" and it.word(stop + 1) in ("*", "&"):
            names = [stop + 2]
        if not names:
            continue
        marks = [words[at] for at in head]
        stars = marks.count("*") + marks.count("&")
        kind = kind or frozenset(words[at] for at in names[:-1])
        may_be_function = it.word(stop) == "(" and not it.word(stop + 1)[:1].isdigit()
        is_opaque = may_be_function or it.word(names[-1] - 1) == "::"
        value = range(stop, part.stop)
        if it.word(names[-1] + 2) == "]" or "auto" in words[span.start : stop]:
            value = range(0)
        traits = stars + marks.count("["), stars > 0, is_constant and not stars, is_opaque
        variables.append(CppVariable(it.word(names[-1]), *traits, value, kind))
    return variables
