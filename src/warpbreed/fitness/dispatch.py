"""Chooses how the user's function is run, and on which device."""

from collections.abc import Callable
from typing import Any, NamedTuple

from warpbreed.compiler.errors import CannotCompile
from warpbreed.devices.base import Device
from warpbreed.devices.selection import thread_count
from warpbreed.errors import InputError, one_of, real_number
from warpbreed.fitness.base import DeviceFunction, Fitness
from warpbreed.fitness.batched import BATCHED_KINDS, BatchedFitness
from warpbreed.fitness.binding import Call, past_arithmetic_errors
from warpbreed.fitness.compiled import CompiledFitness, Translation, translate_fitness
from warpbreed.fitness.cross_check import CrossCheck
from warpbreed.fitness.evaluation_log import EvaluationLog
from warpbreed.fitness.grammar_cache import SentenceFitness
from warpbreed.fitness.multi_device import SharedFitness
from warpbreed.fitness.python import PythonFitness
from warpbreed.spaces.domain import Domain
from warpbreed.storage.state import State

_MISMATCH = "why plain Python"


class Evaluation(NamedTuple):
    """The user's choices. `minimize` describes them."""

    kind: str
    device: str
    n_jobs: int | None
    timeout: float | None
    tolerant: bool
    mismatch: str = ""  # why a run that began compiled went over to plain Python

    def in_python(self, mismatch: str) -> "Evaluation":
        return self._replace(kind="python", mismatch=mismatch)

    def resumed(self, earlier: State | None) -> "Evaluation":
        mismatch = earlier and earlier.parts.get(_MISMATCH)
        return self.in_python(str(mismatch)) if mismatch and self.kind == "auto" else self

    def keep(self, state: State) -> None:
        if self.mismatch and not state.is_restoring:
            state.value(_MISMATCH, self.mismatch)

    @property
    def is_batched(self) -> bool:
        return self.kind in BATCHED_KINDS


def checked_evaluation(
    kind: object, device: Any, n_jobs: Any, timeout: object, on_error: object, log: object
) -> Evaluation:
    kind = one_of("evaluation", kind, ("auto", "compiled", "python", *BATCHED_KINDS))
    tolerant = one_of("on_error", on_error, ("raise", "worst")) == "worst"
    seconds = None if timeout is None else real_number("timeout", timeout, above=0)
    needs = {"timeout": timeout is not None, "log": log is not None}
    needs["on_error='worst'"] = tolerant and kind in BATCHED_KINDS
    for name in (name for name, is_given in needs.items() if is_given):
        if kind not in ("auto", "python"):
            raise InputError(f"{name} needs evaluation='python', not {kind!r}. Leave one out.")
        kind = "python"
    if kind == "cupy" and device == "cpu":
        raise InputError("evaluation='cupy' needs a GPU. Use device='cuda', or 'batched'.")
    return Evaluation(kind, device, n_jobs, seconds, tolerant)


class Scoring:
    """How the user's function will be run."""

    def __init__(
        self, call: Call, domain: Domain, choices: Evaluation, note: Callable[[str], None]
    ) -> None:
        self._call, self._domain, self._choices, self._note = call, domain, choices, note
        self.kind, self._reason = choices.kind, choices.mismatch
        self._translation: Translation | None = None
        if choices.mismatch:
            self._call = past_arithmetic_errors(call)
        elif isinstance(call, DeviceFunction) and self.kind != "python":
            self.kind = "compiled"
        elif domain.grammar is not None:
            self.kind = _kind_for_text(self.kind)
        elif self.kind in ("auto", "compiled"):
            try:
                self._translation = translate_fitness(call, domain, choices.tolerant)
                self.kind = "compiled"
            except CannotCompile as refusal:
                if self.kind == "compiled":
                    raise InputError(f"The function cannot be compiled. {refusal}") from None
                self.kind, self._reason = "python", str(refusal)
                note(
                    f"The function runs as plain Python, because it cannot be compiled. {refusal}\n"
                    "Pass evaluation='python' if that is fine."
                )
        self.device = choices.device
        if self.device == "auto":  # a GPU is of no use to a function that runs on the host
            self.device = {"python": "cpu", "numpy": "cpu", "cupy": "cuda"}.get(self.kind, "auto")

    def cross_check(self, sign: float) -> CrossCheck | None:
        """For a function of the user's that is compiled."""
        return self._translation and CrossCheck(self._call, self._domain, self._translation, sign)

    def start(
        self, device: Device, n_jobs: int | None, log: EvaluationLog | None = None
    ) -> Fitness:
        """The device must be open."""
        fitness: Fitness
        has_text = self._domain.grammar is not None and self.kind != "compiled"
        if self.kind == "python":
            options = thread_count(n_jobs), self._choices.timeout, self._choices.tolerant, log
            fitness = PythonFitness(
                device, self._domain, self._call, *options, self._reason, self._note
            )
        elif device.helpers and not has_text:
            fitness = SharedFitness(device, self._on)
        else:
            fitness = self._on(device)
        return SentenceFitness(device, self._domain, fitness) if has_text else fitness

    def _on(self, device: Device) -> Fitness:
        if isinstance(self._call, DeviceFunction):
            return self._call._fitness(device, self._domain)
        if self._translation is not None:
            return CompiledFitness(device, self._domain, self._call, self._translation)
        return BatchedFitness(device, self._domain, self._call, self.kind)


def _kind_for_text(kind: str) -> str:
    if kind not in (
        kinds := {"auto": "python", "python": "python", "batched": "numpy", "numpy": "numpy"}
    ):
        raise InputError(
            f"A sentence is text, so evaluation={kind!r} cannot take it. Leave that out, or use "
            "'batched' to get a generation's new sentences at once."
        )
    return kinds[kind]
