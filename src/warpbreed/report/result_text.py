"""A model as text, which both the command and `print(model)` show."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console

from warpbreed.expressions.printing import name_text
from warpbreed.report.constants_table import Cells, constants_lines
from warpbreed.report.front_table import front_table, metrics, score_format
from warpbreed.report.pick_notes import pick_notes
from warpbreed.symbolic.model import FitResult, TargetModel
from warpbreed.text import counted, r2_text

COMPARISON_LEAD = (
    "Your formula beside the front, all fitted again to the same rows. Up to 3 nats behind the "
    "most plausible formula is no real difference, and 10 is decisive."
)


def result_text(fitted: FitResult, console: Console) -> str:
    """The `console` gives the front its width and its colours."""
    models = fitted.models
    if models[0].is_given:
        return "\n".join(_given_formula_lines(models[0]))
    lines, is_several = [], len(models) > 1
    for model in models:
        with console.capture() as table:
            console.print(front_table(model))
        lines += [
            *[f"{name_text(model.target)}:"] * is_several,
            *map(str.rstrip, table.get().splitlines()),
            "",
            *constants_lines(model),
            *pick_notes(model),
            _pick_line(model),
            *[""] * is_several,
        ]
    return "\n".join([*lines, *filter(None, [class_rule(fitted)]), *map(_equation, models)])


def class_rule(fitted: FitResult) -> str | None:
    """The sentence that says how a classifier's formulas give the class."""
    if not fitted.classes:
        return None
    first, second = map(repr, fitted.classes.labels[:2])
    rule = f"is {second} where this log-odds is above 0, and else {first}"
    if fitted.is_softmax:
        rule = "is the class with the highest logit, and their softmax gives the probabilities"
    elif len(fitted.models) > 1:
        rule = "is the class with the highest log-odds"
    return f"{name_text(fitted.classes.name)} {rule}."


def comparison_cells(rows: Sequence[dict[str, Any]]) -> Cells:
    """The user's formula beside the front."""
    return [
        ["index", "size", "R²", "nats behind", "formula"],
        *(
            [str(r["index"]), str(r["size"]), r2_text(r["r2"]), f"{r['nats']:.1f}", r["formula"]]
            for r in rows
        ),
    ]


def _pick_line(model: TargetModel) -> str:
    pick, (name, text) = model.entry(), score_format(model)
    line = f"Picked (>): size {pick.size}, {name} {text(pick.score)} on the {_rows(model)} that it"
    if pick.validation_score is None:
        return f"{line} was fitted to."
    return f"{line} was fitted to, and {text(pick.validation_score)} on those held back."


def _given_formula_lines(model: TargetModel) -> list[str]:
    figures = ", ".join(f"{name} {text}" for name, text in metrics(model, model.entry()).items())
    fit = f"Fitted to {_rows(model)}: {figures}."
    return [_equation(model), "", *constants_lines(model), fit, *pick_notes(model)]


def _equation(model: TargetModel) -> str:
    return f"{name_text(model.target)} = {model.text()}"


def _rows(model: TargetModel) -> str:
    return counted(model.rows - len(model.wild_rows), "row")
