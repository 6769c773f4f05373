"""The sentences beside a pick: its constants, its noise, its wild rows and how far to trust it."""

import math

from warpbreed.expressions.custom_operators import definition_text
from warpbreed.expressions.formula import CustomOperator, columns_of
from warpbreed.expressions.printing import formula_text, name_text, truncate
from warpbreed.fitness.losses import AUTO
from warpbreed.formats.columns.features import time_meaning
from warpbreed.report.constants_table import doubt_notes
from warpbreed.report.front_table import error_name, score_format
from warpbreed.report.measurements import measurement_text, rounded_text
from warpbreed.symbolic.evidence.noise import EXACT_LOSS
from warpbreed.symbolic.model import NoiseEstimate, TargetModel
from warpbreed.text import counted, numbered

_MAX_LISTED_COLUMNS, _MAX_LISTED_RIVALS = 10, 3
_MAX_RIVAL_LENGTH = 300  # characters
_WRONG_CHI2 = 4.0  # standard deviations of the reduced χ², in a normal approximation


def pick_notes(model: TargetModel) -> list[str]:
    """The lines that are printed between the front and the picked formula."""
    pick, is_exact = model.front[model.pick], _is_exact(model)
    rivals = model.rivals[:_MAX_LISTED_RIVALS]
    nodes = (node for formula in (pick.formula, *rivals) for node in formula)
    custom = {node for node in nodes if isinstance(node, CustomOperator)}
    lines: list[str | None] = [f"Operator: {definition_text(name)}" for name in sorted(custom)]
    constants = pick.constants
    is_listed = not (is_exact and pick.reduced_chi2 is None)
    if constants and constants.parameters and not constants.names and is_listed:
        listing = ", ".join(map(measurement_text, constants.values[0], constants.errors[0]))
        lines.append(f"Constants and their standard errors: {listing}")
    lines += doubt_notes(model)
    if model.usage and model.usage.counts:
        top = sorted(model.usage.counts.items(), key=lambda each: -each[1])[:_MAX_LISTED_COLUMNS]
        listing = ", ".join(f"{name_text(model.names[n])} ({count})" for n, count in top)
        lines.append(f"Columns that {model.usage.runs} runs of small programs used most: {listing}")
    if is_exact:
        lines.append(wild_rows_note(model))
    else:
        lines += [noise_note(model), wild_rows_note(model), _expectation_note(model)]
    texts = (truncate(formula_text(rival, model.names), _MAX_RIVAL_LENGTH) for rival in rivals)
    lines += [f"Fits about as well: {text}" for text in texts]
    return [*filter(None, lines), *_time_notes(model)]


def _time_notes(model: TargetModel) -> list[str]:
    used = sorted({number for formula in model.formulas for number in columns_of(formula)})
    features = (model.inputs.features[number] for number in used)
    return [f"{name_text(each.name)} is {time_meaning(each)}." for each in features if each.time]


def noise_note(model: TargetModel) -> str | None:
    """What the pick assumed of the errors. None for a class, or for a model with no assessment."""
    if model.assessment is None or model.is_classifier:
        return None
    if _is_exact(model):
        return "The fit is exact, so no noise was assumed."
    if (noise := model.assessment.noise) is not None:
        return _estimated_noise(noise, model.inputs.groups is not None)
    if (chi2 := (pick := model.front[model.pick]).reduced_chi2) is not None:
        count = len(pick.constants.own) * len(pick.constants.values) if pick.constants else 0
        freedom = max(model.rows - count, 1)
        # The cube root of χ² is nearly normal (Wilson and Hilferty, 1931).
        if not abs(chi2 ** (1 / 3) - 1) > _WRONG_CHI2 * math.sqrt(2 / (9 * freedom)):
            return "The noise was taken from your error bars."
        return (
            "The noise was taken from your error bars, but the rows scatter "
            f"{rounded_text(chi2**0.5)} "
            "times as much, so the standard errors may be off by that factor."
        )
    if model.is_given and model.loss == "squared" and model.settings["loss"] != AUTO:
        return _least_squares_note(model)
    given = "weights" if model.settings.get("loss", AUTO) == AUTO else "loss"
    return f"The noise was not estimated: your {given} decided what each error counts for."


def _least_squares_note(model: TargetModel) -> str:
    """The user's own formula is fitted by least squares, whose assumption may be seen to fail."""
    constants, note = model.entry().constants, "The fit is by least squares"
    if model.is_weighted or not (constants and (scatter := constants.scatter)):
        return f"{note}."
    if scatter.relative.any():
        seen = "grows with the value"
    elif constants.shared and scatter.absolute.min() < scatter.absolute.max():
        seen = "differs between the groups"
    elif not model.inputs.groups and scatter.noise_freedom[0] < scatter.freedom[0]:
        seen = "has heavy tails"
    else:
        return f"{note}."
    return f"{note}, but the noise {seen}. The loss 'auto' would allow for that."


def _estimated_noise(noise: NoiseEstimate, is_grouped: bool) -> str:
    if not noise.is_random:
        return (
            "The errors are not random, so the formula is an approximation and the standard "
            "errors are optimistic."
        )
    absolute, relative = rounded_text(noise.absolute), f"{rounded_text(100 * noise.relative)}%"
    size = "typical size" if noise.is_heavy_tailed else "standard deviation"
    if is_grouped and not noise.relative:
        kind = f"constant within each group, with an overall {size} of {absolute}"
    elif not noise.relative:
        kind = f"constant, with a {size} of {absolute}"
    elif not noise.absolute:
        kind = f"proportional to the value, with a {size} of {relative}"
    else:
        kind = f"a mix of a constant {absolute} and {relative} of the value"
    return f"The noise was taken to be {kind}{', and to have heavy tails' * noise.is_heavy_tailed}."


def wild_rows_note(model: TargetModel) -> str | None:
    if model.assessment is None or not (rows := model.wild_rows):
        return None
    them = "it" if len(rows) == 1 else "them"
    return (
        f"Set aside {counted(len(rows), 'wild row')}, far from the formula: "
        f"{numbered(model.assessment.row_noun, rows)}. The reported errors leave {them} out."
    )


def _expectation_note(model: TargetModel) -> str | None:
    if (assessment := model.assessment) is None:
        return None
    if not math.isfinite(assessment.expected_error):
        return "The error on new rows cannot be estimated from so few rows."
    pick, (name, text) = model.front[model.pick], score_format(model)
    return (
        f"Expected on new rows: {error_name(model)} {rounded_text(assessment.expected_error, 3)} "
        "and "
        f"{name} {text(assessment.expected_score)}, against {rounded_text(pick.error, 3)} and "
        f"{text(pick.score)} in training."
    )


def _is_exact(model: TargetModel) -> bool:
    if model.assessment and model.assessment.has_inexact_rows:
        return False
    pick = model.front[model.pick]
    unexplained = model.loss_of(pick) if model.loss == "relative" else 1 - pick.score
    return not model.is_classifier and (pick.error == 0 or unexplained <= EXACT_LOSS)
