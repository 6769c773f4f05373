"""Model selection: builds the front of size against loss, and picks by description length."""

import functools
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.expressions.formula import Formula, columns_of, complexity, evaluate, size
from warpbreed.expressions.rationals import free_constants, simple_cost
from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.refine.refiner import EXACT_LOSS, RefinedFormula, Refiner
from warpbreed.symbolic.scoring.base import CONSTANT_COST

_MIN_GAIN = 1e-3  # the fraction of the loss that a longer formula must save
# Further nodes cost half: where a short law does not fit, that predicts unseen rows better.
_FULL_COST_NODES = 12
_MAX_DIGITS = 12
_STANDARD_ERRORS = 2
_RUNNERS_UP = 8  # dominated candidates that are refined too, as their betters may be penalized


class Candidate(NamedTuple):
    """A formula that the search proposes for the front, before it is refined."""

    loss: float  # normalized: 1 for the best constant
    formula: Formula  # in search units


class DescriptionLengthCosts(NamedTuple):
    """What the parts of a formula, and its loss, cost in nats."""

    node: float
    operators: Mapping[str, int]  # in nodes
    column: float = 0.0  # for each distinct column
    loss: float | None = None  # for a normalized loss of 1; None for least squares


def build_front(
    candidates: Iterable[Candidate],
    refiner: Refiner,
    costs: DescriptionLengthCosts,
    validation: Sample | None,
) -> tuple[list[RefinedFormula], int]:
    """Return the front and the index of the pick, which is always on it."""
    entries = _refine_promising(list(dict.fromkeys(candidates)), refiner, costs.operators)
    if not entries:
        raise InputError(
            "The search found no formula that keeps to the template, units and limits and is "
            "defined on every row. Loosen them, add operators, or search for longer."
        )
    if not all(columns_of(entry.formula) for entry in entries):
        # Drop what fits worse than the constant: a lone column is cheaper, and could be picked.
        entries = [e for e in entries if e.normalized_loss < 1 or not columns_of(e.formula)]
    validated = entries if validation is None else _validated(entries, validation)
    exact = [entry for entry in validated if refiner.is_exact(entry)]
    best = min(validated, key=lambda entry: entry.penalized_loss)
    costs = costs._replace(loss=refiner.loss_in_nats(best))
    chosen = pick(exact or validated, refiner.rows, costs)

    def order(e: RefinedFormula) -> tuple[float, ...]:
        return e.size, e is not chosen, e.penalized_loss, complexity(e.formula, costs.operators)

    front: list[RefinedFormula] = []
    to_beat, longest = math.inf, 0
    for entry in sorted(entries, key=order):
        is_better = entry.size > longest and entry.penalized_loss < to_beat
        is_better = is_better and (not front or entry.error < front[-1].error)
        beats_pick = entry.size <= chosen.size and entry.normalized_loss <= chosen.normalized_loss
        if entry is chosen or (is_better and not beats_pick):
            front.append(entry)
            to_beat, longest = max(entry.normalized_loss, EXACT_LOSS) * (1 - _MIN_GAIN), entry.size
    return front, front.index(chosen)


def _validated(entries: list[RefinedFormula], validation: Sample) -> list[RefinedFormula]:
    """The formulas that are not significantly worse than the best on the validation rows."""
    with np.errstate(all="ignore"):
        losses = [validation.row_losses(evaluate(e.formula, validation.features)) for e in entries]
        best = min(losses, key=lambda each: np.nan_to_num(each.mean(), nan=math.inf))

        def is_close(row_losses: NDArray[np.float64]) -> bool:
            # An outlier widens the standard error as much as the gap, so the best's spread caps it.
            gaps = row_losses - best
            error = min(np.std(gaps), 2 * best.std()) / math.sqrt(len(best))
            return gaps.mean() <= _STANDARD_ERRORS * error + EXACT_LOSS

        return list(compress(entries, map(is_close, losses))) or entries


def _refine_promising(
    candidates: Sequence[Candidate], refiner: Refiner, costs: Mapping[str, int]
) -> list[RefinedFormula]:
    """Refine each candidate that beats all simpler or all shorter ones, and a few runners-up."""
    entries = []
    for measure in (functools.partial(_search_complexity, costs=costs), size):
        to_beat, to_beat_penalized, runners_up = math.inf, math.inf, _RUNNERS_UP
        for loss, formula in sorted(candidates, key=lambda c: (measure(c.formula), c.loss)):
            loss = max(loss, EXACT_LOSS)
            if loss >= (to_beat_penalized if runners_up else to_beat) * (1 - _MIN_GAIN):
                continue
            entry, runners_up = refiner.refine(formula), runners_up - (loss >= to_beat)
            if entry.size <= refiner.max_size and entry.normalized_loss < math.inf:
                entries.append(entry)
                penalized = loss * entry.penalized_loss / max(entry.normalized_loss, EXACT_LOSS)
                to_beat, to_beat_penalized = min(to_beat, loss), min(to_beat_penalized, penalized)
    return list(dict.fromkeys(entries))


def _search_complexity(formula: Formula, costs: Mapping[str, int]) -> int:
    constants = sum(isinstance(node, float) for node in formula)
    return complexity(formula, costs) + (CONSTANT_COST - 1) * constants


def pick(
    entries: Sequence[RefinedFormula], rows: int, costs: DescriptionLengthCosts
) -> RefinedFormula:
    """Select by minimum description length: of the formula, plus its errors on the table."""
    usable = [entry for entry in entries if free_constants(entry.formula) < max(rows, 2)]
    usable = usable or list(entries)
    usual_kurtosis = statistics.median(entry.kurtosis for entry in usable)

    def noise(entry: RefinedFormula) -> float:
        return entry.penalized_loss * rows / max(rows - free_constants(entry.formula), 1)

    def length(entry: RefinedFormula) -> float:
        """The cost in nats. The less noise is left, the more digits a free constant needs."""
        signal = rows / (max(free_constants(entry.formula), 1) * noise(entry))
        base_cost = math.log(max(signal, 1.0) if costs.loss is None else rows) / 2
        constants = sum(_constant_cost(n, base_cost) for n in entry.formula if isinstance(n, float))
        total = complexity(entry.formula, costs.operators)
        nodes = min(total, (total + _FULL_COST_NODES) / 2) * costs.node
        return constants + nodes + costs.column * len(columns_of(entry.formula))

    if (loss := costs.loss) is not None:
        return min(usable, key=lambda entry: length(entry) + loss * entry.penalized_loss)
    chosen, *longer = sorted(usable, key=length)
    for entry in longer:
        # Where a few rows hold most of the error, lowering its mean is weaker evidence. This many
        # rows with normal errors (kurtosis 3) would measure that mean as precisely.
        n_eff = rows * 2 / max(2.0, min(usual_kurtosis, chosen.kurtosis) - 1)
        if n_eff / 2 * math.log(noise(chosen) / noise(entry)) > length(entry) - length(chosen):
            chosen = entry
    return chosen


def _constant_cost(number: float, base_cost: float) -> float:
    """The nats for a constant, which pays for each significant digit beyond the second."""
    if (cost := simple_cost(number)) is not None:
        return min(cost, base_cost)
    digits = len(Decimal(repr(number)).normalize().as_tuple().digits)
    return max(base_cost, (min(digits, _MAX_DIGITS) - 2) * math.log(10))
