"""A model's front as a table for the terminal, or as rows of data."""

import re
from collections.abc import Callable
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from warpbreed.symbolic.model import FrontEntry, TargetModel
from warpbreed.text import r2_text

_AFTER_OPERATOR = re.compile(r"(?<=[*/])(?!\*)")
_LOSS_NAMES = {
    "squared": "RMS error",
    "relative": "RMS relative error",
    "absolute": "mean absolute error",
    "huber": "Huber loss",
    "quantile": "quantile loss",
    "log": "log loss",
}


def error_name(model: TargetModel) -> str:
    kind = re.sub(r"\([-0-9.e]+\)$", "", model.loss)
    return "weighted " * model.is_weighted + _LOSS_NAMES.get(kind, "mean loss")


def score_format(model: TargetModel) -> tuple[str, Callable[[float], str]]:
    """The name of the model's score, and the function that prints one."""
    return ("accuracy", "{:.2%}".format) if model.is_classifier else ("R²", r2_text)


def metrics(model: TargetModel, entry: FrontEntry) -> dict[str, str]:
    """The formatted error and score of a formula, by column heading."""
    name, text = score_format(model)
    found = {error_name(model): f"{entry.error:.4g}", name: text(entry.score)}
    if entry.validation_score is not None:
        found[f"held-back {name}"] = text(entry.validation_score)
    if entry.reduced_chi2 is not None:
        found["reduced χ²"] = f"{entry.reduced_chi2:.4g}"
    return found


class _WrappedFormula:
    """A formula that breaks at spaces or else after an operator, so that numbers stay whole."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement.get(console, options, Text(self._text))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines, width = [""], options.max_width
        for word in re.findall(r"\S+ *", self._text):
            for piece in _AFTER_OPERATOR.split(word) if len(word.rstrip()) > width else [word]:
                if lines[-1] and len((lines[-1] + piece).rstrip()) > width:
                    lines.append("")
                lines[-1] += piece
        yield Text("\n".join(line.rstrip() for line in lines))


def front_table(model: TargetModel) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("", no_wrap=True)
    for heading in ("index", "size", *metrics(model, model.front[0])):
        table.add_column(heading, justify="left" if "R²" in heading else "right", no_wrap=True)
    table.add_column("formula", overflow="fold")
    for index, entry in enumerate(model.front):
        table.add_row(
            ">" if index == model.pick else "",
            str(index),
            str(entry.size),
            *metrics(model, entry).values(),
            _WrappedFormula(model.text(index)),
            style="bold green" if index == model.pick else None,
        )
    return table


def front_rows(model: TargetModel) -> list[dict[str, Any]]:
    score, rows = "accuracy" if model.is_classifier else "r2", []
    for index, entry in enumerate(model.front):
        row: dict[str, Any] = {"size": entry.size, "loss": model.loss_of(entry), score: entry.score}
        if entry.validation_score is not None:
            row[f"held_back_{score}"] = entry.validation_score
        if entry.reduced_chi2 is not None:
            row["reduced_chi2"] = entry.reduced_chi2
        rows.append(row | {"formula": model.text(index)})
    return rows
