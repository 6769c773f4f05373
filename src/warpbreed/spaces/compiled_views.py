"""A program within a user's compiled function. One thread runs it, from a list of its steps.

The code of each operator follows from its definition, as in the interpreters.

A domain's candidates as compiled code reads and writes them.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from warpbreed.compiler.arrays import (
    Array,
    Memory,
    allocate,
    broadcast_to,
    every_index,
    materialize,
)
from warpbreed.compiler.containers import if_else, map_options
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.ir_builder import current
from warpbreed.compiler.iterators import LazySequence
from warpbreed.compiler.loops import Extent, max_length
from warpbreed.compiler.scalars import (
    BOOL,
    INT,
    Number,
    RuntimeValue,
    cast,
    emit,
    is_number,
    offset,
    select,
    target_dtype,
)
from warpbreed.compiler.ufuncs import apply
from warpbreed.compiler.values import ChoiceValue, as_array, elementwise, operands_of, with_origin
from warpbreed.errors import InputError
from warpbreed.machine.reference import NUMPY
from warpbreed.spaces.dag import RESULT, DagArrays
from warpbreed.spaces.domain import Domain, DomainField
from warpbreed.spaces.programs import ProgramVariables
from warpbreed.spaces.variables import LOG, PERMUTATION, Variables

_WORD, _SINGLE = np.dtype(np.int32), np.dtype(np.float32)
_WORK_PER_NODE = 10


def _function(ufunc: np.ufunc, is_reflected: bool = False) -> Callable[..., "_CompiledNumber"]:
    def function(*terms: Any) -> "_CompiledNumber":
        return _CompiledNumber(apply(ufunc, *map(_number, terms[:: -1 if is_reflected else 1])))

    return function


def _number(term: Any) -> Number:
    return term.number if isinstance(term, _CompiledNumber) else term


class _CompiledNumber:
    def __init__(self, number: Number) -> None:
        self.number = number

    __add__ = __radd__ = _function(np.add)
    __mul__ = __rmul__ = _function(np.multiply)
    __sub__, __rsub__ = _function(np.subtract), _function(np.subtract, True)
    __truediv__, __rtruediv__ = _function(np.divide), _function(np.divide, True)
    __and__, __or__, __xor__ = map(_function, (np.logical_and, np.logical_or, np.logical_xor))
    __neg__, __invert__ = _function(np.negative), _function(np.logical_not)


class _CompiledPrimitives:
    constant = _CompiledNumber

    def __getattr__(self, name: str) -> Callable[..., _CompiledNumber]:
        return _function(getattr(NUMPY, name))

    def if_greater(self, *terms: Any) -> _CompiledNumber:
        a, b, then, otherwise = map(_number, terms)
        below = select(apply(np.less_equal, a, b), otherwise, np.nan)
        return _CompiledNumber(select(apply(np.greater, a, b), then, below))


class CalledProgram(RuntimeValue):
    description, is_intrinsic = "a program", True

    def __init__(self, programs: ProgramVariables, gene: Callable[[Number], Any]) -> None:
        self._programs, space = programs, programs._genomes
        self._dtype = BOOL if programs._is_boolean else target_dtype(float)
        self._dag = DagArrays(
            allocate((space.max_operations, 1 + RESULT), _WORD),
            allocate((space.max_values,), self._dtype),
            allocate((len(programs.outputs),), _WORD),
            allocate((space.max_operations,), _WORD),
        )
        genome = numbers = Array((space.genes,), space.dtype, lambda index: gene(index[0]))
        if space.dtype == _WORD:
            numbers = Array(genome.shape, _SINGLE, lambda at: _as_float(genome.get(at)))
        count = cast(current().inline(space.write_dag, genome, numbers, self._dag), INT, True)
        self._nodes, self.attributes = Extent(count, space.max_operations), {"operations": count}

    def __call__(self, *inputs: Any) -> Any:
        programs = self._programs
        if len(inputs) != len(programs.inputs):
            raise CannotCompile(f"The program takes {len(programs.inputs)} inputs")
        operands, count = operands_of(inputs), len(programs.outputs)
        if any(isinstance(each, Array) for each in operands):
            work = _WORK_PER_NODE * self._nodes.max_length
            rules = (lambda *row, k=k: self._run(row)[k] for k in range(count))
            outputs = [elementwise(rule, self._dtype, work, *operands) for rule in rules]
        else:
            outputs = self._run(operands)
        return tuple(outputs) if count > 1 else outputs[0]

    def _run(self, inputs: Sequence[Number]) -> list[Any]:
        # Each lane has these arrays to itself, and a run reads only what it has written.
        rows, values, outputs, _ = self._dag
        operators = self._programs._genomes.operators
        for slot, number in enumerate(inputs):
            values.put((slot,), number)
        with every_index((self._nodes,)) as (node,):
            chosen = rows.get((node, 0))

            def result(number: int) -> Any:
                slots = (rows.get((node, 1 + k)) for k in range(operators[number].arity))
                terms = (_CompiledNumber(values.get((slot,))) for slot in slots)
                return cast(
                    _number(operators[number].define(_CompiledPrimitives(), *terms)), self._dtype
                )

            def from_on(number: int) -> Any:
                is_this = number == len(operators) - 1 or apply(np.equal, chosen, number)
                return if_else(
                    is_this, functools.partial(result, number), lambda: from_on(number + 1)
                )

            values.put((rows.get((node, RESULT)),), from_on(0))
        return [values.get((outputs.get((k,)),)) for k in range(outputs.max_size)]


def _as_float(word: Number) -> Number:
    return emit(_SINGLE, f"bitcast {word} to float", work=0)


def candidate_at(domain: Domain, rows: Memory, row: Number, role: str = "") -> Any:
    """The compiled twin of `Domain.candidate`. Changing it leaves the row as it is."""
    start = offset(0, row, domain.genes)

    def value(field: DomainField) -> Any:
        size, options, dtype = (
            field.variables.size,
            field.variables.options,
            target_dtype(field.dtype),
        )

        def number(at: Number) -> Any:
            return cast(
                rows.load(offset(offset(field.genes.start, start), at)), dtype, size is None
            )

        if isinstance(field.variables, ProgramVariables):
            return CalledProgram(field.variables, number)
        if size is None:
            return (
                map_options(ChoiceValue(number(0), options), lambda same: same)
                if options
                else number(0)
            )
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
        if tuple(map(max_length, numbers.shape)) < ((variables.size,) if variables.size else ()):
            raise CannotCompile(f"Its result has too few numbers for {variables!r}")
        numbers = broadcast_to(numbers, (variables.size or 1,))
        # All are worked out before any is written, since they may come from the same row.
        fields.append(materialize(code.inline(repair, numbers, variables)))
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


def repair(numbers: Any, variables: Variables) -> Any:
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
