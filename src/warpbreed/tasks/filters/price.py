"""A filter's score is its error plus a price for each operation. `stop_at` is about the error."""

from typing import Any

from warpbreed.engine.loop import INTERRUPTED
from warpbreed.engine.minimize import minimize
from warpbreed.engine.result import Result
from warpbreed.engine.snapshot import Snapshot

PRICE = 1e-4  # in grey levels
_ROUNDING = 1e-4  # the error that float32 leaves of an exact convolution


def error_of(best: Result | Snapshot) -> float:
    return max(0.0, float(best.fun - PRICE * best.x.operations))


def minimize_priced(function: Any, space: Any, **options: Any) -> Result:
    """Raising stop_at by the price of all nodes would let short filters pass that are wrong."""
    stop_at, callback = options.get("stop_at"), options.get("callback")
    if stop_at is None or not (callback is None or callable(callback)):
        return minimize(function, space, **options)

    def is_reached(best: Result | Snapshot) -> bool:
        return bool(error_of(best) <= stop_at + _ROUNDING)

    def watch(snapshot: Snapshot) -> object:
        answer = None if callback is None else callback(snapshot)
        return is_reached(snapshot) or answer

    options["callback"] = watch
    result = minimize(function, space, **options)
    if is_reached(result) and result.violation == 0 and result.stopped_by != INTERRUPTED:
        counts = result.message.partition(":")[2].removesuffix(" It did not reach stop_at.")
        result.success, result.stopped_by = True, "stop_at"
        result.message = f"Reached stop_at:{counts}"
    return result


def recheck_stop_at(result: Result, error: float, stop_at: float | None) -> None:
    """The search saw a sample, and `error` is that on all pixels."""
    if result.success and stop_at is not None and error > stop_at + _ROUNDING:
        result.success = False
        result.message += f" But on all pixels the error is {error:.4g}, which is above stop_at."
