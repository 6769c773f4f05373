"""Writes the code of statements."""

import ast
import contextlib
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from warpbreed.compiler.containers import computed, get_item, set_item, steps_of
from warpbreed.compiler.control_flow import Carried, Path, attempts, join
from warpbreed.compiler.errors import CannotCompile
from warpbreed.compiler.expressions import bind, condition, evaluate, nested
from warpbreed.compiler.frames import Frame
from warpbreed.compiler.ir_builder import UNKNOWN_TURNS, OpenLoop, Restart, Unreachable, current
from warpbreed.compiler.iterators import Steps
from warpbreed.compiler.liveness import Loop, assigned_by
from warpbreed.compiler.loops import Accumulator, counting
from warpbreed.compiler.operators import operate, operate_in_place
from warpbreed.compiler.python_errors import has_not_raised
from warpbreed.compiler.scalars import BOOL, INT, Slot, all_hold, cast, check, offset
from warpbreed.compiler.ufuncs import apply
from warpbreed.compiler.values import is_known, kept, made_at

MOST_TURNS = 2**30  # of a while loop: nothing can interrupt one that never ends
_MOST_UNROLLED = 256
_KEYWORDS = {ast.ClassDef: "class", ast.Delete: "del", ast.FunctionDef: "@"}


def run_block(frame: Frame, body: Sequence[ast.stmt]) -> None:
    for statement in body:
        if current().block is None:
            return
        frame.arrive_at(statement)
        with contextlib.suppress(Unreachable):
            _run(frame, statement)


def _run(frame: Frame, node: Any) -> None:
    match node:
        case ast.Expr():
            evaluate(frame, node.value, True)
        case ast.Assign(targets=[ast.Subscript() as target]):
            bind(frame, target, evaluate(frame, node.value))
        case ast.Assign() | ast.AnnAssign(value=ast.expr()):
            value = kept(evaluate(frame, node.value, True))
            for each in node.targets if isinstance(node, ast.Assign) else [node.target]:
                bind(frame, each, value)
        case ast.AugAssign(target=ast.Subscript() as target):
            container, key = evaluate(frame, target.value), kept(evaluate(frame, target.slice))
            old = get_item(container, key)
            set_item(container, key, operate(type(node.op), old, evaluate(frame, node.value)))
        case ast.AugAssign():
            old = evaluate(frame, node.target)
            value = operate_in_place(type(node.op), old, evaluate(frame, node.value))
            bind(frame, node.target, kept(made_at(node, value)))
        case ast.Return():
            value = None if node.value is None else kept(evaluate(frame, node.value, True))
            frame.leave(frame.returns, {"": value})
        case ast.Break() | ast.Continue():
            frame.leave(frame.breaks if isinstance(node, ast.Break) else frame.continues)
        case ast.Raise():
            _raise(frame, node)
        case ast.Assert():
            check(condition(frame, node.test), AssertionError, "An assertion failed")
        case ast.If():
            _branch(frame, node)
        case ast.For() | ast.While():
            _loop(frame, node)
        case ast.With() if all(_is_errstate(frame, item.context_expr) for item in node.items):
            run_block(frame, node.body)
        case ast.FunctionDef(decorator_list=[]):
            frame.variables[node.name] = nested(frame, node)
        case ast.Import() | ast.ImportFrom(level=0):
            _import(frame, node)
        case ast.Pass() | ast.AnnAssign():
            pass
        case _:
            keyword = _KEYWORDS.get(type(node), type(node).__name__.lower())
            raise CannotCompile(f"`{keyword}` is not supported")


def _raise(frame: Frame, node: ast.Raise) -> None:
    match node.exc:
        case ast.Call(func=kind, args=[ast.Constant(value=str() as text)]) if frame.home.is_ours:
            current().fail(evaluate(frame, kind), text.rstrip("."))
        case _:
            current().fail(RuntimeError, f"The compiled function reached `{ast.unparse(node)}`")


def _is_errstate(frame: Frame, node: Any) -> bool:
    """Compiled code never warns, so this does nothing, unless it is to raise."""
    is_it = isinstance(node, ast.Call) and evaluate(frame, node.func) is np.errstate
    return is_it and "raise" not in ast.unparse(node)


def _import(frame: Frame, node: Any) -> None:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            value = computed(getattr, computed(importlib.import_module, node.module), alias.name)
        else:
            value = computed(importlib.import_module if alias.asname else __import__, alias.name)
        frame.variables[alias.asname or alias.name.partition(".")[0]] = value


def _branch(frame: Frame, node: ast.If) -> None:
    code, test = current(), condition(frame, node.test)
    if is_known(test):
        run_block(frame, node.body if test else node.orelse)
        return
    before = frame.variables
    paths: list[Path] = []
    for block, body in zip(code.branch(test.name), (node.body, node.orelse), strict=True):
        code.block, frame.variables = block, dict(before)
        run_block(frame, body)
        frame.leave(paths)
    _go_on_after(frame, node, paths)


def _go_on_after(frame: Frame, node: ast.stmt, paths: list[Path]) -> None:
    frame.arrive_at(node)
    if paths:
        frame.variables = join(paths, frame.flow.live_after[node], frame.outer)


def _loop(frame: Frame, node: Loop) -> None:
    lessons, outer_jumps = current().lessons, (frame.breaks, frame.continues)
    steps = None
    if isinstance(node, ast.For):
        in_any_order = frame.is_reduction or frame.flow.accumulators(node) is not None
        steps = steps_of(evaluate(frame, node.iter), in_any_order)
    frame.breaks = []
    if steps is not None and (steps.unroll or node in lessons.unrolled):
        _turn_by_turn(frame, node, steps)
    else:
        try:
            _as_one_loop(frame, node, steps)
        except CannotCompile:
            # With a constant counter, more can be done.
            if steps is None or not isinstance(steps.count, int) or steps.count > _MOST_UNROLLED:
                raise
            lessons.unrolled.add(node)
            raise Restart from None
    exits, (frame.breaks, frame.continues) = frame.breaks, outer_jumps
    run_block(frame, node.orelse)
    frame.leave(exits)
    _go_on_after(frame, node, exits)


def _turn_by_turn(frame: Frame, node: Any, steps: Steps) -> None:
    if not isinstance(steps.count, int):
        raise CannotCompile("The length of this loop must not depend on the candidate")
    for number in range(steps.count):
        if current().block is None:
            return
        bind(frame, node.target, kept(steps.item(number)))
        if ends := _turn(frame, node):
            frame.variables = join(ends, frame.flow.live_at_head[node], frame.outer)


def _turn(frame: Frame, node: Loop) -> list[Path]:
    """Write the body, and return the paths that go round again."""
    frame.continues = []
    run_block(frame, node.body)
    frame.leave(frame.continues)
    frame.arrive_at(node)
    return frame.continues


def _as_one_loop(frame: Frame, node: Loop, steps: Steps | None) -> None:
    live, returns = frame.flow.live_at_head[node], len(frame.returns)
    for carried in attempts(dict(frame.variables), assigned_by([node]), live, frame.outer):
        frame.breaks = []
        del frame.returns[returns:]
        if isinstance(node, ast.For) and steps is not None:
            _for(frame, node, steps, carried)
        else:
            _while(frame, node, carried)


def _for(frame: Frame, node: ast.For, steps: Steps, carried: Carried) -> None:
    shared = frame.flow.accumulators(node) or {}
    cells = [(carried.cells[name], kind is ast.Add) for name, kind in shared.items()]
    accumulators = []
    if all(cell.kind[0] == "number" and cell.kind[1] != BOOL for cell, _ in cells):
        accumulators = [
            Accumulator(cell.slot, np.add if adds else np.multiply, 0 if adds else 1)
            for cell, adds in cells
        ]
        flags = (cell.is_python for cell, _ in cells if cell.is_python is not None)
        accumulators += [Accumulator(flag, np.logical_and, True) for flag in flags]
    with counting(steps.count, accumulators, node) as number:
        frame.variables = dict(at_head := carried.load())
        bind(frame, node.target, kept(steps.item(number)))
        carried.go_round(_turn(frame, node), at_head)
    frame.variables = carried.load()


def _while(frame: Frame, node: Any, carried: Carried) -> None:
    code, turns = current(), Slot(INT, 0, True)
    head = code.new_block()
    code.jump(head.label)
    code.block, end = head, None
    with code.within(OpenLoop(code.tick(), None, UNKNOWN_TURNS)):
        frame.variables = dict(at_head := carried.load())
        test = condition(frame, node.test)
        if not (is_known(test) and test):
            code.block, end = code.branch(cast(test, BOOL).name)
        turns.store(done := offset(1, turns.load()))
        message = f"A while loop went round {MOST_TURNS:,} times, so it may never end"
        check(all_hold(apply(np.less, done, MOST_TURNS), has_not_raised()), TimeoutError, message)
        carried.go_round(_turn(frame, node), at_head)
    code.jump(head.label)
    code.block, frame.variables = end, dict(at_head)
