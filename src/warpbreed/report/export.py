"""A model's formulas in other languages."""

from collections.abc import Callable

from warpbreed.errors import check_choice
from warpbreed.expressions.formula import Column, columns_of
from warpbreed.formats.columns.features import time_meaning
from warpbreed.report.c_code import to_c
from warpbreed.report.latex import Latex, to_latex
from warpbreed.report.numpy_code import to_numpy
from warpbreed.symbolic.model import TargetModel


def _latex(model: TargetModel, index: int | None) -> str:
    """The formula, followed by what each time in it stands for."""
    formula = model.formula(index)
    parts = [to_latex(formula, model.names)]
    for number in columns_of(formula):
        if (feature := model.inputs.features[number]).time:
            name = to_latex((Column(number),), model.names)
            parts.append(name + Latex().words(f" is {time_meaning(feature)}"))
    return r", \quad ".join(parts)


_WRITERS: dict[str, Callable[[TargetModel, int | None], str]] = {
    "latex": _latex,
    "numpy": to_numpy,
    "c": to_c,
}


def export_formula(model: TargetModel, format: object, index: int | None = None) -> str:
    name = format.lower() if isinstance(format, str) else format
    return _WRITERS[check_choice("The format", name, _WRITERS)](model, index)
