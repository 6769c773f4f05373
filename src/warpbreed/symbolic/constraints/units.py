"""From the units of a table to its dimensions."""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError, one_of
from warpbreed.symbolic.model import Problem
from warpbreed.symbolic.public_options import Units
from warpbreed.text import listed, shown

_EXPONENT = re.compile(r"(?:\*\*|\^)\s*(?:[-+]?[0-9.]{1,8}|\([-+]?[0-9.]{1,8}(?:/[0-9]{1,3})?\))")
_ARITHMETIC = re.compile(r"\*\*|\^|\b(?!1\b)[0-9]")  # Pint would work out 9**9**9
_LONGEST_UNIT, _MOST_SETS_TRIED, _MOST_MONOMIALS = 200, 3000, 20


class Dimensions(NamedTuple):
    """Exponents of length, time and so on."""

    features: NDArray[np.float64]  # a row for each
    target: NDArray[np.float64]
    frees_constants: bool

    def mixed(self) -> tuple[NDArray[np.float64], float]:
        """As one number each. No small whole multiples of the weights cancel."""
        weights = np.exp(np.sqrt(np.arange(2, len(self.target) + 2) / math.pi))
        return self.features @ weights, float(self.target @ weights)

    def monomials(self) -> list[NDArray[np.float64]]:
        """Powers of a few columns whose product has the target's dimension, simplest first."""
        return _simplest(
            self._solution(each, self.target) for each in [*self._sets(), _spanning(self.features)]
        )

    def groups(self) -> list[NDArray[np.float64]]:
        """The same for products that have no dimension, as in Buckingham's theorem."""
        found = []
        for first, *others in self._sets():
            if (powers := self._solution(others, -self.features[first])) is not None:
                powers[first] = 1
                found.append(powers * (2 if np.any(powers % 1 == 0.5) else 1))
        return _simplest(found)

    def _sets(self) -> Iterator[list[int]]:
        sizes, columns = range(1, len(self.target) + 2), range(len(self.features))
        return map(
            list, islice((s for n in sizes for s in combinations(columns, n)), _MOST_SETS_TRIED)
        )

    def _solution(
        self, columns: list[int], wanted: NDArray[np.float64]
    ) -> NDArray[np.float64] | None:
        powers = np.zeros(len(self.features))
        powers[columns] = np.linalg.lstsq(self.features[columns].T, wanted, rcond=None)[0]
        powers = np.where(abs(powers - powers.round(2)) < 1e-9, powers.round(2), powers) + 0.0
        return powers if np.allclose(powers @ self.features, wanted) else None


def _simplest(found: Iterable[NDArray[np.float64] | None]) -> list[NDArray[np.float64]]:
    distinct = {tuple(powers): powers for powers in found if powers is not None}.values()
    return sorted(distinct, key=lambda p: (np.count_nonzero(p % 1), np.abs(p).sum()))[
        :_MOST_MONOMIALS
    ]


def _spanning(vectors: NDArray[np.float64]) -> list[int]:
    chosen = [0]
    for at in np.unique(vectors, axis=0, return_index=True)[1].tolist():
        if np.linalg.matrix_rank(vectors[[*chosen, at]]) > np.linalg.matrix_rank(vectors[chosen]):
            chosen.append(at)
    return chosen


def dimensions_of(units: Units, problem: Problem, output: int) -> Dimensions:
    frees_constants = one_of("constants", units.constants, ("dimensionless", "any")) == "any"
    inputs, name = problem.inputs, problem.targets[output]
    given = _by_name("columns", units.columns, inputs.columns)
    if unknown := [each for each in given if each not in {*inputs.columns, *problem.targets}]:
        raise InputError(f"Units are given for {listed(unknown)}, but no such column is used.")
    target: Mapping[str, Any] = {name: given[name]} if name in given else {}
    if problem.classes:
        if units.target:
            raise InputError("A classifier's log-odds have no unit. Leave the target's out.")
        target = {name: ""}
    elif units.target is not None:
        is_one = not isinstance(units.target, list | tuple | Mapping)
        many = [units.target] * len(problem.targets) if is_one else units.target
        target = _by_name("target", many, problem.targets)
    numeric = [each.column for each in inputs.features if each.level is None]
    if absent := [c for c in dict.fromkeys(numeric) if c not in given] + [name] * (
        name not in target
    ):
        raise InputError(f"No unit is given for {listed(absent)}. Give one, or '' for none.")
    wanted = [(f.column, given[f.column] if f.level is None else "") for f in inputs.features]
    found = [_exponents(*each, frees_constants) for each in (*wanted, (name, target[name]))]
    bases = sorted({base for each in found for base in each}) or [""]
    table = np.array([[each.get(base, 0) for base in bases] for each in found], np.float64)
    dimensions = Dimensions(table[:-1], table[-1], frees_constants)
    if not frees_constants and not dimensions.monomials():
        raise InputError(
            f"No product of the columns has the unit of {shown(name)}, {target[name]}. Add a "
            "column for the missing quantity, or let constants have units: constants='any', or "
            "--constant-units."
        )
    return dimensions


def _by_name(what: str, units: object, names: Sequence[str]) -> Mapping[str, Any]:
    if isinstance(units, Mapping):
        return units
    if not isinstance(units, list | tuple) or len(units) != len(names):
        raise InputError(
            f"Units' {what} must be a dict, or a list of {len(names)}: {listed(names)}."
        )
    return dict(zip(names, units, strict=True))


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _exponents(column: str, unit: object, frees_constants: bool) -> dict[str, float]:
    text = "" if unit is None or str(unit).strip() == "-" else str(unit)
    try:
        if len(text) > _LONGEST_UNIT or _ARITHMETIC.search(_EXPONENT.sub(" !", text, 20)):
            raise ValueError("it may only multiply and divide powers of units")
        if re.search(r"!\s*!", _EXPONENT.sub("!", text)):
            raise ValueError("it has a power of a power")
        parsed = _registry().parse_units(text)
        exponents = {base: float(power) for base, power in parsed.dimensionality.items()}
        zero = _registry().Quantity(0.0, parsed).to_base_units().magnitude
    except Exception as error:  # Pint raises a dozen kinds
        raise InputError(
            f"The unit {shown(text)} of {shown(column)} is unknown ({error!s:.200}). Write it as "
            "in 'kg*m/s**2'."
        ) from None
    if zero and exponents and not frees_constants:
        raise InputError(
            f"The unit {shown(text)} of {shown(column)} does not start at zero. Convert the "
            "column, as to kelvin, or write delta_degC for a difference."
        )
    return exponents
