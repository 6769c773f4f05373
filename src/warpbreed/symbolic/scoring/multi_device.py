"""Splits the scoring of one population of trees among several devices."""

from collections.abc import Callable

from warpbreed.algorithms.elites import ScoredPopulation
from warpbreed.devices.base import Device
from warpbreed.devices.device_group import DeviceGroup
from warpbreed.storage.state import State
from warpbreed.symbolic.scoring.base import TreeScorer


class _MultiDeviceScorer:
    def __init__(self, device: Device, make_scorer: Callable[[Device], TreeScorer]) -> None:
        self._device, self._group = device, DeviceGroup(device)
        self._scorers = self._group.create_on_each(make_scorer)
        self.niches = self._scorers[0].niches

    def serialize(self, state: State) -> None:
        self._scorers[0].serialize(state)

    def score(self, batch: ScoredPopulation, in_time: Callable[[], bool]) -> bool:
        def work(member: int, part: slice) -> bool:
            if member:
                self._scorers[member].serialize(State(first.parts, is_restoring=True))
            views = ScoredPopulation(*(array[part] for array in batch))
            named = views._asdict().items()
            local = ScoredPopulation(*(self._group.local_copy(member, *each) for each in named))
            is_done = self._scorers[member].score(local, in_time)
            for view, copy in zip(views, local, strict=True) if member else ():
                self._device.fetch(view, self._group.devices[member], copy)
            return is_done

        self.serialize(first := State())  # so that a checkpoint needs only the first's state
        return all(is_done for _, is_done in self._group.map_rows(work, len(batch.genomes)))


def multi_device_scorer(device: Device, make_scorer: Callable[[Device], TreeScorer]) -> TreeScorer:
    """Make a scorer that uses every device of `device`'s group, or just that one."""
    return _MultiDeviceScorer(device, make_scorer) if device.secondaries else make_scorer(device)
