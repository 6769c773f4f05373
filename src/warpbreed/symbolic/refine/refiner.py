"""Turns a tree into a formula for people: simplified, polished, in their units, and measured."""

import math
import time
from typing import NamedTuple

import numpy as np

from warpbreed.expressions.formula import Formula, evaluate, size
from warpbreed.expressions.rationals import free_constants
from warpbreed.expressions.rewriting import in_search_units
from warpbreed.expressions.simplify import Effort, Simplifier
from warpbreed.symbolic.constraints.search_space import Brief
from warpbreed.symbolic.constraints.template import written_out
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.refine.constants import Polisher
from warpbreed.symbolic.refine.pole_detection import Probes

EXACT = 1e-13  # a loss that the rounding of a table to float32 can explain
# A pole adds this share to a formula's loss, but less if many rows have all missed it.
_POLE_COST, _FEW_ROWS = 0.5, 500
_HURRIED_SECONDS = 0.15
_MOST_DISAPPOINTMENT = 1.2  # the loss on more rows, over that on the polished ones
_SOFTENINGS = 25
_POLISHING_ROWS, _SIGN_ROWS = 4096, 256
_MAY_BE_EXACT, _MAY_BE_A_LAW, _LONGEST_NOISY_LAW = 1e-10, 5e-3, 28  # these get more effort


class Entry(NamedTuple):
    size: int
    error: float  # as in Measured
    score: float
    formula: Formula
    share: float  # of the loss of a constant
    standing: float  # that share, raised if the formula runs wild between the rows
    kurtosis: float  # of the errors


class Finisher:
    def __init__(self, data: Dataset, brief: Brief) -> None:
        self._data, self._brief, self.most, self.rows = data, brief, brief.max_size, data.rows
        # The nats that it takes to name a node.
        self.node_cost = math.log(len(brief.operators) + data.whole.features.shape[1] + 1)
        self._simplify = Simplifier(data.sample(_SIGN_ROWS).features, brief.names, self.most)
        sample = data.sample(_POLISHING_ROWS)
        self._polisher = Polisher(sample, self._simplify, self.node_cost)
        self._probes = Probes(sample)
        self._checked = data.sample().features
        self._entries: dict[Formula, Entry] = {}
        self.measured_on, self._deadline = data.whole, math.inf

    def hurry(self, sharers: int = 1) -> None:
        """After Ctrl-C. Errors come from a sample, and soon formulas are no longer polished."""
        self._deadline = time.perf_counter() + _HURRIED_SECONDS / sharers
        if len(self.measured_on.values) > len(self._checked):
            self.measured_on, self._entries = self._data.sample(), {}

    def sketch(self, formula: Formula) -> Formula:
        """In the user's units, and nothing more."""
        return self._simplify(formula, scales=self._data.column_scales)

    def entry(self, formula: Formula) -> Entry:
        """`formula` sees each column divided by its scale."""
        if formula not in self._entries:
            with np.errstate(all="ignore"):
                finished = self._finished(formula)
                if not self._brief.allows(finished):  # as x*x may not be x**2, or a 1 be dropped
                    plain = in_search_units(formula, self._data.column_scales, inverse=True)
                    fitted = self._polisher.rounded(self._polisher.fitted(plain)[0])
                    finished = fitted if self._brief.allows(fitted) else plain
                self._entries[formula] = self._measured(finished)
        return self._entries[formula]

    def nats(self, best: Entry) -> float | None:
        """What the loss of a constant is worth. With least squares, each formula has its own."""
        if self._data.is_of_class:
            return self.rows * self._data.constant_loss
        if (sample := self._data.sample()).other is None:
            return None
        with np.errstate(all="ignore"):
            return self.rows / 2 / max(sample.noise(evaluate(best.formula, sample.features)), EXACT)

    def is_exact(self, entry: Entry) -> bool:
        """It fits to rounding error, on too many rows for that to be luck."""
        return (
            not self._data.is_of_class
            and entry.share <= EXACT
            and 2 * free_constants(entry.formula) < max(self.rows, 3)
        )

    def _finished(self, formula: Formula) -> Formula:
        polisher, data = self._polisher, self._data
        if time.perf_counter() > self._deadline:
            return polisher.rounded(self.sketch(formula))
        self._simplify.learn_signs(formula, self._checked, data.column_scales)
        formula, loss = polisher.fitted(self.sketch(formula))
        if not loss < math.inf:
            return formula
        if data.is_of_class and data.rows > _POLISHING_ROWS:
            return self._held_on_more_rows(formula, loss)
        if not (
            loss < _MAY_BE_EXACT or (loss < _MAY_BE_A_LAW and size(formula) <= _LONGEST_NOISY_LAW)
        ):
            return polisher.rounded(polisher.snapped(formula, loss))
        # Dead terms may show only once the brackets are multiplied out.
        forms = dict.fromkeys([self._simplify(formula), self._simplify(formula, Effort.EXPAND)])
        snapped = dict.fromkeys(polisher.snapped(form, loss) for form in forms)
        simple = (self._simplify(form, Effort.THOROUGH) for form in snapped)
        return polisher.rounded(min(simple, key=lambda form: (size(form), free_constants(form))))

    def _held_on_more_rows(self, formula: Formula, loss: float) -> Formula:
        """A sharp border between classes that suits a sample may cut through rows that it lacks."""
        polisher, wider = (
            self._polisher,
            Polisher(self._data.sample(), self._simplify, self.node_cost),
        )
        rough = polisher.rounded(polisher.snapped(formula, loss))
        if wider.loss(rough) <= _MOST_DISAPPOINTMENT * loss:
            return rough
        # From log-odds that are huge and wrong, a fit would get nowhere.
        softer = min((("*", 0.3**k, *formula) for k in range(1, _SOFTENINGS)), key=wider.loss)
        softer = min(self._simplify(softer), self._simplify(softer, Effort.EXPAND), key=size)
        may_soften = size(softer) <= self.most and self._brief.template is None
        start = min(formula, softer, key=wider.loss) if may_soften else formula
        return wider.rounded(wider.fitted(start)[0])

    def _as_printed(self, formula: Formula) -> Formula:
        """Its template is merged with the rest, unless that brings in longer numbers."""
        if (plain := written_out(formula)) is formula:
            return formula
        simple = self._simplify(plain)
        is_tidier = size(simple) <= size(plain) and len(repr(simple)) <= len(repr(plain)) + 2
        return simple if is_tidier and self._brief.allows(simple) else plain

    def _measured(self, formula: Formula) -> Entry:
        """As printed, with NumPy's exact functions."""
        optimism, formula = self._polisher.optimism(formula), self._as_printed(formula)
        predictions = evaluate(formula, self.measured_on.features)
        squares = self.measured_on.row_losses(predictions)
        # Where an `if` or a tanh hides it, such a number would be printed as `nan` or `inf`.
        is_finite = all(math.isfinite(node) for node in formula if isinstance(node, float))
        share = (
            max(float(squares.mean()), 0) if is_finite and self._brief.allows(formula) else math.inf
        )
        kurtosis = float(np.mean(np.square(squares / share))) if share else 1.0
        error, score = self._data.errors(predictions, self.measured_on)
        standing = max(share, EXACT)
        if share > EXACT:
            doubt = min(1.0, math.sqrt(_FEW_ROWS / self.rows))
            standing *= 1 + _POLE_COST * doubt * self._probes.has_pole(formula)
            standing *= optimism
            standing += self._probes.flicker(formula)
        return Entry(size(formula), error, score, formula, share, standing, kurtosis)
