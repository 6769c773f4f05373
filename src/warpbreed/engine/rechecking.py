"""Checks the score of a result, where a fitness function of ours only estimates it in a search."""

import math

import numpy as np
from numpy.typing import NDArray

from warpbreed.engine.islands.settings import Islands
from warpbreed.engine.jobs import Job
from warpbreed.engine.result import Result, solution
from warpbreed.problems.base import Correction, DeviceFunction

_NOTABLE = 0.01  # a score that changes by a smaller share is corrected without a remark


def device_after(result: Result, islands: Islands | None) -> str:
    """One for the work after a search. This machine need not have the device of a cluster."""
    return "auto" if islands and islands.client else result.device.partition(",")[0]


def recheck(result: Result, function: DeviceFunction, job: Job, islands: Islands | None) -> bool:
    """Correct the result in place. Return whether its message has gained a remark."""
    domain, best = job.goal.domain, result._best
    if best.violation != 0:
        return False
    where = device_after(result, islands), job.choices.n_jobs
    objectives = best.objectives.copy()
    remarks: list[str] = []
    for row, scores in zip(best.rows, objectives, strict=True):
        try:
            found = function._correction(domain.candidate(row), float(scores[0]), *where)
        except KeyboardInterrupt:
            found = Correction(math.nan, "But Ctrl-C cut the check of its score short.")
        if found is None:
            continue
        if not math.isclose(found.score, scores[0], rel_tol=_NOTABLE):
            remarks = remarks or [found.remark]
        if math.isnan(found.score):
            result.success = False
            break
        scores[0] = found.score
    if not np.array_equal(objectives, best.objectives):
        losses = job.goal.sign * objectives
        kept = [at for at in np.argsort(losses[:, 0], kind="stable") if _is_kept(losses, at)]
        result._best = best._replace(rows=best.rows[kept], objectives=objectives[kept])
        result.x, result.fun = solution(domain, result._best)
        stop_at = job.goal.limits.stop_at
        if result.success and stop_at is not None and losses[0, 0] > stop_at:
            result.success = False
            remarks.append("So it did not reach stop_at." if remarks else "It just missed stop_at.")
        result.success &= bool(np.isfinite(result.fun).all())
    result.message = " ".join([result.message, *remarks])
    return bool(remarks)


def _is_kept(losses: NDArray[np.float64], at: int) -> bool:
    """Whether a point still belongs to the front."""
    is_finite = np.asarray(np.isfinite(losses).all(axis=1))
    beats = (losses <= losses[at]).all(axis=1) & (losses < losses[at]).any(axis=1)
    return bool(is_finite[at] or not is_finite.any()) and not (beats & is_finite).any()
