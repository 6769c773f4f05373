"""The searches for all targets or classes as one search, which is what the driver runs.

A table with gaps has a search for each target in each of its subsets. They are listed subset after
subset. On islands, all see the same rows, and send each other their best trees.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from warpbreed.algorithms.base import check_budget
from warpbreed.devices.base import Device
from warpbreed.engine.islands import protocol
from warpbreed.engine.islands.protocol import IslandSlot, Log, Migrants, SearchFactory, StateParts
from warpbreed.engine.loop import GenerationOutcome
from warpbreed.errors import check_int
from warpbreed.storage.state import State
from warpbreed.symbolic.data.gaps import Subset, TableWithGaps
from warpbreed.symbolic.model import TargetModel
from warpbreed.symbolic.options import FitOptions
from warpbreed.symbolic.search.evolution import FormulaEvolution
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


def subset_searches(subsets: Sequence[Subset], options: FitOptions) -> list[TargetSearch]:
    """A search for each target in each subset."""
    each = (target_searches(subset.training, subset.validation, options) for subset in subsets)
    return [search for searches in each for search in searches]


def merge_islands(targets: Sequence[TargetSearch], summaries: Sequence[FormulaSummary]) -> None:
    """Give each target the best formulas that any island has found."""
    for output, target in enumerate(targets):
        target.hall_of_fame.merge_islands([each.halls_of_fame[output] for each in summaries])


class MultiTargetSearch(protocol.IslandSearch):
    """The targets' evolutions, advanced in turn until each fits exactly. The loss is their mean."""

    def __init__(
        self,
        targets: Sequence[TargetSearch],
        table: TableWithGaps,
        subsets: Sequence[Subset],
        device: Device,
    ) -> None:
        self._targets, self._table, self._subsets, self._device = targets, table, subsets, device
        self._outputs = len(targets) // len(subsets)
        self._holds: dict[int, bool] = {}
        self._evolutions = [target.evolution for target in targets]
        self.state_bytes = _TREE_BYTES * self.next_evaluations

    @property
    def next_evaluations(self) -> int:
        return sum(each.next_evaluations for each in self._running())

    @property
    def stop_reason(self) -> str | None:
        return self._leader(0).stop_reason if not self.next_evaluations else None

    def _running(self) -> list[FormulaEvolution]:
        is_done = [self._leader(output).stop_reason for output in range(self._outputs)]
        return [
            each
            for number, each in enumerate(self._evolutions)
            if not (each.stop_reason or is_done[number % self._outputs])
        ]

    def _leader(self, output: int) -> FormulaEvolution:
        """The evolution that speaks for a target: one that has its law, or the first still on."""
        numbers = range(output, len(self._targets), self._outputs)
        running = [n for n in numbers if not self._evolutions[n].stop_reason]
        solved = (n for n in numbers if running and n not in running and self._has_law(n))
        return self._evolutions[next(solved, running[0] if running else numbers[-1])]

    def _has_law(self, number: int) -> bool:
        """Whether an exact fit in a subset is also one on the other rows that have its columns."""
        if number not in self._holds:
            entries, pick = self._targets[number].front()[:2]
            subset, output = divmod(number, self._outputs)
            rows, formula = self._subsets[subset].rows, entries[pick].formula
            self._holds[number] = self._table.holds_beyond(rows, formula, output)
        return self._holds[number]

    def advance(self, in_time: Callable[[], bool]) -> list[GenerationOutcome]:
        wanted, done = self.next_evaluations, 0
        for evolution in self._running():
            if done and not in_time():
                break
            done += evolution.advance(in_time)
        loss = sum(self._leader(output).loss / self._outputs for output in range(self._outputs))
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
        return FormulaSummary(halls_of_fame, self.population, self._device.names)

    @property
    def population(self) -> int:
        """Of one target, over all subsets."""
        return sum(target.sizes.population for target in self._targets[:: self._outputs])


@dataclass
class FormulaSearchSpec:
    """The `SearchSpec` of a fit. A single population runs in `targets`, and an island in copies."""

    table: TableWithGaps
    subsets: Sequence[Subset]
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
            self.targets = subset_searches(self.subsets, self.options)
            for target, screened in zip(self.targets, self._screened, strict=True):
                target.screened = screened
                target.prepare(self.seed)
        yield partial(self._start, device)

    def announcement(self, where: str, search: MultiTargetSearch | None) -> str:
        if search is None:
            return f"Searching with {where}, seed {self.seed}."
        count, population = len(self.table.training.targets), search.population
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
        if (count := len(self.subsets)) > 1 and population:
            check_budget(budget, population)
        for number, target in enumerate(targets):
            subset, output = divmod(number, len(targets) // count)
            # A target's subsets share its population and its evaluations.
            share = population and max(2, (population + subset) // count)
            evaluations = budget and max(1, (budget + subset) // count)
            saved = saved_state and output_state(saved_state, number)
            previous = self.previous[output] if self.previous else None
            target.start(device, share, evaluations, saved, previous)
        return MultiTargetSearch(targets, self.table, self.subsets, device)
