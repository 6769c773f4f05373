"""A model's formulas in other languages."""

from collections.abc import Callable

from warpbreed.errors import check_choice
from warpbreed.report.c_code import to_c
from warpbreed.report.latex import to_latex
from warpbreed.report.numpy_code import to_numpy
from warpbreed.symbolic.model import TargetModel

_WRITERS: dict[str, Callable[[TargetModel, int | None], str]] = {
    "latex": lambda model, index: to_latex(model.formula(index), model.names),
    "numpy": to_numpy,
    "c": to_c,
}


def export_formula(model: TargetModel, format: object, index: int | None = None) -> str:
    name = format.lower() if isinstance(format, str) else format
    return _WRITERS[check_choice("The format", name, _WRITERS)](model, index)
