"""Checks that a population fits in a device's memory."""

from warpbreed.devices.base import Device
from warpbreed.errors import InputError

_USABLE_MEMORY = 0.9


def require_memory(
    device: Device, population: int, each: int, fixed: int = 0, batch: tuple[int, int] = (0, 0)
) -> None:
    """Raise an InputError that names a population that fits, unless this one does.

    Sizes are in bytes: `each` for one candidate, and `fixed` for the run. `batch` is how many
    candidates need more at a time, and how much more each of them needs.
    """
    free, (batched, extra) = device.free_memory(), batch
    needed = fixed + batched * extra + population * each
    if needed <= _USABLE_MEMORY * free:
        return
    available = _USABLE_MEMORY * free - fixed
    fits = int(max((available - batched * extra) // each, available // (each + extra)))
    shortage = (
        f"needs {needed / 1e9:,.1f} GB, but {device.description} has {free / 1e9:,.1f} GB free"
    )
    if fits < 2:
        raise InputError(f"This problem {shortage}. Use less data, or another device.")
    fits -= fits % 10 ** max(0, len(str(fits)) - 2)
    raise InputError(f"A population of {population:,} {shortage}. A population of {fits:,} fits.")
