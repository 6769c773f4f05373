"""Which of a program's declarations a function needs, found by their names."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from warpbreed.easea.codegen.declarations import BASIC_TYPES, CppVariable, Declaration, is_name


class GlobalUse(NamedTuple):
    """One place where a global variable is named."""

    variable: CppVariable
    within: Declaration
    pos: int  # the token's index

    @property
    def location(self) -> str:
        return self.within.tokens[self.pos].location


class Reachable(NamedTuple):
    """All that a function names, itself or through others."""

    declarations: list[Declaration]  # in their order
    globals: list[GlobalUse]


class DependencyGraph:
    """A program's declarations, looked up by name."""

    def __init__(self, declarations: list[Declaration]) -> None:
        self.all, self.named = declarations, defaultdict[str, list[Declaration]](list)
        for each in declarations:
            for name in each.names:
                self.named[name].append(each)
        self._aliases = {alias.name: alias for each in declarations for alias in each.aliases}
        self._variables = {
            v.name: self.resolve_typedefs(v) for each in declarations for v in each.variables
        }

    def resolve_typedefs(self, variable: CppVariable) -> CppVariable:
        """With what its typedefs stand for."""
        waiting = list(variable.type)
        while waiting:
            if alias := self._aliases.get(waiting.pop()):
                waiting += alias.type - variable.type
                variable = variable._replace(
                    rank=variable.rank + alias.rank, type=variable.type | alias.type,
                    is_pointer=variable.is_pointer or alias.is_pointer,
                )  # fmt: skip
        return variable

    def reachable_from(self, *functions: str) -> Reachable:
        roots = [each for name in functions for each in self.named.get(name, ())]
        reached, waiting, mentions = set(roots), list(roots), list[GlobalUse]()
        while waiting:
            it, names = waiting.pop(), list[str]()
            if any(
                word == "evaluate" and it.word(at + 1) == "(" for at, word in enumerate(it.words)
            ):
                names += "wb_evaluator", "wb_score"
            for at in _global_names(it):
                name = it.words[at]
                if it in roots or not name.startswith("wb_"):  # a class names all its methods
                    names.append(name)
                if (variable := self._variables.get(name)) and name not in it.names:
                    mentions.append(GlobalUse(variable, it, at))
            for each in (each for name in names for each in self.named.get(name, ())):
                if each not in reached:
                    reached.add(each)
                    waiting.append(each)
        return Reachable([each for each in self.all if each in reached], mentions)


def is_in_class(it: Declaration, at: int) -> bool:
    """Or in a namespace, and not within one of its functions."""
    opening = it.enclosing[at]
    is_outermost = opening >= 0 and it.enclosing[opening] < 0
    return is_outermost and it.parameters is None and {"=", "("}.isdisjoint(it.words[:opening])


def end_of_scope(it: Declaration, opening: int) -> int:
    end = it.partners.get(opening, opening)
    if it.words[opening] != "(":
        return end
    following = it.outermost(range(end + 1, len(it.words)))
    last = next((at for at in following if it.words[at] in ("{", ";")), end)
    return it.partners.get(last, last)


def _is_declared(it: Declaration, at: int) -> bool:
    while it.word(at - 1) in ("*", "&", "&&"):
        at -= 1
    return it.word(at - 1) in BASIC_TYPES


def _global_names(it: Declaration) -> Iterator[int]:
    """Where it has a name that is neither a member's nor plainly a local variable's."""
    local_until = dict.fromkeys((member.name for member in it.members), len(it.words))
    list_goes_on = -2  # the bracket in which `float a, b` is being declared
    for at, word in enumerate(it.words):
        opening = it.enclosing[at]
        if word == ";" and opening == list_goes_on:
            list_goes_on = -2
        if not is_name(word) or it.word(at - 1) in (".", "->"):
            continue
        is_listed = it.word(at - 1) == "," and opening == list_goes_on
        if opening >= 0 and word not in BASIC_TYPES and (is_listed or _is_declared(it, at)):
            local_until[word] = max(local_until.get(word, 0), end_of_scope(it, opening))
            list_goes_on = opening if it.words[opening] == "{" else -2
        if at > local_until.get(word, -1) or it.word(at - 1) == "::":
            yield at
