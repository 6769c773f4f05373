"""How the items of a kernel cooperate: atomics, and the barrier, shuffle and reductions of a team.

A team is a warp on a GPU, and one item on a CPU. Launch `rows * device.team` items. All lanes of a
team must reach each call of a team function. The bodies here are those for a team of one. A GPU's
compiler replaces `team_size`, `team_sync` and `read_lane`, and every compiler replaces the atomics.
"""

from typing import Any

WARP = 32


def atomic_min(array: Any, index: int, value: Any) -> None:
    """Lower an element of a flat int64 array. The outcome does not depend on the items' order."""
    array[index] = min(array[index], value)


def atomic_add(array: Any, index: int, value: Any) -> None:
    """Add to an element of a flat int64 array."""
    array[index] += value


def team_size() -> int:
    return 1


def team_sync() -> None:
    """Wait for the other lanes, after which each sees what they have written."""


def read_lane(value: Any, lane: int) -> Any:
    """The `value` of the given lane: a warp shuffle."""
    return value


def team_and_lane(item: int) -> tuple[int, int]:
    """The item's team and lane."""
    return item // team_size(), item % team_size()


def team_sum(value: Any, lane: int) -> Any:
    """The sum over the lanes, in a fixed order, so that every lane gets the same."""
    step = 1
    while step < team_size():
        value += read_lane(value, lane ^ step)
        step *= 2
    return value


def team_min(value: Any, lane: int) -> Any:
    step = 1
    while step < team_size():
        value = min(value, read_lane(value, lane ^ step))
        step *= 2
    return value


def team_argmin(value: float, number: int, lane: int) -> tuple[float, int]:
    """The lowest value over the lanes, and the lowest `number` that goes with it."""
    minimum = team_min(value, lane)
    return minimum, team_min(number if value == minimum else 1 << 62, lane)


def team_prefix_sum(count: int, lane: int) -> tuple[int, int]:
    """The sum over the lanes before this one, and over all."""
    upto, step = count, 1
    while step < team_size():
        neighbour = read_lane(upto, max(lane - step, 0))
        upto += neighbour if lane >= step else 0
        step *= 2
    return upto - count, read_lane(upto, team_size() - 1)
