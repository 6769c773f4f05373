"""Works out which globals an older checkpoint holds in its single, unlabelled `globals` array.

The array holds those that the rules here classify as written. The rules are thus part of that
format and must not change, although they miss some writes. Nothing else may rely on them.
"""

import contextlib
import re
from collections import defaultdict

from warpbreed.easea.codegen.declarations import BASIC_TYPES, CppVariable, Declaration, is_name
from warpbreed.easea.codegen.dependencies import DependencyGraph, end_of_scope, is_in_class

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
_CONST_METHODS = "size", "empty", "length", "getFitness"
_WRITING = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--", "("}


def unnamed_globals(dependencies: DependencyGraph) -> list[str]:
    """The globals' names, in the array's order."""
    analysis, uses = _WriteAnalysis(dependencies), []
    for function in _FUNCTIONS:
        uses += dependencies.reachable_from(function).globals
    return sorted({each.variable.name for each in uses if analysis.is_write(*each)})


class _WriteAnalysis:
    """Classifies each use of a global as a write, unless it is plainly a read."""

    def __init__(self, dependencies: DependencyGraph) -> None:
        self._named, self._resolve = dependencies.named, dependencies.resolve_typedefs
        self._members = defaultdict[str, list[tuple[Declaration, CppVariable]]](list)
        self._written_parameters: dict[tuple[Declaration, int], bool] = {}
        self._with_pointers = set[Declaration]()
        for decl in dependencies.all:
            for member in decl.members:
                self._members[member.name].append((decl, member))
                if self._resolve(member).is_pointer:
                    self._with_pointers.add(decl)

    def is_write(self, variable: CppVariable, decl: Declaration, pos: int) -> bool:
        if variable.is_opaque or (variable.is_constant and not variable.is_pointer):
            return False
        return self._writes(decl, pos, variable.rank, variable.type)

    def _member(self, name: str, kind: frozenset[str]) -> tuple[int, frozenset[str]]:
        """A member's rank and type. If its class is unknown, the worst case over all classes."""
        found = self._members.get(name, [])
        found = [pair for pair in found if pair[0].names & kind] or found
        members = [self._resolve(member) for _, member in found]
        rank = max((member.rank for member in members), default=0)
        return rank, frozenset(word for member in members for word in member.type)

    def _is_const_method(self, method: str, kind: frozenset[str]) -> bool:
        named = (decl for name in kind for decl in self._named.get(name, ()))
        classes = [decl for decl in named if decl.members and method in decl.changing_methods]
        if not classes:
            return method in _CONST_METHODS
        return not any(c.changing_methods[method] or c in self._with_pointers for c in classes)

    def _writes(
        self, decl: Declaration, first: int, rank: int, kind: frozenset[str] = frozenset()
    ) -> bool:
        word, last, owner = decl.word, first, None
        while True:  # to the whole of `*name[k].member`, with any brackets round it
            prefix = word(first - 1) if _is_unary(decl, first - 1) else ""
            if word(last + 1) == "[":
                if {"map", "unordered_map"} & kind:  # looking up adds the key
                    return True
                last, rank = decl.partners.get(last + 1, last + 1), rank - 1
            elif word(last + 1) in (".", "->"):
                last, owner = last + 2, kind
                rank, kind = self._member(word(last), kind)
            elif prefix == "*" and word(last + 1) not in ("++", "--"):
                first, rank = first - 1, rank - 1
            elif prefix == "&" and word(last + 1) != "(":
                first, rank = first - 1, max(rank, 0) + 1
            elif prefix == "(" and word(last + 1) == ")":
                first, last = first - 1, last + 1
            else:
                break
        before, after, opening = word(first - 1), word(last + 1), decl.enclosing[first]
        if after == "(" and owner is not None:
            return not self._is_const_method(word(last), owner)
        if after in _WRITING or before in ("++", "--"):
            return True
        if after in ("<<", ">>") and any(name.endswith("stream") for name in kind):
            return True
        if before == ">>" and decl.has_streams:
            return True
        is_loop = before == ":" and word(opening - 1) == "for"
        if before == "=" or is_loop:
            symbol, rank = word(first - 3), rank - is_loop
            if word(first - 2) == "]" and word(decl.partners.get(first - 2, 0) - 1) == "&":
                return True  # auto& [a, b]
            is_alias = symbol in ("&", "&&") or (symbol == "*" and not _is_unary(decl, first - 3))
            if (is_alias or rank > 0) and "const" in decl.words[max(0, first - 5) : first - 3]:
                return False
            if is_alias and opening >= 0 and not is_in_class(decl, first):
                scope, rank = range(last + 1, end_of_scope(decl, opening)), max(rank, symbol == "*")
                uses = (pos for pos in scope if word(pos) == word(first - 2))
                return any(self._writes(decl, pos, rank, kind) for pos in uses)
            if is_alias or rank > 0 or is_loop:
                return is_alias or rank > 0
        is_offset = after == "+" and rank > 0 and word(opening - 1) not in _KEYWORDS
        is_argument = after in (")", ",") or is_offset
        if before in ("(", ",") and is_argument and word(opening) == "(":
            return self._writes_argument(decl, opening, first)
        if before == "return" and "&" in decl.words[: decl.words.index("(")]:
            return True
        return rank > 0 and before != "sizeof"

    def _writes_argument(self, decl: Declaration, opening: int, first: int) -> bool:
        callee = decl.word(opening - 1)
        named = (each for outer in self._named.get(callee, ()) for each in (outer, *outer.inside))
        functions = [each for each in named if callee in each.names and each.parameters is not None]
        position = sum(decl.words[pos] == "," for pos in decl.outermost(range(opening + 1, first)))
        if functions:
            return any(self._writes_parameter(each, position) for each in functions)
        if callee == "memcpy":
            return position == 0
        if callee == "simpleCrossOver":
            return position == 2
        is_cast = decl.word(opening - 4) == "static_cast" and decl.word(opening - 2) in BASIC_TYPES
        if callee == ">" and _READS_ONLY.fullmatch(decl.word(opening - 4)):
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
        words = [function.words[pos] for pos in function.outermost(parameter)]
        words = words[: words.index("=")] if "=" in words else words
        rank, names = words.count("*") + words.count("["), list(filter(is_name, words))
        if words[0] == "const" or not names:
            return False
        if not (rank or "&" in words or "&&" in words):
            if words[0] in BASIC_TYPES - {"auto"}:
                return False
            rank = 1  # its type may be that of a pointer
        body = range(parameter.stop, len(function.words))
        uses = (pos for pos in body if function.words[pos] == names[-1])
        kind = self._resolve(CppVariable("", type=frozenset(names))).type
        return any(self._writes(function, pos, rank, kind) for pos in uses)


def _is_unary(decl: Declaration, pos: int) -> bool:
    """Whether no operand, or for a bracket no function, is before it."""
    before = decl.word(pos - 1)
    if before == ")":  # a cast, or the end of a condition
        opening = decl.partners.get(pos - 1, pos)
        is_cast = decl.word(pos - 2) == "*" or decl.word(pos - 2) in BASIC_TYPES
        return is_cast or decl.word(opening - 1) in ("if", "for", "while")
    is_operand = before[-1:].isalnum() or before[-1:] in ("_", ".", "]", '"')
    ends_type = before == ">" and decl.word(pos - 2) in BASIC_TYPES | {"*"}
    is_template = ends_type and decl.word(pos) == "("
    return before in ("return", "else", "do") or not (is_operand or is_template)
