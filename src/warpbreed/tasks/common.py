"""What the tasks share: algorithms by name, checkpoints' refusals, and the form of a solution."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.base import AlgorithmSpec, with_population
from warpbreed.engine.checkpoint import CheckpointMismatch
from warpbreed.engine.islands.settings import checked_islands
from warpbreed.errors import check_bool, check_choice
from warpbreed.fitness.signature.function_signature import ARGS, FUNCTION
from warpbreed.optimize.result import Result
from warpbreed.optimize.state import check_algorithm

_SYNONYMS = {"antcolony": "ants", "aco": "ants", "mmas": "ants"}


def choose_algorithms(
    algorithm: object,
    named: dict[str, AlgorithmSpec],
    population: int | None,
    local_search: object,
    make_search: Callable[[], Any],
    islands: object,
) -> dict[str, Any]:
    """Return `minimize`'s algorithm and islands. The first name is the default."""

    def method_of(method: Any) -> AlgorithmSpec:
        if isinstance(method, str):
            name = re.sub(r"[-_ ]", "", method.lower())
            method = named[check_choice("algorithm", _SYNONYMS.get(name, name), named)]
        method = check_algorithm(method) or next(iter(named.values()))
        if (
            check_bool("local_search", local_search)
            and getattr(method, "local_search", False) is None
        ):
            method = dataclasses.replace(method, local_search=make_search())
        return method if population is None else with_population(method, population)

    if (islands := checked_islands(islands)) and islands.algorithms:
        islands = dataclasses.replace(islands, algorithms=list(map(method_of, islands.algorithms)))
    return {"algorithm": method_of(algorithm), "islands": islands}


@contextlib.contextmanager
def reword_mismatch(settings: str = "") -> Iterator[None]:
    """Reword the refusal of a checkpoint, since a task's user gave data and no function.

    The task makes its function of the data and of these `settings`. The space, x0 and the
    algorithm's tables follow from the same, so their differences say nothing more.
    """
    try:
        yield
    except CheckpointMismatch as refusal:
        differences = refusal.differences
        if differences.keys() & {FUNCTION, ARGS}:
            differences = {"data": "the data changed" + f", or else {settings}" * bool(settings)}
        elif "x0" in differences:
            differences = differences | {"x0": "the starting point changed"}
        raise CheckpointMismatch(refusal.path, differences) from None


def int_if_integral(cost: float) -> float:
    return int(cost) if float(cost).is_integer() and abs(cost) < 2**63 else cost


class Solution:
    """The best permutation that was found.

    Attributes
    ----------
    solution : array
        It counts from 0.
    cost : int or float
    result : wb.Result
        The run's history, seed, device and so on.
    """

    def __init__(self, solution: NDArray[np.int64], cost: float, result: Result) -> None:
        self.solution, self.cost, self.result = solution, cost, result

    def __repr__(self) -> str:
        with np.printoptions(threshold=120, linewidth=86):
            solution = str(self.solution).replace("\n", "\n" + " " * 10)
        return f"{self.result.message}\n    cost: {self.cost}\nsolution: {solution}"
