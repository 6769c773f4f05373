"""A domain's candidates as compiled code reads and writes them."""

from typing import Any

import numpy as np

from warpbreed.compiler.arrays import Array, Memory, broadcast_to, every_index, stored
from warpbreed.compiler.code import current
from warpbreed.compiler.containers import mapped
from warpbreed.compiler.iterators import Steps
from warpbreed.compiler.loops import most_of
from warpbreed.compiler.refusal import CannotCompile
from warpbreed.compiler.scalars import Number, allowed, cast, is_number, offset
from warpbreed.compiler.values import Picked, as_array, made_at
from warpbreed.errors import InputError
from warpbreed.spaces.called_programs import CalledProgram
from warpbreed.spaces.domain import Domain, Field
from warpbreed.spaces.programs import Programs
from warpbreed.spaces.variables import LOG, PERMUTATION, Variables


def candidate_at(domain: Domain, rows: Memory, row: Number, role: str = "") -> Any:
    """The compiled twin of `Domain.candidate`. Changing it leaves the row as it is."""
    start = offset(0, row, domain.genes)

    def value(field: Field) -> Any:
        size, options, dtype = field.variables.size, field.variables.options, allowed(field.dtype)

        def number(at: Number) -> Any:
            return cast(
                rows.load(offset(offset(field.genes.start, start), at)), dtype, size is None
            )

        if isinstance(field.variables, Programs):
            return CalledProgram(field.variables, number)
        if size is None:
            return mapped(Picked(number(0), options), lambda same: same) if options else number(0)
        if not options:
            array = Array((size,), dtype, lambda index: number(index[0]))
        elif all(map(is_number, options)):
            table = as_array(np.array(options))
            array = Array((size,), table.dtype, lambda index: table.get((number(index[0]),)))
        else:
            return Steps(size, lambda at: Picked(number(at), options))
        return made_at((role, field.name), array)

    return domain.assemble([value(field) for field in domain.fields])


def store_candidate(domain: Domain, rows: Memory, row: Number, candidate: Any) -> None:
    """The compiled twin of `Domain.row`, with the repair."""
    code, names = current(), {field.name for field in domain.fields}
    if domain.is_named and not (isinstance(candidate, dict) and set(candidate) == names):
        raise CannotCompile("It does not return a dict with the keys of the space")
    fields = []
    for name, variables, _ in domain.fields:
        value = candidate[name] if domain.is_named else candidate
        if variables.options:
            value = code.inline(_option_numbers, value, variables)
        numbers = as_array(value)
        if tuple(map(most_of, numbers.shape)) < ((variables.size,) if variables.size else ()):
            raise CannotCompile(f"Its result has too few numbers for {variables!r}")
        numbers = broadcast_to(numbers, (variables.size or 1,))
        # All are worked out before any is written, since they may come from the same row.
        fields.append(stored(code.inline(repaired, numbers, variables)))
    for field, numbers in zip(domain.fields, fields, strict=True):
        with every_index(numbers.shape) as index:
            rows.store(
                offset(offset(field.genes.start, index[0]), row, domain.genes), numbers.get(index)
            )


def _option_numbers(value: Any, variables: Variables) -> Any:
    def number(chosen: Any) -> int:
        for at, option in enumerate(variables.options):
            if chosen == option:
                return at
        raise InputError("An operator of your own gave a value that is not among the options.")

    return number(value) if variables.size is None else [number(chosen) for chosen in value]


def repaired(numbers: Any, variables: Variables) -> Any:
    """What a user's operator gave, rounded and within the bounds. Also runs as plain Python."""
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
