"""`circuit`: gates that match a truth table."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from warpbreed.algorithms.base import AlgorithmSpec
from warpbreed.algorithms.one_plus_lambda import Lineages
from warpbreed.engine.loop import INTERRUPTED
from warpbreed.engine.stopping import Limits
from warpbreed.errors import InputError, warn
from warpbreed.machine.gates import Gate
from warpbreed.optimize.minimize import minimize
from warpbreed.optimize.result import Result
from warpbreed.optimize.verification import device_after_search
from warpbreed.programs.program import Program
from warpbreed.programs.spaces import Cartesian, choose_gates
from warpbreed.programs.truth_tables import TruthTable, rare_errors_message
from warpbreed.tasks.common import reword_mismatch
from warpbreed.text import counted

GATES = ("and", "or", "xor", "nand", "nor", "not")
_SEARCH = Lineages(children=32, rivalry=20)
# Circuits shrink best with little room to spare, so each round of shortening tightens it again.
_SHORTENERS, _ROOM, _ROUND_GENERATIONS, _IDLE_ROUNDS = 8, 1.5, 500, 3
_SHORTENING = Lineages(_SHORTENERS, children=8, rivalry=100)


class Circuit:
    """The best circuit that was found. Printing it shows its gates.

    Attributes
    ----------
    program
        Call it with the inputs. Its `operations` are its gates.
    wrong : int or None
        The output bits that it gets wrong, over every case of the table. None if that was not
        checked, because a table of over 22 inputs has errors in its samples already.
    result : wb.Result
        The search's history, seed, device and so on. It has `success` only if `wrong` is 0.
    """

    def __init__(self, program: Program, wrong: int | None, cases: int, result: Result) -> None:
        self.program, self.wrong, self._cases, self.result = program, wrong, cases, result

    def __repr__(self) -> str:
        gates, wrong = self.program.operations, self.wrong
        verdict = "not checked on every case" if self.result.fun == 0 else "wrong on some cases"
        if wrong is not None:
            verdict = f"{counted(wrong, 'wrong bit')} in" if wrong else "right on"
            verdict += f" all {self._cases:,} cases"
        return f"{self.result.message}\n{counted(gates, 'gate')}, {verdict}.\n{self.program}"


def circuit(
    table: TruthTable,
    gates: Sequence[str] = GATES,
    *,
    nodes: int = 600,
    algorithm: AlgorithmSpec | None = None,
    **options: Any,
) -> Circuit:
    """Evolve a circuit until it matches the table, shorten it, and check it on every case.

    Parameters
    ----------
    table : wb.TruthTable
    gates : list of str
        Choose from `and or xor nand nor not if`.
    nodes : int
        The most gates. The search is quickest with ten times as many as the circuit needs.
    algorithm, **options
        As for `minimize`. Shortening gets what the search leaves of `max_time`. The check on
        every case comes on top of that.
    """
    if not isinstance(table, TruthTable):
        raise InputError(f"circuit needs a wb.TruthTable, not {table!r:.60}.")
    chosen = choose_gates(gates)
    space = Cartesian(table.inputs, chosen, outputs=table.outputs, nodes=nodes)
    options = {"stop_at": 0} | options
    with reword_mismatch():
        result = minimize(
            table._with_penalty(0.0), space, algorithm=algorithm or _SEARCH, **options
        )
    device = device_after_search(result, options.get("islands"))
    where: dict[str, Any] = {"device": device, "n_jobs": options.get("n_jobs")}
    program, wrong = result.x, None
    if result.fun == 0 and result.stopped_by != INTERRUPTED:
        program = _shorten(table, chosen, nodes, result, _seconds_left(result, options), where)
    if table._is_whole:
        wrong = table._wrong(program)
    elif result.fun == 0:
        program, wrong = _checked(table, program, result.x, where)
    if result.success and wrong != 0:
        unproven = (
            rare_errors_message(wrong)
            if wrong
            else "But the circuit was not checked on every case."
        )
        result.success = False
        result.message += " But the circuit is wrong." if result.fun > 0 else f" {unproven}"
    return Circuit(program, wrong, table.cases, result)


def _seconds_left(found: Result, options: dict[str, Any]) -> float:
    """A search that was limited by a count leaves the default time."""
    limits = Limits(*map(options.get, ("max_time", "max_generations", "max_evaluations"))).checked()
    if limits.max_time is None:
        return Limits().checked().max_time or 0.0
    return limits.max_time - found.seconds


def _shorten(
    table: TruthTable,
    gates: Sequence[Gate],
    nodes: int,
    found: Result,
    seconds: float,
    where: dict[str, Any],
) -> Program:
    program: Program = found.x
    with contextlib.suppress(KeyboardInterrupt):  # between two rounds
        least_error = table._subsets()[-1].scale
        sized = table._with_penalty(least_error / (2 * nodes))  # all gates weigh less than an error
        idle, seeds = 0, np.random.default_rng(found.seed)
        while idle < _IDLE_ROUNDS and seconds > 0:
            room = min(int(_ROOM * program.operations) + 1, nodes)
            result = minimize(
                sized,
                Cartesian(table.inputs, gates, outputs=table.outputs, nodes=room),
                algorithm=_SHORTENING,
                x0=[program] * _SHORTENERS,
                max_generations=_ROUND_GENERATIONS,
                max_time=seconds,
                seed=int(seeds.integers(2**31)),
                **where,
            )
            seconds, idle = seconds - result.seconds, idle + 1
            if result.x.operations < program.operations and result.fun < least_error:
                program, idle = result.x, 0
            if result.stopped_by == INTERRUPTED:
                break
    return program


def _checked(
    table: TruthTable, short: Program, long: Program, where: dict[str, Any]
) -> tuple[Program, int | None]:
    """Return the better one, and its wrong bits. Shortening drops gates that no sample needs."""
    wrong = None
    try:
        wrong = table._wrong_in_all(short, **where)
        if wrong and long is not short:
            before = table._wrong_in_all(long, **where)
            if before is not None and before < wrong:
                return long, before
    except KeyboardInterrupt:
        warn("Interrupted: the circuit is right on the samples, and was not checked further.")
    return short, wrong
