"""Splits the scoring of one population of trees among a device and its helpers."""

from collections.abc import Callable

from warpbreed.algorithms.common.elites import Population
from warpbreed.devices.base import Device
from warpbreed.devices.device_group import Crew
from warpbreed.storage.state import State
from warpbreed.symbolic.scoring.base import TreeProblem


class _SharedTrees:
    def __init__(self, device: Device, start: Callable[[Device], TreeProblem]) -> None:
        self._device, self._crew = device, Crew(device)
        self._parts = self._crew.each(start)
        self.niches = self._parts[0].niches

    def keep(self, state: State) -> None:
        self._parts[0].keep(state)

    def score(self, batch: Population, in_time: Callable[[], bool]) -> bool:
        def work(member: int, part: slice) -> bool:
            if member:
                self._parts[member].keep(State(first.parts, is_restoring=True))
            views = Population(*(array[part] for array in batch))
            named = views._asdict().items()
            own = Population(*(self._crew.borrowed(member, *each) for each in named))
            is_done = self._parts[member].score(own, in_time)
            for view, copy in zip(views, own, strict=True) if member else ():
                self._device.fetch(view, self._crew.devices[member], copy)
            return is_done

        self.keep(first := State())  # so that a checkpoint needs only the first's state
        return all(is_done for _, is_done in self._crew.share(work, len(batch.genomes)))


def shared_trees(device: Device, start: Callable[[Device], TreeProblem]) -> TreeProblem:
    return _SharedTrees(device, start) if device.helpers else start(device)
