"""What the NumPy and C exports share: arguments, identifiers, comments and statements."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from itertools import count
from typing import NamedTuple

from warpbreed.expressions.formula import Column, Formula, columns_of
from warpbreed.expressions.primitive_form import PrimitiveCall, evaluate_primitive, to_primitives
from warpbreed.expressions.printing import formula_text, name_text, truncate
from warpbreed.formats.columns.features import time_meaning
from warpbreed.formats.tables.notation import numeric_markers
from warpbreed.formats.tables.times.axis import TimeAxis
from warpbreed.machine.operators import OPERATORS, Precedence
from warpbreed.report.time_code import TIME_FUNCTIONS, argument_form, elapsed_code
from warpbreed.report.typesetting import GREEK
from warpbreed.symbolic.model import TargetModel

_MAX_EXPRESSION_LENGTH = 80  # longer ones get a variable, as a compiler limits their depth
_MAX_IDENTIFIER_LENGTH = 30
_MAX_COMMENT_LENGTH = 400
_GENERATED_NAMES = re.compile(r"predict|result|[tf][0-9]+")
_GREEK_NAMES = str.maketrans({letter: name for name, letter in GREEK.items()})
_INFIX = {sign: OPERATORS[sign].precedence for sign in "+-*/"}


class Language(NamedTuple):
    """What differs between the languages of the exports."""

    calls: Mapping[str, str]  # for each primitive that is not arithmetic, a function's name
    nan: str
    infinity: str
    is_reserved: Callable[[str], object]
    takes_times: bool = False  # it has types for dates and durations


class ExportedArgument(NamedTuple):
    """An argument of the exported function: a column that the formula needs."""

    identifier: str
    column: str
    levels: list[str]  # all that a text column may hold; none for a column of numbers
    indicators: dict[str, str]  # the variables that the statements read, and the level of each
    missing_markers: list[float]  # the numbers that stand for a missing value
    time: TimeAxis | None


class ExportedFunction(NamedTuple):
    """The parts of an exported function, ready to be laid out in its language."""

    comment: list[str]  # lines of printable text, none ending in a backslash
    arguments: list[ExportedArgument]
    statements: list[tuple[str, str]]  # variables and their values; the last is `result`
    primitives: set[str]  # that the statements call, with any of `TIME_FUNCTIONS`


def build_function(model: TargetModel, index: int | None, language: Language) -> ExportedFunction:
    formula = model.formula(index)
    # Each lag of a column is a separate argument.
    features = [
        f._replace(column=f"{f.column}_lag{f.lag}") if f.lag else f for f in model.inputs.features
    ]
    used = columns_of(formula)
    axes = {features[number].column: features[number].time for number in used}
    times = {number: features[number].name for number in used if features[number].time}
    names = _identifiers([*axes, *times.values()], language, TIME_FUNCTIONS if times else ())
    markers = [float(m) for m in numeric_markers(model.inputs.missing) if math.isfinite(m)]
    arguments = {
        column: ExportedArgument(name, column, [], {}, markers, axis)
        for (column, axis), name in zip(axes.items(), names, strict=False)
    }
    for feature in features:
        if feature.level is not None and feature.column in arguments:
            arguments[feature.column].levels.append(feature.level)
    equation = f"{name_text(model.target)} = {formula_text(formula, model.names)}"
    comment = [truncate(equation, _MAX_COMMENT_LENGTH)]
    variables = dict(zip(times, names[len(axes) :], strict=True))
    elapsed, functions = [], set()
    for number in used:
        feature = model.inputs.features[number]
        argument = arguments[features[number].column]
        if feature.time:
            code, calls = elapsed_code(feature.time, argument.identifier)
            elapsed.append((variables[number], code))
            functions |= calls
            comment.append(f"{name_text(feature.name)} is {time_meaning(feature)}.")
        elif feature.level is None:
            variables[number] = argument.identifier
        else:
            variables[number] = f"f{number}"
            argument.indicators[variables[number]] = feature.level
    comment += [
        f"{each.identifier}: the {'text ' * bool(each.levels)}column {each.column!r}"
        + (f", as {argument_form(each.time, language.takes_times)}" if each.time else "")
        for each in arguments.values()
        if each.identifier != each.column or each.levels or each.time
    ]
    statements, primitives = _statements(formula, variables, language)
    return ExportedFunction(
        comment, list(arguments.values()), elapsed + statements, primitives | functions
    )


def _identifiers(columns: list[str], language: Language, reserved: Collection[str]) -> list[str]:
    """Make distinct ASCII identifiers from column names. A valid one stays as it is."""

    def stem(column: str) -> str:
        letters = unicodedata.normalize("NFKD", column).translate(_GREEK_NAMES)
        words = re.findall(r"[A-Za-z0-9]+", "".join(c for c in letters if not _is_accent(c)))
        name = "_".join(words)[:_MAX_IDENTIFIER_LENGTH].rstrip("_")
        name = name if name[:1].isalpha() else f"x_{name}".rstrip("_")
        is_taken = (
            language.is_reserved(name) or _GENERATED_NAMES.fullmatch(name) or name in reserved
        )
        return f"{name}_" if is_taken else name

    stems = {column: stem(column) for column in columns}
    chosen = {column: column for column in columns if stems[column] == column}
    taken, suffixes = set(chosen), count(2)
    for column in (column for column in columns if column not in chosen):
        name = stems[column]
        while name in taken:
            name = f"{stems[column].rstrip('_')}_{next(suffixes)}"
        chosen[column] = name
        taken.add(name)
    return [chosen[column] for column in columns]


def _is_accent(character: str) -> bool:
    return bool(unicodedata.combining(character))


class _Code(NamedTuple):
    text: str
    binding: Precedence = Precedence.ATOM
    number: float | None = None

    def within(self, loosest: int) -> str:
        return self.text if self.binding >= loosest else f"({self.text})"


def _statements(
    formula: Formula, variables: Mapping[int, str], language: Language
) -> tuple[list[tuple[str, str]], set[str]]:
    steps, result = to_primitives(formula, has_library=True)
    uses = Counter([result])
    for i, step in reversed(list(enumerate(steps))):
        if isinstance(step, PrimitiveCall) and uses[i]:
            uses.update(step.arguments)
    codes: list[_Code] = []
    statements: list[tuple[str, str]] = []
    primitives = set()
    for i, step in enumerate(steps):
        if not uses[i]:  # replaced by a call of the maths library
            code = _Code("")
        elif isinstance(step, Column):
            code = _Code(variables[step.number])
        elif not isinstance(step, PrimitiveCall):
            code = _literal(step, language)
        else:
            parts = [codes[argument] for argument in step.arguments]
            numbers = [part.number for part in parts if part.number is not None]
            if len(numbers) == len(parts):  # Python's own floats raise an error for 1.0 / 0.0
                code = _literal(evaluate_primitive(step.primitive, numbers), language)
            else:
                code = _call(step.primitive, parts, language)
                primitives.add(step.primitive)
                if i != result and (uses[i] > 1 or len(code.text) > _MAX_EXPRESSION_LENGTH):
                    statements.append((f"t{len(statements) + 1}", code.text))
                    code = _Code(statements[-1][0])
        codes.append(code)
    return [*statements, ("result", codes[result].text)], primitives


def _literal(number: float, language: Language) -> _Code:
    if math.isnan(number):
        return _Code(language.nan, number=number)
    text = repr(number).replace("inf", language.infinity)
    return _Code(text, Precedence.PRODUCT if text[0] == "-" else Precedence.ATOM, number)


def _call(primitive: str, parts: list[_Code], language: Language) -> _Code:
    """Brackets keep the order of the operations, and so their rounding."""
    if binding := _INFIX.get(primitive):
        left, right = parts[0].within(binding), parts[1].within(binding + 1)
        return _Code(f"{left} {primitive} {right}", binding)
    if primitive == "neg":
        return _Code(f"-{parts[0].within(Precedence.ATOM)}", Precedence.PRODUCT)
    return _Code(f"{language.calls[primitive]}({', '.join(part.text for part in parts)})")
