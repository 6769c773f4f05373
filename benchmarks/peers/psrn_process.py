"""Runs PSRN (Ruan et al., 2026) in a process of its own, which keeps its network between tables.

The settings are those of its command `psrn-run`, with constants on. PSRN looks at the clock only
between rounds, and a round may take long, raise or hang. None of that may end a benchmark.
"""

import contextlib
import functools
import multiprocessing
import os
import random
import signal

import numpy as np
import sympy

# The nearest to ours of the sets that PSRN ships a duplicate-removal mask for. It adds the cube.
# Its manual advises the Semi operators, which take each pair in one order, to save memory.
_OPERATORS = ["Add", "Mul", "SemiSub", "SemiDiv", "Identity", "Sin", "Cos", "Exp", "Log", "Sqrt",
              "Pow2", "Pow3"]  # fmt: skip
_INPUTS, _SAMPLED_VARIABLES, _SAMPLED_ROWS, _FITTED_FORMULAS = 5, 3, 100, 10
_CPU_LAYERS, _GPU_LAYERS = 2, 3  # a round with three would take minutes on a CPU
_MAX_OVERRUN = 4  # times the limit, after which a round is cut short
_KILL_SECONDS, _START_SECONDS = 10, 120


class Failure(Exception):
    """PSRN gave no formula for a table. The message is the reason."""


class _Overrun(BaseException):
    """Not an Exception, since PSRN catches those and goes on."""


def _raise_overrun(*_):
    raise _Overrun


def _regressor(device):
    import torch
    from psrn import PSRN_Regressor

    layers = _CPU_LAYERS if device == "cpu" else _GPU_LAYERS
    stage = {
        "operators": _OPERATORS,
        "n_psrn_inputs": _INPUTS,
        "n_sample_variables": _SAMPLED_VARIABLES,
    }
    regressor = PSRN_Regressor(
        use_const=True,
        n_symbol_layers=layers,
        use_dr_mask=layers == _GPU_LAYERS,
        device=torch.device(device),
        token_generator_config={"base": {"has_const": True, "tokens": _OPERATORS}},
        stage_config={"default": stage, "stages": [{}]},
    )
    # This loads the GPU's kernels, which no table should be charged for.
    rows = torch.ones(2, _INPUTS + 1, device=device)
    regressor.net.score_mse(rows[:, 1:], rows[:, :1]).topk(_FITTED_FORMULAS)[0].tolist()
    return regressor


def _search(regressor, features, values, limits):
    """The text of the front's formula with the lowest error, with which PSRN predicts."""
    import torch

    torch.set_num_threads(limits.threads)
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(limits.seed)
    regressor.stages_config["default"]["time_limit"] = limits.seconds
    regressor.variables_repr = [f"x{k}" for k in range(features.shape[1])]
    regressor.pareto_frontier = []
    # Given as tensors, the rows stay in float64 for the fit of the constants.
    table = torch.tensor(features), torch.tensor(values[:, None])
    with contextlib.suppress(_Overrun):
        try:
            # It repeats, because PSRN has a bare `except`.
            signal.setitimer(signal.ITIMER_REAL, _MAX_OVERRUN * limits.seconds, 0.5)
            regressor.fit(*table, _SAMPLED_ROWS, top_k=_FITTED_FORMULAS, real_time_display=False)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    return regressor.get_pf(sort_by="mse")[0][0]


def _serve(connection, device):
    signal.signal(signal.SIGALRM, _raise_overrun)
    with open(os.devnull, "w") as nowhere:
        with contextlib.redirect_stdout(nowhere):
            regressor = _regressor(device)
        connection.send(None)
        with contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
            while True:
                problem = connection.recv()
                try:
                    answer = _search(regressor, *problem)
                except (Exception, KeyboardInterrupt) as error:  # its own timeouts raise the latter
                    answer = Failure(f"{type(error).__name__}: {error}"[:200])
                connection.send(answer)


@functools.cache
def start(device):
    """The process and the connection to it, once its network is built."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, device), daemon=True)
    process.start()
    theirs.close()
    with contextlib.suppress(EOFError):
        if ours.poll(_START_SECONDS):
            ours.recv()
            return process, ours
    process.kill()
    raise RuntimeError("PSRN did not start. Any error of its own is printed above.")


def find_formula(features, values, limits):
    """PSRN's formula in SymPy. After a `Failure`, the next table gets a new process."""
    process, connection = start(limits.device)
    try:
        connection.send((features.to_numpy(float), np.asarray(values, float), limits))
        has_answered = connection.poll(_MAX_OVERRUN * limits.seconds + _KILL_SECONDS)
        answer = connection.recv() if has_answered else Failure("It hung.")
    except (EOFError, OSError):
        answer = Failure("Its process died.")
    if isinstance(answer, Failure):
        process.kill()  # an error may have left CUDA unusable
        start.cache_clear()
        raise answer
    return sympy.sympify(answer, {f"x{k}": sympy.Symbol(name) for k, name in enumerate(features)})
