"""A program that a user's compiled function calls. One thread interprets its DAG.

The code of each operator follows from its definition, as in the tape interpreters.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from warpbreed.compiler.arrays import Array, allocate, every_index
from warpbreed.compiler.containers import if_else
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.ir_builder import current
from warpbreed.compiler.loops import Extent
from warpbreed.compiler.scalars import (
    BOOL,
    INT,
    Number,
    RuntimeValue,
    cast,
    emit,
    select,
    target_dtype,
)
from warpbreed.compiler.ufuncs import apply
from warpbreed.compiler.values import elementwise, operands_of
from warpbreed.machine.reference import NUMPY
from warpbreed.spaces.dag import RESULT, DagArrays
from warpbreed.spaces.programs import ProgramVariables

_WORD, _SINGLE = np.dtype(np.int32), np.dtype(np.float32)
_WORK_PER_NODE = 10


def _function(ufunc: np.ufunc, is_reflected: bool = False) -> Callable[..., "_Operand"]:
    def function(*terms: Any) -> "_Operand":
        return _Operand(apply(ufunc, *map(_number, terms[:: -1 if is_reflected else 1])))

    return function


def _number(term: Any) -> Number:
    return term.number if isinstance(term, _Operand) else term


class _Operand:
    def __init__(self, number: Number) -> None:
        self.number = number

    __add__ = __radd__ = _function(np.add)
    __mul__ = __rmul__ = _function(np.multiply)
    __sub__, __rsub__ = _function(np.subtract), _function(np.subtract, True)
    __truediv__, __rtruediv__ = _function(np.divide), _function(np.divide, True)
    __and__, __or__, __xor__ = map(_function, (np.logical_and, np.logical_or, np.logical_xor))
    __neg__, __invert__ = _function(np.negative), _function(np.logical_not)


class _IrPrimitives:
    constant = _Operand

    def __getattr__(self, name: str) -> Callable[..., _Operand]:
        return _function(getattr(NUMPY, name))

    def if_greater(self, *terms: Any) -> _Operand:
        a, b, then, otherwise = map(_number, terms)
        below = select(apply(np.less_equal, a, b), otherwise, np.nan)
        return _Operand(select(apply(np.greater, a, b), then, below))


class CalledProgram(RuntimeValue):
    """A candidate program as the compiler sees it: callable, and with a count of `operations`."""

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
                terms = (_Operand(values.get((slot,))) for slot in slots)
                return cast(_number(operators[number].define(_IrPrimitives(), *terms)), self._dtype)

            def dispatch(number: int) -> Any:
                is_this = number == len(operators) - 1 or apply(np.equal, chosen, number)
                return if_else(is_this, lambda: result(number), lambda: dispatch(number + 1))

            values.put((rows.get((node, RESULT)),), dispatch(0))
        return [values.get((outputs.get((k,)),)) for k in range(outputs.max_size)]


def _as_float(word: Number) -> Number:
    return emit(_SINGLE, f"bitcast {word} to float", work=0)
