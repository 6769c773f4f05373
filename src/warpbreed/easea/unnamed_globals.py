"""Which globals a checkpoint holds that has them in one array, `globals`, without their names.

They are those that the rules here take for written. The rules are thus part of that format, and
must not change, although they miss some writes. Nothing else may rely on them.
"""

import contextlib
import re
from collections import defaultdict

from warpbreed.easea.codegen.declarations import BASIC_TYPES, CppVariable, Declaration, is_name
from warpbreed.easea.codegen.dependencies import (
    DependencyGraph,
    GlobalUse,
    end_of_scope,
    is_in_class,
)

_FUNCTIONS = (
    *("wb_initialiser", "wb_crossover", "wb_mutator", "wb_bound_checking", "wb_optimiser"),
    *("wb_evaluator", "wb_score", "IndividualImpl"),
    *("wb_beginning", "wb_before_reduce", "wb_end", "wb_instead_evaluation"),
)
_KEYWORDS = {
    *("if", "for", "while", "switch", "return", "sizeof", "else", "do", "case", "decltype"),
    *("operator", "constexpr", "new", "delete", "throw", "catch", "alignof"),
}
_READS_ONLY = re.compile(
    r"(?:a?(?:sin|cos|tan)h?|atan2|(?:sq|cb)rt|exp(?:2|m1)?|log(?:2|10|1p)?|pow|hypot|[fl]?abs"
    r"|floor|ceil|l?l?round|trunc|l?rint|erfc?|[tl]gamma|fmod|f?min|f?max|fma|copysign|ldexp)[flq]?"
    r"|is(?:nan|inf|finite)|signbit|clamp|random|tossCoin|__builtin_\w+|u?int\d+_t"
    r"|str(?:len|cmp)|memcmp|lowest|epsilon|infinity|toString|depthOfTree|enumTreeNodes"
)
_LOOKING = "size", "empty", "length", "getFitness"
_WRITING = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--", "("}


def unnamed_globals(dependencies: DependencyGraph) -> list[str]:
    """In the array's order."""
    rules, mentions = _Rules(dependencies), []
    for function in _FUNCTIONS:
        mentions += dependencies.reachable_from(function).globals
    return sorted({each.variable.name for each in mentions if rules.is_write(each)})


class _Rules:
    """They take any use of a global that is not plainly a read for a write."""

    def __init__(self, dependencies: DependencyGraph) -> None:
        self._named, self._plain = dependencies.named, dependencies.resolve_typedefs
        self._members = defaultdict[str, list[tuple[Declaration, CppVariable]]](list)
        for each in dependencies.all:
            for member in each.members:
                self._members[member.name].append((each, member))
        self._written_parameters: dict[tuple[Declaration, int], bool] = {}
        self._pointing = {
            it for it in dependencies.all if any(self._plain(m).is_pointer for m in it.members)
        }

    def is_write(self, mention: GlobalUse) -> bool:
        variable, it, at = mention
        if variable.is_opaque or (variable.is_constant and not variable.is_pointer):
            return False
        return self._writes(it, at, variable.rank, variable.type)

    def _member(self, name: str, kind: frozenset[str]) -> tuple[int, frozenset[str]]:
        """Its rank and type. Of an unknown class, the worst that any has."""
        found = self._members.get(name, [])
        found = [pair for pair in found if pair[0].names & kind] or found
        members = [self._plain(member) for _, member in found]
        rank = max((member.rank for member in members), default=0)
        return rank, frozenset(word for member in members for word in member.type)

    def _only_looks(self, method: str, kind: frozenset[str]) -> bool:
        named = (it for name in kind for it in self._named.get(name, ()))
        classes = [it for it in named if it.members and method in it.changing_methods]
        if not classes:
            return method in _LOOKING
        return not any(it.changing_methods[method] or it in self._pointing for it in classes)

    def _writes(
        self, it: Declaration, first: int, rank: int, kind: frozenset[str] = frozenset()
    ) -> bool:
        word, last, owner = it.word, first, None
        while True:  # to the whole of `*name[k].member`, with any brackets round it
            if word(last + 1) == "[":
                if {"map", "unordered_map"} & kind:  # looking up adds the key
                    return True
                last, rank = it.partners.get(last + 1, last + 1), rank - 1
            elif word(last + 1) in (".", "->"):
                last, owner = last + 2, kind
                rank, kind = self._member(word(last), kind)
            elif (
                word(first - 1) == "*"
                and _is_unary(it, first - 1)
                and word(last + 1) not in ("++", "--")
            ):
                first, rank = first - 1, rank - 1
            elif word(first - 1) == "&" and _is_unary(it, first - 1) and word(last + 1) != "(":
                first, rank = first - 1, max(rank, 0) + 1
            elif word(first - 1) == "(" and word(last + 1) == ")" and _is_unary(it, first - 1):
                first, last = first - 1, last + 1
            else:
                break
        before, after, opening = word(first - 1), word(last + 1), it.enclosing[first]
        if after == "(" and owner is not None:
            return not self._only_looks(word(last), owner)
        if after in _WRITING or before in ("++", "--"):
            return True
        if after in ("<<", ">>") and any(name.endswith("stream") for name in kind):
            return True
        if before == ">>" and it.has_streams:
            return True
        is_loop = before == ":" and word(opening - 1) == "for"
        if before == "=" or is_loop:
            mark, rank = word(first - 3), rank - is_loop
            if word(first - 2) == "]" and word(it.partners.get(first - 2, 0) - 1) == "&":
                return True  # auto& [a, b]
            is_alias = mark in ("&", "&&") or (mark == "*" and not _is_unary(it, first - 3))
            if (is_alias or rank > 0) and "const" in it.words[max(0, first - 5) : first - 3]:
                return False
            if is_alias and opening >= 0 and not is_in_class(it, first):
                scope, rank = range(last + 1, end_of_scope(it, opening)), max(rank, mark == "*")
                uses = (at for at in scope if word(at) == word(first - 2))
                return any(self._writes(it, at, rank, kind) for at in uses)
            if is_alias or rank > 0 or is_loop:
                return is_alias or rank > 0
        is_offset = after == "+" and rank > 0 and word(opening - 1) not in _KEYWORDS
        is_argument = after in (")", ",") or is_offset
        if before in ("(", ",") and is_argument and word(opening) == "(":
            return self._writes_argument(it, opening, first)
        if before == "return" and "&" in it.words[: it.words.index("(")]:
            return True
        return rank > 0 and before != "sizeof"

    def _writes_argument(self, it: Declaration, opening: int, first: int) -> bool:
        callee = it.word(opening - 1)
        named = (each for outer in self._named.get(callee, ()) for each in (outer, *outer.inside))
        functions = [each for each in named if callee in each.names and each.parameters is not None]
        position = sum(it.words[at] == "," for at in it.outermost(range(opening + 1, first)))
        if functions:
            return any(self._writes_parameter(each, position) for each in functions)
        if callee == "memcpy":
            return position == 0
        if callee == "simpleCrossOver":
            return position == 2
        is_cast = it.word(opening - 4) == "static_cast" and it.word(opening - 2) in BASIC_TYPES
        if callee == ">" and _READS_ONLY.fullmatch(it.word(opening - 4)):
            return False
        return not (is_cast or callee in _KEYWORDS | BASIC_TYPES or _READS_ONLY.fullmatch(callee))

    def _writes_parameter(self, function: Declaration, position: int) -> bool:
        assert function.parameters is not None
        if position >= len(function.parameters):
            return False
        if (function, position) not in self._written_parameters:
            self._written_parameters[function, position] = True  # while a recursion is followed
            with contextlib.suppress(RecursionError):  # or a chain of calls is too long to follow
                is_written = self._writes_through(function, function.parameters[position])
                self._written_parameters[function, position] = is_written
        return self._written_parameters[function, position]

    def _writes_through(self, function: Declaration, parameter: range) -> bool:
        words = [function.words[at] for at in function.outermost(parameter)]
        words = words[: words.index("=")] if "=" in words else words
        rank, names = words.count("*") + words.count("["), list(filter(is_name, words))
        if words[0] == "const" or not names:
            return False
        if not (rank or "&" in words or "&&" in words):
            if words[0] in BASIC_TYPES - {"auto"}:
                return False
            rank = 1  # its type may be that of a pointer
        uses = (
            at
            for at in range(parameter.stop, len(function.words))
            if function.words[at] == names[-1]
        )
        kind = self._plain(CppVariable("", 0, False, False, False, range(0), frozenset(names))).type
        return any(self._writes(function, at, rank, kind) for at in uses)


def _is_unary(it: Declaration, at: int) -> bool:
    """Whether no operand, or for a bracket no function, is before it."""
    before = it.word(at - 1)
    if before == ")":  # a cast, or the end of a condition
        opening = it.partners.get(at - 1, at)
        is_cast = it.word(at - 2) == "*" or it.word(at - 2) in BASIC_TYPES
        return is_cast or it.word(opening - 1) in ("if", "for", "while")
    is_operand = before[-1:].isalnum() or before[-1:] in ("_", ".", "]", '"')
    is_template = before == ">" and it.words[at] == "(" and it.word(at - 2) in BASIC_TYPES | {"*"}
    return before in ("return", "else", "do") or not (is_operand or is_template)
