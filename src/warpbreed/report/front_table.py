"""A front as a table to read."""

import re
from typing import Any, cast

from rich.table import Table
from rich.text import Text

from warpbreed.expressions.custom_operators import definition
from warpbreed.expressions.formula import Own
from warpbreed.expressions.printing import formula_text, name_text, number_text
from warpbreed.symbolic.model import Measured, Model
from warpbreed.text import r2_text

_MOST_USED = 10
_LOSS_NAMES = {
    "absolute": "mean absolute error",
    "huber": "Huber loss",
    "quantile": "quantile loss",
    "log": "log loss",
}


def error_name(model: Model) -> str:
    if model.is_least_squares:
        return "RMS relative error" if model.loss == "relative" else "RMS error"
    kind = re.sub(r"\([-0-9.e]+\)$", "", model.loss)
    return _LOSS_NAMES.get(kind, "mean loss")


def figures(model: Model, entry: Measured) -> dict[str, str]:
    """By their headings."""
    name, text = ("accuracy", "{:.2%}".format) if model.is_of_class else ("R²", r2_text)
    found = {error_name(model): f"{entry.error:.4g}", name: text(entry.score)}
    if entry.held_back_score is not None:
        found[f"held-back {name}"] = text(entry.held_back_score)
    if entry.uncertainty:
        found["reduced χ²"] = f"{entry.uncertainty.reduced_chi2:.4g}"
    return found


def front_table(model: Model) -> Table:
    table, names = Table(box=None, pad_edge=False), model.names
    table.add_column("", no_wrap=True)
    for heading in ("index", "size", *figures(model, model.front[0])):
        table.add_column(heading, justify="left" if "R²" in heading else "right", no_wrap=True)
    table.add_column("formula", overflow="fold")
    for index, entry in enumerate(model.front):
        table.add_row(
            ">" if index == model.pick else "",
            str(index),
            str(entry.size),
            *figures(model, entry).values(),
            Text(formula_text(entry.formula, names)),
            style="bold green" if index == model.pick else None,
        )
    return table


def front_rows(model: Model) -> list[dict[str, Any]]:
    score, rows = "accuracy" if model.is_of_class else "r2", []
    for index, entry in enumerate(model.front):
        row: dict[str, Any] = {"size": entry.size, "loss": model.loss_of(entry), score: entry.score}
        if entry.held_back_score is not None:
            row[f"held_back_{score}"] = entry.held_back_score
        if entry.uncertainty:
            row["reduced_chi2"] = entry.uncertainty.reduced_chi2
            row["constants"] = [{"value": v, "standard_error": e} for v, e in constants(entry)]
        rows.append(row | {"formula": model.text(index)})
    return rows


def constants(entry: Measured) -> list[tuple[float, float]]:
    """With their standard errors, as they are read from left to right."""
    errors = entry.uncertainty.errors if entry.uncertainty else {}
    return [(cast(float, entry.formula[at]), errors[at]) for at in sorted(errors)]


def remarks(model: Model) -> list[str]:
    """What else a reader needs to know of the pick."""
    pick, lines = model.front[model.pick], []
    own = {node for node in pick.formula if isinstance(node, Own)}
    lines += [f"Operator: {definition(name)}" for name in sorted(own)]
    if found := constants(pick):
        listing = ", ".join(f"{number_text(value)} ± {error:.2g}" for value, error in found)
        lines.append(f"Constants and their standard errors: {listing}")
    if model.usage and model.usage.counts:
        most = sorted(model.usage.counts.items(), key=lambda each: -each[1])[:_MOST_USED]
        listing = ", ".join(f"{name_text(model.names[n])} ({count})" for n, count in most)
        lines.append(f"Columns that {model.usage.runs} runs of small programs used most: {listing}")
    return lines
