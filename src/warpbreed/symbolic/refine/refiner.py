"""Turns a tree into a readable formula: simplified, polished, in the user's units, and measured."""

import math
import time
from typing import NamedTuple

import numpy as np

from warpbreed.expressions.formula import Formula, evaluate, size
from warpbreed.expressions.rationals import free_constants
from warpbreed.expressions.rewriting import in_search_units
from warpbreed.expressions.simplify import Effort, Simplifier
from warpbreed.symbolic.constraints.search_space import SearchSpace
from warpbreed.symbolic.constraints.template import expand_template
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.refine.constant_optimization import ConstantOptimizer
from warpbreed.symbolic.refine.pole_detection import PoleDetector

EXACT_LOSS = 1e-13  # a loss that the rounding of a table to float32 can explain
# A pole adds this fraction to a formula's loss. Beyond this many rows, it adds less.
_POLE_COST, _FEW_ROWS = 0.5, 500
_DEADLINE_SECONDS = 0.15
_MAX_LOSS_RATIO = 1.2  # the loss on more rows, over that on the fitted ones
_SHRINK_STEPS = 25
_OPTIMIZER_ROWS, _SIGN_ROWS = 4096, 256
_MAY_BE_EXACT, _MAY_BE_A_LAW, _MAX_NOISY_LAW_SIZE = 1e-10, 5e-3, 28  # these are simplified more


class RefinedFormula(NamedTuple):
    """A formula as it is printed, with the measures that the pick compares."""

    size: int
    error: float  # as in FrontEntry
    score: float
    formula: Formula
    normalized_loss: float  # 1 for the best constant
    penalized_loss: float  # raised for poles, oscillation, and overfitting a short table
    kurtosis: float  # of the errors


class Refiner:
    """Simplifies formulas, optimizes and rounds their constants, and measures them on all rows."""

    def __init__(self, data: Dataset, space: SearchSpace) -> None:
        self._data, self._space, self.max_size, self.rows = (data, space, space.max_size, data.rows)
        # The nats that it takes to name a node.
        self.node_cost = math.log(len(space.operators) + data.full.features.shape[1] + 1)
        rows = data.sample(_SIGN_ROWS).features
        self._simplify = Simplifier(rows, space.operator_names, self.max_size)
        sample = data.sample(_OPTIMIZER_ROWS)
        self._optimizer = ConstantOptimizer(sample, self._simplify, self.node_cost)
        self._poles = PoleDetector(sample)
        self._sign_rows = data.sample().features
        self._cache: dict[Formula, RefinedFormula] = {}
        self.measured_on, self._deadline = data.full, math.inf

    def set_deadline(self, searches: int = 1) -> None:
        """Finish quickly, after Ctrl-C: measure on a sample, and soon stop polishing."""
        self._deadline = time.perf_counter() + _DEADLINE_SECONDS / searches
        if len(self.measured_on.values) > len(self._sign_rows):
            self.measured_on, self._cache = self._data.sample(), {}

    def unscaled(self, formula: Formula) -> Formula:
        """Simplify a formula and convert it to the user's units, without fitting it."""
        return self._simplify(formula, scales=self._data.column_scales)

    def refine(self, formula: Formula) -> RefinedFormula:
        """Refine a formula that is in search units. Results are cached."""
        if formula not in self._cache:
            with np.errstate(all="ignore"):
                refined = self._polish(formula)
                if not self._space.allows(refined):  # simplifying may break a limit, as by x**2
                    plain = in_search_units(formula, self._data.column_scales, inverse=True)
                    fitted = self._optimizer.round(self._optimizer.fit(plain)[0])
                    refined = fitted if self._space.allows(fitted) else plain
                self._cache[formula] = self._measure(refined)
        return self._cache[formula]

    def loss_in_nats(self, best: RefinedFormula) -> float | None:
        """The nats that a normalized loss of 1 is worth. None for least squares: it varies."""
        if self._data.is_classifier:
            return self.rows * self._data.constant_loss
        if (sample := self._data.sample()).custom_loss is None:
            return None
        with np.errstate(all="ignore"):
            noise = sample.noise(evaluate(best.formula, sample.features))
        return self.rows / 2 / max(noise, EXACT_LOSS)

    def is_exact(self, entry: RefinedFormula) -> bool:
        """Whether a formula fits to rounding error, on too many rows for that to be luck."""
        fits = entry.normalized_loss <= EXACT_LOSS and not self._data.is_classifier
        return fits and 2 * free_constants(entry.formula) < max(self.rows, 3)

    def _polish(self, formula: Formula) -> Formula:
        optimizer, data = self._optimizer, self._data
        if time.perf_counter() > self._deadline:
            return optimizer.round(self.unscaled(formula))
        self._simplify.learn_signs(formula, self._sign_rows, data.column_scales)
        formula, loss = optimizer.fit(self.unscaled(formula))
        if not loss < math.inf:
            return formula
        if data.is_classifier and data.rows > _OPTIMIZER_ROWS:
            return self._polish_classifier(formula, loss)
        may_be_a_law = loss < _MAY_BE_A_LAW and size(formula) <= _MAX_NOISY_LAW_SIZE
        if not (loss < _MAY_BE_EXACT or may_be_a_law):
            return optimizer.round(optimizer.snap(formula, loss))
        # Redundant terms may show only once the brackets are multiplied out.
        forms = dict.fromkeys([self._simplify(formula), self._simplify(formula, Effort.EXPAND)])
        snapped = dict.fromkeys(optimizer.snap(form, loss) for form in forms)
        simple = (self._simplify(form, Effort.THOROUGH) for form in snapped)
        return optimizer.round(min(simple, key=lambda form: (size(form), free_constants(form))))

    def _polish_classifier(self, formula: Formula, loss: float) -> Formula:
        """Polish on more rows if needed: a sharp boundary may suit the sample and no other rows."""
        larger = ConstantOptimizer(self._data.sample(), self._simplify, self.node_cost)
        rough = self._optimizer.round(self._optimizer.snap(formula, loss))
        if larger.loss(rough) <= _MAX_LOSS_RATIO * loss:
            return rough
        # From log-odds that are huge and wrong, a fit would get nowhere.
        shrunk = min((("*", 0.3**k, *formula) for k in range(1, _SHRINK_STEPS)), key=larger.loss)
        shrunk = min(self._simplify(shrunk), self._simplify(shrunk, Effort.EXPAND), key=size)
        may_shrink = size(shrunk) <= self.max_size and self._space.template is None
        start = min(formula, shrunk, key=larger.loss) if may_shrink else formula
        return larger.round(larger.fit(start)[0])

    def _as_printed(self, formula: Formula) -> Formula:
        """Expand a template and simplify the whole, unless that brings in longer numbers."""
        if (plain := expand_template(formula)) is formula:
            return formula
        simple = self._simplify(plain)
        is_tidier = size(simple) <= size(plain) and len(repr(simple)) <= len(repr(plain)) + 2
        return simple if is_tidier and self._space.allows(simple) else plain

    def _measure(self, formula: Formula) -> RefinedFormula:
        """Measure a formula as printed, with NumPy's exact functions."""
        optimism, formula = self._optimizer.optimism(formula), self._as_printed(formula)
        predictions = evaluate(formula, self.measured_on.features)
        squares = self.measured_on.row_losses(predictions)
        # An `if` or a tanh can hide a constant that is not finite from the loss.
        is_finite = all(math.isfinite(node) for node in formula if isinstance(node, float))
        is_valid = is_finite and self._space.allows(formula)
        loss = max(float(squares.mean()), 0) if is_valid else math.inf
        kurtosis = float(np.mean(np.square(squares / loss))) if loss else 1.0
        error, score = self._data.errors(predictions, self.measured_on)
        penalized = max(loss, EXACT_LOSS)
        if loss > EXACT_LOSS:
            pole_weight = min(1.0, math.sqrt(_FEW_ROWS / self.rows))
            penalized *= 1 + _POLE_COST * pole_weight * self._poles.has_pole(formula)
            penalized *= optimism
            penalized += self._poles.oscillation_penalty(formula)
        return RefinedFormula(size(formula), error, score, formula, loss, penalized, kurtosis)
