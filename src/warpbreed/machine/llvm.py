"""Generates the CPU's interpreter as LLVM IR. The accumulator is a bank of vector registers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.machine import instructions as codes
from warpbreed.machine.autodiff import execute_dual
from warpbreed.machine.cases import FIRST_FEATURE
from warpbreed.machine.emitter import InterpreterSpec, Operand, Value
from warpbreed.machine.math_functions import MathEmitter
from warpbreed.machine.straight_line import emit_tape
from warpbreed.machine.tapes import LaunchArguments

_FLOAT_INSTRUCTIONS = {name: f"f{name} contract" for name in ("add", "sub", "mul", "div", "neg")}
_BIT_INSTRUCTIONS = {"iadd": "add", "shr": "lshr"} | {n: n for n in ("and", "or", "xor", "shl")}
_INTRINSICS = {"fma": ("fmuladd", 3), "abs": ("fabs", 1), "sqrt": ("sqrt", 1), "round": ("rint", 1)}
_RELATIONS = {"<": "olt", "<=": "ole", "==": "oeq", "nan": "uno"}
_POINTERS = ("words", "starts", "table", "results", "pivots")
_FLUSH_DENORMALS = 0x8040  # two bits of x86's MXCSR register


class _LlvmEmitter(MathEmitter):
    """Writes LLVM IR on vectors of `lanes` numbers."""

    def __init__(self, dtype: np.dtype[Any], lanes: int) -> None:
        super().__init__(dtype)
        self.lanes = lanes
        self.scalar = "float" if self.width == 32 else "double"
        self.vector = f"<{lanes} x {self.scalar}>"
        self.integers = f"<{lanes} x i{self.width}>"
        self.suffix = f"v{lanes}f{self.width}"
        self._popc = f"{self.integers} @llvm.ctpop.v{lanes}i{self.width}"

    def assign(self, expression: str) -> Value:
        result = self.fresh()
        self.lines.append(f"{result} = {expression}")
        return result

    def literal(self, bits: int) -> Value:
        return self.assign(f"bitcast {self.integers} splat (i{self.width} {bits}) to {self.vector}")

    def broadcast(self, scalar: Value) -> Value:
        one = self.assign(f"insertelement {self.vector} poison, {self.scalar} {scalar}, i32 0")
        return self.assign(
            f"shufflevector {self.vector} {one}, {self.vector} poison, "
            f"<{self.lanes} x i32> zeroinitializer"
        )

    def select(self, a: Operand, relation: str, b: Operand, then: Operand, other: Operand) -> Value:
        a, b, then, other = map(self.value, (a, b, then, other))
        holds = self.assign(f"fcmp {_RELATIONS[relation]} {self.vector} {a}, {b}")
        return self.assign(
            f"select <{self.lanes} x i1> {holds}, {self.vector} {then}, {self.vector} {other}"
        )

    def shift(self, direction: str, value: Value, addresses: int) -> Value:
        return self.apply(direction, value, self.literal(addresses))

    def _emit(self, operation: str, operands: Sequence[Value]) -> Value:
        if operation in _FLOAT_INSTRUCTIONS:
            listed = ", ".join(map(str, operands))
            return self.assign(f"{_FLOAT_INSTRUCTIONS[operation]} {self.vector} {listed}")
        if operation in _INTRINSICS:
            listed = ", ".join(f"{self.vector} {operand}" for operand in operands)
            name = _INTRINSICS[operation][0]
            return self.assign(f"call {self.vector} @llvm.{name}.{self.suffix}({listed})")
        a, *b = (self.assign(f"bitcast {self.vector} {x} to {self.integers}") for x in operands)
        if operation == "to_float":
            return self.assign(f"uitofp {self.integers} {a} to {self.vector}")
        if operation == "popc":
            bits = self.assign(f"call {self._popc}({self.integers} {a})")
        else:
            bits = self.assign(f"{_BIT_INSTRUCTIONS[operation]} {self.integers} {a}, {b[0]}")
        return self.assign(f"bitcast {self.integers} {bits} to {self.vector}")

    def declarations(self) -> str:
        functions = [
            f"{self.vector} @llvm.{name}.{self.suffix}({', '.join([self.vector] * arity)})"
            for name, arity in _INTRINSICS.values()
        ]
        return "\n".join(f"declare {f}" for f in [*functions, f"{self._popc}({self.integers})"])


class _LlvmGenerator:
    """Writes the parts of the interpreter that `generate` puts together."""

    def __init__(self, spec: InterpreterSpec, lanes: int, bank: int) -> None:
        self.spec, self.bank = spec, bank
        self.bank_values = bank * (1 + spec.epilogue.tangents)  # in the accumulator, or a slot
        self.emitter = _LlvmEmitter(spec.dtype, lanes)
        self.assign, self.vector = self.emitter.assign, self.emitter.vector
        self.align = f"align {min(64, lanes * spec.dtype.itemsize)}"

    def line(self, text: str) -> None:
        self.emitter.lines.append(text)

    def addresses(self, base: str, number: object, count: int) -> list[Value]:
        """The vectors of bank `number` in an array of banks of `count` vectors."""
        banks = f"getelementptr [{count} x {self.vector}], ptr {base}, i64 {number}"
        return [self.assign(f"{banks}, i64 {k}") for k in range(count)]

    def load(self, addresses: Sequence[Value]) -> list[Value]:
        return [self.assign(f"load {self.vector}, ptr {at}, {self.align}") for at in addresses]

    def store(self, addresses: Sequence[Value], values: Sequence[Value]) -> None:
        for at, value in zip(addresses, values, strict=True):
            self.line(f"store {self.vector} {value}, ptr {at}, {self.align}")

    def field(self, offset: int, kind: str = "i32") -> Value:
        at = self.assign(f"getelementptr i32, ptr %pc, i64 {offset}")
        return self.assign(f"load {kind}, ptr {at}")

    def locate(self, location: int) -> list[Value]:
        if location >= codes.FIRST_NAMED_SLOT:
            return self.addresses("%slots", location - codes.FIRST_NAMED_SLOT, self.bank_values)
        if location in (codes.COLUMN, codes.OPERAND_SLOT):
            number = self.assign(f"zext i32 {self.field(1)} to i64")
        else:
            word = self.assign("zext i32 %word to i64")
            number = self.assign(f"lshr i64 {word}, {codes.OPCODE_BITS}")
        if location in (codes.COLUMN, codes.INDEXED_COLUMN):
            return self.addresses("%features", number, self.bank)
        number = self.assign(f"add i64 {number}, {int(location == codes.SLOT_AFTER_INDEXED)}")
        return self.addresses("%slots", number, self.bank_values)

    def read(self, location: int) -> Sequence[Value]:
        if location == codes.ACCUMULATOR:
            return [Value(self.emitter, f"%accumulator{k}") for k in range(self.bank_values)]
        if location != codes.CONSTANT:
            return self.load(self.locate(location))
        constant = self.field(1, "float")
        if self.emitter.width == 64:
            constant = self.assign(f"fpext float {constant} to double")
        return [self.emitter.broadcast(constant)] * self.bank

    def write(self, location: int, bank: Sequence[Value]) -> None:
        self.store(self.locate(location), bank)

    def interpreter_loop(self) -> str:
        results, tangents = {}, self.spec.epilogue.tangents
        for opcode, instruction in self.spec.instructions.by_opcode.items():
            self.line(f"opcode{opcode}:")
            results[opcode] = execute_dual(instruction, self, self.emitter, tangents)
            self.line("br label %next")
        handlers = self.emitter.flush()
        self.line("next:")
        for k, register in enumerate(self.read(codes.ACCUMULATOR)):
            incoming = "".join(f", [{bank[k]}, %opcode{n}]" for n, bank in results.items())
            self.line(f"{register} = phi {self.vector} [poison, %tile_loop]{incoming}")
        cases = " ".join(f"i32 {n}, label %opcode{n}" for n in (codes.END, *results))
        return f"""{self.emitter.flush()}
%pc = phi ptr [%tape, %tile_loop]{"".join(f", [%next_pc, %opcode{n}]" for n in results)}
%next_pc = getelementptr i64, ptr %pc, i64 1
%word = load i32, ptr %pc
%opcode = and i32 %word, {(1 << codes.OPCODE_BITS) - 1}
switch i32 %opcode, label %never [{cases}]
never:
unreachable
{handlers}"""

    def straight_lines(self, tapes: Sequence[NDArray[np.int64]]) -> str:
        """Return a jump to each program's own code, in place of the loop."""

        instructions, results = self.spec.instructions, []
        cases = " ".join(f"i64 {n}, label %line{n}" for n in range(len(tapes)))
        self.line(f"next:\nswitch i64 %program, label %never [{cases}]\nnever:\nunreachable")
        for number, tape in enumerate(tapes):
            self.line(f"line{number}:")
            *earlier, last = emit_tape(instructions, tape, self.emitter, self.column, self.bank)
            for slot, bank in zip(instructions.output_slots, earlier, strict=True):
                self.store(self.addresses("%slots", slot, self.bank_values), bank)
            results.append(last)
            self.line("br label %lines_done")
        self.line("lines_done:")
        for k, register in enumerate(self.read(codes.ACCUMULATOR)):
            incoming = ", ".join(f"[{bank[k]}, %line{n}]" for n, bank in enumerate(results))
            self.line(f"{register} = phi {self.vector} {incoming}")
        self.line(f"br label %opcode{codes.END}")
        return self.emitter.flush()

    def outputs(self) -> list[Sequence[Value]]:
        slots = self.spec.instructions.output_slots
        earlier = (self.load(self.addresses("%slots", slot, self.bank_values)) for slot in slots)
        return [*earlier, self.read(codes.ACCUMULATOR)]

    def sums(self) -> list[Value]:
        return self.addresses("%sums", 0, self.spec.epilogue.sums)

    def before_span(self) -> str:
        self.store(self.sums(), [self.emitter.value(0.0)] * self.spec.epilogue.sums)
        return self.emitter.flush()

    def column(self, number: int) -> list[Value]:
        return self.load(self.addresses("%tile_at", number, self.bank))

    def after_tile(self) -> str:
        emitter, epilogue, banks = self.emitter, self.spec.epilogue, self.outputs()
        if not epilogue.sums:
            first_row = self.assign(f"mul i64 %program, {len(banks)}")
            for output, bank in enumerate(banks):
                row = self.assign(f"add i64 {first_row}, {output}")
                first_tile = self.assign(f"mul i64 {row}, %result_width")
                number = self.assign(f"add i64 {first_tile}, %tile")
                self.store(self.addresses("%results", number, self.bank), bank)
            self.line("br label %tile_done")
            return emitter.flush()
        scalar, outputs = emitter.scalar, emitter.outputs(epilogue, banks)
        count = epilogue.parameters or int(epilogue.pivoted)
        program_at = f"getelementptr [{count} x {scalar}], ptr %pivots, i64 %program"
        addresses = [self.assign(f"{program_at}, i64 {k}") for k in range(count)]
        if epilogue.pivoted:
            first = self.assign(f"extractelement {self.vector} {outputs[0]}, i32 0")
            self.line(f"br i1 {self.assign('icmp eq i64 %tile, 0')}, label %pivot, label %pivoted")
            self.line(f"pivot:\nstore {scalar} {first}, ptr {addresses[0]}\nbr label %pivoted")
            self.line("pivoted:")
        params = [emitter.broadcast(self.assign(f"load {scalar}, ptr {at}")) for at in addresses]
        plain = self.assign("icmp ult i64 %tile, %first_weighted")
        self.line(f"br i1 {plain}, label %plain, label %weighted")
        for label in ("plain", "weighted"):
            self.line(f"{label}:")
            sums, is_weighted = self.load(self.sums()), label == "weighted"
            added = emitter.add_terms(epilogue, sums, outputs, params, self.column, is_weighted)
            self.store(self.sums(), added)
            self.line("br label %tile_done")
        return emitter.flush()

    def after_span(self) -> str:
        count, emitter = self.spec.epilogue.sums, self.emitter
        for number, vector in enumerate(map(emitter.as_number, self.load(self.sums()))):
            total = self.assign(
                f"call reassoc {emitter.scalar} @llvm.vector.reduce.fadd.{emitter.suffix}"
                f"({emitter.scalar} -0.0, {self.vector} {vector})"
            )
            if emitter.width == 32:
                total = self.assign(f"fpext float {total} to double")
            at = self.assign(
                f"getelementptr [{count} x double], ptr %results, i64 %program, i64 {number}"
            )
            total = self.assign(f"fadd double {self.assign(f'load double, ptr {at}')}, {total}")
            self.line(f"store double {total}, ptr {at}")
        return emitter.flush()


# Denormal numbers are very slow on some x86 processors. Treat them as zero, as the GPU does.
_ENTER_X86 = f"""%old_mode = alloca i32
%new_mode = alloca i32
call void @llvm.x86.sse.stmxcsr(ptr %old_mode)
%mode = load i32, ptr %old_mode
%flushing = or i32 %mode, {_FLUSH_DENORMALS}
store i32 %flushing, ptr %new_mode
call void @llvm.x86.sse.ldmxcsr(ptr %new_mode)"""
_LEAVE_X86 = "call void @llvm.x86.sse.ldmxcsr(ptr %old_mode)"
_DECLARE_X86 = "declare void @llvm.x86.sse.stmxcsr(ptr)\ndeclare void @llvm.x86.sse.ldmxcsr(ptr)"


def generate(
    spec: InterpreterSpec, lanes: int, bank: int, x86: bool, tapes: Sequence[NDArray[np.int64]] = ()
) -> str:
    """Return IR whose `entry` takes a non-empty range of programs, and LaunchArguments.

    With `tapes`, it has their straight-line code in place of the interpreter.
    """
    writer = _LlvmGenerator(spec, lanes, bank)
    emitter, vector = writer.emitter, writer.vector
    parameters = (
        f"{'ptr' if name in _POINTERS else 'i64'} %{name}" for name in LaunchArguments._fields
    )
    return f"""
{emitter.declarations()}
declare {emitter.scalar} @llvm.vector.reduce.fadd.{emitter.suffix}({emitter.scalar}, {vector})
declare i64 @llvm.umin.i64(i64, i64)
{_DECLARE_X86 if x86 else ""}
define void @entry(i64 %first_program, i64 %last_program, {", ".join(parameters)}) nounwind {{
start:
%slots = alloca [{spec.instructions.slots * writer.bank_values} x {vector}], align 64
%sums = alloca [{spec.epilogue.sums} x {vector}], align 64
{_ENTER_X86 if x86 else ""}
br label %span_loop
span_loop:
%span_start = phi i64 [%first_tile, %start], [%span_end, %span_done]
%full_span = add i64 %span_start, %span
%span_end = call i64 @llvm.umin.i64(i64 %full_span, i64 %last_tile)
br label %program_loop
program_loop:
%program = phi i64 [%first_program, %span_loop], [%next_program, %skip]
%start_at = getelementptr i32, ptr %starts, i64 %program
%first_word = load i32, ptr %start_at
%tape_offset = mul i64 %program, %tape_bytes
%tape_row = getelementptr i8, ptr %words, i64 %tape_offset
%tape = getelementptr i64, ptr %tape_row, i32 %first_word
{writer.before_span()}
%opening = load i32, ptr %tape
%is_empty = icmp eq i32 %opening, {codes.END}
br i1 %is_empty, label %skip, label %tile_loop
tile_loop:
%tile = phi i64 [%span_start, %program_loop], [%next_tile, %tile_done]
%first_own_tile = mul i64 %program, {"%result_width" if spec.per_program_table else 0}
%own_tile = add i64 %first_own_tile, %tile
%tile_offset = mul i64 %own_tile, %tile_bytes
%tile_at = getelementptr i8, ptr %table, i64 %tile_offset
%features = getelementptr {vector}, ptr %tile_at, i64 {FIRST_FEATURE * bank}
br label %next
{writer.straight_lines(tapes) if tapes else writer.interpreter_loop()}
opcode{codes.END}:
{writer.after_tile()}
tile_done:
%next_tile = add i64 %tile, 1
%more_tiles = icmp ult i64 %next_tile, %span_end
br i1 %more_tiles, label %tile_loop, label %program_done
program_done:
{writer.after_span()}
br label %skip
skip:
%next_program = add i64 %program, 1
%more_programs = icmp ult i64 %next_program, %last_program
br i1 %more_programs, label %program_loop, label %span_done
span_done:
%more_spans = icmp ult i64 %span_end, %last_tile
br i1 %more_spans, label %span_loop, label %done
done:
{_LEAVE_X86 if x86 else ""}
ret void
}}
"""
