"""Enumerates the small formulas without free constants, each set of values once."""

import bisect
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Column, Formula, evaluate_columns, substitute_columns
from warpbreed.symbolic.library.terms import expressible

_A, _B = Column(0), Column(1)
# What each way to join smaller formulas adds to their costs. A column costs 1.
_FORMS: dict[Formula, int] = {
    ("square", _A): 1,
    ("/", 1.0, _A): 1,
    ("*", _A, _B): 1,
    ("/", _A, _B): 1,
    ("+", _A, _B): 1,
    ("-", _A, _B): 1,
    **{(name, _A): 2 for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "asin", "abs")},
    ("pow", _A, 3.0): 2,
    ("+", _A, 1.0): 1,
    ("exp", "neg", _A): 2,
    ("log", "+", _A, 1.0): 2,
    ("-", 1.0, _A): 2,
    ("-", _A, 1.0): 2,
    ("sqrt", "abs", _A): 3,
    ("log", "abs", _A): 3,
    ("pow", _A, _B): 3,
}
_MAX_COST, LARGEST = 12, 1e60
_TRIED_PER_KEPT = 2


class _Group(NamedTuple):
    """The formulas that one form made of earlier ones."""

    first: int
    form: Formula
    arguments: NDArray[np.intp]  # a row of numbers for each formula


class Enumeration:
    """Up to `count` formulas, the cheapest first. Of the last cost, a random share is kept."""

    def __init__(
        self,
        features: NDArray[np.float64],
        operators: Collection[str],
        count: int,
        rng: np.random.Generator,
    ) -> None:
        rows, self._columns = features.shape
        count = max(count, self._columns)
        self.values, self.costs = np.empty((count, rows)), np.ones(count, np.int64)
        self.values[: self._columns], self._count = features.T, self._columns
        self._groups: list[_Group] = []
        self._probe = rng.uniform(1, 2, min(rows, 24))
        self._keys = set(self._keys_of(features.T))
        forms = {form: extra for form, extra in _FORMS.items() if _is_allowed(form, operators)}
        ends = [0, self._columns]  # of each cost
        for cost in range(2, _MAX_COST + 1):
            joins = list(_joins(forms, ends, cost))
            sizes = [int(np.prod([len(each) for each in ranges])) for _, ranges in joins]
            share = min(1.0, _TRIED_PER_KEPT * (count - self._count) / max(sum(sizes), 1))
            for (form, ranges), size in zip(joins, sizes, strict=True):
                chosen = np.sort(rng.choice(size, int(np.ceil(share * size)), False))
                places = np.unravel_index(chosen, [len(each) for each in ranges]) if size else ()
                if len(chosen) and self._count < count:
                    self._add(
                        form,
                        np.column_stack(places)
                        + np.array([each.start for each in ranges], np.intp),
                    )
            self.costs[ends[-1] : self._count] = cost
            ends.append(self._count)
        self.values, self.costs = self.values[: self._count], self.costs[: self._count]
        self._firsts = [group.first for group in self._groups]

    def _keys_of(self, values: NDArray[np.float64]) -> list[float]:
        """Equal for equal values, but for rounding."""
        some = values[:, : len(self._probe)]
        fractions, exponents = np.frexp((some + np.sqrt(np.abs(some))) @ self._probe)
        return (fractions.round(11) + 2 * exponents).tolist()

    def _add(self, form: Formula, arguments: NDArray[np.intp]) -> None:
        if form[0] in ("+", "*") and arguments.shape[1] == 2:
            arguments = arguments[arguments[:, 0] > arguments[:, 1]]
        values = evaluate_columns(form, lambda k: self.values[arguments[:, k]])
        low, high = values.min(axis=1), values.max(axis=1)
        largest, kept = np.maximum(-low, high), []
        usable = (largest < LARGEST) & (high - low > 1e-7 * largest + 1 / LARGEST)
        for number, key in itertools.compress(enumerate(self._keys_of(values)), usable.tolist()):
            if key not in self._keys:
                self._keys.add(key)
                kept.append(number)
        if kept := kept[: len(self.values) - self._count]:
            self._groups.append(_Group(self._count, form, arguments[kept]))
            self.values[self._count : self._count + len(kept)] = values[kept]
            self._count += len(kept)

    def formula(self, number: int) -> Formula:
        if number < self._columns:
            return (Column(number),)
        first, form, arguments = self._groups[bisect.bisect(self._firsts, number) - 1]
        return substitute_columns(
            form, [self.formula(k) for k in arguments[number - first].tolist()]
        )

    def where(self, is_wanted: Callable[[Formula], bool]) -> NDArray[np.bool_]:
        """Which formulas were made by such a form."""
        roots = [is_wanted((_A,)), *(is_wanted(group.form) for group in self._groups)]
        return np.repeat(roots, np.diff([0, *self._firsts, self._count]))


def _is_allowed(form: Formula, operators: Collection[str]) -> bool:
    if form == ("pow", _A, 3.0):
        return "*" in operators
    return form[0] in operators and expressible(form, operators)


def _joins(
    forms: dict[Formula, int], ends: list[int], cost: int
) -> Iterator[tuple[Formula, list[range]]]:
    """Each form, with the ranges of arguments that bring it to this cost."""
    for form, extra in forms.items():
        rest = cost - extra
        splits = [(k, rest - k) for k in range(1, rest)] if _B in form else [(rest,)] * (rest > 0)
        for split in splits:
            yield form, [range(ends[each - 1], ends[each]) for each in split]
