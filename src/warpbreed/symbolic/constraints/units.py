"""Dimensional analysis: from the units of a table to its dimensions and dimensionless groups."""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError, check_choice
from warpbreed.symbolic.model import TrainingData
from warpbreed.symbolic.public_options import Units
from warpbreed.text import quoted, quoted_list

_EXPONENT = re.compile(r"(?:\*\*|\^)\s*(?:[-+]?[0-9.]{1,8}|\([-+]?[0-9.]{1,8}(?:/[0-9]{1,3})?\))")
_ARITHMETIC = re.compile(r"\*\*|\^|\b(?!1\b)[0-9]")  # Pint would work out 9**9**9
_MAX_UNIT_LENGTH, _MAX_SUBSETS, _MAX_MONOMIALS = 200, 3000, 20


class Dimensions(NamedTuple):
    """The dimensions of the features and the target, as exponents of length, time and so on."""

    features: NDArray[np.float64]  # a row for each
    target: NDArray[np.float64]
    constants_have_units: bool

    def as_scalars(self) -> tuple[NDArray[np.float64], float]:
        """Project each dimension to one number, with irrational weights so that none collide."""
        weights = np.exp(np.sqrt(np.arange(2, len(self.target) + 2) / math.pi))
        return self.features @ weights, float(self.target @ weights)

    def monomials(self) -> list[NDArray[np.float64]]:
        """Powers of a few columns whose product has the target's dimension, simplest first."""
        subsets = [*self._column_subsets(), _spanning(self.features)]
        return _simplest(self._solution(each, self.target) for each in subsets)

    def dimensionless_groups(self) -> list[NDArray[np.float64]]:
        """Powers of a few columns whose product has no dimension, as in Buckingham's theorem."""
        found = []
        for first, *others in self._column_subsets():
            if (powers := self._solution(others, -self.features[first])) is not None:
                powers[first] = 1
                found.append(powers * (2 if np.any(powers % 1 == 0.5) else 1))
        return _simplest(found)

    def _column_subsets(self) -> Iterator[list[int]]:
        sizes, columns = range(1, len(self.target) + 2), range(len(self.features))
        return map(list, islice((s for n in sizes for s in combinations(columns, n)), _MAX_SUBSETS))

    def _solution(
        self, columns: list[int], wanted: NDArray[np.float64]
    ) -> NDArray[np.float64] | None:
        powers = np.zeros(len(self.features))
        powers[columns] = np.linalg.lstsq(self.features[columns].T, wanted, rcond=None)[0]
        powers = np.where(abs(powers - powers.round(2)) < 1e-9, powers.round(2), powers) + 0.0
        return powers if np.allclose(powers @ self.features, wanted) else None


def _simplest(found: Iterable[NDArray[np.float64] | None]) -> list[NDArray[np.float64]]:
    distinct = {tuple(powers): powers for powers in found if powers is not None}.values()
    ranked = sorted(distinct, key=lambda p: (np.count_nonzero(p % 1), np.abs(p).sum()))
    return ranked[:_MAX_MONOMIALS]


def _spanning(vectors: NDArray[np.float64]) -> list[int]:
    chosen = [0]
    for i in np.unique(vectors, axis=0, return_index=True)[1].tolist():
        if np.linalg.matrix_rank(vectors[[*chosen, i]]) > np.linalg.matrix_rank(vectors[chosen]):
            chosen.append(i)
    return chosen


def dimensions_of(units: Units, training: TrainingData, output: int) -> Dimensions:
    choice = check_choice("constants", units.constants, ("dimensionless", "any"))
    constants_have_units = choice == "any"
    inputs, name = training.inputs, training.targets[output]
    given = _by_name("columns", units.columns, inputs.columns)
    if unknown := [each for each in given if each not in {*inputs.columns, *training.targets}]:
        raise InputError(f"Units are given for {quoted_list(unknown)}, but no such column is used.")
    target: Mapping[str, Any] = {name: given[name]} if name in given else {}
    if training.classes:
        if units.target:
            raise InputError("A classifier's log-odds have no unit. Leave the target's out.")
        target = {name: ""}
    elif units.target is not None:
        is_one = not isinstance(units.target, list | tuple | Mapping)
        many = [units.target] * len(training.targets) if is_one else units.target
        target = _by_name("target", many, training.targets)
    numeric = [each.column for each in inputs.features if each.level is None]
    absent = [c for c in dict.fromkeys(numeric) if c not in given] + [name] * (name not in target)
    if absent:
        raise InputError(f"No unit is given for {quoted_list(absent)}. Give one, or '' for none.")
    wanted = [(f.column, given[f.column] if f.level is None else "") for f in inputs.features]
    found = [_exponents(*each, constants_have_units) for each in (*wanted, (name, target[name]))]
    bases = sorted({base for each in found for base in each}) or [""]
    table = np.array([[each.get(base, 0) for base in bases] for each in found], np.float64)
    dimensions = Dimensions(table[:-1], table[-1], constants_have_units)
    if not constants_have_units and not dimensions.monomials():
        raise InputError(
            f"No product of the columns has the unit of {quoted(name)}, {target[name]}. Add a "
            "column for the missing quantity, or let constants have units: constants='any', or "
            "--constant-units."
        )
    return dimensions


def _by_name(what: str, units: object, names: Sequence[str]) -> Mapping[str, Any]:
    if isinstance(units, Mapping):
        return units
    if not isinstance(units, list | tuple) or len(units) != len(names):
        raise InputError(
            f"Units' {what} must be a dict, or a list of {len(names)}: {quoted_list(names)}."
        )
    return dict(zip(names, units, strict=True))


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _exponents(column: str, unit: object, constants_have_units: bool) -> dict[str, float]:
    text = "" if unit is None or str(unit).strip() == "-" else str(unit)
    try:
        if len(text) > _MAX_UNIT_LENGTH or _ARITHMETIC.search(_EXPONENT.sub(" !", text, 20)):
            raise ValueError("it may only multiply and divide powers of units")
        if re.search(r"!\s*!", _EXPONENT.sub("!", text)):
            raise ValueError("it has a power of a power")
        parsed = _registry().parse_units(text)
        exponents = {base: float(power) for base, power in parsed.dimensionality.items()}
        zero = _registry().Quantity(0.0, parsed).to_base_units().magnitude
    except Exception as error:  # Pint raises a dozen kinds
        raise InputError(
            f"The unit {quoted(text)} of {quoted(column)} is unknown ({error!s:.200}). Write it as "
            "in 'kg*m/s**2'."
        ) from None
    if zero and exponents and not constants_have_units:
        raise InputError(
            f"The unit {quoted(text)} of {quoted(column)} does not start at zero. Convert the "
            "column, as to kelvin, or write delta_degC for a difference."
        )
    return exponents
