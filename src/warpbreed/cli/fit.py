"""From the chosen columns of a table to what a search is given.

`warpbreed fit`
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warpbreed.cli import options, table_options
from warpbreed.cli import shaping_options as steering
from warpbreed.cli.options import flattened
from warpbreed.cli.output import check_outputs, plain_warnings, print_notes, say_ending
from warpbreed.errors import InputError
from warpbreed.file_kinds import MODEL, REPORT
from warpbreed.formats.columns.conventions import conventions_of
from warpbreed.formats.columns.features import ModelInputs
from warpbreed.formats.columns.selection import ColumnSelection
from warpbreed.formats.tables.table import Table
from warpbreed.symbolic.data.preprocessing import classification_data
from warpbreed.symbolic.model import TrainingData
from warpbreed.symbolic.public_options import (
    DEFAULT_CLASS_SIZE,
    DEFAULT_MAX_SIZE,
    DEFAULT_OPERATORS,
    TREES,
)

if TYPE_CHECKING:
    from warpbreed.symbolic.model import FitResult


def table_problem(
    chosen: ColumnSelection,
    table: Table,
    missing: Sequence[str],
    has_sigma: bool,
    is_balanced: bool,
) -> TrainingData:
    """The extra columns hold error bars, or else weights."""
    conventions, extras = conventions_of(table, chosen.columns), chosen.extra_values
    inputs = ModelInputs(chosen.columns, chosen.features, table.has_header, missing, conventions)
    weights = extras[:, 0] if extras.size and not has_sigma else None
    if chosen.labels is not None:
        if has_sigma:
            raise InputError("Classes have no error bars. Use --weight in place of --sigma.")
        codes, balance = chosen.target_values[:, 0].astype(int), "balanced" if is_balanced else None
        return classification_data(
            inputs, chosen.values, chosen.targets[0], chosen.labels, codes, weights, balance
        )
    if is_balanced:
        raise InputError("--balanced is for classes. Give --classify too, or leave it out.")
    if has_sigma and extras.shape[1] != len(chosen.targets):
        raise InputError(f"Give --sigma once for each of the {len(chosen.targets)} targets.")
    sigma = extras if has_sigma else None
    return TrainingData(inputs, chosen.values, chosen.targets, chosen.target_values, weights, sigma)


@flattened
def fit(
    table: table_options.TableFile,
    *,
    target: steering.Targets = None,
    features: table_options.Features = None,
    ignore: table_options.Ignore = None,
    operators: Annotated[
        str, typer.Option(metavar="LIST", help="Separated by commas; `warpbreed info` lists all.")
    ] = ",".join(DEFAULT_OPERATORS),
    max_size: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help=f"The most operators, columns and numbers in a formula. By default "
            f"{DEFAULT_MAX_SIZE}, or {DEFAULT_CLASS_SIZE} for a class.",
        ),
    ] = None,
    population: options.Population = None,
    search: options.Search,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the model, for `warpbreed predict`.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a web page with the result, drawn.")
    ] = None,
    classify: steering.Classify = False,
    balanced: steering.Balanced = False,
    loss: steering.Loss = "auto",
    weight: steering.Weight = None,
    sigma: steering.Sigma = None,
    define: steering.Define = None,
    cost: steering.Cost = None,
    nesting: steering.Nesting = None,
    argument_size: steering.ArgumentSize = None,
    guess: steering.Guess = None,
    template: steering.Template = None,
    unit: steering.Unit = None,
    constant_units: steering.ConstantUnits = False,
    lags: steering.Lags = None,
    validation: steering.Validation = None,
    representation: steering.Representation = TREES,
    reading: table_options.Reading,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Find a formula for one column of a table."""
    check_outputs([table], search["checkpoint"], save=(save, MODEL), report=(report, REPORT))
    shape = steering.shape_of(cost, nesting, argument_size, guess, template)
    units = steering.units_of(unit, constant_units)
    if sigma and weight:
        raise InputError("--sigma and --weight both say what a row counts for. Give only one.")
    from warpbreed.cli.fit import table_problem
    from warpbreed.formats.columns.selection import select_columns
    from warpbreed.formats.tables.read import read_table
    from warpbreed.symbolic.fit import find_formulas
    from warpbreed.symbolic.options import FitOptions

    reading = replace(reading, may_be_one_column=lags is not None, is_series=lags is not None)
    data, extras = read_table(table, reading), sigma or ([weight] if weight else [])
    chosen = select_columns(
        data, target or (), features or (), ignore or (), extras, classify, lags is not None
    )
    problem = table_problem(chosen, data, reading.missing, bool(sigma), balanced)
    del data
    print_notes(notes := chosen.notes, quiet)
    usual_size = DEFAULT_CLASS_SIZE if problem.classes else DEFAULT_MAX_SIZE
    settings = FitOptions(
        operators=[*operators.replace(",", " ").split(), *(define or ())],
        max_size=usual_size if max_size is None else max_size,
        loss=loss,
        shape=shape,
        units=units,
        lags=steering.lags_of(lags),
        validation=validation,
        class_weight="balanced" if balanced else None,
        representation=representation,
        population=population,
        random_state=search.pop("seed"),
        verbose=not quiet,
        **search,
    )
    with plain_warnings(quiet=False):
        fitted = find_formulas(problem, settings)
    _deliver(fitted, notes, save, report, as_json, quiet)


def _deliver(
    fitted: "FitResult",
    notes: Sequence[str],
    save: Path | None,
    report: Path | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """`notes` say what was done to the table."""
    from warpbreed.cli.output import as_object, print_front
    from warpbreed.engine.loop import INTERRUPTED
    from warpbreed.symbolic.model_file import save_model
    from warpbreed.symbolic.search.evolution import EXACT_FIT

    status, _, reason = fitted.models[0].run
    if not quiet:
        reason = "an exact fit" if reason == EXACT_FIT else reason
        say_ending(reason, status.seconds, status.generation, f"{status.evaluations:,} formulas")
    try:
        if save is not None:
            save_model(fitted, save)
    finally:  # a full disk must not cost the printed result, nor a closed pipe the saved one
        if as_json:
            print(json.dumps(as_object(fitted) | {"notes": list(notes)}))
        else:
            print_front(fitted)
    if report is not None:
        from warpbreed.report.page import write_report

        write_report(fitted, report, notes, ["warpbreed", *sys.argv[1:]])
    if reason == INTERRUPTED:
        raise KeyboardInterrupt
