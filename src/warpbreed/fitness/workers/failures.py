"""One call of a plain Python function, and how its exception gets from a worker to the caller."""

import contextlib
import pickle
import traceback
from typing import Any, NamedTuple

import cloudpickle

from warpbreed.errors import InputError
from warpbreed.fitness.binding import BoundFunction
from warpbreed.fitness.score import output_row

# The statuses of a failure. The last two end a run even with on_error="worst".
RAISED, CRASHED, TIMED_OUT, BAD_RETURN, INTERRUPTED = range(1, 6)

_ADVICE = 'Pass on_error="worst" to count such a candidate as the worst and go on.'


class Failure(NamedTuple):
    """A call that gave no score, and the exception to raise for it."""

    status: int
    error: BaseException
    cause: str = ""  # of a crash or a timeout: the message without its advice

    def summary(self) -> str:
        """Return the exception's type and message, without advice."""
        name = type(self.error).__name__
        return f"{name}: {self.cause}" if self.cause else error_summary(self.error)


Outcome = list[float] | Failure  # the objectives and the violation, if all went well


class WorkerTraceback(Exception):
    """Carries a worker's traceback as text, since frames cannot leave their process."""


def try_call(call: BoundFunction, candidate: Any) -> Outcome:
    """Call the function once, and return its scores or its failure."""
    try:
        returned = call(candidate)
    except KeyboardInterrupt as error:
        return Failure(INTERRUPTED, error)
    except SystemExit as error:
        failure = crashed(f"The function called sys.exit({error.code!r}).")
        failure.error.with_traceback(error.__traceback__)
        return failure
    except BaseException as error:
        return Failure(RAISED, error)
    try:
        return output_row(returned)
    except InputError as error:
        return Failure(BAD_RETURN, error)
    except Exception as error:  # such as an integer too large for a float
        return Failure(RAISED, error)


def crashed(cause: str) -> Failure:
    return Failure(CRASHED, ChildProcessError(f"{cause} {_ADVICE}"), cause)


def timed_out(seconds: float) -> Failure:
    cause = f"The function took longer than timeout={seconds:g} s."
    return Failure(TIMED_OUT, TimeoutError(f"{cause} {_ADVICE}"), cause)


def error_summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def error_headline(error: BaseException) -> str:
    """Return a summary's first line, without the notes that pickle adds from Python 3.14 on."""
    return error_summary(error).partition("\n")[0]


def pack_error(error: BaseException) -> tuple[bytes, str, str]:
    """Return an exception's pickle, summary and traceback. Many do not survive plain pickling."""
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
