"""A domain's candidates as compiled code reads and writes them."""

from typing import Any

import numpy as np

from warpbreed.compiler.arrays import Array, Memory, broadcast_to, every_index, materialize
from warpbreed.compiler.containers import map_options
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.ir_builder import current
from warpbreed.compiler.iterators import LazySequence
from warpbreed.compiler.loops import max_length
from warpbreed.compiler.scalars import Number, cast, is_number, offset, target_dtype
from warpbreed.compiler.values import ChoiceValue, as_array, with_origin
from warpbreed.errors import InputError
from warpbreed.spaces.compiled_programs import CalledProgram
from warpbreed.spaces.domain import Domain, DomainField
from warpbreed.spaces.programs import ProgramVariables
from warpbreed.spaces.variables import LOG, PERMUTATION, Variables


def candidate_at(domain: Domain, rows: Memory, row: Number, role: str = "") -> Any:
    """The compiled form of `Domain.candidate`. Changing the result leaves the row alone."""
    start = offset(0, row, domain.genes)

    def value(field: DomainField) -> Any:
        size, options = field.variables.size, field.variables.options
        dtype = target_dtype(field.dtype)

        def number(at: Number) -> Any:
            address = offset(offset(field.genes.start, start), at)
            return cast(rows.load(address), dtype, size is None)

        if isinstance(field.variables, ProgramVariables):
            return CalledProgram(field.variables, number)
        if size is None and options:
            return map_options(ChoiceValue(number(0), options), lambda same: same)
        if size is None:
            return number(0)
        if not options:
            array = Array((size,), dtype, lambda index: number(index[0]))
        elif all(map(is_number, options)):
            table = as_array(np.array(options))
            array = Array((size,), table.dtype, lambda index: table.get((number(index[0]),)))
        else:
            return LazySequence(size, lambda at: ChoiceValue(number(at), options))
        return with_origin((role, field.name), array)

    return domain.assemble([value(field) for field in domain.fields])


def store_candidate(domain: Domain, rows: Memory, row: Number, candidate: Any) -> None:
    """The compiled form of `Domain.row`, followed by `repair`."""
    code, names = current(), {field.name for field in domain.fields}
    if domain.is_named and not (isinstance(candidate, dict) and set(candidate) == names):
        raise CannotCompile("It does not return a dict with the keys of the space")
    fields = []
    for name, variables, _ in domain.fields:
        value = candidate[name] if domain.is_named else candidate
        if variables.options:
            value = code.inline(_option_numbers, value, variables)
        numbers = as_array(value)
        if tuple(map(max_length, numbers.shape)) < ((variables.size,) if variables.size else ()):
            raise CannotCompile(f"Its result has too few numbers for {variables!r}")
        numbers = broadcast_to(numbers, (variables.size or 1,))
        # All are computed before any is written, since they may come from the same row.
        fields.append(materialize(code.inline(repair, numbers, variables)))
    for field, numbers in zip(domain.fields, fields, strict=True):
        with every_index(numbers.shape) as index:
            address = offset(offset(field.genes.start, index[0]), row, domain.genes)
            rows.store(address, numbers.get(index))


def _option_numbers(value: Any, variables: Variables) -> Any:
    def number(chosen: Any) -> int:
        for at, option in enumerate(variables.options):
            if chosen == option:
                return at
        raise InputError("An operator of your own gave a value that is not among the options.")

    return number(value) if variables.size is None else [number(chosen) for chosen in value]


def repair(numbers: Any, variables: Variables) -> Any:
    """Round and clip what a user's operator gave. Runs both compiled and as plain Python."""
    if np.any(numbers != numbers):
        raise InputError("An operator of your own gave NaN.")
    if variables._kind == PERMUTATION:
        seen = np.zeros(len(numbers), bool)
        for number in numbers:
            if 0 <= number < len(numbers):
                seen[int(number)] = True
        if not np.all(seen):
            raise InputError("An operator of your own gave an order that is not a permutation.")
    if variables._kind <= LOG:
        return np.clip(numbers, variables.low, variables.high)
    whole = np.rint(np.clip(numbers, -(2.0**60), 2.0**60)) if numbers.dtype.kind == "f" else numbers
    return np.clip(whole.astype(int), variables.low.astype(int), variables.high.astype(int))
