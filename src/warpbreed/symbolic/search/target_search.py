"""The search for the formulas of one target or class: from its columns to its front."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from warpbreed.devices.base import Device
from warpbreed.errors import InputError
from warpbreed.expressions.custom_operators import parse_operators
from warpbreed.expressions.formula import (
    Formula,
    columns_of,
    evaluate,
    renumber_columns,
    round_constants,
)
from warpbreed.expressions.printing import formula_text
from warpbreed.expressions.rewriting import in_search_units
from warpbreed.fitness.losses import AUTO, SQUARED, choose_loss, loss_text
from warpbreed.storage.state import State
from warpbreed.symbolic.constraints.search_space import SearchSpace, build_search_space
from warpbreed.symbolic.constraints.template import expand_template
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.data.preprocessing import distinct_columns
from warpbreed.symbolic.model import FrontEntry, PlotSample, TargetModel, TrainingData
from warpbreed.symbolic.options import FitOptions
from warpbreed.symbolic.refine.pick import Candidate, DescriptionLengthCosts, build_front
from warpbreed.symbolic.refine.refiner import RefinedFormula, Refiner
from warpbreed.symbolic.refine.uncertainty import uncertainty_of
from warpbreed.symbolic.scoring.power_laws import log_table
from warpbreed.symbolic.search.evolution import FormulaEvolution
from warpbreed.symbolic.search.feature_screening import MAX_UNSCREENED_COLUMNS, ScreenedFeatures
from warpbreed.symbolic.search.hall_of_fame import HallOfFame
from warpbreed.symbolic.search.sizing import FACTOR_ROWS, choose_sizes
from warpbreed.symbolic.search.warm_start import reusable_formulas
from warpbreed.text import r2_text

_PLOTTED_ROWS = 2000
# A class label holds less than a nat, so at the full cost few formulas would be worth their nodes.
_CLASS_NODE_COST = 0.7
_DIVISOR_WITHOUT_FACTORS = 4  # the default population is then only that of the whole formulas


class TargetSearch:
    """The formula search for one target or class.

    Call `prepare` on the host, `start` on a device, advance `evolution`, and then take the `front`.
    """

    def __init__(
        self,
        training: TrainingData,
        validation: TrainingData | None,
        output: int,
        space: SearchSpace,
        loss: str,
    ) -> None:
        self._training, self._validation = training, validation
        self._output, self._space = output, space
        self.values = np.ascontiguousarray(training.values[:, output])
        if training.sigma is not None and loss not in (AUTO, SQUARED):
            raise InputError(
                f"Error bars (sigma) need the squared loss, not {loss!r}. Leave one out."
            )
        loss = loss if training.sigma is None else SQUARED
        self._loss = choose_loss(loss, self.values, training.classes is not None)
        can_screen = not (space.template or space.dimensions)
        self.is_wide = can_screen and training.features.shape[1] > MAX_UNSCREENED_COLUMNS
        self.screened: ScreenedFeatures | None = None

    def prepare(self, seed: int) -> None:
        """Choose the columns and build the dataset. A wide table must have been screened."""
        space, features = self._space, self._training.features
        if space.template:
            used = space.template.columns
        elif self.screened:
            used = self.screened.columns
        elif space.dimensions:  # a constant column may bring a unit
            used = list(range(features.shape[1]))
        else:
            used = distinct_columns(features)
        self._used, self._seed = sorted({*used, *space.guessed_columns}), seed
        self._space = space = space.select_columns(self._used)
        self.data = data = self._dataset(self._training, self._loss)
        self._tree_space, self._log_table = space.tree_space(data.column_scales), None
        self.refiner = Refiner(data, space)
        self._allows_factors = not (data.is_classifier or space.template)
        self.hall_of_fame = HallOfFame(data, space)
        if self._allows_factors and {"*", "/"} <= set(space.operator_names):
            sample, sqrt_weights = data.sample(FACTOR_ROWS), data.sample_sqrt_weights(FACTOR_ROWS)
            seen = sample.features / data.column_scales
            self._log_table = log_table(seen, sample.values, data.is_relative, sqrt_weights)

    def _dataset(self, training: TrainingData, loss: Any) -> Dataset:
        features, sqrt_weights = training.features, None
        if len(self._used) < features.shape[1]:
            features = features[:, self._used]
        if training.sigma is not None:
            sqrt_weights = training.sigma[:, self._output].min() / training.sigma[:, self._output]
        elif training.weights is not None:
            sqrt_weights = np.sqrt(training.weights)
        values = np.ascontiguousarray(training.values[:, self._output])
        return Dataset(features, values, self._seed, loss, sqrt_weights)

    def for_island(self, seed: int) -> "TargetSearch":
        """A copy with another seed. It shares the dataset, so that losses are comparable."""
        island = copy.copy(self)
        island._seed, island.refiner = seed, Refiner(self.data, self._space)
        return island

    def start(
        self,
        device: Device,
        population: int | None,
        max_evaluations: int | None,
        saved_state: State | None,
        previous: TargetModel | None,
    ) -> None:
        count, space, data = len(self._training.targets), self._space, self.data
        trees, table = self._tree_space, self._log_table
        evaluations = max_evaluations and max(2, max_evaluations // count)
        divisor = count * (1 if self._allows_factors else _DIVISOR_WITHOUT_FACTORS)
        self.sizes = choose_sizes(
            device, trees, data.rows, population, evaluations, bool(table), saved_state, divisor
        )
        self.evolution = FormulaEvolution(
            device, trees, space, data, table, self.refiner, self.sizes, self._seed
        )
        self.hall_of_fame = self.evolution.hall_of_fame
        seeds = list(space.guesses)
        if previous is not None and space.template is None:
            names = self._training.names
            used = [names[number] for number in self._used]
            seeds += filter(space.allows, reusable_formulas(previous, used, space.operator_names))
        self.evolution.add_seeds(seeds)

    def serialize(self, state: State) -> None:
        self.serialize_screening(state)
        self.evolution.serialize(state)

    def serialize_screening(self, state: State) -> None:
        if self.screened:
            self.screened.serialize(state / "narrowed", self._training.features.shape[1])

    def describe_best(self, names: Sequence[str]) -> str:
        (loss, formula), data = self.hall_of_fame.best, self.data
        shown = round_constants(expand_template(self.refiner.unscaled(formula)), 4)
        fit = f"R² {r2_text(1 - loss)}"
        if data.full.custom_loss:
            fit = f"loss {loss * data.constant_loss:.4g}"
        elif data.is_relative:
            fit = f"RMS error {math.sqrt(loss * data.constant_loss):.3%}"
        return f"{fit}  {formula_text(renumber_columns(shown, self._used), names)}"

    def set_deadline(self) -> None:
        self.refiner.set_deadline(len(self._training.targets))
        self.refiner.refine(self.hall_of_fame.best.formula)  # before the deadline passes

    def candidates(self) -> list[Formula]:
        """The formulas found, over the training data's columns and in the user's units."""
        found = (self.refiner.unscaled(each.formula) for each in self.hall_of_fame)
        return [renumber_columns(formula, self._used) for formula in found]

    def front(self, extra: Sequence[Formula] = ()) -> tuple[list[FrontEntry], int]:
        """Refine the hall of fame and `extra`. Return the front and the index of the pick."""
        data, validation = self.data, None
        if self._validation is not None:
            loss = data.loss_name if data.full.custom_loss is None else self._loss
            validation = self._dataset(self._validation, loss)
        # Where many columns are significant, one that fits is less likely to do so by chance.
        significant = max(self.screened.significant if self.screened else 1, 1)
        effective_columns = self._training.features.shape[1] / significant
        costs = DescriptionLengthCosts(self.refiner.node_cost, self._space.costs)
        if data.is_classifier:
            column_cost = _CLASS_NODE_COST * math.log(effective_columns)
            costs = costs._replace(node=_CLASS_NODE_COST, column=column_cost)
        elif self.screened:
            costs = costs._replace(column=max(math.log(effective_columns / len(self._used)), 0))
        sample = validation.full if validation else None
        numbers, rows = {old: new for new, old in enumerate(self._used)}, data.sample()
        usable = [renumber_columns(f, numbers) for f in extra if numbers.keys() >= {*columns_of(f)}]
        with np.errstate(all="ignore"):
            others = [
                Candidate(
                    rows.loss(evaluate(f, rows.features)), in_search_units(f, data.column_scales)
                )
                for f in usable
            ]
        entries, pick = build_front([*self.hall_of_fame, *others], self.refiner, costs, sample)
        return [self._front_entry(entry, validation) for entry in entries], pick

    def _front_entry(self, refined: RefinedFormula, validation: Dataset | None) -> FrontEntry:
        formula, training = refined.formula, self._training
        entry = FrontEntry(renumber_columns(formula, self._used), refined.error, refined.score)
        if validation is not None:
            with np.errstate(all="ignore"):
                predictions = evaluate(formula, validation.full.features)
                score = validation.errors(predictions, validation.full)[1]
            entry = entry._replace(validation_score=-math.inf if math.isnan(score) else score)
        if training.sigma is not None:
            given = training.features, self.values, training.sigma[:, self._output]
            fixed = self._space.template.body if self._space.template else ()
            entry = entry._replace(uncertainty=uncertainty_of(entry.formula, *given, fixed))
        return entry

    def plot_sample(self, front: list[FrontEntry]) -> PlotSample:
        rows, features = len(self.values), self._training.features
        shown = np.sort(np.random.default_rng(0).choice(rows, min(rows, _PLOTTED_ROWS), False))
        numbers = {number for each in front for number in columns_of(each.formula)}
        columns = {number: features[shown, number].astype(float) for number in numbers}
        return PlotSample(columns, self.values[shown])


def target_searches(
    training: TrainingData, validation: TrainingData | None, options: FitOptions
) -> list[TargetSearch]:
    operators, loss = parse_operators(options.operators), loss_text(options.loss)
    searches = []
    for output in range(len(training.targets)):
        space = build_search_space(training, output, options, operators)
        searches.append(TargetSearch(training, validation, output, space, loss))
    return searches
