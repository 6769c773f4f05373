"""A formula search on islands. All see the same rows, and send each other their best trees."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.engine.islands.protocol import Migrants, StateParts
from warpbreed.engine.islands.settings import MigrationPolicy
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.engine.stopping import Limits
from warpbreed.errors import InputError, check_int
from warpbreed.storage.state import State
from warpbreed.symbolic.model import TargetModel, TrainingData
from warpbreed.symbolic.options import FitOptions
from warpbreed.symbolic.search.target_search import (
    MultiTargetSearch,
    TargetSearch,
    output_state,
    target_searches,
)

_TREE_BYTES = 200


class FormulaSummary(NamedTuple):
    found: list[
        tuple[StateParts, dict[int, float]]
    ]  # for each target, as Candidates.gather takes it
    population: int
    device: str


class FormulaSearchSpec:
    def __init__(
        self,
        policy: MigrationPolicy,
        problem: TrainingData,
        settings: FitOptions,
        quests: Sequence[TargetSearch],
        evaluations: int | None,
        starts: Sequence[TargetModel] | None,
    ) -> None:
        if policy.islands.algorithms is not None:
            raise InputError(
                "A formula search has one algorithm. Leave the islands' algorithms out."
            )
        self.policy, self.device, self.n_jobs = policy, settings.device, settings.n_jobs
        self.stop_at = Limits(stop_at=settings.stop_at).checked().stop_at
        self._problem, self._settings = problem, dataclasses.replace(settings, islands=None)
        self._quests, self._narrowed = quests, [quest.screened for quest in quests]
        self.evaluations, self._starts = evaluations, starts

    def __getstate__(self) -> dict[str, Any]:
        """A worker prepares the table itself, so that only the table travels."""
        return vars(self) | {"_quests": ()}

    def serialize(self, state: State) -> None:
        for output, quest in enumerate(self._quests):
            quest.serialize_screening(output_state(state, output))

    def founder(
        self, device: Device, n_jobs: int | None, warn: Callable[[str], None]
    ) -> "_Founder":
        if not self._quests:
            self._quests = target_searches(self._problem, None, self._settings)
            for quest, narrowed in zip(self._quests, self._narrowed, strict=True):
                quest.screened = narrowed
                quest.prepare(self.policy.seed)
        return _Founder(self, device)

    def island(self, device: Device, number: int, count: int, earlier: State | None) -> "_Island":
        population = self.policy.own("populations", number, self._settings.population)
        population = None if population is None else check_int("population", population, 2)
        evaluations = self.evaluations and self.evaluations // count
        quests = [quest.for_island(self.policy.seed_of(number)) for quest in self._quests]
        for output, quest in enumerate(quests):
            start = self._starts[output] if self._starts else None
            quest.start(
                device, population, evaluations, earlier and output_state(earlier, output), start
            )
        return _Island(number, self.policy, quests, device)


class _Founder:
    is_fast = False

    def __init__(self, charter: FormulaSearchSpec, device: Device) -> None:
        self._charter, self._device = charter, device

    def island(self, number: int, count: int, earlier: State | None) -> "_Island":
        return self._charter.island(self._device, number, count, earlier)

    def close(self) -> None:
        """There is nothing to stop."""


class _Island:
    def __init__(
        self, number: int, policy: MigrationPolicy, quests: list[TargetSearch], device: Device
    ) -> None:
        self._number, self._policy, self._quests, self._device = number, policy, quests, device
        self.search = MultiTargetSearch(quests)
        self.state_bytes = _TREE_BYTES * self.search.next_evaluations

    def advance(
        self, generations: int, evaluations: float, in_time: Callable[[], bool]
    ) -> list[GenerationOutcome]:
        return self.search.advance(in_time)

    def emigrants(self, generation: int) -> Migrants:
        def choose(losses: NDArray[Any]) -> list[int]:
            return self._policy.select_emigrants(losses, self._number, generation)

        return {
            f"trees {k}": quest.evolution.emigrants(choose) for k, quest in enumerate(self._quests)
        }

    def immigrate(self, batches: Sequence[Migrants], generation: int) -> None:
        for batch in batches:
            for output, quest in enumerate(self._quests):
                quest.evolution.immigrate(batch.get(f"trees {output}"))

    def summary(self) -> FormulaSummary:
        found = []
        for quest in self._quests:
            quest.hall_of_fame.serialize(state := State())
            found.append((state.parts, quest.evolution.niche_losses()))
        return FormulaSummary(found, self._quests[0].sizes.population, self._device.name)


def gather(quests: Sequence[TargetSearch], summaries: Sequence[FormulaSummary]) -> None:
    """Give each quest the best that any island has found."""
    for output, quest in enumerate(quests):
        quest.hall_of_fame.merge_islands([summary.found[output] for summary in summaries])
