"""A model as one JSON file. docs/saving.md gives the format."""

import json
from pathlib import Path
from typing import Any, TypeVar

from warpbreed.engine.loop import Run
from warpbreed.engine.stopping import Status
from warpbreed.errors import InputError
from warpbreed.expressions.custom_operators import MOST_OWN, checked_operator
from warpbreed.expressions.formula import Own
from warpbreed.expressions.printing import formula_text
from warpbreed.expressions.serialization import from_notation, to_notation
from warpbreed.file_kinds import MODEL
from warpbreed.files import write_text
from warpbreed.formats.columns.conventions import Convention
from warpbreed.formats.columns.features import Feature, Inputs
from warpbreed.formats.tables.percentages import Span
from warpbreed.storage.json_document import MOST_BYTES, json_number, loaded, sealed
from warpbreed.symbolic.data.preprocessing import MOST_OUTPUTS
from warpbreed.symbolic.model import Classes, Fitted, Measured, Model, Uncertainty, Usage
from warpbreed.symbolic.options import restored

VERSION = 2
_MOST_FORMULAS = 10_000

T = TypeVar("T")


def save_model(fitted: Fitted, path: Path) -> None:
    first, outputs = fitted.models[0], list(map(_output, fitted.models))
    inputs, run = first.inputs, first.run
    is_plain = [(f.name, f.column) for f in inputs.features] == [(c, c) for c in inputs.columns]
    nodes = (node for model in fitted.models for entry in model.front for node in entry.formula)
    own = sorted({node for node in nodes if isinstance(node, Own)})
    content = (outputs[0] if len(outputs) == 1 else {"outputs": outputs}) | {
        "classes": fitted.classes and fitted.classes._asdict(),
        "operators": [{"name": o, "arity": o.arity, "nodes": to_notation(o.body)} for o in own],
        "rows": first.rows,
        "held_back_rows": first.held_back_rows,
        "columns": list(inputs.columns),
        "features": None if is_plain else [feature._asdict() for feature in inputs.features],
        "named": inputs.is_named,
        "missing": list(inputs.missing),
        "conventions": [{"column": c} | each._asdict() for c, each in inputs.conventions.items()],
        "settings": first.settings,
        "search": {
            "seed": first.seed,
            "population": first.population,
            "device": first.device,
            "stopped_by": run.stopped_by,
            "status": _status_row(run.status),
        },
        "history": list(map(_status_row, run.history)),
    }
    text = _laid_out(sealed("model", VERSION, content))
    if len(text) > MOST_BYTES:
        raise InputError(f"The model is over {MOST_BYTES >> 20} MB. Use shorter column names.")
    write_text(path, text, MODEL)


def _output(model: Model) -> dict[str, Any]:
    error, score = _measures(model.loss, model.is_of_class)

    def described(entry: Measured) -> dict[str, Any]:
        figures = {error: entry.error, score: entry.score, "held_back": entry.held_back_score}
        row: dict[str, Any] = {"size": entry.size}
        row |= {name: json_number(value) for name, value in figures.items() if value is not None}
        if entry.uncertainty:
            row["reduced_chi2"] = json_number(entry.uncertainty.reduced_chi2)
            row["errors"] = [[at, json_number(e)] for at, e in entry.uncertainty.errors.items()]
        text = formula_text(entry.formula, model.names)
        return row | {"formula": text, "nodes": to_notation(entry.formula)}

    return {
        "target": model.target,
        "formula": model.text(),
        "pick": model.pick,
        "front": list(map(described, model.front)),
        "loss": model.loss,
        "usage": model.usage
        and {"runs": model.usage.runs, "counts": [*model.usage.counts.items()]},
    }


def _measures(loss: str, is_of_class: bool) -> tuple[str, str]:
    return "rms" if loss in ("squared", "relative") else "loss", "accuracy" if is_of_class else "r2"


def _status_row(status: Status) -> list[Any]:
    return [*status[:3], json_number(status.loss)]


def _laid_out(document: dict[str, Any]) -> str:
    """A line for each key, and for each formula of the front."""

    def line(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    def lines(value: Any, indent: str) -> str:
        inner = indent + "  "
        if isinstance(value, dict) and (not indent or "front" in value):
            parts, ends = (f"{line(k)}: {lines(v, inner)}" for k, v in value.items()), "{}"
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            parts, ends = (lines(each, inner) for each in value), "[]"
        else:
            return line(value)
        return f"{ends[0]}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{ends[1]}"

    return lines(document, "") + "\n"


def load_model(path: Path) -> Fitted:
    return loaded(path, "model", VERSION, _fitted)


def _fitted(document: dict[str, Any]) -> Fitted:
    search, outputs = (
        _typed(document["search"], dict),
        _list(document.get("outputs", [document]), dict),
    )
    if not 0 < len(outputs) <= MOST_OUTPUTS:
        raise ValueError(f"it must have 1 to {MOST_OUTPUTS} outputs")
    classes = (
        None if document.get("classes") is None else _classes(document["classes"], len(outputs))
    )
    own = list(map(_own, _list(document.get("operators", []), dict)[:MOST_OWN]))
    history = list(map(_status, _list(document["history"], list)))
    restored(_typed(document["settings"], dict))
    shared = {
        "inputs": _inputs(document),
        "rows": _typed(document["rows"], int),
        "settings": document["settings"],
        "seed": _typed(search["seed"], int),
        "population": _typed(search["population"], int),
        "device": _typed(search["device"], str),
        "run": Run(_status(search["status"]), history, _typed(search["stopped_by"], str)),
        "is_of_class": classes is not None,
        "held_back_rows": _typed(document.get("held_back_rows", 0), int),
    }
    return Fitted([_model(output, own, shared) for output in outputs], classes)


def _model(output: dict[str, Any], own: list[Own], shared: dict[str, Any]) -> Model:
    loss, width = _typed(output["loss"], str), len(shared["inputs"].features)
    error, score = _measures(loss, shared["is_of_class"])

    def measured(row: dict[str, Any]) -> Measured:
        formula, uncertainty = from_notation(row["nodes"], width, own), None
        if "errors" in row:
            errors = {_typed(at, int): float(value) for at, value in row["errors"]}
            if not errors.keys() <= {at for at, n in enumerate(formula) if isinstance(n, float)}:
                raise ValueError("a standard error belongs to no constant")
            uncertainty = Uncertainty(float(row["reduced_chi2"]), errors)
        held_back = float(row["held_back"]) if "held_back" in row else None
        return Measured(formula, float(row[error]), float(row[score]), held_back, uncertainty)

    front = list(map(measured, _list(output["front"], dict)[: _MOST_FORMULAS + 1]))
    if not 0 <= _typed(output["pick"], int) < len(front) <= _MOST_FORMULAS:
        raise ValueError(f"its front must hold the pick, and at most {_MOST_FORMULAS:,} formulas")
    if not all(e.error >= 0 and e.score <= 1 and (e.held_back_score or 0) <= 1 for e in front):
        raise ValueError("a formula has an impossible error")
    if len({(e.held_back_score is None, e.uncertainty is None) for e in front}) > 1:
        raise ValueError("its formulas do not all have the same figures")
    usage = None
    if (used := output.get("usage")) is not None:
        counts = {_typed(n, int): _typed(count, int) for n, count in _typed(used, dict)["counts"]}
        usage = Usage(
            _typed(used["runs"], int), {n: c for n, c in counts.items() if 0 <= n < width}
        )
    target = _typed(output["target"], str)
    return Model(target=target, front=front, pick=output["pick"], loss=loss, usage=usage, **shared)


def _own(saved: dict[str, Any]) -> Own:
    arity = _typed(saved["arity"], int)
    return checked_operator(saved["name"], arity, from_notation(saved["nodes"], arity))


def _classes(saved: Any, outputs: int) -> Classes:
    name, labels, shares = Classes(**saved)
    is_plain = all(isinstance(label, str | int | float) for label in _typed(labels, list))
    if not (is_plain and len(labels) == len(shares) == max(outputs, 2) and outputs != 2):
        raise ValueError("its classes do not match its formulas")
    return Classes(_typed(name, str), labels, list(map(float, shares)))


def _inputs(document: dict[str, Any]) -> Inputs:
    columns = _list(document["columns"], str)
    features = [Feature(column, column) for column in columns]
    if document["features"] is not None:
        features = [Feature(**each) for each in _list(document["features"], dict)]
        _list([text for each in features for text in (*each[:2], each.level or "")], str)
        if not all(0 <= _typed(each.lag, int) < 2**31 for each in features):
            raise ValueError("a lag is impossible")
    if len({each.name for each in features}) < len(features) or len(set(columns)) < len(columns):
        raise ValueError("two of its columns have one name")
    if not {each.column for each in features} <= set(columns):
        raise ValueError("a feature comes from none of its columns")
    saved = _list(document["conventions"], dict) if document["version"] > 1 else []
    conventions = {_typed(each["column"], str): _convention(each) for each in saved}
    is_named, missing = _typed(document["named"], bool), _list(document["missing"], str)
    return Inputs(columns, features, is_named, missing, conventions)


def _convention(saved: dict[str, Any]) -> Convention:
    span = None if saved["span"] is None else Span(*map(float, _typed(saved["span"], list)))
    if saved["decimal"] not in (None, ".", ",") or (
        span and not 1e-301 < span[0] <= span[1] < 1e301
    ):
        raise ValueError("a column has an impossible decimal mark or span")
    flags = _typed(saved["fractions"], bool), _typed(saved["workbook"], bool)
    return Convention(saved["decimal"], _typed(saved["sign"], str), *flags, span)


def _status(row: Any) -> Status:
    generation, evaluations, seconds, loss = row
    return Status(_typed(generation, int), _typed(evaluations, int), float(seconds), float(loss))


def _typed(value: object, kind: type[T]) -> T:
    if type(value) is not kind:
        raise TypeError(f"it has {value!r:.40} in place of a {kind.__name__}")
    return value


def _list(values: object, kind: type[T]) -> list[T]:
    return [_typed(value, kind) for value in _typed(values, list)]
