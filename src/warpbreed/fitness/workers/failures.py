"""One call of a plain Python function, and how its exception gets from a worker to the caller."""

import contextlib
import pickle
import traceback
from typing import Any, NamedTuple

import cloudpickle

from warpbreed.errors import InputError
from warpbreed.fitness.binding import BoundFunction
from warpbreed.fitness.score import output_row

# The statuses of a failure. The last two end a run even if it goes on after errors.
RAISED, CRASHED, TIMED_OUT, BAD_RETURN, INTERRUPTED = range(1, 6)

ON_ERROR_ADVICE = 'Pass on_error="worst" to count such a candidate as the worst and go on.'


class Failure(NamedTuple):
    status: int
    error: BaseException


Outcome = list[float] | Failure  # the objectives and the violation, if all went well


class WorkerTraceback(Exception):
    """Shows where an exception came from: frames cannot leave their process."""


def try_call(call: BoundFunction, candidate: Any) -> Outcome:
    try:
        returned = call(candidate)
    except KeyboardInterrupt as error:
        return Failure(INTERRUPTED, error)
    except SystemExit as error:
        crash = ChildProcessError(
            f"The function called sys.exit({error.code!r}). {ON_ERROR_ADVICE}"
        )
        return Failure(CRASHED, crash.with_traceback(error.__traceback__))
    except BaseException as error:
        return Failure(RAISED, error)
    try:
        return output_row(returned)
    except InputError as error:
        return Failure(BAD_RETURN, error)
    except Exception as error:  # such as an integer too large for a float
        return Failure(RAISED, error)


def timed_out(seconds: float) -> Failure:
    message = f"The function took longer than timeout={seconds:g} s. {ON_ERROR_ADVICE}"
    return Failure(TIMED_OUT, TimeoutError(message))


def error_summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def error_headline(error: BaseException) -> str:
    """Without notes, of which pickle adds one for each level from Python 3.14 on."""
    return error_summary(error).partition("\n")[0]


def pack_error(error: BaseException) -> tuple[bytes, str, str]:
    """Many exceptions do not survive pickling, or come back with another message."""
    text, pickled = error_summary(error), b""
    for form in (error, _PortableError(error)):
        with contextlib.suppress(Exception):
            copy = pickle.loads(trial := cloudpickle.dumps(form))
            pickled = trial
            if error_summary(copy) == text:
                break
    return pickled, text, "".join(traceback.format_exception(error)).rstrip()


def unpack_error(pickled: bytes, text: str, frames: str) -> BaseException:
    try:
        error = pickle.loads(pickled)
    except Exception:  # its class exists only in the worker
        error = RuntimeError(text)
    error.__cause__ = WorkerTraceback(f"\n{frames}")
    return error


class _PortableError(NamedTuple):
    """Unpickles as the exception, without its `__init__` and with text for what cannot travel."""

    error: BaseException

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: _portable(value) for name, value in vars(self.error).items()}
        return _rebuild, (type(self.error), tuple(map(_portable, self.error.args)), state)


def _portable(value: Any) -> Any:
    try:
        pickle.loads(cloudpickle.dumps(value))
    except Exception:
        return repr(value)
    return value


def _rebuild(kind: type[BaseException], args: tuple[Any, ...], state: dict[str, Any]) -> Any:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(state)
    return error
