"""How a formula search resumes from a checkpoint, or starts from a previous fit."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from warpbreed.engine.checkpoint import Checkpoint, RunSignature, data_digest, signature_value
from warpbreed.errors import InputError
from warpbreed.expressions.formula import Formula, arity, columns_of, renumber_columns
from warpbreed.expressions.rewriting import IMPLICIT_OPERATORS
from warpbreed.files import check_path
from warpbreed.options import signature_entries
from warpbreed.storage.checkpoint_file import read_state
from warpbreed.symbolic.data.gaps import Subset
from warpbreed.symbolic.model import FitResult, TargetModel, TrainingData
from warpbreed.symbolic.options import FitOptions

_ROWS_WITH_GAPS = "the data in the rows with gaps"
_MAX_NAMES = 1000  # of columns in a signature. More are replaced by their digest


def checkpoint_for(
    subsets: Sequence[Subset],
    options: FitOptions,
    saved: Mapping[str, Any],
    previous: FitResult | None,
) -> Checkpoint | None:
    """The search's checkpoint, not yet opened. `saved` comes from `options.as_json`.

    A warm start has one in memory, which holds the previous search if that is the same run.
    """
    if options.checkpoint is None and not options.warm_start:
        return None
    if options.checkpoint is not None and options.warm_start:
        raise InputError("checkpoint and warm_start both say where to go on from. Leave one out.")
    as_text = replace(options, operators=saved["operators"], loss=saved["loss"])
    signature, *others = (_data_signature(subset.training) for subset in subsets)
    signature |= {_ROWS_WITH_GAPS: data_digest(others)} if others else {}
    signature |= signature_entries(as_text, signature_value)
    if previous and previous.warm_state and previous.warm_state.signature == signature:
        is_same_seed = options.random_state in (None, previous.models[0].seed)
        return Checkpoint(None, signature, previous.warm_state.parts if is_same_seed else None)
    return Checkpoint(options.checkpoint, signature)


def subsets_to_search(subsets: list[Subset], options: FitOptions) -> list[Subset]:
    """The subsets, or just the first if a checkpoint is of a search of the complete rows alone."""
    if len(subsets) == 1 or (saved := saved_signature(options)) is None:
        return subsets
    return subsets if _ROWS_WITH_GAPS in saved else subsets[:1]


def saved_signature(options: FitOptions) -> Mapping[str, Any] | None:
    """The signature in the checkpoint's file, if anything has been saved there."""
    if options.checkpoint is None:
        return None
    path = check_path("checkpoint", options.checkpoint)
    return read_state(path)[0] if os.path.isfile(path) and os.path.getsize(path) else None


def _data_signature(data: TrainingData) -> RunSignature:
    names = data.names
    optional = {"the weights": data.weights, "the error bars": data.sigma}
    return {
        "the kind of run": "a formula search",
        "the target": ", ".join(data.targets),
        "the list of columns": names if len(names) <= _MAX_NAMES else data_digest(names),
        "the number of rows": len(data.values),
        "the data in the columns": data_digest(data.features),
        "the data of the target": data_digest(data.values.squeeze()),
    } | {key: data_digest(array) for key, array in optional.items() if array is not None}


def reusable_formulas(
    previous: TargetModel, names: Sequence[str], operators: Sequence[str]
) -> list[Formula]:
    """The formulas of a previous front that can be made of these columns and operators."""
    indexes = {name: index for index, name in enumerate(names)}
    columns = {old: indexes[name] for old, name in enumerate(previous.names) if name in indexes}
    current = {name: name for name in operators}  # a custom operator may have been redefined
    formulas = (entry.formula for entry in previous.front)
    return [
        tuple(current.get(n, n) if isinstance(n, str) else n for n in renumber_columns(f, columns))
        for f in formulas
        if columns.keys() >= set(columns_of(f))
        and all(n in (*operators, *IMPLICIT_OPERATORS) for n in f if isinstance(n, str))
        and all(arity(n) == arity(current.get(n, n)) for n in f if isinstance(n, str))
    ]
