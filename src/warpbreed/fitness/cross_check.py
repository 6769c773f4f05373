"""Compares what a compiled function gave with what the function gives in Python."""

import contextlib
import functools
import math
import sys
import time
import warnings
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.compiler.errors import CannotCompile, NeedsPython
from warpbreed.compiler.ir_builder import Target
from warpbreed.compiler.kernel import run_once, translate
from warpbreed.fitness.base import RAISED_VIOLATION
from warpbreed.fitness.binding import Call
from warpbreed.fitness.compiled import Translation
from warpbreed.fitness.score import INFEASIBLE, loss_of, output_row, require_objectives
from warpbreed.fitness.workers.failures import headline
from warpbreed.spaces.domain import Domain
from warpbreed.spaces.variables import LOG

MOST_CHECKED = 8  # candidates at the start, and points of a front

Row = NDArray[Any]
Output = NDArray[np.float64]  # the objectives as returned, then the violation


class _Tolerance(NamedTuple):
    relative: float
    absolute: float  # of the size of early scores
    step: float  # to a neighbour, relative


_TOLERANCES = {8: _Tolerance(1e-9, 1e-12, 1e-11), 4: _Tolerance(1e-4, 1e-6, 1e-4)}
_MATERIAL = 1e-3  # the share of a score beyond which a loss to rounding is not put up with
_LEVELS_OF_STEP = 4  # the two sides of a step, each of which may straddle two levels
_ENOUGH_SECONDS = 0.003  # no further early candidate is started after this
_EARLY_SECONDS, _FINAL_SECONDS, _SHARE_OF_RUN = 0.03, 0.3, 0.05  # at which a call is given up
_QUICK_WORK = 2e5  # Python takes a few milliseconds for it
_NOISY_WORK, _MOST_NOISY, _NEIGHBOURS_TRIED = 2e8, 256, 4


class Scored(NamedTuple):
    """Candidates on the host, with a row of each array for each."""

    rows: NDArray[Any]
    outputs: NDArray[np.float64]


class _OutOfTime(BaseException):
    """It passes through the user's function."""


class CrossCheck:
    """Its methods raise NeedsPython if the two differ by more than rounding."""

    def __init__(self, call: Call, domain: Domain, translation: Translation, sign: float) -> None:
        self._call, self._domain, self._translation, self._sign = call, domain, translation, sign
        self._tolerance = _TOLERANCES[domain.precision.itemsize]
        self._scales = np.append(np.zeros(translation.objectives), 1.0)
        self._deadline, self._error = math.inf, ""
        self.has_started = False

    def check_start(self, sample: Scored) -> None:
        self.has_started, started = True, time.perf_counter()
        sizes = np.abs(sample.outputs[[not _is_worst(each) for each in sample.outputs]])
        least = np.where(sizes > 0, sizes, math.inf).min(axis=0, initial=math.inf)
        self._scales = np.where(least < math.inf, least, self._scales)
        with self._allowing(_EARLY_SECONDS):
            for row, output in zip(*sample, strict=True):
                theirs = self._in_python(row)
                if not self._agree(output, theirs):
                    self._require_rounding(row, output, theirs)
                if time.perf_counter() - started > _ENOUGH_SECONDS:
                    break

    def checked_result(self, best: Scored, seconds: float, is_final: bool) -> Scored:
        """Where rounding matters, Python's score replaces ours, and a neighbour may replace a row.

        `seconds` is the length of the run. If it `is_final`, rounding is never a reason to raise.
        """
        rows, outputs = best.rows.copy(), best.outputs.copy()
        with self._allowing(max(_FINAL_SECONDS, _SHARE_OF_RUN * seconds)):
            for at in np.unique(np.linspace(0, len(rows) - 1, MOST_CHECKED).astype(int)):
                ours, theirs = best.outputs[at], self._in_python(rows[at])
                if self._agree(ours, theirs):
                    continue
                is_erratic = self._require_rounding(rows[at], ours, theirs)
                outputs[at] = theirs
                if self._is_much_worse(theirs, ours):  # it lies on the edge of a step
                    step = self._tolerance.step
                    if is_erratic:  # any other point is rounded anew, so the nearest will do
                        step = float(np.finfo(self._domain.precision).eps)
                    tried = [(r, self._in_python(r)) for r in self._neighbours(rows[at], step)]
                    tried.append((best.rows[at], theirs))
                    rows[at], outputs[at] = min(tried, key=lambda each: self._loss(each[1]))
                is_noise = is_erratic and self._loss(outputs[at]) < INFEASIBLE
                if self._is_much_worse(outputs[at], ours) and not (is_final or is_noise):
                    raise self._mismatch(best.rows[at], ours, theirs)
        return Scored(rows, outputs)

    def why_worst(self, row: Row) -> str:
        """A sentence on a candidate that has no finite score, if there is more to say."""
        with self._allowing(_FINAL_SECONDS):
            output = self._in_python(row)
            if self._error:
                return f"For one of them, the function raises {self._error}."
            if self._translation.for_cpu.skips_gaps and not _is_worst(output):
                return (
                    "Each gave NaN in a row of a pandas column in which the data have no gap. To "
                    "leave such rows out, use np.nansum or np.nanmean."
                )
        return ""

    @contextlib.contextmanager
    def _allowing(self, seconds: float) -> Iterator[None]:
        self._deadline = time.perf_counter() + seconds
        with contextlib.suppress(_OutOfTime):
            yield

    def _in_python(self, row: Row) -> Output:
        module, count = self._translation.for_cpu, self._translation.objectives
        may_be_slow = module.has_open_loops or module.work > _QUICK_WORK
        limit = _until(self._deadline, module.user_files)
        self._error = ""
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                np.errstate(all="ignore"),
                limit if may_be_slow else contextlib.nullcontext(),
            ):
                returned = self._call(self._domain.candidate(row))
            return np.array(require_objectives(output_row(returned), count))
        except Exception as error:
            self._error = headline(error)
            return np.append(np.full(count, math.nan), RAISED_VIOLATION)

    def _margin(self, output: Output) -> Output:
        relative, absolute, _ = self._tolerance
        return relative * np.abs(output) + absolute * np.minimum(self._scales, 1.0)

    def _agree(self, ours: Output, theirs: Output) -> bool:
        if _is_worst(ours):
            has_raised = ours[-1] == RAISED_VIOLATION
            is_narrow = self._domain.precision.itemsize == 4  # so it overflows sooner than Python
            is_meant = is_narrow or (has_raised and self._translation.for_cpu.skips_gaps)
            return is_meant or _is_worst(theirs)
        return not _is_worst(theirs) and bool(np.all(np.abs(ours - theirs) <= self._margin(ours)))

    def _require_rounding(self, row: Row, ours: Output, theirs: Output) -> bool:
        """Both must lie among the scores that the row gets when it is rounded in other ways.

        Return whether those scatter widely, as in chaos or in the logarithm of an exact fit.
        """
        outputs = self._with_noise(np.tile(row, (self._noisy_count, 1)))
        finite = outputs[[not _is_worst(each) for each in outputs]]
        level = self._material(ours) or math.inf
        is_erratic = len(np.unique(np.floor(finite[:, 0] / level))) > _LEVELS_OF_STEP

        def is_among(output: Output) -> bool:
            if _is_worst(output) or not len(finite):
                return _is_worst(output) and (is_erratic or len(finite) < len(outputs))
            slack = 2 * np.ptp(finite, axis=0) + self._margin(output)
            return bool(
                np.all((finite.min(0) - slack <= output) & (output <= finite.max(0) + slack))
            )

        if not (is_among(ours) and is_among(theirs)):
            raise self._mismatch(row, ours, theirs)
        return is_erratic

    def _material(self, ours: Output) -> float:
        return _MATERIAL * float(np.fmax(np.nan_to_num(abs(ours[0])), self._scales[0]))

    def _loss(self, output: Output) -> float:
        is_feasible = 0 <= output[-1] <= self._margin(output)[-1]
        return loss_of(self._sign * output[0], 0.0 if is_feasible else output[-1])

    def _is_much_worse(self, output: Output, ours: Output) -> bool:
        loss = self._loss(ours)
        return loss < INFEASIBLE and self._loss(output) > loss + self._material(ours)

    def _neighbours(self, row: Row, step: float) -> NDArray[Any]:
        """The best of the rows whose real variables are a little different."""
        domain, rng = self._domain, np.random.default_rng(0)
        steps = rng.normal(0, step, (self._noisy_count, len(row)))
        steps *= (domain.kinds <= LOG) & (domain.structure is None)
        if not steps.any():
            return row[None][:0]
        moved = np.clip(row * (1 + steps), domain.low, domain.high).astype(row.dtype)
        losses = list(map(self._loss, self._with_noise(moved)))
        return moved[np.argsort(losses, kind="stable")[:_NEIGHBOURS_TRIED]]

    @property
    def _noisy_count(self) -> int:
        return int(np.clip(_NOISY_WORK / self._translation.for_cpu.work, 8, _MOST_NOISY))

    @functools.cached_property
    def _noisy_module(self) -> Any:
        entry = self._translation.entry._replace(is_pure=False)  # which compiles sooner
        try:
            return translate(entry, Target(self._domain.precision, is_noisy=True))
        except CannotCompile:  # it has become too long
            return self._translation.for_cpu

    def _with_noise(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        started = time.perf_counter()
        outputs = run_once(self._noisy_module, rows, self._translation.objectives + 1)
        self._deadline += time.perf_counter() - started
        return outputs

    def _mismatch(self, row: Row, ours: Output, theirs: Output) -> NeedsPython:
        candidate = self._domain.candidate(row)
        in_python = f"raises {self._error}" if self._error else f"gives {_described(theirs)}"
        error = NeedsPython(
            f"Compiled code gives {_described(ours)} where Python {in_python}.\n"
            f"  The candidate is {candidate!r:.200}"
        )
        vars(error)["candidate"] = candidate
        return error


def _is_worst(output: Output) -> bool:
    return not (np.isfinite(output).all() and output[-1] >= 0)


def _described(output: Output) -> str:
    if output[-1] == RAISED_VIOLATION:
        return "an error"
    scores = ", ".join(f"{value:.10g}" for value in output[:-1][:MOST_CHECKED])
    return scores + f" with a violation of {output[-1]:.4g}" * bool(output[-1])


@contextlib.contextmanager
def _until(deadline: float, files: Collection[str]) -> Iterator[None]:
    """Leave the code of these files at the deadline: a compiled second can take Python an hour."""

    def trace(frame: Any, event: str, argument: object) -> Any:
        if frame.f_code.co_filename not in files:
            return None
        if time.perf_counter() > deadline:
            raise _OutOfTime
        return trace

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(outer)
