"""A model's front, as `warpbreed fit` and `warpbreed show` print it: a table, or JSON."""

import json
import sys
from typing import Any

from rich.console import Console

from warpbreed.expressions.printing import name_text
from warpbreed.report.front_table import front_rows, front_table, metrics
from warpbreed.report.pick_notes import noise_note, pick_notes
from warpbreed.symbolic.model import FitResult, TargetModel
from warpbreed.text import counted

_UNWRAPPED = 1_000_000


def print_front(fitted: FitResult) -> None:
    # In a file, each formula stays on one line.
    console, models = Console(width=None if sys.stdout.isatty() else _UNWRAPPED), fitted.models
    for model in models:
        pick = model.front[model.pick]
        with console.capture() as table:
            console.print(front_table(model))
        if len(models) > 1:
            print(f"\n{name_text(model.target)}:", end="")
        print("", *map(str.rstrip, table.get().splitlines()), "", *pick_notes(model), sep="\n")
        name, score = list(metrics(model, pick).items())[1]
        where = f"on the {counted(model.rows - len(model.wild_rows), 'row')} that it was fitted to"
        print(f"Picked (>): size {pick.size}, {name} {score} {where}.")
    if fitted.classes:
        first, second = map(repr, fitted.classes.labels[:2])
        rule = f"is {second} where this log-odds is above 0, and else {first}"
        if fitted.is_softmax:
            rule = "is the class with the highest logit, and their softmax gives the probabilities"
        elif len(models) > 1:
            rule = "is the class with the highest log-odds"
        print("\n" * (len(models) > 1) + f"{name_text(fitted.classes.name)} {rule}.")
    elif len(models) > 1:
        print()
    for model in models:
        print(f"{name_text(model.target)} = {model.text()}")


def front_json(fitted: FitResult) -> dict[str, Any]:
    """The object of --json. With several formulas, each key that describes one holds a list."""
    outputs, first = list(map(_target_json, fitted.models)), fitted.models[0]
    status, result = first.run.status, outputs[0]
    rows = [model.rows for model in fitted.models]
    if len(outputs) > 1:
        keys = dict.fromkeys(key for output in outputs for key in output)
        result = {key: [output.get(key) for output in outputs] for key in keys}
    if fitted.classes:
        name, labels, _, link = fitted.classes
        result |= {"r2": None, "target": name, "classes": labels, "link": link}
    return result | {
        "rows": rows if len(set(rows)) > 1 else rows[0],
        "features": first.names,
        "times": fitted.times(),
        "usage": fitted.usage().to_dict(),
        "device": first.device,
        "seed": first.seed,
        "population": first.population,
        "generations": status.generation,
        "evaluations": status.evaluations,
        "seconds": status.seconds,
        "stopped_by": first.run.stopped_by,
    }


def _target_json(model: TargetModel) -> dict[str, Any]:
    front, assessment = front_rows(model), model.assessment
    result = front[model.pick] | {
        "loss_name": model.loss,
        "target": model.target,
        "noise": noise_note(model),
        "wild_rows": model.wild_rows,
        "expected_error": assessment and assessment.expected_error,
        "expected_score": assessment and assessment.expected_score,
        "rivals": model.rival_texts,
        "front": front,
    }
    return json.loads(json.dumps(result), parse_constant=lambda _: None)  # JSON has no infinity
