"""A formula search on islands. All see the same rows, and send each other their best trees."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.engine.islands.protocol import Migrants, Parts
from warpbreed.engine.islands.settings import Customs
from warpbreed.engine.loop import Step
from warpbreed.errors import InputError, whole_number
from warpbreed.storage.state import State
from warpbreed.symbolic.model import Model, Problem
from warpbreed.symbolic.options import Settings
from warpbreed.symbolic.search.target_search import Joint, Quest, part_of, quests_for

_TREE_BYTES = 200


class Summary(NamedTuple):
    found: list[tuple[Parts, dict[int, float]]]  # for each target, as Candidates.gather takes it
    population: int
    device: str


class FormulaCharter:
    def __init__(
        self,
        customs: Customs,
        problem: Problem,
        settings: Settings,
        quests: Sequence[Quest],
        evaluations: int | None,
        starts: Sequence[Model] | None,
    ) -> None:
        if customs.islands.algorithms is not None:
            raise InputError(
                "A formula search has one algorithm. Leave the islands' algorithms out."
            )
        self.customs, self.device, self.n_jobs = customs, settings.device, settings.n_jobs
        self.stop_at = settings.limits().checked().stop_at
        self._problem, self._settings = problem, dataclasses.replace(settings, islands=None)
        self._quests, self._narrowed = quests, [quest.narrowed for quest in quests]
        self.evaluations, self._starts = evaluations, starts

    def __getstate__(self) -> dict[str, Any]:
        """A worker prepares the table itself, so that only the table travels."""
        return vars(self) | {"_quests": ()}

    def keep(self, state: State) -> None:
        for output, quest in enumerate(self._quests):
            quest.keep_columns(part_of(state, output))

    def founder(
        self, device: Device, n_jobs: int | None, note: Callable[[str], None]
    ) -> "_Founder":
        if not self._quests:
            self._quests = quests_for(self._problem, None, self._settings)
            for quest, narrowed in zip(self._quests, self._narrowed, strict=True):
                quest.narrowed = narrowed
                quest.prepare(self.customs.seed)
        return _Founder(self, device)

    def island(self, device: Device, number: int, count: int, earlier: State | None) -> "_Island":
        population = self.customs.own("populations", number, self._settings.population)
        population = None if population is None else whole_number("population", population, 2)
        evaluations = self.evaluations and self.evaluations // count
        quests = [quest.for_island(self.customs.seed_of(number)) for quest in self._quests]
        for output, quest in enumerate(quests):
            start = self._starts[output] if self._starts else None
            quest.start(
                device, population, evaluations, earlier and part_of(earlier, output), start
            )
        return _Island(number, self.customs, quests, device)


class _Founder:
    is_quick = False

    def __init__(self, charter: FormulaCharter, device: Device) -> None:
        self._charter, self._device = charter, device

    def island(self, number: int, count: int, earlier: State | None) -> "_Island":
        return self._charter.island(self._device, number, count, earlier)

    def close(self) -> None:
        """There is nothing to stop."""


class _Island:
    def __init__(self, number: int, customs: Customs, quests: list[Quest], device: Device) -> None:
        self._number, self._customs, self._quests, self._device = number, customs, quests, device
        self.search = Joint(quests)
        self.state_bytes = _TREE_BYTES * self.search.next_evaluations

    def advance(
        self, generations: int, evaluations: float, in_time: Callable[[], bool]
    ) -> list[Step]:
        return self.search.advance(in_time)

    def emigrants(self, generation: int) -> Migrants:
        def choose(losses: NDArray[Any]) -> list[int]:
            return self._customs.leaving(losses, self._number, generation)

        return {
            f"trees {k}": quest.search.emigrants(choose) for k, quest in enumerate(self._quests)
        }

    def welcome(self, parties: Sequence[Migrants], generation: int) -> None:
        for party in parties:
            for output, quest in enumerate(self._quests):
                quest.search.welcome(party.get(f"trees {output}"))

    def summary(self) -> Summary:
        found = []
        for quest in self._quests:
            quest.candidates.keep(state := State())
            found.append((state.parts, quest.search.standings()))
        return Summary(found, self._quests[0].sizing.population, self._device.name)


def gather(quests: Sequence[Quest], summaries: Sequence[Summary]) -> None:
    """Give each quest the best that any island has found."""
    for output, quest in enumerate(quests):
        quest.candidates.gather([summary.found[output] for summary in summaries])
