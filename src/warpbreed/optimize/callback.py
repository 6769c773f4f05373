"""The snapshot that the callback of `minimize` gets after each generation."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from warpbreed.engine.stopping import Status
from warpbreed.optimize.result import solution
from warpbreed.optimize.state import Best, OptimizationSpec


class SnapshotSource(Protocol):
    """What a snapshot reads from: one population, or the merged islands."""

    spec: OptimizationSpec

    def best(self) -> Best: ...

    def member_rows(self) -> NDArray[Any]: ...

    def member_scores(self) -> NDArray[np.float64]: ...


class Snapshot:
    """A run after one generation. Arrays are copied from the device when they are first read.

    Attributes
    ----------
    generation, evaluations, seconds
        How far the run has come.
    x, fun
        The best so far, as in the result.
    population : array, or a dict of arrays
        One row for each member.
    scores : array
        Their objectives. NaN for a member that is infeasible or has no finite score.
    """

    def __init__(self, source: SnapshotSource, status: Status) -> None:
        self.generation, self.evaluations, self.seconds = status[:3]
        self._source, self._domain = source, source.spec.domain

    @functools.cached_property
    def _best(self) -> Best:
        return self._source.best()

    @property
    def x(self) -> Any:
        return solution(self._domain, self._best)[0]

    @property
    def fun(self) -> Any:
        return solution(self._domain, self._best)[1]

    @functools.cached_property
    def population(self) -> Any:
        return self._domain.batch(self._source.member_rows(), np)

    @functools.cached_property
    def scores(self) -> NDArray[np.float64]:
        return self._source.member_scores()

    def _detach(self) -> None:
        _ = self._best, self.population, self.scores
        del self._source


def run_callback(
    callback: Callable[[Snapshot], object], source: SnapshotSource, status: Status
) -> bool:
    """Call the callback. Return whether it wants the run to stop."""
    snapshot = Snapshot(source, status)
    kept = weakref.ref(snapshot)
    try:
        answer = callback(snapshot)
    except StopIteration:  # as in SciPy
        answer = True
    finally:
        del snapshot
        # The device moves on, so a snapshot that the user has kept gets its copies now.
        if (survivor := kept()) is not None:
            survivor._detach()
    return answer is True or answer is np.True_
