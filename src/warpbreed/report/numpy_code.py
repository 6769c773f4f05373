"""A formula as a Python function that needs only NumPy."""

import keyword

import numpy as np

from warpbreed.formats.tables.times.axis import DATES
from warpbreed.machine.reference import NumpyPrimitives
from warpbreed.report.source_code import ExportedArgument, Language, build_function
from warpbreed.report.time_code import TIME_FUNCTIONS
from warpbreed.symbolic.model import TargetModel

_CALLS = {"square": "np.square", "if_greater": "if_greater"} | {
    primitive: f"np.{function.__name__}"
    for primitive in vars(NumpyPrimitives)
    if isinstance(function := getattr(NumpyPrimitives, primitive), np.ufunc)
}
_RESERVED = {"np", "float", "str", "if_greater", "as_seconds", *keyword.kwlist}
_PYTHON = Language(_CALLS, "np.nan", "np.inf", _RESERVED.__contains__, takes_times=True)
_IF_GREATER = """def if_greater(a, b, then, otherwise):
    return np.where(a > b, then, np.where(a <= b, otherwise, np.nan))"""
_AS_SECONDS = """def as_seconds(times, kind):
    times = np.asarray(times)
    if times.dtype.kind in "iuf":
        return times.astype(float)
    return (times.astype(f"{kind}[us]") - np.zeros((), f"{kind}[us]")) / np.timedelta64(1, "s")"""


def to_numpy(model: TargetModel, index: int | None = None) -> str:
    function = build_function(model, index, _PYTHON)
    identifiers = [argument.identifier for argument in function.arguments]
    numbers = [name for each in function.arguments for name in _numbers_of(each)[:1]]
    body = [
        '"""Takes numbers or arrays. Gives NaN where the formula or an argument is undefined."""',
        *(f"# {line}" for line in function.comment),
        *(line for argument in function.arguments for line in _input_lines(argument)),
        'with np.errstate(all="ignore"):',
        *(f"    {variable} = {value}" for variable, value in function.statements),
        *(f"result = np.where(np.isfinite({name}), result, np.nan)" for name in numbers),
        "return np.where(np.isfinite(result), result, np.nan)",
    ]
    parts = [
        "import numpy as np",
        *[_IF_GREATER] * ("if_greater" in function.primitives),
        *[_AS_SECONDS] * any(map(_time_type, function.arguments)),
        *(_time_function(name) for name in TIME_FUNCTIONS if name in function.primitives),
        "\n    ".join([f"def predict({', '.join(identifiers)}):", *body]),
    ]
    return "\n\n\n".join(parts) + "\n"


def _time_function(name: str) -> str:
    argument, statements, result = TIME_FUNCTIONS[name]
    body = [
        *(f"{variable} = {value}" for variable, value in statements.items()),
        f"return {result}",
    ]
    return "\n    ".join([f"def {name}({argument}):", *body]).replace("floor", "np.floor")


def _time_type(argument: ExportedArgument) -> str | None:
    if argument.time is None or argument.time.is_numeric:
        return None
    return "datetime64" if argument.time.kind == DATES else "timedelta64"


def _numbers_of(argument: ExportedArgument) -> list[str]:
    return list(argument.indicators) or [argument.identifier]


def _input_lines(argument: ExportedArgument) -> list[str]:
    name = argument.identifier
    if kind := _time_type(argument):
        return [f'{name} = as_seconds({name}, "{kind}")']
    if not argument.levels:
        markers = argument.missing_markers
        masked = f"{name} = np.where(np.isin({name}, {markers}), np.nan, {name})"
        return [f"{name} = np.asarray({name}, dtype=float)", *[masked] * bool(markers)]
    return [f"{name} = np.asarray({name}, dtype=str)"] + [
        f"{variable} = np.where(np.isin({name}, {argument.levels!a}), {name} == {level!a}, np.nan)"
        for variable, level in argument.indicators.items()
    ]
