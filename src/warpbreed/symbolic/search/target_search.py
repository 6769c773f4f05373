"""The search for the formulas of one target or class: from its columns to its front.

The searches for several targets or classes, which take turns as one search.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from warpbreed.devices.base import Device
from warpbreed.engine.loop import Step
from warpbreed.errors import InputError
from warpbreed.expressions.custom_operators import chosen_operators
from warpbreed.expressions.formula import Formula, columns_of, evaluate, renumbered, rounded
from warpbreed.expressions.printing import formula_text
from warpbreed.fitness.losses import AUTO, SQUARED, choose_loss, loss_text
from warpbreed.storage.state import State
from warpbreed.symbolic.constraints.search_space import Brief, brief_for
from warpbreed.symbolic.constraints.template import written_out
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.data.preprocessing import distinct_columns
from warpbreed.symbolic.model import Measured, Model, Observed, Problem
from warpbreed.symbolic.options import Settings
from warpbreed.symbolic.refine.pick import Prices, build_front
from warpbreed.symbolic.refine.refiner import Finisher
from warpbreed.symbolic.refine.uncertainty import uncertainty_of
from warpbreed.symbolic.scoring.power_laws import log_table
from warpbreed.symbolic.search.evolution import FormulaSearch
from warpbreed.symbolic.search.feature_screening import WIDE, Narrowed
from warpbreed.symbolic.search.hall_of_fame import Candidates
from warpbreed.symbolic.search.sizing import FACTOR_ROWS, choose_sizing
from warpbreed.symbolic.search.warm_start import formulas_of
from warpbreed.text import r2_text

_OBSERVED_ROWS = 2000
# A label holds under a nat, so at the full price few formulas would pay for their nodes.
_CLASS_PRICE = 0.7
_WITHOUT_FACTORS = 4  # then the default population is only the share that whole formulas have


class Quest:
    def __init__(
        self, problem: Problem, held_back: Problem | None, output: int, brief: Brief, loss: str
    ) -> None:
        self._problem, self._held_back, self._output, self._brief = (
            problem,
            held_back,
            output,
            brief,
        )
        self.values = np.ascontiguousarray(problem.values[:, output])
        if problem.sigma is not None and loss not in (AUTO, SQUARED):
            raise InputError(
                f"Error bars (sigma) need the squared loss, not {loss!r}. Leave one out."
            )
        loss = loss if problem.sigma is None else SQUARED
        self._loss = choose_loss(loss, self.values, problem.classes is not None)
        has_units = brief.rules and brief.rules.dimensions
        self.is_wide = problem.features.shape[1] > WIDE and not (brief.template or has_units)
        self.narrowed: Narrowed | None = None

    def prepare(self, seed: int) -> None:
        """On the host, once a wide table is narrowed."""
        brief, features = self._brief, self._problem.features
        if brief.template:
            used = brief.template.columns
        elif self.narrowed:
            used = self.narrowed.columns
        elif brief.rules and brief.rules.dimensions:  # a constant column may bring a unit
            used = list(range(features.shape[1]))
        else:
            used = distinct_columns(features)
        self._used, self._seed = sorted({*used, *brief.guessed_columns}), seed
        self._brief = brief = brief.of_columns(self._used)
        self.data = data = self._dataset(self._problem, self._loss)
        self._space, self._logs = brief.space(data.column_scales), None
        self.finisher, self._is_open = (
            Finisher(data, brief),
            not (data.is_of_class or brief.template),
        )
        self.candidates = Candidates(data, brief)
        if self._is_open and {"*", "/"} <= set(brief.names):
            sample, stress = data.sample(FACTOR_ROWS), data.stress_of(FACTOR_ROWS)
            seen = sample.features / data.column_scales
            self._logs = log_table(seen, sample.values, data.is_relative, stress)

    def _dataset(self, problem: Problem, loss: Any) -> Dataset:
        features, stress = problem.features, None
        if len(self._used) < features.shape[1]:
            features = features[:, self._used]
        if problem.sigma is not None:
            stress = problem.sigma[:, self._output].min() / problem.sigma[:, self._output]
        elif problem.weights is not None:
            stress = np.sqrt(problem.weights)
        values = np.ascontiguousarray(problem.values[:, self._output])
        return Dataset(features, values, self._seed, loss, stress)

    def for_island(self, seed: int) -> "Quest":
        """It shares the prepared data, so its losses can be compared with those of others."""
        island = copy.copy(self)
        island._seed, island.finisher = seed, Finisher(self.data, self._brief)
        return island

    def start(
        self,
        device: Device,
        population: int | None,
        max_evaluations: int | None,
        saved: State | None,
        earlier: Model | None,
    ) -> None:
        count, brief, data = len(self._problem.targets), self._brief, self.data
        evaluations = max_evaluations and max(2, max_evaluations // count)
        count *= 1 if self._is_open else _WITHOUT_FACTORS
        self.sizing = choose_sizing(
            device, self._space, data.rows, population, evaluations, bool(self._logs), saved, count
        )
        parts = self._space, brief, data, self._logs, self.finisher, self.sizing, self._seed
        self.search = FormulaSearch(device, *parts)
        self.candidates = self.search.candidates
        starts = list(brief.guesses)
        if earlier is not None and brief.template is None:
            names = self._problem.names
            known = formulas_of(earlier, [names[number] for number in self._used], brief.names)
            starts += filter(brief.allows, known)
        self.search.start_from(starts)

    def keep(self, state: State) -> None:
        self.keep_columns(state)
        self.search.keep(state)

    def keep_columns(self, state: State) -> None:
        if self.narrowed:
            self.narrowed.keep(state / "narrowed", self._problem.features.shape[1])

    def describe_best(self, names: Sequence[str]) -> str:
        (share, formula), data = self.candidates.best, self.data
        shown = renumbered(rounded(written_out(self.finisher.sketch(formula)), 4), self._used)
        fit = f"R² {r2_text(1 - share)}"
        if data.whole.other:
            fit = f"loss {share * data.constant_loss:.4g}"
        elif data.is_relative:
            fit = f"RMS error {math.sqrt(share * data.constant_loss):.3%}"
        return f"{fit}  {formula_text(shown, names)}"

    def hurry(self) -> None:
        self.finisher.hurry(len(self._problem.targets))
        self.finisher.entry(self.candidates.best.formula)  # first, while it is polished

    def front(self) -> tuple[list[Measured], int]:
        data, held_back = self.data, None
        if self._held_back is not None:
            held_back = self._dataset(
                self._held_back, data.loss_name if data.whole.other is None else self._loss
            )
        # Where many columns tell something, one that fits is less likely to do so by chance.
        rivals = self._problem.features.shape[1] / max(
            self.narrowed.telling if self.narrowed else 1, 1
        )
        prices = Prices(self.finisher.node_cost, self._brief.costs)
        if data.is_of_class:
            prices = prices._replace(node=_CLASS_PRICE, column=_CLASS_PRICE * math.log(rivals))
        elif self.narrowed:
            prices = prices._replace(column=max(math.log(rivals / len(self._used)), 0))
        entries, pick = build_front(
            self.candidates, self.finisher, prices, held_back.whole if held_back else None
        )
        return [self._measured(e.formula, e.error, e.score, held_back) for e in entries], pick

    def _measured(
        self, formula: Formula, error: float, score: float, held_back: Dataset | None
    ) -> Measured:
        entry, problem = Measured(renumbered(formula, self._used), error, score), self._problem
        if held_back is not None:
            with np.errstate(all="ignore"):
                predictions = evaluate(formula, held_back.whole.features)
                unseen = held_back.errors(predictions, held_back.whole)[1]
            entry = entry._replace(held_back_score=-math.inf if math.isnan(unseen) else unseen)
        if problem.sigma is not None:
            given = problem.features, self.values, problem.sigma[:, self._output]
            fixed = self._brief.template.body if self._brief.template else ()
            entry = entry._replace(uncertainty=uncertainty_of(entry.formula, *given, fixed))
        return entry

    def observed(self, front: list[Measured]) -> Observed:
        rows, features = len(self.values), self._problem.features
        shown = np.sort(np.random.default_rng(0).choice(rows, min(rows, _OBSERVED_ROWS), False))
        numbers = {number for each in front for number in columns_of(each.formula)}
        return Observed({n: features[shown, n].astype(float) for n in numbers}, self.values[shown])


def quests_for(problem: Problem, held_back: Problem | None, settings: Settings) -> list[Quest]:
    operators, loss = chosen_operators(settings.operators), loss_text(settings.loss)
    return [
        Quest(problem, held_back, output, brief_for(problem, output, settings, operators), loss)
        for output in range(len(problem.targets))
    ]


def part_of(state: State, output: int) -> State:
    return state / f"output {output}" if output else state


class Joint:
    """Its loss is the mean of theirs. One that has an exact fit rests."""

    def __init__(self, quests: Sequence[Quest]) -> None:
        self._quests, self._searches = quests, [quest.search for quest in quests]

    @property
    def next_evaluations(self) -> int:
        return sum(search.next_evaluations for search in self._searches if not search.ending)

    @property
    def ending(self) -> str | None:
        return self._searches[0].ending if not self.next_evaluations else None

    def advance(self, in_time: Callable[[], bool]) -> list[Step]:
        wanted, done = self.next_evaluations, 0
        for search in (search for search in self._searches if not search.ending):
            if done and not in_time():
                break
            done += search.advance(in_time)
        loss = sum(search.loss / len(self._searches) for search in self._searches)
        return [Step(done, loss, None if done == wanted else "max_time")]

    def can_resume(self, after_signal: bool) -> bool:
        return True

    def keep(self, state: State) -> None:
        for output, quest in enumerate(self._quests):
            quest.keep(part_of(state, output))
