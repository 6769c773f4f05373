"""`warpbreed show`

`warpbreed export`

`warpbreed predict`
"""

import io
import json
import sys
from dataclasses import replace
from typing import Annotated

import typer

from warpbreed.cli import options, table_options
from warpbreed.cli.options import flattened
from warpbreed.cli.output import print_notes
from warpbreed.text import printable


def show(model: options.ModelFile, as_json: options.AsJson = False) -> None:
    """List the formulas of a saved model."""
    from warpbreed.cli.output import as_object, print_front
    from warpbreed.symbolic.model_file import load_model

    if as_json:
        print(json.dumps(as_object(load_model(model))))
    else:
        print_front(load_model(model))


def export(
    model: options.ModelFile,
    format: Annotated[str, typer.Option(metavar="NAME", help="latex, numpy or c.")],
    index: options.Index = None,
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="The target or class, if there are several.")
    ] = None,
) -> None:
    """Write a formula as LaTeX, or as a NumPy or C function."""
    from warpbreed.report.export import export_formula
    from warpbreed.symbolic.model_file import load_model

    print(export_formula(load_model(model).model_of(target), format, index).rstrip("\n"))


@flattened
def predict(
    model: options.ModelFile,
    table: table_options.TableFile,
    *,
    index: options.Indexes = None,
    reading: table_options.Reading,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show no notes.")] = False,
) -> None:
    """Print a table as CSV, with a saved model's prediction last."""
    from warpbreed.formats.columns.matching import match_table
    from warpbreed.formats.columns.time_order import time_order
    from warpbreed.formats.tables.read import read_table
    from warpbreed.formats.tables.write import csv_text
    from warpbreed.symbolic.model_file import load_model
    from warpbreed.text import unique_names

    loaded = load_model(model)
    inputs, rows = loaded.models[0].inputs, index[0] if index and len(index) == 1 else index or None
    wanted = loaded.used_features(rows)
    marks = [*inputs.missing, *reading.missing]
    needs_one = len({inputs.features[number].column for number in wanted}) <= 1
    is_series = any(inputs.features[number].lag for number in wanted)
    reading = replace(reading, may_be_one_column=needs_one, is_series=is_series)
    data = read_table(table, replace(reading, missing=marks, keeps_text=True))
    needed = match_table(data, inputs._replace(missing=marks), wanted)
    order = time_order(data, data.notes) if is_series else slice(None)
    values, warning = loaded.predict(needed.frame.iloc[order], rows)
    print_notes([*data.notes, *needed.notes], quiet)
    if warning:
        print(printable(" ".join(["Warning:", warning, *needed.non_numeric])), file=sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    added = loaded.prediction_columns(values[order])
    names = unique_names(list(added), data.names)
    sys.stdout.writelines(csv_text(data, dict(zip(names, added.values(), strict=True))))
