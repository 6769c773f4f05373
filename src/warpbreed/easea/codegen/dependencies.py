"""Finds the declarations and globals that a C++ function needs, by following names."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from warpbreed.easea.codegen.declarations import BASIC_TYPES, CppVariable, Declaration, is_name


class GlobalUse(NamedTuple):
    """One occurrence of a global variable's name."""

    variable: CppVariable
    within: Declaration
    pos: int  # the token's index

    @property
    def location(self) -> str:
        return self.within.tokens[self.pos].location


class Reachable(NamedTuple):
    """The declarations and globals that some functions name, directly or indirectly."""

    declarations: list[Declaration]  # in their order
    globals: list[GlobalUse]


class DependencyGraph:
    """A program's declarations, linked by the names that they define and use."""

    def __init__(self, declarations: list[Declaration]) -> None:
        self.all, self.named = declarations, defaultdict[str, list[Declaration]](list)
        for each in declarations:
            for name in each.names:
                self.named[name].append(each)
        self._aliases = {alias.name: alias for each in declarations for alias in each.aliases}
        variables = (variable for decl in declarations for variable in decl.variables)
        self._variables = {variable.name: self.resolve_typedefs(variable) for variable in variables}

    def resolve_typedefs(self, variable: CppVariable) -> CppVariable:
        """The variable, with the rank and type names of its typedefs merged in."""
        pending = list(variable.type)
        while pending:
            if alias := self._aliases.get(pending.pop()):
                pending += alias.type - variable.type
                variable = variable._replace(
                    rank=variable.rank + alias.rank, type=variable.type | alias.type,
                    is_pointer=variable.is_pointer or alias.is_pointer,
                )  # fmt: skip
        return variable

    def reachable_from(self, *functions: str) -> Reachable:
        roots = [each for name in functions for each in self.named.get(name, ())]
        reached, pending, uses = set(roots), list(roots), list[GlobalUse]()
        while pending:
            decl, names = pending.pop(), list[str]()
            if ("evaluate", "(") in pairwise(decl.words):
                names += "wb_evaluator", "wb_score"
            for pos in _global_names(decl):
                name = decl.words[pos]
                if decl in roots or not name.startswith("wb_"):  # a class names all its methods
                    names.append(name)
                if (variable := self._variables.get(name)) and name not in decl.names:
                    uses.append(GlobalUse(variable, decl, pos))
            for each in (each for name in names for each in self.named.get(name, ())):
                if each not in reached:
                    reached.add(each)
                    pending.append(each)
        return Reachable([each for each in self.all if each in reached], uses)


def is_in_class(decl: Declaration, pos: int) -> bool:
    """Whether the token is directly inside a class or namespace, and not in a function."""
    opening = decl.enclosing[pos]
    is_outermost = opening >= 0 and decl.enclosing[opening] < 0
    return is_outermost and decl.parameters is None and {"=", "("}.isdisjoint(decl.words[:opening])


def end_of_scope(decl: Declaration, opening: int) -> int:
    end = decl.partners.get(opening, opening)
    if decl.words[opening] != "(":
        return end
    following = decl.outermost(range(end + 1, len(decl.words)))
    last = next((pos for pos in following if decl.words[pos] in ("{", ";")), end)
    return decl.partners.get(last, last)


def _is_declared(decl: Declaration, pos: int) -> bool:
    while decl.word(pos - 1) in ("*", "&", "&&"):
        pos -= 1
    return decl.word(pos - 1) in BASIC_TYPES


def _global_names(decl: Declaration) -> Iterator[int]:
    """Yield the indices of names that are neither members nor plainly local variables."""
    local_until = dict.fromkeys((member.name for member in decl.members), len(decl.words))
    list_scope = -2  # the bracket in which `float a, b` is being declared
    for pos, word in enumerate(decl.words):
        opening = decl.enclosing[pos]
        if word == ";" and opening == list_scope:
            list_scope = -2
        if not is_name(word) or decl.word(pos - 1) in (".", "->"):
            continue
        is_listed = decl.word(pos - 1) == "," and opening == list_scope
        if opening >= 0 and word not in BASIC_TYPES and (is_listed or _is_declared(decl, pos)):
            local_until[word] = max(local_until.get(word, 0), end_of_scope(decl, opening))
            list_scope = opening if decl.words[opening] == "{" else -2
        if pos > local_until.get(word, -1) or decl.word(pos - 1) == "::":
            yield pos
