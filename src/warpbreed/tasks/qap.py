"""`qap`: the quadratic assignment problem."""

import math
import os
from typing import Any

import numpy as np

from warpbreed.algorithms.base import AlgorithmSpec
from warpbreed.algorithms.genetic.ga import GA
from warpbreed.algorithms.local_search.distances import align_columns
from warpbreed.algorithms.local_search.swaps import MAX_FACILITIES, Swaps
from warpbreed.algorithms.permutation.ant_colony import AntColony
from warpbreed.algorithms.permutation.coin import COIN
from warpbreed.errors import InputError
from warpbreed.files import check_path
from warpbreed.fitness.signature.function_signature import BuiltinSignature
from warpbreed.formats.qaplib import read_qaplib
from warpbreed.optimize.minimize import minimize
from warpbreed.spaces.variables import Permutations
from warpbreed.tasks.common import Solution, choose_algorithms, int_if_integral, reword_mismatch


@BuiltinSignature("qap").attach
def assignment_cost(locations: Any, flows: Any, distances: Any) -> float:
    total = 0.0
    for i in range(len(locations)):
        for j in range(len(locations)):
            total += flows[i, j] * distances[locations[i], locations[j]]
    return total


def qap(
    flows: Any,
    distances: Any = None,
    *,
    algorithm: str | AlgorithmSpec | None = None,
    population: int | None = None,
    local_search: bool = True,
    **options: Any,
) -> Solution:
    """Give each facility a location, minimising `sum(flows[i, j] * distances[x[i], x[j]])`.

    Parameters
    ----------
    flows, distances
        Two square matrices, or else the path of a QAPLIB file alone.
    algorithm, population, local_search, **options
        As for `tsp`. The local search is wb.Swaps.

    Returns
    -------
    An object with the `solution` x, its `cost`, and the `result` of the run.
    """
    if isinstance(flows, str | os.PathLike) == (distances is not None):
        raise InputError("qap needs the path of a QAPLIB file, or two matrices: flows, distances.")
    if distances is None:
        flows, distances = read_qaplib(check_path("flows", flows), MAX_FACILITIES)
    swaps = Swaps(flows, distances)
    flows, distances = (np.array(align_columns(each), np.float64) for each in (flows, distances))
    named: dict[str, AlgorithmSpec] = {
        "ants": AntColony(model="positions"),
        "coin": COIN(model="positions"),
        "ga": GA(),
    }
    options |= choose_algorithms(algorithm, named, population, local_search, lambda: swaps, options)
    space = Permutations(len(flows))
    with reword_mismatch():
        result = minimize(assignment_cost, space, args=(flows, distances), **options)
    terms = (flows * distances[np.ix_(result.x, result.x)]).ravel()
    return Solution(result.x, int_if_integral(math.fsum(terms)), result)
