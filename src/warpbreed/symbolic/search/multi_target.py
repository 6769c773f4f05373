"""The searches for all targets or classes as one search, which is what the driver runs.

On islands, all see the same rows, and send each other their best trees.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from warpbreed.devices.base import Device
from warpbreed.engine.islands import protocol
from warpbreed.engine.islands.protocol import IslandSlot, Log, Migrants, SearchFactory, StateParts
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.errors import check_int
from warpbreed.storage.state import State
from warpbreed.symbolic.model import TargetModel, TrainingData
from warpbreed.symbolic.options import FitOptions
from warpbreed.symbolic.search.target_search import TargetSearch, target_searches

_TREE_BYTES = 200


class FormulaSummary(NamedTuple):
    """What one population has found."""

    halls_of_fame: list[tuple[StateParts, dict[int, float]]]  # by target, with each niche's loss
    population: int
    device: str


def output_state(state: State, output: int) -> State:
    """The part of a saved state that belongs to one target."""
    return state / f"output {output}" if output else state


def merge_islands(targets: Sequence[TargetSearch], summaries: Sequence[FormulaSummary]) -> None:
    """Give each target the best formulas that any island has found."""
    for output, target in enumerate(targets):
        target.hall_of_fame.merge_islands([each.halls_of_fame[output] for each in summaries])


class MultiTargetSearch(protocol.IslandSearch):
    """The targets' evolutions, advanced in turn until each fits exactly. The loss is their mean."""

    def __init__(self, targets: Sequence[TargetSearch], device: Device) -> None:
        self._targets, self._device = targets, device
        self._evolutions = [target.evolution for target in targets]
        self.state_bytes = _TREE_BYTES * self.next_evaluations

    @property
    def next_evaluations(self) -> int:
        return sum(each.next_evaluations for each in self._evolutions if not each.stop_reason)

    @property
    def stop_reason(self) -> str | None:
        return self._evolutions[0].stop_reason if not self.next_evaluations else None

    def advance(self, in_time: Callable[[], bool]) -> list[GenerationOutcome]:
        wanted, done = self.next_evaluations, 0
        for evolution in (each for each in self._evolutions if not each.stop_reason):
            if done and not in_time():
                break
            done += evolution.advance(in_time)
        loss = sum(evolution.loss / len(self._evolutions) for evolution in self._evolutions)
        return [GenerationOutcome(done, loss, None if done == wanted else "max_time")]

    def can_resume(self, after_signal: bool) -> bool:
        return True

    def serialize(self, state: State) -> None:
        for output, target in enumerate(self._targets):
            target.serialize(output_state(state, output))

    def emigrants(self, select: protocol.SelectEmigrants) -> Migrants:
        return {f"trees {k}": each.emigrants(select) for k, each in enumerate(self._evolutions)}

    def immigrate(self, batches: Sequence[Migrants], select: protocol.SelectReplaced) -> None:
        """Migrants join the next generation and replace no one, so `select` is not used."""
        for batch in batches:
            for output, evolution in enumerate(self._evolutions):
                evolution.immigrate(batch.get(f"trees {output}"))

    def summary(self) -> FormulaSummary:
        halls_of_fame = []
        for target in self._targets:
            target.hall_of_fame.serialize(state := State())
            halls_of_fame.append((state.parts, target.evolution.niche_losses()))
        return FormulaSummary(halls_of_fame, self._targets[0].sizes.population, self._device.names)


@dataclass
class FormulaSearchSpec:
    """The `SearchSpec` of a fit. A single population runs in `targets`, and an island in copies."""

    data: TrainingData
    options: FitOptions
    targets: Sequence[TargetSearch]  # prepared, but not started
    seed: int
    max_evaluations: int | None  # that feature screening has left
    previous: Sequence[TargetModel] | None  # models to start from, one for each target

    def __post_init__(self) -> None:
        self._screened = [target.screened for target in self.targets]

    def __getstate__(self) -> dict[str, Any]:
        """A worker prepares the targets itself, so that only the table travels."""
        return vars(self) | {"targets": (), "options": replace(self.options, islands=None)}

    @contextlib.contextmanager
    def open(self, device: Device, n_jobs: int | None, warn: Log) -> Iterator[SearchFactory]:
        if not self.targets:
            self.targets = target_searches(self.data, None, self.options)
            for target, screened in zip(self.targets, self._screened, strict=True):
                target.screened = screened
                target.prepare(self.seed)
        yield partial(self._start, device)

    def announcement(self, where: str, search: MultiTargetSearch | None) -> str:
        if search is None:
            return f"Searching with {where}, seed {self.seed}."
        count, population = len(self.targets), self.targets[0].sizes.population
        each = f" for each of {count} formulas" * (count > 1)
        return f"Searching on {where}: population {population:,}{each}, seed {self.seed}."

    def serialize(self, state: State) -> None:
        for output, target in enumerate(self.targets):
            target.serialize_screening(output_state(state, output))

    def _start(
        self, device: Device, slot: IslandSlot | None, saved_state: State | None
    ) -> MultiTargetSearch:
        targets, population, budget = self.targets, self.options.population, self.max_evaluations
        if slot is not None:
            targets = [target.for_island(slot.seed) for target in targets]
            population, budget = slot.setting("populations", population), slot.budget(budget)
        population = None if population is None else check_int("population", population, 2)
        for output, target in enumerate(targets):
            saved = saved_state and output_state(saved_state, output)
            previous = self.previous[output] if self.previous else None
            target.start(device, population, budget, saved, previous)
        return MultiTargetSearch(targets, device)
