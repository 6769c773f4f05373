"""What runs in a worker process: it loads the function, then scores chunks of rows.

Requests come as pickles on standard input. Replies go to a pipe of their own, so the function may
print. Each evaluation is answered at once, so the first one unanswered caused any crash.
"""

import contextlib
import io
import os
import pickle
import struct
import sys
import time
from collections.abc import Callable
from typing import Any, BinaryIO

from warpbreed.fitness.random_streams import RandomStreams, seed_global_generators
from warpbreed.fitness.workers.failures import Failure, error_summary, pack_error
from warpbreed.fitness.workers.pandas_nans import PandasWatcher

# A reply is a length, then a pickle of one of these and its content.
READY, UNLOADABLE, SCORED, FAILED, CHUNK_CUT_SHORT, COMPILING, COMPILED = range(7)
LENGTH = struct.Struct("<Q")
_MAX_CHUNK_SECONDS = 0.05  # after that, other workers may have the rest

Reply = Callable[[int, Any], None]

is_loading = False


def serve(pipe: int) -> None:
    os.set_inheritable(pipe, False)
    requests = open(os.dup(0), "rb")  # noqa: SIM115
    with open(os.devnull) as nothing:  # or a simulator might read the requests
        os.dup2(nothing.fileno(), 0)
    if isinstance(sys.stdout, io.TextIOWrapper):  # whole lines, or workers would mix theirs
        sys.stdout.reconfigure(line_buffering=True, write_through=False)

    def reply(kind: int, content: Any) -> None:
        data = pickle.dumps((kind, content))
        replies.write(LENGTH.pack(len(data)) + data)
        replies.flush()

    # All three errors mean that the parent has gone, or has closed the pool.
    disconnects = contextlib.suppress(EOFError, OSError, pickle.UnpicklingError)
    with disconnects, requests, open(pipe, "wb") as replies:
        _work(requests, reply)


def _work(requests: BinaryIO, reply: Reply) -> None:
    global is_loading
    sys.argv, job = pickle.load(requests)
    try:
        is_loading = True
        call, domain = pickle.loads(job)
        streams, watcher = RandomStreams(call), PandasWatcher(call)
        seed_global_generators()
        is_loading = False
    except BaseException as error:
        reply(UNLOADABLE, error_summary(error))
        return
    del job
    _report_compiling(reply)
    reply(READY, None)
    while True:
        generation, indices, rows = pickle.load(requests)
        end = time.perf_counter() + _MAX_CHUNK_SECONDS
        with watcher.calling() as evaluate:
            for position, row in enumerate(rows):
                if position and time.perf_counter() > end:
                    reply(CHUNK_CUT_SHORT, None)
                    break
                streams.start(generation, indices[position])
                outcome = evaluate(domain.candidate(row))
                if isinstance(outcome, Failure):
                    reply(FAILED, (outcome.status, pack_error(outcome.error), outcome.cause))
                else:
                    reply(SCORED, outcome)


def _report_compiling(reply: Reply) -> None:
    """Tell the pool when Numba compiles, which each new worker does and the timeout must omit."""
    events = sys.modules.get("numba.core.event")
    if events is None:
        return

    class Listener(events.Listener):  # type: ignore[name-defined]
        depth = 0

        def on_start(self, event: object) -> None:
            self.depth += 1
            if self.depth == 1:
                reply(COMPILING, None)

        def on_end(self, event: object) -> None:
            self.depth -= 1
            if self.depth == 0:
                reply(COMPILED, None)

    events.register("numba:compiler_lock", Listener())
