"""A user's space as one row of numbers, and the conversions between rows and candidates.

A row holds the values themselves, and for a choice the index of its option.
"""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.dataframes import as_pandas
from warpbreed.devices.base import Array
from warpbreed.errors import InputError
from warpbreed.spaces.base import Structure
from warpbreed.spaces.grammars.grammar import Grammar
from warpbreed.spaces.programs import ProgramVariables
from warpbreed.spaces.variables import LOG, MAX_VARIABLES, PERMUTATION, Reals, Variables

_SPACES = (
    "Use wb.Reals(low, high, size), wb.Integers, wb.Bits, wb.Permutations, wb.Choice, a dict of "
    "them, a list of (low, high) pairs, wb.Trees, wb.Linear, wb.Cartesian or wb.Grammar."
)


class DomainField(NamedTuple):
    """One named part of a `Domain`, and its genes in a row."""

    name: str
    variables: Variables
    genes: slice

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that the user gets. Integers are wide, so that sums cannot overflow."""
        is_whole = self.variables._kind > LOG and not isinstance(self.variables, Structure)
        return np.dtype(np.int64) if is_whole else self.variables.dtype


class Domain:
    """The space that a user gave, checked and laid out as `fields` in a row of `genes` numbers."""

    def __init__(self, space: object) -> None:
        self.is_named = isinstance(space, Mapping)
        parts = dict(space) if isinstance(space, Mapping) else {"x": space}
        if not parts or not all(isinstance(name, str) for name in parts):
            raise InputError("A dict of spaces needs at least one key, and keys must be strings.")
        self.fields: list[DomainField] = []
        self.genes = 0
        for name, part in parts.items():
            variables = self._variables(name, part)
            first, self.genes = self.genes, self.genes + len(variables.low)
            self.fields.append(DomainField(name, variables, slice(first, self.genes)))
        if self.genes > MAX_VARIABLES:
            raise InputError(f"The space has {self.genes:,} variables; at most {MAX_VARIABLES:,}.")
        every = [field.variables for field in self.fields]
        self.low = np.concatenate([variables.low for variables in every])
        self.high = np.concatenate([variables.high for variables in every])
        self.kinds = np.concatenate([variables._kinds() for variables in every])
        self.dtype: np.dtype[Any] = np.result_type(*(variables.dtype for variables in every))
        reals = {variables.dtype.name for variables in every if variables._kind <= LOG}
        self.precision = np.dtype("float32" if reals == {"float32"} else "float64")
        self.permutations = [f.genes for f in self.fields if f.variables._kind == PERMUTATION]
        structures = [variables for variables in every if isinstance(variables, Structure)]
        self.has_structures = bool(structures)
        self.is_vector = all(each._is_vector for each in structures)
        if self.is_named and not self.is_vector:
            raise InputError(
                "wb.Trees and wb.Grammar cannot be in a dict. Use wb.Cartesian or wb.Linear there, "
                "or write the other variables into the grammar."
            )
        # These three are set only if one structure is the whole space.
        self.structure = whole = structures[0] if structures and not self.is_named else None
        self.programs = whole if isinstance(whole, ProgramVariables) else None
        self.grammar = whole if isinstance(whole, Grammar) else None

    def _variables(self, name: str, part: Any) -> Variables:
        if isinstance(part, Variables):
            return part
        if hasattr(part, "lb") and hasattr(part, "ub"):  # SciPy's Bounds
            return Reals(part.lb, part.ub)
        try:
            pairs = np.array(part, float)
        except (TypeError, ValueError):
            pairs = np.empty(0)
        # A list of two numbers could as well be meant as a choice.
        is_tuple_of_arrays = isinstance(part, tuple) and pairs.ndim == 2 and len(part) == 2
        if is_tuple_of_arrays and not any(isinstance(each, tuple) for each in part):
            raise InputError(
                f"{part!r:.60} could be two (low, high) pairs, or the lows and the highs. Write "
                "wb.Reals(lows, highs)."
            )
        if pairs.shape[-1:] == (2,) and (pairs.ndim == 2 or isinstance(part, tuple)):
            return Reals(pairs[..., 0], pairs[..., 1])
        where = f" for {name!r}" if self.is_named else ""
        raise InputError(f"{part!r:.60} is not a space{where}. {_SPACES}")

    def contains(self, rows: NDArray[Any]) -> bool:
        if self.structure is not None:
            return self.structure._genomes.contains(rows)
        orders = (np.sort(rows[:, genes]) for genes in self.permutations)
        is_inside = np.all((rows >= self.low) & (rows <= self.high))
        return bool(is_inside and all(np.all(o == np.arange(o.shape[1])) for o in orders))

    def __str__(self) -> str:
        parts = {field.name: field.variables for field in self.fields}
        return repr(parts if self.is_named else parts["x"])

    def assemble(self, values: Sequence[Any]) -> Any:
        """Put together what the user sees, from a value for each field."""
        if self.is_named:
            return {field.name: value for field, value in zip(self.fields, values, strict=True)}
        return values[0]

    def candidate(self, row: NDArray[Any]) -> Any:
        def value(field: DomainField) -> Any:
            numbers, options = row[field.genes].astype(field.dtype), field.variables.options
            if isinstance(field.variables, Structure):
                return field.variables._candidate(numbers)
            if field.variables.size is None:
                return options[numbers[0]] if options else numbers[0].item()
            return option_array(options)[numbers] if options else numbers

        return self.assemble([value(field) for field in self.fields])

    def candidates(self, rows: NDArray[Any]) -> Any:
        """An array with a row for each, or a list of dicts, options, programs or sentences."""
        if self.is_named or self.structure or self.fields[0].variables.options:
            return [self.candidate(row) for row in rows]
        return self.batch(rows, np).astype(self.fields[0].dtype)

    def batch(self, rows: Array, xp: Any) -> Any:
        """Many candidates, with a leading axis. Views where the type allows, so with no copy."""

        def value(field: DomainField) -> Any:
            variables = field.variables
            numbers = rows[:, field.genes.start if variables.size is None else field.genes]
            numbers = numbers.astype(field.dtype, copy=False)
            if isinstance(variables, Structure):
                if xp is not np:
                    raise InputError("A GPU array cannot hold programs. Use evaluation='numpy'.")
                return np.fromiter(map(variables._candidate, numbers.copy()), object)
            if not variables.options:
                return numbers
            table = option_array(variables.options)
            if table.dtype == object and xp is not np:
                raise InputError(
                    f"A GPU array cannot hold the options of {variables!r:.60}. Use numbers as "
                    "options, or evaluation='numpy'."
                )
            return xp.asarray(table)[numbers]

        return self.assemble([value(field) for field in self.fields])

    def row(self, candidate: Any, what: str) -> NDArray[np.float64]:
        """The numbers of a candidate that the user made. `what` names it in errors."""
        names = [field.name for field in self.fields]
        if self.is_named and not (isinstance(candidate, Mapping) and {*candidate} == {*names}):
            raise InputError(f"{what} must be a dict with the keys {names}, not {candidate!r:.80}.")
        row = np.empty(self.genes)
        for field in self.fields:
            value = candidate[field.name] if self.is_named else candidate
            if isinstance(field.variables, Structure):
                row[field.genes] = field.variables._genome(value, what)
                continue
            numbers = _numbers(field.variables, value)
            if numbers is None:
                raise InputError(f"{what} has {value!r:.80}, which is not in {field.variables!r}.")
            row[field.genes] = numbers
        return row

    def columns(self, field: DomainField) -> list[str]:
        """Return the field's column names in a data frame."""
        if isinstance(field.variables, Structure):
            return [field.name]
        size, pattern = field.variables.size, "{}[{}]" if self.is_named else "{}{}"
        return [pattern.format(field.name, k) for k in range(size)] if size else [field.name]

    def _from_pandas(self, table: Any) -> Any:
        """Rows of a front are read by their names. Other tables are read in order."""
        records = table.to_dict("records") if table.ndim == 2 else [table.to_dict()]

        def value(record: Any, field: DomainField) -> Any:
            if (self.is_named or self.structure) and field.name in record:
                return record[field.name]
            values = [record[name] for name in self.columns(field)]
            return values if field.variables.size else values[0]

        try:
            return [self.assemble([value(row, field) for field in self.fields]) for row in records]
        except KeyError as missing:
            if self.is_named:
                raise InputError(f"x0 has no column {missing}.") from None
            return table.to_numpy()

    def x0_rows(self, x0: Any) -> NDArray[Any]:
        """Rows for one starting point, or for a list of them."""
        if x0 is None:
            return np.empty((0, self.genes), self.dtype)
        if hasattr(x0 := as_pandas(x0), "iloc"):
            x0 = self._from_pandas(x0)
        is_many = isinstance(x0, list | tuple | np.ndarray) and np.iterable(x0) and len(x0) > 0
        if is_many and not (self.is_named or self.structure):
            first = self.fields[0].variables
            is_many = _numbers(first, x0) is None and (not first.size or np.ndim(x0[0]) > 0)
        rows = np.array([self.row(start, "x0") for start in (x0 if is_many else [x0])])
        for field in (each for each in self.fields if not isinstance(each.variables, Structure)):
            numbers, variables = rows[:, field.genes], field.variables
            valid = (variables.low <= numbers) & (numbers <= variables.high)
            if variables.dtype == np.float32:  # its bounds were rounded inwards
                valid |= np.isclose(numbers, numbers.clip(variables.low, variables.high), 2e-7, 0)
            if variables._kind > LOG:
                valid &= numbers % 1 == 0
            if variables._kind == PERMUTATION:
                valid &= np.sort(numbers) == np.arange(numbers.shape[1])
            if not valid.all():
                bad = numbers[valid.all(axis=1).argmin()]
                shown = np.array2string(bad if variables.size else bad[0], threshold=12)
                raise InputError(f"x0 has {shown}, which is not in {variables!r}.")
        return rows.clip(self.low, self.high).astype(self.dtype)


def option_array(options: Sequence[Any]) -> NDArray[Any]:
    if all(isinstance(option, Real) for option in options):
        return np.array(options)
    return np.fromiter(options, object)


def _numbers(variables: Variables, value: Any) -> NDArray[np.float64] | None:
    def position(chosen: Any) -> int:
        same = [option is chosen or np.array_equal(option, chosen) for option in variables.options]
        return same.index(True)

    try:
        if variables.options:
            value = position(value) if variables.size is None else [*map(position, value)]
        numbers = np.array(value, float)
    except (TypeError, ValueError):
        return None
    return numbers if numbers.shape == ((variables.size,) if variables.size else ()) else None
