"""`minimize` and `maximize`."""

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from warpbreed.algorithms.base import AlgorithmSpec
from warpbreed.compiler.errors import NeedsPython
from warpbreed.devices.random import choose_seed
from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.engine.history import History
from warpbreed.engine.islands.settings import Islands, checked_islands
from warpbreed.engine.loop import INTERRUPTED
from warpbreed.engine.progress import Progress
from warpbreed.engine.stopping import Limits
from warpbreed.errors import InputError, check_choice, warn
from warpbreed.files import FilePath, check_path
from warpbreed.fitness.binding import add_constraints, bind_function
from warpbreed.fitness.dispatch import EvaluationOptions, FitnessFactory, check_evaluation_options
from warpbreed.fitness.evaluation_log import EvaluationLog
from warpbreed.fitness.signature.function_signature import FunctionSignature
from warpbreed.optimize.callback import Snapshot
from warpbreed.optimize.result import Result
from warpbreed.optimize.run import Job, run_alone, run_on_islands
from warpbreed.optimize.run_signature import run_signature
from warpbreed.optimize.state import OptimizationSpec, check_algorithm
from warpbreed.optimize.verification import verify_result
from warpbreed.spaces.domain import Domain

_Parameters = ParamSpec("_Parameters")


def _optimize(
    sign: float,
    /,
    function: Callable[..., Any],
    space: Any,
    *,
    args: Any = (),
    algorithm: AlgorithmSpec | None = None,
    constraints: Any = None,
    x0: Any = None,
    max_time: float | None = None,
    max_generations: int | None = None,
    max_evaluations: int | None = None,
    stop_at: float | None = None,
    callback: Callable[[Snapshot], object] | None = None,
    seed: int | None = None,
    device: str | Sequence[str] = "auto",
    n_jobs: int | None = None,
    evaluation: str = "auto",
    timeout: float | None = None,
    on_error: str = "raise",
    log: FilePath | None = None,
    checkpoint: FilePath | None = None,
    on_change: str = "raise",
    islands: Islands | None = None,
    verbose: bool = False,
) -> Result:
    """Search `space` for the candidate to which `function` gives the {best} score.

    Parameters
    ----------
    function
        `function(x, *args)` scores one candidate. It returns a number, a tuple of objectives, or
        `wb.Score(objectives, constraints)`. A score that is not finite ranks worst.
    space
        wb.Reals, wb.Integers, wb.Bits, wb.Permutations, wb.Choice, a dict of them, or a list of
        (low, high) pairs. A dict's values go to the parameters of the same names if the function
        has them, and otherwise as a dict. Or wb.Trees, wb.Linear, wb.Cartesian or wb.Grammar.
    args : tuple
        More arguments for the function.
    algorithm : optional
        wb.DE(), wb.GA(), wb.CMAES(), wb.ES(), wb.PSO(), wb.NSGA2(), wb.CompactGA(),
        wb.CompactDE(), wb.BOA(), wb.COIN(), wb.AntColony(), wb.Lineages(), or your own
        wb.Algorithm. By default one is chosen, and named in the result.
    constraints : optional
        One of SciPy's constraints, or a list of them.
    x0 : optional
        A candidate or a list of candidates for the first generation.
    max_time : float, optional
        Seconds to search; compiling does not count. With none of the three `max_` limits, 10.
    max_generations : int, optional
        The random first generation counts as one.
    max_evaluations : int, optional
        No generation is started that would pass this.
    stop_at : float, optional
        Stop once a feasible score is this good.
    callback : optional
        Called after each generation with an object that has `generation`, `evaluations`, `seconds`,
        `x`, `fun`, `population` and `scores`. It returns True to stop.
    seed : int, optional
        By default one is drawn, and kept in the result.
    device : str or list
        "auto", "cpu", "cuda", or "cuda:1" for GPU 1. Several share the evaluations, or the islands.
    n_jobs : int, optional
        CPU threads or worker processes. By default, all cores. It does not change the result.
    evaluation : str
        "compiled", or "python" for worker processes. "auto" compiles if it can, and otherwise warns
        with the line at fault. "batched" passes all candidates at once, as the device's own array;
        "numpy", "cupy" and "torch" name the kind of array.
    timeout : float, optional
        Seconds that one evaluation may take. It implies evaluation="python".
    on_error : "raise" or "worst"
        An exception, crash or timeout is raised with the attributes `candidate` and `result`, or
        else is counted as the worst score.
    log : path, optional
        A file of finished evaluations, which a rerun reuses. It implies evaluation="python".
    checkpoint : path, optional
        A file that keeps the state of the run. If it exists the run resumes, and its limits count
        from the first start.
    on_change : "raise" or "reuse"
        A log or checkpoint is refused if the function or any data that it can reach has changed,
        or else its scores are used all the same.
    islands : wb.Islands, optional
        Several populations, in this process or on a Dask cluster.
    verbose : bool
        Show progress on standard error.
    """
    domain, args = Domain(space), args if isinstance(args, tuple) else (args,)
    method, starts = check_algorithm(algorithm), domain.x0_rows(x0)
    evaluation_options = check_evaluation_options(
        evaluation, device, n_jobs, timeout, on_error, log
    )
    may_probe = timeout is None and log is None and not evaluation_options.tolerant
    call = add_constraints(
        bind_function(function, domain, args),
        domain,
        constraints,
        evaluation_options.is_batched,
        may_probe,
    )
    limits = Limits(max_time, max_generations, max_evaluations, stop_at).checked()
    if limits.stop_at is not None:
        limits = dataclasses.replace(limits, stop_at=sign * limits.stop_at)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, but it is {callback!r}.")
    if (islands := checked_islands(islands)) and log is not None:
        raise InputError(
            "log and islands cannot be combined. Use a checkpoint in place of the log."
        )

    may_differ = check_choice("on_change", on_change, ("raise", "reuse")) == "reuse"
    paths = _saved_files(checkpoint=checkpoint, log=log)

    with contextlib.ExitStack() as stack:
        saved = journal = None
        if paths:
            signature = FunctionSignature(function, args, constraints, domain, paths, may_differ)
        if checkpoint is not None:
            identity = run_signature(domain, method, sign, starts)
            identity |= islands._signature() if islands else {}
            saved = Checkpoint(checkpoint, identity, function_signature=signature)
            stack.enter_context(saved.opened())
            seed = seed if saved.saved_state is None else saved.resolve_seed(seed)
        if log is not None:
            journal = stack.enter_context(EvaluationLog(log, domain, signature, seed, warn))
        if paths:
            stack.callback(signature.remember)
        seed = choose_seed(seed) if journal is None else journal.seed
        if saved is not None:
            saved.resolve_seed(seed)
        spec = OptimizationSpec(domain, method, sign, starts, seed, limits, args)

        def search(spec: OptimizationSpec, evaluation_options: EvaluationOptions) -> Result:
            scoring = FitnessFactory(call, domain, evaluation_options, warn)
            with Progress(limits, verbose) as progress:
                check = scoring.cross_check(sign)
                job = Job(
                    spec, scoring, evaluation_options, saved, callback, progress, History(), check
                )
                result = run_on_islands(job, call, islands) if islands else run_alone(job, journal)
            is_doubtful = verify_result(result, function, job, islands)
            if result.violation != 0 or result.stopped_by == INTERRUPTED or is_doubtful:
                warn(result.message)
            return result

        return _falling_back(search, spec, evaluation_options, saved)


def _falling_back(
    search: Callable[[OptimizationSpec, EvaluationOptions], Result],
    spec: OptimizationSpec,
    evaluation_options: EvaluationOptions,
    saved: Checkpoint | None,
) -> Result:
    """If compiled code proves not to follow Python, the search starts again without it."""
    try:
        return search(spec, evaluation_options.resumed(saved.saved_state if saved else None))
    except NeedsPython as mismatch:
        if evaluation_options.kind != "auto":
            mismatch.add_note("The function cannot be compiled. Use evaluation='python'.")
            raise
        reason, found = str(mismatch), vars(mismatch)
    warn(
        f"The function runs as plain Python, because it cannot be compiled. {reason}\n"
        "The search starts again. Pass evaluation='python' if that is fine."
    )
    # A late candidate is near the best so far and, unlike that, depends on no clock.
    if found.get("result") and found["result"].nit > 1 and not len(spec.x0):
        spec = spec._replace(x0=spec.domain.x0_rows([found["candidate"]]))
    if saved is not None:
        saved.parts = None
    return search(spec, evaluation_options.in_python(reason))


def _saved_files(**given: FilePath | None) -> list[Path]:
    paths = [check_path(name, path) for name, path in given.items() if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"checkpoint and log both name {paths[0]}. Give each a file of its own.")
    return paths


def _with_sign(
    optimize: Callable[Concatenate[float, _Parameters], Result], sign: float, name: str, best: str
) -> Callable[_Parameters, Result]:
    """A function, because `help` would show neither the name nor the parameters of a partial."""
    signature = inspect.signature(functools.partial(optimize, sign))

    def signed(*args: _Parameters.args, **options: _Parameters.kwargs) -> Result:
        try:
            signature.bind(*args, **options)
        except TypeError as error:
            raise TypeError(f"{name}(): {error}") from None
        return optimize(sign, *args, **options)

    signed.__name__ = signed.__qualname__ = name
    signed.__doc__ = (optimize.__doc__ or "").replace("{best}", best)
    vars(signed)["__signature__"] = signature
    return signed


minimize = _with_sign(_optimize, 1.0, "minimize", "lowest")
maximize = _with_sign(_optimize, -1.0, "maximize", "highest")
