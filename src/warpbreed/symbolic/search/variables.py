"""Fits a search's times and shifted columns to its template, guesses, checkpoint and warm start."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from warpbreed.expressions.custom_operators import custom_operators_of, parse_operators
from warpbreed.expressions.formula import Column, Formula, columns_of, substitute_columns
from warpbreed.expressions.printing import name_text
from warpbreed.formats.columns.features import Feature
from warpbreed.formats.tables.times.months import DAY
from warpbreed.formats.tables.times.stamps import SPREADSHEET, SPREADSHEET_1970, UNIX
from warpbreed.symbolic.constraints.template import parse_template
from warpbreed.symbolic.data import origins
from warpbreed.symbolic.data.origins import SearchedFeature
from warpbreed.symbolic.model import FitResult, TargetModel, TrainingData
from warpbreed.symbolic.options import FitOptions
from warpbreed.symbolic.public_options import Shape, Units
from warpbreed.symbolic.search.warm_start import saved_signature

_TIGHT_SIZE = 10  # below this limit, the two nodes of an origin are too dear
_QUOTED = r"""(?P<quoted>'[^']*'|"[^"]*")"""
_NUMBER = r"\d+\.?\d*(?:[eE]\+?\d+)?"


@dataclass(frozen=True)
class SearchVariables:
    """The features that a search sees in place of the table's, and the way back."""

    data: TrainingData
    searched: Sequence[SearchedFeature] | None  # None if they are the table's own
    options: FitOptions  # with a template and guesses that name the search's features

    def shifted(self, rows: TrainingData) -> TrainingData:
        return rows if self.searched is None else origins.with_features(rows, self.searched)

    def restored(self, models: list[TargetModel]) -> list[TargetModel]:
        """The search's results, with formulas of the table's features."""
        if self.searched is None:
            return models
        return origins.for_raw_columns(models, self.data, self.searched, self.options.max_size)

    def translated(self, previous: FitResult | None) -> FitResult | None:
        """A previous fit, with its formulas in the search's features, whatever origins it had."""
        if previous is None:
            return None
        given = previous.models[0].inputs.features
        if self.searched is None and not any(feature.time for feature in given):
            return previous
        inputs = self.shifted(self.data.select_rows(slice(1))).inputs
        columns = list(map(self._equivalent, given))

        def translate(model: TargetModel) -> TargetModel:
            usable = (e for e in model.front if all(columns[n] for n in columns_of(e.formula)))
            front = [e._replace(formula=substitute_columns(e.formula, columns)) for e in usable]
            return replace(model, inputs=inputs, front=front)

        return previous._replace(models=list(map(translate, previous.models)))

    def _equivalent(self, old: Feature) -> Formula:
        """A previous fit's feature as a formula of the search's, or nothing if there is none."""
        features = self.data.inputs.features
        searched = self.searched or list(map(SearchedFeature, range(len(features))))
        for k, (number, origin) in enumerate(searched):
            new = features[number]
            if (new.column, new.level, new.lag) != (old.column, old.level, old.lag):
                continue
            formula: Formula = ("+", Column(k), origin) if origin else (Column(k),)
            if new.time == old.time:
                return formula
            if new.time and old.time and new.time.kind == old.time.kind:
                unit = old.time.unit_seconds
                start = (new.time.origin - old.time.origin) / unit
                return ("+", "*", new.time.unit_seconds / unit, *formula, start)
        return ()


def search_variables(data: TrainingData, options: FitOptions) -> SearchVariables:
    times = [feature for feature in data.inputs.features if feature.time]
    for feature in times:
        if options.shape and not feature.lag:
            options = _naming_time(options, feature)
    if times and options.units:
        options = replace(options, units=_with_time_units(options.units, data, times))
    offsets, count = origins.find_offsets(data), data.features.shape[1]
    if (resumed := _features_of_checkpoint(data, options, bool(offsets))) is not None:
        return SearchVariables(data, resumed if len(resumed) < count else None, options)
    if not offsets or not _allows_origins(options):
        return SearchVariables(data, None, options)
    shape = options.shape or Shape()
    if isinstance(options.max_size, int) and options.max_size < _TIGHT_SIZE:
        offsets = {i: each for i, each in offsets.items() if each.is_beyond_float32}
    if shape.template is not None:
        # What the user wrote out means the raw value. An unknown function may have any origin.
        custom = custom_operators_of(parse_operators(options.operators))
        template = parse_template(shape.template, data.names, custom)
        written = {c for k, c in enumerate(template.columns) if k in columns_of(template.body)}
        offsets = {i: o for i, o in offsets.items() if i not in written and not o.keeps_raw}
        searched = origins.searched_features(count, offsets, set())
        names = origins.with_features(data.select_rows(slice(1)), searched).names
        for old, new in zip(data.names, names, strict=True):
            if old != new:
                options = _with_replaced(options, _name_pattern(old), name_text(new))
    elif shape.guesses is not None:
        searched = origins.searched_features(count, offsets, set(offsets))
    else:
        searched = origins.usual_features(data, offsets)
    return SearchVariables(data, searched if any(s.origin for s in searched) else None, options)


def _with_time_units(units: Units, data: TrainingData, times: Sequence[Feature]) -> Units:
    """A time has a unit of our choice, so the user need not give one."""
    given, columns = units.columns, data.inputs.columns
    if isinstance(given, list | tuple) and len(given) == len(columns):
        given = dict(zip(columns, given, strict=True))
    if not isinstance(given, Mapping):
        return units
    return replace(units, columns={**given, **{each.column: "second" for each in times}})


def _allows_origins(options: FitOptions) -> bool:
    """Whether a formula may subtract a constant from a column wherever that stands."""
    shape = options.shape or Shape()
    has_sums = {"+", "-"} & {operator.name for operator in parse_operators(options.operators)}
    limits_sums = any({"+", "-"} & {outer, *inner} for outer, inner in _nesting(shape))
    needs_units = options.units is not None and options.units.constants != "any"
    return bool(has_sums) and not (limits_sums or shape.argument_sizes or needs_units)


def _nesting(shape: Shape) -> list[tuple[str, dict[str, int]]]:
    """The limits that are well formed. `build_constraints` refuses others."""
    given = shape.nesting if isinstance(shape.nesting, dict) else {}
    return [(outer, inner) for outer, inner in given.items() if isinstance(inner, dict)]


def _features_of_checkpoint(
    data: TrainingData, options: FitOptions, has_offsets: bool
) -> list[SearchedFeature] | None:
    """A checkpoint's features, if its search had no origins and none of the times."""
    features = data.inputs.features
    plain = [i for i, feature in enumerate(features) if not feature.time]
    if not (has_offsets or len(plain) < len(features)) or not (saved := saved_signature(options)):
        return None
    is_same = saved.get("the list of columns") == [features[i].name for i in plain]
    return list(map(SearchedFeature, plain)) if is_same else None


def _naming_time(options: FitOptions, feature: Feature) -> FitOptions:
    """Let a template or a guess call a time by the name of its column."""
    assert feature.time is not None
    axis, name, pattern = feature.time, name_text(feature.name), _name_pattern(feature.column)
    if axis.notation in (*UNIX, SPREADSHEET):
        # In `time - 1700000000`, the user has subtracted an origin from the raw value.
        rate = UNIX.get(axis.notation, 1 / DAY)
        first = axis.origin * rate + SPREADSHEET_1970 * (axis.notation == SPREADSHEET)

        def difference(found: re.Match[str]) -> str:
            if float(found["origin"]) < first / 2:
                return found[0]
            factor, start = axis.unit_seconds * rate, first - float(found["origin"])
            scaled = name if factor == 1 else f"{factor!r}*{name}"
            return f"({scaled} + {start!r})" if start else f"({scaled})"

        shifted = rf"\(\s*{pattern}\s*-\s*(?P<origin>{_NUMBER})\s*\)"
        options = _with_replaced(options, shifted, difference)
    return _with_replaced(options, pattern, name)


def _name_pattern(name: str) -> str:
    """Matches a column where a formula's text names it."""
    escaped = re.escape(name)
    bare = rf"|(?<![\w.]){escaped}(?!\w|\s*\()" * name.isidentifier()
    return rf"""(?:Symbol\(\s*(?:'{escaped}'|"{escaped}")\s*\){bare})"""


def _with_replaced(
    options: FitOptions, pattern: str, new: str | Callable[[re.Match[str]], str]
) -> FitOptions:
    """Replace a pattern in the template and the guesses, outside the quotes of other names."""

    def replacement(found: re.Match[str]) -> str:
        return found["quoted"] or (new if isinstance(new, str) else new(found))

    def replaced(given: Any) -> Any:
        if isinstance(given, list | tuple):
            return list(map(replaced, given))
        is_text = isinstance(given, str)
        return re.sub(f"{pattern}|{_QUOTED}", replacement, given) if is_text else given

    shape = options.shape or Shape()
    shape = replace(shape, template=replaced(shape.template), guesses=replaced(shape.guesses))
    return replace(options, shape=shape)
