"""The whole result of a fit: a model for each target, or for each class."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from warpbreed.engine.checkpoint import Checkpoint
from warpbreed.errors import InputError
from warpbreed.formats.names import listed
from warpbreed.symbolic.formula import columns_of
from warpbreed.symbolic.model import Classes, Model, Prediction

Index = int | Sequence[int | None] | None  # a row of every front, or one for each


class Fitted(NamedTuple):
    models: list[Model]
    classes: Classes | None = None
    paused: Checkpoint | None = None  # the search itself, for a warm start

    def paired(self, index: Index) -> list[tuple[Model, int | None]]:
        each = list(index) if isinstance(index, list | tuple) else [index] * len(self.models)
        if len(each) != len(self.models):
            raise InputError(f"index needs one row for each of {len(self.models)} formulas.")
        return list(zip(self.models, each, strict=True))  # type: ignore[arg-type]

    def model_of(self, target: object) -> Model:
        """By its target or class. With only one, that need not be named."""
        names = [model.target for model in self.models]
        if self.classes:
            names = list(map(str, self.classes.labels[-len(names) :]))
        if target is None and len(names) == 1:
            return self.models[0]
        if str(target) not in names:
            raise InputError(f"target must name one of the formulas: {listed(names)}.")
        return self.models[names.index(str(target))]

    def wanted(self, index: Index = None) -> list[int]:
        """The features that these formulas use."""
        formulas = (model.formula(row) for model, row in self.paired(index))
        return sorted({number for formula in formulas for number in columns_of(formula)})

    def predict(self, frame: pd.DataFrame, index: Index = None) -> Prediction:
        """A column for each formula."""
        parts = [model.predict(frame, row) for model, row in self.paired(index)]
        warning = " ".join(dict.fromkeys(part.warning for part in parts if part.warning))
        return Prediction(np.column_stack([part.values for part in parts]), warning)

    def labelled(self, values: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
        """What `predict` gave, as named columns. For classes: the chances, and the class."""
        if self.classes is None:
            return {f"predicted_{m.target}": v for m, v in zip(self.models, values.T, strict=True)}
        name, labels, _ = self.classes
        chances, is_known = probabilities(values), ~np.isnan(values).any(axis=1)
        likeliest = np.array([*labels, "NaN"], object)[
            np.where(is_known, chances.argmax(axis=1), -1)
        ]
        columns = {f"probability_{label}": c for label, c in zip(labels, chances.T, strict=True)}
        return columns | {f"predicted_{name}": likeliest}

    def usage(self) -> pd.DataFrame:
        """For each column in use: the share of the formulas, and of the narrowing runs."""
        names, entries = self.models[0].names, [e for m in self.models for e in m.front]
        counts = Counter(names[n] for entry in entries for n in columns_of(entry.formula))
        table = {"front": pd.Series(counts, dtype=float) / len(entries)}
        if usages := [model.usage for model in self.models if model.usage]:
            counts = sum(
                (Counter({names[n]: c for n, c in u.counts.items()}) for u in usages), Counter()
            )
            table = {
                "runs": pd.Series(counts, dtype=float) / max(1, sum(u.runs for u in usages))
            } | table
        return (
            pd.DataFrame(table).fillna(0.0).sort_values(list(table), ascending=False, kind="stable")
        )


def probabilities(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each class has its chance against the rest, and those are scaled to add up to 1."""
    if logits.shape[1] == 1:
        logits = np.column_stack([-logits, logits])
    with np.errstate(invalid="ignore"):
        logs = -np.logaddexp(0, -logits)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True, initial=-math.inf))
    return chances / chances.sum(axis=1, keepdims=True)
